//! Purchases, orders and payments.

use macro_rules_attribute::apply;

use crate::{
    Time, answer,
    ids::{AccountId, ListingId, OrderId, SaleSessionId, SkuId},
    input,
    money::Currency,
    row, word,
};

#[apply(input!)]
pub struct Purchase {
    /// 1 to 1,000.
    pub quantity: i64,
    /// The unit price that the buyer saw, in minor units. If the price is now another, nothing is bought.
    pub expected_price: Option<i64>,
}

#[apply(word!)]
#[cfg_attr(feature = "server", derive(sqlx::Type), sqlx(type_name = "order_status", rename_all = "snake_case"))]
pub enum OrderStatus {
    /// Past the gate and not yet stored. It ends as `unpaid` or `failed`.
    Queued,
    /// Never stored. The buyer may try again.
    Failed,
    Unpaid,
    Paid,
    Fulfilled,
    Cancelled,
    Expired,
    RefundDue,
    Refunded,
}

/// An order. While `queued` or `failed` it has only `id`, `status` and `listing_id`.
#[apply(answer!)]
pub struct Order {
    pub id: OrderId,
    pub status: OrderStatus,
    pub listing_id: ListingId,
    pub sku_id: Option<SkuId>,
    pub buyer_id: Option<AccountId>,
    /// The product's title when the order was made.
    pub title: Option<String>,
    pub sku_code: Option<String>,
    pub quantity: Option<i32>,
    /// In minor units.
    pub unit_price: Option<i64>,
    /// In minor units. This is what the buyer pays.
    pub total: Option<i64>,
    pub currency: Option<Currency>,
    pub created_at: Option<Time>,
    /// An order that is still unpaid a minute after this expires.
    pub pay_by: Option<Time>,
    /// Set while staff hold the deadline of this unpaid order. Until they release it, `pay_by` moves on with the clock.
    pub deadline_held: Option<bool>,
    /// Where to pay, while it is unpaid and if the shop has a checkout page.
    pub checkout_url: Option<String>,
    pub address: Option<Address>,
    pub shipment: Option<Shipment>,
}

impl Order {
    /// An order that is not in the ledger.
    pub fn unstored(id: OrderId, status: OrderStatus) -> Self {
        Self {
            id,
            status,
            listing_id: id.listing_id,
            sku_id: None,
            buyer_id: None,
            title: None,
            sku_code: None,
            quantity: None,
            unit_price: None,
            total: None,
            currency: None,
            created_at: None,
            pay_by: None,
            deadline_held: None,
            checkout_url: None,
            address: None,
            shipment: None,
        }
    }
}

/// What to search orders by. Each field is a query parameter.
#[apply(input!)]
#[derive(Default)]
pub struct OrderFilter {
    pub id: Option<OrderId>,
    /// A buyer's id, or their whole user name, email address or phone number.
    pub buyer: Option<String>,
    /// Unlike `buyer`, it is never taken for a phone number.
    pub buyer_id: Option<AccountId>,
    pub sku_id: Option<SkuId>,
    /// A SKU's present code, in any listing. Case does not matter.
    pub sku_code: Option<String>,
    pub listing_id: Option<ListingId>,
    pub sale_session_id: Option<SaleSessionId>,
    pub status: Option<OrderStatus>,
    /// Made at this time or later.
    pub from: Option<Time>,
    /// Made before this time.
    pub to: Option<Time>,
}

/// An order as a search finds it.
#[apply(answer!)]
pub struct OrderMatch {
    #[serde(flatten)]
    #[cfg_attr(feature = "server", oai(flatten))]
    pub order: Order,
    /// The buyer's user name.
    pub buyer_name: Option<String>,
    /// Present if the buyer is one of the shop's own customers.
    pub customer_id: Option<String>,
    /// Whether the shop owes back any payment for it, also one that never paid for it.
    pub refund_due: bool,
}

#[apply(input!)]
pub struct BulkCancel {
    /// 1 to 500 orders.
    pub ids: Vec<OrderId>,
}

#[apply(word!)]
pub enum CancelOutcome {
    Cancelled,
    AlreadyCancelled,
    /// Only an unpaid order can be cancelled. `status` says what this one is.
    WrongState,
    /// No stored order has this id.
    NotFound,
}

#[apply(answer!)]
pub struct Cancellation {
    pub id: OrderId,
    pub outcome: CancelOutcome,
    /// The order's status now.
    pub status: Option<OrderStatus>,
}

#[apply(answer!)]
pub struct BulkCancelResult {
    /// One for each id, in the same order.
    pub results: Vec<Cancellation>,
}

#[apply(input!)]
pub struct Address {
    /// Up to 200 characters.
    pub recipient: String,
    /// 5 to 15 digits, optionally after `+`. It is empty if a payment notice gave none.
    pub phone: String,
    /// Up to 1,000 characters, on one or more lines.
    pub address: String,
}

/// Both may be left out, as for goods that are not shipped.
#[apply(input!)]
#[derive(Default)]
pub struct Shipment {
    /// Up to 200 characters, like `tracking_number`.
    pub carrier: Option<String>,
    pub tracking_number: Option<String>,
}

#[apply(word!)]
#[cfg_attr(feature = "server", derive(sqlx::Type), sqlx(type_name = "event_kind", rename_all = "snake_case"))]
pub enum EventKind {
    Created,
    AddressSet,
    Paid,
    PaymentDeclined,
    Cancelled,
    Expired,
    Fulfilled,
    RefundDue,
    Refunded,
}

#[apply(row!)]
pub struct OrderEvent {
    pub kind: EventKind,
    pub at: Time,
    /// The staff member who caused it, or `key:` and the name of the API key.
    pub actor: Option<String>,
    /// The payment that it is about.
    pub transaction_id: Option<String>,
}

#[apply(answer!)]
pub struct OrderHistory {
    pub order: Order,
    /// Oldest first.
    pub events: Vec<OrderEvent>,
    pub payments: Vec<Payment>,
}

#[apply(word!)]
pub enum PaymentOutcome {
    Paid,
    Declined,
}

/// What the payment provider reported. It is safe to send any number of times, in any order. Unknown fields are
/// ignored, and named in the response.
#[apply(answer!)]
pub struct PaymentNotice {
    /// The provider's id for this payment, up to 200 characters.
    pub transaction_id: String,
    /// In minor units.
    pub amount: i64,
    pub currency: Currency,
    /// The default is `paid`.
    pub outcome: Option<PaymentOutcome>,
    /// An `Address`, whose `phone` may be left out. It becomes the order's if this payment pays for the order, and a repeat
    /// does not replace one that the order has. Whatever is wrong with it, the payment is recorded.
    pub address: Option<serde_json::Value>,
}

#[apply(word!)]
#[cfg_attr(feature = "server", derive(sqlx::Type), sqlx(type_name = "payment_state", rename_all = "snake_case"))]
pub enum PaymentState {
    Declined,
    /// It paid for its order.
    Applied,
    /// The shop owes this money back.
    RefundDue,
    Refunded,
}

#[apply(word!)]
#[cfg_attr(feature = "server", derive(sqlx::Type), sqlx(type_name = "refund_reason", rename_all = "snake_case"))]
pub enum RefundReason {
    /// Staff asked for a refund of a paid order.
    Requested,
    /// The order was cancelled, had expired or had failed.
    OrderClosed,
    /// Another payment had paid for the order.
    AlreadyPaid,
    /// The amount or the currency is not the order's.
    WrongAmount,
}

#[apply(row!)]
pub struct Payment {
    pub transaction_id: String,
    #[cfg_attr(feature = "server", sqlx(flatten))]
    pub order_id: OrderId,
    pub amount: i64,
    pub currency: Currency,
    pub state: PaymentState,
    pub refund_reason: Option<RefundReason>,
    pub received_at: Time,
}

#[apply(answer!)]
pub struct PaymentResult {
    pub payment: Payment,
    pub order: Order,
    /// Why the notice's address was not taken. The payment is recorded all the same; repeat it with a mended address.
    pub address_fault: Option<String>,
    /// The notice's fields that were ignored because they are unknown. Absent if there are none.
    pub unknown_fields: Option<Vec<String>>,
}

/// Reports that money went back to the buyer. Unknown fields are ignored, and named in the response.
#[apply(answer!)]
pub struct RefundNotice {
    /// The payment that was refunded. It may be left out if the order has only one, and the notice has no unknown field.
    pub transaction_id: Option<String>,
}
