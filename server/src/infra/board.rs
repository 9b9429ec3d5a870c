//! A Redis hash in which each node posts its own recent figures, for any node to read.
//!
//! A post replaces the node's last one, so a board is complete again soon after Redis is wiped.

use std::{
    marker::PhantomData,
    sync::{Arc, LazyLock},
    time::Duration,
};

use redis::Script;
use serde::{Serialize, de::DeserializeOwned};

use super::redis::Redis;
use crate::model::Result;

static POST: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/post.lua")));
static READ: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/read.lua")));

pub struct Board<Post> {
    redis: Arc<Redis>,
    key: String,
    kept_ms: u64,
    retention_ms: u64,
    posts: PhantomData<fn(Post)>,
}

impl<Post: Serialize + DeserializeOwned> Board<Post> {
    pub fn new(redis: Arc<Redis>, deployment: &str, name: &str, kept: Duration) -> Self {
        let key = format!("doorbuster:{deployment}:{name}");
        let kept_ms = kept.as_millis() as u64;
        Self { redis, key, kept_ms, retention_ms: kept_ms, posts: PhantomData }
    }

    /// Keeps posts readable for `retention`, unless a new node prunes them earlier.
    pub fn with_retention(self, retention: Duration) -> Self {
        Self { retention_ms: retention.as_millis() as u64, ..self }
    }

    pub async fn post(&self, node: u64, post: &Post) -> Result<()> {
        let packed = postcard::to_vec(post).expect("a post holds only numbers, text and lists");
        self.redis.run(POST.key(&self.key).arg((node, packed, self.kept_ms, self.retention_ms))).await
    }

    /// Each node's last post, with its age. One that cannot be read is of another version, and is left out.
    pub async fn read(&self) -> Result<Vec<(Post, Duration)>> {
        let posted: Vec<(u64, Vec<u8>)> = self.redis.run(READ.key(&self.key).arg(self.retention_ms)).await?;
        let unpack = |(age_ms, packed): (u64, Vec<u8>)| {
            Some((postcard::from_bytes(&packed).ok()?, Duration::from_millis(age_ms)))
        };
        Ok(posted.into_iter().filter_map(unpack).collect())
    }
}
