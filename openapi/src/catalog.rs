//! The catalogue as staff see and edit it.

use std::collections::BTreeMap;

use chrono::{NaiveDate, NaiveDateTime};
use macro_rules_attribute::apply;

use crate::{
    Time, answer,
    ids::{ListingId, ProductId, SaleSessionId, SkuId, ThemeId},
    input,
    money::Currency,
    row, word,
};

/// The largest picture that can be uploaded. A 200-megapixel phone camera stays below it.
pub const MAX_IMAGE_BYTES: usize = 64 * 1024 * 1024;
/// Of one product.
pub const MAX_IMAGES: usize = 20;
/// Keeps a gate script's one write under the 8,000 values that Lua can unpack.
pub const MAX_SKUS_PER_LISTING: usize = 2_000;

/// What staff last did to an entry. A SKU sells only while it and everything above it is `published`.
#[apply(word!)]
#[cfg_attr(feature = "server", derive(sqlx::Type), sqlx(type_name = "catalog_state", rename_all = "snake_case"))]
pub enum State {
    Draft,
    Published,
    Paused,
    Ended,
}

/// `publish` also publishes the drafts below an entry. `end` ends everything below it, for good.
#[apply(word!)]
pub enum Action {
    Publish,
    Pause,
    Resume,
    End,
}

/// Who made an entry and who last changed it.
#[apply(row!)]
pub struct Record {
    pub state: State,
    /// Grows with each edit. Send it back with an edit to be told of a conflict.
    pub version: i32,
    pub created_by: String,
    pub created_at: Time,
    pub updated_by: String,
    pub updated_at: Time,
}

/// A campaign, such as "New Year".
#[apply(row!)]
pub struct Theme {
    pub id: ThemeId,
    pub title: String,
    pub starts_on: NaiveDate,
    pub ends_on: NaiveDate,
    pub time_zone: String,
    pub currency: Currency,
    pub notes: String,
    #[serde(flatten)]
    #[cfg_attr(feature = "server", oai(flatten), sqlx(flatten))]
    pub record: Record,
}

#[apply(input!)]
pub struct ThemeInput {
    /// Up to 200 characters.
    pub title: String,
    /// The first day, in the theme's zone.
    pub starts_on: NaiveDate,
    /// The last day, in the theme's zone.
    pub ends_on: NaiveDate,
    /// An IANA zone, such as `Asia/Shanghai`.
    pub time_zone: String,
    /// An ISO 4217 code. It is fixed once the theme is published.
    pub currency: Currency,
    /// For staff only. Up to 10,000 characters.
    pub notes: Option<String>,
    /// In an edit: the version that was read. If it is no longer current, nothing changes.
    pub version: Option<i32>,
}

#[apply(input!)]
pub struct ThemeCopy {
    pub title: String,
    /// The copy's first day. Its sale sessions move by the same number of days and keep their local times.
    pub starts_on: NaiveDate,
}

/// A time window in a theme.
#[apply(row!)]
pub struct SaleSession {
    pub id: SaleSessionId,
    pub theme_id: ThemeId,
    pub title: String,
    pub starts_at: Time,
    pub ends_at: Time,
    /// The theme's zone, in which the two local times are given.
    pub time_zone: String,
    #[cfg_attr(feature = "server", sqlx(skip))]
    pub starts_at_local: NaiveDateTime,
    #[cfg_attr(feature = "server", sqlx(skip))]
    pub ends_at_local: NaiveDateTime,
    pub pay_within_seconds: i32,
    pub listing_count: i64,
    #[serde(flatten)]
    #[cfg_attr(feature = "server", oai(flatten), sqlx(flatten))]
    pub record: Record,
}

#[apply(input!)]
pub struct SaleSessionInput {
    /// Up to 200 characters.
    pub title: String,
    /// RFC 3339, or a local time in the theme's zone such as `2030-01-05 10:00`. It is fixed once the sale has opened.
    pub starts_at: String,
    /// Written like `starts_at`.
    pub ends_at: String,
    /// Time to pay, from 10 seconds to 7 days. The default is 900.
    pub pay_within_seconds: Option<i32>,
    /// In an edit: the version that was read. If it is no longer current, nothing changes.
    pub version: Option<i32>,
}

#[apply(input!)]
pub struct SaleSessionCopy {
    pub title: String,
    /// RFC 3339, or a local time in the theme's zone. The copy is as long as the original.
    pub starts_at: String,
}

/// How far the gates of a sale session are built.
#[apply(answer!)]
pub struct WarmUp {
    /// When its gates are built. A listing that is published later gets its gate at once.
    pub due_at: Time,
    /// Its published and paused listings.
    pub listings: i64,
    /// Those of them that have a gate.
    pub warm: i64,
}

/// What stands between a draft and going live.
#[apply(answer!)]
pub struct Blockers {
    /// Empty if it can be published.
    pub blockers: Vec<Blocker>,
}

#[apply(word!)]
pub enum BlockerKind {
    NoSaleSessions,
    AlreadyOver,
    OutsideThemeDates,
    NoListings,
    NoSkus,
    ProductWithdrawn,
}

#[apply(answer!)]
pub struct Blocker {
    pub kind: BlockerKind,
    /// The title of the entry at fault.
    pub title: String,
    pub sale_session_id: Option<SaleSessionId>,
    pub listing_id: Option<ListingId>,
}

/// A thing to sell, reused across sale sessions. Pausing or ending it does so in every listing.
#[apply(row!)]
pub struct Product {
    pub id: ProductId,
    pub title: String,
    pub description: String,
    pub images: Vec<String>,
    pub merchant: String,
    #[serde(flatten)]
    #[cfg_attr(feature = "server", oai(flatten), sqlx(flatten))]
    pub record: Record,
}

#[apply(input!)]
#[derive(Default)]
pub struct ProductInput {
    /// Up to 200 characters.
    pub title: String,
    /// Up to 10,000 characters.
    pub description: Option<String>,
    /// Up to 20 `http(s)` URLs or absolute paths. The first is the main picture.
    pub images: Option<Vec<String>>,
    pub merchant: Option<String>,
    /// In an edit: the version that was read. If it is no longer current, nothing changes.
    pub version: Option<i32>,
}

/// A stored picture.
#[apply(answer!)]
pub struct Image {
    /// An absolute path that every node serves, for a product's `images`. The same content gives the same path.
    pub url: String,
    pub content_type: String,
}

/// An entry in the list of uploaded images.
#[apply(answer!)]
pub struct StoredImage {
    /// The last segment of `url`.
    pub name: String,
    pub url: String,
    pub created_by: String,
    pub created_at: Time,
}

/// One product on offer in one sale session.
#[apply(row!)]
pub struct Listing {
    pub id: ListingId,
    pub sale_session_id: SaleSessionId,
    pub product_id: ProductId,
    /// The product's title.
    pub title: String,
    /// The product's main picture.
    pub image: Option<String>,
    /// A paused or ended product does not sell, whatever the state of its listing.
    pub product_state: State,
    /// Units that one buyer may have, across all SKUs.
    pub per_buyer_limit: i32,
    pub sku_count: i64,
    /// The lowest sale price of its SKUs, in minor units. Absent if it has none.
    pub lowest_price: Option<i64>,
    pub highest_price: Option<i64>,
    /// The available units of its SKUs. Absent if the stock of any is unlimited.
    pub available: Option<i64>,
    /// Whether warm-up has built its gate.
    pub warm: bool,
    #[serde(flatten)]
    #[cfg_attr(feature = "server", oai(flatten), sqlx(flatten))]
    pub record: Record,
}

#[apply(input!)]
pub struct NewListing {
    pub product_id: ProductId,
    /// 1 to 1,000. The default is 1.
    pub per_buyer_limit: Option<i32>,
    /// Up to 2,000 SKUs to create with the listing, all or none.
    pub skus: Option<Vec<NewSku>>,
}

#[apply(input!)]
pub struct ListingEdit {
    /// 1 to 1,000. Lowering it leaves existing orders alone.
    pub per_buyer_limit: i32,
    /// The version that was read. If it is no longer current, nothing changes.
    pub version: Option<i32>,
}

#[apply(input!)]
pub struct ListingCopy {
    /// Where the copy goes.
    pub sale_session_id: SaleSessionId,
}

/// A variant of a listing. Prices are in the minor unit of the theme's currency.
#[apply(row!)]
pub struct Sku {
    pub id: SkuId,
    pub listing_id: ListingId,
    pub code: String,
    pub barcode: Option<String>,
    #[cfg_attr(feature = "server", sqlx(json))]
    pub attributes: BTreeMap<String, String>,
    pub list_price: i64,
    pub sale_price: i64,
    pub per_buyer_limit: Option<i32>,
    pub unlimited: bool,
    /// Every unit put on sale: `available + unpaid + sold`. It means nothing while `unlimited`.
    pub stock: i64,
    /// Absent while `unlimited`.
    pub available: Option<i64>,
    /// Units held by unpaid orders.
    pub unpaid: i64,
    /// Units that were paid for.
    pub sold: i64,
    #[serde(flatten)]
    #[cfg_attr(feature = "server", oai(flatten), sqlx(flatten))]
    pub record: Record,
}

#[apply(input!)]
#[derive(Default)]
pub struct NewSku {
    /// Up to 64 characters, unique in the listing.
    pub code: String,
    pub barcode: Option<String>,
    /// Up to 20, such as size and colour.
    pub attributes: Option<BTreeMap<String, String>>,
    /// In minor units. The default is the sale price.
    pub list_price: Option<i64>,
    /// In minor units, up to 10^12.
    pub sale_price: i64,
    /// Units of this SKU that one buyer may have. The listing's limit applies as well.
    pub per_buyer_limit: Option<i32>,
    /// Sell without counting stock.
    pub unlimited: Option<bool>,
    /// Up to 10^9. Needed unless `unlimited`.
    pub stock: Option<i64>,
}

/// Replaces everything about a SKU except its stock, which changes only by a signed amount.
#[apply(input!)]
#[derive(Default)]
pub struct SkuEdit {
    pub code: String,
    pub barcode: Option<String>,
    pub attributes: Option<BTreeMap<String, String>>,
    pub list_price: Option<i64>,
    pub sale_price: i64,
    pub per_buyer_limit: Option<i32>,
    /// Left out, it stays as it is. Turning it off leaves no unit available until a restock.
    pub unlimited: Option<bool>,
    /// The version that was read. If it is no longer current, nothing changes.
    pub version: Option<i32>,
}

#[apply(input!)]
pub struct StockChange {
    /// Units to add, or to withdraw if negative. Only available units can be withdrawn.
    pub by: i64,
}
