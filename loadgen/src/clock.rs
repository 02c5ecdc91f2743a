//! Reads the system's clocks, in nanoseconds.

use rustix::time::{ClockId, clock_gettime};

pub fn clock_ns(clock: ClockId) -> u64 {
    let now = clock_gettime(clock);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// The clock of Python's `time.monotonic`, so that records line up with the runner's telemetry.
pub fn now_ns() -> u64 {
    clock_ns(ClockId::Monotonic)
}
