//! Deletes queues: one that has no leader, or all those of a deployment that is gone.

use std::time::Duration;

use tokio::time::timeout;

use super::{QUEUE_COUNT, Queues};
use crate::{
    infra::amqp,
    model::{Error, Result},
};

const DELETE_TIMEOUT: Duration = Duration::from_secs(20);

impl Queues {
    /// Deletes queue `index`, unless it reports a message or a consumer and therefore has a leader. The next connection
    /// declares it again. A queue without a leader hides its messages, so the caller must know that none is needed.
    pub async fn delete_leaderless_queue(&self, index: usize) -> Result<()> {
        let link = amqp::connect(&self.uri, "repair").await?;
        let name = self.name(index);
        let deletion = async {
            let counts = amqp::inspect_queue(&link.channel, &name).await?;
            if counts.message_count() == 0 && counts.consumer_count() == 0 {
                tracing::warn!("replacing queue {name}, which confirms nothing and holds no pending reservation");
                link.channel.queue_delete(name.as_str().into(), Default::default()).await?;
            }
            Ok(())
        };
        timeout(DELETE_TIMEOUT, deletion).await.map_err(Error::unavailable)?
    }

    /// It refuses while they have a consumer, as when a backup is restored beside the deployment that it is of.
    pub async fn delete_all(&self) -> Result<()> {
        // Connecting declares any that are missing, so each can be asked about.
        let link = self.connect("removal", 0..QUEUE_COUNT).await?;
        let names = Vec::from_iter((0..QUEUE_COUNT).map(|index| self.name(index)).chain([self.dead_letters()]));
        for name in &names {
            if amqp::inspect_queue(&link.channel, name).await?.consumer_count() > 0 {
                return Err(Error::wrong_state(format!("a node still works on the queue {name}, so it is left alone")));
            }
        }
        for name in names {
            link.channel.queue_delete(name.into(), Default::default()).await?;
        }
        Ok(())
    }
}
