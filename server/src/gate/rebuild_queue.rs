//! A priority queue of the listings for which this node's buyers found no usable gate.

use std::collections::{HashMap, HashSet};

use doorbuster_api::ids::ListingId;
use parking_lot::Mutex;
use tokio::sync::Notify;

/// It has at most one entry for each listing of the catalogue.
#[derive(Default)]
pub struct RebuildQueue {
    state: Mutex<State>,
    pushed: Notify,
}

#[derive(Default)]
struct State {
    request_counts: HashMap<ListingId, usize>,
    in_progress: HashSet<ListingId>,
}

/// A popped listing. Until this is dropped, pushes of that listing are ignored.
pub struct RebuildGuard<'a> {
    pub listing: ListingId,
    queue: &'a RebuildQueue,
}

impl RebuildQueue {
    /// Adds `request_count` to the priority of `listing`.
    pub fn push(&self, listing: ListingId, request_count: usize) {
        let mut state = self.state.lock();
        if !state.in_progress.contains(&listing) {
            *state.request_counts.entry(listing).or_default() += request_count;
            self.pushed.notify_one();
        }
    }

    /// Waits until the queue is not empty, and removes the listing with the most requests.
    pub async fn pop(&self) -> RebuildGuard<'_> {
        loop {
            if let Some(guard) = self.try_pop() {
                return guard;
            }
            self.pushed.notified().await;
        }
    }

    fn try_pop(&self) -> Option<RebuildGuard<'_>> {
        let mut state = self.state.lock();
        let listing = *state.request_counts.iter().max_by_key(|&(_, count)| count)?.0;
        state.request_counts.remove(&listing);
        state.in_progress.insert(listing);
        Some(RebuildGuard { listing, queue: self })
    }
}

impl Drop for RebuildGuard<'_> {
    fn drop(&mut self) {
        self.queue.state.lock().in_progress.remove(&self.listing);
    }
}
