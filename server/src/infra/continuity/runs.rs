//! Server runs: the PostgreSQL processes that have served the database, one after another.
//!
//! Commits can be lost only between two runs. Each run therefore records the last account that it left behind, and
//! a token is valid only for an account that survived the run which issued it. This needs no commit mark.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicI64, Ordering},
};

use doorbuster_api::ids::AccountId;
use parking_lot::RwLock;
use sqlx::{Connection, PgConnection};

use super::Inspection;

#[derive(Default)]
pub struct ServerRuns {
    current_number: AtomicI64,
    /// For each run that has ended.
    last_account_ids: RwLock<HashMap<i64, AccountId>>,
}

impl ServerRuns {
    pub fn get_current_number(&self) -> i64 {
        self.current_number.load(Ordering::Acquire)
    }

    /// Whether `account` is still the account that had this id during the run `run_number`.
    pub fn has_account_survived(&self, run_number: i64, account: AccountId) -> bool {
        // A greater number is of a run that another node has verified and this node has not seen yet.
        run_number >= self.get_current_number()
            || self.last_account_ids.read().get(&run_number).is_some_and(|&last_id| account <= last_id)
    }

    /// Records the inspected server's run if it is new, and loads the runs if they have changed.
    pub(super) async fn sync(&self, connection: &mut PgConnection, inspection: &Inspection) -> sqlx::Result<()> {
        if !inspection.is_run_recorded {
            let mut transaction = connection.begin().await?;
            sqlx::query("select from deployment for update").execute(&mut *transaction).await?;
            start_run(&mut transaction).await?;
            transaction.commit().await?;
        } else if inspection.run_number == self.get_current_number() {
            return Ok(());
        }
        let query = sqlx::query_as("select number, last_account_id from server_runs order by number");
        let runs: Vec<(i64, Option<AccountId>)> = query.fetch_all(connection).await?;
        *self.last_account_ids.write() = runs.iter().filter_map(|&(number, id)| Some((number, id?))).collect();
        self.current_number.store(runs.last().map_or(0, |run| run.0), Ordering::Release);
        Ok(())
    }
}

/// Ends the latest run unless it is this server's. Event ids continue from the clock, so none is ever issued twice.
async fn start_run(transaction: &mut PgConnection) -> sqlx::Result<()> {
    let query = sqlx::query(
        "with ended as (
             update server_runs set last_account_id = (select coalesce(max(id), 0) from accounts)
             where last_account_id is null and server_start <> get_server_start() returning number),
         started as (
             insert into server_runs (number, server_start)
             select greatest(number + 1, extract(epoch from now()) * 1000), get_server_start() from ended returning number)
         select setval(ids, greatest(nextval(ids), number * 1000)) from started, pg_get_serial_sequence('outbox', 'id') ids",
    );
    query.execute(transaction).await.map(drop)
}
