//! Products in the ledger.

use doorbuster_api::{
    Page,
    catalog::{MAX_IMAGES, Product, ProductInput},
    ids::ProductId,
};
use sqlx::{PgConnection, PgPool};

use super::Entry;
use crate::{
    infra::database::Query,
    model::{Error, Result, paging::Paging, text},
};

pub async fn get(ledger: &mut PgConnection, id: ProductId) -> Result<Product> {
    let product = sqlx::query_as("select * from products where id = $1").bind(id).fetch_optional(ledger).await?;
    product.ok_or_else(|| Entry::Product(id).missing())
}

/// Newest first, without those of rehearsals.
pub async fn list(ledger: &PgPool, search: Option<&str>, paging: Paging<ProductId>) -> Result<Page<Product>> {
    let query = "select * from products
                 where not rehearsal and ($1::bigint is null or id < $1) and has_words(title || ' ' || merchant, $3)
                 order by id desc limit $2";
    let query = sqlx::query_as(query).bind(paging.after).bind(paging.rows()).bind(text::search_words(search)?);
    let products = query.fetch_all(ledger).await?;
    Ok(paging.page(products, |product: &Product| product.id))
}

pub async fn create(transaction: &mut PgConnection, input: &ProductInput, by: &str) -> Result<Product> {
    let query = "insert into products (title, description, images, merchant, created_by, updated_by)
                 values ($1, $2, $3, $4, $5, $5) returning *";
    Ok(checked(query, input)?.bind(by).fetch_one(transaction).await?)
}

pub async fn edit(transaction: &mut PgConnection, id: ProductId, input: &ProductInput, by: &str) -> Result<Product> {
    Entry::Product(id).record_edit(transaction, input.version, by).await?;
    let query =
        "update products set (title, description, images, merchant) = ($1, $2, $3, $4) where id = $5 returning *";
    Ok(checked(query, input)?.bind(id).fetch_one(transaction).await?)
}

/// Removes from every product the image URLs that contain `path`, with or without a host.
pub(super) async fn remove_image(transaction: &mut PgConnection, path: &str, by: &str) -> Result<()> {
    let query = "update products set images = array(
                     select url from unnest(images) with ordinality as image (url, index)
                     where strpos(url, $1) = 0 order by index)
                 where strpos(images::text, $1) > 0 returning id";
    for id in sqlx::query_scalar(query).bind(path).fetch_all(&mut *transaction).await? {
        Entry::Product(id).record_edit(transaction, None, by).await?;
        Entry::Product(id).announce(transaction).await?;
    }
    Ok(())
}

/// Checks the input and binds it to `$1` to `$4`.
fn checked<'a>(query: &'static str, input: &'a ProductInput) -> Result<Query<'a, Product>> {
    let images = input.images.as_deref().unwrap_or_default();
    if images.len() > MAX_IMAGES {
        return Err(Error::invalid("images", format!("must be at most {MAX_IMAGES}")));
    }
    let images: Vec<&str> =
        images.iter().enumerate().map(|(index, url)| image(&format!("images[{index}]"), url)).collect::<Result<_>>()?;
    Ok(sqlx::query_as(query)
        .bind(text::line("title", &input.title, text::MAX_TITLE_CHARS)?)
        .bind(text::prose("description", input.description.as_deref(), text::MAX_PROSE_CHARS)?)
        .bind(images)
        .bind(text::optional_line("merchant", input.merchant.as_deref(), text::MAX_TITLE_CHARS)?.unwrap_or_default()))
}

/// Apps put these in `src` attributes, where a `javascript:` URL would not stay text.
fn image<'a>(field: &str, typed: &'a str) -> Result<&'a str> {
    let typed = text::line(field, typed, text::MAX_URL_CHARS)?;
    if text::web_url(field, typed).is_ok() || typed.starts_with('/') {
        Ok(typed)
    } else {
        Err(Error::invalid(field, "must be an http(s) URL or start with /"))
    }
}
