//! Connections to the ledger, and its migrations.

use std::time::Duration;

use anyhow::Context;
use futures::{TryStreamExt, stream::BoxStream};
use sqlx::{
    Connection, PgConnection, PgPool, Postgres, Transaction,
    migrate::Migrator,
    postgres::{PgConnectOptions, PgPoolOptions},
};

use super::{
    pulse::Pulse,
    session::{configure_session, open_maintenance_session},
};

static MIGRATOR: Migrator = sqlx::migrate!("../migrations");
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(2);
/// A busy connection is not pinged before each use; one that sat idle this long is.
const PING_AFTER: Duration = Duration::from_secs(1);
/// For a connection that is given back in the middle of a query. It is above `lock_timeout`.
const RELEASE_LIMIT: Duration = Duration::from_secs(12);
const SESSION: [(&str, &str); 4] = [
    // A frozen node must lose its row locks in seconds.
    ("idle_in_transaction_session_timeout", "5s"),
    ("lock_timeout", "10s"),
    // `orders` can grow from nothing to a million rows in a minute. A plan cached at the start would scan it.
    ("plan_cache_mode", "force_custom_plan"),
    ("jit", "off"),
];

#[derive(sqlx::FromRow)]
pub struct Deployment {
    pub name: String,
    pub order_id_key: Vec<u8>,
}

impl Deployment {
    pub async fn read(connection: &mut PgConnection) -> sqlx::Result<Self> {
        sqlx::query_as("select name, order_id_key from deployment").fetch_one(connection).await
    }
}

pub fn pool(options: &PgConnectOptions, connections: u32, pulse: &Pulse) -> PgPool {
    pool_with(options, connections, pulse, &[])
}

/// Its connections have these settings on top of the usual ones.
pub fn pool_with(
    options: &PgConnectOptions,
    connections: u32,
    pulse: &Pulse,
    settings: &'static [(&str, &str)],
) -> PgPool {
    let watchdog = pulse.clone();
    let (at_acquire, at_release) = (pulse.clone(), pulse.clone());
    PgPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .test_before_acquire(false)
        .after_connect(move |connection, _| {
            let watchdog = watchdog.clone();
            Box::pin(async move {
                configure_session(connection, &[&SESSION, settings].concat()).await?;
                let Err(rejection) = watchdog.continuity.verify(connection).await? else { return Ok(()) };
                // The pool retries until `ACQUIRE_TIMEOUT`, and each attempt costs the server a new process.
                watchdog.wait_until_usable().await;
                Err(sqlx::Error::Protocol(rejection.to_string()))
            })
        })
        .before_acquire(move |connection, seen| {
            let is_current = !at_acquire.outdates(seen.age);
            Box::pin(async move { Ok(is_current && (seen.idle_for < PING_AFTER || connection.ping().await.is_ok())) })
        })
        // The pool's own ping has no time limit, so a dead connection would keep its place for ever.
        .after_release(move |connection, seen| {
            // A connection would otherwise keep buffers as large as the largest image that it stored or loaded.
            connection.shrink_buffers();
            let pulse = at_release.clone();
            Box::pin(async move {
                let answers = pulse.unless_silent(tokio::time::timeout(RELEASE_LIMIT, connection.ping()));
                Ok(!pulse.outdates(seen.age) && matches!(answers.await, Ok(Ok(Ok(())))))
            })
        })
        .connect_lazy_with(options.clone().application_name(&pulse.application_name))
}

/// Brings the database up to this version's schema.
pub async fn migrate(options: &PgConnectOptions) -> anyhow::Result<Deployment> {
    let mut connection = open_maintenance_session(options).await?;
    apply_migrations(&mut connection).await?;
    let deployment = Deployment::read(&mut connection).await?;
    connection.close().await?;
    Ok(deployment)
}

pub async fn apply_migrations(connection: &mut PgConnection) -> anyhow::Result<()> {
    let changes_schema = has_pending_migrations(connection).await?;
    MIGRATOR.run_direct(None, &mut *connection, false).await.context("cannot migrate the database")?;
    if changes_schema {
        // A prepared `select *` fails for good once its table has a new column, so running nodes must reconnect. Nodes
        // that connected after the last migration are left alone.
        let query = sqlx::query(
            "select pg_terminate_backend(pid) from pg_stat_activity
             where datname = current_database() and usename = current_user and application_name like 'doorbuster %'
               and backend_start < (select max(installed_on + execution_time / 1000 * interval '1 microsecond') from _sqlx_migrations)",
        );
        query.execute(connection).await.context("cannot close the connections of running nodes")?;
    }
    Ok(())
}

pub async fn has_pending_migrations(connection: &mut PgConnection) -> sqlx::Result<bool> {
    if sqlx::query_scalar("select to_regclass('_sqlx_migrations') is null").fetch_one(&mut *connection).await? {
        return Ok(true);
    }
    let applied_count: i64 = sqlx::query_scalar("select count(*) from _sqlx_migrations").fetch_one(connection).await?;
    Ok(applied_count < MIGRATOR.iter().len() as i64)
}

/// A transaction whose statements all see the same moment.
pub async fn snapshot(pool: &PgPool) -> sqlx::Result<Transaction<'static, Postgres>> {
    pool.begin_with("begin isolation level repeatable read, read only").await
}

/// A transaction for reading the first rows of an index. Statistics lag far behind a rush, so the planner
/// is left only the index that has the right order, and no workers to start.
pub async fn in_index_order(pool: &PgPool) -> sqlx::Result<Transaction<'static, Postgres>> {
    pool.begin_with("begin read only; set local enable_sort = off; set local max_parallel_workers_per_gather = 0").await
}

/// Runs a statement that checks or follows foreign keys for very many rows. Under `force_custom_plan`, PostgreSQL
/// plans each row's lookup anew, which takes longer than the lookup. Here it keeps one plan, and that uses the index.
pub async fn execute_in_bulk(
    transaction: &mut PgConnection,
    statement: sqlx::query::Query<'_, Postgres, sqlx::postgres::PgArguments>,
) -> sqlx::Result<()> {
    sqlx::raw_sql("set local plan_cache_mode = auto; set local enable_seqscan = off")
        .execute(&mut *transaction)
        .await?;
    // Not kept, so the statement itself is still planned for its values.
    statement.persistent(false).execute(&mut *transaction).await?;
    let as_before = "set local plan_cache_mode = force_custom_plan; set local enable_seqscan = default";
    sqlx::raw_sql(as_before).execute(transaction).await.map(drop)
}

/// `fetch_all` for very many rows. It lets other tasks in between, where that would hold up every request for as long
/// as the rows keep coming.
pub async fn gather<Row>(mut rows: BoxStream<'_, sqlx::Result<Row>>) -> sqlx::Result<Vec<Row>> {
    let mut all = Vec::new();
    while let Some(row) = rows.try_next().await? {
        all.push(row);
        tokio::task::coop::consume_budget().await;
    }
    Ok(all)
}

/// A query that is being given its values.
pub type Query<'a, Row> = sqlx::query::QueryAs<'a, Postgres, Row, sqlx::postgres::PgArguments>;
