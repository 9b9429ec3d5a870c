//! A purchase: from the node's memory through the gate and the broker to the ledger's verdict.

mod lane;
mod replays;

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use dashmap::DashMap;
use doorbuster_api::{
    entry::EntryMode,
    ids::{ListingId, OrderId, SkuId},
    limits::RouteGroup,
    orders::{Order, OrderStatus, Purchase},
    problem::Code,
};
use tokio::{
    sync::oneshot,
    time::{Instant, timeout},
};

use self::{
    lane::{Ferry, Lane, Reply},
    replays::Replays,
};
use super::{Services, entering};
use crate::{
    accounts::Caller,
    catalog::views::ListingView,
    gate::{Outcome, Request},
    limits::{Keys, Visit},
    model::{
        Error, MAX_QUANTITY, Result,
        claim::{Claim, RequestKey, Verdict},
        text,
    },
    orders::OrderRow,
    queue::{Delivery, PUBLISH_DEADLINE, Publisher, Sent},
};

/// Each step of a purchase has its own time limit. Together they get this much beyond the wait for the verdict.
const LEEWAY: Duration = Duration::from_millis(600);

pub struct Purchases {
    services: Arc<Services>,
    publisher: Arc<Publisher>,
    lanes: DashMap<ListingId, Arc<Lane>, foldhash::fast::RandomState>,
    /// For all lanes, unless each needs its own.
    ferry: Option<Ferry>,
    replays: Replays,
}

/// A purchase that the node's memory could not refuse.
pub struct Admitted {
    listing: Arc<ListingView>,
    sku_place: usize,
    lane: Arc<Lane>,
    request: Request,
    /// Without an `Idempotency-Key` there is nothing to replay.
    has_key: bool,
    barred: Option<Code>,
}

pub struct Asked<'a> {
    pub caller: Caller,
    /// The SKU's listing and its place there, if the catalogue has it.
    pub offer: Option<&'a (Arc<ListingView>, usize)>,
    pub purchase: Purchase,
    pub key: Option<&'a [u8]>,
    pub pass: Option<&'a str>,
}

impl Purchases {
    pub fn new(services: Arc<Services>, publisher: Arc<Publisher>) -> Self {
        let ferry = services.gates.are_together().then(|| Ferry::start(&services));
        Self { replays: Replays::start(services.ledger.clone()), lanes: DashMap::default(), ferry, services, publisher }
    }

    /// Refuses whoever can be refused without leaving the node, which in a rush is nearly everyone.
    pub fn screen(&self, Asked { caller, offer, purchase, key, pass }: Asked) -> Result<Admitted> {
        let quantity = text::within("quantity", purchase.quantity, 1..=MAX_QUANTITY)? as i32;
        purchase.expected_price.map(|price| text::within("expected_price", price, 0..=i64::MAX)).transpose()?;
        let (listing, sku_place) =
            offer.filter(|(listing, _)| listing.rehearsal_id == caller.rehearsal).ok_or(Code::NotFound)?;
        let (sku, progress) = (listing.skus[*sku_place].id, listing.progress());
        if progress.epoch == 0 {
            // There has been no gate, so there are no winners to look out for.
            listing.window.refuse_unless_open(Utc::now())?;
        }
        let lane = self.lanes.get(&listing.id).unwrap_or_else(|| self.open_lane(listing.id));
        if let Some(code) = lane.refusal(progress, sku, caller.account) {
            return Err(shut(code, listing, *sku_place, || entering::bar(&self.services, listing, caller, pass)));
        }
        let barred = entering::bar(&self.services, listing, caller, pass);
        if let (Some(code), None) = (barred, key) {
            return Err(code.into());
        }
        let request = Request {
            is_barred: barred.is_some(),
            buyer: caller.account,
            key: key.map_or_else(RequestKey::random, RequestKey::of),
            sku,
            quantity,
            expected_price: purchase.expected_price,
        };
        Ok(Admitted {
            listing: listing.clone(),
            sku_place: *sku_place,
            lane: lane.clone(),
            request,
            has_key: key.is_some(),
            barred,
        })
    }

    fn open_lane(&self, listing: ListingId) -> dashmap::mapref::one::Ref<'_, ListingId, Arc<Lane>> {
        let catalog = self.services.catalog.snapshot();
        if self.lanes.len() >= catalog.listings.len() {
            self.lanes.retain(|listing, _| catalog.listings.contains_key(listing));
        }
        let ferry = || self.ferry.clone().unwrap_or_else(|| Ferry::start(&self.services));
        let open = || Lane::open(&self.services, &self.publisher, listing, ferry());
        self.lanes.entry(listing).or_insert_with(open).downgrade()
    }

    /// Gives the stored order, or a queued one if the verdict takes longer than `wait`.
    pub async fn buy(&self, visit: &mut Visit, admitted: Admitted, wait: Duration) -> Result<Order> {
        let bought = timeout(wait.max(PUBLISH_DEADLINE) + LEEWAY, self.see_through(visit, admitted, wait)).await;
        bought.map_err(|_| Code::OutcomeUnknown)?
    }

    async fn see_through(&self, visit: &mut Visit, admitted: Admitted, wait: Duration) -> Result<Order> {
        let Admitted { listing, lane, request, .. } = &admitted;
        match admitted.barred {
            Some(_) => self.services.limits.charge_here(visit, RouteGroup::Purchases, keys(listing))?,
            None => self.services.limits.charge(visit, RouteGroup::Purchases, keys(listing)).await?,
        }
        if listing.progress().retired {
            let replay =
                if lane.won_before_retirement(request.buyer).await? { self.stored(&admitted).await? } else { None };
            return replay.ok_or(Code::Ended.into());
        }
        let (claim, sent) = match lane.ask(*request, wait).await? {
            Reply::Sent(claim, sent) => (claim, sent),
            Reply::NoGate => return self.stored(&admitted).await?.ok_or(Code::Unavailable.into()),
            Reply::Gate(Outcome::Replay(ticket)) => {
                let claim = lane::claim_of(&self.services, listing.id, request, ticket);
                refuse_if_different(request, claim.id, claim.sku, claim.quantity)?;
                if let Some(order) = self.stored(&admitted).await? {
                    return Ok(order);
                }
                // Its first request may have died before publishing it, and twice does no harm.
                (claim, self.publish_again(claim, wait).await)
            }
            Reply::Gate(refusal) => return Err(self.explain(refusal, visit, &admitted)),
        };
        match sent {
            Sent::Decided(Verdict::Stored { created_at, pay_by }) => Ok(Order::from(OrderRow {
                id: claim.id,
                status: OrderStatus::Unpaid,
                buyer_id: claim.buyer,
                sku_id: claim.sku,
                request_key: claim.key,
                quantity: claim.quantity,
                unit_price: claim.unit_price,
                currency: listing.currency,
                title: listing.title.clone(),
                sku_code: listing.skus[admitted.sku_place].code.clone(),
                created_at,
                pay_by,
                deadlines_held_at: None,
                address: None,
                shipment: None,
            })),
            Sent::Decided(Verdict::AlreadyStored) => {
                let order = self.replays.find(listing.id, request).await?;
                order.map(Order::from).ok_or(Code::OutcomeUnknown.into())
            }
            Sent::Decided(Verdict::Failed) => Err(Code::ClaimFailed.into()),
            Sent::Decided(Verdict::Rejected(reason)) => Err(Code::from(reason).into()),
            Sent::Decided(Verdict::Refused) | Sent::Queued => Ok(Order::unstored(claim.id, OrderStatus::Queued)),
            Sent::Unknown => Err(Code::OutcomeUnknown.into()),
        }
    }

    /// The order that the ledger has for this request's key.
    async fn stored(&self, Admitted { listing, request, has_key, .. }: &Admitted) -> Result<Option<Order>> {
        let order = if *has_key { self.replays.find(listing.id, request).await? } else { None };
        order
            .map(|order| refuse_if_different(request, order.id, order.sku_id, order.quantity).map(|()| order.into()))
            .transpose()
    }

    async fn publish_again(&self, claim: Claim, wait_for_verdict: Duration) -> Sent {
        let (sender, sent) = oneshot::channel();
        let tell = Box::new(move |sent| _ = sender.send(sent));
        self.publisher.send(Delivery { claim, claimed_at: Instant::now(), wait_for_verdict, tell });
        sent.await.unwrap_or(Sent::Unknown)
    }

    fn explain(
        &self,
        refusal: Outcome,
        visit: &mut Visit,
        Admitted { listing, sku_place, request, barred, .. }: &Admitted,
    ) -> Error {
        match refusal {
            Outcome::Shut(code) => shut(code, listing, *sku_place, || *barred),
            Outcome::Barred => barred.unwrap_or(Code::PassRequired).into(),
            Outcome::TooManyExpiries => Code::TooManyExpiries.into(),
            Outcome::RateLimited { wait_ms } => {
                self.services.limits.refused_by_gate(visit, keys(listing), Duration::from_millis(wait_ms as u64 + 1))
            }
            Outcome::NotEnough { available } => Error::new(Code::NotEnoughStock, format!("only {available} left"))
                .with(|problem| problem.available = Some(available)),
            Outcome::PriceChanged { price } => {
                Error::new(Code::PriceChanged, format!("the price is now {}", listing.currency.show(price)))
                    .with(|problem| problem.price = Some(price))
            }
            Outcome::LimitReached { allowance, held } => {
                let order =
                    held.map(|(epoch, seq)| self.services.order_ids.sign(listing.id, epoch, seq, request.buyer));
                Error::new(Code::LimitReached, format!("this buyer may have {allowance} more"))
                    .with(|problem| problem.order_id = order)
            }
            Outcome::Backlog if self.publisher.is_up() => Code::Overloaded.into(),
            Outcome::Backlog | Outcome::NotReady | Outcome::Claimed(_) | Outcome::Replay(_) => Code::Unavailable.into(),
        }
    }
}

/// A line lets a buyer in for a unit that the ledger has, and that can be a moment before the gate sells it. They are to
/// try again, not to go home.
fn shut(code: Code, listing: &ListingView, sku_place: usize, barred: impl FnOnce() -> Option<Code>) -> Error {
    let is_promised =
        listing.entry.mode == EntryMode::Queue && listing.skus[sku_place].has_units() && barred().is_none();
    if code == Code::SoldOut && is_promised { Code::Unavailable } else { code }.into()
}

fn keys(listing: &ListingView) -> Keys<'static> {
    Keys { listing: Some(listing.id), text: None }
}

fn refuse_if_different(request: &Request, order: OrderId, sku: SkuId, quantity: i32) -> Result<()> {
    if (request.sku, request.quantity) == (sku, quantity) {
        return Ok(());
    }
    let detail = format!("it was used to buy {quantity} of SKU {sku}; use a new key for a new purchase");
    Err(Error::new(Code::IdempotencyKeyReused, detail).with(|problem| problem.order_id = Some(order)))
}
