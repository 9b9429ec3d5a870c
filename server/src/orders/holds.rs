//! Holding and extending a sale session's payment deadlines, for when the payment provider is down.
//!
//! A hold only notes when it began. The time is given back to each unpaid order at the release.

use doorbuster_api::{
    Time,
    deadlines::{DeadlineExtension, Deadlines},
    ids::SaleSessionId,
};
use sqlx::{PgPool, Postgres, Transaction};

use super::postponements::Postponement;
use crate::model::{Error, Result, text};

const MAX_EXTENSION_SECONDS: i64 = 86_400;

/// Takes the row locks of the session's listings, so that no order expires meanwhile. Gives since when it is held.
async fn lock(ledger: &PgPool, session: SaleSessionId) -> Result<(Transaction<'static, Postgres>, Option<Time>)> {
    let mut transaction = ledger.begin().await?;
    let listings = "select from listings where sale_session_id = $1 order by id for no key update";
    sqlx::query(listings).bind(session).execute(&mut *transaction).await?;
    let query = "select state = 'draft', deadlines_held_at from sale_sessions where id = $1 for no key update";
    match sqlx::query_as(query).bind(session).fetch_optional(&mut *transaction).await? {
        None => Err(Error::not_found("sale session")),
        Some((true, _)) => Err(Error::wrong_state("the sale session is a draft")),
        Some((false, held_at)) => Ok((transaction, held_at)),
    }
}

/// Holding twice is harmless.
pub async fn hold(ledger: &PgPool, session: SaleSessionId) -> Result<Deadlines> {
    let (mut transaction, _) = lock(ledger, session).await?;
    let query = "update sale_sessions set deadlines_held_at = coalesce(deadlines_held_at, now())
                 where id = $1 returning deadlines_held_at";
    let held_at = sqlx::query_scalar(query).bind(session).fetch_one(&mut *transaction).await?;
    transaction.commit().await?;
    Ok(Deadlines { held_at, moved: 0 })
}

/// Releasing twice is harmless.
pub async fn release(ledger: &PgPool, session: SaleSessionId) -> Result<Deadlines> {
    let (mut transaction, held_at) = lock(ledger, session).await?;
    if held_at.is_none() {
        return Ok(Deadlines { held_at, moved: 0 });
    }
    let postponement = Postponement::grant(&mut transaction, session, held_at, 0).await?;
    let query = "update sale_sessions set deadlines_held_at = null where id = $1";
    sqlx::query(query).bind(session).execute(&mut *transaction).await?;
    transaction.commit().await?;
    Ok(Deadlines { held_at: None, moved: postponement.hand_out(ledger).await })
}

/// For the orders that are unpaid now. Later ones get the session's usual time.
pub async fn extend(ledger: &PgPool, session: SaleSessionId, extension: &DeadlineExtension) -> Result<Deadlines> {
    let seconds = text::within("seconds", extension.seconds, 1..=MAX_EXTENSION_SECONDS)?;
    let (mut transaction, held_at) = lock(ledger, session).await?;
    let postponement = Postponement::grant(&mut transaction, session, None, seconds).await?;
    transaction.commit().await?;
    Ok(Deadlines { held_at, moved: postponement.hand_out(ledger).await })
}
