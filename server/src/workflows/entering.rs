//! The way into a sale: eligibility, challenges and passes.

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use doorbuster_api::{
    entry::{Challenge, ChallengeKind, EntryMode, Pass, Solution},
    ids::{ListingId, ThemeId},
    lines::Place,
    problem::Code,
};

use super::Services;
use crate::{
    accounts::Caller,
    catalog::views::ListingView,
    entry::{Challenges, Checked, Holder, Purpose},
    lines::{Line, Terms},
    model::{Error, Result},
};

/// Answers to pictures, for each buyer and listing. One blind guess in a hundred is right.
const GUESSES: u32 = 4;
const GUESS_EVERY: Duration = Duration::from_secs(10);

/// Why this buyer may not make a new purchase from the listing. It needs nothing but memory.
pub fn bar(services: &Services, listing: &ListingView, caller: Caller, pass: Option<&str>) -> Option<Code> {
    if !listing.is_open_to(caller.account, caller.created_ms, caller.level) {
        return Some(Code::NotEligible);
    }
    let has_pass = || pass.is_some_and(|pass| services.passes.is_valid(holder(listing, caller), pass));
    (listing.entry.mode != EntryMode::Open && !has_pass()).then_some(Code::PassRequired)
}

pub async fn challenge(
    services: &Services,
    caller: Caller,
    listing: ListingId,
    kind: Option<ChallengeKind>,
) -> Result<Challenge> {
    let listing = listing_for(services, caller.rehearsal, listing)?;
    at_the_door(&listing, caller)?;
    let holder = challenged(&listing, caller);
    let kind = match (holder.mode, kind) {
        (EntryMode::Captcha, kind) => kind.unwrap_or(ChallengeKind::Captcha),
        (EntryMode::Work, None | Some(ChallengeKind::Work)) => ChallengeKind::Work,
        (mode, _) => {
            return Err(Error::wrong_state(format!("this sale's entry mode is {mode}, which has no such challenge")));
        }
    };
    services.challenges.create(Purpose::Pass(holder), kind).await
}

pub async fn pass(
    services: &Services,
    caller: Caller,
    listing: ListingId,
    solution: Option<&Solution>,
) -> Result<Pass> {
    let listing = listing_for(services, caller.rehearsal, listing)?;
    at_the_door(&listing, caller)?;
    let holder = holder(&listing, caller);
    if holder.mode == EntryMode::Queue {
        listing.window.refuse_unless_open(Utc::now())?;
        let place = place(services, &listing, caller).await?;
        return Ok(place.and_then(|place| place.pass).ok_or(Code::NotYourTurn)?);
    }
    if matches!(holder.mode, EntryMode::Captcha | EntryMode::Work) {
        redeem(services, Purpose::Pass(holder), solution.ok_or(Code::ChallengeRequired)?).await?;
    }
    Ok(services.passes.issue(holder))
}

pub async fn redeem(services: &Services, purpose: Purpose, solution: &Solution) -> Result<()> {
    let failed = |why| Error::new(Code::ChallengeFailed, why);
    let Checked { challenge, can_be_guessed, is_right } = services.challenges.check(purpose, solution)?;
    // A wrong guess uses the challenge up too. A wrong proof of work does not, or strangers could fill Redis for free.
    if is_right || can_be_guessed {
        // Twice its life allows for a node whose clock is behind.
        let first_use = services.limits.ration(challenge, 1, 2 * Challenges::LIFETIME).await;
        first_use.map_err(|_| failed("the challenge has been answered before"))?;
    }
    if can_be_guessed {
        services.limits.ration(purpose.numbers(), GUESSES, GUESS_EVERY).await?;
    }
    is_right.ok_or_else(|| failed("the answer is wrong"))
}

/// A rehearsal's buyers see that sale and no other.
pub(super) fn listing_for(
    services: &Services,
    rehearsal: Option<ThemeId>,
    listing: ListingId,
) -> Result<Arc<ListingView>> {
    let catalog = services.catalog.snapshot();
    Ok(catalog
        .listings
        .get(&listing)
        .filter(|listing| listing.rehearsal_id == rehearsal)
        .cloned()
        .ok_or(Code::NotFound)?)
}

/// Nothing is handed out before the opening, so no script can get ready ahead of the people. Only a line, in which
/// being early gains nothing, can be joined before.
pub(super) fn at_the_door(listing: &ListingView, caller: Caller) -> Result<()> {
    if !listing.is_open_to(caller.account, caller.created_ms, caller.level) {
        return Err(Code::NotEligible.into());
    }
    match listing.window.refuse_unless_open(Utc::now()) {
        Err(Code::NotStarted | Code::Paused) if listing.entry.mode == EntryMode::Queue => Ok(()),
        phase => Ok(phase?),
    }
}

pub(super) fn holder(listing: &ListingView, caller: Caller) -> Holder {
    Holder { buyer: caller.account, listing: listing.id, mode: listing.entry.mode }
}

/// A line's challenge is that of the mode of the same name.
pub(super) fn challenged(listing: &ListingView, caller: Caller) -> Holder {
    let mode = match (listing.entry.mode, listing.line.challenge) {
        (EntryMode::Queue, Some(ChallengeKind::Captcha)) => EntryMode::Captcha,
        (EntryMode::Queue, Some(ChallengeKind::Work)) => EntryMode::Work,
        (mode, _) => mode,
    };
    Holder { mode, ..holder(listing, caller) }
}

pub(super) fn terms(listing: &ListingView) -> Terms<'_> {
    let now = Utc::now();
    Terms { settings: &listing.line, phase: listing.phase_of_stock(now), opens_at: listing.window.starts_at, now }
}

pub(super) fn place_in(line: &Line, services: &Services, listing: &ListingView, caller: Caller) -> Option<Place> {
    line.place(caller.account, &terms(listing), |until| services.passes.issue_until(holder(listing, caller), until))
}

/// The buyer may have joined on another node a moment ago, so only the ledger can say that they have not.
pub(super) async fn place(services: &Services, listing: &ListingView, caller: Caller) -> Result<Option<Place>> {
    match place_in(&services.lines.known(listing.id), services, listing, caller) {
        Some(place) => Ok(Some(place)),
        None => Ok(place_in(&*services.lines.current(listing.id, None).await?, services, listing, caller)),
    }
}
