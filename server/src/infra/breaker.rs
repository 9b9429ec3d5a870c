//! Stops calling a server that keeps failing, so that callers hear at once instead of each after a timeout.

use std::time::{Duration, Instant};

use anyhow::anyhow;
use parking_lot::Mutex;

use crate::model::{Error, Result};

const OPENS_AFTER_FAILURES: u32 = 3;
/// While it is open, one call in this time goes through to see whether the server is back.
const TRIAL_EVERY: Duration = Duration::from_millis(250);
/// A caller's timeout is not the server's failure if the server responded to another call within this time.
const RESPONSIVE_WINDOW: Duration = Duration::from_secs(1);

pub struct Breaker {
    server: &'static str,
    state: Mutex<State>,
}

struct State {
    consecutive_failures: u32,
    admitted_at: Instant,
    succeeded_at: Instant,
}

impl Breaker {
    pub fn new(server: &'static str) -> Self {
        let now = Instant::now();
        Self { server, state: Mutex::new(State { consecutive_failures: 0, admitted_at: now, succeeded_at: now }) }
    }

    pub fn admit(&self) -> Result<()> {
        let mut state = self.state.lock();
        if state.consecutive_failures >= OPENS_AFTER_FAILURES && state.admitted_at.elapsed() < TRIAL_EVERY {
            return Err(Error::unavailable(anyhow!("{} is not answering", self.server)));
        }
        state.admitted_at = Instant::now();
        Ok(())
    }

    pub fn record(&self, answered: bool) {
        let mut state = self.state.lock();
        if answered {
            state.consecutive_failures = 0;
            state.succeeded_at = Instant::now();
        } else {
            state.consecutive_failures = state.consecutive_failures.saturating_add(1);
        }
    }

    /// Records a timeout whose cause is unknown: the server, or a lock that the caller waited for.
    pub fn record_timeout(&self) {
        let is_unresponsive = self.state.lock().succeeded_at.elapsed() > RESPONSIVE_WINDOW;
        if is_unresponsive {
            self.record(false);
        }
    }
}
