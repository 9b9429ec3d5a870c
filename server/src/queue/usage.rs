//! Tells whether any node consumes from a deployment's queues.

use lapin::{
    ErrorKind,
    options::QueueDeclareOptions,
    protocol::{AMQPErrorKind, AMQPSoftError},
};

use super::Queues;
use crate::{infra::amqp, model::Result};

impl Queues {
    /// Every worker subscribes to every queue, so one queue is enough.
    pub async fn has_consumers(&self) -> Result<bool> {
        let link = amqp::connect(&self.uri, "usage check").await?;
        let options = QueueDeclareOptions { passive: true, ..Default::default() };
        match link.channel.queue_declare(self.dead_letters().into(), options, Default::default()).await {
            Ok(queue) => Ok(queue.consumer_count() > 0),
            Err(error) => match error.kind() {
                ErrorKind::ProtocolError(cause) if *cause.kind() == AMQPErrorKind::Soft(AMQPSoftError::NOTFOUND) => {
                    Ok(false)
                }
                _ => Err(error.into()),
            },
        }
    }
}
