//! Checks RabbitMQ: the connection, the version, and each operation of a node, on a scratch queue and exchange.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use futures::{AsyncReadExt, AsyncWriteExt, StreamExt};
use lapin::{
    BasicProperties, ErrorKind, ExchangeKind,
    options::{BasicConsumeOptions, ExchangeDeclareOptions, QueueDeclareOptions},
    protocol::{AMQPClass, connection::AMQPMethod, parse_class},
    tcp::AMQPUriTcpExt,
    types::FieldTable,
    uri::AMQPUri,
};
use tokio::time::timeout;

use super::Finding;
use crate::{
    events::Exchange,
    infra::{
        amqp::{self, Link, REPLY_TO, text},
        settings::Settings,
    },
};

const CHECK_TIMEOUT: Duration = Duration::from_secs(5);
/// Older versions lack at-least-once dead-lettering.
const MIN_VERSION: [u32; 2] = [3, 10];
const MAX_START_FRAME_BYTES: usize = 65_536;
const ACCESS_REFUSED: u16 = 403;
const NOT_ALLOWED: u16 = 530;

pub async fn check(settings: &Settings) -> Vec<Finding> {
    let uri = &settings.amqp;
    // A resource alarm blocks the connection that publishes, so another one owns the scratch objects.
    let (consumer, publisher) = match tokio::try_join!(amqp::open_link(uri, "doctor"), amqp::open_link(uri, "doctor")) {
        Ok(links) => links,
        Err(error) => return vec![describe_connection_error(uri, &error)],
    };
    let (version_finding, operation_finding) =
        tokio::join!(check_version(uri), check_operations(uri, &consumer, &publisher));
    version_finding.into_iter().chain(operation_finding).collect()
}

fn get_reply_code(error: &lapin::Error) -> Option<u16> {
    match error.kind() {
        ErrorKind::ProtocolError(error) => Some(error.get_id()),
        _ => None,
    }
}

fn describe_connection_error(uri: &AMQPUri, error: &lapin::Error) -> Finding {
    let (check, remedy) = match get_reply_code(error) {
        Some(ACCESS_REFUSED) => (
            "rabbitmq.credentials",
            "correct the user name and password in `amqp_url`, with reserved characters percent-encoded".to_owned(),
        ),
        Some(NOT_ALLOWED) => (
            "rabbitmq.vhost",
            format!(
                "check that the virtual host `{}` exists, that the user has permissions in it, and that neither is at its \
                 connection limit; the virtual host `/` is written `%2f` in `amqp_url`",
                uri.vhost
            ),
        ),
        _ => (
            "rabbitmq.connection",
            "check that RabbitMQ is running, and the host, port and scheme (`amqps` for TLS) in `amqp_url`".to_owned(),
        ),
    };
    Finding::error(check, format!("cannot connect to RabbitMQ at `amqp_url`: {error}"), remedy)
}

async fn check_version(uri: &AMQPUri) -> Option<Finding> {
    let cause = match timeout(CHECK_TIMEOUT, read_version(uri)).await.context("timed out").flatten() {
        Ok(version) if version.split('.').map_while(|part| part.parse::<u32>().ok()).ge(MIN_VERSION) => return None,
        Ok(version) => format!("RabbitMQ {version} is too old: it can lose dead letters"),
        Err(error) => format!("cannot read RabbitMQ's version: {error}"),
    };
    let [major, minor] = MIN_VERSION;
    Some(Finding::warning("rabbitmq.version", cause, format!("use RabbitMQ {major}.{minor} or later")))
}

/// Reads the version from the broker's `connection.start` frame, whose server properties lapin does not expose.
async fn read_version(uri: &AMQPUri) -> anyhow::Result<String> {
    let mut stream = uri.connect_async(&lapin::runtime::default_runtime()?).await?;
    stream.write_all(b"AMQP\x00\x00\x09\x01").await?;
    stream.flush().await?;
    let mut header = [0; 7];
    stream.read_exact(&mut header).await?;
    let [_frame_type, _, _, size @ ..] = header;
    let size = u32::from_be_bytes(size) as usize;
    ensure!(size <= MAX_START_FRAME_BYTES, "the first frame has {size} bytes");
    let mut payload = vec![0; size];
    stream.read_exact(&mut payload).await?;
    let Ok((_, AMQPClass::Connection(AMQPMethod::Start(start)))) = parse_class(payload.as_slice()) else {
        bail!("the first frame is not `connection.start`");
    };
    let version = start.server_properties.inner().get("version").and_then(|version| version.as_long_string());
    Ok(version.context("the server properties have no `version`")?.to_string())
}

/// Only a missing permission is an error, since a node recovers from the other failures by itself.
async fn check_operations(uri: &AMQPUri, consumer: &Link, publisher: &Link) -> Option<Finding> {
    // The names of a deployment that does not exist match the same permission patterns as the real ones.
    let scratch = Exchange::new(uri, &format!("{:012x}", rand::random::<u64>() >> 16));
    let finding = tokio::select! {
        result = timeout(CHECK_TIMEOUT, run_operations(&scratch, consumer, publisher)) => {
            result.context("a test message timed out").flatten().err().map(|error| describe_operation_error(uri, &error))
        }
        () = publisher.wait_while(|link| !link.is_blocked()) => Some(Finding::warning(
            "rabbitmq.alarm",
            "RabbitMQ has a memory or disk alarm, and nothing is sold until it clears",
            "free memory or disk space on the broker; `rabbitmq-diagnostics alarms` names the resource",
        )),
    };
    // The queue is exclusive and the exchange auto-delete, so the broker also removes them if this fails.
    let cleanup = async {
        let channel = consumer.open_channel().await?;
        channel.exchange_delete(scratch.name().into(), Default::default()).await?;
        channel.queue_delete(scratch.queue().into(), Default::default()).await
    };
    let _ = timeout(CHECK_TIMEOUT, cleanup).await;
    finding
}

fn describe_operation_error(uri: &AMQPUri, error: &anyhow::Error) -> Finding {
    let cause = format!("{error}: {}", error.root_cause());
    if error.downcast_ref().and_then(get_reply_code) != Some(ACCESS_REFUSED) {
        return Finding::warning("rabbitmq.operations", cause, "check the broker's log, load, policies and limits");
    }
    let pattern = r"'^(doorbuster\..*|amq\.default)$'";
    let user = &uri.authority.userinfo.username;
    let remedy = format!("run `rabbitmqctl set_permissions -p '{}' '{user}' {pattern} {pattern} {pattern}`", uri.vhost);
    Finding::error("rabbitmq.permissions", cause, remedy)
}

async fn run_operations(scratch: &Exchange, consumer: &Link, publisher: &Link) -> anyhow::Result<()> {
    let channel = &consumer.channel;
    let exchange = scratch.name();
    let queue = scratch.queue();
    let auto_delete = ExchangeDeclareOptions { auto_delete: true, durable: true, ..Default::default() };
    (channel.exchange_declare(exchange.as_str().into(), ExchangeKind::Topic, auto_delete, Default::default()).await)
        .context("cannot declare an exchange, which needs the configure permission")?;

    let exclusive = QueueDeclareOptions { exclusive: true, ..Default::default() };
    let mut arguments = FieldTable::default();
    arguments.insert("x-queue-type".into(), text("classic"));
    arguments.insert("x-dead-letter-exchange".into(), text(""));
    channel.queue_declare(queue.as_str().into(), exclusive, arguments).await.context(
        "cannot declare a queue, which needs the configure and read permissions, and write on the default exchange",
    )?;
    let (options, arguments) = Default::default();
    (channel.queue_bind(queue.as_str().into(), exchange.as_str().into(), "#".into(), options, arguments).await)
        .context("cannot bind a queue, which needs the write permission on it, and read on the exchange")?;

    let no_ack = BasicConsumeOptions { no_ack: true, ..Default::default() };
    let mut requests = (channel.basic_consume(queue.as_str().into(), "".into(), no_ack, Default::default()).await)
        .context("cannot consume from a queue, which needs the read permission")?;
    let mut replies = (publisher.channel.basic_consume(REPLY_TO.into(), "".into(), no_ack, Default::default()).await)
        .context("cannot consume direct replies")?;

    publisher.channel.confirm_select(Default::default()).await?;
    let request_properties = BasicProperties::default().with_reply_to(REPLY_TO.into());
    (publish_message(publisher, "", &queue, request_properties).await)
        .context("cannot publish to the default exchange, which needs the write permission")?;
    let request = requests.next().await.context("the broker cancelled a consumer")??;
    let reply_to = request.properties.reply_to().as_ref().context("the broker removed a `reply-to` property")?;
    publish_message(publisher, "", reply_to.as_str(), Default::default())
        .await
        .context("cannot send a direct reply")?;
    replies.next().await.context("the broker cancelled the consumer of direct replies")??;
    (publish_message(publisher, &exchange, "order.created", Default::default()).await)
        .context("cannot publish an event, which needs the write permission")
}

async fn publish_message(
    link: &Link,
    exchange: &str,
    routing_key: &str,
    properties: BasicProperties,
) -> lapin::Result<()> {
    let confirm = link.channel.basic_publish(exchange.into(), routing_key.into(), Default::default(), &[], properties);
    confirm.await?.await.map(drop)
}
