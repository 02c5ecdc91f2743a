//! Waits out a cluster's rate limit during set-up and clean-up. The load itself never waits.
//!
//! `src/swiftlab/swift/patience.py` follows the same rules for logins and for deleting containers.

use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use hyper::header::{DATE, HeaderMap, RETRY_AFTER};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

/// How long a reply's `Retry-After` asks for. A date is held against the server's own clock.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok();
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    if let Ok(seconds) = text(RETRY_AFTER)?.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let now = date(DATE).unwrap_or_else(SystemTime::now);
    Some(date(RETRY_AFTER)?.duration_since(now).unwrap_or_default())
}

/// Whether a reply means "not now". Swift's own ratelimit middleware says 498.
pub fn is_rate_limit(status: u16, headers: &HeaderMap) -> bool {
    matches!(status, 429 | 498) || (status == 503 && retry_after(headers).is_some())
}

/// How long a rate limit has been waited out. All workers share it, since one of them may be
/// unlucky for long while the others get through.
pub struct Patience {
    limit: Duration,
    /// When the first refusal after the last finished step came, and its status.
    refused: Mutex<Option<(Instant, u16)>>,
}

impl Patience {
    pub fn new(limit: Duration) -> Self {
        Self {
            limit,
            refused: Mutex::new(None),
        }
    }

    pub fn note_progress(&self) {
        *self.refused.lock().unwrap() = None;
    }

    /// The status of the refusal that is being waited out, if one is.
    pub fn waiting_out(&self) -> Option<u16> {
        self.refused.lock().unwrap().map(|(_, status)| status)
    }

    /// How long to wait after a request's refusal, which `earlier` others went before.
    /// Nothing means that the wait would pass the limit.
    pub fn pause(&self, status: u16, headers: &HeaderMap, earlier: u32) -> Option<Duration> {
        let (since, _) = *(self.refused.lock().unwrap()).get_or_insert((Instant::now(), status));
        let own = (FIRST_PAUSE * (1 << earlier.min(8))).min(LONGEST_PAUSE);
        let pause = retry_after(headers).map_or(own, |asked| asked.max(FIRST_PAUSE));
        // Spread out, or all workers would come back at once and be refused together.
        (since.elapsed().saturating_add(pause) <= self.limit)
            .then(|| pause + pause.min(LONGEST_PAUSE).mul_f64(fastrand::f64() / 4.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(retry_after: &'static str) -> HeaderMap {
        let pairs = [
            (RETRY_AFTER, retry_after),
            (DATE, "Sun, 06 Nov 1994 08:49:37 GMT"),
        ];
        HeaderMap::from_iter(pairs.map(|(name, text)| (name, text.parse().unwrap())))
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_on_the_servers_clock() {
        for (text, seconds) in [
            ("7", Some(7)),
            ("Sun, 06 Nov 1994 08:50:07 GMT", Some(30)),
            ("Sun, 06 Nov 1994 08:00:00 GMT", Some(0)),
            ("-1", None),
            ("soon", None),
        ] {
            let expected = seconds.map(Duration::from_secs);
            assert_eq!(retry_after(&headers(text)), expected, "{text}");
        }
    }

    #[test]
    fn a_pause_is_what_was_asked_or_grows_and_never_passes_the_limit() {
        let patience = Patience::new(Duration::from_secs(60));
        let pause = |text, earlier| patience.pause(429, &headers(text), earlier);
        for (text, earlier, least) in [("7", 0, 7.0), ("0", 9, 0.25), ("", 2, 1.0), ("", 99, 8.0)] {
            let seconds = pause(text, earlier).unwrap().as_secs_f64();
            assert!((least..=least * 1.25).contains(&seconds), "{seconds}");
        }
        assert_eq!(pause("61", 0).or(pause("18446744073709551615", 0)), None);
    }
}
