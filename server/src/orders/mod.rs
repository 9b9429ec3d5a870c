//! Orders in the ledger: storing claims, reading orders, moving them, and their payments.

pub mod deadlines;
pub mod holds;
pub mod known_winners;
pub mod moves;
pub mod payments;
pub mod postponements;
pub mod reading;
pub mod restricted_buyers;
pub mod search;
pub mod storing;
pub mod tallies;
pub mod turns;

use chrono::{TimeDelta, Utc};
use doorbuster_api::{
    Time,
    ids::{AccountId, ListingId, OrderId, SkuId},
    money::Currency,
    orders::{Address, Order, OrderStatus, Shipment},
};
use sqlx::{PgConnection, types::Json};

use crate::model::{Error, Result, claim::RequestKey};

/// An order as it is stored.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct OrderRow {
    #[sqlx(flatten)]
    pub id: OrderId,
    pub status: OrderStatus,
    pub buyer_id: AccountId,
    pub sku_id: SkuId,
    pub request_key: RequestKey,
    pub quantity: i32,
    pub unit_price: i64,
    pub currency: Currency,
    pub title: String,
    pub sku_code: String,
    pub created_at: Time,
    /// Without the time of a hold that is still on.
    pub pay_by: Time,
    /// A query whose orders are shown to someone adds `deadlines_held_at(listing_id)`.
    #[sqlx(default)]
    pub deadlines_held_at: Option<Time>,
    pub address: Option<Json<Address>>,
    pub shipment: Option<Json<Shipment>>,
}

impl OrderRow {
    pub fn total(&self) -> i64 {
        self.unit_price * i64::from(self.quantity)
    }
}

impl From<OrderRow> for Order {
    fn from(row: OrderRow) -> Self {
        let held_at = row.deadlines_held_at.filter(|_| row.status == OrderStatus::Unpaid);
        let held_for = held_at.map(|since| (Utc::now() - since.max(row.created_at)).max(TimeDelta::zero()));
        Self {
            id: row.id,
            status: row.status,
            listing_id: row.id.listing_id,
            sku_id: Some(row.sku_id),
            buyer_id: Some(row.buyer_id),
            quantity: Some(row.quantity),
            unit_price: Some(row.unit_price),
            total: Some(row.total()),
            currency: Some(row.currency),
            title: Some(row.title),
            sku_code: Some(row.sku_code),
            created_at: Some(row.created_at),
            pay_by: Some(row.pay_by + held_for.unwrap_or_default()),
            deadline_held: held_for.map(|_| true),
            checkout_url: None,
            address: row.address.map(|address| address.0),
            shipment: row.shipment.map(|shipment| shipment.0),
        }
    }
}

/// Takes the row lock that guards a listing's stock and orders. Every change to an order starts here,
/// so changes cannot deadlock or race.
pub async fn lock_listing(transaction: &mut PgConnection, listing: ListingId) -> Result<()> {
    let query = "select from listings where id = $1 for no key update";
    sqlx::query(query)
        .bind(listing)
        .fetch_optional(transaction)
        .await?
        .map(drop)
        .ok_or_else(|| Error::not_found("order"))
}

/// Binds `$1`, `$2` and `$3` to an order's listing, epoch and seq.
macro_rules! about {
    ($id:expr, $query:expr) => {
        $query.bind($id.listing_id).bind($id.epoch).bind($id.seq)
    };
}
use about;
