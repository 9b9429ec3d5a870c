//! Dead letters: the queue's messages that no consumer could take.

use macro_rules_attribute::apply;

use crate::{
    Time,
    ids::{DeadLetterId, ListingId},
    row, word,
};

/// `unreadable`: a consumer could not decode it. `too_many_deliveries`: twenty consumers in a row took it and went
/// away. `processing_failed`: storing one of its reservations failed with a permanent error. `other`: a policy of the
/// broker expired it, or someone put it there.
#[apply(word!)]
#[cfg_attr(feature = "server", derive(sqlx::Type), sqlx(type_name = "text", rename_all = "snake_case"))]
pub enum DeadLetterReason {
    Unreadable,
    TooManyDeliveries,
    Other,
    ProcessingFailed,
}

/// `claims` are purchases on their way to the ledger. A `marker` is reconciliation's, which sends another.
#[apply(word!)]
#[cfg_attr(feature = "server", derive(sqlx::Type), sqlx(type_name = "text", rename_all = "snake_case"))]
pub enum DeadLetterContent {
    Claims,
    Marker,
    Unknown,
}

#[apply(row!)]
pub struct DeadLetter {
    pub id: DeadLetterId,
    pub died_at: Time,
    pub reason: DeadLetterReason,
    /// The queue that it died in.
    pub queue: Option<String>,
    pub content: DeadLetterContent,
    /// How many claims it carried.
    pub claims: i64,
    /// The order ids of the first 20.
    pub order_ids: Vec<String>,
    /// A marker's listing.
    pub listing_id: Option<ListingId>,
    /// Its size.
    pub bytes: i64,
    /// The first 64, in hexadecimal.
    pub first_bytes: String,
}
