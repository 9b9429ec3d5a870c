//! Sale sessions in the ledger.

use std::time::Duration;

use chrono::Utc;
use doorbuster_api::{
    Page, Time,
    catalog::{SaleSession, SaleSessionInput, State, WarmUp},
    ids::{SaleSessionId, ThemeId},
};
use sqlx::PgConnection;

use super::{Entry, local_time, themes};
use crate::model::{Error, Result, paging::Paging, text};

const DEFAULT_PAY_WITHIN_SECONDS: i32 = 15 * 60;

macro_rules! select {
    ($rest:literal) => {
        concat!(
            "select s.*, t.time_zone, (select count(*) from listings where sale_session_id = s.id) as listing_count
             from sale_sessions s join themes t on t.id = s.theme_id ",
            $rest
        )
    };
}

fn with_local_times(mut session: SaleSession) -> Result<SaleSession> {
    let zone = local_time::zone(&session.time_zone)?;
    session.starts_at_local = zone.to_local_time(session.starts_at);
    session.ends_at_local = zone.to_local_time(session.ends_at);
    Ok(session)
}

pub async fn get(ledger: &mut PgConnection, id: SaleSessionId) -> Result<SaleSession> {
    let session = sqlx::query_as(select!("where s.id = $1")).bind(id).fetch_optional(ledger).await?;
    with_local_times(session.ok_or_else(|| Entry::SaleSession(id).missing())?)
}

/// In order of opening.
pub async fn list(
    ledger: &mut PgConnection,
    theme: ThemeId,
    paging: Paging<SaleSessionId>,
) -> Result<Page<SaleSession>> {
    Entry::Theme(theme).state(ledger).await?;
    let query = select!(
        "where s.theme_id = $1
           and ($2::bigint is null or (s.starts_at, s.id) > (select starts_at, id from sale_sessions where id = $2))
         order by s.starts_at, s.id limit $3"
    );
    let rows = sqlx::query_as(query).bind(theme).bind(paging.after).bind(paging.rows()).fetch_all(ledger).await?;
    Ok(paging.page(rows.into_iter().map(with_local_times).collect::<Result<Vec<_>>>()?, |session| session.id))
}

/// `lead` is how long before the opening its gates are built.
pub async fn warm_up(ledger: &mut PgConnection, id: SaleSessionId, lead: Duration) -> Result<WarmUp> {
    let due_at = get(ledger, id).await?.starts_at - lead;
    let query = "select count(*), count(*) filter (where epoch > 0 and not retired)
                 from listing_terms where sale_session_id = $1 and state in ('published', 'paused')";
    let (listings, warm) = sqlx::query_as(query).bind(id).fetch_one(ledger).await?;
    Ok(WarmUp { due_at, listings, warm })
}

/// Gives the sale session if things can still be added to it or changed in it.
pub(super) async fn refuse_if_over(ledger: &mut PgConnection, id: SaleSessionId) -> Result<SaleSession> {
    let session = get(ledger, id).await?;
    Entry::Theme(session.theme_id).refuse_if_ended(ledger).await?;
    match Entry::SaleSession(id).refuse_if_ended(ledger).await? {
        State::Draft => Ok(session),
        _ if Utc::now() < session.ends_at => Ok(session),
        _ => Err(Error::wrong_state("the sale session is over; copy it to sell again")),
    }
}

/// A checked [`SaleSessionInput`].
pub(super) struct Plan<'a> {
    pub title: &'a str,
    pub starts_at: Time,
    pub ends_at: Time,
    pub pay_within_seconds: i32,
}

impl<'a> Plan<'a> {
    fn check(input: &'a SaleSessionInput, zone: &str) -> Result<Self> {
        let zone = local_time::zone(zone)?;
        let pay_within_seconds = input.pay_within_seconds.unwrap_or(DEFAULT_PAY_WITHIN_SECONDS);
        let plan = Self {
            title: text::line("title", &input.title, text::MAX_TITLE_CHARS)?,
            starts_at: local_time::parse("starts_at", &input.starts_at, &zone)?,
            ends_at: local_time::parse("ends_at", &input.ends_at, &zone)?,
            pay_within_seconds: text::within("pay_within_seconds", pay_within_seconds, 10..=7 * 86_400)?,
        };
        if plan.ends_at <= plan.starts_at {
            return Err(Error::invalid("ends_at", "must be after starts_at"));
        }
        Ok(plan)
    }

    pub async fn insert(&self, transaction: &mut PgConnection, theme: ThemeId, by: &str) -> Result<SaleSessionId> {
        Entry::Theme(theme).refuse_if_ended(transaction).await?;
        let query = "insert into sale_sessions (theme_id, title, starts_at, ends_at, pay_within_seconds, created_by, updated_by)
                     values ($1, $2, $3, $4, $5, $6, $6) returning id";
        let query = sqlx::query_scalar(query).bind(theme).bind(self.title).bind(self.starts_at).bind(self.ends_at);
        Ok(query.bind(self.pay_within_seconds).bind(by).fetch_one(transaction).await?)
    }
}

pub async fn create(
    transaction: &mut PgConnection,
    theme: ThemeId,
    input: &SaleSessionInput,
    by: &str,
) -> Result<SaleSession> {
    let zone = themes::get(transaction, theme).await?.time_zone;
    let id = Plan::check(input, &zone)?.insert(transaction, theme, by).await?;
    get(transaction, id).await
}

pub async fn edit(
    transaction: &mut PgConnection,
    id: SaleSessionId,
    input: &SaleSessionInput,
    by: &str,
) -> Result<SaleSession> {
    let session = refuse_if_over(transaction, id).await?;
    let mut plan = Plan::check(input, &session.time_zone)?;
    if session.record.state != State::Draft {
        if plan.ends_at <= Utc::now() {
            return Err(Error::invalid("ends_at", "must be in the future; to stop the sale now, end it"));
        }
        if session.starts_at <= Utc::now() {
            // A form shows minutes only, so the same minute counts as unchanged.
            if plan.starts_at.timestamp() / 60 != session.starts_at.timestamp() / 60 {
                return Err(Error::wrong_state("the sale has opened, so its start is fixed").at("starts_at"));
            }
            plan.starts_at = session.starts_at;
        }
    }
    Entry::SaleSession(id).record_edit(transaction, input.version, by).await?;
    let query =
        "update sale_sessions set (title, starts_at, ends_at, pay_within_seconds) = ($2, $3, $4, $5) where id = $1";
    let query = sqlx::query(query).bind(id).bind(plan.title).bind(plan.starts_at).bind(plan.ends_at);
    query.bind(plan.pay_within_seconds).execute(&mut *transaction).await?;
    get(transaction, id).await
}
