//! A sale session's entry mode, its conditions and its invitations, in the ledger.

use doorbuster_api::{
    Page,
    accounts::Account,
    entry::{EntryInput, EntrySettings},
    ids::{AccountId, SaleSessionId},
    profiles::MAX_LEVEL,
};
use sqlx::PgConnection;

use super::{Entry, local_time, sale_sessions};
use crate::{
    infra::database,
    model::{Error, Result, paging::Paging, text},
};

const MAX_INVITED: i64 = 2_000_000;

pub enum Invitations<'a> {
    Add(&'a [AccountId]),
    Remove(&'a [AccountId]),
    Clear,
}

pub async fn get(ledger: &mut PgConnection, id: SaleSessionId) -> Result<EntrySettings> {
    let zone = local_time::zone(&sale_sessions::get(ledger, id).await?.time_zone)?;
    let query = "select *, null::timestamp as accounts_before_local,
                        (select count(*) from invitations where sale_session_id = $1) as invited
                 from sale_sessions where id = $1";
    let mut settings: EntrySettings = sqlx::query_as(query).bind(id).fetch_one(ledger).await?;
    settings.accounts_before_local = settings.terms.accounts_before.map(|time| zone.to_local_time(time));
    Ok(settings)
}

pub async fn set(
    transaction: &mut PgConnection,
    id: SaleSessionId,
    input: &EntryInput,
    by: &str,
) -> Result<EntrySettings> {
    let zone = local_time::zone(&sale_sessions::refuse_if_over(transaction, id).await?.time_zone)?;
    let cutoff = input.accounts_before.as_deref().filter(|typed| !typed.trim().is_empty());
    let cutoff = cutoff.map(|typed| local_time::parse("accounts_before", typed, &zone)).transpose()?;
    Entry::SaleSession(id).record_edit(transaction, input.version, by).await?;
    let query = "update sale_sessions set (entry_mode, accounts_before, invited_only, min_level) = ($2, $3, $4, $5)
                 where id = $1";
    let query = sqlx::query(query).bind(id).bind(input.mode).bind(cutoff).bind(input.invited_only.unwrap_or(false));
    query
        .bind(text::within("min_level", input.min_level.unwrap_or(1), 1..=MAX_LEVEL)?)
        .execute(&mut *transaction)
        .await?;
    get(transaction, id).await
}

/// By id.
pub async fn invited(ledger: &mut PgConnection, id: SaleSessionId, paging: Paging<AccountId>) -> Result<Page<Account>> {
    Entry::SaleSession(id).state(ledger).await?;
    let query = "select a.* from invitations i join accounts a on a.id = i.account_id
                 where i.sale_session_id = $1 and i.account_id > coalesce($2, 0) order by i.account_id limit $3";
    let accounts = sqlx::query_as(query).bind(id).bind(paging.after).bind(paging.rows()).fetch_all(ledger).await?;
    Ok(paging.page(accounts, |account: &Account| account.id))
}

pub async fn change_invitations(
    transaction: &mut PgConnection,
    id: SaleSessionId,
    change: Invitations<'_>,
) -> Result<EntrySettings> {
    sale_sessions::refuse_if_over(transaction, id).await?;
    let remove =
        "delete from invitations where sale_session_id = $1 and ($2::bigint[] is null or account_id = any($2))";
    let (query, accounts) = match change {
        Invitations::Add(accounts) => {
            ("insert into invitations select $1, unnest($2::bigint[]) on conflict do nothing", Some(accounts))
        }
        Invitations::Remove(accounts) => (remove, Some(accounts)),
        Invitations::Clear => (remove, None),
    };
    database::execute_in_bulk(transaction, sqlx::query(query).bind(id).bind(accounts)).await?;
    let query = "update sale_sessions set invitations_revision = invitations_revision + 1 where id = $1";
    sqlx::query(query).bind(id).execute(&mut *transaction).await?;
    let too_many = || Error::invalid("buyers", format!("a sale session has at most {MAX_INVITED} invitations"));
    Some(get(transaction, id).await?).filter(|settings| settings.invited <= MAX_INVITED).ok_or_else(too_many)
}

/// The cutoff for accounts moves with the opening, so that a copy is as strict as its original.
pub(super) async fn copy(transaction: &mut PgConnection, from: SaleSessionId, to: SaleSessionId) -> Result<()> {
    let query =
        "with invited as (insert into invitations select $2, account_id from invitations where sale_session_id = $1)
                 update sale_sessions copy set entry_mode = original.entry_mode, invited_only = original.invited_only,
                     min_level = original.min_level, line_challenge = original.line_challenge,
                     admit_per_second = original.admit_per_second, pass_seconds = original.pass_seconds,
                     accounts_before = original.accounts_before + (copy.starts_at - original.starts_at)
                 from sale_sessions original where original.id = $1 and copy.id = $2";
    Ok(database::execute_in_bulk(transaction, sqlx::query(query).bind(from).bind(to)).await?)
}
