//! Doorbuster's HTTP contract: the types on the wire and a typed client.
//!
//! serde alone encodes and decodes. The `server` feature adds the derives that describe the same
//! types in `openapi.json` and read them from database rows.

pub mod accounts;
pub mod audit_log;
pub mod bans;
pub mod calls;
pub mod catalog;
#[cfg(feature = "native-client")]
pub mod client;
pub mod dead_letters;
pub mod deadlines;
pub mod entry;
pub mod events;
pub mod ids;
pub mod imports;
pub mod integration;
pub mod keys;
pub mod limits;
pub mod lines;
pub mod live;
pub mod locks;
pub mod money;
pub mod orders;
pub mod problem;
pub mod profiles;
pub mod rehearsals;
pub mod report;
pub mod restore;
pub mod shop;
pub mod time_zones;

use macro_rules_attribute::{apply, attribute_alias};

attribute_alias! {
    // What the server sends. An absent value is left out, never `null`.
    #[apply(answer!)] =
        #[serde_with::skip_serializing_none]
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "server", derive(poem_openapi::Object))];

    // An answer that is also a database row.
    #[apply(row!)] =
        #[macro_rules_attribute::apply(crate::answer!)]
        #[cfg_attr(feature = "server", derive(sqlx::FromRow))];

    // What the server reads. A misspelt field is an error, not a silent default.
    #[apply(input!)] =
        #[macro_rules_attribute::apply(crate::answer!)]
        #[serde(deny_unknown_fields)]
        #[cfg_attr(feature = "server", oai(deny_unknown_fields))];

    // One word out of a fixed set.
    #[apply(word!)] =
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        #[cfg_attr(feature = "server", derive(poem_openapi::Enum), oai(rename_all = "snake_case"))];
}

/// A moment, sent as RFC 3339 in UTC.
pub type Time = chrono::DateTime<chrono::Utc>;

/// What a [`Page`] can hold.
#[cfg(feature = "server")]
pub trait Item: poem_openapi::types::ParseFromJSON + poem_openapi::types::ToJSON {}
#[cfg(feature = "server")]
impl<T: poem_openapi::types::ParseFromJSON + poem_openapi::types::ToJSON> Item for T {}
/// What a [`Page`] can hold.
#[cfg(not(feature = "server"))]
pub trait Item {}
#[cfg(not(feature = "server"))]
impl<T> Item for T {}

/// One page of a list.
#[apply(answer!)]
pub struct Page<T: Item> {
    pub items: Vec<T>,
    /// Send it as `cursor` to get the next page. Absent on the last page.
    pub next_cursor: Option<String>,
}
