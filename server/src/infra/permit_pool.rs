//! A pool of a limited resource, such as connections or bytes. When it is full, it evicts holders that wait for a client.

use std::{
    collections::BTreeMap,
    future::poll_fn,
    pin::Pin,
    sync::{
        Arc,
        atomic::{
            AtomicBool,
            Ordering::{Relaxed, SeqCst},
        },
    },
    task::Poll,
    time::{Duration, Instant},
};

use futures::task::AtomicWaker;
use parking_lot::Mutex;

/// Why a holder waits for its client, in the order of eviction.
#[derive(Clone, Copy)]
pub enum WaitReason {
    /// The client has connected, and has not sent a whole request head.
    FirstRequest,
    /// The client has to send more of a request body, or read more of a response.
    Transfer,
    /// The client has its response, and may send another request.
    KeepAlive,
}

/// When the wait began, and the holder's id.
type QueueKey = (Instant, u64);
type Queue = BTreeMap<QueueKey, Arc<Holder>>;

pub struct PermitPool {
    capacity: usize,
    /// A holder that has waited this long for a first request or a transfer counts as stalled.
    stall_timeout: Duration,
    state: Mutex<PoolState>,
}

#[derive(Default)]
struct PoolState {
    used: usize,
    next_id: u64,
    eviction_count: u64,
    /// Indexed by [`WaitReason`].
    queues: [Queue; 3],
}

struct Holder {
    size: usize,
    is_evicted: AtomicBool,
    waker: AtomicWaker,
}

impl PermitPool {
    pub fn new(capacity: usize, stall_timeout: Duration) -> Arc<Self> {
        Arc::new(Self { capacity, stall_timeout, state: Mutex::default() })
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn used(&self) -> usize {
        self.state.lock().used
    }

    pub fn eviction_count(&self) -> u64 {
        self.state.lock().eviction_count
    }

    /// Takes `size` units, evicting holders as necessary. Returns `None` if the remaining holders cannot be evicted.
    pub fn try_acquire(self: &Arc<Self>, size: usize) -> Option<Permit> {
        let mut state = self.state.lock();
        while state.used + size > self.capacity {
            let evicted = self.pop_evictable(&mut state.queues)?;
            state.used -= evicted.size;
            state.eviction_count += 1;
            evicted.is_evicted.store(true, SeqCst);
            evicted.waker.wake();
        }
        state.used += size;
        state.next_id += 1;
        Some(Permit {
            pool: self.clone(),
            id: state.next_id,
            holder: Arc::new(Holder { size, is_evicted: false.into(), waker: AtomicWaker::new() }),
            queue_entry: Mutex::default(),
            is_waiting: false.into(),
        })
    }

    fn pop_evictable(&self, [first_request, transfer, keep_alive]: &mut [Queue; 3]) -> Option<Arc<Holder>> {
        let has_stalled_holder =
            |queue: &Queue| queue.keys().next().is_some_and(|(since, _)| since.elapsed() >= self.stall_timeout);
        // The second condition covers a client that replaces its silent connections within `stall_timeout`.
        let queue = if has_stalled_holder(first_request) || first_request.len() > self.capacity / 2 {
            first_request
        } else if has_stalled_holder(transfer) {
            transfer
        } else {
            keep_alive
        };
        queue.pop_first().map(|(_, holder)| holder)
    }
}

/// Units of a [`PermitPool`], which are released when it is dropped or evicted. One task uses it.
pub struct Permit {
    pool: Arc<PermitPool>,
    id: u64,
    holder: Arc<Holder>,
    queue_entry: Mutex<Option<(WaitReason, QueueKey)>>,
    /// Lets an active holder skip the locks. It stays set after an eviction.
    is_waiting: AtomicBool,
}

impl Permit {
    pub fn is_waiting(&self) -> bool {
        self.is_waiting.load(Relaxed)
    }

    /// Makes the holder evictable. Each call restarts the wait.
    pub fn mark_waiting(&self, reason: WaitReason) {
        let key = (Instant::now(), self.id);
        let mut state = self.pool.state.lock();
        if self.dequeue(&mut state) {
            state.queues[reason as usize].insert(key, self.holder.clone());
            *self.queue_entry.lock() = Some((reason, key));
            self.is_waiting.store(true, Relaxed);
        }
    }

    /// Protects the holder from eviction.
    pub fn mark_active(&self) {
        if self.is_waiting() && self.dequeue(&mut self.pool.state.lock()) {
            self.is_waiting.store(false, Relaxed);
        }
    }

    /// Polls `work` to its end, or returns `None` once the holder is evicted.
    pub fn run_until_evicted<F: Future>(&self, mut work: Pin<&mut F>) -> impl Future<Output = Option<F::Output>> {
        poll_fn(move |context| {
            let polled = work.as_mut().poll(context);
            if polled.is_pending() && self.is_waiting() {
                self.holder.waker.register(context.waker());
                if self.holder.is_evicted.load(SeqCst) {
                    return Poll::Ready(None);
                }
            }
            polled.map(Some)
        })
    }

    /// Removes the holder from its queue. Returns `false` if it has been evicted.
    fn dequeue(&self, state: &mut PoolState) -> bool {
        if let Some((reason, key)) = self.queue_entry.lock().take() {
            state.queues[reason as usize].remove(&key);
        }
        !self.holder.is_evicted.load(SeqCst)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut state = self.pool.state.lock();
        if self.dequeue(&mut state) {
            state.used -= self.holder.size;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{future::pending, pin::pin};

    use futures::FutureExt;

    use super::*;

    fn acquire_waiting(pool: &Arc<PermitPool>, reason: WaitReason) -> Permit {
        let permit = pool.try_acquire(1).unwrap();
        permit.mark_waiting(reason);
        permit
    }

    fn is_evicted(permit: &Permit) -> bool {
        permit.run_until_evicted(pin!(pending::<()>())).now_or_never().is_some()
    }

    #[test]
    fn stalled_holders_are_evicted_before_idle_ones_and_active_ones_never() {
        let pool = PermitPool::new(4, Duration::ZERO);
        let active = acquire_waiting(&pool, WaitReason::FirstRequest);
        active.mark_active();
        let reasons = [WaitReason::KeepAlive, WaitReason::Transfer, WaitReason::FirstRequest];
        let waiting = reasons.map(|reason| acquire_waiting(&pool, reason));
        let mut successors = Vec::new();
        for expected in [[false, false, true], [false, true, true], [true, true, true]] {
            successors.push(pool.try_acquire(1).unwrap());
            assert_eq!(waiting.each_ref().map(is_evicted), expected);
        }
        assert!(pool.try_acquire(1).is_none() && !is_evicted(&active));
        drop(waiting);
        assert_eq!((pool.used(), pool.eviction_count()), (4, 3));
    }

    #[test]
    fn a_recent_connection_is_evicted_only_if_most_are_silent() {
        let pool = PermitPool::new(3, Duration::MAX);
        let transferring = acquire_waiting(&pool, WaitReason::Transfer);
        let oldest = acquire_waiting(&pool, WaitReason::FirstRequest);
        let newest = pool.try_acquire(1).unwrap();
        assert!(pool.try_acquire(1).is_none());
        newest.mark_waiting(WaitReason::FirstRequest);
        assert!(pool.try_acquire(1).is_some());
        assert_eq!([&transferring, &oldest, &newest].map(is_evicted), [false, true, false]);
    }
}
