//! Turns single requests into batches without a timer.
//!
//! Whatever arrived while the last batch was out forms the next, so a lone request waits for nothing.
//! The batcher's task owns the work: a caller that goes away cancels nothing.

use tokio::sync::mpsc;

use super::tasks::catch_panic;

/// Items that may wait. More than a node has connections, so it is only reached when something is stuck.
const MAX_WAITING: usize = 200_000;

pub struct Batcher<T>(mpsc::Sender<T>);

impl<T: Send + 'static> Batcher<T> {
    /// The task ends once the batcher is dropped and what was submitted is done. A panic in `work` drops that batch,
    /// which closes its reply channels, and the next batch runs as usual.
    pub fn spawn<Work>(max_batch: usize, mut work: impl FnMut(Vec<T>) -> Work + Send + 'static) -> Self
    where
        Work: Future<Output = ()> + Send,
    {
        let (sender, mut receiver) = mpsc::channel(MAX_WAITING);
        tokio::spawn(async move {
            let mut batch = Vec::new();
            while receiver.recv_many(&mut batch, max_batch).await > 0 {
                let item_count = batch.len();
                if let Err(error) = catch_panic(async { work(std::mem::take(&mut batch)).await }).await {
                    tracing::error!("dropped a batch of {item_count} `{}`: {error}", std::any::type_name::<T>());
                }
            }
        });
        Self(sender)
    }

    /// Drops the item if too many are waiting; its caller learns of that through its reply channel.
    pub fn submit(&self, item: T) {
        let _ = self.0.try_send(item);
    }
}
