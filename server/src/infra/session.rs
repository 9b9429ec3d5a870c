//! Opens PostgreSQL sessions. Settings are applied by statements, because poolers reject them as start-up parameters.

use std::time::Duration;

use anyhow::Context;
use sqlx::{AssertSqlSafe, Connection, PgConnection, postgres::PgConnectOptions};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// For every session. `remote_apply` is the only value of `synchronous_commit` that is stronger than `on`. Setting it
/// in either case keeps a later change of the server's default from weakening the session.
const GUARANTEES: &str = "
    select set_config('synchronous_commit', case current_setting('synchronous_commit')
                                            when 'remote_apply' then 'remote_apply' else 'on' end, false);
    set default_transaction_isolation = 'read committed';";

/// Applies `settings`, and those on which the guarantees rest.
pub async fn configure_session(connection: &mut PgConnection, settings: &[(&str, &str)]) -> sqlx::Result<()> {
    let statements = String::from_iter(settings.iter().map(|(name, value)| format!("set {name} = '{value}';")));
    sqlx::raw_sql(AssertSqlSafe(format!("{GUARANTEES}{statements}"))).execute(connection).await.map(drop)
}

/// Opens an unverified connection, for migrations and checks. Its `application_name` differs from that of a node.
pub async fn open_maintenance_session(options: &PgConnectOptions) -> anyhow::Result<PgConnection> {
    let open = async {
        let mut connection = PgConnection::connect_with(&options.clone().application_name("doorbuster-setup")).await?;
        configure_session(&mut connection, &[]).await?;
        anyhow::Ok(connection)
    };
    let opened = tokio::time::timeout(CONNECT_TIMEOUT, open).await.context("no response within 10 s").flatten();
    opened.context("cannot connect to PostgreSQL at `database_url`")
}
