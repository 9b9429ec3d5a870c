//! Orders, payments and refunds, for staff.

use std::sync::Arc;

use doorbuster_api::{
    Page,
    ids::OrderId,
    orders::{
        BulkCancel, BulkCancelResult, Order, OrderFilter, OrderHistory, OrderMatch, Payment, PaymentNotice,
        PaymentResult, RefundNotice, Shipment,
    },
};
use poem_openapi::{
    OpenApi,
    param::{Path, Query},
};

use super::{ADD, Body, CHANGE, CREATE, LIST, READ, SWITCHED};
use crate::{
    api::{
        Tag,
        wire::{Answer, Filter, Json, LenientJson, Support, Viewer, codes, paging},
    },
    orders::{payments, reading, search},
    workflows::{Services, bulk_cancel, settling},
};

pub struct Orders(pub Arc<Services>);

const PAY: u64 = codes![TransactionReused; CREATE, READ];

#[OpenApi(prefix_path = "/v1/admin", tag = "Tag::Orders")]
impl Orders {
    /// Search orders, newest first
    ///
    /// An order must match every filter that is given. Rehearsals are left out.
    #[oai(path = "/orders", method = "get", operation_id = "orders")]
    async fn list(
        &self,
        staff: Viewer,
        filter: Filter<OrderFilter>,
        cursor: Query<Option<String>>,
        limit: Query<Option<u32>>,
    ) -> Answer<Json<Page<OrderMatch>>, { LIST | SWITCHED }> {
        self.0.limits.require(|switches| switches.search)?;
        let named_buyers = self.0.accounts.ids_named(filter.0.buyer.as_deref()).await?;
        Ok(Json(staff.shown(search::page(&self.0.ledger, &filter.0, named_buyers, paging(cursor, limit)?).await?)))
    }

    /// Cancel many unpaid orders
    ///
    /// Each order stands alone: one that cannot be cancelled does not stop the others. It is safe to repeat.
    #[oai(path = "/order-cancellations", method = "post", operation_id = "cancel_orders")]
    async fn cancel_many(&self, staff: Support, orders: Body<BulkCancel>) -> Answer<Json<BulkCancelResult>, CREATE> {
        Ok(Json(BulkCancelResult { results: bulk_cancel::run(&self.0, &orders.0.ids, &staff.name).await? }))
    }

    /// An order with its events and payments
    #[oai(path = "/orders/:id", method = "get", operation_id = "order_history")]
    async fn history(&self, staff: Viewer, id: Path<OrderId>) -> Answer<Json<OrderHistory>, READ> {
        Ok(Json(staff.shown(reading::history(&self.0.ledger, id.0).await?)))
    }

    /// Cancel an unpaid order
    #[oai(path = "/orders/:id/cancel", method = "post", operation_id = "cancel_order")]
    async fn cancel(&self, staff: Support, id: Path<OrderId>) -> Answer<Json<Order>, CHANGE> {
        Ok(Json(settling::cancel(&self.0, id.0, Some(&staff.name)).await?))
    }

    /// Mark a paid order as fulfilled
    ///
    /// Repeating it with another carrier or tracking number corrects them.
    #[oai(path = "/orders/:id/fulfil", method = "post", operation_id = "fulfil_order")]
    async fn fulfil(&self, staff: Support, id: Path<OrderId>, shipment: Json<Shipment>) -> Answer<Json<Order>, ADD> {
        Ok(Json(settling::fulfil(&self.0, id.0, &shipment.0, &staff.name).await?))
    }

    /// Report a payment
    ///
    /// Money that cannot pay for the order (it is late, a second payment, or the wrong amount) is
    /// recorded as a refund that is due, and the order does not move. Look at `payment.state`.
    #[oai(path = "/orders/:id/payments", method = "post", operation_id = "report_payment")]
    async fn report_payment(
        &self,
        staff: Support,
        id: Path<OrderId>,
        notice: LenientJson<PaymentNotice>,
    ) -> Answer<Json<PaymentResult>, PAY> {
        Ok(Json(settling::report_payment(&self.0, id.0, &notice.value, notice.unknown_fields, &staff.name).await?))
    }

    /// Make a paid or fulfilled order due for a refund
    ///
    /// Its units stay sold. If the goods can be sold again, restock them.
    #[oai(path = "/orders/:id/refund-request", method = "post", operation_id = "request_refund")]
    async fn request_refund(&self, staff: Support, id: Path<OrderId>) -> Answer<Json<Order>, CHANGE> {
        Ok(Json(settling::request_refund(&self.0, id.0, &staff.name).await?))
    }

    /// Report that a payment was refunded
    #[oai(path = "/orders/:id/refunds", method = "post", operation_id = "report_refund")]
    async fn report_refund(
        &self,
        staff: Support,
        id: Path<OrderId>,
        notice: LenientJson<RefundNotice>,
    ) -> Answer<Json<PaymentResult>, { CREATE | READ }> {
        Ok(Json(settling::report_refund(&self.0, id.0, &notice.value, notice.unknown_fields, &staff.name).await?))
    }

    /// Payments that the shop owes back
    #[oai(path = "/refunds-due", method = "get", operation_id = "refunds_due")]
    async fn refunds_due(
        &self,
        _staff: Viewer,
        cursor: Query<Option<String>>,
        limit: Query<Option<u32>>,
    ) -> Answer<Json<Page<Payment>>, LIST> {
        Ok(Json(payments::refunds_due(&self.0.ledger, paging(cursor, limit)?).await?))
    }
}
