//! What the shop's own servers call, with an API key.

use std::sync::Arc;

use doorbuster_api::{
    accounts::Tokens,
    ids::OrderId,
    integration::{Customer, CustomerId, Erasure, ShopOrder, SignInUrl, SignInUrlRequest},
    keys::Scope,
    orders::{Order, OrderHistory, PaymentNotice, PaymentResult, RefundNotice, Shipment},
};
use futures::future::OptionFuture;
use poem_openapi::{OpenApi, param::Path};

use super::{
    Tag,
    wire::{
        Answer, Json, LenientJson,
        api_key::{KEY, WithKey},
        codes,
        problem::{BODY, LEDGER},
    },
};
use crate::{
    orders::reading,
    workflows::{Services, customers, settling},
};

type ForCustomers = WithKey<{ Scope::Customers.bit() }>;
type ForPayments = WithKey<{ Scope::Payments.bit() }>;
type ForFulfilment = WithKey<{ Scope::Fulfilment.bit() }>;
type ForOrders = WithKey<{ Scope::Payments.bit() | Scope::Fulfilment.bit() }>;

const SIGN_IN: u64 = codes![AccountDisabled; KEY, BODY, LEDGER];
const ERASE: u64 = codes![WrongState; KEY, BODY, LEDGER];
const READ: u64 = codes![NotFound; KEY, LEDGER];
const CHANGE: u64 = codes![WrongState; READ];
const PAY: u64 = codes![TransactionReused; READ, BODY];

pub struct Integration(pub Arc<Services>);

#[OpenApi(prefix_path = "/v1/integration", tag = "Tag::Integration")]
impl Integration {
    /// Trade a customer's id for buyer tokens
    ///
    /// Needs the scope `customers`. The first call makes their account. It is for the shop's own pages or app.
    #[oai(path = "/tokens", method = "post", operation_id = "customer_tokens")]
    async fn tokens(&self, key: ForCustomers, customer: Json<Customer>) -> Answer<Json<Tokens>, SIGN_IN> {
        Ok(Json(customers::sign_in(&self.0, &customer.0, &key.0.actor()).await?))
    }

    /// Get the URL that signs a customer in to the storefront
    ///
    /// Needs the scope `customers` and the shop setting `storefront_url`. The first call makes their account.
    #[oai(path = "/sign-in-urls", method = "post", operation_id = "create_sign_in_url")]
    async fn create_sign_in_url(
        &self,
        key: ForCustomers,
        request: Json<SignInUrlRequest>,
    ) -> Answer<Json<SignInUrl>, { codes![WrongState; SIGN_IN] }> {
        Ok(Json(customers::create_sign_in_url(&self.0, &request.0, &key.0.actor()).await?))
    }

    /// Erase a customer's personal data
    ///
    /// Needs the scope `customers`. It is refused while one of their orders is unpaid, or paid and waiting to be shipped.
    #[oai(path = "/erasures", method = "post", operation_id = "erase_customer")]
    async fn erase(&self, _key: ForCustomers, customer: Json<CustomerId>) -> Answer<Json<Erasure>, ERASE> {
        let buyer_id = self.0.accounts.of_customer(&customer.0.customer_id).await?;
        OptionFuture::from(buyer_id.map(|buyer| customers::erase(&self.0, buyer))).await.transpose()?;
        Ok(Json(Erasure { buyer_id }))
    }

    /// An order, with its customer and its payments
    ///
    /// Needs the scope `payments` or `fulfilment`. Charge its `total`, not an amount from a link.
    #[oai(path = "/orders/:id", method = "get", operation_id = "shop_order")]
    async fn order(&self, _key: ForOrders, id: Path<OrderId>) -> Answer<Json<ShopOrder>, READ> {
        let OrderHistory { order, payments, .. } = reading::history(&self.0.ledger, id.0).await?;
        let customer_id = OptionFuture::from(order.buyer_id.map(|buyer| self.0.accounts.customer_id(buyer))).await;
        Ok(Json(ShopOrder {
            order: self.0.shop.with_checkout(order),
            customer_id: customer_id.transpose()?.flatten(),
            payments,
        }))
    }

    /// Report a payment
    ///
    /// Needs the scope `payments`. Repeat it until the response is 200. Money that cannot pay for the order (it is late,
    /// a second payment, or the wrong amount) is recorded as a refund that is due. Look at `payment.state`.
    #[oai(path = "/orders/:id/payments", method = "post", operation_id = "shop_payment")]
    async fn pay(
        &self,
        key: ForPayments,
        id: Path<OrderId>,
        notice: LenientJson<PaymentNotice>,
    ) -> Answer<Json<PaymentResult>, PAY> {
        Ok(Json(settling::report_payment(&self.0, id.0, &notice.value, notice.unknown_fields, &key.0.actor()).await?))
    }

    /// Report that a payment was refunded
    ///
    /// Needs the scope `payments`. Repeat it until the response is 200. It is 503 until the payment has been reported.
    #[oai(path = "/orders/:id/refunds", method = "post", operation_id = "shop_refund")]
    async fn refund(
        &self,
        key: ForPayments,
        id: Path<OrderId>,
        notice: LenientJson<RefundNotice>,
    ) -> Answer<Json<PaymentResult>, { READ | BODY }> {
        Ok(Json(settling::report_refund(&self.0, id.0, &notice.value, notice.unknown_fields, &key.0.actor()).await?))
    }

    /// Cancel an unpaid order
    ///
    /// Needs the scope `payments`.
    #[oai(path = "/orders/:id/cancel", method = "post", operation_id = "shop_cancel")]
    async fn cancel(&self, key: ForPayments, id: Path<OrderId>) -> Answer<Json<Order>, CHANGE> {
        Ok(Json(settling::cancel(&self.0, id.0, Some(&key.0.actor())).await?))
    }

    /// Report that a paid order has been shipped
    ///
    /// Needs the scope `fulfilment`. Repeating it with another carrier or tracking number corrects them.
    #[oai(path = "/orders/:id/fulfil", method = "post", operation_id = "shop_fulfil")]
    async fn fulfil(
        &self,
        key: ForFulfilment,
        id: Path<OrderId>,
        shipment: Json<Shipment>,
    ) -> Answer<Json<Order>, { CHANGE | BODY }> {
        Ok(Json(settling::fulfil(&self.0, id.0, &shipment.0, &key.0.actor()).await?))
    }
}
