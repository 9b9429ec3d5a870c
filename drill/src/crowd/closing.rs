//! After the crowd: new buyers take every unit that is left, and every queued or lost order is read on every node.
//! Whatever cannot be bought or never ends is left for the checker to find.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::Result;
use futures::{StreamExt, future::try_join_all, stream};
use tokio::time::{Instant, sleep};

use super::{
    buyer::Buyer,
    desk::{Caller, Desk},
};
use crate::{
    history::{self, Answer, Ask, Offer},
    nodes::SERVING,
    patience::{until, within},
};

const PAUSE: Duration = Duration::from_millis(200);
const READS_AT_ONCE: usize = 8;

pub async fn close(desk: &Arc<Desk>) -> Result<()> {
    let (began, deadline) = (history::now(), Instant::now() + desk.patience);
    desk.deployment.set_time_to_pay(3_600).await?;
    try_join_all(desk.offers.iter().map(|&offer| sell_out(desk, offer, deadline))).await?;
    desk.history.lock().closing = began..history::now();

    let mut queued: BTreeSet<(i64, String)> = {
        let history = desk.history.lock();
        let told = history.purchases().filter_map(|(wish, exchange)| Some((wish.buyer, exchange.answer.order()?)));
        told.filter(|(_, (_, status))| *status == "queued").map(|(buyer, (id, _))| (buyer, id.to_owned())).collect()
    };
    for failover in desk.failovers.lock().iter() {
        queued.extend(failover.get_lost_orders().map(|order| (order.buyer, order.id.clone())));
    }
    let deadline = Instant::now() + desk.patience;
    let reads = stream::iter(queued).map(|(buyer, order)| read_everywhere(desk, buyer, order, deadline));
    reads.buffer_unordered(READS_AT_ONCE).count().await;
    Ok(())
}

async fn sell_out(desk: &Arc<Desk>, offer: Offer, deadline: Instant) -> Result<()> {
    let (mut quantity, mut sold_out_on) = (offer.sku_limit, 0);
    for node in (0..SERVING).cycle().take_while(|_| Instant::now() < deadline) {
        let buyer = Buyer::new(desk, rand::random())?;
        let answer = buyer.buy(buyer.wish(offer, quantity), node, false).await;
        sold_out_on = if answer.is_refusal("sold_out") { sold_out_on + 1 } else { 0 };
        quantity = if let Answer::Refused { available: Some(units), .. } = answer { units } else { offer.sku_limit };
        if sold_out_on == SERVING {
            if is_gone_for_good(desk, offer).await? {
                break;
            }
            sold_out_on = 0;
            sleep(PAUSE).await;
        }
    }
    Ok(())
}

/// No unit is available, and none is about to come back.
async fn is_gone_for_good(desk: &Desk, offer: Offer) -> Result<bool> {
    let query = "select available = 0 and not exists (
                     select from orders where sku_id = $1 and status = 'unpaid' and pay_by < now() + interval '30 minutes')
                 from skus where id = $1";
    let ask = || async { Ok(sqlx::query_scalar(query).bind(offer.sku).fetch_one(&desk.deployment.ledger).await?) };
    until("the ledger answers", ask).await
}

async fn read_everywhere(desk: &Desk, buyer: i64, order: String, deadline: Instant) {
    for node in 0..SERVING {
        loop {
            let read = Ask::Read { order: order.clone() };
            let answer = desk.ask(node, Some(Caller { buyer, prefers_async: false }), read).await;
            if !(answer.is_open() || matches!(answer.order(), Some((_, "queued")))) || Instant::now() > deadline {
                break;
            }
            sleep(PAUSE).await;
        }
    }
}

/// Until the nodes have nothing more to tell the shop.
pub async fn wait_for_events(desk: &Desk) {
    let query =
        "select not exists (select from outbox) and not exists (select from deliveries where state = 'pending')";
    within(desk.patience, async || sqlx::query_scalar(query).fetch_one(&desk.deployment.ledger).await.unwrap_or(false))
        .await;
}
