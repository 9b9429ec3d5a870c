//! Reduces a value to what may go into the audit log, which outlives an erasure.

use serde_json::Value;
use url::Url;

use super::allowlists::Allowlist;

const HIDDEN_MARK: &str = "(hidden)";
/// They change with every order, and say nothing about what staff did.
const OMITTED_FIELDS: [&str; 9] =
    ["distrusted", "fence", "last_change", "only_row", "reconciled", "request_key", "revision", "stored", "tag"];
/// Maps whose keys are data, not field names.
const MAP_FIELDS: [&str; 2] = ["attributes", "outcomes"];
const MAX_CHARS: usize = 10_000;
const MAX_ITEMS: usize = 50;

/// Replaces the value of every field that is not in `allowlist`, at any depth, and truncates the rest.
pub fn redact(value: Value, allowlist: Allowlist) -> Value {
    truncate(hide_unlisted_fields(value, allowlist))
}

fn hide_unlisted_fields(value: Value, allowlist: Allowlist) -> Value {
    let redact_field = |(name, value): (String, Value)| {
        let value = match value {
            Value::Null => Value::Null,
            _ if !allowlist.contains(&name) => HIDDEN_MARK.into(),
            Value::String(url) if name == "url" => redact_url(&url).into(),
            map if MAP_FIELDS.contains(&name.as_str()) => map,
            value => hide_unlisted_fields(value, allowlist),
        };
        (name, value)
    };
    match value {
        Value::Array(items) => items.into_iter().map(|item| hide_unlisted_fields(item, allowlist)).collect(),
        Value::Object(fields) => {
            fields.into_iter().filter(|(name, _)| !OMITTED_FIELDS.contains(&name.as_str())).map(redact_field).collect()
        }
        value => value,
    }
}

/// Keeps only the origin, since a token can be in the user info, the path, the query or the fragment. A path on this
/// server, such as an uploaded image's, is kept.
fn redact_url(url: &str) -> String {
    match Url::parse(url) {
        Ok(url) => format!("{}/{HIDDEN_MARK}", url.origin().ascii_serialization()),
        Err(_) if url.starts_with("/v1/") => url.to_owned(),
        Err(_) => HIDDEN_MARK.to_owned(),
    }
}

/// Cuts strings at `MAX_CHARS` and arrays at `MAX_ITEMS`.
pub fn truncate(value: Value) -> Value {
    match value {
        Value::String(text) => truncate_text(&text).into(),
        Value::Array(items) => {
            let more = (items.len() > MAX_ITEMS).then(|| format!("… and {} more", items.len() - MAX_ITEMS).into());
            items.into_iter().take(MAX_ITEMS).map(truncate).chain(more).collect()
        }
        Value::Object(fields) => {
            fields.into_iter().map(|(name, value)| (truncate_text(&name), truncate(value))).collect()
        }
        value => value,
    }
}

/// Also removes NUL, which `jsonb` cannot store.
fn truncate_text(text: &str) -> String {
    let ellipsis = text.chars().nth(MAX_CHARS).map(|_| '…');
    text.chars().take(MAX_CHARS).filter(|&character| character != '\0').chain(ellipsis).collect()
}
