//! Access tokens: JWTs that a node checks without asking anyone.

use std::{num::NonZero, sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use doorbuster_api::{
    accounts::Role,
    ids::{AccountId, ThemeId},
    problem::Code,
};
use jsonwebtoken::{EncodingKey, Header, dangerous};
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::{
    infra::{continuity::ServerRuns, signer::Signer},
    model::{Error, Result},
};

/// Who is calling, as their access token says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Caller {
    pub account: AccountId,
    pub role: Role,
    /// When the account was made, in ms since 1970. It is 0 for a rehearsal's buyers.
    pub created_ms: i64,
    pub level: i32,
    /// The sign-in that the token came from.
    pub device: Option<i64>,
    /// Set for a rehearsal's buyers, who see that sale and no other.
    pub rehearsal: Option<ThemeId>,
}

/// No `iss` or `aud`: the key is derived for this deployment and this use alone.
#[derive(Serialize, Deserialize)]
struct Claims {
    sub: AccountId,
    exp: u64,
    role: Role,
    #[serde(skip_serializing_if = "Option::is_none")]
    born: Option<NonZero<i64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sid: Option<i64>,
    /// Left out for level 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    lvl: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reh: Option<ThemeId>,
    /// The number of the server run that issued the token. Left out for run 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<NonZero<i64>>,
}

pub struct AccessTokens {
    signing: EncodingKey,
    checking: Signer,
    lifetime: Duration,
    runs: Arc<ServerRuns>,
    signed_out: ArcSwap<RoaringTreemap>,
    loading: Mutex<()>,
}

impl AccessTokens {
    pub(super) fn new(keys: &[Vec<u8>], lifetime: Duration, runs: Arc<ServerRuns>) -> Self {
        Self {
            signing: EncodingKey::from_secret(&keys[0]).expect("a derived key is long enough"),
            checking: Signer::new(keys),
            lifetime,
            runs,
            signed_out: ArcSwap::default(),
            loading: Mutex::new(()),
        }
    }

    pub fn lifetime(&self) -> Duration {
        self.lifetime
    }

    pub fn issue(&self, caller: Caller) -> String {
        let exp = jsonwebtoken::get_current_timestamp() + self.lifetime.as_secs();
        let claims = Claims {
            sub: caller.account,
            exp,
            role: caller.role,
            born: NonZero::new(caller.created_ms),
            sid: caller.device,
            lvl: Some(caller.level).filter(|&level| level > 1),
            reh: caller.rehearsal,
            run: NonZero::new(self.runs.get_current_number()),
        };
        jsonwebtoken::encode(&Header::default(), &claims, &self.signing).expect("HS256 signs with any secret")
    }

    pub fn check(&self, token: &[u8]) -> Result<Caller> {
        let claims = self
            .signed_claims(token)
            .ok_or_else(|| Error::new(Code::Unauthorized, "this is not an access token of this server"))?;
        if claims.exp <= jsonwebtoken::get_current_timestamp() {
            return Err(Code::TokenExpired.into());
        }
        if claims.sid.is_some_and(|device| self.signed_out.load().contains(device as u64)) {
            return Err(Error::new(Code::Unauthorized, "this device was signed out"));
        }
        if !self.runs.has_account_survived(claims.run.map_or(0, NonZero::get), claims.sub) {
            return Err(Error::new(Code::Unauthorized, "this token's account was lost in a restore of the database"));
        }
        Ok(Caller {
            account: claims.sub,
            role: claims.role,
            created_ms: claims.born.map_or(0, NonZero::get),
            level: claims.lvl.unwrap_or(1),
            device: claims.sid,
            rehearsal: claims.reh,
        })
    }

    /// The algorithm is ours to choose, so the header is not read. The library's `decode` would parse it, and
    /// the claims twice, and prepare the key anew, for every request of a rush.
    fn signed_claims(&self, token: &[u8]) -> Option<Claims> {
        let (message, signature) = str::from_utf8(token).ok()?.rsplit_once('.')?;
        let signature = BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?;
        self.checking.key_of(&signature, |key| hmac::sign(key, message.as_bytes()))?;
        dangerous::insecure_decode_claims(token).ok()
    }

    /// One load at a time, so that an older list never replaces a newer one.
    pub(super) async fn refuse_devices(&self, load: impl Future<Output = Result<Vec<i64>>>) -> Result<()> {
        let _turn = self.loading.lock().await;
        self.signed_out.store(Arc::new(load.await?.into_iter().map(|device| device as u64).collect()));
        Ok(())
    }
}
