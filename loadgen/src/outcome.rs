//! How a request ended. The order of the outcomes is part of the record's layout.

use std::fmt;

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
