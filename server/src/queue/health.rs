//! Tracks which reservation queues fail their probes, and which queue takes their traffic meanwhile.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::QUEUE_COUNT;

/// After a longer gap between two probes the broker was unreachable, which says nothing about the queue.
const MAX_PROBE_GAP: Duration = Duration::from_secs(10);

/// An unbroken series of failed probes.
#[derive(Clone, Copy)]
struct Outage {
    first_failure_at: Instant,
    last_failure_at: Instant,
}

#[derive(Clone, Copy, Default)]
struct QueueState {
    outage: Option<Outage>,
    fallback_index: Option<usize>,
}

impl QueueState {
    fn get_current_outage(&self) -> Option<Outage> {
        self.outage.filter(|outage| outage.last_failure_at.elapsed() < MAX_PROBE_GAP)
    }
}

#[derive(Default)]
pub struct QueueHealth(Mutex<[QueueState; QUEUE_COUNT]>);

impl QueueHealth {
    /// Ends the outage of queue `index`, and its use of a fallback queue.
    pub(super) fn record_success(&self, index: usize) {
        self.0.lock()[index] = QueueState::default();
    }

    pub(super) fn record_failure(&self, index: usize) {
        let now = Instant::now();
        let state = &mut self.0.lock()[index];
        let first_failure_at = state.get_current_outage().map_or(now, |outage| outage.first_failure_at);
        state.outage = Some(Outage { first_failure_at, last_failure_at: now });
    }

    /// Returns for how long queue `index` has failed every probe.
    pub fn get_outage_duration(&self, index: usize) -> Duration {
        let outage = self.0.lock()[index].get_current_outage();
        outage.map_or(Duration::ZERO, |outage| outage.last_failure_at - outage.first_failure_at)
    }

    /// Restarts the outage's timer, after queue `index` was deleted.
    pub fn reset_outage(&self, index: usize) {
        self.0.lock()[index].outage = None;
    }

    /// Returns the first queue after `index` that confirmed its last probe.
    pub fn find_healthy_queue(&self, index: usize) -> Option<usize> {
        let states = self.0.lock();
        let mut candidates = (1..QUEUE_COUNT).map(|offset| (index + offset) % QUEUE_COUNT);
        candidates.find(|&candidate| states[candidate].outage.is_none() && states[candidate].fallback_index.is_none())
    }

    pub fn get_fallback(&self, index: usize) -> Option<usize> {
        self.0.lock()[index].fallback_index
    }

    pub fn set_fallback(&self, index: usize, fallback_index: Option<usize>) {
        self.0.lock()[index].fallback_index = fallback_index;
    }
}
