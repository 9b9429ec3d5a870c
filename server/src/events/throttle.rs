//! Adapts the request rate to one endpoint's responses, as Standard Webhooks recommends.

use std::time::{Duration, Instant, SystemTime};

use super::deliveries::Outcome;

/// Concurrent requests for each endpoint, on each worker.
const MAX_WINDOW: usize = 32;
const MIN_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// The longest that one `Retry-After` delays its own delivery.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(86_400);
/// The longest that it delays the endpoint's other deliveries.
const MAX_ENDPOINT_DELAY: Duration = Duration::from_secs(3_600);

pub struct Throttle {
    window: usize,
    consecutive_failures: usize,
    backoff: Duration,
    resume_at: Instant,
}

impl Default for Throttle {
    fn default() -> Self {
        Self { window: MAX_WINDOW, consecutive_failures: 0, backoff: MIN_BACKOFF, resume_at: Instant::now() }
    }
}

impl Throttle {
    pub fn is_backing_off(&self) -> bool {
        Instant::now() < self.resume_at
    }

    /// Returns how many requests may start now.
    pub fn count_free_slots(&self, in_flight_count: usize) -> usize {
        if self.is_backing_off() { 0 } else { self.window.saturating_sub(in_flight_count) }
    }

    /// Returns the delay for all workers' next requests, if `outcome` says that the endpoint is overloaded.
    pub fn record_outcome(&mut self, outcome: &Outcome) -> Option<Duration> {
        if outcome.is_success() {
            self.window = MAX_WINDOW.min(self.window + 1);
            self.consecutive_failures = 0;
            self.backoff = MIN_BACKOFF;
            return None;
        }
        self.consecutive_failures += 1;
        let is_overloaded =
            matches!((outcome.attempt.status, outcome.retry_after), (Some(429 | 502 | 504), _) | (Some(503), Some(_)));
        // Without the second condition, a backlog of a million would be a million refused connections.
        if (is_overloaded || self.consecutive_failures >= MAX_WINDOW) && !self.is_backing_off() {
            self.resume_at = Instant::now() + self.backoff;
            self.backoff = MAX_BACKOFF.min(2 * self.backoff);
            self.consecutive_failures = 0;
            if is_overloaded {
                self.window = self.window.div_ceil(2);
            }
        }
        let requested_delay = outcome.retry_after.unwrap_or_default().min(MAX_ENDPOINT_DELAY);
        is_overloaded.then(|| requested_delay.max(self.resume_at.saturating_duration_since(Instant::now())))
    }
}

/// Parses a `Retry-After` value, which is a number of seconds or an HTTP date.
pub fn parse_retry_after(value: &str) -> Option<Duration> {
    let delay = match value.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok()?,
    };
    Some(delay.min(MAX_RETRY_AFTER))
}
