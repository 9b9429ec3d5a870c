//! The purchase.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use doorbuster_api::{
    ids::{ListingId, SkuId},
    limits::RouteGroup,
    orders::{Order, OrderStatus, Purchase},
};
use poem::{
    IntoResponse, Request, Response,
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header, request::Parts},
};
use poem_openapi::{
    ApiResponse, OpenApi,
    param::{Path, Query},
    registry::{MetaResponses, Registry},
    types::Type,
};

use super::{
    Tag,
    front::{self, Connection, InFlight},
    wire::{
        Failure, Json, SignedIn, codes, describe,
        json::{self, JSON},
        problem::{BODY, LEDGER, TOKEN},
    },
};
use crate::{
    accounts::Caller,
    limits::Visit,
    meter::Outcome,
    model::{Error, Result},
    workflows::{
        Services,
        purchase::{Admitted, Asked, Purchases},
    },
};

pub const PATH: &str = "/v1/skus/{id}/orders";
static IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
static PREFER: HeaderName = HeaderName::from_static("prefer");
static PREFERENCE_APPLIED: HeaderName = HeaderName::from_static("preference-applied");
const MAX_KEY_BYTES: usize = 255;
const MAX_WAIT: Duration = Duration::from_secs(30);

const REFUSALS: u64 = codes![
    NotFound, SoldOut, NotEnoughStock, NotStarted, Paused, Ended, LimitReached, TooManyExpiries, PriceChanged,
    PassRequired, NotEligible, IdempotencyKeyReused, OutcomeUnknown, ClaimFailed; BODY, TOKEN, LEDGER
];

#[derive(Clone)]
pub struct Buy {
    services: Arc<Services>,
    purchases: Arc<Purchases>,
    in_flight: Arc<InFlight>,
}

#[OpenApi(prefix_path = "/v1", tag = "Tag::Buying")]
impl Buy {
    /// Buy a SKU
    ///
    /// `201` means that the order is stored. `202` means that it is queued: poll `Location` until its
    /// status is `unpaid` or `failed`.
    ///
    /// After a 503, a 429, a timeout or `failed`, send the same request with the same `Idempotency-Key`.
    /// One key gives one order at most, and a retry finds it on any node, also after the sale has sold out or ended.
    #[oai(
        path = "/skus/:id/orders",
        method = "post",
        operation_id = "purchase",
        request_header(
            name = "Idempotency-Key",
            ty = "Option<String>",
            description = "Any text of up to 255 bytes, new for each purchase. A UUID is fine."
        ),
        request_header(
            name = "Prefer",
            ty = "Option<String>",
            description = "`respond-async` answers 202 as soon as the claim is safe. `wait=N` waits up to N seconds (30 at most) for the order."
        )
    )]
    async fn purchase(
        &self,
        request: &Request,
        caller: SignedIn,
        id: Path<SkuId>,
        /// Needed unless the sale session's entry mode is `open`. A retry finds its order without one.
        pass: Query<Option<String>>,
        purchase: Json<Purchase>,
    ) -> Bought {
        let visit = &mut *front::visit(request).await;
        let screened = self.screen(visit, request.headers(), id.0, pass.as_deref(), Ok((caller.0, purchase.0)));
        let answer = self.finish(visit, screened).await;
        Bought(answer.unwrap_or_else(|error| Failure::<REFUSALS>::from(error).into_response()))
    }
}

/// The SKU, if this is a plain purchase.
pub fn sku_to_buy(head: &Parts) -> Option<SkuId> {
    let id = head.uri.path().strip_circumfix("/v1/skus/", "/orders")?;
    let is_plain = head.method == Method::POST && (head.uri.query().is_none() || pass_in(head).is_some());
    id.parse().ok().filter(|_| is_plain)
}

fn pass_in(head: &Parts) -> Option<&str> {
    head.uri.query()?.strip_prefix("pass=").filter(|pass| !pass.contains(['&', '%']))
}

/// A purchase as far as the node's memory decides it. It holds nothing of the request.
struct Screened {
    began: Instant,
    listing: Option<ListingId>,
    admitted: Result<(Admitted, Preferences)>,
}

impl Buy {
    pub fn new(services: &Arc<Services>, purchases: Purchases) -> Self {
        let in_flight = Arc::new(InFlight::new(services));
        Self { services: services.clone(), purchases: Arc::new(purchases), in_flight }
    }

    /// The operation above without poem's router and extractors, which cost a loser a fifth of its time.
    pub async fn answer(&self, sku: SkuId, head: Parts, body: Result<Bytes>, connection: Connection) -> Response {
        let (mut visit, caller) = front::meet(&self.services, connection.peer, &head.headers);
        let asking = self.services.limits.admit(&mut visit, RouteGroup::Purchases);
        let asking = asking.and_then(|()| Ok((caller?, json::decode(&body?)?)));
        let screened = self.screen(&mut visit, &head.headers, sku, pass_in(&head), asking);
        // It points into the connection's buffer, which hyper would replace with a new one while a winner waits.
        drop(head);
        let answer = self.finish(&mut visit, screened).await;
        front::see_off(&self.services, &visit, answer)
    }

    fn screen(
        &self,
        visit: &mut Visit,
        headers: &HeaderMap,
        sku: SkuId,
        pass: Option<&str>,
        asking: Result<(Caller, Purchase)>,
    ) -> Screened {
        let (began, catalog) = (Instant::now(), self.services.catalog.snapshot());
        let offer = catalog.skus.get(&sku);
        let listing = offer.map(|(listing, _)| listing.id);
        let admitted = asking.and_then(|(caller, purchase)| {
            let asked = idempotency_key(headers).map(|key| Asked { caller, offer, purchase, key, pass });
            asked.and_then(|asked| self.purchases.screen(asked)).or_else(|refusal| {
                self.services.limits.charge_here(visit, RouteGroup::Purchases, front::keys_of(listing))?;
                Err(refusal)
            })
        });
        Screened { began, listing, admitted: admitted.map(|admitted| (admitted, preferences(headers))) }
    }

    async fn finish(&self, visit: &mut Visit, Screened { began, listing, admitted }: Screened) -> Result<Response> {
        let answer = match admitted {
            // Boxed, so that the losers' futures, which never get here, stay small.
            Ok((admitted, preferences)) => Box::pin(self.buy(visit, admitted, preferences)).await,
            Err(refusal) => Err(refusal),
        };
        self.services.meter.count_answer(listing, outcome(&answer), began.elapsed());
        answer
    }

    async fn buy(&self, visit: &mut Visit, admitted: Admitted, preferences: Preferences) -> Result<Response> {
        let (_in_flight, Preferences { respond_async, wait }) = (self.in_flight.enter()?, preferences);
        let wait = wait.unwrap_or(if respond_async { Duration::ZERO } else { self.services.settings.verdict_wait });
        let order = self.services.shop.with_checkout(self.purchases.buy(visit, admitted, wait).await?);

        let queued = order.status == OrderStatus::Queued;
        let mut response =
            json::private(if queued { StatusCode::ACCEPTED } else { StatusCode::CREATED }, JSON, json::encode(&order));
        let headers = response.headers_mut();
        headers.insert(header::LOCATION, format!("/v1/orders/{}", order.id).try_into().map_err(Error::internal)?);
        if queued {
            headers.insert(header::RETRY_AFTER, 1.into());
        }
        if queued && respond_async {
            headers.insert(&PREFERENCE_APPLIED, HeaderValue::from_static("respond-async"));
        }
        Ok(response)
    }
}

fn outcome(answer: &Result<Response>) -> Outcome {
    match answer {
        Ok(response) if response.status() == StatusCode::ACCEPTED => Outcome::Queued,
        Ok(_) => Outcome::Won,
        Err(error) => Outcome::Refused(error.code),
    }
}

/// The IETF draft quotes the key and most clients do not; both spellings are the same key.
fn idempotency_key(headers: &HeaderMap) -> Result<Option<&[u8]>> {
    let Some(value) = headers.get(&IDEMPOTENCY_KEY) else { return Ok(None) };
    match value.as_bytes() {
        [b'"', key @ .., b'"'] | key if (1..=MAX_KEY_BYTES).contains(&key.len()) && key != b"\"\"" => Ok(Some(key)),
        _ => Err(Error::invalid("Idempotency-Key", format!("must be 1 to {MAX_KEY_BYTES} bytes"))),
    }
}

struct Preferences {
    respond_async: bool,
    wait: Option<Duration>,
}

/// RFC 7240 says to take the first of each, and to ignore what cannot be read.
fn preferences(headers: &HeaderMap) -> Preferences {
    let (mut respond_async, mut wait) = (false, None);
    for preference in
        headers.get_all(&PREFER).iter().filter_map(|value| value.to_str().ok()).flat_map(|value| value.split(','))
    {
        let preference = preference.split(';').next().unwrap_or_default();
        let (name, value) = preference.split_once('=').unwrap_or((preference, ""));
        respond_async |= name.trim().eq_ignore_ascii_case("respond-async");
        if name.trim().eq_ignore_ascii_case("wait") {
            wait = wait.or(value
                .trim()
                .trim_matches('"')
                .parse()
                .ok()
                .map(|seconds| Duration::from_secs(seconds).min(MAX_WAIT)));
        }
    }
    Preferences { respond_async, wait }
}

struct Bought(Response);

impl IntoResponse for Bought {
    fn into_response(self) -> Response {
        self.0
    }
}

impl ApiResponse for Bought {
    fn meta() -> MetaResponses {
        let location = ("Location", "Where to read the order.");
        let mut responses = vec![
            describe::<Order>(201, "The order is stored. A retry gets it as it is now.", Some(JSON), &[location]),
            describe::<Order>(
                202,
                "The claim is queued.",
                Some(JSON),
                &[location, ("Retry-After", "Seconds until the first poll.")],
            ),
        ];
        responses.extend(Failure::<REFUSALS>::meta().responses);
        MetaResponses { responses }
    }

    fn register(registry: &mut Registry) {
        Order::register(registry);
        Failure::<REFUSALS>::register(registry);
    }
}
