//! Rehearsals: made-up sales and buyers that take the same path as real ones and are hidden from them.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use doorbuster_api::{
    accounts::Role,
    catalog::{Action, NewListing, NewSku, ProductInput, SaleSessionInput, ThemeInput},
    entry::{EntryInput, EntryMode},
    ids::{AccountId, ListingId, SaleSessionId, SkuId, ThemeId},
    lines::LineSettings,
};

use super::{
    Services,
    editing::{self, Edit},
    rebuild,
};
use crate::{
    accounts::Caller,
    catalog::{Entry, entry_terms, listings, memory, products, sale_sessions, skus, themes},
    infra::database,
    lines::{self, settings::MAX_ADMIT_PER_SECOND},
    model::{Error, MAX_STOCK, Result, text},
};

const AUTHOR: &str = "rehearsal";
const MAX_BUYERS: u32 = 5_000_000;
const OPEN_FOR: TimeDelta = TimeDelta::hours(1);

/// A sale of one SKU, with a limit of 1. It is open, unless it has a line, which buyers join first.
pub struct Rehearsal {
    pub id: ThemeId,
    pub session: SaleSessionId,
    pub entry: EntryMode,
    pub listing: ListingId,
    pub sku: SkuId,
    pub buyers: Vec<AccountId>,
}

const TITLE: &str = "Rehearsal";

fn session_opening_in(wait: TimeDelta) -> SaleSessionInput {
    let (starts_at, ends_at) = (Utc::now() + wait, Utc::now() + OPEN_FOR);
    SaleSessionInput {
        title: TITLE.into(),
        starts_at: starts_at.to_rfc3339(),
        ends_at: ends_at.to_rfc3339(),
        pay_within_seconds: None,
        version: None,
    }
}

impl Rehearsal {
    pub async fn create(services: &Services, stock: i64, buyers: u32, entry: EntryMode) -> Result<Self> {
        text::within("buyers", buyers, 1..=MAX_BUYERS)?;
        text::within("stock", stock, 0..=MAX_STOCK)?;
        let (now, title) = (Utc::now(), TITLE.to_owned());
        let theme = ThemeInput {
            title: title.clone(),
            starts_on: (now - OPEN_FOR).date_naive(),
            ends_on: (now + OPEN_FOR).date_naive(),
            time_zone: "UTC".into(),
            currency: "USD".parse().map_err(Error::internal)?,
            notes: None,
            version: None,
        };
        // An open one is in the past by any clock.
        let session = session_opening_in(if entry == EntryMode::Queue { OPEN_FOR / 2 } else { -OPEN_FOR });
        let sku = NewSku { code: "REHEARSAL".into(), sale_price: 999, stock: Some(stock), ..NewSku::default() };

        let mut edit = Edit::of_drafts(services).await?;
        let ledger = &mut *edit.transaction;
        let id = themes::create(ledger, &theme, AUTHOR).await?.id;
        let session = sale_sessions::create(ledger, id, &session, AUTHOR).await?.id;
        let terms =
            EntryInput { mode: entry, accounts_before: None, invited_only: None, min_level: None, version: None };
        entry_terms::set(ledger, session, &terms, AUTHOR).await?;
        let usual = lines::settings::get(ledger, session).await?.settings;
        lines::settings::set(ledger, session, &LineSettings { admit_per_second: MAX_ADMIT_PER_SECOND, ..usual })
            .await?;
        let product_id = products::create(ledger, &ProductInput { title, ..ProductInput::default() }, AUTHOR).await?.id;
        let listing =
            listings::create(ledger, session, &NewListing { product_id, per_buyer_limit: None, skus: None }, AUTHOR)
                .await?
                .id;
        let sku = skus::create(ledger, listing, &sku, AUTHOR).await?.id;
        let hide = "with theme as (update themes set rehearsal = true where id = $1)
                    update products set rehearsal = true where id = $2";
        sqlx::query(hide).bind(id).bind(product_id).execute(ledger).await?;
        edit.commit(()).await?;

        let buyers = services.accounts.create_extras(id, buyers).await?;
        editing::act(services, Entry::Theme(id), Action::Publish, AUTHOR).await?;
        Ok(Self { id, session, entry, listing, sku, buyers })
    }

    /// For one that has a line.
    pub async fn open(&self, services: &Services) -> Result<()> {
        let mut edit = Edit::of(services, Entry::SaleSession(self.session)).await?;
        sale_sessions::edit(&mut edit.transaction, self.session, &session_opening_in(-TimeDelta::minutes(1)), AUTHOR)
            .await?;
        edit.commit(()).await
    }

    /// An access token that is good for this rehearsal only.
    pub fn token(&self, services: &Services, buyer: AccountId) -> String {
        services.accounts.access_tokens.issue(Caller {
            account: buyer,
            role: Role::Buyer,
            created_ms: 0,
            level: 1,
            device: None,
            rehearsal: Some(self.id),
        })
    }
}

/// The title of a real sale session that is open now, which a rehearsal would slow down.
pub async fn open_real_sale(services: &Services) -> Result<Option<String>> {
    let query = "select s.title from listing_terms t join sale_sessions s on s.id = t.sale_session_id
                 where not t.rehearsal and t.state in ('published', 'paused') and now() between t.starts_at and t.ends_at
                   and s.created_by <> $1
                 limit 1";
    Ok(sqlx::query_scalar(query).bind(super::demo::AUTHOR).fetch_optional(&services.ledger).await?)
}

/// Removes every rehearsal with its buyers, orders and gates, and gives how many there were.
pub async fn remove_all(services: &Services) -> Result<usize> {
    remove_older_than(services, Duration::ZERO).await
}

pub async fn remove_older_than(services: &Services, age: Duration) -> Result<usize> {
    let query = "select id, state = 'draft', array(select id from listing_terms where theme_id = t.id) from themes t
                 where rehearsal and created_at <= now() - make_interval(secs => $1)";
    let rehearsals: Vec<(ThemeId, bool, Vec<ListingId>)> =
        sqlx::query_as(query).bind(age.as_secs_f64()).fetch_all(&services.ledger).await?;
    for (id, is_draft, listings) in &rehearsals {
        if !is_draft {
            editing::act(services, Entry::Theme(*id), Action::End, AUTHOR).await?;
        }
        for &listing in listings {
            // Retired at once, without the usual wait for queued claims.
            if let Some(holder) = rebuild::Holder::take(services, listing, Duration::from_secs(10)).await? {
                holder.finish().await?;
            }
        }
        let mut transaction = services.ledger.begin().await?;
        let remove = "with orders as (delete from orders where listing_id = any($2)),
                           events as (delete from order_events where listing_id = any($2)),
                           tickets as (delete from tickets where listing_id = any($2))
                      delete from themes where id = $1";
        database::execute_in_bulk(&mut transaction, sqlx::query(remove).bind(id).bind(listings)).await?;
        let unused =
            "delete from products p where rehearsal and not exists (select from listings where product_id = p.id)";
        sqlx::query(unused).execute(&mut *transaction).await?;
        memory::notify(&mut transaction).await?;
        transaction.commit().await?;
    }
    Ok(rehearsals.len())
}
