//! The bytes of an object. A run of one value takes no memory, and ssbench's bodies are such runs.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::ops::Range;
use std::pin::Pin;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};

/// The most of a run that is sent at a time.
const BLOCK: usize = 65_536;
static BLOCKS: [OnceLock<Vec<u8>>; 256] = [const { OnceLock::new() }; 256];

#[derive(Clone)]
enum Piece {
    Run(u8, usize),
    Bytes(Bytes),
}

impl Piece {
    fn len(&self) -> usize {
        match self {
            Self::Run(_, count) => *count,
            Self::Bytes(bytes) => bytes.len(),
        }
    }

    fn slice(&self, range: Range<usize>) -> Self {
        match self {
            Self::Run(value, _) => Self::Run(*value, range.len()),
            Self::Bytes(bytes) => Self::Bytes(bytes.slice(range)),
        }
    }
}

/// A clone shares the bytes.
#[derive(Clone, Default)]
pub struct Content(VecDeque<Piece>);

impl Content {
    pub fn len(&self) -> usize {
        self.0.iter().map(Piece::len).sum()
    }

    /// Adds bytes at the end, and returns the memory that they take.
    pub fn push(&mut self, data: &[u8]) -> usize {
        let Some(&first) = data.first() else { return 0 };
        let is_run = data[1..] == data[..data.len() - 1];
        let (piece, held) = match self.0.back_mut() {
            Some(Piece::Run(value, count)) if is_run && *value == first => {
                *count += data.len();
                return 0;
            }
            _ if is_run => (Piece::Run(first, data.len()), 0),
            // A copy, since the original is part of a larger buffer that it would keep alive.
            _ => (Piece::Bytes(Bytes::copy_from_slice(data)), data.len()),
        };
        self.0.push_back(piece);
        held + 2 * size_of::<Piece>()
    }

    /// Adds a part of another content at the end.
    pub fn push_part(&mut self, other: &Self, part: Range<usize>) {
        let mut at = 0;
        for piece in &other.0 {
            let (start, end) = (part.start.max(at), part.end.min(at + piece.len()));
            if start < end {
                self.0.push_back(piece.slice(start - at..end - at));
            }
            at += piece.len();
        }
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        let pieces = (!text.is_empty()).then(|| Piece::Bytes(text.into()));
        Self(pieces.into_iter().collect())
    }
}

impl Body for Content {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let bytes = self.0.pop_front().map(|piece| match piece {
            Piece::Bytes(bytes) => bytes,
            Piece::Run(value, count) => {
                if count > BLOCK {
                    self.0.push_front(Piece::Run(value, count - BLOCK));
                }
                let block = BLOCKS[usize::from(value)].get_or_init(|| vec![value; BLOCK]);
                Bytes::from_static(&block[..count.min(BLOCK)])
            }
        });
        Poll::Ready(bytes.map(|bytes| Ok(Frame::data(bytes))))
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.len() as u64)
    }
}

/// Keeps the memory of all uploads that are under way within a limit.
pub struct Uploads {
    limit_bytes: usize,
    held_bytes: AtomicUsize,
}

/// One upload's part of that memory, which is given back when it is dropped.
pub struct Share<'a> {
    uploads: &'a Uploads,
    pub bytes: usize,
}

impl Uploads {
    pub fn new(limit_bytes: usize) -> Self {
        Self {
            limit_bytes,
            held_bytes: AtomicUsize::new(0),
        }
    }

    pub fn begin(&self) -> Share<'_> {
        Share {
            uploads: self,
            bytes: 0,
        }
    }
}

impl Share<'_> {
    /// Returns whether all uploads together are still within the limit.
    pub fn grow(&mut self, bytes: usize) -> bool {
        self.bytes += bytes;
        self.uploads.held_bytes.fetch_add(bytes, Relaxed) + bytes <= self.uploads.limit_bytes
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.uploads.held_bytes.fetch_sub(self.bytes, Relaxed);
    }
}
