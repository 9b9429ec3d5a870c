//! The waiting room: joining it, asking for a place, and moving it on.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use chrono::Utc;
use doorbuster_api::{
    entry::{EntryMode, Solution},
    ids::ListingId,
    lines::{self as wire, Place},
    problem::Code,
    shop::Phase,
};

use super::{
    Services,
    entering::{self, place_in, terms},
};
use crate::{
    accounts::Caller,
    catalog::views::ListingView,
    entry::Purpose,
    lines::draw::Hash,
    model::{Error, Result},
};

const FOLLOW_EVERY: Duration = Duration::from_millis(250);
/// How long a node keeps a line whose sale is over, after someone has asked for it.
const SWEEP_EVERY: Duration = Duration::from_secs(600);

fn with_line(listing: Arc<ListingView>) -> Result<Arc<ListingView>> {
    Some(listing)
        .filter(|listing| listing.entry.mode == EntryMode::Queue)
        .ok_or_else(|| Error::wrong_state("this sale has no waiting room"))
}

pub async fn place(services: &Services, caller: Caller, listing: ListingId) -> Result<Place> {
    let listing = with_line(entering::listing_for(services, caller.rehearsal, listing)?)?;
    entering::place(services, &listing, caller)
        .await?
        .ok_or_else(|| Error::new(Code::NotFound, "this buyer has not joined"))
}

/// Joining again gives the same place, and needs no challenge.
pub async fn join(
    services: &Services,
    caller: Caller,
    listing: ListingId,
    solution: Option<&Solution>,
) -> Result<Place> {
    let listing = with_line(entering::listing_for(services, caller.rehearsal, listing)?)?;
    let known = match listing.line.challenge {
        Some(_) => entering::place(services, &listing, caller).await?,
        None => place_in(&services.lines.known(listing.id), services, &listing, caller),
    };
    if let Some(place) = known {
        return Ok(place);
    }
    entering::at_the_door(&listing, caller)?;
    if listing.line.challenge.is_some() {
        let purpose = Purpose::Pass(entering::challenged(&listing, caller));
        entering::redeem(services, purpose, solution.ok_or(Code::ChallengeRequired)?).await?;
    }
    let line = services.lines.current(listing.id, Some(caller.account)).await?;
    place_in(&line, services, &listing, caller).ok_or_else(|| Error::new(Code::SoldOut, "the waiting room is full"))
}

pub async fn show(services: &Services, listing: ListingId) -> Result<wire::Line> {
    let listing = with_line(entering::listing_for(services, None, listing)?)?;
    match services.lines.known(listing.id).show(&terms(&listing)) {
        Some(line) => Ok(line),
        None => Ok(services.lines.current(listing.id, None).await?.show(&terms(&listing)).ok_or(Code::Unavailable)?),
    }
}

pub async fn tickets(services: &Services, listing: ListingId) -> Result<(Bytes, Hash)> {
    with_line(entering::listing_for(services, None, listing)?)?;
    match services.lines.known(listing).list().await? {
        Some(list) => Ok(list),
        None => Ok(services.lines.current(listing, None).await?.list().await?.ok_or(Code::NotStarted)?),
    }
}

fn running(services: &Services) -> Vec<ListingId> {
    let (catalog, now) = (services.catalog.snapshot(), Utc::now());
    let is_running = |listing: &&Arc<ListingView>| {
        listing.entry.mode == EntryMode::Queue && listing.window.phase(now) != Phase::Ended
    };
    catalog.listings.values().filter(is_running).map(|listing| listing.id).collect()
}

/// Keeps this node's copies of the lines current.
pub async fn follow(services: Arc<Services>) -> Result<()> {
    let mut swept_at = Instant::now();
    loop {
        tokio::time::sleep(FOLLOW_EVERY).await;
        let running = running(&services);
        if !running.is_empty() {
            services.pulse.attend(services.lines.follow(&running)).await?;
        }
        if swept_at.elapsed() > SWEEP_EVERY {
            services.lines.keep_only(&running);
            swept_at = Instant::now();
        }
    }
}

/// Nobody is let in, and no pass runs out, while a purchase could not go through.
pub async fn admit(services: &Services, is_node_ready: bool) -> Result<()> {
    if running(services).is_empty() {
        return Ok(());
    }
    let opened = services.lines.draw_due().await?;
    let on_sale = {
        let (catalog, now) = (services.catalog.snapshot(), Utc::now());
        let is_on =
            |listing| catalog.listings.get(listing).is_some_and(|view| view.phase_of_stock(now) != Phase::Paused);
        Vec::from_iter(opened.iter().filter(|listing| is_node_ready && is_on(listing)).copied())
    };
    let (gates, all_answered) = services.gates.beside(&on_sale, |&listing| listing).await;
    // A waiting room admits nobody without a gate, so no purchase would request the rebuild.
    for (listing, _) in gates.iter().filter(|(_, gate)| gate.is_none()) {
        services.gates.rebuild_queue.push(*listing, 1);
    }
    let selling = gates.into_iter().filter_map(|(listing, gate)| gate.map(|_| listing));
    services.lines.admit(&Vec::from_iter(selling)).await?;
    all_answered
}
