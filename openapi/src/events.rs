//! Events, and the webhooks that they are delivered to.

use macro_rules_attribute::apply;

use crate::{
    Time, answer,
    ids::{DeliveryId, ListingId, OrderId, SkuId, WebhookId},
    input,
    orders::{Order, Payment},
    row, word,
};

/// It is also the routing key.
#[apply(word!)]
#[cfg_attr(feature = "server", derive(sqlx::Type), sqlx(type_name = "text"))]
pub enum EventType {
    #[serde(rename = "order.created")]
    #[strum(serialize = "order.created")]
    #[cfg_attr(feature = "server", oai(rename = "order.created"), sqlx(rename = "order.created"))]
    OrderCreated,
    #[serde(rename = "order.paid")]
    #[strum(serialize = "order.paid")]
    #[cfg_attr(feature = "server", oai(rename = "order.paid"), sqlx(rename = "order.paid"))]
    OrderPaid,
    #[serde(rename = "order.cancelled")]
    #[strum(serialize = "order.cancelled")]
    #[cfg_attr(feature = "server", oai(rename = "order.cancelled"), sqlx(rename = "order.cancelled"))]
    OrderCancelled,
    #[serde(rename = "order.expired")]
    #[strum(serialize = "order.expired")]
    #[cfg_attr(feature = "server", oai(rename = "order.expired"), sqlx(rename = "order.expired"))]
    OrderExpired,
    #[serde(rename = "order.refund_due")]
    #[strum(serialize = "order.refund_due")]
    #[cfg_attr(feature = "server", oai(rename = "order.refund_due"), sqlx(rename = "order.refund_due"))]
    OrderRefundDue,
    #[serde(rename = "order.refunded")]
    #[strum(serialize = "order.refunded")]
    #[cfg_attr(feature = "server", oai(rename = "order.refunded"), sqlx(rename = "order.refunded"))]
    OrderRefunded,
    #[serde(rename = "order.fulfilled")]
    #[strum(serialize = "order.fulfilled")]
    #[cfg_attr(feature = "server", oai(rename = "order.fulfilled"), sqlx(rename = "order.fulfilled"))]
    OrderFulfilled,
    #[serde(rename = "sku.sold_out")]
    #[strum(serialize = "sku.sold_out")]
    #[cfg_attr(feature = "server", oai(rename = "sku.sold_out"), sqlx(rename = "sku.sold_out"))]
    SkuSoldOut,
}

/// The body of a webhook, and of a message on the exchange. It can arrive twice, and out of order.
#[apply(answer!)]
pub struct Event {
    /// The same in every repeat, and the same as the header `webhook-id`.
    pub id: String,
    #[serde(rename = "type")]
    #[cfg_attr(feature = "server", oai(rename = "type"))]
    pub kind: EventType,
    /// When it happened.
    pub timestamp: Time,
    pub data: EventData,
}

/// As things were when the event left the ledger, which can be later than `timestamp`.
#[apply(answer!)]
pub struct EventData {
    pub listing_id: ListingId,
    pub sku_id: Option<SkuId>,
    pub sku_code: Option<String>,
    /// For `order.…`. It has no address: read the order for that.
    pub order: Option<Order>,
    /// Present if the buyer is one of the shop's own customers.
    pub customer_id: Option<String>,
    /// For `order.paid`, `order.refund_due` and `order.refunded`. The last two can be about a stray payment, which
    /// leaves its order as it is.
    pub payment: Option<Payment>,
}

#[apply(row!)]
pub struct Webhook {
    pub id: WebhookId,
    pub url: String,
    pub description: String,
    pub events: Vec<EventType>,
    pub is_paused: bool,
    /// When the endpoint returned 410, which paused the webhook. Resuming it clears this.
    pub disabled_at: Option<Time>,
    /// Present while nothing is sent, because the endpoint returned 429, 502 or 504, or 503 with `Retry-After`.
    pub throttled_until: Option<Time>,
    /// Deliveries that are still to be tried.
    pub pending: i64,
    /// Deliveries that were given up.
    pub failed: i64,
    pub created_by: String,
    pub created_at: Time,
}

#[apply(answer!)]
pub struct Webhooks {
    pub webhooks: Vec<Webhook>,
}

#[apply(input!)]
#[derive(Default)]
pub struct WebhookInput {
    /// An `http(s)` URL. One on a private network needs the setting `webhook_networks`.
    pub url: String,
    pub description: Option<String>,
    /// At least one. The default is all.
    pub events: Option<Vec<EventType>>,
    /// While it is paused, its deliveries wait.
    pub is_paused: Option<bool>,
}

#[apply(answer!)]
pub struct WebhookWithSecret {
    pub webhook: Webhook,
    /// For a Standard Webhooks library. It begins with `whsec_`, and is not shown again.
    pub secret: String,
}

#[apply(word!)]
#[cfg_attr(feature = "server", derive(sqlx::Type), sqlx(type_name = "text", rename_all = "snake_case"))]
pub enum DeliveryState {
    Pending,
    Delivered,
    Failed,
}

#[apply(row!)]
pub struct Delivery {
    pub id: DeliveryId,
    pub state: DeliveryState,
    pub next_try_at: Option<Time>,
    #[cfg_attr(feature = "server", sqlx(json))]
    pub event: Event,
    /// The last 20, oldest first.
    #[cfg_attr(feature = "server", sqlx(json))]
    pub attempts: Vec<DeliveryAttempt>,
}

#[apply(answer!)]
pub struct DeliveryAttempt {
    pub at: Time,
    pub took_ms: u32,
    /// The endpoint's answer. Only 2xx counts as delivered.
    pub status: Option<u16>,
    /// Why there was no answer.
    pub failure: Option<String>,
}

/// Each field is a query parameter.
#[apply(input!)]
#[derive(Default)]
pub struct DeliveryFilter {
    pub state: Option<DeliveryState>,
    pub order_id: Option<OrderId>,
}

/// Which deliveries to send again. With neither field, those that failed.
#[apply(input!)]
#[derive(Default)]
pub struct Replay {
    pub delivery_id: Option<DeliveryId>,
    /// All from this time on, whether they were delivered or not.
    pub since: Option<Time>,
}

#[apply(answer!)]
pub struct Replayed {
    pub deliveries: u64,
}
