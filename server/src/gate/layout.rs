//! Writes the packed records that `lua/common.lua` describes, from the ledger's rows.
//!
//! Numbers that may pass 32 bits are doubles, which is what Lua holds them in anyway.

use bytes::BufMut;
use doorbuster_api::{
    Time,
    catalog::State,
    ids::{AccountId, ListingId, SkuId},
    orders::OrderStatus,
};
use sqlx::PgConnection;

use super::outcome;
use crate::model::{Result, claim::RequestKey};

pub fn buyer_field(buyer: AccountId) -> [u8; 9] {
    let mut field = [b'b'; 9];
    field[1..].copy_from_slice(&buyer.0.to_le_bytes());
    field
}

pub fn buyer_in([_, id @ ..]: [u8; 9]) -> AccountId {
    AccountId(i64::from_le_bytes(id))
}

pub fn sku_field(sku: SkuId) -> String {
    format!("s{sku}")
}

fn state_byte(state: State) -> u8 {
    match state {
        State::Published => outcome::OPEN,
        State::Draft | State::Paused => outcome::PAUSED,
        State::Ended => outcome::ENDED,
    }
}

#[derive(sqlx::FromRow)]
pub struct Terms {
    pub epoch: i32,
    pub last_change: i64,
    starts_at: Time,
    ends_at: Time,
    per_buyer_limit: i32,
    state: State,
}

impl Terms {
    pub async fn read(ledger: &mut PgConnection, listing: ListingId) -> Result<Self> {
        Ok(sqlx::query_as("select * from terms_of($1)").bind(listing).fetch_one(ledger).await?)
    }

    pub fn pack(&self) -> Vec<u8> {
        let mut packed = Vec::new();
        packed.put_f64_le(self.starts_at.timestamp_millis() as f64);
        packed.put_f64_le(self.ends_at.timestamp_millis() as f64);
        packed.put_u16_le(self.per_buyer_limit as u16);
        packed.put_u8(state_byte(self.state));
        packed
    }
}

#[derive(sqlx::FromRow)]
pub struct SkuTerms {
    pub id: SkuId,
    /// Below zero for an unlimited SKU, whose gate counts on all the same: the live figures need that.
    left_over: i64,
    unlimited: bool,
    sale_price: i64,
    per_buyer_limit: Option<i32>,
    state: State,
}

impl SkuTerms {
    pub async fn read(ledger: &mut PgConnection, listing: ListingId) -> Result<Vec<Self>> {
        let query = "select id, stock - unpaid - sold as left_over, unlimited, sale_price, per_buyer_limit, state
                     from skus where listing_id = $1";
        Ok(sqlx::query_as(query).bind(listing).fetch_all(ledger).await?)
    }

    pub fn pack(&self) -> Vec<u8> {
        let mut packed = Vec::new();
        packed.put_f64_le(self.left_over as f64);
        packed.put_f64_le(0.0);
        packed.put_u8(outcome::OPEN);
        packed.put_f64_le(self.sale_price as f64);
        packed.put_u16_le(self.per_buyer_limit.map_or(u16::MAX, |limit| limit as u16));
        packed.put_u8(self.unlimited.into());
        packed.put_u8(state_byte(self.state));
        packed
    }
}

#[derive(sqlx::FromRow)]
pub struct StoredOrder {
    pub buyer_id: AccountId,
    request_key: RequestKey,
    holds_units: bool,
    status: OrderStatus,
    epoch: i32,
    seq: i32,
    sku_id: SkuId,
    unit_price: i64,
    quantity: i32,
}

/// The record of the one buyer whose orders these are, with a full token bucket.
pub fn buyer_record(orders: &[StoredOrder]) -> Vec<u8> {
    let mut packed = Vec::new();
    packed.put_f64_le(0.0);
    packed.put_u16_le(orders.iter().filter(|order| order.status == OrderStatus::Expired).count() as u16);
    for order in orders {
        packed.put_slice(&order.request_key.0);
        packed.put_u16_le(if order.holds_units { order.quantity as u16 } else { 0 });
        packed.put_i32_le(order.epoch);
        packed.put_i32_le(order.seq);
        packed.put_f64_le(order.sku_id.0 as f64);
        packed.put_f64_le(order.unit_price as f64);
        packed.put_u16_le(order.quantity as u16);
    }
    packed
}
