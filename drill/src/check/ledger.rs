//! The ledger at the end of a drill. The winners from before it, in epoch 0, are taken out of every figure.

use serde::Serialize;
use sqlx::{FromRow, PgPool};

use crate::history::{Happening, Moment, OrderEvent};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Ledger {
    pub skus: Vec<Sku>,
    pub orders: Vec<Order>,
    pub payments: Vec<Payment>,
    /// Of the listing that had the most.
    pub rebuilds: i32,
    /// What the shop must have heard of.
    pub happenings: Vec<Happening>,
    /// Its listing is in none of the lists above.
    pub line: Line,
    /// The creations and expiries of all orders, including those of the waiting room.
    pub order_events: Vec<OrderEvent>,
    /// Of the accounts that signed up through the API.
    pub usernames: Vec<String>,
    /// Of the events that have a webhook delivery, sent or not.
    pub event_ids: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, FromRow)]
pub struct Line {
    pub admitted: i64,
    pub no_shows: i64,
    pub is_drawn: bool,
    pub ticket_holders: Vec<i64>,
    /// The buyer, the id and the status of each.
    pub orders: Vec<(i64, String, String)>,
}

#[derive(Clone, Debug, Serialize, FromRow)]
pub struct Sku {
    pub id: i64,
    pub stock: i64,
    pub unpaid: i64,
    pub sold: i64,
}

#[derive(Clone, Debug, Serialize, FromRow)]
pub struct Order {
    pub id: String,
    pub buyer: i64,
    pub listing: i64,
    pub sku: i64,
    pub quantity: i64,
    pub total: i64,
    pub status: String,
    /// `None` if no request had its key.
    pub key: Option<String>,
    pub created: Moment,
    pub is_overdue: bool,
    /// The numbers of the events that took its units and gave them back.
    pub taken: i64,
    pub returned: Option<i64>,
}

#[derive(Clone, Debug, Serialize, FromRow)]
pub struct Payment {
    pub transaction: String,
    pub order: String,
    pub amount: i64,
    pub state: String,
}

const SKUS: &str = "
    select id, stock - earlier as stock, unpaid, sold - earlier as sold
    from skus, lateral (select count(*) as earlier from orders where sku_id = skus.id and epoch = 0) e
    where listing_id <> $1";

const ORDERS: &str = "
    select concat_ws('-', listing_id, epoch, seq, lpad(to_hex(tag), 12, '0')) as id, buyer_id as buyer,
           listing_id as listing, sku_id as sku, quantity::bigint, quantity * unit_price as total, status::text, key,
           ceil(extract(epoch from created_at) * 1000)::bigint as created,
           status = 'unpaid' and pay_by < now() as is_overdue, taken, returned
    from orders
    left join (select distinct key from unnest($1::text[]) key) sent on request_key = substr(sha256(key::bytea), 1, 16)
    left join (select listing_id, epoch, seq, min(id) filter (where kind = 'created') as taken,
                      min(id) filter (where kind in ('cancelled', 'expired')) as returned
               from order_events group by 1, 2, 3) events using (listing_id, epoch, seq)
    where epoch > 0 and listing_id <> $2";

const PAYMENTS: &str = r#"
    select transaction_id as transaction, amount, state::text,
           concat_ws('-', listing_id, epoch, seq, lpad(to_hex(tag), 12, '0')) as "order"
    from payments"#;

const HAPPENINGS: &str = "
    select 'order.' || kind as kind, concat_ws('-', listing_id, epoch, seq, lpad(to_hex(tag), 12, '0')) as about
    from order_events join orders using (listing_id, epoch, seq) where epoch > 0 and listing_id <> $1
    union all
    select 'sku.sold_out', id::text from skus where available = 0 and listing_id <> $1";

const LINE: &str = "
    select admitted::bigint, no_shows::bigint, drawn is not null as is_drawn,
           array(select account_id from tickets where listing_id = $1) as ticket_holders, array(
        select (buyer_id, concat_ws('-', listing_id, epoch, seq, lpad(to_hex(tag), 12, '0')), status::text)
        from orders where listing_id = $1) as orders
    from lines where listing_id = $1";

const ORDER_EVENTS: &str = r#"
    select concat_ws('-', listing_id, epoch, seq, lpad(to_hex(tag), 12, '0')) as "order", kind::text,
           ceil(extract(epoch from at) * 1000)::bigint as at
    from order_events join orders using (listing_id, epoch, seq) where epoch > 0 and kind in ('created', 'expired')"#;

const USERNAMES: &str = "select username from accounts where password_hash is not null";

const EVENT_IDS: &str = "select event ->> 'id' from deliveries";

/// A restore adds 1,000 to the epoch.
const REBUILDS: &str = "select max(epoch % 1000) - 1 from listings";

impl Ledger {
    /// `keys` are the idempotency keys that were sent, and `line` is the listing with the waiting room.
    pub async fn read(pool: &PgPool, keys: &[String], line: i64) -> sqlx::Result<Self> {
        let mut snapshot = pool.begin_with("begin isolation level repeatable read, read only").await?;
        Ok(Self {
            skus: sqlx::query_as(SKUS).bind(line).fetch_all(&mut *snapshot).await?,
            orders: sqlx::query_as(ORDERS).bind(keys).bind(line).fetch_all(&mut *snapshot).await?,
            payments: sqlx::query_as(PAYMENTS).fetch_all(&mut *snapshot).await?,
            happenings: sqlx::query_as(HAPPENINGS).bind(line).fetch_all(&mut *snapshot).await?,
            line: sqlx::query_as(LINE).bind(line).fetch_one(&mut *snapshot).await?,
            rebuilds: sqlx::query_scalar(REBUILDS).fetch_one(&mut *snapshot).await?,
            order_events: sqlx::query_as(ORDER_EVENTS).fetch_all(&mut *snapshot).await?,
            usernames: sqlx::query_scalar(USERNAMES).fetch_all(&mut *snapshot).await?,
            event_ids: sqlx::query_scalar(EVENT_IDS).fetch_all(&mut *snapshot).await?,
        })
    }
}
