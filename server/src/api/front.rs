//! What a request meets before its handler: who it is from, bans, rules, and the bounds on load.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use doorbuster_api::{ids::ListingId, limits::RouteGroup, problem::Code};
use poem::{
    Endpoint, Request, Response, Route,
    http::{HeaderMap, Method, StatusCode},
};
use tokio::{
    sync::{Mutex, OwnedMutexGuard, Semaphore, SemaphorePermit},
    time::timeout,
};

use super::{
    commit_marking,
    wire::{
        api_key, bearer,
        problem::{self, Failed},
        trail::Trail,
    },
};
use crate::{
    accounts::Caller,
    limits::{Identity, Keys, Visit},
    model::{Error, Result},
    workflows::Services,
};

/// For a request about an order, from the end of its body. Past it, a caller is better off trying again than waiting for a row lock.
const ORDER_DEADLINE: Duration = Duration::from_millis(2_500);
const ANY_SCOPE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Connection {
    pub local: SocketAddr,
    pub peer: SocketAddr,
    /// It came in past the limit on connections, so it serves only staff, API keys and probes.
    pub is_surplus: bool,
}

/// A bound on requests in flight. Each kind of work has its own, so that one cannot crowd out another.
pub struct InFlight(Semaphore);

impl InFlight {
    pub fn new(services: &Services) -> Self {
        Self(Semaphore::new(services.settings.max_requests_in_flight))
    }

    pub fn enter(&self) -> Result<SemaphorePermit<'_>> {
        self.0.try_acquire().map_err(|_| Code::Overloaded.into())
    }
}

/// The visit, and the caller or why there is none.
pub fn meet(services: &Services, peer: SocketAddr, headers: &HeaderMap) -> (Visit, Result<Caller>) {
    let caller = bearer::caller_in(headers, services);
    (Visit::new(services.limits.proxies.origin(peer.ip(), headers), identity(&caller)), caller)
}

pub fn identity(caller: &Result<Caller>) -> Identity {
    match caller {
        Ok(caller) => Identity::of(caller.account, caller.role),
        Err(error) if error.code == Code::TokenExpired => Identity::Lapsed,
        Err(_) => Identity::Nobody,
    }
}

/// The last step of a visit that is answered without the router.
pub fn see_off(services: &Services, visit: &Visit, answer: Result<Response>) -> Response {
    let mut response = answer.unwrap_or_else(|error| {
        services.limits.note_refusal(visit, error.code);
        problem::respond(error)
    });
    visit.describe(response.headers_mut());
    response
}

/// For a handler that has more to tell the limits than the path does.
pub async fn visit(request: &Request) -> OwnedMutexGuard<Visit> {
    request
        .extensions()
        .get::<Arc<Mutex<Visit>>>()
        .expect("the front gives every API request its visit")
        .clone()
        .lock_owned()
        .await
}

/// How the front treats a path.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// Pages and probes: never refused, so that a page can say why the API is.
    Open,
    /// For the shop's servers, with an API key. They ask on behalf of others.
    Service,
    /// It is charged to its group here.
    Charged(RouteGroup),
    /// Its handler admits and charges it, having read the body.
    SignIn { is_staff: bool },
    /// Its handler charges it, if anything does.
    Admitted(RouteGroup),
}

fn way_of(path: &str) -> Way {
    let Some(path) = path.strip_prefix("/v1/") else { return Way::Open };
    let mut parts = path.split('/');
    match [(); 3].map(|()| parts.next().unwrap_or_default()) {
        // Or a rule could lock staff out of changing it.
        ["admin", "rules", _] => Way::Admitted(RouteGroup::Admin),
        ["admin", ..] => Way::Charged(RouteGroup::Admin),
        ["auth", "challenges", _] | ["listings", _, "challenges" | "passes"] => Way::Charged(RouteGroup::Challenges),
        ["auth", kind, _] => Way::SignIn { is_staff: kind == "staff" },
        ["skus", _, "orders"] => Way::Admitted(RouteGroup::Purchases),
        ["listings", _, "place"] => Way::Admitted(RouteGroup::Browsing),
        ["orders" | "me", ..] => Way::Charged(RouteGroup::Orders),
        ["limits" | "locks" | "forward-auth" | "integration", ..] => Way::Service,
        _ => Way::Charged(RouteGroup::Browsing),
    }
}

/// For a request about a listing. Those that do not exist share one bucket.
pub fn keys_of(listing: Option<ListingId>) -> Keys<'static> {
    Keys { listing: Some(listing.unwrap_or(ListingId(0))), text: None }
}

pub fn keys_in(services: &Services, path: &str) -> Keys<'static> {
    let mut parts = path.split('/').skip(2);
    let (Some(kind), Some(id)) = (parts.next(), parts.next()) else { return Keys::default() };
    let catalog = services.catalog.snapshot();
    let listing = match kind {
        "listings" => id.parse().ok().and_then(|id| catalog.listings.get(&id)),
        "skus" => id.parse().ok().and_then(|id| catalog.skus.get(&id)).map(|(listing, _)| listing),
        _ => return Keys::default(),
    };
    keys_of(listing.map(|listing| listing.id))
}

pub struct Front {
    routes: Route,
    services: Arc<Services>,
    buyers: InFlight,
    sign_ins: InFlight,
}

impl Front {
    pub fn new(routes: Route, services: &Arc<Services>) -> Self {
        Self { routes, services: services.clone(), buyers: InFlight::new(services), sign_ins: InFlight::new(services) }
    }

    pub async fn answer(&self, request: Request, connection: Connection) -> Response {
        if !has_deadline(request.method(), request.uri().path()) {
            return self.see_through(request, connection).await;
        }
        let uses_breaker = needs_ledger(way_of(request.uri().path()));
        timeout(ORDER_DEADLINE, self.see_through(request, connection)).await.unwrap_or_else(|_| {
            if uses_breaker {
                self.services.ledger_breaker.record_timeout();
            }
            let detail =
                format!("the request timed out after {} ms; its outcome is unknown", ORDER_DEADLINE.as_millis());
            problem::respond(Error::new(Code::Unavailable, detail))
        })
    }

    async fn see_through(&self, mut request: Request, connection: Connection) -> Response {
        request.extensions_mut().insert(self.services.clone());
        let way = way_of(request.uri().path());
        if way == Way::Open {
            return self.route(request).await;
        }
        let (mut visit, _) = meet(&self.services, connection.peer, request.headers());
        let is_for_staff = match way {
            Way::SignIn { is_staff } => is_staff,
            _ => matches!(visit.identity, Identity::Staff(_)),
        };
        let has_api_key =
            || way == Way::Service && api_key::key_in(request.headers(), &self.services, ANY_SCOPE).is_ok();
        if connection.is_surplus && !is_for_staff && !has_api_key() {
            return problem::respond(Error::new(Code::Overloaded, "this node has too many connections"));
        }
        let _in_flight = match self.let_in(&mut visit, way, request.uri().path(), is_for_staff).await {
            Ok(in_flight) => in_flight,
            Err(refusal) => return see_off(&self.services, &visit, Err(refusal)),
        };

        let visit = Arc::new(Mutex::new(visit));
        request.extensions_mut().insert(visit.clone());
        let response = if may_wait_for_ledger(way, request.uri().path()) {
            let routed = self.services.pulse.unless_silent(self.route(request)).await;
            routed.unwrap_or_else(|silent| problem::to_framework(silent.into_database_failure()).into_response())
        } else {
            self.route(request).await
        };
        let (visit, refusal) = (visit.lock().await, response.data::<Code>().copied());
        if needs_ledger(way) {
            self.update_breaker(&response);
        }
        if let Some(code) = refusal.filter(|_| way != Way::Service) {
            self.services.limits.note_refusal(&visit, code);
        }
        see_off(&self.services, &visit, Ok(response))
    }

    async fn let_in(
        &self,
        visit: &mut Visit,
        way: Way,
        path: &str,
        is_for_staff: bool,
    ) -> Result<Option<SemaphorePermit<'_>>> {
        let Services { limits, ledger_breaker, .. } = &*self.services;
        if let Way::Charged(group) | Way::Admitted(group) = way {
            limits.admit(visit, group)?;
        }
        let keys = keys_in(&self.services, path);
        let in_flight = match way {
            Way::Charged(RouteGroup::Browsing) => {
                return limits.charge_here(visit, RouteGroup::Browsing, keys).map(|()| None);
            }
            Way::Charged(_) if !is_for_staff => Some(self.buyers.enter()?),
            Way::SignIn { is_staff: false } => Some(self.sign_ins.enter()?),
            _ => None,
        };
        match way {
            // Without the right token it is refused from memory, and must not use up what is for those who have one.
            Way::Charged(RouteGroup::Admin) if !is_for_staff => {}
            Way::Charged(group) => limits.charge(visit, group, keys).await?,
            _ => {}
        }
        if needs_ledger(way) {
            ledger_breaker.admit()?;
        }
        Ok(in_flight)
    }

    /// Lock timeouts, rejections and failures of other servers say nothing about PostgreSQL's health.
    fn update_breaker(&self, response: &Response) {
        if response.status() < StatusCode::BAD_REQUEST {
            self.services.ledger_breaker.record(true);
        } else if response.data().is_some_and(|Failed(error)| error.is_database_failure()) {
            self.services.ledger_breaker.record(false);
        }
    }

    async fn route(&self, mut request: Request) -> Response {
        let trail = Trail::lay(&mut request);
        let marking = commit_marking::get_policy(request.method(), request.uri().path());
        let pending_mark = self.services.commit_barrier.begin();
        let mut response = self.routes.call(request).await.unwrap_or_else(problem::from_framework);
        if let Some(trail) = trail {
            trail.end(&self.services.ledger, &mut response).await;
        }
        commit_marking::mark_response(marking, pending_mark, response).await
    }
}

/// Each of these is safe to repeat. A `PUT` is left out: a password change waits for hashing, and is not safe to repeat.
fn has_deadline(method: &Method, path: &str) -> bool {
    (way_of(path) == Way::Charged(RouteGroup::Orders) && method != Method::PUT)
        || ["/v1/admin/orders/", "/v1/integration/orders/"].iter().any(|orders| path.starts_with(orders))
}

/// Purchases and the limiter go on without the ledger.
fn may_wait_for_ledger(way: Way, path: &str) -> bool {
    match way {
        Way::Service => path.starts_with("/v1/locks/") || path.starts_with("/v1/integration/"),
        way => way != Way::Admitted(RouteGroup::Purchases),
    }
}

/// Staff are left out: they get the real error.
fn needs_ledger(way: Way) -> bool {
    matches!(way, Way::SignIn { is_staff: false } | Way::Charged(RouteGroup::Orders))
}
