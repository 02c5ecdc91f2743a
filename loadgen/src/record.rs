//! What is known of one request, and its flat form, which `src/swiftlab/model/records.py` reads.

use std::fmt;

use rustix::time::{ClockId, clock_gettime};

use crate::account::Answer;
use crate::workload::Job;

pub fn clock_ns(clock: ClockId) -> u64 {
    let now = clock_gettime(clock);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// The clock of Python's `time.monotonic`, so that records line up with the runner's telemetry.
pub fn now_ns() -> u64 {
    clock_ns(ClockId::Monotonic)
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Outcome {
    #[default]
    Ok,
    HttpError,
    WrongLength,
    Timeout,
    ConnectFailed,
    ConnectionLost,
    PortsExhausted,
    WrongContent,
    TlsFailed,
    /// Only in results that ssbench wrote.
    Other,
}

pub const OUTCOMES: [(Outcome, &str); 10] = [
    (Outcome::Ok, "ok"),
    (Outcome::HttpError, "HTTP error"),
    (Outcome::WrongLength, "wrong length"),
    (Outcome::Timeout, "time-out"),
    (Outcome::ConnectFailed, "connect failed"),
    (Outcome::ConnectionLost, "connection lost"),
    (Outcome::PortsExhausted, "ports exhausted"),
    (Outcome::WrongContent, "wrong content"),
    (Outcome::TlsFailed, "TLS failed"),
    (Outcome::Other, "other"),
];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cause {
    pub outcome: Outcome,
    /// 0 if no response came.
    pub status: u16,
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.outcome {
            Outcome::HttpError if self.status != 0 => write!(out, "HTTP {}", self.status),
            outcome => out.write_str(OUTCOMES[outcome as usize].1),
        }
    }
}

pub struct Record<'a> {
    pub job: &'a Job,
    pub answer: &'a Answer,
    pub user: usize,
    /// When the request should have started, at a fixed rate.
    pub due_ns: Option<u64>,
    /// When the first attempt began, before any connecting.
    pub start_ns: u64,
}

impl Record<'_> {
    pub fn is_good(&self) -> bool {
        self.answer.reply.cause.outcome == Outcome::Ok
    }

    pub fn write_flat(&self, out: &mut Vec<u8>) {
        let (reply, object) = (&self.answer.reply, &self.job.object);
        let due_ns = self.due_ns.unwrap_or(self.start_ns);
        for field in [
            due_ns,
            self.start_ns,
            reply.first_byte_ns,
            reply.end_ns,
            reply.bytes,
        ] {
            out.extend(field.to_le_bytes());
        }
        out.extend(object.number.to_le_bytes());
        out.extend((self.user as u32).to_le_bytes());
        out.extend(reply.cause.status.to_le_bytes());
        out.extend(object.class.to_le_bytes());
        out.extend([self.job.operation as u8, reply.cause.outcome as u8]);
        out.extend([self.answer.retried.len() as u8, self.answer.reconnects]);
    }
}
