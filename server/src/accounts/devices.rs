//! Signed-in devices and their rotating refresh tokens.

use std::{net::IpAddr, sync::Arc, time::Duration};

use aws_lc_rs::hmac;
use doorbuster_api::{accounts::Account, ids::AccountId, problem::Code};
use moka::sync::Cache;
use sqlx::{FromRow, PgConnection, PgPool, Row};

use crate::{
    infra::{continuity::ServerRuns, signer::Signer},
    model::{Result, points},
};

/// For this long after a rotation, the previous token gets the same successor again, as when two refreshes were sent at
/// once. A later retry gets a new successor, which revokes the unused one. If two parties hold the device's tokens,
/// the second of them then presents a revoked token, and the device is signed out.
const REPEAT_WINDOW: Duration = Duration::from_secs(120);
const MAX_ENDED: u64 = 100_000;

#[derive(sqlx::FromRow)]
pub struct Device {
    pub id: i64,
    pub account_id: AccountId,
    generation: i32,
}

pub struct Devices {
    ledger: PgPool,
    signer: Signer,
    runs: Arc<ServerRuns>,
    lifetime: Duration,
    /// Devices whose tokens this node has seen end.
    ended: Cache<i64, ()>,
}

impl Devices {
    pub fn new(ledger: PgPool, keys: &[Vec<u8>], lifetime: Duration, runs: Arc<ServerRuns>) -> Self {
        Self { ledger, signer: Signer::new(keys), runs, lifetime, ended: Cache::new(MAX_ENDED) }
    }

    pub fn token(&self, device: &Device) -> String {
        let run_number = self.runs.get_current_number();
        let signed = format!("{}.{}.{}.{run_number}", device.id, device.account_id, device.generation);
        format!("{signed}.{}", hex::encode(hmac::sign(self.signer.key(), signed.as_bytes())))
    }

    /// Returns a token that yields the new device's `token`, but only within [`REPEAT_WINDOW`]. It is generation 0,
    /// the predecessor of a token that was never used.
    pub fn create_handover_token(&self, token: &str) -> Option<String> {
        Some(self.token(&Device { generation: 0, ..self.read(token)? }))
    }

    /// A token that has ended no longer speaks for its account, or whoever stole one could get the account
    /// limited and banned for ever.
    pub fn owner(&self, token: &str) -> Option<AccountId> {
        self.read(token).filter(|device| !self.ended.contains_key(&device.id)).map(|device| device.account_id)
    }

    fn read(&self, token: &str) -> Option<Device> {
        let (signed, mac) = token.trim().rsplit_once('.')?;
        self.signer.key_of(&hex::decode(mac).ok()?, |key| hmac::sign(key, signed.as_bytes()))?;
        let mut parts = signed.split('.');
        let (id, account_id) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        let generation = parts.next()?.parse().ok()?;
        let run_number = parts.next().map_or(Ok(0), str::parse).ok()?;
        self.runs.has_account_survived(run_number, account_id).then_some(Device { id, account_id, generation })
    }

    /// The row lock means that an account which is being disabled either refuses this device or signs it out.
    /// The same holds for a change of password, if `verified_hash` is the hash that the login was checked against.
    pub async fn add(
        &self,
        account: AccountId,
        from: Option<IpAddr>,
        verified_hash: Option<&str>,
    ) -> Result<(Account, Device)> {
        let query = "with account as (
                         update accounts set sign_in_count = sign_in_count + 1, last_sign_in_at = now(),
                             last_sign_in_address = $2, visited_on = utc_today(),
                             points = points + $3 * (visited_on is distinct from utc_today())::int
                         where id = $1 and disabled_at is null and ($4::text is null or password_hash = $4) returning *),
                     device as (insert into devices (account_id) select id from account returning id, generation)
                     select account.*, device.id as device_id, generation from account, device";
        let query = sqlx::query(query).bind(account).bind(from.map(|address| address.to_string())).bind(points::VISIT);
        let Some(row) = query.bind(verified_hash).fetch_optional(&self.ledger).await? else {
            let is_password_stale = verified_hash.is_some() && !self.is_account_disabled(account).await?;
            return Err(if is_password_stale { Code::BadCredentials } else { Code::AccountDisabled }.into());
        };
        let device =
            Device { id: row.try_get("device_id")?, account_id: account, generation: row.try_get("generation")? };
        Ok((Account::from_row(&row)?, device))
    }

    async fn is_account_disabled(&self, account: AccountId) -> Result<bool> {
        let query = "select exists (select from accounts where id = $1 and disabled_at is not null)";
        Ok(sqlx::query_scalar(query).bind(account).fetch_one(&self.ledger).await?)
    }

    /// Accepts the device's current token, or its predecessor while the current one is unused. Returns `None` for any
    /// other token, and signs the device out if that token was once valid.
    pub async fn rotate(&self, token: &str) -> Result<Option<Device>> {
        let Some(shown) = self.read(token) else { return Ok(None) };
        let device = sqlx::query_as(
            "update devices set (generation, reissue_count, rotated_at) = (
                 select generation + issues_token::int,
                        case when generation = $3 then 0 else reissue_count + issues_token::int end,
                        case when issues_token then now() else rotated_at end
                 from (select generation = $3 or rotated_at <= now() - make_interval(secs => $5)) decision (issues_token))
             where id = $1 and account_id = $2 and signed_out_at is null
               and $3 in (generation, generation - 1 - reissue_count)
               and rotated_at > now() - make_interval(secs => case when $3 = 0 then $5 else $4 end)
             returning *",
        )
        .bind(shown.id)
        .bind(shown.account_id)
        .bind(shown.generation)
        .bind(self.lifetime.as_secs_f64())
        .bind(REPEAT_WINDOW.as_secs_f64())
        .fetch_optional(&self.ledger)
        .await?;
        if device.is_none() {
            self.sign_out(token).await?;
            if self.is_account_disabled(shown.account_id).await? {
                return Err(Code::AccountDisabled.into());
            }
        }
        Ok(device)
    }

    pub async fn sign_out(&self, token: &str) -> Result<()> {
        let Some(shown) = self.read(token) else { return Ok(()) };
        sqlx::query(
            "update devices set signed_out_at = now() where id = $1 and account_id = $2 and signed_out_at is null",
        )
        .bind(shown.id)
        .bind(shown.account_id)
        .execute(&self.ledger)
        .await?;
        self.ended.insert(shown.id, ());
        Ok(())
    }

    pub async fn signed_out(&self, within: Duration) -> Result<Vec<i64>> {
        let query = "select id from devices where signed_out_at > now() - make_interval(secs => $1)";
        Ok(sqlx::query_scalar(query).bind(within.as_secs_f64()).fetch_all(&self.ledger).await?)
    }

    /// Two more days outlast the longest access token.
    pub async fn forget_old(&self) -> Result<()> {
        let query = "delete from devices where rotated_at < now() - make_interval(days => 2, secs => $1)";
        sqlx::query(query).bind(self.lifetime.as_secs_f64()).execute(&self.ledger).await?;
        Ok(())
    }
}

pub async fn sign_out_everywhere(transaction: &mut PgConnection, account: AccountId, but: Option<i64>) -> Result<()> {
    let query = "update devices set signed_out_at = now()
                 where account_id = $1 and signed_out_at is null and id is distinct from $2";
    sqlx::query(query).bind(account).bind(but).execute(transaction).await?;
    Ok(())
}
