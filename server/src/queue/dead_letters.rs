//! Dead letters: the messages that no consumer could take. They move on from their queue to the ledger, where staff
//! can page through them and where they have a bound.

use aws_lc_rs::digest;
use doorbuster_api::{
    Page, Time,
    dead_letters::{DeadLetter, DeadLetterContent, DeadLetterReason},
    ids::DeadLetterId,
};
use lapin::{
    BasicProperties,
    types::{AMQPValue, FieldTable},
};
use sqlx::PgPool;
use tokio::time::timeout;

use super::{Message, Queues};
use crate::{
    infra::amqp::{DeliveryStream, Link, OPEN_LIMIT},
    model::{Error, Result, paging::Paging},
};

const MAX_KEPT: i64 = 10_000;
const KEPT_DAYS: i32 = 30;
const MAX_ORDER_IDS: usize = 20;
const MAX_BYTES_SHOWN: usize = 64;
const PREFETCH: u16 = 8;

/// The subscription lasts as long as the link.
pub async fn subscribe(queues: &Queues) -> Result<(Link, DeliveryStream)> {
    let open = async {
        let link = queues.connect("dead letters", std::iter::empty()).await?;
        let letters = link.consume_queue(queues.dead_letters(), PREFETCH).await?;
        Ok((link, letters))
    };
    timeout(OPEN_LIMIT, open).await.map_err(Error::unavailable)?
}

/// What RabbitMQ noted of the message's last death.
fn death_in(properties: &BasicProperties) -> Option<&FieldTable> {
    properties.headers().as_ref()?.inner().get("x-death")?.as_array()?.as_slice().first()?.as_field_table()
}

/// Recording a letter twice is harmless. Anything may have been put in the queue, so nothing about it is trusted.
pub async fn record(ledger: &PgPool, properties: &BasicProperties, body: &[u8]) -> Result<()> {
    let noted = |name: &str| death_in(properties)?.inner().get(name);
    let text = |name| Some(noted(name)?.as_long_string()?.to_string());
    let message = postcard::from_bytes(body);
    let reason = match text("reason").as_deref() {
        Some("rejected") if message.is_ok() => DeadLetterReason::ProcessingFailed,
        Some("rejected") => DeadLetterReason::Unreadable,
        Some("delivery_limit") => DeadLetterReason::TooManyDeliveries,
        _ => DeadLetterReason::Other,
    };
    let queue = text("queue").map(|name| String::from_iter(name.chars().filter(char::is_ascii_graphic).take(255)));
    let died_at = noted("time").and_then(AMQPValue::as_timestamp).and_then(|at| u32::try_from(at).ok());
    let (content, claims, listing) = match message {
        Ok(Message::Claims(claims)) => (DeadLetterContent::Claims, claims, None),
        Ok(Message::Markers(markers)) => {
            (DeadLetterContent::Marker, Vec::new(), markers.first().map(|marker| marker.listing))
        }
        Err(_) => (DeadLetterContent::Unknown, Vec::new(), None),
    };
    let query = sqlx::query(
        "with trimmed as (delete from dead_letters where id <= (select max(id) from dead_letters) - $11 + 1)
         insert into dead_letters
             (died_at, reason, queue, content, claims, order_ids, listing_id, bytes, first_bytes, digest)
         values (coalesce($1, now()), $2, $3, $4, $5, $6, $7, $8, $9, $10) on conflict do nothing",
    );
    query
        .bind(died_at.and_then(|seconds| Time::from_timestamp(seconds.into(), 0)))
        .bind(reason)
        .bind(queue)
        .bind(content)
        .bind(claims.len() as i64)
        .bind(Vec::from_iter(claims.iter().take(MAX_ORDER_IDS).map(|claim| claim.id.to_string())))
        .bind(listing)
        .bind(body.len() as i64)
        .bind(hex::encode(&body[..body.len().min(MAX_BYTES_SHOWN)]))
        .bind(digest::digest(&digest::SHA256, body).as_ref())
        .bind(MAX_KEPT)
        .execute(ledger)
        .await?;
    Ok(())
}

pub async fn list(ledger: &PgPool, paging: Paging<DeadLetterId>) -> Result<Page<DeadLetter>> {
    let query = "select * from dead_letters where $1::bigint is null or id < $1 order by id desc limit $2";
    let rows: Vec<DeadLetter> = sqlx::query_as(query).bind(paging.after).bind(paging.rows()).fetch_all(ledger).await?;
    Ok(paging.page(rows, |letter| letter.id))
}

pub async fn count(ledger: &PgPool) -> Result<i64> {
    Ok(sqlx::query_scalar("select count(*) from dead_letters").fetch_one(ledger).await?)
}

/// Discards those from `first` to `last`, and gives how many there were.
pub async fn discard(ledger: &PgPool, first: DeadLetterId, last: DeadLetterId) -> Result<u64> {
    let query = sqlx::query("delete from dead_letters where id between $1 and $2");
    Ok(query.bind(first).bind(last).execute(ledger).await?.rows_affected())
}

pub async fn forget_old(ledger: &PgPool) -> Result<()> {
    let query = sqlx::query("delete from dead_letters where died_at < now() - make_interval(days => $1)");
    query.bind(KEPT_DAYS).execute(ledger).await?;
    Ok(())
}
