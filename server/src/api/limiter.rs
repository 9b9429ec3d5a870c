//! The limiter and the bans, for the shop's other services and its proxies.

use std::sync::Arc;

use bytes::Bytes;
use doorbuster_api::{
    keys::Scope,
    limits::{RouteGroup, Take, Taken},
    problem::Code,
};
use poem::{
    IntoResponse, Request, Response,
    http::{HeaderMap, Method, request::Parts},
};
use poem_openapi::{
    OpenApi,
    param::{Path, Query},
};

use super::{
    Tag,
    front::{self, Connection, InFlight},
    wire::{
        Answer, Json, NoContent,
        api_key::{self, WithKey},
        codes, json,
        problem::{self, BODY},
    },
};
use crate::{
    limits::{Identity, Keys, Origin, Visit},
    model::{Error, Result},
    workflows::Services,
};

const MAX_KEY_BYTES: usize = 1_024;
const KEY: u64 = codes![NotFound; api_key::KEY];

#[derive(Clone)]
pub struct Limiter {
    services: Arc<Services>,
    in_flight: Arc<InFlight>,
}

#[OpenApi(prefix_path = "/v1", tag = "Tag::Limiter")]
impl Limiter {
    /// Take tokens from a rule
    ///
    /// The rule is one of the group `services`. `200` means that the tokens were taken, and `429` that none were.
    /// It needs the scope `limits`.
    #[oai(path = "/limits/:rule/take", method = "post", operation_id = "take_tokens")]
    async fn take_tokens(
        &self,
        request: &Request,
        _key: WithKey<{ Scope::Limits.bit() }>,
        rule: Path<String>,
        take: Json<Take>,
    ) -> Answer<Json<Taken>, { KEY | BODY }> {
        Ok(self.take(&mut *front::visit(request).await, &rule.0, take.0).await?)
    }

    /// Ask whether a proxy should let a request through
    ///
    /// The client is the last address in `X-Forwarded-For` that is not a trusted proxy's, and the account of the access
    /// token in `Authorization`, if there is one. It is checked against the bans and charged to the rules of the
    /// group `forward_auth`. It needs the scope `forward_auth`.
    #[oai(path = "/forward-auth", method = "get", operation_id = "forward_auth")]
    async fn forward_auth(
        &self,
        request: &Request,
        _key: WithKey<{ Scope::ForwardAuth.bit() }>,
        /// Charge only this rule of the group.
        rule: Query<Option<String>>,
        /// Answer `403 forbidden` with `Retry-After` in place of `429`, which nginx's `auth_request` would take for a
        /// failure. `RateLimit` is then present, which it is not for a ban.
        nginx: Query<Option<bool>>,
    ) -> Answer<NoContent, { codes![Invalid; KEY] }> {
        let visit = &mut *front::visit(request).await;
        match self.vet(visit, request.headers(), rule.as_deref()).await {
            Err(error) if error.code == Code::RateLimited && nginx.0 == Some(true) => {
                let wait = error.problem().map_or(Some(1), |problem| problem.retry_after);
                Err(Error::new(Code::Forbidden, "too many requests").with(|problem| problem.retry_after = wait).into())
            }
            verdict => Ok(verdict.map(|()| NoContent)?),
        }
    }
}

/// The rule's name, if this is a plain take.
pub fn rule_to_take<'a>(method: &Method, path: &'a str) -> Option<&'a str> {
    let name = path.strip_circumfix("/v1/limits/", "/take")?;
    (method == Method::POST && !name.contains(['/', '%'])).then_some(name)
}

impl Limiter {
    pub fn new(services: &Arc<Services>) -> Self {
        Self { services: services.clone(), in_flight: Arc::new(InFlight::new(services)) }
    }

    /// `take_tokens` without poem's router and extractors.
    pub async fn answer(&self, rule: &str, head: &Parts, body: Result<Bytes>, connection: Connection) -> Response {
        let mut visit = Visit::new(Origin { address: connection.peer.ip(), is_proxy: true }, Identity::Nobody);
        let taken = async {
            api_key::key_in(&head.headers, &self.services, Scope::Limits.bit())?;
            self.take(&mut visit, rule, json::decode(&body?)?).await
        };
        let mut response = taken.await.map_or_else(problem::respond, IntoResponse::into_response);
        visit.describe(response.headers_mut());
        response
    }

    async fn take(&self, visit: &mut Visit, rule: &str, Take { key, tokens }: Take) -> Result<Json<Taken>> {
        if key.len() > MAX_KEY_BYTES {
            return Err(Error::invalid("key", format!("must be at most {MAX_KEY_BYTES} bytes")));
        }
        let (_in_flight, keys) = (self.in_flight.enter()?, Keys { text: Some(&key), ..Keys::default() });
        let taking = self.services.limits.charge_named(visit, (RouteGroup::Services, rule), keys, tokens.unwrap_or(1));
        Ok(Json(Taken { remaining: taking.await? }))
    }

    async fn vet(&self, visit: &mut Visit, headers: &HeaderMap, rule: Option<&str>) -> Result<()> {
        let (limits, group) = (&self.services.limits, RouteGroup::ForwardAuth);
        // Falling back on the proxy's own address would limit all of its clients as one.
        let missing = || Error::invalid("X-Forwarded-For", "must end with the client's address");
        visit.origin = limits.proxies.asked_about(headers).ok_or_else(missing)?;
        // The service behind the proxy may not look at the token, so an expired one could be used for ever.
        if visit.identity == Identity::Lapsed {
            visit.identity = Identity::Nobody;
        }
        let verdict = async {
            limits.admit(visit, group)?;
            let _in_flight = self.in_flight.enter()?;
            match rule {
                Some(name) => limits.charge_named(visit, (group, name), Keys::default(), 1).await.map(drop),
                None => limits.charge(visit, group, Keys::default()).await,
            }
        };
        verdict.await.inspect_err(|error| limits.note_refusal(visit, error.code))
    }
}
