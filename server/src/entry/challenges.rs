//! Makes challenges and checks their solutions. That each is answered only once is for the caller to see to.

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use doorbuster_api::{
    entry::{Challenge, ChallengeKind, EntryMode, Solution},
    problem::Code,
};
use tokio::sync::Semaphore;

use super::{Holder, captcha::Sum, seal::Seal, work};
use crate::{
    infra::tasks::half_the_cores,
    model::{Error, Result, text},
};

/// As the way around a picture, a proof of work takes no less than a person does for the sum. Otherwise bots
/// would choose it and come first.
const INSTEAD_OF_PICTURE_SECONDS: u32 = 6;
const CLOCKS_DIFFER_MS: i64 = 500;

pub struct Checked<'a> {
    /// Sets it apart from all others.
    pub challenge: &'a str,
    pub can_be_guessed: bool,
    pub is_right: bool,
}

#[derive(Clone, Copy)]
pub enum Purpose {
    SignIn,
    Pass(Holder),
}

impl Purpose {
    fn has_picture(self) -> bool {
        matches!(self, Self::Pass(Holder { mode: EntryMode::Captcha, .. }))
    }

    pub fn numbers(self) -> [i64; 3] {
        match self {
            Self::SignIn => [0; 3],
            Self::Pass(holder) => holder.numbers(),
        }
    }
}

pub struct Challenges {
    seal: Seal,
    work_tries: u32,
    /// Drawing gets half of the cores at most, so that a crowd at the door cannot starve purchases.
    painters: Arc<Semaphore>,
}

impl Challenges {
    pub const LIFETIME: Duration = Duration::from_secs(300);

    pub fn new(keys: &[Vec<u8>], work_tries: u32) -> Self {
        let painters = half_the_cores();
        Self { seal: Seal::new(keys), work_tries, painters: Semaphore::new(painters).into() }
    }

    pub async fn create(&self, purpose: Purpose, kind: ChallengeKind) -> Result<Challenge> {
        let wait_seconds =
            if kind == ChallengeKind::Work && purpose.has_picture() { INSTEAD_OF_PICTURE_SECONDS } else { 0 };
        let content = format!("{kind}-{:032x}-{}", rand::random::<u128>(), Utc::now().timestamp_millis());
        let (id, expires_at) = self.seal.close(&purpose.numbers(), &content, Utc::now() + Self::LIFETIME);
        let secret = self.seal.inside(&content).secret();
        let mut challenge = Challenge { id, kind, image: None, altcha: None, wait_seconds, expires_at };
        match kind {
            ChallengeKind::Captcha => {
                let turn = self.painters.clone().acquire_owned().await.map_err(Error::internal)?;
                let drawing = tokio::task::spawn_blocking(move || (Sum::from(secret).picture(), turn).0);
                challenge.image = Some(drawing.await.map_err(Error::internal)??);
            }
            ChallengeKind::Work => challenge.altcha = Some(work::create(&secret, self.work_tries, expires_at)?),
        }
        Ok(challenge)
    }

    /// Fails unless the challenge was made for this purpose and can be answered now.
    pub fn check<'a>(
        &'a self,
        purpose: Purpose,
        Solution { challenge_id, answer }: &'a Solution,
    ) -> Result<Checked<'a>> {
        let failed = |why| Error::new(Code::ChallengeFailed, why);
        let sealed = self.seal.open(&purpose.numbers(), challenge_id.trim());
        let sealed = sealed.ok_or_else(|| failed("the challenge has expired, or was made for something else"))?;
        let (challenge, secret) = (sealed.content, sealed.secret());
        if challenge.starts_with(<&str>::from(ChallengeKind::Captcha)) {
            let is_right = text::fold(answer).parse() == Ok(Sum::from(secret).result());
            return Ok(Checked { challenge, can_be_guessed: true, is_right });
        }
        let made_ms: i64 = challenge.rsplit('-').next().and_then(|ms| ms.parse().ok()).unwrap_or_default();
        let earliest_ms = made_ms + i64::from(INSTEAD_OF_PICTURE_SECONDS) * 1_000 - CLOCKS_DIFFER_MS;
        if purpose.has_picture() && Utc::now().timestamp_millis() < earliest_ms {
            return Err(failed("it came before wait_seconds were over"));
        }
        Ok(Checked { challenge, can_be_guessed: false, is_right: work::is_solved(&secret, answer.trim()) })
    }

    /// The number that answers a picture.
    pub fn captcha_answer(&self, challenge_id: &str) -> u32 {
        Sum::from(self.seal.inside(challenge_id.split('.').nth(1).unwrap_or_default()).secret()).result()
    }
}
