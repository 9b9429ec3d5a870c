//! The demo: two accounts, one sale that is open and one that is about to be.

mod items;

use chrono::{TimeDelta, Utc};
use doorbuster_api::{
    accounts::{Registration, Role},
    catalog::{Action, NewListing, ProductInput, SaleSessionInput, ThemeInput},
    ids::SkuId,
    shop::Phase,
};

use self::items::{OPEN_NOW, OPEN_SOON};
use super::{
    Services,
    editing::{self, Edit},
};
use crate::{
    catalog::{Entry, image_format::Format, images, listings, products, sale_sessions, themes},
    model::{Error, Result},
};

/// Not a possible user name, so the demo's entries can be told from staff's.
pub const AUTHOR: &str = "the demo";

/// Makes an account unless its name is taken. Gives whether this password signs it in.
pub async fn ensure_account(services: &Services, username: &str, password: &str, role: Role) -> Result<bool> {
    let (username, password) = (username.to_owned(), password.to_owned());
    if services.accounts.find(&username).await?.is_some() {
        let turn = services.accounts.turn(crate::accounts::Line::Staff, &username).await?;
        return Ok(services.accounts.owner_of_password(turn, &username, &password).await?.is_some());
    }
    services.accounts.create(&Registration { username, password, ..Default::default() }, role).await.map(|_| true)
}

/// Publishes the demo's sales unless a sale is open already. Gives a SKU that is on sale.
pub async fn ensure_sale(services: &Services) -> Result<Option<SkuId>> {
    services.catalog.refresh().await?;
    if sku_on_sale(services).is_none() {
        publish(services).await?;
    }
    Ok(sku_on_sale(services))
}

fn sku_on_sale(services: &Services) -> Option<SkuId> {
    let catalog = services.catalog.snapshot();
    let listings = catalog.public_sale_sessions().flat_map(|session| &session.listings);
    let skus = listings.flat_map(|listing| listing.show_stock(Utc::now()).skus);
    skus.filter(|sku| sku.phase == Phase::Open && sku.available != Some(0)).map(|sku| sku.id).min()
}

async fn publish(services: &Services) -> Result<()> {
    let (opened, closes) = (Utc::now() - TimeDelta::minutes(1), Utc::now() + TimeDelta::hours(30));
    let theme = ThemeInput {
        title: "Doorbuster Days".into(),
        starts_on: opened.date_naive(),
        ends_on: closes.date_naive(),
        time_zone: "UTC".into(),
        currency: "USD".parse().map_err(Error::internal)?,
        notes: Some("Made by `doorbuster up --demo`.".into()),
        version: None,
    };
    let mut edit = Edit::of_drafts(services).await?;
    let ledger = &mut *edit.transaction;
    let theme = themes::create(ledger, &theme, AUTHOR).await?.id;
    for (title, starts_at, items) in
        [("Opening deals", opened, OPEN_NOW), ("Second wave", opened + TimeDelta::minutes(6), OPEN_SOON)]
    {
        let (title, starts_at, ends_at) = (title.to_owned(), starts_at.to_rfc3339(), closes.to_rfc3339());
        let session = SaleSessionInput { title, starts_at, ends_at, pay_within_seconds: None, version: None };
        let session = sale_sessions::create(ledger, theme, &session, AUTHOR).await?.id;
        for item in items {
            let picture = services.images.name(Format::Svg, item.picture.as_bytes());
            images::insert(ledger, &picture, item.picture.as_bytes(), AUTHOR).await?;
            let product = ProductInput {
                title: item.title.into(),
                description: Some(item.description.into()),
                images: Some(vec![images::url(&picture)]),
                merchant: Some(item.merchant.into()),
                version: None,
            };
            let product_id = products::create(ledger, &product, AUTHOR).await?.id;
            let listing =
                NewListing { product_id, per_buyer_limit: Some(item.per_buyer_limit), skus: Some(item.skus()) };
            listings::create(ledger, session, &listing, AUTHOR).await?;
        }
    }
    edit.commit(()).await?;
    editing::act(services, Entry::Theme(theme), Action::Publish, AUTHOR).await
}
