//! Pictures: kept in the ledger so that every node serves them, and named by their content.
//!
//! A name carries a MAC, so a node tells a made-up one from a real one without asking the ledger,
//! and need not hear of an upload before it can serve it.

use std::time::Duration;

use aws_lc_rs::{constant_time, digest, hmac};
use bytes::Bytes;
use doorbuster_api::{
    Page, Time, calls,
    catalog::{Image, StoredImage},
    problem::Code,
};
use moka::{policy::EvictionPolicy, sync::Cache};
use sqlx::{PgConnection, PgPool};
use strum::VariantArray;
use tokio::{sync::Mutex, task::spawn_blocking};

use super::{image_format::Format, products, strip_metadata::strip_metadata};
use crate::model::{Error, Result, paging::Paging};

const HASH_BYTES: usize = 16;
const MAC_BYTES: usize = 8;
const MAX_CACHED_BYTES: u64 = 256 * 1024 * 1024;
const LOAD_PATIENCE: Duration = Duration::from_secs(5);
const MAX_MISSING_NAMES: u64 = 10_000;
const MISSING_NAME_LIFETIME: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Picture {
    /// Of `content`, in hex digits.
    pub hash: String,
    pub format: Format,
    pub content: Bytes,
}

pub struct Images {
    ledger: PgPool,
    key: hmac::Key,
    cached: Cache<String, Picture>,
    /// Names of deleted images, so that requests for one cost a query a second at most.
    missing_names: Cache<String, ()>,
    /// One load at a time: a crowd that wants one picture makes one query, and purchases keep their connections.
    /// It holds the `deletion_count` that `cached` reflects, so an eviction cannot overtake a load.
    loading: Mutex<Option<i64>>,
}

impl Images {
    /// `lasting_key` must outlive a change of the `secret` setting, as the names do.
    pub fn new(ledger: PgPool, lasting_key: &[u8]) -> Self {
        let own_key = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, lasting_key), b"image names");
        let cached = Cache::builder().max_capacity(MAX_CACHED_BYTES).eviction_policy(EvictionPolicy::lru());
        Self {
            ledger,
            key: hmac::Key::new(hmac::HMAC_SHA256, own_key.as_ref()),
            cached: cached.weigher(|_, image: &Picture| image.content.len() as u32).build(),
            missing_names: Cache::builder().max_capacity(MAX_MISSING_NAMES).time_to_live(MISSING_NAME_LIFETIME).build(),
            loading: Mutex::new(None),
        }
    }

    pub fn name(&self, format: Format, content: &[u8]) -> String {
        self.signed(&hash_content(content), format)
    }

    fn signed(&self, hash: &str, format: Format) -> String {
        let mac = hmac::sign(&self.key, format!("{hash}.{format}").as_bytes());
        format!("{hash}{}.{format}", hex::encode(&mac.as_ref()[..MAC_BYTES]))
    }

    pub async fn upload(&self, content: Bytes, by: &str) -> Result<Image> {
        let unknown = || Error::invalid("body", "must be a PNG, JPEG, WebP, GIF or AVIF picture");
        let format = Format::of_upload(&content).ok_or_else(unknown)?;
        let stripped = spawn_blocking(move || strip_metadata(format, &content)).await.map_err(Error::internal)?;
        if stripped.is_damaged {
            return Err(Error::invalid("body", format!("is a truncated or damaged {format} file; save it again")));
        }
        let name = self.name(format, &stripped.content);
        insert(&mut *self.ledger.acquire().await?, &name, &stripped.content, by).await?;
        self.missing_names.invalidate(&name);
        Ok(Image { url: url(&name), content_type: format.content_type().to_owned() })
    }

    pub async fn get(&self, name: &str) -> Result<Picture> {
        let format = self.verify(name).ok_or(Code::NotFound)?;
        match self.find_cached(name)? {
            Some(image) => Ok(image),
            None => self.load(name, format).await,
        }
    }

    /// Newest first. The cursor is the last entry's `created_at` in microseconds, a dot, and its name.
    pub async fn list_uploads(&self, paging: Paging<String>) -> Result<Page<StoredImage>> {
        let parse_cursor = |cursor: &str| {
            let (microseconds, name) = cursor.split_once('.')?;
            let created_at = Time::from_timestamp_micros(microseconds.parse().ok()?)?;
            Some((created_at.max(Time::UNIX_EPOCH), name.to_owned()))
        };
        let invalid_cursor = || Error::invalid("cursor", "must be the next_cursor of the page before");
        let cursor = paging.after.as_deref().map(|cursor| parse_cursor(cursor).ok_or_else(invalid_cursor));
        let (last_created_at, last_name) = cursor.transpose()?.unzip();
        let query = "select name, created_by, created_at from images
                     where $1::timestamptz is null or (created_at, name) < ($1, $2)
                     order by created_at desc, name desc limit $3";
        let query = sqlx::query_as(query).bind(last_created_at).bind(last_name).bind(paging.rows());
        let rows: Vec<(String, String, Time)> = query.fetch_all(&self.ledger).await?;
        let images = rows.into_iter().map(|(name, created_by, created_at)| StoredImage {
            url: url(&name),
            name,
            created_by,
            created_at,
        });
        Ok(paging.page(images, |image| format!("{}.{}", image.created_at.timestamp_micros(), image.name)))
    }

    /// Deletes the image and removes it from every product. Other nodes follow in [`Self::evict_deleted`].
    pub async fn delete_upload(&self, name: &str, by: &str) -> Result<()> {
        self.verify(name).ok_or(Code::NotFound)?;
        let mut transaction = self.ledger.begin().await?;
        super::take_turn(&mut transaction).await?;
        let deleted = sqlx::query("delete from images where name = $1").bind(name).execute(&mut *transaction).await?;
        if deleted.rows_affected() == 0 {
            return Err(Code::NotFound.into());
        }
        sqlx::query("update image_deletions set deletion_count = deletion_count + 1")
            .execute(&mut *transaction)
            .await?;
        products::remove_image(&mut transaction, &url(name), by).await?;
        transaction.commit().await?;
        let _guard = self.loading.lock().await;
        self.cached.invalidate(name);
        Ok(())
    }

    /// Empties the cache if any node has deleted an image since the last call.
    pub async fn evict_deleted(&self) -> Result<()> {
        let count = sqlx::query_scalar("select deletion_count from image_deletions").fetch_one(&self.ledger).await?;
        if self.loading.lock().await.replace(count) != Some(count) {
            self.cached.invalidate_all();
        }
        Ok(())
    }

    fn verify(&self, name: &str) -> Option<Format> {
        let hash = name.get(..2 * HASH_BYTES)?;
        let format = *Format::VARIANTS.iter().find(|format| name.ends_with(&format.to_string()))?;
        constant_time::verify_slices_are_equal(name.as_bytes(), self.signed(hash, format).as_bytes()).ok()?;
        Some(format)
    }

    fn find_cached(&self, name: &str) -> Result<Option<Picture>> {
        match self.cached.get(name) {
            None if self.missing_names.contains_key(name) => Err(Code::NotFound.into()),
            image => Ok(image),
        }
    }

    async fn load(&self, name: &str, format: Format) -> Result<Picture> {
        let _turn = tokio::time::timeout(LOAD_PATIENCE, self.loading.lock()).await.map_err(Error::unavailable)?;
        if let Some(image) = self.find_cached(name)? {
            return Ok(image);
        }
        let query = sqlx::query_scalar::<_, Vec<u8>>("select content from images where name = $1").bind(name);
        let Some(stored) = query.fetch_optional(&self.ledger).await? else {
            self.missing_names.insert(name.to_owned(), ());
            return Err(Code::NotFound.into());
        };
        // Earlier versions stored images with metadata. Those keep their names, and get a new hash for the ETag.
        let image = spawn_blocking(move || {
            let content = strip_metadata(format, &stored).content;
            Picture { hash: hash_content(&content), format, content: content.into() }
        });
        let image = image.await.map_err(Error::internal)?;
        self.cached.insert(name.to_owned(), image.clone());
        Ok(image)
    }
}

fn hash_content(content: &[u8]) -> String {
    hex::encode(&digest::digest(&digest::SHA256, content).as_ref()[..HASH_BYTES])
}

pub fn url(name: &str) -> String {
    calls::image(name).path
}

/// `name` comes from [`Images::name`].
pub async fn insert(ledger: &mut PgConnection, name: &str, content: &[u8], by: &str) -> Result<()> {
    let query = "insert into images (name, content, created_by) values ($1, $2, $3) on conflict do nothing";
    sqlx::query(query).bind(name).bind(content).bind(by).execute(ledger).await?;
    Ok(())
}
