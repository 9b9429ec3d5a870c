//! The HTTP API. Handlers are thin: parse, call, answer.

mod admin;
mod allowed_methods;
mod auth;
mod commit_marking;
mod cors;
mod entry;
mod failures;
mod front;
mod health;
mod images;
mod integration;
mod limiter;
mod lines;
mod locks;
mod orders;
mod pages;
mod profile;
mod purchase;
mod request_id;
mod shelf;
mod shop;
mod site;
mod spec;
mod staff_session;
mod wire;

use std::sync::Arc;

use poem::Route;
use poem_openapi::{LicenseObject, OpenApi, OpenApiService, Tags};

use self::{
    failures::Failures, limiter::Limiter, lines::WaitingRoom, purchase::Buy, shelf::Shelf, wire::body::BodyReader,
};
pub use self::{front::Connection, site::Site};
use crate::{
    queue::Publisher,
    workflows::{
        Services, live::Live, metrics::Metrics, purchase::Purchases, readiness::Readiness, rehearsing::Rehearser,
    },
};

#[derive(Tags)]
enum Tag {
    /// Accounts and tokens.
    #[oai(rename = "Sign-in")]
    SignIn,
    /// The published catalogue. It needs no token, comes from the node's memory, and a CDN may cache it.
    Shop,
    /// Buying, and a buyer's own orders.
    Buying,
    /// Lines, for sale sessions in the entry mode `queue`.
    #[oai(rename = "Waiting room")]
    WaitingRoom,
    /// The signed-in account's profile, points, password and saved addresses.
    Profile,
    /// For the shop's servers, with an API key: its customers, payments and shipments.
    Integration,
    /// Named locks for the shop's other services. They need an API key with the scope `locks`.
    Locks,
    /// Rate limits and bans for the shop's other services, with an API key.
    Limiter,
    #[oai(rename = "Admin: live figures and rehearsals")]
    Live,
    #[oai(rename = "Admin: themes")]
    Themes,
    #[oai(rename = "Admin: sale sessions")]
    SaleSessions,
    #[oai(rename = "Admin: products")]
    Products,
    #[oai(rename = "Admin: listings")]
    Listings,
    #[oai(rename = "Admin: SKUs")]
    Skus,
    #[oai(rename = "Admin: orders")]
    Orders,
    #[oai(rename = "Admin: buyers")]
    Buyers,
    #[oai(rename = "Admin: API keys, locks and jobs")]
    KeysAndLocks,
    #[oai(rename = "Admin: reports")]
    Reports,
    #[oai(rename = "Admin: rules, bans and switches")]
    Protection,
    #[oai(rename = "Admin: dead letters")]
    DeadLetters,
    #[oai(rename = "Admin: restores")]
    Restore,
    #[oai(rename = "Admin: imports and exports")]
    Files,
    #[oai(rename = "Admin: staff and the audit log")]
    Staff,
    #[oai(rename = "Admin: the shop and webhooks")]
    ShopAndWebhooks,
}

const DESCRIPTION: &str = "Flash sales: far more buyers than units, all in the same second.

Ids are strings, times are RFC 3339, and money is an integer in the currency's minor unit. Lists are paged: \
send `next_cursor` back as `cursor`. Errors are RFC 9457 problems with a stable `code`. \
Every 429 and 503 has `Retry-After`. Where a rate limit applies, answers carry `RateLimit-Policy` and `RateLimit`. \
Every answer has `X-Request-Id`, by which the log line of a 5xx is found.";

/// Whom a listener is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// A node's only listener.
    Everyone,
    /// The public one of two. It has no console, admin API or metrics, and staff cannot sign in.
    Buyers,
    /// The other one, which has all of the public one's too.
    Staff,
    /// A worker's, which has only the probes and the metrics.
    Monitors,
}

/// What a node's listeners share.
pub struct Parts {
    services: Arc<Services>,
    live: Arc<Live>,
    rehearser: Arc<Rehearser>,
    readiness: Arc<Readiness>,
    metrics: Arc<Metrics>,
    failures: Arc<Failures>,
    body_reader: BodyReader,
    buy: Buy,
    shelf: Shelf,
    limiter: Limiter,
    waiting_room: WaitingRoom,
}

impl Parts {
    pub fn new(
        services: &Arc<Services>,
        publisher: &Arc<Publisher>,
        live: &Arc<Live>,
        rehearser: &Arc<Rehearser>,
        readiness: &Arc<Readiness>,
        metrics: Arc<Metrics>,
    ) -> Self {
        Self {
            services: services.clone(),
            live: live.clone(),
            rehearser: rehearser.clone(),
            readiness: readiness.clone(),
            failures: Arc::new(Failures::new(metrics.clone())),
            metrics,
            body_reader: BodyReader::new(services),
            buy: Buy::new(services, Purchases::new(services.clone(), publisher.clone())),
            shelf: Shelf::new(services),
            limiter: Limiter::new(services),
            waiting_room: WaitingRoom::new(services),
        }
    }

    /// What is not for an audience is not in its router, so no spelling of a path reaches it.
    fn routes(&self, audience: Audience) -> Route {
        let (services, routes) = (&self.services, health::routes(self, audience));
        let admits_staff = audience != Audience::Buyers;
        let public = (
            auth::Auth { services: services.clone(), admits_staff },
            shop::Shop { services: services.clone(), shelf: self.shelf.clone() },
            entry::Entry(services.clone()),
            self.waiting_room.clone(),
            self.buy.clone(),
            self.limiter.clone(),
            orders::MyOrders(services.clone()),
            images::Images(services.clone()),
            locks::Locks(services.clone()),
            profile::Profiles(services.clone()),
            integration::Integration(services.clone()),
        );
        match audience {
            Audience::Monitors => routes,
            Audience::Buyers => with_api(pages::add_storefront(routes), public),
            Audience::Everyone | Audience::Staff => {
                let admin = (admin::apis(services, &self.live, &self.rehearser), images::Uploads(services.clone()));
                let pages = pages::add_console(pages::add_storefront(routes));
                with_api(pages, (public, staff_session::StaffSession(services.clone()), admin))
            }
        }
    }
}

fn with_api(routes: Route, apis: impl OpenApi + 'static) -> Route {
    let api = OpenApiService::new(apis, "Doorbuster", env!("CARGO_PKG_VERSION"))
        .description(DESCRIPTION)
        .license(LicenseObject::new(env!("CARGO_PKG_LICENSE")));
    routes
        .at("/openapi.json", spec::endpoint(&api.spec()))
        .nest("/docs", spec::serve_swagger_ui(api.swagger_ui_html()))
        .at("/v1/*rest", poem::IntoEndpoint::into_endpoint(api))
}
