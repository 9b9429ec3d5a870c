//! Restoring the ledger with `pg_dump` and `pg_restore`, while Redis and RabbitMQ go on from a later time.

use std::path::{Path, PathBuf};

use doorbuster::{infra::amqp, orders::reading, queue::Queues, stack::programs::Programs};
use doorbuster_api::{
    accounts::{RefreshToken, Role},
    calls,
    orders::{Order, OrderStatus, PaymentNotice, PaymentState},
    problem::Code,
    restore::RestoreCause,
};
use lapin::options::QueueDeclareOptions;
use tokio::process::Command;

use crate::{
    accounts::register,
    harness::{
        Api, Buyer, Plan, PrivateRedis, SECRET, Shop, code, eventually, new_database,
        program::{self, doorbuster, finish, with_settings},
        scratch_dir,
    },
};

async fn run_postgres(program: &str, arguments: &str, url: &str, file: &Path) {
    let mut command = Command::new(Programs::find_or_install().await.unwrap().postgres.join(program));
    let output = command.args(["--dbname", url]).args(arguments.split(' ')).arg(file).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// These two are the commands in `docs/operations.md`.
async fn back_up(url: &str) -> PathBuf {
    let file = scratch_dir().join("doorbuster.dump");
    run_postgres("pg_dump", "--format=custom --file", url, &file).await;
    file
}

async fn restore(url: &str, file: &Path) {
    run_postgres("pg_restore", "--clean --if-exists --no-owner --single-transaction", url, file).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restored_ledger_sells_on_and_takes_nothing_of_the_lost_time_for_its_own() {
    let (redis, mut addresses) = (PrivateRedis::start().await, new_database().await);
    addresses.redis_url = redis.url.clone();
    let mut shop = Shop::on(addresses.clone(), addresses.clone(), 1, &[]).await;
    let sale = shop.sale(Plan::of(&[3])).await;
    let (early, kept) = shop.order(sale.sku).await;
    let backup = back_up(&addresses.database_url).await;

    // What is about to be lost: an account, an order of a later epoch, a whole sale, and a claim in the queue.
    let lost_tokens = shop.node(0).send(register("mei", "", "")).await.unwrap();
    let lost_buyer = Buyer { id: lost_tokens.account.id, token: lost_tokens.access_token };
    shop.lose_gate(&sale).await;
    let lost = shop.node(0).buy(&lost_buyer, sale.sku, 1).await.unwrap();
    let lost_sale = shop.sale(Plan::of(&[9])).await;
    shop.order(lost_sale.sku).await;
    let (former, old_queue) =
        (shop.services().deployment.clone(), shop.services().queues.name(Queues::index_of(sale.listing)));
    let late = shop.buyer().await;
    shop.stop_node(0).await;
    let mut settings = addresses.settings(SECRET);
    settings.extend([("role", "api".into()), ("registration", "true".into())]);
    let serve = with_settings(doorbuster("serve --listen 127.0.0.1:0"), &settings);
    let (mut forgotten, printed) = program::start(serve, "serving at").await;
    let url = printed.split("serving at").nth(1).unwrap().trim();
    let api = Api::at(url);
    let queued = api.send(late.asks(sale.sku, 1, "key").header("Prefer", "respond-async")).await.unwrap();

    restore(&addresses.database_url, &backup).await;
    // A node that was left running restarts by itself, on the same address.
    eventually("the old tokens are revoked", async || {
        let request = reqwest::Client::new().get(format!("{url}/v1/me")).bearer_auth(&early.token);
        request.send().await.ok().filter(|response| response.status() == 401)
    })
    .await;
    Api::at(url).send(register("after", "", "")).await.unwrap();
    forgotten.kill().await.unwrap();
    shop.ledger = sqlx::PgPool::connect(&addresses.database_url).await.unwrap();
    shop.add_node().await;
    shop.admin_token = shop.account("new boss", Role::Admin).await.token;
    assert_eq!(shop.get_restore_cause().await, Some(RestoreCause::Restored));
    assert_eq!(code(shop.node(0).buy(&shop.buyer().await, sale.sku, 1).await), Code::Paused);
    shop.confirm_restore().await;
    shop.assert_heals().await;
    assert_eq!(shop.available(sale.sku).await, 2);

    let newcomer = shop.node(0).send(register("lan", "", "")).await.unwrap();
    assert!(newcomer.account.id > late.id);
    assert_eq!(code(shop.node(0).send(calls::me().bearer(&lost_buyer.token)).await), Code::Unauthorized);
    let refresh = calls::refresh(&RefreshToken { refresh_token: lost_tokens.refresh_token });
    assert_eq!(code(shop.node(0).send(refresh).await), Code::Unauthorized);
    for (order, status) in [(&kept, OrderStatus::Unpaid), (&lost, OrderStatus::Failed), (&queued, OrderStatus::Failed)]
    {
        let found = reading::find(&mut shop.ledger.acquire().await.unwrap(), order.id).await.unwrap();
        assert_eq!(Order::from(found).status, status);
    }
    let notice = PaymentNotice {
        address: None,
        transaction_id: "T1".into(),
        amount: 5_000,
        currency: "USD".parse().unwrap(),
        outcome: None,
    };
    assert_eq!(
        shop.admin(calls::report_payment(lost.id, &notice)).await.unwrap().payment.state,
        PaymentState::RefundDue
    );
    assert!(shop.sale(Plan::of(&[1])).await.listing > lost_sale.listing);
    for _ in 0..2 {
        shop.order(sale.sku).await;
    }
    assert_eq!(code(shop.node(0).buy(&shop.buyer().await, sale.sku, 1).await), Code::SoldOut);
    assert_eq!(code(shop.node(0).once(calls::me().bearer(&early.token)).await), Code::Unauthorized);

    shop.stop_node(0).await;
    // The broker needs a moment to see the node's consumers go.
    let restored = async || {
        Some(finish(with_settings(doorbuster("restored --cleanup-only"), &settings), "").await).filter(|end| end.0 == 0)
    };
    eventually("the leftovers are removed", restored).await;
    assert_eq!(redis.command::<Vec<String>>(&format!("KEYS *{former}*")).await.unwrap(), [""; 0]);
    let link = amqp::connect(&shop.settings.amqp, "test").await.unwrap();
    let look = QueueDeclareOptions { passive: true, ..Default::default() };
    assert!(link.channel.queue_declare(old_queue.into(), look, Default::default()).await.is_err());
    shop.add_node().await;
    assert_eq!(shop.get_restore_cause().await, None);
    shop.assert_heals().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_copy_beside_the_original_leaves_it_alone() {
    let (shop, copy) = (Shop::open(1).await, new_database().await);
    let sale = shop.sale(Plan::of(&[2])).await;
    // The copy makes a `boss` of its own.
    sqlx::query("update accounts set username = 'chief'").execute(&shop.ledger).await.unwrap();
    shop.order(sale.sku).await;
    sqlx::query("vacuum (full, freeze) origin").execute(&shop.ledger).await.unwrap();
    assert_eq!(shop.count("select is_restored()::integer::bigint").await, 0);
    restore(&copy.database_url, &back_up(&shop.addresses.database_url).await).await;

    let run_on_copy = |arguments| finish(with_settings(doorbuster(arguments), &copy.settings(SECRET)), "");
    assert_eq!(run_on_copy("restored").await.0, 0);
    let (exit, _, errors) = run_on_copy("restored --cleanup-only").await;
    assert!(exit == 2 && errors.contains("a node still works on the queue"), "{errors}");
    let copy = Shop::on(copy.clone(), copy, 1, &[]).await;
    copy.confirm_restore().await;
    copy.order(sale.sku).await;
    assert_eq!(shop.order(sale.sku).await.1.id.epoch, 1);
    shop.assert_audit_is_clean().await;
}
