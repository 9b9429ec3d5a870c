//! Stores a batch of claims in one transaction. The ledger trusts no gate: under the listings' row
//! locks it checks epochs, duplicates, stock and limits again.

use std::collections::BTreeMap;

use doorbuster_api::{
    Time,
    ids::{AccountId, ListingId, OrderId, SkuId},
    problem::Code,
};
use foldhash::{HashMap, HashMapExt};
use sqlx::{PgConnection, PgPool};

use super::{
    known_winners::{KnownWinners, Position},
    restricted_buyers::{self, Restriction},
};
use crate::{
    infra::continuity::MarkWriter,
    model::{
        Result,
        claim::{Claim, Rejection, RequestKey, Verdict},
    },
};

/// For the connections that store claims. Planning a batch's statements costs as much as storing fifty orders, so the
/// plans are kept. They are made while the tables may be empty, and must then be those that suit large ones.
pub const PLANNING: &[(&str, &str)] = &[
    ("plan_cache_mode", "force_generic_plan"),
    ("enable_seqscan", "off"),
    ("enable_bitmapscan", "off"),
    ("enable_sort", "off"),
    ("enable_memoize", "off"),
];

/// One verdict for each claim, after the commit. It fails only for a cause that a later try can get past.
pub async fn store(
    ledger: &PgPool,
    marks: &MarkWriter,
    winners: &KnownWinners,
    claims: &[Claim],
) -> Result<Vec<Verdict>> {
    match store_together(ledger, marks, winners, claims).await {
        Err(error) if error.code == Code::Internal => tracing::error!("storing claims one by one after: {error}"),
        verdicts => return verdicts,
    }
    // A constraint caught what the checks below cannot see. That claim must not sink the others.
    let mut verdicts = Vec::new();
    for claim in claims {
        match store_together(ledger, marks, winners, std::slice::from_ref(claim)).await {
            Ok(verdict) => verdicts.extend(verdict),
            Err(error) if error.code == Code::Internal => {
                distrust(&mut *ledger.acquire().await?, claim).await?;
                verdicts.push(Verdict::Refused);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(verdicts)
}

async fn store_together(
    ledger: &PgPool,
    marks: &MarkWriter,
    winners: &KnownWinners,
    claims: &[Claim],
) -> Result<Vec<Verdict>> {
    if claims.is_empty() {
        return Ok(Vec::new());
    }
    let mut transaction = ledger.begin().await?;
    let mut books = Books::lock(&mut transaction, winners, claims).await?;
    let verdicts: Vec<Verdict> = claims.iter().map(|claim| books.enter(claim)).collect();
    let with = |wanted: fn(&Verdict) -> bool| claims.iter().zip(&verdicts).filter(move |(_, verdict)| wanted(verdict));
    let mut accepted: Vec<&Claim> =
        with(|verdict| matches!(verdict, Verdict::Stored { .. })).map(|(claim, _)| claim).collect();
    if !accepted.is_empty() {
        books.insert(&mut transaction, &accepted).await?;
    }
    for (claim, verdict) in claims.iter().zip(&verdicts) {
        if let Verdict::Rejected(reason) = *verdict
            && restricted_buyers::record_rejection(&mut transaction, claim, reason).await?
        {
            // It advances the listing's `stored` like an order, and `winners` must keep up with that count.
            accepted.push(claim);
        }
    }
    let refused: HashMap<_, _> =
        with(|verdict| *verdict == Verdict::Refused).map(|(claim, _)| (claim.id.listing_id, claim)).collect();
    for claim in refused.into_values() {
        distrust(&mut transaction, claim).await?;
    }
    marks.commit(transaction).await?;
    accepted.sort_by_key(|claim| claim.id.listing_id);
    for claims in accepted.chunk_by(|a, b| a.id.listing_id == b.id.listing_id) {
        let listing = &books.listings[&claims[0].id.listing_id];
        winners.add(listing.id, listing.position(), claims.iter().map(|claim| claim.buyer));
    }
    Ok(verdicts)
}

/// Runs the statements of a batch with no rows, to check that they work on this database.
pub async fn run_empty_batch(transaction: &mut PgConnection) -> Result<()> {
    Books::lock(transaction, &KnownWinners::default(), &[]).await?.insert(transaction, &[]).await
}

#[derive(sqlx::FromRow)]
struct Listing {
    id: ListingId,
    epoch: i32,
    stored: i32,
    retired: bool,
    per_buyer_limit: i32,
    title: String,
    currency: String,
    now: Time,
    pay_by: Time,
}

impl Listing {
    fn position(&self) -> Position {
        (self.epoch, self.stored)
    }
}

#[derive(sqlx::FromRow)]
struct Sku {
    id: SkuId,
    listing_id: ListingId,
    code: String,
    available: Option<i64>,
    per_buyer_limit: Option<i32>,
    /// Of the whole batch, and the same in every row. Selecting it here saves a round trip.
    restricted_buyers: Vec<AccountId>,
}

#[derive(sqlx::FromRow)]
struct Earlier {
    buyer_id: AccountId,
    listing_id: ListingId,
    epoch: i32,
    seq: i32,
    request_key: RequestKey,
    sku_id: SkuId,
    held: i32,
}

/// The part of the ledger that a batch touches.
struct Books {
    listings: HashMap<ListingId, Listing>,
    skus: HashMap<SkuId, Sku>,
    earlier: HashMap<(AccountId, ListingId), Vec<Earlier>>,
    restrictions: HashMap<OrderId, Restriction>,
}

impl Books {
    async fn lock(transaction: &mut PgConnection, winners: &KnownWinners, claims: &[Claim]) -> Result<Self> {
        let listings: Vec<Listing> = sqlx::query_as(
            "select l.id, l.epoch, l.stored, l.retired, l.per_buyer_limit, s.currency, now(), s.pay_by,
                    (select title from products where id = l.product_id)
             from listings l, lateral (
                 select now() + make_interval(secs => pay_within_seconds) as pay_by,
                        (select currency from themes where id = theme_id)
                 from sale_sessions where id = l.sale_session_id offset 0) s
             where l.id = any($1) order by l.id for no key update of l",
        )
        .bind(distinct(claims, |claim| claim.id.listing_id))
        .fetch_all(&mut *transaction)
        .await?;
        // The erasure lock comes after the row locks, so an erasure never waits for a batch that waits for a listing.
        let skus: Vec<Sku> = sqlx::query_as(
            "select id, listing_id, code, available, per_buyer_limit,
                    (select lock_restricted_accounts($2)) as restricted_buyers
             from skus where id = any($1)",
        )
        .bind(distinct(claims, |claim| claim.sku))
        .bind(distinct(claims, |claim| claim.buyer))
        .fetch_all(&mut *transaction)
        .await?;
        let restricted = skus.first().map_or(&[][..], |sku| &sku.restricted_buyers);
        let restrictions = restricted_buyers::load_restrictions(transaction, claims, restricted).await?;
        let listings: HashMap<_, _> = listings.into_iter().map(|listing| (listing.id, listing)).collect();

        let mut earlier = HashMap::<_, Vec<_>>::with_capacity(claims.len());
        for order in earlier_orders(transaction, winners, &listings, claims).await? {
            earlier.entry((order.buyer_id, order.listing_id)).or_default().push(order);
        }
        Ok(Self { listings, skus: skus.into_iter().map(|sku| (sku.id, sku)).collect(), earlier, restrictions })
    }

    /// Judges a claim, and counts it against later ones if it is to be stored.
    fn enter(&mut self, claim: &Claim) -> Verdict {
        let Claim { id, buyer, key, quantity, .. } = *claim;
        let earlier = self.earlier.entry((buyer, id.listing_id)).or_default();
        if earlier.iter().any(|order| (order.epoch, order.seq, order.request_key) == (id.epoch, id.seq, key)) {
            return Verdict::AlreadyStored;
        }
        let Some(listing) =
            self.listings.get(&id.listing_id).filter(|listing| listing.epoch == id.epoch && !listing.retired)
        else {
            return Verdict::Failed;
        };
        let Some(sku) = self.skus.get_mut(&claim.sku).filter(|sku| sku.listing_id == listing.id) else {
            return Verdict::Refused;
        };
        let held: i32 = earlier.iter().map(|order| order.held).sum();
        let held_of_sku: i32 = earlier.iter().filter(|order| order.sku_id == sku.id).map(|order| order.held).sum();
        let exceeds_limits = |listing_units: i32, sku_units: i32| {
            quantity > listing.per_buyer_limit - listing_units
                || sku.per_buyer_limit.is_some_and(|limit| quantity > limit - sku_units)
        };
        if let Some(restriction) = self.restrictions.get(&id) {
            let is_over_limit = exceeds_limits(held + restriction.listing_units, held_of_sku + restriction.sku_units);
            if let Some(reason) = restriction.rejection.or(is_over_limit.then_some(Rejection::LimitReached)) {
                return Verdict::Rejected(reason);
            }
        }
        if quantity < 1
            || exceeds_limits(held, held_of_sku)
            || sku.available.is_some_and(|available| available < quantity.into())
            || earlier.iter().any(|order| order.request_key == key)
        {
            return Verdict::Refused;
        }

        sku.available = sku.available.map(|available| available - i64::from(quantity));
        let (listing_id, epoch, seq) = (id.listing_id, id.epoch, id.seq);
        earlier.push(Earlier {
            buyer_id: buyer,
            listing_id,
            epoch,
            seq,
            request_key: key,
            sku_id: sku.id,
            held: quantity,
        });
        Verdict::Stored { created_at: listing.now, pay_by: listing.pay_by }
    }

    async fn insert(&self, transaction: &mut PgConnection, claims: &[&Claim]) -> Result<()> {
        fn column<T>(claims: &[&Claim], part: impl Fn(&Claim) -> T) -> Vec<T> {
            claims.iter().map(|claim| part(claim)).collect()
        }
        let listing = |claim: &Claim| &self.listings[&claim.id.listing_id];
        let (skus, units) = totals(claims.iter().map(|claim| (claim.sku, claim.quantity.into())));
        let (listings, counts) = totals(claims.iter().map(|claim| (claim.id.listing_id, 1)));
        sqlx::query(include_str!("store_claims.sql"))
            .bind(column(claims, |claim| claim.id.listing_id))
            .bind(column(claims, |claim| claim.id.epoch))
            .bind(column(claims, |claim| claim.id.seq))
            .bind(column(claims, |claim| claim.id.tag))
            .bind(column(claims, |claim| claim.buyer))
            .bind(column(claims, |claim| claim.sku))
            .bind(column(claims, |claim| claim.key))
            .bind(column(claims, |claim| claim.quantity))
            .bind(column(claims, |claim| claim.unit_price))
            .bind(column(claims, |claim| &self.skus[&claim.sku].code))
            .bind(column(claims, |claim| &listing(claim).title))
            .bind(column(claims, |claim| &listing(claim).currency))
            .bind(column(claims, |claim| listing(claim).pay_by))
            .bind(skus)
            .bind(units)
            .bind(listings)
            .bind(counts)
            .execute(transaction)
            .await?;
        Ok(())
    }
}

/// The orders that the claims' buyers have in those listings, which are locked.
async fn earlier_orders(
    transaction: &mut PgConnection,
    winners: &KnownWinners,
    listings: &HashMap<ListingId, Listing>,
    claims: &[Claim],
) -> Result<Vec<Earlier>> {
    let fresh = Vec::from_iter(listings.values().filter(|listing| listing.stored == 0).map(|listing| listing.id));
    if !fresh.is_empty() {
        let query = "select id from unnest($1::bigint[]) id
                     where (select seq from orders where listing_id = id order by epoch, seq limit 1) is null";
        let empty: Vec<ListingId> = sqlx::query_scalar(query).bind(fresh).fetch_all(&mut *transaction).await?;
        winners.begin(empty.into_iter().map(|id| (id, listings[&id].position())));
    }
    let mut asked = distinct(claims, |claim| (claim.buyer, claim.id.listing_id));
    asked.retain(|&(buyer, id)| {
        listings.get(&id).is_none_or(|listing| winners.may_have_order(id, listing.position(), buyer))
    });
    if asked.is_empty() {
        return Ok(Vec::new());
    }
    let (buyers, their_listings): (Vec<_>, Vec<_>) = asked.into_iter().unzip();
    // Only one index has this order, so it is one probe per buyer, whatever the statistics say in a rush.
    let query = sqlx::query_as(
        "select o.* from unnest($1::bigint[], $2::bigint[]) as asked (buyer, listing), lateral (
             select buyer_id, listing_id, epoch, seq, request_key, sku_id, quantity * holds_units(status)::int as held
             from orders where buyer_id = asked.buyer and listing_id = asked.listing order by request_key offset 0) o",
    );
    Ok(query.bind(buyers).bind(their_listings).fetch_all(transaction).await?)
}

fn distinct<T: Ord>(claims: &[Claim], part: impl Fn(&Claim) -> T) -> Vec<T> {
    let mut parts: Vec<T> = claims.iter().map(part).collect();
    parts.sort_unstable();
    parts.dedup();
    parts
}

/// Ids in ascending order, and the sum of each one's amounts.
fn totals<Id: Ord>(amounts: impl Iterator<Item = (Id, i64)>) -> (Vec<Id>, Vec<i64>) {
    let mut totals = BTreeMap::new();
    amounts.for_each(|(id, amount)| *totals.entry(id).or_default() += amount);
    totals.into_iter().unzip::<_, i64, _, _>()
}

/// Asks for a rebuild of the gate that let this claim through.
async fn distrust(ledger: &mut PgConnection, claim: &Claim) -> Result<()> {
    tracing::warn!("the ledger refuses claim {}, so its gate will be rebuilt", claim.id);
    let query = "update listings set distrusted = true where id = $1 and epoch = $2";
    sqlx::query(query).bind(claim.id.listing_id).bind(claim.id.epoch).execute(ledger).await?;
    Ok(())
}
