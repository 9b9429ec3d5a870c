//! Puts batches of purchases to their gates.

use bytes::BufMut;
use doorbuster_api::ids::{AccountId, ListingId, SkuId};
use futures::future::join_all;

use super::{Gates, Outcome, layout, script};
use crate::model::{Result, claim::RequestKey};

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub buyer: AccountId,
    pub key: RequestKey,
    pub sku: SkuId,
    pub quantity: i32,
    pub expected_price: Option<i64>,
    /// The buyer may not make a new purchase, but a retry still finds their order.
    pub is_barred: bool,
}

/// What the node knows and allows.
#[derive(Clone, Copy, Debug)]
pub struct Admission {
    /// The ledger's epoch as last seen. An older gate is not used.
    pub epoch: i32,
    /// Claims of that epoch known to be stored.
    pub stored: i32,
    /// Claims that may be waiting on top of those. With 0 the gate answers but takes no stock.
    pub max_backlog: u32,
    pub purchases_per_second: f64,
    pub burst: u32,
    pub max_expiries: u16,
    /// A turn in a line is good for one order. What its buyer leaves or gives back is for the next in line.
    pub is_one_order_each: bool,
}

/// Bounds a buyer's record, which also keeps their cancelled and expired orders.
const MAX_ORDERS: u16 = 100;

/// Purchases from one listing.
pub struct Batch {
    pub listing: ListingId,
    pub admission: Admission,
    pub requests: Vec<Request>,
}

impl Batch {
    fn pack(&self) -> Vec<u8> {
        let Self { admission, requests, .. } = self;
        let mut skus = Vec::from_iter(requests.iter().map(|request| request.sku));
        skus.sort_unstable();
        skus.dedup();
        let mut packed = Vec::with_capacity(64 * (requests.len() + 1));
        packed.put_i32_le(admission.epoch);
        packed.put_i32_le(admission.stored);
        packed.put_u32_le(admission.max_backlog);
        packed.put_f64_le(1000.0 / admission.purchases_per_second);
        packed.put_u32_le(admission.burst);
        packed.put_u16_le(admission.max_expiries);
        packed.put_u16_le(if admission.is_one_order_each { 1 } else { MAX_ORDERS });
        packed.put_u16_le(skus.len() as u16);
        for &sku in &skus {
            packed.put_slice(layout::sku_field(sku).as_bytes());
            packed.put_u8(0);
        }
        for request in requests {
            packed.put_slice(&layout::buyer_field(request.buyer));
            packed.put_slice(&request.key.0);
            packed.put_f64_le(request.sku.0 as f64);
            packed.put_f64_le(request.expected_price.unwrap_or(-1) as f64);
            packed.put_u16_le(skus.partition_point(|&sku| sku <= request.sku) as u16);
            packed.put_u16_le(request.quantity as u16);
            packed.put_u8(request.is_barred.into());
        }
        packed
    }
}

impl Gates {
    /// The most requests for one call: Redis serves nobody else meanwhile.
    pub const MAX_BATCH: usize = 512;

    /// Redis's time in ms, and for each batch the outcomes of its requests, or `None` if its gate is not usable.
    /// In a sharded Redis each batch is a call of its own, and one that fails is also `None`.
    pub async fn claim(&self, batches: &[Batch]) -> Result<(i64, Vec<Option<Vec<Outcome>>>)> {
        let get_key = |listing| self.key(listing);
        if batches.len() == 1 || self.are_together() {
            return self.call_reservation_script(batches, get_key).await;
        }
        let replies = join_all(batches.chunks(1).map(|batch| self.call_reservation_script(batch, get_key))).await;
        let now_ms = replies.iter().flatten().map(|(now_ms, _)| *now_ms).max().unwrap_or_default();
        Ok((now_ms, replies.into_iter().map(|reply| reply.ok()?.1.pop()?).collect()))
    }

    pub(super) async fn call_reservation_script(
        &self,
        batches: &[Batch],
        get_key: impl Fn(ListingId) -> String,
    ) -> Result<(i64, Vec<Option<Vec<Outcome>>>)> {
        let mut call = script!("claim.lua").prepare_invoke();
        for batch in batches {
            call.key(get_key(batch.listing)).arg(batch.pack());
        }
        let (now_ms, passed): (i64, Vec<Option<Passed>>) = self.redis.run(&call).await?;
        let outcomes = |(epoch, mut seq, results): Passed| {
            let mut outcomes = Vec::from_iter(results.as_chunks().0.iter().map(Outcome::unpack));
            for outcome in &mut outcomes {
                if let Outcome::Claimed(ticket) = outcome {
                    seq += 1;
                    (ticket.epoch, ticket.seq) = (epoch, seq);
                }
            }
            outcomes
        };
        Ok((now_ms, passed.into_iter().map(|passed| passed.map(outcomes)).collect()))
    }
}

/// As `lua/claim.lua` gives it for one gate.
type Passed = (i32, i32, Vec<u8>);
