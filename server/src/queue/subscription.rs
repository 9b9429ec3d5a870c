//! Receives one queue's messages in batches, and acknowledges or rejects them.

use anyhow::anyhow;
use futures::{StreamExt, stream::ReadyChunks};
use lapin::{
    BasicProperties,
    options::{BasicAckOptions, BasicRejectOptions},
};
use tokio::time::timeout;

use super::{Message, Queues};
use crate::{
    infra::amqp::{self, DeliveryStream, Link, OPEN_LIMIT},
    model::{Error, Result},
};

/// With the publisher's cap on a message, this bounds a transaction.
const MAX_MESSAGES: usize = 32;
const PREFETCH: u16 = 2 * MAX_MESSAGES as u16;

/// Its connection never publishes, so a resource alarm does not block its acknowledgements.
pub struct Subscription {
    link: Link,
    deliveries: ReadyChunks<DeliveryStream>,
}

pub struct Received {
    pub message: Message,
    tag: u64,
    pub(super) properties: BasicProperties,
}

impl Subscription {
    pub async fn open(queues: &Queues, index: usize) -> Result<Self> {
        timeout(OPEN_LIMIT, Self::subscribe(queues, index)).await.map_err(Error::unavailable)?
    }

    async fn subscribe(queues: &Queues, index: usize) -> Result<Self> {
        let link = amqp::connect_with_fast_failover(&queues.uri, "consumer").await?;
        let link = queues.declare_queues(link, index..=index).await?;
        let consumer = link.consume_queue(queues.name(index), PREFETCH).await?;
        Ok(Self { link, deliveries: consumer.ready_chunks(MAX_MESSAGES) })
    }

    /// Waits for a message and takes all that are there. One that cannot be read goes to the dead letters.
    pub async fn receive(&mut self) -> Result<Vec<Received>> {
        let ended = || Error::unavailable(anyhow!("RabbitMQ ended the subscription"));
        let mut received = Vec::new();
        for delivery in self.deliveries.next().await.ok_or_else(ended)? {
            let delivery = delivery?;
            match postcard::from_bytes(&delivery.data) {
                Ok(message) => {
                    received.push(Received { message, tag: delivery.delivery_tag, properties: delivery.properties })
                }
                Err(error) => {
                    tracing::error!("a message that cannot be read goes to the dead letters: {error}");
                    delivery.reject(BasicRejectOptions { requeue: false }).await?;
                }
            }
        }
        Ok(received)
    }

    /// Moves `received` to the dead letters.
    pub async fn reject_message(&mut self, received: &Received) -> Result<()> {
        Ok(self.link.channel.basic_reject(received.tag, BasicRejectOptions { requeue: false }).await?)
    }

    pub async fn acknowledge_up_to(&mut self, last: &Received) -> Result<()> {
        Ok(self.link.channel.basic_ack(last.tag, BasicAckOptions { multiple: true }).await?)
    }
}
