//! Delays the response to a write until a commit mark covers it, so that the loss of an acknowledged write is detected.

use poem::{Response, http::Method};

use super::wire::problem;
use crate::infra::commit_barrier::PendingMark;

/// Purchases are absent, because the consumer writes a mark in the transaction that stores them.
const WRITING_PREFIXES: [&str; 4] = ["/v1/auth/", "/v1/me/", "/v1/orders/", "/v1/integration/"];

#[derive(Clone, Copy, PartialEq)]
pub enum MarkPolicy {
    None,
    /// If the mark fails, the client gets 503 and repeats the request.
    Required,
    /// If the mark fails, the response stands, because repeating an edit such as a restock would apply it twice.
    BestEffort,
}

pub fn get_policy(method: &Method, path: &str) -> MarkPolicy {
    if method.is_safe() || path.ends_with("/challenges") {
        MarkPolicy::None
    } else if path.starts_with("/v1/admin/") {
        MarkPolicy::BestEffort
    } else if WRITING_PREFIXES.iter().any(|prefix| path.starts_with(prefix)) {
        MarkPolicy::Required
    } else {
        MarkPolicy::None
    }
}

pub async fn mark_response(policy: MarkPolicy, pending_mark: PendingMark<'_>, response: Response) -> Response {
    if policy == MarkPolicy::None || !response.status().is_success() {
        return response;
    }
    match pending_mark.commit().await {
        Err(error) if policy == MarkPolicy::Required => problem::to_framework(error).into_response(),
        _ => response,
    }
}
