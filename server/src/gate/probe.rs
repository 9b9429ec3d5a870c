//! Runs the real gate scripts on scratch keys, for the readiness check and for `doorbuster doctor`.

use std::sync::Arc;

use anyhow::anyhow;
use doorbuster_api::ids::{AccountId, ListingId, SkuId};
use redis::Script;

use super::{Admission, Batch, Gates, Marks, Outcome, Request, script};
use crate::{
    infra::redis::Redis,
    model::{Error, Fence, Result, claim::RequestKey},
};

/// The SKU that `lua/seed.lua` creates.
const SKU: SkuId = SkuId(1);
/// Their gates are in two slots, 9842 and 5649.
const LISTINGS: [ListingId; 2] = [ListingId(1), ListingId(2)];
const FENCE: Fence = Fence(1);

impl Gates {
    /// Fails unless the purchase script reserves a unit. The scratch gate expires by itself.
    pub async fn probe_purchase(&self) -> Result<()> {
        let key = format!("doorbuster:{}:{{probe}}:{}", self.deployment, rand::random::<u64>());
        self.redis.run::<()>(&script!("seed.lua").key(&key)).await?;
        let (_, outcomes) = self.call_reservation_script(&[create_batch(LISTINGS[0])], |_| key.clone()).await?;
        ensure_reserved(&outcomes)
    }

    /// Runs every gate script on two gates under `scratch_name`, which no deployment may have, and deletes them.
    pub async fn probe_scripts(redis: Arc<Redis>, scratch_name: &str) -> Result<()> {
        let gates = Self::new(redis, scratch_name);
        gates.run_scripts().await?;
        let delete = Script::new("redis.call('UNLINK', KEYS[1])");
        for listing in LISTINGS {
            gates.redis.run::<()>(&delete.key(gates.key(listing))).await?;
        }
        Ok(())
    }

    /// After a failure, the keys that it has created expire by themselves.
    async fn run_scripts(&self) -> Result<()> {
        for listing in LISTINGS {
            let staging_key = self.staging_key(listing, 1);
            let field_count: usize = self.redis.run(&script!("seed.lua").key(&staging_key)).await?;
            self.redis.run::<()>(script!("stage.lua").key(&staging_key).arg(("epoch", 1))).await?;
            let mut install = script!("install.lua").key(self.key(listing));
            self.redis.run::<()>(install.key(&staging_key).arg((FENCE.0, field_count, 0))).await?;
            self.expire(listing, FENCE).await?;
        }
        self.beside(&LISTINGS, |&listing| listing).await.1?;
        ensure_reserved(&self.claim(&LISTINGS.map(create_batch)).await?.1)?;

        let listing = LISTINGS[0];
        Marks::default().renew(self, listing, &[SKU]).await?;
        self.redis.run::<()>(script!("change.lua").key(self.key(listing)).arg((1, 0, 1, "", "", ""))).await?;
        self.close(listing, FENCE).await.map(drop)
    }
}

fn create_batch(listing: ListingId) -> Batch {
    let admission = Admission {
        epoch: 1,
        stored: 0,
        max_backlog: 1,
        purchases_per_second: 1.0,
        burst: 1,
        max_expiries: 1,
        is_one_order_each: false,
    };
    let key = RequestKey::random();
    let request = Request { buyer: AccountId(1), key, sku: SKU, quantity: 1, expected_price: None, is_barred: false };
    Batch { listing, admission, requests: vec![request] }
}

fn ensure_reserved(outcomes: &[Option<Vec<Outcome>>]) -> Result<()> {
    let is_reserved = outcomes.iter().all(|batch| matches!(batch.as_deref(), Some([Outcome::Claimed(_)])));
    is_reserved
        .ok_or_else(|| Error::unavailable(anyhow!("the purchase script returned {outcomes:?} for a scratch gate")))
}
