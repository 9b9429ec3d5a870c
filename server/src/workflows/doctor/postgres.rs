//! Checks PostgreSQL: the endpoint, durability, privileges and capacity.

use std::time::Duration;

use anyhow::Result;
use sqlx::{Connection, PgConnection, Row};
use tokio::time::timeout;

use super::{Finding, clock};
use crate::{
    infra::{database, session::open_maintenance_session, settings::Settings},
    model::Error,
    orders::storing,
};

const CHECK_TIMEOUT: Duration = Duration::from_secs(30);
const MIN_MAJOR_VERSION: i32 = 15;
/// What a node opens besides `database_connections`.
const EXTRA_CONNECTIONS: i64 = 9;

#[derive(sqlx::FromRow)]
struct Server {
    major_version: i32,
    is_standby: bool,
    is_read_only: bool,
    has_fsync: bool,
    has_full_page_writes: bool,
    has_only_async_standbys: bool,
    encoding: String,
    free_connection_count: i64,
    may_create_tables: bool,
    /// Tables of the schema on which the user lacks a privilege.
    restricted_tables: Vec<String>,
}

pub async fn check(settings: &Settings) -> Vec<Finding> {
    let checked = timeout(CHECK_TIMEOUT, run_checks(settings)).await.map_err(Into::into).flatten();
    checked.unwrap_or_else(|error| {
        let remedy = "check the host, user, password, database name and `sslmode` in `database_url`, and the firewall";
        vec![Finding::error("postgres.connection", format!("{error:#}"), remedy)]
    })
}

async fn run_checks(settings: &Settings) -> Result<Vec<Finding>> {
    let mut connection = open_maintenance_session(&settings.database).await?;
    // First, because prepared statements fail behind such a pooler.
    if is_transaction_pooled(&mut connection, settings).await? {
        return Ok(vec![Finding::error(
            "postgres.pooler_mode",
            "`database_url` leads to a pooler in transaction or statement mode, where session settings and LISTEN are lost",
            "use the pooler's session mode (`pool_mode = session` in PgBouncer), or connect to PostgreSQL directly",
        )]);
    }
    let server: Server = sqlx::query_as(include_str!("postgres.sql")).fetch_one(&mut connection).await?;
    let mut findings = check_server(&server, settings);
    if !server.is_read_only {
        findings.extend(check_statements(&mut connection, &server).await?);
    }
    let read_time = async { sqlx::query_scalar("select clock_timestamp()").fetch_one(&mut connection).await };
    findings.extend(clock::check_skew("PostgreSQL", read_time).await?);
    connection.close().await?;
    Ok(findings)
}

/// In transaction mode two clients share a server process, or one client's process changes between statements.
async fn is_transaction_pooled(connection: &mut PgConnection, settings: &Settings) -> Result<bool> {
    async fn get_backend_pid(connection: &mut PgConnection) -> sqlx::Result<i32> {
        sqlx::raw_sql("select pg_backend_pid()").fetch_one(connection).await?.try_get(0)
    }
    let mut other_connection = open_maintenance_session(&settings.database).await?;
    let first_pid = get_backend_pid(connection).await?;
    let is_shared = get_backend_pid(&mut other_connection).await? == first_pid;
    // An open transaction occupies the process that the pooler would hand out next.
    sqlx::raw_sql("begin").execute(&mut other_connection).await?;
    let is_pooled = is_shared || get_backend_pid(connection).await? != first_pid;
    sqlx::raw_sql("rollback").execute(&mut other_connection).await?;
    other_connection.close().await?;
    Ok(is_pooled)
}

fn check_server(server: &Server, settings: &Settings) -> Vec<Finding> {
    let mut findings = Vec::new();
    if server.major_version < MIN_MAJOR_VERSION {
        let cause = format!("PostgreSQL is version {}", server.major_version);
        findings.push(Finding::error("postgres.version", cause, format!("use version {MIN_MAJOR_VERSION} or later")));
    }
    if server.is_standby {
        let remedy = "set `database_url` to the primary's endpoint, which clouds call the writer endpoint";
        findings.push(Finding::error("postgres.read_only", "`database_url` leads to a read-only standby", remedy));
    } else if server.is_read_only {
        let remedy = "turn it off for this database and user; some clouds turn it on when the disk is full";
        findings.push(Finding::error("postgres.read_only", "`default_transaction_read_only` is on", remedy));
    }
    if !server.has_fsync {
        let cause = "`fsync` is off, so a crash of the server's machine loses acknowledged orders";
        findings.push(Finding::error("postgres.fsync", cause, "set `fsync = on` in the server's configuration"));
    }
    if !server.has_full_page_writes {
        let cause =
            "`full_page_writes` is off, so a crash can corrupt tables unless the storage writes pages atomically";
        let remedy = "set `full_page_writes = on`, unless your provider or file system guarantees atomic page writes";
        findings.push(Finding::warning("postgres.full_page_writes", cause, remedy));
    }
    if server.has_only_async_standbys {
        let cause =
            "no standby is synchronous, so a failover can lose commits, which pauses sales and revokes all tokens";
        let remedy = "name a standby in `synchronous_standby_names`, or choose your provider's synchronous failover";
        findings.push(Finding::warning("postgres.replication", cause, remedy));
    }
    if server.encoding != "UTF8" {
        let cause =
            format!("the database's encoding is {}, so some text cannot be stored or searched", server.encoding);
        findings.push(Finding::warning("postgres.encoding", cause, "create the database with `encoding 'UTF8'`"));
    }
    let required_count = i64::from(settings.database_connections) + EXTRA_CONNECTIONS;
    if server.free_connection_count < required_count {
        let cause =
            format!("a node opens up to {required_count} connections, and {} are free", server.free_connection_count);
        let remedy = "raise the server's `max_connections`, or lower the setting `database_connections`";
        findings.push(Finding::warning("postgres.connections", cause, remedy));
    }
    findings
}

/// Runs the statements that store orders, with no rows, in a transaction that is rolled back. They need the current
/// schema, so a database that is still to be migrated is checked only for the privilege to do that.
async fn check_statements(connection: &mut PgConnection, server: &Server) -> Result<Option<Finding>> {
    let report = |cause: String| {
        Some(Finding::error("postgres.privileges", cause, "connect as the owner of the database and of its tables"))
    };
    if !server.restricted_tables.is_empty() {
        return Ok(report(format!("the user cannot read and write {}", server.restricted_tables.join(", "))));
    }
    if !server.may_create_tables {
        return Ok(report("the user has no schema in which it may create tables, which every start needs".into()));
    }
    if database::has_pending_migrations(connection).await? {
        return Ok(None);
    }
    let mut transaction = connection.begin().await?;
    let run_statements = async {
        sqlx::raw_sql("listen doorbuster_doctor").execute(&mut *transaction).await?;
        storing::run_empty_batch(&mut transaction).await
    };
    let outcome: Result<(), Error> = run_statements.await;
    transaction.rollback().await?;
    Ok(outcome.err().map(|error| {
        let remedy = "undo any change that was made to the schema or its privileges by hand";
        Finding::error("postgres.statements", format!("the statements that store orders fail: {error}"), remedy)
    }))
}
