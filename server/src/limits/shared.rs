//! Buckets that all nodes share. They live in Redis, and takes go there in batches.

use std::sync::{Arc, LazyLock};

use bytes::BufMut;
use redis::{Script, ScriptInvocation};
use tokio::sync::oneshot;

use super::{
    bucket::{Bucket, Rate, Reading},
    own::OwnBuckets,
};
use crate::{
    infra::{batcher::Batcher, redis::Redis},
    model::Result,
};

static TAKE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("take.lua")));

/// A batch's keys share a hash tag, so this is over how many primaries of a Cluster the buckets can spread.
const LANES: u64 = 4;
/// Redis serves nobody else meanwhile.
const MAX_BATCH: usize = 512;

struct Waiting {
    bucket: Bucket,
    tokens: u32,
    reply: oneshot::Sender<Reading>,
}

pub struct SharedBuckets {
    lanes: Vec<Batcher<Waiting>>,
    own: Arc<OwnBuckets>,
}

struct Lane {
    redis: Arc<Redis>,
    own: Arc<OwnBuckets>,
    key_prefix: String,
}

impl SharedBuckets {
    pub fn start(redis: &Arc<Redis>, deployment: &str, own: &Arc<OwnBuckets>) -> Self {
        let start = |number| {
            let key_prefix = format_key_prefix(deployment, number);
            let lane = Arc::new(Lane { redis: redis.clone(), own: own.clone(), key_prefix });
            Batcher::spawn(MAX_BATCH, move |batch| lane.clone().pass(batch))
        };
        Self { lanes: (0..LANES).map(start).collect(), own: own.clone() }
    }

    /// Exact across nodes. A refusal that the node knows of costs Redis nothing, and if Redis does not
    /// answer, the node's own bucket decides.
    pub async fn take(&self, bucket: Bucket, tokens: u32) -> Reading {
        let known = self.own.foresee(bucket, tokens);
        if !known.passed() {
            return known;
        }
        let (reply, replied) = oneshot::channel();
        self.lanes[(bucket.id % LANES) as usize].submit(Waiting { bucket, tokens, reply });
        replied.await.unwrap_or_else(|_| self.own.take(bucket, tokens))
    }
}

impl Lane {
    /// On a failure the replies are dropped.
    async fn pass(self: Arc<Self>, batch: Vec<Waiting>) {
        let takes = batch.iter().map(|waiting| (waiting.bucket, waiting.tokens));
        let call = prepare_call(&self.key_prefix, takes);
        let Ok(debts) = self.redis.run::<Vec<u8>>(&call).await else { return };
        for (Waiting { bucket, tokens, reply }, debt) in batch.into_iter().zip(debts.as_chunks().0) {
            let reading = bucket.rate.take(f64::from_le_bytes(*debt) as u64, tokens);
            self.own.follow(bucket, reading.debt_ns);
            let _ = reply.send(reading);
        }
    }
}

fn format_key_prefix(deployment: &str, shard_index: u64) -> String {
    format!("doorbuster:{deployment}:bucket:{{b{shard_index}}}")
}

/// Each of `takes` is a bucket and a token count.
fn prepare_call(key_prefix: &str, takes: impl Iterator<Item = (Bucket, u32)>) -> ScriptInvocation<'static> {
    let mut call = TAKE.prepare_invoke();
    let mut packed_takes = Vec::new();
    // The id is in hexadecimal: a raw byte could be a brace, which some proxies read as part of the hash tag.
    let mut key = [key_prefix.as_bytes(), &[0; 16]].concat();
    for (Bucket { id, rate }, tokens) in takes {
        hex::encode_to_slice(id.to_be_bytes(), &mut key[key_prefix.len()..]).expect("8 bytes are 16 digits");
        call.key(&key);
        packed_takes.put_f64_le((u64::from(tokens) * rate.token_ns) as f64);
        packed_takes.put_f64_le((u64::from(rate.burst - tokens.max(1)) * rate.token_ns) as f64);
    }
    call.arg(packed_takes);
    call
}

/// Runs `take.lua` on two buckets under `scratch_name`, which no deployment may have. Their keys expire after 2 ms.
pub async fn probe_script(redis: &Redis, scratch_name: &str) -> Result<()> {
    let takes = [0, 1].map(|id| (Bucket { id, rate: Rate { token_ns: 1, burst: 1 } }, 1));
    redis.run(&prepare_call(&format_key_prefix(scratch_name, 0), takes.into_iter())).await
}
