//! One flat record per request. `src/swiftlab/records.py` reads the same layout.

use std::io::{self, Write};

use rustix::time::{ClockId, clock_gettime};

use crate::workload::Operation;

/// The clock of Python's `time.monotonic`, so that records line up with the runner's telemetry.
pub fn now_ns() -> u64 {
    let now = clock_gettime(ClockId::Monotonic);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Ok = 0,
    HttpError = 1,
    WrongLength = 2,
    Timeout = 3,
    ConnectFailed = 4,
    ConnectionLost = 5,
    PortsExhausted = 6,
}

pub struct Record {
    pub start_ns: u64,
    /// When the response's head arrived, or 0 if it never did.
    pub first_byte_ns: u64,
    pub end_ns: u64,
    pub bytes: u64,
    pub object: u32,
    pub user: u32,
    pub status: u16,
    pub class: u16,
    pub operation: Operation,
    pub outcome: Outcome,
}

impl Record {
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        for field in [self.start_ns, self.first_byte_ns, self.end_ns, self.bytes] {
            out.write_all(&field.to_le_bytes())?;
        }
        out.write_all(&self.object.to_le_bytes())?;
        out.write_all(&self.user.to_le_bytes())?;
        out.write_all(&self.status.to_le_bytes())?;
        out.write_all(&self.class.to_le_bytes())?;
        out.write_all(&[self.operation as u8, self.outcome as u8])
    }
}
