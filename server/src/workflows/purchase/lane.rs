//! One listing's way through a node: its batches to the gate, and its lease on refusing without the gate.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use doorbuster_api::{
    entry::EntryMode,
    ids::{AccountId, ListingId, SkuId},
    problem::Code,
};
use roaring::RoaringTreemap;
use tokio::{
    sync::{OnceCell, oneshot},
    time::Instant,
};

use crate::{
    catalog::views::Progress,
    gate::{Admission, Batch, Gates, Marks, Outcome, Request, Ticket},
    infra::batcher::Batcher,
    model::{Error, Result, claim::Claim},
    orders::reading,
    queue::{Delivery, Publisher, Sent},
    workflows::Services,
};

/// A lease that is in use is renewed when this much of it is left, so that it never lapses in a rush.
const RENEW_AHEAD: Duration = Duration::from_millis(120);
const RENEW_PAUSE: Duration = Duration::from_millis(20);
/// A request that has waited this long for its batch is refused, so that a slow Redis builds no long queue.
const MAX_WAIT_FOR_GATE: Duration = Duration::from_millis(1_500);

pub enum Reply {
    /// A refusal or a replay.
    Gate(Outcome),
    Sent(Claim, Sent),
    /// The gate is being rebuilt, or Redis did not answer.
    NoGate,
}

struct Waiting {
    lane: Arc<Shared>,
    request: Request,
    since: Instant,
    wait_for_verdict: Duration,
    reply: oneshot::Sender<Reply>,
}

/// Takes batches to the gates, one call at a time. Lanes share one where they can, or a crowd that is spread over
/// many listings would make a call for each buyer.
#[derive(Clone)]
pub struct Ferry(Arc<Batcher<Waiting>>);

impl Ferry {
    pub fn start(services: &Arc<Services>) -> Self {
        let services = services.clone();
        Self(Arc::new(Batcher::spawn(Gates::MAX_BATCH, move |waiting| cross(services.clone(), waiting))))
    }
}

async fn cross(services: Arc<Services>, mut waiting: Vec<Waiting>) {
    let now = Instant::now();
    for late in waiting.extract_if(.., |waiting| now > waiting.since + MAX_WAIT_FOR_GATE) {
        let _ = late.reply.send(Reply::NoGate);
    }
    if waiting.is_empty() {
        return;
    }
    waiting.sort_by_key(|waiting| waiting.lane.listing);
    let (lanes, batches): (Vec<_>, Vec<_>) = (waiting.chunk_by(|a, b| a.lane.listing == b.lane.listing))
        .map(|of_one| {
            let (lane, requests) = (of_one[0].lane.clone(), of_one.iter().map(|waiting| waiting.request).collect());
            let batch = Batch { listing: lane.listing, admission: lane.admission(), requests };
            (lane, batch)
        })
        .unzip();
    let response = services.gates.claim(&batches).await;
    let has_redis_responded = response.is_ok();
    let decided = response.map(|(_, decided)| decided).unwrap_or_default();
    let (mut waiting, mut decided) = (waiting.into_iter(), decided.into_iter());
    for (lane, batch) in lanes.iter().zip(&batches) {
        let its_waiting = waiting.by_ref().take(batch.requests.len());
        match decided.next().flatten() {
            Some(outcomes) => lane.hand_on(its_waiting.zip(outcomes), now),
            None => {
                if has_redis_responded {
                    services.gates.rebuild_queue.push(batch.listing, batch.requests.len());
                }
                its_waiting.for_each(|waiting| drop(waiting.reply.send(Reply::NoGate)));
            }
        }
    }
}

pub struct Lane {
    ferry: Ferry,
    shared: Arc<Shared>,
    final_winners: OnceCell<RoaringTreemap>,
}

/// What the ferry and the lane's tasks need.
struct Shared {
    services: Arc<Services>,
    publisher: Arc<Publisher>,
    listing: ListingId,
    marks: Marks,
    renewing: AtomicBool,
}

impl Lane {
    pub fn open(services: &Arc<Services>, publisher: &Arc<Publisher>, listing: ListingId, ferry: Ferry) -> Arc<Self> {
        let (services, publisher) = (services.clone(), publisher.clone());
        let shared = Arc::new(Shared { services, publisher, listing, marks: Marks::default(), renewing: false.into() });
        Arc::new(Self { ferry, shared, final_winners: OnceCell::new() })
    }

    /// The refusal that this buyer can be given from memory.
    pub fn refusal(&self, progress: Progress, sku: SkuId, buyer: AccountId) -> Option<Code> {
        if progress.retired {
            return self.final_winners.get().filter(|winners| !winners.contains(buyer.0 as u64)).map(|_| Code::Ended);
        }
        let (code, left) = self.shared.marks.refusal(progress.epoch, sku, buyer)?;
        if left < RENEW_AHEAD {
            self.shared.renew_lease();
        }
        Some(code)
    }

    /// The first call after the listing has retired reads its winners from the ledger.
    pub async fn won_before_retirement(&self, buyer: AccountId) -> Result<bool> {
        let load = || async {
            let buyers = reading::buyers_of(&self.shared.services.ledger, self.shared.listing).await?;
            Ok::<_, Error>(buyers.into_iter().map(|buyer| buyer.0 as u64).collect())
        };
        Ok(self.final_winners.get_or_try_init(load).await?.contains(buyer.0 as u64))
    }

    pub async fn ask(&self, request: Request, wait_for_verdict: Duration) -> Result<Reply> {
        let (reply, replied) = oneshot::channel();
        self.ferry.0.submit(Waiting {
            lane: self.shared.clone(),
            request,
            since: Instant::now(),
            wait_for_verdict,
            reply,
        });
        replied.await.map_err(|_| Code::OutcomeUnknown.into())
    }
}

impl Shared {
    fn hand_on(self: &Arc<Self>, waiting: impl Iterator<Item = (Waiting, Outcome)>, claimed_at: Instant) {
        for (Waiting { request, wait_for_verdict, reply, .. }, outcome) in waiting {
            let Outcome::Claimed(ticket) = outcome else {
                if matches!(outcome, Outcome::Shut(_)) {
                    self.renew_lease();
                }
                let _ = reply.send(Reply::Gate(outcome));
                continue;
            };
            let claim = claim_of(&self.services, self.listing, &request, ticket);
            let tell = Box::new(move |sent| drop(reply.send(Reply::Sent(claim, sent))));
            self.publisher.send(Delivery { claim, claimed_at, wait_for_verdict, tell });
        }
    }

    fn admission(&self) -> Admission {
        let settings = &self.services.settings;
        let catalog = self.services.catalog.snapshot();
        let listing = catalog.listings.get(&self.listing);
        let Progress { epoch, stored, .. } = listing.map(|listing| listing.progress()).unwrap_or_default();
        let (purchases_per_second, burst) = self.services.limits.gate_bucket();
        Admission {
            epoch,
            stored,
            max_backlog: if self.publisher.is_up() { settings.max_backlog } else { 0 },
            purchases_per_second,
            burst,
            max_expiries: settings.max_expiries,
            is_one_order_each: listing.is_some_and(|listing| listing.entry.mode == EntryMode::Queue),
        }
    }

    fn renew_lease(self: &Arc<Self>) {
        if self.renewing.load(Ordering::Relaxed) || self.renewing.swap(true, Ordering::Acquire) {
            return;
        }
        let shared = self.clone();
        tokio::spawn(async move {
            let Shared { services, listing, marks, renewing, .. } = &*shared;
            let view = services.catalog.snapshot().listings.get(listing).cloned();
            let skus = Vec::from_iter(view.iter().flat_map(|view| &view.skus).map(|sku| sku.id));
            // Without a lease, buyers go on to the gate, which reports the failure.
            let _ = marks.renew(&services.gates, *listing, &skus).await;
            tokio::time::sleep(RENEW_PAUSE).await;
            renewing.store(false, Ordering::Release);
        });
    }
}

pub fn claim_of(services: &Services, listing: ListingId, request: &Request, ticket: Ticket) -> Claim {
    let Ticket { epoch, seq, sku, quantity, unit_price } = ticket;
    let id = services.order_ids.sign(listing, epoch, seq, request.buyer);
    Claim { id, buyer: request.buyer, sku, key: request.key, quantity, unit_price }
}
