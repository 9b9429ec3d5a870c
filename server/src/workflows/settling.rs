//! What happens to an order after it is stored. Units that come back go on sale again.

use doorbuster_api::{
    ids::{ListingId, OrderId},
    orders::{
        Address, Order, OrderStatus, Payment, PaymentNotice, PaymentResult, PaymentState, RefundNotice, Shipment,
    },
    problem::Code,
};
use serde_json::{Map, Value};
use sqlx::{PgConnection, Postgres, Transaction};

use super::Services;
use crate::{
    gate::changes::{self, Change},
    model::{Error, Result, text},
    orders::{
        self, OrderRow, deadlines,
        moves::{self, Cause, Move},
        payments,
        postponements::{self, Postponement},
        reading::{self, Found},
    },
};

/// Locks the order's listing and reads the order.
async fn open(services: &Services, id: OrderId) -> Result<(Transaction<'static, Postgres>, Found)> {
    let mut transaction = services.turns.lock(&services.ledger, id.listing_id).await?;
    let found = reading::find(&mut transaction, id).await?;
    Ok((transaction, found))
}

/// Commits, and gives the order as it now is.
async fn close(mut transaction: Transaction<'_, Postgres>, id: OrderId) -> Result<Order> {
    let order = reading::find(&mut transaction, id).await?.into();
    transaction.commit().await?;
    Ok(order)
}

pub async fn set_address(services: &Services, id: OrderId, address: &Address) -> Result<Order> {
    let (mut transaction, found) = open(services, id).await?;
    moves::set_address(&mut transaction, &found.stored()?, text::address(address, true)?, Cause::default()).await?;
    close(transaction, id).await
}

pub async fn fulfil(services: &Services, id: OrderId, shipment: &Shipment, actor: &str) -> Result<Order> {
    let (mut transaction, found) = open(services, id).await?;
    moves::fulfil(&mut transaction, &found.stored()?, shipment, Cause { actor: Some(actor), ..Cause::default() })
        .await?;
    close(transaction, id).await
}

/// When it returns, the units are on sale on every node, or will be when a rebuild that is under way ends.
pub async fn cancel(services: &Services, id: OrderId, actor: Option<&str>) -> Result<Order> {
    let (mut transaction, found) = open(services, id).await?;
    let cancelled =
        moves::apply(&mut transaction, &found.stored()?, Move::Cancel, Cause { actor, ..Cause::default() }).await?;
    record_returns(&mut transaction, id.listing_id, cancelled.as_slice()).await?;
    let order = close(transaction, id).await?;
    tokio::time::sleep(relay(services, id.listing_id).await).await;
    Ok(order)
}

/// Expires every unpaid order whose time is up.
pub async fn expire_overdue(services: &Services) -> Result<()> {
    let grace = services.settings.payment_grace;
    let mut owed = Postponement::abandoned(&services.ledger).await?;
    loop {
        // A little at a time, or other sales' orders would not expire meanwhile, and the silence would pass for downtime.
        owed.extend(deadlines::mark_alive(&services.ledger).await?);
        postponements::work_off(&services.ledger, &mut owed).await?;
        let overdue = deadlines::overdue(&services.ledger, grace).await?;
        if overdue.is_empty() && owed.is_empty() {
            return Ok(());
        }
        for ids in overdue.chunk_by(|a, b| a.listing_id == b.listing_id) {
            let (listing, mut transaction) = (ids[0].listing_id, services.ledger.begin().await?);
            orders::lock_listing(&mut transaction, listing).await?;
            let ids = deadlines::still_overdue(&mut transaction, listing, ids, grace).await?;
            let expired = moves::apply_to_all(&mut transaction, &ids, Move::Expire, Cause::default()).await?;
            record_returns(&mut transaction, listing, &expired).await?;
            transaction.commit().await?;
            relay(services, listing).await;
        }
    }
}

pub(super) async fn record_returns(
    transaction: &mut PgConnection,
    listing: ListingId,
    orders: &[OrderRow],
) -> Result<()> {
    let returned = |order: &OrderRow| {
        let expired = order.status == OrderStatus::Expired;
        Change::returned(order.sku_id, order.quantity.into(), order.buyer_id, order.request_key, expired)
    };
    changes::record(transaction, &[listing], &Vec::from_iter(orders.iter().map(returned))).await
}

/// A failure here loses nothing: the next warm-up relays the changes.
pub(super) async fn relay(services: &Services, listing: ListingId) -> std::time::Duration {
    let relayed = services.gates.relay(&services.ledger, listing).await;
    relayed.inspect_err(|error| tracing::warn!("returned units are not yet on sale: {error}")).unwrap_or_default()
}

pub async fn report_payment(
    services: &Services,
    id: OrderId,
    notice: &PaymentNotice,
    unknown_fields: Map<String, Value>,
    actor: &str,
) -> Result<PaymentResult> {
    // Without `outcome` a notice is a successful payment, which a misspelt `outcome` must not turn a failure into.
    if let (None, Some((field, value))) = (notice.outcome, unknown_fields.iter().find(|(_, value)| is_failure(value))) {
        return Err(Error::invalid("outcome", format!("is required, because the unknown field `{field}` is {value}")));
    }
    let (mut transaction, found) = open(services, id).await?;
    let payment = payments::record(&mut transaction, id, &found, notice, Some(actor)).await?;
    // `found` is from before the payment, so a repeat finds the order paid.
    let takes_address = |order: &OrderRow| match order.status {
        OrderStatus::Unpaid => true,
        OrderStatus::Paid => order.address.is_none(),
        _ => false,
    };
    let mut address_fault = None;
    if let (Some(address), Found::Stored(order), PaymentState::Applied) = (&notice.address, &found, payment.state)
        && takes_address(order)
    {
        // Money is never dropped, whatever is wrong with what came with it.
        match providers_address(address) {
            Ok(address) => {
                moves::set_address(&mut transaction, order, address, Cause { actor: Some(actor), ..Cause::default() })
                    .await?
            }
            Err(fault) => address_fault = Some(fault.to_string()),
        }
    }
    Ok(PaymentResult { address_fault, ..with_order(transaction, payment, unknown_fields).await? })
}

fn is_failure(value: &Value) -> bool {
    let failure_words = ["declined", "failed", "failure", "canceled", "cancelled"];
    value.as_str().is_some_and(|text| failure_words.iter().any(|word| text.trim().eq_ignore_ascii_case(word)))
}

/// Providers often have no phone number, or give it as a number.
fn providers_address(given: &Value) -> Result<Address> {
    let mut given = given.clone();
    if let Some(phone) = given.as_object_mut().map(|fields| fields.entry("phone").or_insert(Value::Null)) {
        *phone = match phone.take() {
            Value::Null => "".into(),
            Value::Number(digits) => digits.to_string().into(),
            other => other,
        };
    }
    text::address(&serde_json::from_value(given).map_err(|error| Error::invalid("address", error))?, false)
}

/// Pays without money. Real sales never allow it.
pub async fn pay_in_sandbox(services: &Services, id: OrderId, rehearsal: bool) -> Result<PaymentResult> {
    if !(services.settings.demo || rehearsal) {
        return Err(Error::new(Code::Forbidden, "the sandbox payer is only for the demo and for rehearsals"));
    }
    let (mut transaction, found) = open(services, id).await?;
    let order = found.stored()?;
    let notice = PaymentNotice {
        transaction_id: format!("sandbox-{id}"),
        amount: order.total(),
        currency: order.currency,
        outcome: None,
        address: None,
    };
    let payment = payments::record(&mut transaction, id, &Found::Stored(order.into()), &notice, None).await?;
    with_order(transaction, payment, Map::new()).await
}

pub async fn request_refund(services: &Services, id: OrderId, actor: &str) -> Result<Order> {
    let (mut transaction, found) = open(services, id).await?;
    payments::request_refund(&mut transaction, &found.stored()?, actor).await?;
    close(transaction, id).await
}

pub async fn report_refund(
    services: &Services,
    id: OrderId,
    notice: &RefundNotice,
    unknown_fields: Map<String, Value>,
    actor: &str,
) -> Result<PaymentResult> {
    // The unknown field may be a misspelt `transaction_id`, and the order's only payment may not be the one that it names.
    if let (None, Some(field)) = (&notice.transaction_id, unknown_fields.keys().next()) {
        return Err(Error::invalid("transaction_id", format!("is required, because the field `{field}` is unknown")));
    }
    let (mut transaction, _) = open(services, id).await?;
    let payment = payments::find(&mut transaction, id, notice.transaction_id.as_deref()).await?;
    let payment = payments::refund(&mut transaction, payment, actor).await?;
    with_order(transaction, payment, unknown_fields).await
}

async fn with_order(
    transaction: Transaction<'_, Postgres>,
    payment: Payment,
    unknown_fields: Map<String, Value>,
) -> Result<PaymentResult> {
    let unknown_fields =
        Some(Vec::from_iter(unknown_fields.into_iter().map(|(name, _)| name))).filter(|fields| !fields.is_empty());
    Ok(PaymentResult {
        order: close(transaction, payment.order_id).await?,
        payment,
        address_fault: None,
        unknown_fields,
    })
}
