//! Sends deliveries as Standard Webhooks. Each endpoint has a task of its own, which holds no connection to the
//! ledger while it waits, so a slow one delays only itself.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::Utc;
use doorbuster_api::{events::DeliveryAttempt, ids::WebhookId};
use reqwest::header::RETRY_AFTER;
use sqlx::PgPool;
use tokio::{
    sync::Notify,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Reach,
    deliveries::{self, Outcome, Taken},
    reach::PRIVATE,
    throttle::{Throttle, parse_retry_after},
    webhooks,
};
use crate::{infra::pulse::Pulse, model::Result};

const ANSWER_LIMIT: Duration = Duration::from_secs(10);
const LEASE: Duration = Duration::from_secs(13);
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// An answer is read only so that its connection can be used again.
const MAX_ANSWER_BYTES: usize = 64 * 1024;

pub struct Sender {
    ledger: PgPool,
    pulse: Pulse,
    reach: Reach,
    http: reqwest::Client,
    pub new_work: Notify,
}

impl Sender {
    pub fn new(ledger: PgPool, pulse: Pulse, reach: Reach) -> reqwest::Result<Self> {
        // A proxy or a redirect would go where `reach` has not looked.
        let http = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        let http = http.dns_resolver(reach.clone()).timeout(ANSWER_LIMIT);
        let http = http.user_agent(concat!("Doorbuster/", env!("CARGO_PKG_VERSION"))).build()?;
        Ok(Self { ledger, pulse, reach, http, new_work: Notify::new() })
    }

    pub async fn run(self: Arc<Self>) -> Result<()> {
        let mut serving = HashMap::<WebhookId, AbortOnDropHandle<()>>::new();
        loop {
            // Carrying on keeps the deliveries that are under way.
            let with_work = self.pulse.attend(deliveries::webhooks_with_work(&self.ledger)).await.unwrap_or_default();
            serving.retain(|_, task| !task.is_finished());
            for webhook in with_work {
                serving.entry(webhook).or_insert_with(|| {
                    let sender = self.clone();
                    AbortOnDropHandle::new(tokio::spawn(async move {
                        if let Err(error) = sender.serve(webhook).await {
                            tracing::warn!("the deliveries of webhook {webhook} wait: {error}");
                        }
                    }))
                });
            }
            let _ = timeout(LOOK_EVERY, self.new_work.notified()).await;
        }
    }

    /// Keeps a sliding window of requests in flight, until no delivery is due.
    async fn serve(self: Arc<Self>, webhook: WebhookId) -> Result<()> {
        let mut throttle = Throttle::default();
        let mut in_flight = JoinSet::new();
        loop {
            let free_slots = throttle.count_free_slots(in_flight.len());
            if free_slots > 0 {
                let due = self.pulse.attend(deliveries::take(&self.ledger, webhook, free_slots as i64, LEASE)).await?;
                for delivery in due {
                    in_flight.spawn(self.clone().attempt(delivery));
                }
            }
            let first_result = match timeout(LOOK_EVERY, in_flight.join_next()).await {
                Ok(Some(result)) => result,
                Ok(None) if free_slots > 0 => return Ok(()),
                Ok(None) => {
                    sleep(LOOK_EVERY).await;
                    continue;
                }
                Err(_) => continue,
            };
            let mut outcomes = Vec::new();
            for result in std::iter::once(first_result).chain(std::iter::from_fn(|| in_flight.try_join_next())) {
                match result {
                    Ok(outcome) => outcomes.push(outcome),
                    Err(error) => {
                        tracing::error!("a delivery of webhook {webhook} is retried after {LEASE:?}: {error}")
                    }
                }
            }
            self.pulse.attend(self.record_outcomes(webhook, &mut throttle, &outcomes)).await?;
        }
    }

    async fn record_outcomes(&self, webhook: WebhookId, throttle: &mut Throttle, outcomes: &[Outcome]) -> Result<()> {
        if let Some(outcome) = outcomes.iter().rfind(|outcome| outcome.is_endpoint_gone()) {
            webhooks::disable_endpoint(&self.ledger, webhook, &outcome.delivery.url).await?;
        }
        let delays =
            outcomes.iter().filter_map(|outcome| Some((throttle.record_outcome(outcome)?, &outcome.delivery.url)));
        if let Some((delay, url)) = delays.max() {
            webhooks::throttle_endpoint(&self.ledger, webhook, url, delay).await?;
        }
        deliveries::settle(&self.ledger, webhook, outcomes).await
    }

    async fn attempt(self: Arc<Self>, delivery: Taken) -> Outcome {
        let (at, began) = (Utc::now(), Instant::now());
        let response = self.post(&delivery, at.timestamp()).await;
        let (status, retry_after) = response.as_ref().ok().copied().unzip();
        // The last cause is the telling one. The first would repeat the URL, which can hold a password.
        let failure = response.err().map(|error| error.root_cause().to_string());
        let attempt = DeliveryAttempt { at, took_ms: began.elapsed().as_millis() as u32, status, failure };
        Outcome { delivery, attempt, retry_after: retry_after.flatten() }
    }

    /// Returns the response's status and its `Retry-After`.
    async fn post(&self, delivery: &Taken, timestamp: i64) -> anyhow::Result<(u16, Option<Duration>)> {
        let Taken { event_id, body, url, secrets, .. } = delivery;
        let url = url.parse()?;
        // The setting may have changed since the webhook was made.
        anyhow::ensure!(self.reach.may_include(&url), PRIVATE);
        let signed = format!("{event_id}.{timestamp}.{body}");
        let sign = |secret: &Vec<u8>| {
            let mac = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), signed.as_bytes());
            format!("v1,{}", BASE64_STANDARD.encode(mac))
        };
        let request = self.http.post(url).header("content-type", "application/json").body(body.clone());
        let request = request.header("webhook-id", event_id).header("webhook-timestamp", timestamp);
        let request = request.header("webhook-signature", Vec::from_iter(secrets.iter().map(sign)).join(" "));
        let (mut response, mut read) = (request.send().await.map_err(reqwest::Error::without_url)?, 0);
        while read < MAX_ANSWER_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            read += chunk.len();
        }
        let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| parse_retry_after(value.to_str().ok()?));
        Ok((response.status().as_u16(), retry_after))
    }
}
