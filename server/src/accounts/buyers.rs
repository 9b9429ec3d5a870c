//! Buyers as staff see them: finding, disabling and enabling.

use doorbuster_api::{
    Page,
    accounts::{Buyer, Role},
    ids::AccountId,
    problem::Code,
    profiles::Profile,
};
use sqlx::{FromRow, PgConnection};

use super::{Accounts, devices, names};
use crate::{
    infra::database,
    model::{Error, Result, paging::Paging, text},
};

/// A buyer is listed under the first of their names that matches. One page passes over at most this many others.
const NAMES_PER_PAGE: i64 = 5_000;
const MAX_POINTS_AT_ONCE: i64 = 1_000_000;

#[derive(sqlx::FromRow)]
struct Match {
    name: String,
    is_first: bool,
    /// No names after this one were looked at.
    is_last_seen: bool,
    #[sqlx(flatten)]
    buyer: Buyer,
}

impl Accounts {
    /// Without `in_contacts` it looks at user names only, or a masked number could be found out digit by digit.
    pub async fn search_buyers(
        &self,
        prefix: Option<&str>,
        in_contacts: bool,
        paging: Paging<String>,
    ) -> Result<Page<Buyer>> {
        let typed = text::optional_line("prefix", prefix, names::MAX_CHARS)?.unwrap_or_default();
        let mut transaction = database::in_index_order(&self.ledger).await?;
        let matches: Vec<Match> = sqlx::query_as(include_str!("search.sql"))
            .bind(text::fold(typed))
            .bind(text::ungrouped(typed))
            .bind(paging.after.as_deref().unwrap_or_default())
            .bind(paging.rows())
            .bind(NAMES_PER_PAGE)
            .bind(in_contacts)
            .fetch_all(&mut *transaction)
            .await?;
        transaction.commit().await?;
        let listed = matches.iter().filter(|found| found.is_first);
        let name_of = |buyer: &Buyer| listed.clone().find(|found| found.buyer.account.id == buyer.account.id);
        let mut page = paging.page(listed.clone().map(|found| found.buyer.clone()), |buyer| {
            name_of(buyer).expect("the page is made of these").name.clone()
        });
        let last_seen = matches.last().filter(|found| found.is_last_seen);
        page.next_cursor = page.next_cursor.or(last_seen.map(|found| found.name.clone()));
        Ok(page)
    }

    /// The accounts that a typed id, customer id or whole name stands for. Digits can be one's id and another's phone number.
    pub async fn ids_named(&self, typed: Option<&str>) -> Result<Option<Vec<AccountId>>> {
        let Some(typed) = text::optional_line("buyer", typed, names::MAX_CHARS)? else { return Ok(None) };
        let named = self.find(typed).await?.map(|account| account.id);
        let customer = self
            .of_customer(typed)
            .await
            .or_else(|error| (error.code == Code::Invalid).then_some(None).ok_or(error))?;
        Ok(Some(named.into_iter().chain(customer).chain(text::fold(typed).parse().ok()).collect()))
    }

    /// Also gives staff, who can have orders too.
    pub async fn buyer(&self, id: AccountId) -> Result<Buyer> {
        let query = "select *, (select count(*) from orders where buyer_id = $1) as orders
                     from accounts where id = $1 and rehearsal_id is null";
        let row = sqlx::query(query).bind(id).fetch_optional(&self.ledger).await?;
        let row = row.ok_or_else(|| Error::not_found("buyer"))?;
        Ok(Buyer { profile: Some(Profile::from_row(&row)?), ..Buyer::from_row(&row)? })
    }

    /// Refuses staff and erased accounts, to which what is done to buyers does not apply.
    pub async fn require_buyer(&self, id: AccountId) -> Result<()> {
        match self.buyer(id).await? {
            Buyer { erased_at: Some(_), .. } => Err(Error::wrong_state("this buyer has been erased")),
            Buyer { account, .. } if account.role != Role::Buyer => Err(Error::wrong_state("this account is staff")),
            _ => Ok(()),
        }
    }

    pub async fn set_buyer_disabled(&self, id: AccountId, is_disabled: bool) -> Result<Buyer> {
        self.require_buyer(id).await?;
        let mut transaction = self.ledger.begin().await?;
        set_disabled(&mut transaction, id, is_disabled).await?;
        transaction.commit().await?;
        self.load_sign_outs().await?;
        self.buyer(id).await
    }

    pub async fn change_points(&self, id: AccountId, by: i64) -> Result<Buyer> {
        text::within("by", by, -MAX_POINTS_AT_ONCE..=MAX_POINTS_AT_ONCE)?;
        self.require_buyer(id).await?;
        let query = sqlx::query("update accounts set points = greatest(0, points + $2) where id = $1");
        query.bind(id).bind(by).execute(&self.ledger).await?;
        self.buyer(id).await
    }
}

/// Disabling signs every device out, and they stay so. An erased account stays disabled.
pub(super) async fn set_disabled(transaction: &mut PgConnection, id: AccountId, is_disabled: bool) -> Result<()> {
    let query = "update accounts set disabled_at = case when $2 then coalesce(disabled_at, now()) end
                 where id = $1 and erased_at is null";
    sqlx::query(query).bind(id).bind(is_disabled).execute(&mut *transaction).await?;
    if is_disabled {
        // A statement of its own, so that it sees the device of a log-in that the one above waited for.
        devices::sign_out_everywhere(transaction, id, None).await?;
    }
    Ok(())
}
