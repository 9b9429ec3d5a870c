//! The published catalogue as a node holds it, and as buyers are shown it.

use std::{collections::BTreeMap, sync::Arc};

use chrono::NaiveDate;
use doorbuster_api::{
    Time,
    catalog::State,
    entry::EntryTerms,
    ids::{AccountId, ListingId, ProductId, SaleSessionId, SkuId, ThemeId},
    lines::LineSettings,
    money::Currency,
    problem::Code,
    shop::{ListingStock, Phase, ShopListing, ShopSaleSession, ShopSku, ShopTheme, SkuStock},
};
use foldhash::HashMap;
use parking_lot::RwLock;
use roaring::RoaringTreemap;

#[derive(Default)]
pub struct Snapshot {
    pub sale_sessions: HashMap<SaleSessionId, Arc<SaleSessionView>>,
    pub listings: HashMap<ListingId, Arc<ListingView>>,
    /// Each SKU's listing, and its place there.
    pub skus: HashMap<SkuId, (Arc<ListingView>, usize)>,
}

impl Snapshot {
    pub(super) fn new(sale_sessions: HashMap<SaleSessionId, Arc<SaleSessionView>>) -> Self {
        let all = sale_sessions.values().flat_map(|session| &session.listings);
        let listings = all.clone().map(|listing| (listing.id, listing.clone())).collect();
        let skus = all
            .flat_map(|listing| listing.skus.iter().enumerate().map(|(place, sku)| (sku.id, (listing.clone(), place))));
        Self { skus: skus.collect(), listings, sale_sessions }
    }

    /// What real buyers may see.
    pub fn public_sale_sessions(&self) -> impl Iterator<Item = &Arc<SaleSessionView>> {
        self.sale_sessions.values().filter(|session| !session.rehearsal)
    }
}

#[derive(sqlx::FromRow)]
pub struct SaleSessionView {
    pub id: SaleSessionId,
    pub revision: i64,
    pub rehearsal: bool,
    pub theme_id: ThemeId,
    theme_title: String,
    starts_on: NaiveDate,
    ends_on: NaiveDate,
    time_zone: String,
    currency: Currency,
    title: String,
    pay_within_seconds: i32,
    #[sqlx(flatten)]
    pub(super) entry: EntryTerms,
    pub(super) invitations_revision: i64,
    /// Loaded only if the sale is for invited buyers.
    #[sqlx(skip)]
    pub(super) invited: Option<Arc<RoaringTreemap>>,
    #[sqlx(flatten)]
    pub window: Window,
    /// By id.
    #[sqlx(skip)]
    pub listings: Vec<Arc<ListingView>>,
}

#[derive(sqlx::FromRow)]
pub struct ListingView {
    pub id: ListingId,
    pub sale_session_id: SaleSessionId,
    /// The theme, if it is a rehearsal.
    pub rehearsal_id: Option<ThemeId>,
    product_id: ProductId,
    pub title: String,
    description: String,
    images: Vec<String>,
    merchant: String,
    pub currency: Currency,
    per_buyer_limit: i32,
    #[sqlx(flatten)]
    pub entry: EntryTerms,
    #[sqlx(flatten)]
    pub line: LineSettings,
    #[sqlx(skip)]
    pub(super) invited: Option<Arc<RoaringTreemap>>,
    #[sqlx(flatten)]
    pub window: Window,
    /// By id.
    #[sqlx(skip)]
    pub skus: Vec<SkuView>,
    #[sqlx(skip)]
    pub(super) progress: RwLock<Progress>,
}

#[derive(sqlx::FromRow)]
pub struct SkuView {
    pub id: SkuId,
    pub listing_id: ListingId,
    pub code: String,
    #[sqlx(json)]
    attributes: BTreeMap<String, String>,
    list_price: i64,
    sale_price: i64,
    per_buyer_limit: Option<i32>,
    state: State,
    /// `None` if the stock is unlimited.
    #[sqlx(skip)]
    pub(super) available: RwLock<Option<i64>>,
}

/// How far a listing's sale has come. Its available units change only with this, or with a reload.
#[derive(Clone, Copy, Debug, Default, PartialEq, sqlx::FromRow)]
pub struct Progress {
    pub epoch: i32,
    pub stored: i32,
    pub retired: bool,
    last_change: i64,
}

#[derive(Clone, Copy, sqlx::FromRow)]
pub struct Window {
    pub starts_at: Time,
    pub ends_at: Time,
    state: State,
}

impl Window {
    pub fn refuse_unless_open(&self, now: Time) -> Result<(), Code> {
        match self.phase(now) {
            Phase::Upcoming => Err(Code::NotStarted),
            Phase::Paused => Err(Code::Paused),
            Phase::Ended => Err(Code::Ended),
            Phase::Open => Ok(()),
        }
    }

    /// By this node's clock. Once there is a gate, it alone decides who may buy.
    pub fn phase(&self, now: Time) -> Phase {
        match self.state {
            State::Ended => Phase::Ended,
            _ if now >= self.ends_at => Phase::Ended,
            State::Draft | State::Paused => Phase::Paused,
            State::Published if now < self.starts_at => Phase::Upcoming,
            State::Published => Phase::Open,
        }
    }
}

impl SaleSessionView {
    pub fn theme(&self) -> ShopTheme {
        ShopTheme {
            id: self.theme_id,
            title: self.theme_title.clone(),
            starts_on: self.starts_on,
            ends_on: self.ends_on,
            time_zone: self.time_zone.clone(),
            currency: self.currency,
        }
    }

    pub fn show(&self, now: Time) -> ShopSaleSession {
        ShopSaleSession {
            id: self.id,
            theme: self.theme(),
            title: self.title.clone(),
            starts_at: self.window.starts_at,
            ends_at: self.window.ends_at,
            pay_within_seconds: self.pay_within_seconds,
            entry: self.entry,
            phase: self.window.phase(now),
        }
    }
}

impl SkuView {
    /// By the ledger, up to half a second ago.
    pub fn has_units(&self) -> bool {
        *self.available.read() != Some(0)
    }
}

impl ListingView {
    /// Whether an account that was made at `created_ms` is eligible.
    pub fn is_open_to(&self, account: AccountId, created_ms: i64, level: i32) -> bool {
        level >= self.entry.min_level
            && self.entry.accounts_before.is_none_or(|cutoff| created_ms < cutoff.timestamp_millis())
            && self.invited.as_ref().is_none_or(|invited| invited.contains(account.0 as u64))
    }

    /// Paused also while all that is left is in SKUs that are paused.
    pub fn phase_of_stock(&self, now: Time) -> Phase {
        let has_units = |state| self.skus.iter().any(|sku| sku.state == state && sku.has_units());
        match self.window.phase(now) {
            Phase::Open if !has_units(State::Published) && has_units(State::Paused) => Phase::Paused,
            phase => phase,
        }
    }

    pub fn progress(&self) -> Progress {
        *self.progress.read()
    }

    pub fn show(&self, now: Time) -> ShopListing {
        ShopListing {
            id: self.id,
            sale_session_id: self.sale_session_id,
            product_id: self.product_id,
            title: self.title.clone(),
            description: self.description.clone(),
            images: self.images.clone(),
            merchant: self.merchant.clone(),
            currency: self.currency,
            per_buyer_limit: self.per_buyer_limit,
            entry: self.entry,
            phase: self.window.phase(now),
            skus: self.skus.iter().map(|sku| self.show_sku(sku, now)).collect(),
        }
    }

    pub fn show_sku(&self, sku: &SkuView, now: Time) -> ShopSku {
        let SkuStock { id, phase, available } = self.stock_of(sku, now);
        ShopSku {
            id,
            listing_id: self.id,
            code: sku.code.clone(),
            attributes: sku.attributes.clone(),
            list_price: sku.list_price,
            sale_price: sku.sale_price,
            per_buyer_limit: sku.per_buyer_limit,
            phase,
            available,
        }
    }

    pub fn show_stock(&self, now: Time) -> ListingStock {
        ListingStock {
            phase: self.window.phase(now),
            skus: self.skus.iter().map(|sku| self.stock_of(sku, now)).collect(),
        }
    }

    fn stock_of(&self, sku: &SkuView, now: Time) -> SkuStock {
        let window = Window { state: self.window.state.max(sku.state), ..self.window };
        SkuStock { id: sku.id, phase: window.phase(now), available: *sku.available.read() }
    }
}
