//! What one listener serves, and the first and the last step of every request.

use std::{any::Any, panic::AssertUnwindSafe, sync::Arc};

use anyhow::anyhow;
use bytes::Bytes;
use futures::FutureExt;
use hyper::body::Incoming;
use poem::{
    Request, RequestParts, Response,
    http::{HeaderValue, StatusCode, Uri, header, request, uri::Scheme},
    web::{LocalAddr, RemoteAddr},
};
use tracing::{Instrument, Span};

use super::{
    Audience, Connection, Parts,
    allowed_methods::list_allowed_methods,
    cors::Cors,
    failures::Failures,
    front::Front,
    limiter::{self, Limiter},
    lines::{self, WaitingRoom},
    purchase::{self, Buy},
    request_id,
    shelf::{Resource, Shelf},
    wire::{
        body::{BodyReader, to_routed_body},
        problem::{self, Failed},
    },
};
use crate::{
    infra::permit_pool::Permit,
    model::{Error, Result},
    workflows::Services,
};

pub struct Site {
    services: Arc<Services>,
    body_reader: BodyReader,
    front: Front,
    buy: Buy,
    shelf: Shelf,
    limiter: Limiter,
    waiting_room: WaitingRoom,
    failures: Arc<Failures>,
    has_api: bool,
}

impl Site {
    pub fn new(parts: &Parts, audience: Audience) -> Self {
        Self {
            services: parts.services.clone(),
            body_reader: parts.body_reader.clone(),
            front: Front::new(parts.routes(audience), &parts.services),
            buy: parts.buy.clone(),
            shelf: parts.shelf.clone(),
            limiter: parts.limiter.clone(),
            waiting_room: parts.waiting_room.clone(),
            failures: parts.failures.clone(),
            has_api: audience != Audience::Monitors,
        }
    }

    /// `permit` is the connection's, which is evictable while the client sends the body.
    pub async fn answer(&self, request: hyper::Request<Incoming>, connection: Connection, permit: &Permit) -> Response {
        let (head, mut incoming) = request.into_parts();
        let id = request_id::of(&head.headers, connection.peer.ip(), &self.services.limits.proxies);
        let cors = Cors::of(&head, &self.services.shop);
        let body = self.body_reader.read(&head, &mut incoming, permit).await;
        let is_body_unread = body.is_err();

        let may_skip_router = self.has_api && !connection.is_surplus;
        let sku = purchase::sku_to_buy(&head).filter(|_| may_skip_router);
        let method = head.method.clone();
        // A URI points into the connection's buffer, which a waiting purchase must not keep.
        let uri = sku.is_none().then(|| head.uri.clone());
        let mut response = AssertUnwindSafe(async {
            if let Some(sku) = sku {
                self.buy.answer(sku, head, body, connection).await
            } else if let Some(allowed) = cors.as_ref().and_then(|cors| cors.preflight(&head.method)) {
                allowed
            } else if may_skip_router && let Some(resource) = Resource::asked_in(&head) {
                self.shelf.answer(resource, &head, connection)
            } else if may_skip_router && let Some(rule) = limiter::rule_to_take(&head.method, head.uri.path()) {
                self.limiter.answer(rule, &head, body, connection).await
            } else if may_skip_router && let Some(listing) = lines::line_to_ask(&head) {
                self.waiting_room.answer(listing, &head, body, connection).await
            } else {
                // Boxed, or every purchase would carry this large future around.
                Box::pin(self.route(head, body, connection, &id)).await
            }
        })
        .catch_unwind()
        .await
        .unwrap_or_else(respond_to_panic);

        let get_path = || uri.as_ref().map_or(purchase::PATH, Uri::path);
        if let Some(Failed(error)) = response.data() {
            self.failures.note(error, &id, &method, get_path());
        }
        if response.status() == StatusCode::METHOD_NOT_ALLOWED {
            response.headers_mut().insert(header::ALLOW, list_allowed_methods(get_path()));
        }
        if is_body_unread {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        if let Some(cors) = cors {
            cors.describe(response.headers_mut());
        }
        response.headers_mut().insert(&request_id::HEADER, id);
        response
    }

    async fn route(
        &self,
        head: request::Parts,
        body: Result<Bytes>,
        connection: Connection,
        id: &HeaderValue,
    ) -> Response {
        // Only what staff do writes lines of its own, so only that pays for a span.
        let span = if head.uri.path().starts_with("/v1/admin/") {
            tracing::info_span!("request", request_id = id.to_str().ok())
        } else {
            Span::none()
        };
        let (local, peer) = (LocalAddr(connection.local.into()), RemoteAddr(connection.peer.into()));
        let scheme = if self.services.settings.tls.is_some() { Scheme::HTTPS } else { Scheme::HTTP };
        // Keeps the body's share of the memory budget while the handler works on what it parsed.
        let _charged_body = body.as_ref().ok().cloned();
        let request = Request::from_parts(RequestParts::from((head, local, peer, scheme)), to_routed_body(body));
        self.front.answer(request, connection).instrument(span).await
    }
}

#[cold]
fn respond_to_panic(payload: Box<dyn Any + Send>) -> Response {
    let message = payload.downcast_ref::<&str>().copied().or_else(|| payload.downcast_ref().map(String::as_str));
    problem::respond(Error::internal(anyhow!("the handler panicked: {}", message.unwrap_or("no message"))))
}
