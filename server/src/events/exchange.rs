//! The topic exchange that carries events, and the queue through which they reach the webhooks.

use std::time::{Duration, Instant};

use anyhow::anyhow;
use doorbuster_api::{events::Event, ids::DeliveryId};
use lapin::{BasicProperties, Confirmation, ExchangeKind, options::ExchangeDeclareOptions, uri::AMQPUri};
use tokio::{
    sync::Mutex,
    time::{timeout, timeout_at},
};

use crate::{
    infra::amqp::{self, DeliveryStream, Link, OPEN_LIMIT, PERSISTENT},
    model::{Error, Result},
};

const PREFETCH: u16 = 2_000;
/// A broker that dies just after a quorum queue was declared can bring it back without a leader, for good.
const REPLACE_QUEUE_AFTER: Duration = Duration::from_secs(30);
/// Longer than the heartbeats take to detect a dead broker, so that a missing confirm is a queue's failure.
const CONFIRM_TIMEOUT: Duration = Duration::from_secs(6);

#[derive(PartialEq)]
enum Confirm {
    Accepted,
    Rejected,
    TimedOut,
}

pub struct Exchange {
    uri: AMQPUri,
    deployment: String,
    /// Kept after a batch that was wholly confirmed or rejected, and during a resource alarm.
    link: Mutex<Option<Link>>,
    failing_since: parking_lot::Mutex<Option<Instant>>,
}

impl Exchange {
    pub fn new(uri: &AMQPUri, deployment: &str) -> Self {
        Self { uri: uri.clone(), deployment: deployment.to_owned(), link: Mutex::default(), failing_since: None.into() }
    }

    pub fn name(&self) -> String {
        format!("doorbuster.{}.events", self.deployment)
    }

    pub fn queue(&self) -> String {
        format!("doorbuster.{}.webhooks", self.deployment)
    }

    /// A restored ledger gives its numbers out again, but under another name.
    pub fn event_id(&self, number: DeliveryId) -> String {
        format!("evt_{}_{number}", self.deployment)
    }

    pub fn number_of(event: &Event) -> Option<DeliveryId> {
        event.id.rsplit('_').next()?.parse().ok()
    }

    /// Declares everything, so that what was deleted comes back with the next connection.
    async fn connect(&self, purpose: &str) -> Result<Link> {
        let link = amqp::connect(&self.uri, purpose).await?;
        let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
        link.channel.exchange_declare(self.name().into(), ExchangeKind::Topic, durable, Default::default()).await?;
        link.declare(self.queue(), []).await?;
        let (options, arguments) = Default::default();
        link.channel.queue_bind(self.queue().into(), self.name().into(), "#".into(), options, arguments).await?;
        Ok(link)
    }

    pub async fn subscribe(&self) -> Result<(Link, DeliveryStream)> {
        let subscribe = async {
            let link = self.connect("webhooks").await?;
            let consumer = link.consume_queue(self.queue(), PREFETCH).await?;
            Ok((link, consumer))
        };
        timeout(OPEN_LIMIT, subscribe).await.map_err(Error::unavailable)?
    }

    /// Publishes `events`, and then awaits `wait_for_deliveries` with the ids of those that some bound queue did not
    /// confirm. RabbitMQ does not say which queue, and the other queues still receive them.
    pub async fn publish<Waiting: Future<Output = Result<()>>>(
        &self,
        events: &[Event],
        wait_for_deliveries: impl FnOnce(Vec<DeliveryId>) -> Waiting,
    ) -> Result<()> {
        let mut cached_link = self.link.lock().await;
        if cached_link.as_ref().is_some_and(Link::is_blocked) {
            return Err(Error::unavailable(anyhow!("RabbitMQ has a resource alarm")));
        }
        let publishing = async {
            let link = match cached_link.take().filter(Link::is_open) {
                Some(link) => link,
                None => self.connect("events").await?,
            };
            let confirms = self.send(cached_link.insert(link), events).await?;
            let unconfirmed = events.iter().zip(&confirms).filter(|(_, confirm)| **confirm != Confirm::Accepted);
            let unconfirmed_ids = Vec::from_iter(unconfirmed.filter_map(|(event, _)| Self::number_of(event)));
            if !unconfirmed_ids.is_empty() {
                let count = unconfirmed_ids.len();
                tracing::warn!(
                    "a queue bound to {} did not accept {count} events, which are retried later",
                    self.name()
                );
            }
            wait_for_deliveries(unconfirmed_ids).await?;
            Ok(!confirms.contains(&Confirm::TimedOut))
        };
        let late = |_| Error::unavailable(anyhow!("events did not get through RabbitMQ in time"));
        let published = timeout(OPEN_LIMIT, publishing).await.map_err(late).flatten();
        let is_failing = !matches!(published, Ok(true)) && !cached_link.as_ref().is_some_and(Link::is_blocked);
        let failing_since = self.failing_since.lock().take();
        if is_failing {
            *cached_link = None;
            if failing_since.is_some_and(|since| since.elapsed() > REPLACE_QUEUE_AFTER) {
                // All that is in it is still in the outbox, or among its retries.
                timeout(OPEN_LIMIT, self.delete_queue()).await.map_err(late)??;
            } else {
                *self.failing_since.lock() = failing_since.or(Some(Instant::now()));
            }
        }
        published.map(drop)
    }

    async fn send(&self, link: &Link, events: &[Event]) -> Result<Vec<Confirm>> {
        let channel = &link.channel;
        if !channel.status().confirm() {
            channel.confirm_select(Default::default()).await?;
        }
        let deadline = tokio::time::Instant::now() + CONFIRM_TIMEOUT;
        let publish = async |event: &Event| {
            let properties = BasicProperties::default()
                .with_delivery_mode(PERSISTENT)
                .with_content_type("application/json".into())
                .with_message_id(event.id.as_str().into());
            let (key, body) = (<&str>::from(event.kind).into(), serde_json::to_vec(event).map_err(Error::internal)?);
            let confirm = channel.basic_publish(self.name().into(), key, Default::default(), &body, properties).await?;
            match timeout_at(deadline, confirm).await {
                Ok(Ok(Confirmation::Ack(_))) => Ok(Confirm::Accepted),
                Ok(Ok(_)) => Ok(Confirm::Rejected),
                Ok(Err(error)) => Err(error.into()),
                Err(_) if link.is_open() => Ok(Confirm::TimedOut),
                Err(_) => Err(Error::unavailable(anyhow!("RabbitMQ blocked or closed the connection"))),
            }
        };
        // Ordered, since each is sent when it is first polled.
        futures::future::try_join_all(events.iter().map(publish)).await
    }

    async fn delete_queue(&self) -> Result<Link> {
        let link = amqp::connect(&self.uri, "removal").await?;
        link.channel.queue_delete(self.queue().into(), Default::default()).await?;
        Ok(link)
    }

    /// For a deployment that is gone.
    pub async fn delete(&self) -> Result<()> {
        let link = self.delete_queue().await?;
        Ok(link.channel.exchange_delete(self.name().into(), Default::default()).await?)
    }
}
