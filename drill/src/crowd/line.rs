//! Buyers in a waiting room. They join before and after its opening, which falls among the faults, and ask any node.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use doorbuster_api::{
    calls::{self, CallError},
    entry::PassRequest,
    ids::{ListingId, SkuId},
    lines::Place,
    orders::{OrderStatus, Purchase},
    problem::Code,
};
use rand::{prelude::*, rngs::StdRng};
use tokio::{task::JoinSet, time::sleep};

use super::desk::{Caller, Desk};
use crate::{
    history::{self, LineOrder, LineRejection, Moment, Offer, Sighting},
    nodes::SERVING,
    patience::within,
};

const BUYERS: i32 = 20;
const JOIN_WITHIN_MS: u64 = 3_000;
const POLL_EVERY: Duration = Duration::from_millis(700);
/// These places let their pass run out, and the next two cancel. All are let in at the opening.
const NO_SHOWS: u32 = 2;

pub struct Queuers(JoinSet<()>);

impl Queuers {
    pub fn arrive(desk: &Arc<Desk>, offer: Offer, seed: u64) -> Result<Self> {
        let (mut dice, mut buyers) = (StdRng::seed_from_u64(!seed), JoinSet::new());
        let line = &mut desk.history.lock().line;
        (line.listing, line.stock) = (offer.listing, offer.stock);
        for _ in 0..BUYERS {
            let caller = Caller { buyer: desk.deployment.new_buyer()?, prefers_async: false };
            buyers.spawn(queue(desk.clone(), caller, offer, StdRng::seed_from_u64(dice.random())));
        }
        Ok(Self(buyers))
    }

    /// Once nobody holds a pass, and either the units or the line have run out.
    pub async fn leave(mut self, desk: &Desk) {
        let query = "select joined = $1 and (available = 0 or admitted = joined) and not exists (select from waves where holders <> '{}')
                     from lines join skus using (listing_id)";
        let is_at_rest =
            async || sqlx::query_scalar(query).bind(BUYERS).fetch_one(&desk.deployment.ledger).await.unwrap_or(false);
        let came_to_rest = within(desk.patience, is_at_rest).await;
        self.0.shutdown().await;
        desk.history.lock().line.came_to_rest = came_to_rest;
    }
}

async fn queue(desk: Arc<Desk>, caller: Caller, offer: Offer, mut dice: StdRng) {
    let (listing, mut has_joined, mut has_bought) = (ListingId(offer.listing), false, false);
    sleep(Duration::from_millis(dice.random_range(0..JOIN_WITHIN_MS))).await;
    // They go on asking after their turn, since a place must never change.
    loop {
        let (node, joins) = (dice.random_range(0..SERVING), !has_joined || dice.random_bool(0.1));
        let call = if joins { calls::join_line(listing, &PassRequest::default()) } else { calls::my_place(listing) };
        let requested_at = history::now();
        let sight = |receipt, place| {
            desk.history.lock().line.sightings.push(Sighting { buyer: caller.buyer, receipt, place, requested_at })
        };
        match desk.send(node, Some(caller), call).await.map_err(anyhow::Error::downcast) {
            Ok(Place { ticket, number, commitment, place, pass, .. }) => {
                has_joined = true;
                sight(Some((ticket, number, commitment)), place);
                if let (Some(pass), Some(place), false) = (pass, place, has_bought)
                    && place > NO_SHOWS
                {
                    has_bought = buy(&desk, node, caller, SkuId(offer.sku), &pass.pass, place <= NO_SHOWS + 2).await;
                }
            }
            Err(Ok(CallError::Refused(problem))) if problem.code == Code::NotFound => {
                // A restore can lose a ticket.
                has_joined = false;
                sight(None, None);
            }
            Err(refusal) => note_refusal(&desk, requested_at, refusal),
        }
        sleep(POLL_EVERY).await;
    }
}

/// A pass can run out on its way, or by a node's wrong clock.
fn note_refusal(desk: &Desk, requested_at: Moment, refusal: Result<CallError>) {
    if let Ok(CallError::Refused(problem)) = refusal
        && !matches!(problem.status, 409 | 429 | 503)
        && problem.code != Code::PassRequired
    {
        let rejection = LineRejection {
            status: problem.status,
            problem: problem.to_string(),
            during: requested_at..history::now(),
        };
        desk.history.lock().line.wrong_answers.push(rejection);
    }
}

/// One try. Gives whether the order is stored.
async fn buy(desk: &Desk, node: usize, caller: Caller, sku: SkuId, pass: &str, cancels: bool) -> bool {
    let call = calls::purchase(sku, &Purchase { quantity: 1, expected_price: None }).header("Idempotency-Key", "turn");
    let requested_at = history::now();
    let answer = desk.send(node, Some(caller), call.query("pass", pass)).await;
    let Ok(order) = answer.map_err(|error| note_refusal(desk, requested_at, error.downcast())) else { return false };
    if matches!(order.status, OrderStatus::Queued | OrderStatus::Failed) {
        return false;
    }
    desk.history.lock().line.wins.push(LineOrder { id: order.id.to_string(), requested_at });
    if cancels {
        let _ = desk.send(node, Some(caller), calls::cancel_my_order(order.id)).await;
    }
    true
}
