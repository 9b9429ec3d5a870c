//! Carries claims to the consumers and verdicts back, over RabbitMQ quorum queues.

pub mod dead_letters;
mod health;
mod publisher;
mod removal;
mod reply_sender;
mod subscription;
mod usage;

use doorbuster_api::ids::ListingId;
use lapin::{types::AMQPValue, uri::AMQPUri};
use serde::{Deserialize, Serialize};

pub use self::{
    health::QueueHealth,
    publisher::{Delivery, PUBLISH_DEADLINE, Publisher, Sent},
    reply_sender::ReplySender,
    subscription::{Received, Subscription},
};
use crate::{
    infra::amqp::{self, Link, text},
    model::{
        Result,
        claim::{Claim, Marker},
    },
};

/// Fixed, because a marker only proves something if a listing's messages all take one queue.
pub const QUEUE_COUNT: usize = 4;
/// A message that crashes this many consumers goes to the dead letters.
const DELIVERY_LIMIT: i32 = 20;

/// Encoded with postcard, which tells variants by position: add new ones at the end.
#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    Claims(Vec<Claim>),
    /// In ascending order of their listings.
    Markers(Vec<Marker>),
}

/// This deployment's queues.
#[derive(Clone)]
pub struct Queues {
    uri: AMQPUri,
    deployment: String,
}

impl Queues {
    pub fn new(uri: &AMQPUri, deployment: &str) -> Self {
        Self { uri: uri.clone(), deployment: deployment.to_owned() }
    }

    pub fn index_of(listing: ListingId) -> usize {
        listing.0 as usize % QUEUE_COUNT
    }

    pub fn name(&self, index: usize) -> String {
        format!("doorbuster.{}.claims.{index}", self.deployment)
    }

    pub fn dead_letters(&self) -> String {
        format!("doorbuster.{}.dead", self.deployment)
    }

    /// Connects and declares the queues, so that a deleted one comes back with the next connection.
    async fn connect(&self, purpose: &str, indexes: impl Iterator<Item = usize>) -> Result<Link> {
        self.declare_queues(amqp::connect(&self.uri, purpose).await?, indexes).await
    }

    async fn declare_queues(&self, link: Link, indexes: impl Iterator<Item = usize>) -> Result<Link> {
        link.declare(self.dead_letters(), []).await?;
        for index in indexes {
            let arguments = [
                // One consumer at a time keeps a listing's messages in order and its row lock uncontended.
                ("x-single-active-consumer", AMQPValue::Boolean(true)),
                ("x-delivery-limit", AMQPValue::LongInt(DELIVERY_LIMIT)),
                ("x-dead-letter-exchange", text("")),
                ("x-dead-letter-routing-key", text(&self.dead_letters())),
                // Without both of these, dead-lettering may drop the message.
                ("x-dead-letter-strategy", text("at-least-once")),
                ("x-overflow", text("reject-publish")),
            ];
            link.declare(self.name(index), arguments).await?;
        }
        Ok(link)
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_vec(value).expect("messages hold only numbers and lists")
}
