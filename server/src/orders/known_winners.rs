//! Who has an order in a listing, as far as one consumer has stored every one of them. It saves looking for the earlier
//! orders of buyers who cannot have any, which in a rush is nearly everyone.

use std::time::{Duration, Instant};

use doorbuster_api::ids::{AccountId, ListingId};
use foldhash::HashMap;
use parking_lot::Mutex;
use roaring::RoaringTreemap;

const KEPT_FOR: Duration = Duration::from_secs(3_600);

/// A listing's epoch, and how many of its claims are stored. No order is added without moving it.
pub type Position = (i32, i32);

struct Winners {
    at: Position,
    buyers: RoaringTreemap,
    used_at: Instant,
}

#[derive(Default)]
pub struct KnownWinners(Mutex<HashMap<ListingId, Winners>>);

impl KnownWinners {
    /// For listings that have no orders at all.
    pub(super) fn begin(&self, listings: impl Iterator<Item = (ListingId, Position)>) {
        let (mut known, used_at) = (self.0.lock(), Instant::now());
        known.retain(|_, winners| used_at < winners.used_at + KEPT_FOR);
        known.extend(listings.map(|(listing, at)| (listing, Winners { at, buyers: RoaringTreemap::new(), used_at })));
    }

    /// `at` is read under the listing's row lock. If anyone else has stored an order, it is not the one known here.
    pub(super) fn may_have_order(&self, listing: ListingId, at: Position, buyer: AccountId) -> bool {
        self.0.lock().get(&listing).is_none_or(|winners| winners.at != at || winners.buyers.contains(buyer.0 as u64))
    }

    /// Notes the buyers of orders that were committed on top of `at`, one for each order.
    pub(super) fn add(&self, listing: ListingId, at: Position, buyers: impl Iterator<Item = AccountId>) {
        if let Some(winners) = self.0.lock().get_mut(&listing).filter(|winners| winners.at == at) {
            for buyer in buyers {
                winners.buyers.insert(buyer.0 as u64);
                winners.at.1 += 1;
            }
            winners.used_at = Instant::now();
        }
    }
}
