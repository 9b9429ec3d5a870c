//! The published catalogue, from the node's memory.

use std::sync::Arc;

use chrono::Utc;
use doorbuster_api::{
    Page,
    ids::{ListingId, SaleSessionId, SkuId, ThemeId},
    integration::ShopSettings,
    shop::{ListingStock, ServerTime, ShopFeatures, ShopListing, ShopSaleSession, ShopSku, ShopTheme},
};
use poem::Request;
use poem_openapi::{
    OpenApi,
    param::{Path, Query},
};

use super::{
    Tag,
    shelf::{Resource, Shelf},
    wire::{
        Answer, Json, bearer,
        cached::{Cached, FOR_A_SECOND, Tagged},
        codes,
        json::{self, JSON},
        paging,
    },
};
use crate::{model::Result, workflows::Services};

const READ: u64 = codes![NotFound];
const LIST: u64 = codes![Invalid];

pub struct Shop {
    pub services: Arc<Services>,
    pub shelf: Shelf,
}

impl Shop {
    fn show<T>(&self, request: &Request, resource: Resource) -> Result<Cached<T>> {
        Ok(self.shelf.show(resource, request.headers(), bearer::caller(request).ok())?.into())
    }
}

#[OpenApi(prefix_path = "/v1", tag = "Tag::Shop")]
impl Shop {
    /// The server's clock, for countdowns
    ///
    /// It is never cached.
    #[oai(path = "/time", method = "get", operation_id = "time")]
    async fn time(&self) -> Answer<Json<ServerTime>, 0> {
        Ok(Json(ServerTime { now: Utc::now() }))
    }

    /// How buyers sign in and pay here
    #[oai(path = "/features", method = "get", operation_id = "shop_features")]
    async fn features(&self, request: &Request) -> Answer<Cached<ShopFeatures>, 0> {
        let settings = &self.services.settings;
        let registration = settings.registration && self.services.limits.switches().registration;
        let ShopSettings { sign_in_url, origins, .. } = ShopSettings::clone(&self.services.shop.settings());
        let features =
            ShopFeatures { registration, sandbox_payment: settings.demo, sign_in_url, shop_origins: origins };
        Ok(Tagged::new(json::encode(&features)).answer(request.headers(), JSON, FOR_A_SECOND).into())
    }

    /// A theme that has a published sale session
    #[oai(path = "/themes/:id", method = "get", operation_id = "shop_theme")]
    async fn theme(&self, request: &Request, id: Path<ThemeId>) -> Answer<Cached<ShopTheme>, READ> {
        Ok(self.show(request, Resource::Theme(id.0))?)
    }

    /// Sale sessions
    ///
    /// First those that have not ended, earliest first; then those of the last 30 days, latest first.
    #[oai(path = "/sale-sessions", method = "get", operation_id = "shop_sale_sessions")]
    async fn sale_sessions(
        &self,
        request: &Request,
        cursor: Query<Option<String>>,
        limit: Query<Option<u32>>,
    ) -> Answer<Cached<Page<ShopSaleSession>>, LIST> {
        Ok(self.show(request, Resource::SaleSessions(paging(cursor, limit)?))?)
    }

    /// A sale session
    #[oai(path = "/sale-sessions/:id", method = "get", operation_id = "shop_sale_session")]
    async fn sale_session(&self, request: &Request, id: Path<SaleSessionId>) -> Answer<Cached<ShopSaleSession>, READ> {
        Ok(self.show(request, Resource::SaleSession(id.0))?)
    }

    /// A sale session's listings, with their SKUs and stock
    #[oai(path = "/sale-sessions/:id/listings", method = "get", operation_id = "shop_listings")]
    async fn listings(
        &self,
        request: &Request,
        id: Path<SaleSessionId>,
        cursor: Query<Option<String>>,
        limit: Query<Option<u32>>,
    ) -> Answer<Cached<Page<ShopListing>>, { READ | LIST }> {
        Ok(self.show(request, Resource::Listings(id.0, paging(cursor, limit)?))?)
    }

    /// A listing, with its SKUs and stock
    #[oai(path = "/listings/:id", method = "get", operation_id = "shop_listing")]
    async fn listing(&self, request: &Request, id: Path<ListingId>) -> Answer<Cached<ShopListing>, READ> {
        Ok(self.show(request, Resource::Listing(id.0))?)
    }

    /// A listing's stock
    #[oai(path = "/listings/:id/stock", method = "get", operation_id = "shop_stock")]
    async fn stock(&self, request: &Request, id: Path<ListingId>) -> Answer<Cached<ListingStock>, READ> {
        Ok(self.show(request, Resource::Stock(id.0))?)
    }

    /// A SKU
    #[oai(path = "/skus/:id", method = "get", operation_id = "shop_sku")]
    async fn sku(&self, request: &Request, id: Path<SkuId>) -> Answer<Cached<ShopSku>, READ> {
        Ok(self.show(request, Resource::Sku(id.0))?)
    }
}
