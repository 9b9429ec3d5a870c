//! The published catalogue as answers, each rendered once for all who ask.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use bytes::Bytes;
use chrono::Utc;
use doorbuster_api::{
    ids::{ListingId, SaleSessionId, SkuId, ThemeId},
    limits::RouteGroup,
    problem::Code,
    shop::Phase,
};
use moka::sync::Cache;
use poem::{
    Response,
    http::{HeaderMap, Method, request::Parts},
};

use super::{
    front::{self, Connection},
    wire::{
        cached::{FOR_A_SECOND, Tagged},
        json::{self, JSON},
    },
};
use crate::{
    accounts::Caller,
    catalog::views::Snapshot,
    model::{Result, paging::Paging},
    workflows::Services,
};

/// An answer depends on the clock as well as on the catalogue, so it is rendered anew this often.
const RENDERED_FOR: Duration = Duration::from_millis(100);
const MAX_RENDERED_BYTES: u64 = 64 * 1024 * 1024;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Resource {
    Theme(ThemeId),
    SaleSessions(Paging<SaleSessionId>),
    SaleSession(SaleSessionId),
    Listings(SaleSessionId, Paging<ListingId>),
    Listing(ListingId),
    Stock(ListingId),
    Sku(SkuId),
}

impl Resource {
    /// What a plain request, with no query, reads.
    pub fn asked_in(head: &Parts) -> Option<Self> {
        let is_plain = head.method == Method::GET && head.uri.query().is_none();
        let mut parts = head.uri.path().strip_prefix("/v1/").filter(|_| is_plain)?.splitn(3, '/');
        Some(match (parts.next()?, parts.next(), parts.next()) {
            ("listings", Some(id), Some("stock")) => Self::Stock(id.parse().ok()?),
            ("listings", Some(id), None) => Self::Listing(id.parse().ok()?),
            ("skus", Some(id), None) => Self::Sku(id.parse().ok()?),
            ("themes", Some(id), None) => Self::Theme(id.parse().ok()?),
            ("sale-sessions", None, _) => Self::SaleSessions(Paging::new(None, None).ok()?),
            ("sale-sessions", Some(id), None) => Self::SaleSession(id.parse().ok()?),
            ("sale-sessions", Some(id), Some("listings")) => {
                Self::Listings(id.parse().ok()?, Paging::new(None, None).ok()?)
            }
            _ => return None,
        })
    }

    fn render(self, catalog: &Snapshot) -> Option<Bytes> {
        let now = Utc::now();
        let session = |id| catalog.sale_sessions.get(&id).filter(|session| !session.rehearsal);
        let listing = |id| catalog.listings.get(&id).filter(|listing| listing.rehearsal_id.is_none());
        Some(match self {
            Self::Theme(id) => {
                json::encode(&catalog.public_sale_sessions().find(|session| session.theme_id == id)?.theme())
            }
            Self::SaleSessions(paging) => {
                let mut sessions: Vec<_> = catalog.public_sale_sessions().collect();
                sessions.sort_by_key(|session| {
                    let ended =
                        (session.window.phase(now) == Phase::Ended).then_some(Reverse(session.window.starts_at));
                    (ended, session.window.starts_at, session.id)
                });
                let start = paging.after.map_or(0, |after| {
                    sessions.iter().position(|session| session.id == after).map_or(usize::MAX, |at| at + 1)
                });
                let shown = sessions.into_iter().skip(start).map(|session| session.show(now));
                json::encode(&paging.page(shown, |session| session.id))
            }
            Self::SaleSession(id) => json::encode(&session(id)?.show(now)),
            Self::Listings(id, paging) => {
                let listings = session(id)?.listings.iter().filter(|listing| Some(listing.id) > paging.after);
                json::encode(&paging.page(listings.map(|listing| listing.show(now)), |listing| listing.id))
            }
            Self::Listing(id) => json::encode(&listing(id)?.show(now)),
            Self::Stock(id) => json::encode(&listing(id)?.show_stock(now)),
            Self::Sku(id) => {
                let (listing, place) = catalog.skus.get(&id).filter(|(listing, _)| listing.rehearsal_id.is_none())?;
                json::encode(&listing.show_sku(&listing.skus[*place], now))
            }
        })
    }
}

#[derive(Clone)]
pub struct Shelf {
    services: Arc<Services>,
    /// By the catalogue's generation. With each answer, its size.
    rendered: Cache<(u64, Resource), (Tagged, u32), foldhash::fast::RandomState>,
}

impl Shelf {
    pub fn new(services: &Arc<Services>) -> Self {
        let rendered = Cache::builder().time_to_live(RENDERED_FOR).max_capacity(MAX_RENDERED_BYTES);
        let rendered = rendered.weigher(|_, (_, size): &(Tagged, u32)| *size).build_with_hasher(Default::default());
        Self { services: services.clone(), rendered }
    }

    /// The catalogue's operations without poem's router and extractors: every buyer polls them.
    pub fn answer(&self, resource: Resource, head: &Parts, connection: Connection) -> Response {
        let services = &*self.services;
        let (mut visit, caller) = front::meet(services, connection.peer, &head.headers);
        let answer = (|| {
            services.limits.admit(&mut visit, RouteGroup::Browsing)?;
            services.limits.charge_here(&mut visit, RouteGroup::Browsing, front::keys_in(services, head.uri.path()))?;
            self.show(resource, &head.headers, caller.ok())
        })();
        front::see_off(services, &visit, answer)
    }

    pub fn show(&self, resource: Resource, headers: &HeaderMap, caller: Option<Caller>) -> Result<Response> {
        let catalog = &self.services.catalog;
        // A rehearsal's own buyers may see its stock, which is how a rush learns that a node is ready.
        if let (Resource::Stock(id), Some(rehearsal)) = (resource, caller.and_then(|caller| caller.rehearsal))
            && let Some(listing) = catalog.snapshot().listings.get(&id)
            && listing.rehearsal_id == Some(rehearsal)
        {
            return Ok(Tagged::new(json::encode(&listing.show_stock(Utc::now()))).answer(headers, JSON, "no-store"));
        }
        let rendered = self.rendered.optionally_get_with((catalog.generation(), resource), || {
            let body = resource.render(&catalog.snapshot())?;
            Some((Tagged::new(body.clone()), body.len() as u32))
        });
        Ok(rendered.ok_or(Code::NotFound)?.0.answer(headers, JSON, FOR_A_SECOND))
    }
}
