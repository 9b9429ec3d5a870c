//! Copies. A copy is a draft, and its SKUs have all of the original's stock available.

use doorbuster_api::{
    catalog::{Listing, Product, SaleSession, SaleSessionCopy, Theme, ThemeCopy, ThemeInput},
    ids::{ListingId, ProductId, SaleSessionId, ThemeId},
};
use sqlx::PgConnection;

use super::{
    Entry, entry_terms, listings, local_time,
    sale_sessions::{self, Plan},
    themes,
};
use crate::model::{Error, Result, text};

pub async fn theme(transaction: &mut PgConnection, id: ThemeId, copy: &ThemeCopy, by: &str) -> Result<Theme> {
    let Theme { starts_on, ends_on, time_zone, currency, notes, .. } = themes::get(transaction, id).await?;
    let (shift, zone) = (copy.starts_on - starts_on, local_time::zone(&time_zone)?);
    let ends_on = ends_on.checked_add_signed(shift).ok_or_else(|| Error::invalid("starts_on", "is too far away"))?;
    let (title, starts_on) = (copy.title.clone(), copy.starts_on);
    let input = ThemeInput { title, starts_on, ends_on, time_zone, currency, notes: Some(notes), version: None };
    let theme = themes::create(transaction, &input, by).await?;

    let query = sqlx::query_scalar("select id from sale_sessions where theme_id = $1 order by id").bind(id);
    for id in query.fetch_all(&mut *transaction).await? {
        let original = sale_sessions::get(transaction, id).await?;
        let starts_at = local_time::resolve("starts_on", original.starts_at_local + shift, &zone)?;
        session_at(transaction, &original, theme.id, &original.title, starts_at, by).await?;
    }
    Ok(theme)
}

pub async fn sale_session(
    transaction: &mut PgConnection,
    id: SaleSessionId,
    copy: &SaleSessionCopy,
    by: &str,
) -> Result<SaleSession> {
    let original = sale_sessions::get(transaction, id).await?;
    let title = text::line("title", &copy.title, text::MAX_TITLE_CHARS)?;
    let starts_at = local_time::parse("starts_at", &copy.starts_at, &local_time::zone(&original.time_zone)?)?;
    let id = session_at(transaction, &original, original.theme_id, title, starts_at, by).await?;
    sale_sessions::get(transaction, id).await
}

async fn session_at(
    transaction: &mut PgConnection,
    original: &SaleSession,
    theme: ThemeId,
    title: &str,
    starts_at: doorbuster_api::Time,
    by: &str,
) -> Result<SaleSessionId> {
    let ends_at = starts_at + (original.ends_at - original.starts_at);
    let plan = Plan { title, starts_at, ends_at, pay_within_seconds: original.pay_within_seconds };
    let id = plan.insert(transaction, theme, by).await?;
    entry_terms::copy(transaction, original.id, id).await?;
    listings_under(transaction, Entry::SaleSession(original.id), id, by).await?;
    Ok(id)
}

pub async fn listing(transaction: &mut PgConnection, id: ListingId, into: SaleSessionId, by: &str) -> Result<Listing> {
    let original = listings::get(transaction, id).await?;
    let from = sale_sessions::get(transaction, original.sale_session_id).await?.theme_id;
    let to = sale_sessions::refuse_if_over(transaction, into).await?.theme_id;
    let (from, to) = (themes::get(transaction, from).await?.currency, themes::get(transaction, to).await?.currency);
    if from != to {
        return Err(Error::invalid(
            "sale_session_id",
            format!("its prices are in {to}, and this listing's are in {from}"),
        ));
    }
    let copies = listings_under(transaction, Entry::Listing(id), into, by).await?;
    listings::get(transaction, copies[0]).await
}

async fn listings_under(
    transaction: &mut PgConnection,
    entry: Entry,
    into: SaleSessionId,
    by: &str,
) -> Result<Vec<ListingId>> {
    let query = entry.sql(
        "with originals as (select * from listings where id in ({listings})),
         copies as (
             insert into listings (sale_session_id, product_id, per_buyer_limit, created_by, updated_by)
             select $2, product_id, per_buyer_limit, $3, $3 from originals order by id returning id, product_id),
         their_skus as (
             insert into skus (listing_id, created_by, updated_by,
                               code, barcode, attributes, list_price, sale_price, per_buyer_limit, unlimited, stock)
             select copies.id, $3, $3, code, barcode, attributes, list_price, sale_price, k.per_buyer_limit, unlimited, stock
             from copies join originals using (product_id) join skus k on k.listing_id = originals.id order by k.id)
         select id from copies",
    );
    Ok(sqlx::query_scalar(query).bind(entry.id()).bind(into).bind(by).fetch_all(transaction).await?)
}

pub async fn product(transaction: &mut PgConnection, id: ProductId, by: &str) -> Result<Product> {
    let query = "insert into products (title, description, images, merchant, created_by, updated_by)
                 select title, description, images, merchant, $2, $2 from products where id = $1 returning *";
    sqlx::query_as(query)
        .bind(id)
        .bind(by)
        .fetch_optional(transaction)
        .await?
        .ok_or_else(|| Entry::Product(id).missing())
}
