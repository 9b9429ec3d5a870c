//! Connections to RabbitMQ.

use std::{io, sync::LazyLock, time::Duration};

use futures::{StreamExt, future::select_all, stream::BoxStream};
use lapin::{
    Channel, Connection, ConnectionProperties, Queue,
    message::Delivery,
    options::QueueDeclareOptions,
    types::{AMQPValue, FieldTable},
    uri::AMQPUri,
};
use tokio::{
    runtime::{Builder, Runtime},
    time::sleep,
};
use tokio_util::task::AbortOnDropHandle;

use crate::model::{Error, Result};

/// The delivery mode of a message that outlives the broker.
pub const PERSISTENT: u8 = 2;
/// The broker takes a minute to give up on a queue that has no leader.
pub const OPEN_LIMIT: Duration = Duration::from_secs(10);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A try that a firewall swallowed never ends, so others start beside it. A slow one still gets the whole time.
const TRIES_AFTER: [Duration; 3] = [Duration::ZERO, Duration::from_millis(1_500), Duration::from_secs(3)];
const HEARTBEAT_SECONDS: u16 = 2;
/// RabbitMQ closes a dead connection 2 to 3 heartbeat intervals after its last byte, not counting any time that the
/// broker itself is frozen. Until then its single active consumer holds the queue.
const FAILOVER_HEARTBEAT_SECONDS: u16 = 1;
const STATUS_POLL_INTERVAL: Duration = Duration::from_millis(100);
const SUBSCRIPTION_CHECK_INTERVAL: Duration = Duration::from_secs(2);
/// The pseudo-queue of RabbitMQ's direct reply-to: replies come back on the channel that published.
pub const REPLY_TO: &str = "amq.rabbitmq.reply-to";

/// Runs only the heartbeat timers and socket polling of connections, so that no busy task can delay a heartbeat.
static HEARTBEAT_RUNTIME: LazyLock<io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).thread_name("amqp-heartbeat").enable_all().build());

pub type DeliveryStream = BoxStream<'static, lapin::Result<Delivery>>;

/// A channel with a connection of its own. Dropping it closes both.
pub struct Link {
    pub channel: Channel,
    connection: Connection,
}

impl Link {
    /// False also while the broker blocks publishers, for lack of memory or disk.
    pub fn is_open(&self) -> bool {
        self.channel.status().connected() && !self.connection.status().blocked()
    }

    /// Whether the connection is alive, and blocked by a resource alarm because it has published during it.
    pub fn is_blocked(&self) -> bool {
        self.connection.status().connected() && self.connection.status().blocked()
    }

    /// A blocked connection cannot even be closed, so replacing it would leak one connection per attempt.
    pub async fn wait_until_unblocked(&self) {
        self.wait_while(Self::is_blocked).await;
    }

    pub async fn wait_while(&self, condition: impl Fn(&Self) -> bool) {
        while condition(self) {
            sleep(STATUS_POLL_INTERVAL).await;
        }
    }

    /// Opens another channel on the same connection.
    pub async fn open_channel(&self) -> lapin::Result<Channel> {
        self.connection.create_channel().await
    }

    /// Subscribes to `queue`. The stream also ends if the broker drops the consumer without cancelling it, as it does
    /// when a queue without a leader is deleted.
    pub async fn consume_queue(&self, queue: String, prefetch_count: u16) -> Result<DeliveryStream> {
        let channel = self.channel.clone();
        channel.basic_qos(prefetch_count, Default::default()).await?;
        let consumer =
            channel.basic_consume(queue.as_str().into(), "".into(), Default::default(), Default::default()).await?;
        let unsubscribed = async move {
            loop {
                sleep(SUBSCRIPTION_CHECK_INTERVAL).await;
                match inspect_queue(&channel, &queue).await {
                    Ok(counts) if counts.consumer_count() > 0 || counts.message_count() == 0 => {}
                    _ => break,
                }
            }
        };
        Ok(consumer.take_until(unsubscribed).boxed())
    }

    /// A quorum queue.
    pub async fn declare<const N: usize>(&self, name: String, arguments: [(&str, AMQPValue); N]) -> Result<()> {
        let mut table = FieldTable::default();
        for (name, value) in arguments.into_iter().chain([("x-queue-type", text("quorum"))]) {
            table.insert(name.into(), value);
        }
        self.channel
            .queue_declare(name.into(), QueueDeclareOptions { durable: true, ..Default::default() }, table)
            .await?;
        Ok(())
    }
}

/// Returns the counts of `queue`, which are both 0 while it has no leader. A missing queue closes `channel`.
pub async fn inspect_queue(channel: &Channel, queue: &str) -> lapin::Result<Queue> {
    let passive = QueueDeclareOptions { passive: true, ..Default::default() };
    channel.queue_declare(queue.into(), passive, Default::default()).await
}

pub fn text(value: &str) -> AMQPValue {
    AMQPValue::LongString(value.into())
}

/// Like [`connect`], for a connection whose loss both ends must detect within 3 s.
pub async fn connect_with_fast_failover(uri: &AMQPUri, purpose: &'static str) -> Result<Link> {
    let mut uri = uri.clone();
    uri.query.heartbeat.get_or_insert(FAILOVER_HEARTBEAT_SECONDS);
    let runtime = HEARTBEAT_RUNTIME.as_ref().map_err(Error::unavailable)?;
    // lapin runs a connection's tasks on the runtime that opened it.
    let connecting = runtime.spawn(async move { connect(&uri, purpose).await });
    AbortOnDropHandle::new(connecting).await.map_err(Error::internal)?
}

pub async fn connect(uri: &AMQPUri, purpose: &str) -> Result<Link> {
    Ok(open_link(uri, purpose).await?)
}

/// Like [`connect`], but returns lapin's error, which has the broker's reply code.
pub async fn open_link(uri: &AMQPUri, purpose: &str) -> lapin::Result<Link> {
    let mut uri = uri.clone();
    uri.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
    let properties = ConnectionProperties::default().with_connection_name(format!("doorbuster {purpose}").into());
    let tries = TRIES_AFTER.map(|delay| Box::pin(open(delay, uri.clone(), properties.clone())));
    let first = tokio::time::timeout(CONNECT_TIMEOUT, select_all(tries)).await;
    first.map_err(|_| io::Error::new(io::ErrorKind::TimedOut, format!("no response within {CONNECT_TIMEOUT:?}")))?.0
}

async fn open(delay: Duration, uri: AMQPUri, properties: ConnectionProperties) -> lapin::Result<Link> {
    sleep(delay).await;
    let connection = Connection::connect_uri(uri, properties).await?;
    Ok(Link { channel: connection.create_channel().await?, connection })
}
