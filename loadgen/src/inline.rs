//! Runs hyper's driver of a connection inside the task that makes the requests.
//!
//! As tasks of their own, the two would wake each other several times for each request. Each time
//! the other users run in between, which costs cache misses and counts as latency.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};

/// After so many turns a long body lets the other users run.
const TURNS: usize = 8;

/// Everything that wakes it is on the task's own thread, so the flags need no ordering.
struct Signal {
    task: Waker,
    woken: AtomicBool,
    polling: AtomicBool,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, Relaxed);
        if !self.polling.load(Relaxed) {
            self.task.wake_by_ref();
        }
    }
}

pub struct Inline<D: Future> {
    driver: Option<Box<D>>,
    /// What the driver ended with, once it has.
    pub ended: Option<D::Output>,
    signal: Arc<Signal>,
    waker: Waker,
}

impl<D: Future + Unpin> Inline<D> {
    /// Wraps a driver, which only the calling task may poll from then on.
    pub async fn new(driver: D) -> Self {
        let signal = Arc::new(Signal {
            task: std::future::poll_fn(|context| Poll::Ready(context.waker().clone())).await,
            woken: AtomicBool::new(true),
            polling: AtomicBool::new(false),
        });
        Self {
            driver: Some(Box::new(driver)),
            ended: None,
            waker: signal.clone().into(),
            signal,
        }
    }

    /// Polls the driver and `work` in turn. `work` must wait for nothing but the driver.
    pub fn poll<W: Future>(&mut self, mut work: Pin<&mut W>) -> Poll<W::Output> {
        let mut poll_work = || work.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        self.signal.polling.store(true, Relaxed);
        let mut result = Poll::Pending;
        for _ in 0..TURNS {
            if self.signal.woken.load(Relaxed) {
                self.signal.woken.store(false, Relaxed);
                let context = &mut Context::from_waker(&self.waker);
                let polled = self
                    .driver
                    .as_mut()
                    .map(|open| Pin::new(open).poll(context));
                if let Some(Poll::Ready(output)) = polled {
                    self.ended = Some(output);
                    // Dropping it fails whatever it had not answered.
                    self.driver = None;
                }
            }
            result = poll_work();
            if result.is_ready() || !self.signal.woken.load(Relaxed) {
                break;
            }
        }
        self.signal.polling.store(false, Relaxed);
        if result.is_pending() && self.signal.woken.load(Relaxed) {
            self.signal.task.wake_by_ref();
        }
        result
    }
}
