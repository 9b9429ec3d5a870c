//! A claim: a purchase that passed the gate and is on its way to the ledger.

use aws_lc_rs::{digest, hmac};
use doorbuster_api::{
    Time,
    ids::{AccountId, ListingId, OrderId, SkuId},
    problem::Code,
};
use serde::{Deserialize, Serialize};

/// Stands for an `Idempotency-Key`. Hashing gives it a fixed size and keeps users' text out of Redis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, sqlx::Type)]
#[sqlx(transparent)]
pub struct RequestKey(pub [u8; 16]);

impl RequestKey {
    pub fn of(idempotency_key: &[u8]) -> Self {
        let hash = digest::digest(&digest::SHA256, idempotency_key);
        Self(*hash.as_ref().first_chunk().expect("SHA-256 has 32 bytes"))
    }

    /// For a request without a key, so that the gate script is still safe to run twice.
    pub fn random() -> Self {
        Self(rand::random())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    #[serde(with = "Packed")]
    pub id: OrderId,
    #[serde(with = "PackedAccount")]
    pub buyer: AccountId,
    #[serde(with = "PackedSku")]
    pub sku: SkuId,
    pub key: RequestKey,
    pub quantity: i32,
    pub unit_price: i64,
}

// Ids are text in JSON. In a queue message they stay numbers.
#[derive(Serialize, Deserialize)]
#[serde(remote = "OrderId")]
struct Packed {
    #[serde(with = "PackedListing")]
    listing_id: ListingId,
    epoch: i32,
    seq: i32,
    tag: i64,
}
#[derive(Serialize, Deserialize)]
#[serde(remote = "ListingId")]
struct PackedListing(i64);
#[derive(Serialize, Deserialize)]
#[serde(remote = "AccountId")]
struct PackedAccount(i64);
#[derive(Serialize, Deserialize)]
#[serde(remote = "SkuId")]
struct PackedSku(i64);

/// Follows a listing's claims down its queue: by the time it arrives, the first `claims` should be stored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Marker {
    pub listing: ListingId,
    pub epoch: i32,
    pub claims: i32,
}

/// What the ledger made of a claim.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Verdict {
    Stored {
        #[serde(with = "chrono::serde::ts_microseconds")]
        created_at: Time,
        #[serde(with = "chrono::serde::ts_microseconds")]
        pay_by: Time,
    },
    /// An earlier delivery stored it, so the order may have moved on.
    AlreadyStored,
    /// Its epoch was closed first.
    Failed,
    /// It would break a promise. It stays queued until the rebuild that this causes closes its epoch.
    Refused,
    /// Its buyer is restricted. It will never be an order, and its units have been returned.
    Rejected(Rejection),
}

/// Why the database rejected a reservation that the stock cache had no reason to reject.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, sqlx::Type)]
#[sqlx(type_name = "rejection_reason", rename_all = "snake_case")]
pub enum Rejection {
    Erased,
    Banned,
    LimitReached,
    TooManyExpiries,
}

impl From<Rejection> for Code {
    fn from(rejection: Rejection) -> Self {
        match rejection {
            Rejection::Erased => Self::Unauthorized,
            Rejection::Banned => Self::Banned,
            Rejection::LimitReached => Self::LimitReached,
            Rejection::TooManyExpiries => Self::TooManyExpiries,
        }
    }
}

/// Ties an order id to its buyer, so that a queued order, which is stored nowhere, is still private.
pub struct OrderIdSigner(hmac::Key);

impl OrderIdSigner {
    pub fn new(key: &[u8]) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, key))
    }

    pub fn sign(&self, listing_id: ListingId, epoch: i32, seq: i32, buyer: AccountId) -> OrderId {
        let signed = [listing_id.0, epoch.into(), seq.into(), buyer.0].map(i64::to_be_bytes);
        let mac = hmac::sign(&self.0, signed.as_flattened());
        let first = u64::from_be_bytes(*mac.as_ref().first_chunk().expect("SHA-256 has 32 bytes"));
        OrderId { listing_id, epoch, seq, tag: (first >> 16) as i64 }
    }

    pub fn belongs_to(&self, id: OrderId, buyer: AccountId) -> bool {
        self.sign(id.listing_id, id.epoch, id.seq, buyer).tag == id.tag
    }
}
