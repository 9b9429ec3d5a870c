//! Puts requests of staff and keys into the audit log. It goes by method and path, so a new route is in it by itself.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parking_lot::Mutex;
use poem::{
    Request, Response,
    http::{Method, StatusCode},
};
use serde_json::Value;
use sqlx::PgPool;

use super::{
    bearer::services,
    json::{self, JSON},
    operation_of,
};
use crate::{
    journal::{self, Change, Draft, Outcome, Subject},
    model::{Error, Result},
};

/// The first changes nothing, and the others write their own entry when they do.
const UNRECORDED: [&str; 3] = ["preview_import", "customer_tokens", "create_sign_in_url"];
/// It changes nothing either, but it takes buyers' data out in bulk.
const EXPORT: &str = "/v1/admin/orders.csv";

pub struct Trail {
    operation: &'static str,
    /// The parts of its path after `/v1/admin/` or `/v1/integration/`.
    parts: Vec<String>,
    draft: Mutex<Option<Draft>>,
    body: OnceLock<Bytes>,
    change: Mutex<Option<Change>>,
}

impl Trail {
    /// For a request that is to be recorded, once it is known who sends it.
    pub fn lay(request: &mut Request) -> Option<Arc<Self>> {
        let (method, path) = (request.method(), request.uri().path());
        let rest = path.strip_prefix("/v1/admin/").or_else(|| path.strip_prefix("/v1/integration/"))?;
        if method == Method::GET && path != EXPORT {
            return None;
        }
        let operation =
            Some(operation_of(method, path.trim_end_matches('/'))).filter(|name| !UNRECORDED.contains(name))?;
        let parts = rest.split('/').map(str::to_owned).collect();
        let trail = Arc::new(Self { operation, parts, draft: None.into(), body: OnceLock::new(), change: None.into() });
        if let Some(query) = request.uri().query().filter(|_| path == EXPORT) {
            // Whom it was filtered by is personal.
            let filter: Value =
                url::form_urlencoded::parse(query.as_bytes()).filter(|(name, _)| name != "buyer").collect();
            trail.body.get_or_init(|| json::encode(&filter));
        }
        request.extensions_mut().insert(trail.clone());
        Some(trail)
    }

    /// The change is made by now, so a failure here must not look like its own.
    pub async fn end(&self, ledger: &PgPool, response: &mut Response) {
        let Some(draft) = self.draft.lock().take() else { return };
        let ended = match response.status().is_client_error() {
            true => draft.discard(ledger).await,
            false => async { draft.finish(ledger, self.outcome(response).await?).await }.await,
        };
        if let Err(error) = ended {
            tracing::warn!("the audit log has no outcome for a {}: {error}", self.operation);
        }
    }

    async fn outcome(&self, response: &mut Response) -> Result<Outcome> {
        let mut answer: Option<Value> = None;
        if response.content_type() == Some(JSON) {
            let body = response.take_body().into_bytes().await.map_err(Error::internal)?;
            answer = json::decode(&body).ok();
            response.set_body(body);
        }
        // It is of the last kind that the path names, as in `themes/1/sale-sessions` and `themes/1/copy`.
        let id = ["/id", "/account/id", "/key/id", "/webhook/id"]
            .iter()
            .find_map(|at| answer.as_ref()?.pointer(at)?.as_str());
        let made = id.filter(|_| response.status() == StatusCode::CREATED);
        let made = made.and_then(|id| self.parts.iter().rev().find_map(|word| Subject::named(word, id)));
        let request = self.body.get().and_then(|body| json::decode(body).ok());
        Ok(Outcome { status: response.status().as_u16(), request, answer, made, change: self.change.lock().take() })
    }
}

pub async fn begin(request: &Request, actor: &str) -> Result<()> {
    let Some(trail) = request.extensions().get::<Arc<Trail>>() else { return Ok(()) };
    let subject = Subject::named(&trail.parts[0], trail.parts.get(1).map_or("", String::as_str));
    let draft = journal::begin(&services(request).ledger, actor, trail.operation, subject).await?;
    *trail.draft.lock() = Some(draft);
    Ok(())
}

pub fn note_body(request: &Request, body: &Bytes) {
    if let Some(trail) = request.extensions().get::<Arc<Trail>>() {
        trail.body.get_or_init(|| body.clone());
    }
}

pub fn note_change(request: &Request, change: Change) {
    if let Some(trail) = request.extensions().get::<Arc<Trail>>() {
        *trail.change.lock() = Some(change);
    }
}
