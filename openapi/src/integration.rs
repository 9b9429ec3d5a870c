//! What ties Doorbuster to the shop's own pages and servers.

use macro_rules_attribute::apply;

use crate::{
    Time, answer,
    ids::AccountId,
    input,
    orders::{Order, Payment},
};

#[apply(input!)]
#[derive(Default)]
#[cfg_attr(feature = "server", derive(sqlx::FromRow))]
pub struct ShopSettings {
    /// Where buyers pay. `{order_id}` must stand in it; `{amount}` (in minor units) and `{currency}` may.
    pub checkout_url: Option<String>,
    /// The shop's page that signs its customers in and sends them back. The storefront links to it.
    pub sign_in_url: Option<String>,
    /// The storefront's origin as browsers see it, such as `https://sale.shop.example`. Sign-in URLs lead there.
    pub storefront_url: Option<String>,
    /// Up to 50 origins, such as `https://shop.example`, whose pages may call the buyers' API.
    pub origins: Vec<String>,
}

#[apply(answer!)]
pub struct ShopTies {
    pub settings: ShopSettings,
    /// The RabbitMQ topic exchange that carries the events.
    pub exchange: String,
}

#[apply(input!)]
#[derive(Default)]
pub struct Customer {
    /// The shop's own id, of up to 200 characters. Case matters.
    pub customer_id: String,
    /// Used when the account is made.
    pub nickname: Option<String>,
    /// When they joined the shop, for sales that are only for older accounts. Used when the account is made.
    pub customer_since: Option<Time>,
    /// 1 to 5: the least level that they have from now on, whatever their points.
    pub level: Option<i32>,
}

#[apply(input!)]
pub struct SignInUrlRequest {
    pub customer: Customer,
    /// The query parameter `return_path` that the sign-in page was opened with. It needs no check: anything but a page
    /// of the storefront leads to the storefront's first page.
    pub return_path: Option<String>,
}

#[apply(answer!)]
pub struct SignInUrl {
    /// Send the customer's browser here. It is on the shop's `storefront_url`, and contains a refresh token.
    pub url: String,
}

#[apply(input!)]
pub struct CustomerId {
    pub customer_id: String,
}

#[apply(answer!)]
pub struct Erasure {
    /// Absent if this customer has no account, or no longer has.
    pub buyer_id: Option<AccountId>,
}

/// An order as the shop's servers see it.
#[apply(answer!)]
pub struct ShopOrder {
    pub order: Order,
    /// Present if the buyer is one of the shop's own customers.
    pub customer_id: Option<String>,
    pub payments: Vec<Payment>,
}
