//! Publishes claims in batches, with confirms, and tells each waiting request what became of its claim.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, anyhow};
use arc_swap::ArcSwapOption;
use dashmap::DashMap;
use futures::{StreamExt, future::join_all};
use lapin::{
    BasicProperties, Channel, Confirmation, Consumer,
    options::{BasicConsumeOptions, BasicPublishOptions},
};
use tokio::{
    sync::{Notify, oneshot},
    time::{Instant, sleep, timeout, timeout_at},
};

use super::{Message, QUEUE_COUNT, QueueHealth, Queues, encode};
use crate::{
    infra::{
        amqp::{self, Link, OPEN_LIMIT, PERSISTENT, REPLY_TO},
        batcher::Batcher,
        tasks::Tasks,
    },
    model::{
        Error, Result,
        claim::{Claim, Marker, Verdict},
    },
};

/// A claim is confirmed within this time of passing the gate, or its outcome is unknown.
pub const PUBLISH_DEADLINE: Duration = Duration::from_secs(2);
const MAX_CLAIMS_PER_MESSAGE: usize = 2_048;
const MAX_MARKERS_PER_MESSAGE: usize = 256;
const QUEUE_CHECK_INTERVAL: Duration = Duration::from_secs(2);

/// What became of a claim by the time its request stopped waiting.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sent {
    Decided(Verdict),
    /// The broker has it safe.
    Queued,
    /// The broker may or may not have it.
    Unknown,
}

/// A claim to publish, and whom to tell.
pub struct Delivery {
    pub claim: Claim,
    pub claimed_at: Instant,
    pub wait_for_verdict: Duration,
    pub tell: Box<dyn FnOnce(Sent) + Send>,
}

pub struct Publisher {
    outlet: Arc<Outlet>,
    batchers: [Batcher<Delivery>; QUEUE_COUNT],
}

impl Publisher {
    /// Fails if the broker cannot be reached now. Later it reconnects by itself. A broker that confirms nothing, as
    /// during a resource alarm, is no error: the node's consumers must start, to drain the queues.
    pub async fn start(queues: Queues, tasks: &Tasks) -> anyhow::Result<Self> {
        let outlet = Arc::new(Outlet { queues, line: ArcSwapOption::empty(), health: QueueHealth::default() });
        let (line, replies) = outlet.connect().await.context("cannot connect to RabbitMQ at `amqp_url`")?;
        let mut first = outlet.activate_connection(&line).await.is_ok().then_some((line, replies));
        let kept = outlet.clone();
        tasks.keep_running("connection for publishing", move || kept.clone().serve(first.take()));
        let batchers = std::array::from_fn(|index| {
            let outlet = outlet.clone();
            Batcher::spawn(MAX_CLAIMS_PER_MESSAGE, move |batch| outlet.clone().send_claims(index, batch))
        });
        Ok(Self { outlet, batchers })
    }

    pub fn is_up(&self) -> bool {
        self.outlet.line.load().as_ref().is_some_and(|line| line.link.is_open())
    }

    pub fn health(&self) -> &QueueHealth {
        &self.outlet.health
    }

    pub fn send(&self, delivery: Delivery) {
        self.batchers[Queues::index_of(delivery.claim.id.listing_id)].submit(delivery);
    }

    pub async fn send_markers(&self, mut markers: Vec<Marker>) -> Result<()> {
        let line = self.outlet.line.load_full().ok_or_else(|| Error::unavailable(anyhow!("RabbitMQ is down")))?;
        let index = |marker: &Marker| Queues::index_of(marker.listing);
        // A marker in a fallback queue would overtake the reservations in its own queue, and report them as lost.
        markers.retain(|marker| self.health().get_fallback(index(marker)).is_none());
        markers.sort_by_key(|marker| (index(marker), marker.listing));
        for markers in markers.chunk_by(|a, b| index(a) == index(b)).flat_map(|all| all.chunks(MAX_MARKERS_PER_MESSAGE))
        {
            let queue = self.outlet.queues.name(index(&markers[0]));
            line.publish(&queue, &Message::Markers(markers.to_vec()), BasicProperties::default()).await?;
        }
        Ok(())
    }
}

/// The node's way to the broker, across reconnects.
struct Outlet {
    queues: Queues,
    line: ArcSwapOption<Line>,
    health: QueueHealth,
}

/// One connection, with the verdicts that are expected on it.
struct Line {
    link: Link,
    next_id: AtomicU64,
    expected: DashMap<u64, oneshot::Sender<Vec<Verdict>>>,
    broken: Notify,
}

impl Outlet {
    async fn connect(&self) -> Result<(Arc<Line>, Consumer)> {
        let connecting = async {
            let link = self.queues.connect("publisher", 0..QUEUE_COUNT).await?;
            link.channel.confirm_select(Default::default()).await?;
            let no_ack = BasicConsumeOptions { no_ack: true, ..Default::default() };
            let replies = link.channel.basic_consume(REPLY_TO.into(), "".into(), no_ack, Default::default()).await?;
            Ok((Arc::new(Line { link, next_id: 0.into(), expected: DashMap::new(), broken: Notify::new() }), replies))
        };
        timeout(OPEN_LIMIT, connecting).await.map_err(Error::unavailable)?
    }

    /// Starts publishing on `line`, if every queue that is in use confirms a probe.
    async fn activate_connection(&self, line: &Arc<Line>) -> Result<()> {
        let indexes = (0..QUEUE_COUNT).filter(|&index| self.health.get_fallback(index).is_none());
        join_all(indexes.map(|index| self.probe_queue(&line.link, index))).await.into_iter().collect::<Result<()>>()?;
        self.line.store(Some(line.clone()));
        Ok(())
    }

    /// Publishes an empty batch to queue `index`, and records the result. It uses a channel of its own, because a
    /// queue without a leader can stall the channel that publishes to it.
    async fn probe_queue(&self, link: &Link, index: usize) -> Result<()> {
        let opening = async {
            let channel = link.open_channel().await?;
            channel.confirm_select(Default::default()).await.map(|()| channel)
        };
        let channel = timeout(PUBLISH_DEADLINE, opening).await.map_err(Error::unavailable)??;
        let probe = Message::Claims(Vec::new());
        let result = publish_confirmed(&channel, &self.queues.name(index), &probe, Default::default()).await;
        match result {
            Ok(()) => self.health.record_success(index),
            Err(_) if link.is_blocked() => return Err(Error::unavailable(anyhow!("RabbitMQ has a resource alarm"))),
            Err(_) if link.is_open() => self.health.record_failure(index),
            Err(_) => {}
        }
        result
    }

    /// Runs one connection until it fails.
    async fn serve(self: Arc<Self>, opened: Option<(Arc<Line>, Consumer)>) -> Result<()> {
        let is_active = opened.is_some();
        let (line, replies) = match opened {
            Some(opened) => opened,
            None => self.connect().await?,
        };
        let running = async {
            if !is_active {
                self.activate_connection(&line).await?;
            }
            tokio::select! {
                result = line.dispatch_replies(replies) => result,
                result = self.monitor_active_queues(&line.link) => result,
                result = self.monitor_bypassed_queues(&line.link) => result,
            }
        };
        let result = running.await;
        self.line.store(None);
        line.expected.clear();
        if line.link.is_blocked() {
            tracing::warn!("RabbitMQ has a memory or disk alarm, so purchases are rejected until it clears");
            line.link.wait_until_unblocked().await;
        }
        result
    }

    /// Fails when a queue in use is missing or has no leader, and exposes a resource alarm, so that an idle node does
    /// not stay ready.
    async fn monitor_active_queues(&self, link: &Link) -> Result<()> {
        let channel = link.open_channel().await?;
        loop {
            sleep(QUEUE_CHECK_INTERVAL).await;
            let mut has_published = false;
            for index in (0..QUEUE_COUNT).filter(|&index| self.health.get_fallback(index).is_none()) {
                let name = self.queues.name(index);
                let inspection = timeout(OPEN_LIMIT, amqp::inspect_queue(&channel, &name));
                let counts = inspection.await.map_err(Error::unavailable)??;
                // Any other count proves a leader. So probes do not accumulate while no worker runs.
                if counts.message_count() == 0 && counts.consumer_count() == 0 {
                    self.probe_queue(link, index).await?;
                } else if !std::mem::replace(&mut has_published, true) {
                    // RabbitMQ reports a resource alarm only to a connection that publishes during it. While the queue
                    // has a backlog, the empty routing key discards the message.
                    let routing_key = if counts.message_count() == 0 { name.as_str() } else { "" };
                    let body = encode(&Message::Claims(Vec::new()));
                    let (options, properties) = Default::default();
                    channel.basic_publish("".into(), routing_key.into(), options, &body, properties).await?;
                }
            }
        }
    }

    /// Probes each queue that has a fallback, until it is back. A broker error on those probes must not interrupt
    /// purchases, so they use a separate connection.
    async fn monitor_bypassed_queues(&self, active_link: &Link) -> Result<()> {
        loop {
            sleep(QUEUE_CHECK_INTERVAL).await;
            let indexes = (0..QUEUE_COUNT).filter(|&index| self.health.get_fallback(index).is_some());
            let probes = indexes.filter(|_| active_link.is_open()).map(|index| async move {
                if let Ok(Ok(link)) = timeout(OPEN_LIMIT, self.queues.connect("probe", index..=index)).await
                    && self.probe_queue(&link, index).await.is_ok()
                {
                    tracing::info!("queue {} is in use again", self.queues.name(index));
                }
            });
            join_all(probes).await;
        }
    }

    /// Returns at the confirm, so that the next batch goes out while this one is being stored.
    async fn send_claims(self: Arc<Self>, index: usize, batch: Vec<Delivery>) {
        // Reconciliation counts on no claim being published after its deadline.
        let now = Instant::now();
        let (batch, late): (Vec<_>, _) = batch.into_iter().partition(|each| now < each.claimed_at + PUBLISH_DEADLINE);
        tell_all(late, Sent::Unknown);
        let Some(line) = self.line.load_full().filter(|_| !batch.is_empty()) else {
            return tell_all(batch, Sent::Unknown);
        };

        let (id, (sender, mut verdicts)) = (line.next_id.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        line.expected.insert(id, sender);
        let message = Message::Claims(batch.iter().map(|each| each.claim).collect());
        let reply_to =
            BasicProperties::default().with_reply_to(REPLY_TO.into()).with_correlation_id(id.to_string().into());
        let queue = self.queues.name(self.health.get_fallback(index).unwrap_or(index));
        if let Err(error) = line.publish(&queue, &message, reply_to).await {
            tracing::warn!("{} claims have no confirm: {error}", batch.len());
            line.expected.remove(&id);
            return tell_all(batch, Sent::Unknown);
        }

        tokio::spawn(async move {
            let deadline = |each: &Delivery| each.claimed_at + each.wait_for_verdict;
            let mut waiting: Vec<_> = batch.into_iter().enumerate().collect();
            // A request that will not wait is told `queued` even if the verdict came with the confirm.
            tell_all(
                waiting.extract_if(.., |(_, each)| each.wait_for_verdict.is_zero()).map(|(_, each)| each),
                Sent::Queued,
            );
            while let Some(first) = waiting.iter().map(|(_, each)| deadline(each)).min() {
                let Ok(reply) = timeout_at(first, &mut verdicts).await else {
                    let now = Instant::now();
                    tell_all(
                        waiting.extract_if(.., |(_, each)| deadline(each) <= now).map(|(_, each)| each),
                        Sent::Queued,
                    );
                    continue;
                };
                let verdicts = reply.unwrap_or_default();
                for (place, each) in waiting.drain(..) {
                    (each.tell)(verdicts.get(place).copied().map_or(Sent::Queued, Sent::Decided));
                }
            }
            line.expected.remove(&id);
        });
    }
}

impl Line {
    /// Succeeds once the broker has the message safe. Otherwise the line is given up, so that the
    /// node takes no more stock until a new one works.
    async fn publish(&self, queue: &str, message: &Message, properties: BasicProperties) -> Result<()> {
        let result = publish_confirmed(&self.link.channel, queue, message, properties).await;
        result.inspect_err(|_| self.broken.notify_one())
    }

    /// Passes each reply to the batch that waits for it, until the connection fails.
    async fn dispatch_replies(&self, replies: Consumer) -> Result<()> {
        let mut replies = std::pin::pin!(replies.take_until(self.broken.notified()));
        while let Some(Ok(reply)) = replies.next().await {
            let id = reply.properties.correlation_id().as_ref().and_then(|id| id.as_str().parse::<u64>().ok());
            if let Some((_, waiting)) = id.and_then(|id| self.expected.remove(&id))
                && let Ok(verdicts) = postcard::from_bytes(&reply.data)
            {
                let _ = waiting.send(verdicts);
            }
        }
        Err(Error::unavailable(anyhow!("RabbitMQ closed it, or did not confirm a message")))
    }
}

async fn publish_confirmed(
    channel: &Channel,
    queue: &str,
    message: &Message,
    properties: BasicProperties,
) -> Result<()> {
    let mandatory = BasicPublishOptions { mandatory: true, ..Default::default() };
    let body = encode(message);
    let confirmed = async {
        let properties = properties.with_delivery_mode(PERSISTENT);
        channel.basic_publish("".into(), queue.into(), mandatory, &body, properties).await?.await
    };
    Err(Error::unavailable(match timeout(PUBLISH_DEADLINE, confirmed).await {
        Ok(Ok(Confirmation::Ack(None))) => return Ok(()),
        Ok(Ok(_)) => anyhow!("RabbitMQ refused or returned a message for {queue}"),
        Ok(Err(error)) => anyhow!("RabbitMQ: {error}"),
        Err(_) => anyhow!("RabbitMQ did not confirm a message for {queue} within {PUBLISH_DEADLINE:?}"),
    }))
}

fn tell_all(deliveries: impl IntoIterator<Item = Delivery>, sent: Sent) {
    deliveries.into_iter().for_each(|each| (each.tell)(sent));
}
