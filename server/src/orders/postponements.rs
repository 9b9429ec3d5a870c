//! Gives a sale session's unpaid orders more time, a few at once. Half a million in one transaction would keep the
//! listing's row lock, and so stop its sale, for ten seconds.

use std::time::{Duration, Instant};

use doorbuster_api::{
    Time,
    ids::{ListingId, SaleSessionId},
};
use sqlx::{PgConnection, PgPool};

use super::lock_listing;
use crate::model::Result;

const ORDERS_PER_STEP: usize = 2_000;
const SHIFT: Duration = Duration::from_secs(1);
const ABANDONED_AFTER_SECONDS: i32 = 5;

/// An order's listing, epoch and seq.
type Place = (ListingId, i32, i32);

#[derive(sqlx::FromRow)]
pub struct Postponement {
    id: i64,
}

impl Postponement {
    /// Each order gets `seconds`, and the time that it has been held since `held_at`. The caller holds the row locks of
    /// the session's listings. Once that commits, the time is theirs, whoever hands it out.
    pub async fn grant(
        transaction: &mut PgConnection,
        session: SaleSessionId,
        held_at: Option<Time>,
        seconds: i64,
    ) -> Result<Self> {
        let query = "insert into postponements (sale_session_id, held_at, seconds) values ($1, $2, $3) returning id";
        Ok(sqlx::query_as(query).bind(session).bind(held_at).bind(seconds).fetch_one(transaction).await?)
    }

    /// One for each session with unpaid orders. Time since a hold began is left to its release.
    pub async fn for_downtime(transaction: &mut PgConnection, since: Time) -> Result<Vec<Self>> {
        let query = "insert into postponements (sale_session_id, held_at, granted_at, seconds)
                     select id, $1, until, 0 from sale_sessions, least(now(), deadlines_held_at) until
                     where until > $1 and id in (select l.sale_session_id from listings l
                                                 join skus k on k.listing_id = l.id where k.unpaid > 0)
                     returning id";
        Ok(sqlx::query_as(query).bind(since).fetch_all(transaction).await?)
    }

    /// For when a node died, or its caller hung up, half-way.
    pub async fn abandoned(ledger: &PgPool) -> Result<Vec<Self>> {
        let query = sqlx::query_as("select id from postponements where stepped_at < now() - make_interval(secs => $1)");
        Ok(query.bind(ABANDONED_AFTER_SECONDS).fetch_all(ledger).await?)
    }

    /// Gives how many orders it moved. It cannot fail: the time is granted, and a caller who tried again would grant it twice.
    pub async fn hand_out(self, ledger: &PgPool) -> u64 {
        let mut moved = 0;
        while let Some(step) = self.step(ledger).await.transpose() {
            match step {
                Ok(orders) => moved += orders,
                Err(error) => {
                    tracing::warn!("the expiry job will move the rest of the deadlines, after: {error}");
                    break;
                }
            }
        }
        moved
    }

    /// `None` once there is no step left.
    async fn step(&self, ledger: &PgPool) -> Result<Option<u64>> {
        // Statistics lag far behind a rush, so the planner is left only the index that has the right order.
        let mut transaction = ledger.begin_with("begin; set local enable_sort = off").await?;
        let moved = self.move_next(&mut transaction).await?;
        transaction.commit().await?;
        Ok(moved)
    }

    async fn move_next(&self, transaction: &mut PgConnection) -> Result<Option<u64>> {
        let query = sqlx::query_as("select listing_id, epoch, seq from postponements where id = $1 for update");
        let Some(done): Option<Place> = query.bind(self.id).fetch_optional(&mut *transaction).await? else {
            return Ok(None);
        };
        let query = "select l.id from postponements p join listings l using (sale_session_id)
                     where p.id = $1 and l.id >= p.listing_id
                       and exists (select from skus where listing_id = l.id and unpaid > 0)
                     order by l.id limit 1";
        let next: Option<ListingId> = sqlx::query_scalar(query).bind(self.id).fetch_optional(&mut *transaction).await?;
        let Some(listing) = next else {
            sqlx::query("delete from postponements where id = $1").bind(self.id).execute(transaction).await?;
            return Ok(None);
        };
        lock_listing(transaction, listing).await?;
        let (_, epoch, seq) = done.max((listing, 0, 0));
        let query = "select listing_id, epoch, seq from orders where listing_id = $1 and (epoch, seq) > ($2, $3)
                     order by epoch, seq limit $4";
        let query = sqlx::query_as(query).bind(listing).bind(epoch).bind(seq).bind(ORDERS_PER_STEP as i64);
        let orders: Vec<Place> = query.fetch_all(&mut *transaction).await?;
        // A step stays in one epoch, since an index scan does not stop at an upper bound of two columns.
        let step = orders.chunk_by(|a, b| a.1 == b.1).next().unwrap_or_default();
        let [first, last] = [step.first(), step.last()].map(|order| order.copied().unwrap_or((listing, 0, 0)));
        let is_listing_done = step.len() == orders.len() && orders.len() < ORDERS_PER_STEP;
        let done = if is_listing_done { (ListingId(listing.0 + 1), 0, 0) } else { last };

        // As text, the status does not tempt the planner with the index of all unpaid orders.
        let query = sqlx::query(
            "with granted as (
                 update postponements set stepped_at = now(), listing_id = $2, epoch = $3, seq = $4 where id = $1
                 returning granted_at, held_at, seconds)
             update orders o set pay_by = pay_by + make_interval(secs => seconds)
                 + case when held_at is null then '0' else granted_at - greatest(held_at, created_at) end
             from granted
             where o.listing_id = $5 and o.epoch = $6 and o.seq between $7 and $8
               and status::text = 'unpaid' and created_at <= granted_at",
        );
        let query = query.bind(self.id).bind(done.0).bind(done.1).bind(done.2);
        let query = query.bind(listing).bind(first.1).bind(first.2).bind(last.2);
        Ok(Some(query.execute(transaction).await?.rows_affected()))
    }
}

/// Hands out time for about a second, and leaves in `owed` what is not finished by then.
pub async fn work_off(ledger: &PgPool, owed: &mut Vec<Postponement>) -> Result<()> {
    let began = Instant::now();
    while let Some(postponement) = owed.last().filter(|_| began.elapsed() < SHIFT) {
        if postponement.step(ledger).await?.is_none() {
            owed.pop();
        }
    }
    Ok(())
}
