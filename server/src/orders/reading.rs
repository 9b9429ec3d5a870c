//! Finds and lists orders.

use doorbuster_api::{
    Page,
    ids::{AccountId, ListingId, OrderId},
    orders::{Order, OrderHistory, OrderStatus},
};
use sqlx::{FromRow, PgConnection, PgPool, Row};

use super::{OrderRow, about};
use crate::{
    infra::database,
    model::{Error, Result, claim::RequestKey, paging::Paging},
};

pub enum Found {
    Stored(Box<OrderRow>),
    /// `queued` or `failed`.
    Unstored(OrderId, OrderStatus),
}

impl Found {
    pub fn stored(self) -> Result<OrderRow> {
        match self {
            Self::Stored(row) => Ok(*row),
            Self::Unstored(_, status) => Err(Error::wrong_state(format!("the order is {status}"))),
        }
    }
}

impl From<Found> for Order {
    fn from(found: Found) -> Self {
        match found {
            Found::Stored(row) => (*row).into(),
            Found::Unstored(id, status) => Order::unstored(id, status),
        }
    }
}

/// One statement reads both the order and the epoch, so `failed` is never said of an order that is stored.
pub async fn find(ledger: &mut PgConnection, id: OrderId) -> Result<Found> {
    let query = "select o.*, deadlines_held_at($1), o.seq is not null as is_stored,
                        l.epoch = $2 and not l.retired and not exists (
                            select from rejected_reservations r where (r.listing_id, r.epoch, r.seq) = ($1, $2, $3)
                        ) as is_pending
                 from listings l left join orders o on (o.listing_id, o.epoch, o.seq, o.tag) = ($1, $2, $3, $4)
                 where l.id = $1 and $2 between 1 and l.epoch and $3 > 0";
    let row = about!(id, sqlx::query(query)).bind(id.tag).fetch_optional(ledger).await?;
    let row = row.ok_or_else(|| Error::not_found("order"))?;
    Ok(match (row.try_get("is_stored")?, row.try_get("is_pending")?) {
        (true, _) => Found::Stored(OrderRow::from_row(&row)?.into()),
        (_, true) => Found::Unstored(id, OrderStatus::Queued),
        _ => Found::Unstored(id, OrderStatus::Failed),
    })
}

/// The orders that were made with these request keys.
pub async fn by_keys(ledger: &PgPool, keys: &[(AccountId, ListingId, RequestKey)]) -> Result<Vec<OrderRow>> {
    let (buyers, listings, keys): (Vec<_>, Vec<_>, Vec<_>) = keys.iter().copied().collect();
    Ok(sqlx::query_as(
        "select o.*, deadlines_held_at(o.listing_id)
         from unnest($1::bigint[], $2::bigint[], $3::bytea[]) as asked (buyer, listing, key), lateral (
             select * from orders
             where buyer_id = asked.buyer and listing_id = asked.listing and request_key = asked.key offset 0) o",
    )
    .bind(buyers)
    .bind(listings)
    .bind(keys)
    .fetch_all(ledger)
    .await?)
}

pub async fn buyers_of(ledger: &PgPool, listing: ListingId) -> Result<Vec<AccountId>> {
    let query = sqlx::query_scalar("select buyer_id from orders where listing_id = $1");
    Ok(database::gather(query.bind(listing).fetch(ledger)).await?)
}

/// How many of an epoch's first `claims` claims are stored, as orders or as rejections.
pub async fn count_stored(ledger: &PgPool, listing: ListingId, epoch: i32, claims: i32) -> Result<i64> {
    let query = "select count(*) from stored_reservations where listing_id = $1 and epoch = $2 and seq <= $3";
    Ok(sqlx::query_scalar(query).bind(listing).bind(epoch).bind(claims).fetch_one(ledger).await?)
}

/// Newest first.
pub async fn of_buyer(ledger: &PgPool, buyer: AccountId, paging: Paging<OrderId>) -> Result<Page<Order>> {
    let query = "select *, deadlines_held_at(listing_id) from orders
                 where buyer_id = $4 and ($1::bigint is null or (created_at, listing_id, epoch, seq) < (
                     select created_at, listing_id, epoch, seq from orders
                     where (listing_id, epoch, seq, buyer_id) = ($1, $2, $3, $4)))
                 order by created_at desc, listing_id desc, epoch desc, seq desc limit $5";
    let cursor = paging.after;
    let rows: Vec<OrderRow> = sqlx::query_as(query)
        .bind(cursor.map(|id| id.listing_id))
        .bind(cursor.map(|id| id.epoch))
        .bind(cursor.map(|id| id.seq))
        .bind(buyer)
        .bind(paging.rows())
        .fetch_all(ledger)
        .await?;
    Ok(paging.page(rows.into_iter().map(Order::from), |order| order.id))
}

/// Those of a listing's orders that are stored.
pub async fn by_ids(ledger: &mut PgConnection, listing: ListingId, ids: &[OrderId]) -> Result<Vec<OrderRow>> {
    let (epochs, seqs, tags): (Vec<_>, Vec<_>, Vec<_>) = ids.iter().map(|id| (id.epoch, id.seq, id.tag)).collect();
    let query =
        "select o.* from unnest($2::integer[], $3::integer[], $4::bigint[]) as asked (epoch, seq, tag), lateral (
                     select * from orders
                     where (listing_id, epoch, seq, tag) = ($1, asked.epoch, asked.seq, asked.tag) offset 0) o";
    Ok(sqlx::query_as(query).bind(listing).bind(epochs).bind(seqs).bind(tags).fetch_all(ledger).await?)
}

pub async fn history(ledger: &PgPool, id: OrderId) -> Result<OrderHistory> {
    let mut snapshot = database::snapshot(ledger).await?;
    let found = find(&mut snapshot, id).await?;
    let query = "select * from payments where (listing_id, epoch, seq, tag) = ($1, $2, $3, $4) order by received_at";
    let payments = about!(id, sqlx::query_as(query)).bind(id.tag).fetch_all(&mut *snapshot).await?;
    // Without a tag in their key, events are only this order's if it exists or has a payment.
    let events = match (&found, payments.is_empty()) {
        (Found::Unstored(..), true) => return Err(Error::not_found("stored order")),
        _ => {
            let query = "select * from order_events where (listing_id, epoch, seq) = ($1, $2, $3) order by id";
            about!(id, sqlx::query_as(query)).fetch_all(&mut *snapshot).await?
        }
    };
    Ok(OrderHistory { order: found.into(), events, payments })
}
