//! Payments and refunds. Every payment ends as a paid order or as a refund that is due.
//! Callers hold the listing's row lock.

use doorbuster_api::{
    Page,
    ids::OrderId,
    orders::{EventKind, OrderStatus, Payment, PaymentNotice, PaymentOutcome, PaymentState, RefundReason},
    problem::Code,
};
use sqlx::{PgConnection, PgPool};

use super::{
    OrderRow, about,
    moves::{self, Cause, Move},
    reading::Found,
};
use crate::model::{Error, MAX_PRICE, MAX_QUANTITY, Result, paging::Paging, text};

const MAX_TRANSACTION_ID_CHARS: usize = 200;
const EARLY_REFUND_RETRY_SECONDS: u32 = 5;

/// Records what the provider reported, once, however often and in whatever order it arrives.
pub async fn record(
    transaction: &mut PgConnection,
    id: OrderId,
    order: &Found,
    notice: &PaymentNotice,
    actor: Option<&str>,
) -> Result<Payment> {
    let transaction_id = text::line("transaction_id", &notice.transaction_id, MAX_TRANSACTION_ID_CHARS)?;
    text::within("amount", notice.amount, 0..=MAX_PRICE * MAX_QUANTITY)?;
    let declined = notice.outcome == Some(PaymentOutcome::Declined);

    if let Found::Unstored(_, status) = order {
        // Only a failed claim has no order and yet may have been shown to a buyer for good.
        if *status == OrderStatus::Queued || has_order_in_its_place(transaction, id).await? {
            return Err(Error::not_found("stored order"));
        }
    }

    let known: Option<Payment> = sqlx::query_as("select * from payments where transaction_id = $1 for update")
        .bind(transaction_id)
        .fetch_optional(&mut *transaction)
        .await?;
    if let Some(known) = known {
        let same_money = (known.amount, known.currency) == (notice.amount, notice.currency);
        // Some providers keep one id across a declined attempt and the one that succeeds.
        let succeeds_at_last = known.state == PaymentState::Declined && !declined;
        let corrects_the_order = (known.state, same_money, declined) == (PaymentState::RefundDue, true, false)
            && known.order_id != id
            && !has_order_in_its_place(transaction, known.order_id).await?;
        if !(succeeds_at_last || corrects_the_order) {
            if known.order_id == id && (same_money || declined) {
                return Ok(known);
            }
            let detail =
                format!("it was reported as {} for order {}", known.currency.show(known.amount), known.order_id);
            return Err(Error::new(Code::TransactionReused, detail).at("transaction_id"));
        }
        sqlx::query("delete from payments where transaction_id = $1")
            .bind(transaction_id)
            .execute(&mut *transaction)
            .await?;
    }

    let cause = Cause { actor, transaction_id: Some(transaction_id) };
    let (state, reason) = if declined {
        moves::note(transaction, id, EventKind::PaymentDeclined, cause).await?;
        (PaymentState::Declined, None)
    } else if let Some(reason) = refund_reason(order, notice) {
        moves::note(transaction, id, EventKind::RefundDue, cause).await?;
        (PaymentState::RefundDue, Some(reason))
    } else {
        moves::apply_to_all(transaction, &[id], Move::Pay, cause).await?;
        (PaymentState::Applied, None)
    };
    let query =
        "insert into payments (listing_id, epoch, seq, tag, transaction_id, amount, currency, state, refund_reason)
                 values ($1, $2, $3, $4, $5, $6, $7, $8, $9) returning *";
    let query = about!(id, sqlx::query_as(query)).bind(id.tag).bind(transaction_id).bind(notice.amount);
    Ok(query.bind(notice.currency.code()).bind(state).bind(reason).fetch_one(transaction).await?)
}

/// Whether an order is stored under this id, whatever its tag. If the tag is another, the id was mistyped.
async fn has_order_in_its_place(transaction: &mut PgConnection, id: OrderId) -> Result<bool> {
    let query = "select exists (select from orders where (listing_id, epoch, seq) = ($1, $2, $3))";
    Ok(about!(id, sqlx::query_scalar(query)).fetch_one(transaction).await?)
}

/// Why this money cannot pay for the order, if it cannot.
fn refund_reason(order: &Found, notice: &PaymentNotice) -> Option<RefundReason> {
    let order = match order {
        Found::Stored(order) => order,
        Found::Unstored(..) => return Some(RefundReason::OrderClosed),
    };
    match order.status {
        OrderStatus::Cancelled | OrderStatus::Expired => Some(RefundReason::OrderClosed),
        status if !Move::Pay.is_allowed_from(status) => Some(RefundReason::AlreadyPaid),
        _ if (notice.amount, notice.currency) != (order.total(), order.currency) => Some(RefundReason::WrongAmount),
        _ => None,
    }
}

/// The order's payments, without the declined ones.
async fn received(transaction: &mut PgConnection, id: OrderId) -> Result<Vec<Payment>> {
    let query = "select * from payments where (listing_id, epoch, seq, tag) = ($1, $2, $3, $4) and state <> 'declined'";
    Ok(about!(id, sqlx::query_as(query)).bind(id.tag).fetch_all(transaction).await?)
}

/// The named payment of an order, or else its only one. The error is retryable if the payment may yet be reported.
pub async fn find(transaction: &mut PgConnection, id: OrderId, transaction_id: Option<&str>) -> Result<Payment> {
    let named = text::optional_line("transaction_id", transaction_id, MAX_TRANSACTION_ID_CHARS)?;
    let mut payments = received(transaction, id).await?;
    payments.retain(|payment| named.is_none_or(|named| named == payment.transaction_id));
    if payments.len() > 1 {
        return Err(Error::invalid(
            "transaction_id",
            format!("is needed, because the order has {} payments", payments.len()),
        ));
    }
    if let Some(payment) = payments.pop() {
        return Ok(payment);
    }
    // No later notice can supply the payment if the order id is mistyped, or the transaction belongs to another order.
    let query = "select exists (select from orders where (listing_id, epoch, seq) = ($1, $2, $3) and tag <> $4)
                     or exists (select from payments join orders using (listing_id, epoch, seq, tag)
                                where transaction_id = $5 and state <> 'declined')";
    if about!(id, sqlx::query_scalar(query)).bind(id.tag).bind(named).fetch_one(transaction).await? {
        return Err(Error::not_found("payment for this order"));
    }
    let detail = "this payment has not been reported for the order yet; report it, and repeat the refund";
    Err(Error::new(Code::Unavailable, detail).with(|problem| problem.retry_after = Some(EARLY_REFUND_RETRY_SECONDS)))
}

/// Makes the payment that paid for an order due for a refund. Asking twice changes nothing.
pub async fn request_refund(transaction: &mut PgConnection, order: &OrderRow, actor: &str) -> Result<()> {
    let paid_for_it = |payment: &Payment| matches!(payment.refund_reason, None | Some(RefundReason::Requested));
    let payment = received(transaction, order.id).await?.into_iter().find(paid_for_it);
    let payment = payment.ok_or_else(|| Error::wrong_state("no payment has paid for this order"))?;
    if payment.state == PaymentState::Applied {
        let cause = Cause { actor: Some(actor), transaction_id: Some(&payment.transaction_id) };
        moves::apply(transaction, order, Move::RequestRefund, cause).await?;
        set_state(transaction, &payment, PaymentState::RefundDue).await?;
    }
    Ok(())
}

/// Records that a payment went back. If it had paid for its order, the order is refunded with it.
pub async fn refund(transaction: &mut PgConnection, payment: Payment, actor: &str) -> Result<Payment> {
    let cause = Cause { actor: Some(actor), transaction_id: Some(&payment.transaction_id) };
    match (payment.state, payment.refund_reason) {
        (PaymentState::Refunded, _) => return Ok(payment),
        (_, None | Some(RefundReason::Requested)) => {
            for step in [Move::RequestRefund, Move::Refund] {
                moves::apply_to_all(transaction, &[payment.order_id], step, cause).await?;
            }
        }
        _ => moves::note(transaction, payment.order_id, EventKind::Refunded, cause).await?,
    }
    set_state(transaction, &payment, PaymentState::Refunded).await
}

async fn set_state(transaction: &mut PgConnection, payment: &Payment, state: PaymentState) -> Result<Payment> {
    let query = "update payments set state = $2, refund_reason = coalesce(refund_reason, 'requested')
                 where transaction_id = $1 returning *";
    Ok(sqlx::query_as(query).bind(&payment.transaction_id).bind(state).fetch_one(transaction).await?)
}

/// Rehearsals are left out.
pub async fn refunds_due(ledger: &PgPool, paging: Paging<String>) -> Result<Page<Payment>> {
    let payments = sqlx::query_as(
        "select p.* from payments p join listing_terms t on t.id = p.listing_id
         where p.state = 'refund_due' and not t.rehearsal and ($1::text is null or transaction_id > $1)
         order by transaction_id limit $2",
    )
    .bind(&paging.after)
    .bind(paging.rows())
    .fetch_all(ledger)
    .await?;
    Ok(paging.page(payments, |payment: &Payment| payment.transaction_id.clone()))
}
