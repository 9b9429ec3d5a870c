//! The waiting room, for buyers.

use std::sync::Arc;

use bytes::Bytes;
use doorbuster_api::{
    entry::PassRequest,
    ids::ListingId,
    limits::RouteGroup,
    lines::{Line, Place},
};
use poem::{
    IntoResponse, Request, Response,
    http::{Method, request::Parts},
};
use poem_openapi::{
    ApiResponse, OpenApi,
    param::Path,
    registry::{MetaResponses, Registry},
};

use super::{
    Tag,
    front::{self, Connection, InFlight},
    wire::{
        Answer, Json, SignedIn,
        cached::{Cached, FOR_A_SECOND, FOR_GOOD, Tagged},
        codes, describe,
        json::{self, JSON},
        problem::{BODY, LEDGER, TOKEN},
    },
};
use crate::{
    accounts::Caller,
    limits::Visit,
    model::Result,
    workflows::{Services, queueing},
};

const TEXT: &str = "text/plain; charset=utf-8";
const READ: u64 = codes![NotFound, WrongState; LEDGER];
const LIST: u64 = codes![NotStarted; READ];
const JOIN: u64 = codes![NotEligible, ChallengeRequired, ChallengeFailed, Ended, SoldOut; READ, TOKEN, BODY];

#[derive(Clone)]
pub struct WaitingRoom {
    services: Arc<Services>,
    joining: Arc<InFlight>,
}

#[OpenApi(prefix_path = "/v1/listings", tag = "Tag::WaitingRoom")]
impl WaitingRoom {
    /// A listing's line: its commitment, how far it has come, and after the opening its seed
    #[oai(path = "/:id/line", method = "get", operation_id = "line")]
    async fn line(&self, request: &Request, id: Path<ListingId>) -> Answer<Cached<Line>, READ> {
        let line = queueing::show(&self.services, id.0).await?;
        Ok(Tagged::new(json::encode(&line)).answer(request.headers(), JSON, FOR_A_SECOND).into())
    }

    /// The tickets of the draw
    ///
    /// One a line, in hexadecimal, in the order of arrival. It is there from the opening on, and never changes.
    #[oai(path = "/:id/line/tickets", method = "get", operation_id = "line_tickets")]
    async fn tickets(&self, request: &Request, id: Path<ListingId>) -> Answer<TicketList, LIST> {
        let (list, digest) = queueing::tickets(&self.services, id.0).await?;
        Ok(TicketList(Tagged::hashed(list, &hex::encode(digest)).answer(request.headers(), TEXT, FOR_GOOD)))
    }

    /// Join a line
    ///
    /// All who join before the opening are shuffled, and later ones follow in the order of arrival. Joining again, from
    /// any device, gives the same place.
    #[oai(path = "/:id/place", method = "post", operation_id = "join_line")]
    async fn join_line(
        &self,
        request: &Request,
        caller: SignedIn,
        id: Path<ListingId>,
        join: Json<PassRequest>,
    ) -> Answer<Json<Place>, JOIN> {
        Ok(Json(self.serve(&mut *front::visit(request).await, caller.0, id.0, Some(join.0)).await?))
    }

    /// My place in a line, and my pass once it is my turn
    ///
    /// `not_found` means that this buyer has not joined.
    #[oai(path = "/:id/place", method = "get", operation_id = "my_place")]
    async fn place(
        &self,
        request: &Request,
        caller: SignedIn,
        id: Path<ListingId>,
    ) -> Answer<Json<Place>, { READ | TOKEN }> {
        Ok(Json(self.serve(&mut *front::visit(request).await, caller.0, id.0, None).await?))
    }
}

/// The listing, if this is a plain request to join its line or to know a place in it.
pub fn line_to_ask(head: &Parts) -> Option<ListingId> {
    let id = head.uri.path().strip_circumfix("/v1/listings/", "/place")?;
    id.parse().ok().filter(|_| matches!(head.method, Method::GET | Method::POST))
}

impl WaitingRoom {
    pub fn new(services: &Arc<Services>) -> Self {
        Self { services: services.clone(), joining: Arc::new(InFlight::new(services)) }
    }

    /// The last two operations above without poem's router and extractors: a million buyers poll them.
    pub async fn answer(
        &self,
        listing: ListingId,
        head: &Parts,
        body: Result<Bytes>,
        connection: Connection,
    ) -> Response {
        let (mut visit, caller) = front::meet(&self.services, connection.peer, &head.headers);
        let body = (head.method == Method::POST).then_some(body);
        let answer = async {
            self.services.limits.admit(&mut visit, RouteGroup::Browsing)?;
            let (caller, join) = (caller?, body.map(|body| json::decode(&body?)).transpose()?);
            self.serve(&mut visit, caller, listing, join).await
        };
        let answer = answer.await.map(|place| Json::<_>(place).into_response());
        front::see_off(&self.services, &visit, answer)
    }

    /// It is charged to the node's own buckets, so a line goes on without Redis.
    async fn serve(
        &self,
        visit: &mut Visit,
        caller: Caller,
        listing: ListingId,
        join: Option<PassRequest>,
    ) -> Result<Place> {
        let services = &*self.services;
        let keys = front::keys_of(services.catalog.snapshot().listings.get(&listing).map(|listing| listing.id));
        let Some(join) = join else {
            services.limits.charge_here(visit, RouteGroup::Browsing, keys)?;
            return queueing::place(services, caller, listing).await;
        };
        services.limits.charge_here(visit, RouteGroup::Challenges, keys)?;
        let _in_flight = self.joining.enter()?;
        Box::pin(queueing::join(services, caller, listing, join.solution.as_ref())).await
    }
}

struct TicketList(Response);

impl IntoResponse for TicketList {
    fn into_response(self) -> Response {
        self.0
    }
}

impl ApiResponse for TicketList {
    fn meta() -> MetaResponses {
        let responses = vec![
            describe::<String>(200, "Found.", Some(TEXT), &[]),
            describe::<String>(304, "Not modified.", None, &[]),
        ];
        MetaResponses { responses }
    }

    fn register(_: &mut Registry) {}
}
