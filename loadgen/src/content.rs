//! Bodies of any length that take no memory, and the check that one came back unchanged.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll};

use bytes::Bytes;
use fastrand::Rng;
use hyper::body::{Body, Frame, SizeHint};

use crate::record::now_ns;
use crate::workload::mix;

/// ssbench's fill bytes.
pub const CREATED: u8 = b'A';
pub const UPDATED: u8 = b'B';
/// Each page of a random body has a seed of its own, so any part can be made without the rest.
const PAGE: usize = 4096;

fn fill_random(key: u64, offset: u64, mut out: &mut [u8]) {
    let (mut index, mut skip) = (offset / PAGE as u64, (offset % PAGE as u64) as usize);
    let mut page = [0; PAGE];
    while !out.is_empty() {
        Rng::with_seed(mix((key, index))).fill(&mut page);
        let (head, rest) = out.split_at_mut(out.len().min(PAGE - skip));
        head.copy_from_slice(&page[skip..][..head.len()]);
        (out, index, skip) = (rest, index + 1, 0);
    }
}

pub enum Source {
    Repeat(Bytes),
    Random { key: u64, block: usize },
}

pub struct Content {
    source: Source,
    size: u64,
    sent: u64,
    /// Set to the time whenever the connection takes another block.
    pub moved_ns: Option<Arc<AtomicU64>>,
}

impl Content {
    pub fn new(source: Source, size: u64) -> Self {
        Self {
            source,
            size,
            sent: 0,
            moved_ns: None,
        }
    }

    pub fn empty() -> Self {
        Self::new(Source::Repeat(Bytes::new()), 0)
    }

    fn next_block(&mut self) -> Bytes {
        let remaining = usize::try_from(self.size - self.sent).unwrap_or(usize::MAX);
        let data = match &self.source {
            Source::Repeat(block) => block.slice(..remaining.min(block.len())),
            Source::Random { key, block } => {
                let mut data = vec![0; remaining.min(*block)];
                fill_random(*key, self.sent, &mut data);
                data.into()
            }
        };
        self.sent += data.len() as u64;
        data
    }
}

impl Body for Content {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        if let Some(moved_ns) = &self.moved_ns {
            moved_ns.store(now_ns(), Relaxed);
        }
        Poll::Ready((!self.is_end_stream()).then(|| Ok(Frame::data(self.next_block()))))
    }

    fn is_end_stream(&self) -> bool {
        self.sent == self.size
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.size - self.sent)
    }
}

pub fn matches_random(key: u64, offset: u64, data: &[u8]) -> bool {
    let mut expected = [0; 8 * PAGE];
    let offsets = (offset..).step_by(expected.len());
    data.chunks(expected.len()).zip(offsets).all(|(part, at)| {
        fill_random(key, at, &mut expected[..part.len()]);
        part == &expected[..part.len()]
    })
}

/// `letter` carries the body's first byte from one part to the next.
pub fn matches_fill(letter: &mut Option<u8>, data: &[u8]) -> bool {
    let Some(first) = data.first() else {
        return true;
    };
    let letter = *letter.get_or_insert(*first);
    [CREATED, UPDATED].contains(&letter) && data.iter().fold(0, |bad, b| bad | (b ^ letter)) == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random(key: u64, block: usize) -> Vec<u8> {
        let mut content = Content::new(Source::Random { key, block }, 100_000);
        let blocks = std::iter::from_fn(|| Some(content.next_block()).filter(|b| !b.is_empty()));
        blocks.flatten().collect()
    }

    #[test]
    fn a_random_body_is_the_same_however_it_is_cut() {
        let mut body = random(1, 777);
        assert_eq!((body.len(), &body), (100_000, &random(1, 65_536)));
        assert!(matches_random(1, 5001, &body[5001..]));
        assert!(!matches_random(2, 0, &body) && !matches_random(1, 1, &body));
        body[99_999] ^= 1;
        assert!(!matches_random(1, 0, &body));
    }

    #[test]
    fn a_filled_body_is_one_letter_throughout() {
        let mut letter = None;
        assert!(matches_fill(&mut letter, b"BBB") && !matches_fill(&mut letter, b"AAA"));
        assert!(!matches_fill(&mut None, b"AAB") && !matches_fill(&mut None, b"CCC"));
    }
}
