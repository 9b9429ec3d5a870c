//! A copy of the database never joins its original, unless it is a complete move.

use std::path::Path;

use doorbuster::{
    infra::settings::{Addresses, Settings},
    stack::programs::Programs,
};
use doorbuster_api::{calls, orders::OrderStatus, problem::Code, restore::RestoreCause};
use sqlx::PgPool;

use crate::{
    accounts::register,
    harness::{
        Plan, PrivateRedis, SECRET, Sale, Shop, code,
        endpoint::{Endpoint, LOOPBACK},
        eventually,
        failover::{DATABASE, FailoverFixture, PostgresServer},
        program::{doorbuster, finish, with_settings},
        scratch_dir,
    },
};

const METRICS_TOKEN: &str = "a-token-for-the-metrics";

async fn start_on_copy(original: &Shop, database_url: String, redis_url: &str) -> Shop {
    let pool = PgPool::connect(&database_url).await.unwrap();
    // The copy creates an admin of this name too.
    sqlx::query("update accounts set username = 'chief' where username = 'boss'").execute(&pool).await.unwrap();
    let addresses = Addresses { database_url, redis_url: redis_url.to_owned(), ..original.addresses.clone() };
    Shop::on(addresses.clone(), addresses, 1, &[LOOPBACK, ("metrics_token", METRICS_TOKEN)]).await
}

async fn assert_separate(original: &Shop, copy: &Shop, sale: &Sale) {
    assert_ne!(copy.services().deployment, original.services().deployment);
    assert_eq!(copy.get_restore_cause().await, Some(RestoreCause::Copy));
    assert_eq!(code(copy.node(0).buy(&copy.buyer().await, sale.sku, 1).await), Code::Paused);
    let order_count = original.count("select count(*) from orders").await;
    original.wait_for_database().await;
    original.order(sale.sku).await;
    assert_eq!(original.count("select count(*) from orders").await, order_count + 1);
    assert_eq!(original.get_restore_cause().await, None);
}

async fn scrape_metrics(shop: &Shop) -> String {
    let request = reqwest::Client::new().get(format!("{}/metrics", shop.nodes[0].url())).bearer_auth(METRICS_TOKEN);
    request.send().await.unwrap().text().await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_template_copy_or_a_snapshot_never_joins_its_original() {
    let fixture = FailoverFixture::start(1, &[]).await;
    let original = &fixture.shop;
    let sale = original.sale(Plan::of(&[9])).await;
    let shared_redis_url = &original.addresses.redis_url;
    let own_redis = PrivateRedis::start().await;
    for redis_url in [shared_redis_url, &own_redis.url] {
        let snapshot = fixture.primary.start_copy().await.unwrap();
        let mut copy = start_on_copy(original, snapshot.get_url(DATABASE), redis_url).await;
        assert_separate(original, &copy, &sale).await;
        copy.stop_node(0).await;
    }
    let template_copy_url = fixture.primary.clone_database(DATABASE, "template_copy").await.unwrap();
    assert_separate(original, &start_on_copy(original, template_copy_url, shared_redis_url).await, &sale).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_copy_sends_no_webhook_and_expires_no_order_until_it_is_confirmed() {
    let mut fixture = FailoverFixture::start(1, &[]).await;
    let receiver = Endpoint::answering(200).await;
    let original = &mut fixture.shop;
    original.admin(calls::create_webhook(&receiver.webhook())).await.unwrap();
    let sale = original.sale(Plan::of(&[9])).await;
    let (_, order) = original.order(sale.sku).await;
    eventually("the event is delivered", async || {
        (original.count("select count(*) from deliveries where state = 'delivered'").await == 1).then_some(())
    })
    .await;
    original.stop_node(0).await;
    original.run_out_of_time(order.id).await;
    let make_due = sqlx::query("update deliveries set state = 'pending', next_try_at = now()");
    make_due.execute(&original.ledger).await.unwrap();
    let delivered_count = receiver.received().len();

    let copy_url = fixture.primary.clone_database(DATABASE, "template_copy").await.unwrap();
    let copy = start_on_copy(original, copy_url, &original.addresses.redis_url).await;
    let started_at = chrono::Utc::now();
    eventually("the expiry job has run for two seconds", async || {
        let jobs = copy.services().locks.job_runs.jobs().await.unwrap();
        let last_run = jobs.into_iter().find(|job| job.name == "expiry")?.last_run?;
        ((last_run.started_at - started_at).num_seconds() >= 2).then_some(())
    })
    .await;
    assert_eq!(receiver.received().len(), delivered_count);
    assert_eq!(copy.count("select count(*) from orders where status = 'unpaid'").await, 1);
    eventually("the metric reports the pause", async || {
        scrape_metrics(&copy).await.contains("doorbuster_restore_unconfirmed 1").then_some(())
    })
    .await;

    let settings = copy.addresses.settings(SECRET);
    let (exit_code, output, errors) = finish(with_settings(doorbuster("admin confirm-restore"), &settings), "").await;
    assert!(exit_code == 0 && output.contains("confirmed"), "{output}{errors}");
    copy.order(sale.sku).await;
    // The pending delivery, the expiry and the new order.
    receiver.after(delivered_count + 3).await;
    assert_eq!(copy.count("select count(*) from orders where status = 'expired'").await, 1);
    assert_eq!(copy.count("select count(*) from audit_log where operation = 'confirm_restore'").await, 1);
}

async fn run_postgres_program(program: &str, url: &str, arguments: &[&str], file: &Path) {
    let mut command = tokio::process::Command::new(Programs::find_or_install().await.unwrap().postgres.join(program));
    let output = command.args(["--dbname", url]).args(arguments).arg("--file").arg(file).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// The steps are those in `docs/operations.md`.
#[tokio::test(flavor = "multi_thread")]
async fn a_move_by_logical_replication_changes_nothing() {
    let mut fixture = FailoverFixture::start(1, &["wal_level=logical"]).await;
    let shop = &mut fixture.shop;
    let sale = shop.sale(Plan::of(&[9])).await;
    let source_url = fixture.primary.get_url(DATABASE);
    let target = PostgresServer::start(&[]).await.unwrap();
    let target_url = target.create_database(DATABASE).await.unwrap();
    let target_pool = PgPool::connect(&target_url).await.unwrap();
    let execute_on_target = async |statement: String| {
        sqlx::raw_sql(sqlx::AssertSqlSafe(statement)).execute(&target_pool).await.unwrap();
    };
    let schema_file = scratch_dir().join("schema.sql");
    run_postgres_program("pg_dump", &source_url, &["--schema-only", "--no-owner"], &schema_file).await;
    run_postgres_program("psql", &target_url, &["--set=ON_ERROR_STOP=1"], &schema_file).await;
    sqlx::query("create publication doorbuster for all tables").execute(&shop.ledger).await.unwrap();
    execute_on_target(format!("create subscription doorbuster connection '{source_url}' publication doorbuster")).await;
    let count_on_target =
        async |query: &'static str| -> i64 { sqlx::query_scalar(query).fetch_one(&target_pool).await.unwrap() };
    eventually("every table is copied", async || {
        (count_on_target("select count(*) from pg_subscription_rel where srsubstate <> 'r'").await == 0).then_some(())
    })
    .await;
    let target_settings = Addresses { database_url: target_url.clone(), ..shop.addresses.clone() }.settings(SECRET);
    let run_moved = async || finish(with_settings(doorbuster("moved"), &target_settings), "").await;
    let (exit_code, _, errors) = run_moved().await;
    assert!(exit_code == 2 && errors.contains("still use another database"), "{errors}");

    execute_on_target("alter subscription doorbuster disable".into()).await;
    eventually("replication has stopped", async || {
        (count_on_target("select count(pid) from pg_stat_subscription").await == 0).then_some(())
    })
    .await;
    let tokens = shop.node(0).send(register("mei", "", "")).await.unwrap();
    let order = shop.node(0).buy(&tokens.clone().into(), sale.sku, 1).await.unwrap();
    let name = shop.services().deployment.clone();
    shop.stop_node(0).await;
    let (exit_code, _, errors) = run_moved().await;
    assert!(exit_code == 2 && errors.contains("lacks commits"), "{errors}");

    sqlx::query("update shop set checkout_url = 'https://shop.example/last'").execute(&shop.ledger).await.unwrap();
    execute_on_target("alter subscription doorbuster enable".into()).await;
    eventually("replication has caught up", async || {
        (count_on_target("select count(checkout_url) from shop").await == 1).then_some(())
    })
    .await;
    execute_on_target("drop subscription doorbuster".into()).await;
    let (exit_code, _, errors) = run_moved().await;
    assert_eq!(exit_code, 0, "{errors}");

    shop.ledger = target_pool.clone();
    shop.add_node_with(Settings { database: target_url.parse().unwrap(), ..shop.settings.clone() }).await;
    assert_eq!(shop.services().deployment, name);
    assert_eq!(shop.get_restore_cause().await, None);
    assert_eq!(shop.node(0).status(&tokens.into(), order.id).await, OrderStatus::Unpaid);
    shop.node(0).send(register("lan", "", "")).await.unwrap();
    shop.order(sale.sku).await;
    shop.sale(Plan::of(&[1])).await;
    shop.assert_heals().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_database_with_a_publication_for_all_tables_can_be_reset() {
    let mut shop = Shop::open(1).await;
    let tables_without_identity =
        "select count(*) from pg_class where relkind = 'r' and relnamespace = 'public'::regnamespace
                                and relreplident <> 'f' and not exists (select from pg_index where indrelid = pg_class.oid and indisprimary)";
    assert_eq!(shop.count(tables_without_identity).await, 0);
    shop.stop_node(0).await;
    sqlx::query("create publication everything for all tables").execute(&shop.ledger).await.unwrap();
    let settings = shop.addresses.settings(SECRET);
    let (exit_code, _, errors) = finish(with_settings(doorbuster("restored"), &settings), "").await;
    assert_eq!(exit_code, 0, "{errors}");
    shop.add_node().await;
    shop.renew_admin_token().await;
    assert_eq!(shop.get_restore_cause().await, Some(RestoreCause::Restored));
}
