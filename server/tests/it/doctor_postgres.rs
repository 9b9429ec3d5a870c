//! PostgreSQL as clouds and poolers configure it: what works, and what `doorbuster doctor` reports.

use std::fs;

use doorbuster::{
    infra::{database, settings::Addresses},
    stack::{Child, Folder, free_port, postgres::as_database_user},
};
use doorbuster_api::{calls, problem::Code, profiles::ProfileInput};
use nix::sys::signal::Signal;
use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool, postgres::PgConnectOptions};
use tokio::process::Command;
use url::Url;

use crate::{
    accounts::register,
    harness::{
        Plan, SECRET, Shop, code, eventually,
        failover::{DATABASE, PostgresServer},
        new_database,
        program::{doorbuster, finish, with_settings},
        scratch_dir, stack, status_of,
    },
};

fn build_command(arguments: &str, database_url: &str) -> Command {
    let addresses = Addresses { database_url: database_url.to_owned(), ..stack().addresses.clone() };
    with_settings(doorbuster(arguments), &addresses.settings(SECRET))
}

/// Returns the exit code, and the severity and check of each finding about PostgreSQL or a clock.
async fn run_doctor(command: Command) -> (i32, Vec<String>) {
    let (exit_code, output, errors) = finish(command, "").await;
    let diagnosis: Value = serde_json::from_str(&output).unwrap_or_else(|_| panic!("{output}{errors}"));
    let findings = diagnosis["findings"].as_array().unwrap().iter();
    let get_text = |finding: &Value, field: &str| finding[field].as_str().unwrap().to_owned();
    let findings = findings.map(|finding| {
        assert!(!get_text(finding, "cause").is_empty() && !get_text(finding, "remedy").is_empty());
        format!("{} {}", get_text(finding, "severity"), get_text(finding, "check"))
    });
    // Other tests may be using most of the shared server's connections.
    let is_relevant = |finding: &String| {
        (finding.contains(" postgres.") || finding.contains(" clock.")) && !finding.ends_with("postgres.connections")
    };
    (exit_code, findings.filter(is_relevant).collect())
}

async fn assert_findings(database_url: &str, expected_exit_code: i32, expected: &[&str]) {
    let (exit_code, findings) = run_doctor(build_command("doctor --json", database_url)).await;
    assert_eq!(findings, expected);
    assert_eq!(exit_code, expected_exit_code);
}

/// Returns the process, and the URL that leads through it to the database at `database_url`.
async fn start_pgbouncer(database_url: &str, pool_mode: &str) -> (Child, String) {
    let mut url = Url::parse(database_url).unwrap();
    let directory = Folder::at(&scratch_dir()).unwrap();
    let home = directory.part("pgbouncer").unwrap();
    let port = free_port().unwrap();
    let configuration = format!(
        "[databases]\n* = host=127.0.0.1 port={} user={} password={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
         listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = {pool_mode}\ndefault_pool_size = 40\n",
        url.port().unwrap(),
        url.username(),
        url.password().unwrap(),
    );
    fs::write(home.join("pgbouncer.ini"), configuration).unwrap();
    let program = which::which("pgbouncer").unwrap_or_else(|_| "/usr/sbin/pgbouncer".into());
    let (mut command, visible_home) = as_database_user(&program, &home).unwrap();
    command.arg(format!("{visible_home}/pgbouncer.ini"));
    let process = Child::start("pgbouncer", &directory, command, Signal::SIGQUIT).unwrap();
    process
        .wait_until_ready(|| async { Ok(tokio::net::TcpStream::connect(("127.0.0.1", port)).await?) })
        .await
        .unwrap();
    url.set_port(Some(port)).unwrap();
    (process, url.into())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_sells_through_pgbouncer_in_session_mode_with_its_session_settings() {
    let direct = new_database().await;
    let (_pgbouncer, database_url) = start_pgbouncer(&direct.database_url, "session").await;
    let shop = Shop::on(direct.clone(), Addresses { database_url: database_url.clone(), ..direct }, 1, &[]).await;
    let sale = shop.sale(Plan::of(&[1])).await;
    shop.order(sale.sku).await;
    let query = sqlx::query_scalar::<_, String>(
        "select concat_ws(' ', current_setting('idle_in_transaction_session_timeout'), current_setting('plan_cache_mode'))",
    );
    assert_eq!(query.fetch_one(&shop.services().ledger).await.unwrap(), "5s force_custom_plan");
    assert_findings(&database_url, 0, &[]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pooler_in_transaction_mode_is_reported() {
    let (_pgbouncer, database_url) = start_pgbouncer(&new_database().await.database_url, "transaction").await;
    assert_findings(&database_url, 1, &["error postgres.pooler_mode"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_standby_and_asynchronous_replication_are_reported() {
    let primary = PostgresServer::start(&[]).await.unwrap();
    let primary_url = primary.create_database(DATABASE).await.unwrap();
    let standby = primary.start_standby().await.unwrap();
    assert_findings(&primary_url, 0, &["warning postgres.replication"]).await;
    assert_findings(&standby.get_url(DATABASE), 1, &["error postgres.read_only"]).await;
    primary.make_synchronous(&standby).await.unwrap();
    assert_findings(&primary_url, 0, &[]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_neither_starts_nor_stays_ready_with_fsync_off() {
    let server = PostgresServer::start(&[]).await.unwrap();
    let database_url = server.create_database(DATABASE).await.unwrap();
    let addresses = Addresses { database_url: database_url.clone(), ..stack().addresses.clone() };
    let shop = Shop::on(addresses.clone(), addresses, 1, &[]).await;
    server.execute_statement("alter system set fsync = off").await.unwrap();
    server.execute_statement("select pg_reload_conf()").await.unwrap();
    let url = shop.nodes[0].url();
    eventually("the node reports the setting", async || {
        reqwest::get(format!("{url}/readyz")).await.unwrap().text().await.unwrap().contains("fsync").then_some(())
    })
    .await;
    assert_eq!(status_of(&url, "/readyz").await, 503);
    assert_findings(&database_url, 1, &["error postgres.fsync"]).await;
    let (exit_code, _, errors) = finish(build_command("serve --listen 127.0.0.1:0", &database_url), "").await;
    assert!(exit_code == 2 && errors.contains("set `fsync = on`"), "{errors}");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_owner_without_superuser_rights_can_sell_and_other_users_are_reported() {
    let direct = new_database().await;
    let superuser = PgPool::connect(&direct.database_url).await.unwrap();
    let execute = async |statement: String| sqlx::raw_sql(AssertSqlSafe(statement)).execute(&superuser).await.unwrap();
    let mut url = Url::parse(&direct.database_url).unwrap();
    let database = url.path()[1..].to_owned();
    url.set_username(&format!("{database}_user")).unwrap();
    url.set_password(Some("sesame")).unwrap();
    assert_findings(url.as_str(), 1, &["error postgres.connection"]).await;
    execute(format!("create user {database}_user password 'sesame'")).await;
    assert_findings(url.as_str(), 1, &["error postgres.privileges"]).await;

    execute(format!("alter database {database} owner to {database}_user")).await;
    let mut shop = Shop::on(direct.clone(), Addresses { database_url: url.to_string(), ..direct }, 1, &[]).await;
    shop.order(shop.sale(Plan::of(&[1])).await.sku).await;
    assert_findings(url.as_str(), 0, &[]).await;
    shop.stop_node(0).await;
    execute(format!("revoke insert on payments from {database}_user")).await;
    assert_findings(url.as_str(), 1, &["error postgres.privileges"]).await;
    execute(format!("grant insert on payments to {database}_user; alter table orders rename title to name")).await;
    assert_findings(url.as_str(), 1, &["error postgres.statements"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_clock_is_reported_against_both_servers() {
    let mut command = build_command("doctor --json", &new_database().await.database_url);
    command.env("LD_PRELOAD", doorbuster_drill::find_libfaketime().unwrap());
    command.envs([("FAKETIME", "+10m"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
    assert_eq!(run_doctor(command).await, (0, vec!["warning clock.skew".to_owned(); 2]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_duplicate_email_address_is_not_written_to_the_log_of_postgres() {
    let addresses = new_database().await;
    let pool = PgPool::connect(&addresses.database_url).await.unwrap();
    let database = pool.connect_options().get_database().unwrap().to_owned();
    let statement = format!("alter database {database} set log_error_verbosity = 'default'");
    sqlx::query(AssertSqlSafe(statement)).execute(&pool).await.unwrap();
    let shop = Shop::on(addresses.clone(), addresses, 1, &[]).await;
    let email = format!("{database}@example.com");
    shop.node(0).send(register("mei", &email, "")).await.unwrap();
    assert_eq!(code(shop.node(0).send(register("lan", &email, "")).await), Code::AlreadyExists);
    let token = shop.node(0).send(register("lan", "", "")).await.unwrap().access_token;
    let edit = calls::edit_my_profile(&ProfileInput { email: Some(email.clone()), ..Default::default() });
    assert_eq!(code(shop.node(0).send(edit.bearer(&token)).await), Code::AlreadyExists);
    let log = fs::read(stack().folder.log("postgres")).unwrap();
    let log = String::from_utf8_lossy(&log);
    assert!(log.contains("email_taken") && !log.contains(&email));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_migration_makes_running_nodes_reconnect() {
    let options: PgConnectOptions = new_database().await.database_url.parse().unwrap();
    let connect = async |name| PgConnection::connect_with(&options.clone().application_name(name)).await.unwrap();
    let mut old_node = connect("doorbuster 0123").await;
    let mut other_program = connect("reports").await;
    database::migrate(&options).await.unwrap();
    eventually("the node's connection is closed", async || old_node.ping().await.err()).await;
    other_program.ping().await.unwrap();
}
