//! What a change is about, and how its state is read.

use std::fmt;

use doorbuster_api::ids::{AccountId, OrderId};
use serde_json::Value;
use sqlx::{AssertSqlSafe, PgPool};

use super::allowlists::{self, Allowlist};
use crate::model::Result;

const WHOLE_ROW: &str = "to_jsonb(it)";
const SALE_SESSION: &str =
    "to_jsonb(it) || jsonb_build_object('invited', (select count(*) from invitations where sale_session_id = it.id))";
/// Nothing that names a buyer.
const ACCOUNT: &str = "jsonb_build_object('username', case when role <> 'buyer' then username end, 'role', role,
    'disabled_at', disabled_at, 'erased_at', erased_at, 'points', points, 'level', level)";
const ORDER: &str =
    "select jsonb_build_object('status', status, 'address', address, 'shipment', shipment, 'payments', (
        select jsonb_agg(to_jsonb(p) - '{listing_id, epoch, seq}'::text[] order by received_at) from payments p
        where (listing_id, epoch, seq, tag) = ($1, $2, $3, $4)))
    from (select) always left join orders on (listing_id, epoch, seq, tag) = ($1, $2, $3, $4)";

/// Each kind's word in a path, its table, its state, and the fields that may be logged.
type Kind = (&'static str, &'static str, &'static str, Allowlist);
const NUMBERED: [Kind; 12] = [
    ("accounts", "accounts", ACCOUNT, allowlists::ACCOUNT),
    ("allowlist", "list_entries", WHOLE_ROW, allowlists::LIST_ENTRY),
    ("api-keys", "api_keys", WHOLE_ROW, allowlists::API_KEY),
    ("bans", "list_entries", WHOLE_ROW, allowlists::LIST_ENTRY),
    ("dead-letters", "dead_letters", WHOLE_ROW, allowlists::DEAD_LETTER),
    ("listings", "listings", WHOLE_ROW, allowlists::LISTING),
    ("products", "products", WHOLE_ROW, allowlists::PRODUCT),
    ("rules", "rules", WHOLE_ROW, allowlists::RULE),
    ("sale-sessions", "sale_sessions", SALE_SESSION, allowlists::SALE_SESSION),
    ("skus", "skus", WHOLE_ROW, allowlists::SKU),
    ("themes", "themes", WHOLE_ROW, allowlists::THEME),
    ("webhooks", "webhooks", WHOLE_ROW, allowlists::WEBHOOK),
];
const SINGLE: [Kind; 2] =
    [("shop", "shop", WHOLE_ROW, allowlists::SHOP), ("switches", "protection", WHOLE_ROW, allowlists::SWITCHES)];

#[derive(Clone, Copy)]
pub enum Subject {
    Numbered(Kind, i64),
    Single(Kind),
    Order(OrderId),
}

impl Subject {
    pub fn account(id: AccountId) -> Self {
        Self::Numbered(NUMBERED[0], id.0)
    }

    /// From two parts of a path, such as `skus` and `7`.
    pub fn named(word: &str, id: &str) -> Option<Self> {
        let among = |kinds: &[Kind]| kinds.iter().copied().find(|kind| kind.0 == word);
        match word {
            "orders" => id.parse().ok().map(Self::Order),
            "buyers" | "staff" => id.parse().ok().map(Self::account),
            _ => among(&SINGLE).map(Self::Single).or_else(|| Some(Self::Numbered(among(&NUMBERED)?, id.parse().ok()?))),
        }
    }

    pub(super) fn get_allowlist(&self) -> Allowlist {
        match *self {
            Self::Numbered((.., allowlist), _) | Self::Single((.., allowlist)) => allowlist,
            Self::Order(_) => allowlists::ORDER,
        }
    }

    /// `None` if it does not exist.
    pub(super) async fn state(&self, ledger: &PgPool) -> Result<Option<Value>> {
        let query = match *self {
            Self::Numbered((_, table, state, _), id) => {
                sqlx::query_scalar(AssertSqlSafe(format!("select {state} from {table} it where id = $1"))).bind(id)
            }
            Self::Single((_, table, state, _)) => {
                sqlx::query_scalar(AssertSqlSafe(format!("select {state} from {table} it")))
            }
            Self::Order(id) => sqlx::query_scalar(ORDER).bind(id.listing_id).bind(id.epoch).bind(id.seq).bind(id.tag),
        };
        Ok(query.fetch_optional(ledger).await?)
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Numbered((word, ..), id) => write!(out, "{word}/{id}"),
            Self::Single((word, ..)) => out.write_str(word),
            Self::Order(id) => write!(out, "orders/{id}"),
        }
    }
}
