//! All that was asked and answered in one drill, in plain words and numbers.

use std::{collections::BTreeSet, ops::Range};

use serde::Serialize;

/// Milliseconds since 1970, on the clock that PostgreSQL also reads.
pub type Moment = i64;

pub fn now() -> Moment {
    chrono::Utc::now().timestamp_millis()
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct History {
    /// How many nodes take requests.
    pub nodes: usize,
    pub offers: Vec<Offer>,
    pub strikes: Vec<Strike>,
    /// When a node was killed, frozen or restarting, and so owed no answer.
    pub absences: Vec<(usize, Range<Moment>)>,
    /// From the last of the crowd until every unit was sold and every claim had ended.
    pub closing: Range<Moment>,
    /// The nodes' log lines about claims that the ledger had to refuse.
    pub refused_claims: Vec<String>,
    pub exchanges: Vec<Exchange>,
    /// Every request to the shop's webhook, including repeated deliveries.
    pub webhook_requests: Vec<WebhookRequest>,
    pub line: LineHistory,
    pub restores: Vec<Restore>,
    pub clones: Vec<CloneHistory>,
}

#[derive(Clone, Debug, Serialize)]
pub struct WebhookRequest {
    pub event_id: String,
    pub event: Happening,
    pub received_at: Moment,
}

/// One rename of the deployment, and how far the operator got with it.
#[derive(Clone, Debug, Serialize)]
pub struct Restore {
    pub deployment_name: String,
    /// When the drill read the new name and replaced its tokens.
    pub renamed_at: Moment,
    /// When the last of the serving nodes first reported the restore as unconfirmed.
    pub reported_at: Option<Moment>,
    /// When the operator first sent the confirmation.
    pub confirmation_sent_at: Option<Moment>,
    pub is_confirmed: bool,
}

/// What a node did on a copy of the database. Nobody confirms its restore.
#[derive(Clone, Debug, Default, Serialize)]
pub struct CloneHistory {
    pub is_restore_reported: bool,
    pub exchanges: Vec<Exchange>,
    pub webhook_requests: Vec<WebhookRequest>,
    /// The order events in the copy that it did not have before its node started.
    pub order_events: Vec<OrderEvent>,
}

/// The creation or the expiry of an order.
#[derive(Clone, Debug, PartialEq, Serialize, sqlx::FromRow)]
pub struct OrderEvent {
    pub order: String,
    /// `created` or `expired`.
    pub kind: String,
    pub at: Moment,
}

/// An event's type, and its order or SKU.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, sqlx::FromRow)]
pub struct Happening {
    pub kind: String,
    pub about: String,
}

/// A listing with a waiting room, which sells beside the others.
#[derive(Clone, Debug, Default, Serialize)]
pub struct LineHistory {
    pub listing: i64,
    pub stock: i64,
    pub sightings: Vec<Sighting>,
    /// The orders that buyers were told are stored.
    pub wins: Vec<LineOrder>,
    /// Refusals that no honest buyer should get.
    pub wrong_answers: Vec<LineRejection>,
    /// In the end, no unit was left while somebody still waited.
    pub came_to_rest: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct LineOrder {
    pub id: String,
    pub requested_at: Moment,
}

#[derive(Clone, Debug, Serialize)]
pub struct LineRejection {
    pub status: u16,
    pub problem: String,
    pub during: Range<Moment>,
}

/// What a buyer who had joined was told.
#[derive(Clone, Debug, Serialize)]
pub struct Sighting {
    pub buyer: i64,
    /// The ticket, its number and the commitment. `None` if they were told that they had not joined.
    pub receipt: Option<(String, u32, String)>,
    pub place: Option<u32>,
    pub requested_at: Moment,
}

/// A SKU as it went on sale.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Offer {
    pub listing: i64,
    pub sku: i64,
    pub stock: i64,
    pub listing_limit: i64,
    pub sku_limit: i64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Strike {
    pub fault: String,
    pub may_lose_redis_data: bool,
    pub may_lose_commits: bool,
    /// It ends when the failed part is back.
    pub during: Range<Moment>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Exchange {
    pub node: usize,
    pub during: Range<Moment>,
    pub ask: Ask,
    pub answer: Answer,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ask {
    Buy(Wish),
    Read {
        order: String,
    },
    Cancel {
        order: String,
    },
    Pay {
        order: String,
        transaction: String,
        amount: i64,
    },
    /// Negative `units` withdraw stock.
    Restock {
        sku: i64,
        units: i64,
    },
    SignUp {
        username: String,
    },
    /// Presents the access token or the refresh token of `username`, whose sign-up was sent at `signed_up_at`.
    UseToken {
        username: String,
        signed_up_at: Moment,
        is_refresh_token: bool,
    },
}

#[derive(Clone, Debug, Serialize)]
pub struct Wish {
    pub buyer: i64,
    pub listing: i64,
    pub sku: i64,
    pub quantity: i64,
    pub key: String,
    /// This key has not been sent before.
    pub is_new: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Order { id: String, status: String },
    Payment { state: String },
    Account { username: String },
    Done,
    Refused { status: u16, code: String, available: Option<i64> },
    Silence(String),
}

impl Answer {
    /// The request may or may not have gone through, and is to be sent again. After a restore, a 401 is
    /// retried with a new token.
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Silence(_) | Self::Refused { status: 401 | 429 | 503, .. })
    }

    pub fn is_refusal(&self, wanted: &str) -> bool {
        matches!(self, Self::Refused { code, .. } if code == wanted)
    }

    /// The id and the status.
    pub fn order(&self) -> Option<(&str, &str)> {
        let Self::Order { id, status } = self else { return None };
        Some((id, status))
    }

    /// The id, if the answer says that the order is stored.
    pub fn stored_order(&self) -> Option<&str> {
        self.order().filter(|(_, status)| !matches!(*status, "queued" | "failed")).map(|(id, _)| id)
    }
}

impl History {
    /// Returns the events that the webhook received, without repeated deliveries.
    pub fn get_distinct_events(&self) -> BTreeSet<(&str, &Happening)> {
        self.webhook_requests.iter().map(|request| (request.event_id.as_str(), &request.event)).collect()
    }

    /// Returns the first restore that the drill observed at or after `timestamp`.
    pub fn find_restore_after(&self, timestamp: Moment) -> Option<&Restore> {
        self.restores.iter().find(|restore| restore.renamed_at >= timestamp)
    }

    pub fn purchases(&self) -> impl Iterator<Item = (&Wish, &Exchange)> {
        self.exchanges.iter().filter_map(|exchange| match &exchange.ask {
            Ask::Buy(wish) => Some((wish, exchange)),
            _ => None,
        })
    }
}
