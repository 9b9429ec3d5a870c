//! Polls a future again at once if it woke itself.
//!
//! hyper passes a request's body through a channel whose two ends are in the same task. The runtime would put that
//! task behind all other connections, and its memory would have left the CPU's cache by the time of its second turn.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering::AcqRel},
    },
    task::{Context, Poll, Wake, Waker},
};

const POLLING: u8 = 1;
const WOKEN: u8 = 2;
/// After this many polls in a row the other tasks get their turn.
const MAX_POLLS: usize = 3;

struct Alarm {
    state: AtomicU8,
    task: Waker,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.fetch_or(WOKEN, AcqRel) & POLLING == 0 {
            self.task.wake_by_ref();
        }
    }
}

pub struct Eager {
    alarm: Arc<Alarm>,
    waker: Waker,
}

impl Eager {
    /// It serves only the task that calls this.
    pub async fn for_this_task() -> Self {
        let task = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
        let alarm = Arc::new(Alarm { state: 0.into(), task });
        Self { waker: alarm.clone().into(), alarm }
    }

    pub fn poll<F: Future>(&self, mut future: Pin<&mut F>) -> Poll<F::Output> {
        for _ in 0..MAX_POLLS {
            self.alarm.state.swap(POLLING, AcqRel);
            let polled = future.as_mut().poll(&mut Context::from_waker(&self.waker));
            if self.alarm.state.swap(0, AcqRel) & WOKEN == 0 || polled.is_ready() {
                return polled;
            }
        }
        self.alarm.task.wake_by_ref();
        Poll::Pending
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use super::*;

    #[tokio::test]
    async fn a_future_that_keeps_waking_itself_ends_and_lets_others_run() {
        let (eager, mut polls, mut turns) = (Eager::for_this_task().await, 0, 0);
        let mut restless = pin!(poll_fn(|context| {
            polls += 1;
            context.waker().wake_by_ref();
            if polls == 2 * MAX_POLLS + 1 { Poll::Ready(()) } else { Poll::Pending }
        }));
        poll_fn(|_| {
            turns += 1;
            eager.poll(restless.as_mut())
        })
        .await;
        assert_eq!(turns, 3);
    }
}
