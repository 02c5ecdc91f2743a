//! Swift's timestamps, which decide the order of all changes.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Seconds with five decimals, and sometimes an offset that breaks ties, as in `1500000000.12345_02`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct Timestamp {
    ticks: u64,
    offset: u64,
}

const TICKS_PER_S: u64 = 100_000;
/// The first second that needs eleven digits.
const END_S: f64 = 1e10;

impl Timestamp {
    pub fn parse(text: &str) -> Option<Self> {
        let (seconds, offset) = text.split_once('_').unwrap_or((text, "0"));
        let seconds = seconds.parse().ok().filter(|s| (0.0..END_S).contains(s))?;
        Some(Self {
            ticks: (seconds * TICKS_PER_S as f64).round() as u64,
            offset: u64::from_str_radix(offset, 16).ok()?,
        })
    }

    /// The form that clients see.
    pub fn normal(self) -> String {
        let (seconds, rest) = (self.ticks / TICKS_PER_S, self.ticks % TICKS_PER_S);
        format!("{seconds:010}.{rest:05}")
    }

    /// The form that servers exchange.
    pub fn internal(self) -> String {
        match self.offset {
            0 => self.normal(),
            offset => format!("{}_{offset:016x}", self.normal()),
        }
    }

    /// The form in listings.
    pub fn iso(self) -> String {
        let time = UNIX_EPOCH + Duration::from_micros(self.ticks * 10);
        let text = humantime::format_rfc3339_micros(time).to_string();
        text.trim_end_matches('Z').to_owned()
    }

    /// HTTP has only whole seconds, and Swift rounds up.
    pub fn last_modified(self) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(self.ticks.div_ceil(TICKS_PER_S))
    }
}

#[cfg(test)]
mod tests {
    use super::Timestamp;

    #[test]
    fn each_form_is_swifts() {
        let time = Timestamp::parse("1500000000.1234_2").unwrap();
        assert_eq!(time.normal(), "1500000000.12340");
        assert_eq!(time.internal(), "1500000000.12340_0000000000000002");
        assert_eq!(time.iso(), "2017-07-14T02:40:00.123400");
        let date = httpdate::fmt_http_date(time.last_modified());
        assert_eq!(date, "Fri, 14 Jul 2017 02:40:01 GMT");
        assert!(Timestamp::parse("1500000000.1234").unwrap() < time);
    }

    #[test]
    fn what_is_no_time_is_refused() {
        for text in ["", "soon", "-1", "nan", "1e10", "1_x"] {
            assert_eq!(Timestamp::parse(text), None, "{text}");
        }
    }
}
