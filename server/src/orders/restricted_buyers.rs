//! Checks the reservations of erased accounts, and of accounts that took over an erased customer's restrictions.
//!
//! The stock cache knows neither, so a rejection here is no fault of the cache and causes no rebuild: the reservation
//! is recorded as rejected, and its units go back to the cache like those of a cancelled order.

use doorbuster_api::ids::{AccountId, OrderId};
use foldhash::HashMap;
use sqlx::{PgConnection, PgPool};

use crate::model::{
    Error, Result,
    claim::{Claim, Rejection},
};

/// What applies to one reservation of a restricted account.
#[derive(sqlx::FromRow)]
pub(super) struct Restriction {
    /// Set if the reservation is rejected whatever its quantity.
    pub rejection: Option<Rejection>,
    /// Units that the customer's erased accounts hold in the listing.
    pub listing_units: i32,
    /// The part of `listing_units` that is of the reservation's SKU.
    pub sku_units: i32,
}

/// Returns the restriction of each of `claims` whose buyer is in `restricted`. It runs no query if there is none.
pub(super) async fn load_restrictions(
    transaction: &mut PgConnection,
    claims: &[Claim],
    restricted: &[AccountId],
) -> Result<HashMap<OrderId, Restriction>> {
    let mut restrictions = HashMap::default();
    for claim in claims.iter().filter(|claim| restricted.contains(&claim.buyer)) {
        let query = super::about!(claim.id, sqlx::query_as(include_str!("load_restriction.sql")));
        restrictions.insert(claim.id, query.bind(claim.buyer).bind(claim.sku).fetch_one(&mut *transaction).await?);
    }
    Ok(restrictions)
}

/// Records the rejection and returns its units to the stock cache. Returns false if an earlier delivery did so.
/// The caller holds the listing's row lock.
pub(super) async fn record_rejection(transaction: &mut PgConnection, claim: &Claim, reason: Rejection) -> Result<bool> {
    let query = super::about!(claim.id, sqlx::query(include_str!("reject_reservation.sql")));
    let query = query.bind(claim.buyer).bind(claim.sku).bind(claim.quantity).bind(reason).bind(claim.key);
    Ok(query.execute(transaction).await?.rows_affected() > 0)
}

/// Waits for the batches that are being stored, and holds back later ones until `transaction` ends. Fails if `buyer`
/// no longer has `expected_order_count` orders. An erasure calls it last, so sales wait only for its commit.
pub async fn block_new_orders(
    transaction: &mut PgConnection,
    buyer: AccountId,
    expected_order_count: usize,
) -> Result<()> {
    // New batches queue behind this request, so it must not wait long for a batch that is stuck.
    let lock = "set local lock_timeout = '250ms'; select pg_advisory_xact_lock(get_erasure_lock_key())";
    sqlx::raw_sql(lock).execute(&mut *transaction).await?;
    let query = sqlx::query_scalar("select count(*) from orders where buyer_id = $1").bind(buyer);
    let order_count: i64 = query.fetch_one(transaction).await?;
    if order_count != expected_order_count as i64 {
        return Err(Error::wrong_state("the buyer placed an order during the erasure; cancel or fulfil it first"));
    }
    Ok(())
}

/// Deletes the rejections of closed epochs, whose reservations fail without them.
pub async fn delete_old_rejections(pool: &PgPool) -> Result<()> {
    let query = "delete from rejected_reservations r using listings l where l.id = r.listing_id and l.epoch <> r.epoch";
    sqlx::query(query).execute(pool).await?;
    Ok(())
}
