//! Dead letters, and that nothing but business records is left after a sale.

use std::{fs, process::Command, time::Duration};

use doorbuster::{
    infra::{
        amqp,
        settings::{NodeRole, Settings},
    },
    model::claim::{Claim, RequestKey},
    queue::{Message, QUEUE_COUNT, Queues},
    stack::{Child, Folder},
    workflows::{rehearsal::Rehearsal, tidying},
};
use doorbuster_api::{
    calls,
    catalog::Action,
    dead_letters::{DeadLetter, DeadLetterContent, DeadLetterReason},
    entry::EntryMode,
    ids::{AccountId, ListingId, OrderId, SkuId},
    problem::Code,
};
use futures::StreamExt;
use lapin::options::QueueDeclareOptions;
use nix::sys::signal::Signal;

use crate::harness::{
    Plan, PrivateRedis, Shop, code,
    endpoint::{Endpoint, LOOPBACK},
    eventually, scratch_dir,
};

pub async fn publish(shop: &Shop, queue: &str, body: &[u8]) {
    let link = amqp::connect(&shop.settings.amqp, "test").await.unwrap();
    link.channel.confirm_select(Default::default()).await.unwrap();
    let sent = link.channel.basic_publish("".into(), queue.into(), Default::default(), body, Default::default());
    sent.await.unwrap().await.unwrap();
}

pub fn claims(listing_id: ListingId, count: i32) -> Vec<u8> {
    let claim = |seq| Claim {
        id: OrderId { listing_id, epoch: 1, seq, tag: 7 },
        buyer: AccountId(1),
        sku: SkuId(1),
        key: RequestKey::random(),
        quantity: 1,
        unit_price: 1,
    };
    postcard::to_vec(&Message::Claims((1..=count).map(claim).collect())).unwrap()
}

pub async fn dead_letters(shop: &Shop, count: usize) -> Vec<DeadLetter> {
    let listed = async || Some(shop.admin(calls::dead_letters()).await.unwrap().items).filter(|all| all.len() == count);
    eventually("the dead letters are listed", listed).await
}

#[tokio::test(flavor = "multi_thread")]
async fn staff_see_what_died_when_and_why_and_discard_it() {
    let mut shop = Shop::with(1, &[("role", "api")]).await;
    let queues = shop.services().queues.clone();
    let (queue, began) = (queues.name(1), chrono::Utc::now());
    // Consumers that take a message and crash, until the broker gives up on it.
    publish(&shop, &queue, &claims(ListingId(1), 25)).await;
    eventually("the broker gives up", async || {
        let link = amqp::connect(&shop.settings.amqp, "test").await.unwrap();
        let consume =
            link.channel.basic_consume(queue.as_str().into(), "".into(), Default::default(), Default::default());
        let mut deliveries = consume.await.unwrap();
        while let Ok(Some(Ok(delivery))) = tokio::time::timeout(Duration::from_millis(50), deliveries.next()).await {
            if delivery.data.len() > 100 {
                break;
            }
            delivery.ack(Default::default()).await.unwrap();
        }
        link.channel.close(200, "".into()).await.unwrap();
        (waiting_in(&shop, &queues.dead_letters()).await == 1).then_some(())
    })
    .await;
    shop.add_node_with(Settings { role: NodeRole::Worker, ..shop.settings.clone() }).await;
    let poison = dead_letters(&shop, 1).await.remove(0);
    assert_eq!((poison.reason, poison.content), (DeadLetterReason::TooManyDeliveries, DeadLetterContent::Claims));
    assert_eq!((poison.claims, poison.order_ids.len(), &*poison.order_ids[0]), (25, 20, "1-1-1-000000000007"));
    assert!(poison.queue == Some(queue.clone()) && poison.died_at.timestamp() >= began.timestamp(), "{poison:?}");

    publish(&shop, &queue, &[0xff; 100_000]).await;
    let junk = dead_letters(&shop, 2).await.remove(0);
    assert_eq!((junk.reason, junk.content), (DeadLetterReason::Unreadable, DeadLetterContent::Unknown));
    assert_eq!((junk.bytes, junk.first_bytes), (100_000, "ff".repeat(64)));
    publish(&shop, &queues.dead_letters(), b"").await;
    let stray = dead_letters(&shop, 3).await.remove(0);
    assert_eq!((stray.reason, &stray.queue), (DeadLetterReason::Other, &None));

    assert_eq!(code(shop.node(0).send(calls::dead_letters().bearer(&shop.buyer().await.token)).await), Code::Forbidden);
    shop.admin(calls::discard_dead_letters(junk.id)).await.unwrap();
    assert_eq!(dead_letters(&shop, 1).await[0].id, stray.id);
    shop.admin(calls::discard_dead_letter(stray.id)).await.unwrap();
    assert_eq!(code(shop.admin(calls::discard_dead_letter(stray.id)).await), Code::NotFound);

    let fill = "insert into dead_letters (died_at, reason, content, claims, order_ids, bytes, first_bytes, digest)
                select now(), 'other', 'unknown', 0, '{}', 0, '', int4send(n) from generate_series(1, 10000) n";
    sqlx::query(fill).execute(&shop.ledger).await.unwrap();
    publish(&shop, &queue, b"\xff one too many").await;
    let newest = "select count(*) from dead_letters where reason = 'unreadable'";
    eventually("it is recorded", async || (shop.count(newest).await == 1).then_some(())).await;
    assert_eq!(shop.count("select count(*) from dead_letters").await, 10_000);
}

async fn waiting_in(shop: &Shop, queue: &str) -> u32 {
    let link = amqp::connect(&shop.settings.amqp, "test").await.unwrap();
    let look = QueueDeclareOptions { passive: true, ..Default::default() };
    link.channel.queue_declare(queue.into(), look, Default::default()).await.unwrap().message_count()
}

/// A new table must be put in one of these, which is the moment to think about its bound.
const RECORDS: &str = "accounts api_keys audit_log images invitations listing_outcomes listings order_events orders \
                       payments products queue_fallbacks restricted_accounts rules sale_sessions saved_addresses server_runs skus themes webhooks";
const ONE_ROW: &str = "deployment image_deletions origin protection rehearsal_run shop";
const TIDIED: &str = "carried_usage dead_letters deliveries devices fences gate_changes lines list_entries outbox outbox_retries \
                      postponements rejected_reservations tickets waves";
/// A running node checks its own rows, so the test ages only a row that it adds.
const RECENT_ONLY: &str = "commit_marks";

#[tokio::test(flavor = "multi_thread")]
async fn after_a_sale_only_business_records_are_left() {
    let redis = PrivateRedis::start().await;
    let shop = Shop::with(1, &[("redis_url", &redis.url), ("lock_urls", ""), LOOPBACK]).await;
    let endpoint = Endpoint::answering(200).await;
    shop.admin(calls::create_webhook(&endpoint.webhook())).await.unwrap();
    let (services, sale) = (shop.services(), shop.sale(Plan::of(&[5])).await);
    Rehearsal::create(services, 5, 10, EntryMode::Open).await.unwrap();
    shop.node(0).send(crate::accounts::register("mei", "", "")).await.unwrap();
    shop.order(sale.sku).await;
    shop.lose_gate(&sale).await;
    shop.admin(calls::cancel_order(shop.order(sale.sku).await.1.id)).await.unwrap();
    publish(&shop, &services.queues.name(Queues::index_of(sale.listing)), b"\xff").await;
    dead_letters(&shop, 1).await;
    shop.admin(calls::act_on_sale_session(sale.session, Action::End)).await.unwrap();
    let retired = "select count(*) from listings where retired";
    eventually("the gate is retired", async || (shop.count(retired).await == 1).then_some(())).await;
    tidying::run(services).await.unwrap();
    assert_eq!(shop.count("select count(*) from themes t, dead_letters, devices where t.rehearsal").await, 1);

    let unpublished = "select count(*) from outbox";
    eventually("the events are published", async || (shop.count(unpublished).await == 0).then_some(())).await;

    let months_pass = "update deliveries set created_at = now() - interval '60 days';
        update themes set created_at = now() - interval '60 days';
        update dead_letters set died_at = now() - interval '60 days';
        update devices set rotated_at = now() - interval '60 days';
        insert into commit_marks values (0, extract(epoch from now() - interval '60 days') * 1000000);
        insert into gate_changes values (1, 99, null, 0, null, null, false);
        insert into list_entries (effect, network, reason, ends_at, revision)
            values ('ban', '192.0.2.1', '', now() - interval '60 days', 1)";
    sqlx::raw_sql(months_pass).execute(&shop.ledger).await.unwrap();
    tidying::run(services).await.unwrap();
    sqlx::query("update fences set token = token - 2 * 86400000").execute(&shop.ledger).await.unwrap();
    tidying::run(services).await.unwrap();

    let tables = "select tablename::text from pg_tables where schemaname = 'public' and tablename !~ '^_sqlx'";
    for table in sqlx::query_scalar::<_, String>(tables).fetch_all(&shop.ledger).await.unwrap() {
        let count = sqlx::query_scalar(sqlx::AssertSqlSafe(format!("select count(*) from {table}")));
        let rows: i64 = count.fetch_one(&shop.ledger).await.unwrap();
        let is_in = |list: &str| list.split(' ').any(|name| name == table);
        assert!(
            is_in(RECORDS) || is_in(RECENT_ONLY) || is_in(ONE_ROW) && rows <= 1 || is_in(TIDIED) && rows == 0,
            "{table} has {rows} rows"
        );
    }
    assert_eq!(shop.count("select count(*) from commit_marks where writer = 0").await, 0);
    assert_eq!(shop.count("select count(*) from accounts where rehearsal_id is not null").await, 0);
    assert_eq!(shop.count("select count(*) from orders").await, 2);

    for key in redis.command::<Vec<String>>("KEYS *").await.unwrap() {
        // The one that lasts has a field for each job.
        let lasts = redis.command::<i64>(&format!("TTL {key}")).await.unwrap() == -1;
        assert!(!lasts || key.ends_with(":job-runs"), "{key} never expires");
    }
    for queue in (0..QUEUE_COUNT).map(|index| services.queues.name(index)).chain([services.queues.dead_letters()]) {
        assert_eq!(waiting_in(&shop, &queue).await, 0, "{queue}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_private_servers_log_is_kept_short() {
    let folder = Folder::at(&scratch_dir()).unwrap();
    let (log, mut command) = (folder.log("chatty"), Command::new("sh"));
    let script = "head -c 8388609 /dev/zero; while [ -s \"$0\" ]; do sleep 0.05; done; echo later; exec sleep 600";
    command.args(["-c", script]).arg(&log);
    let _server = Child::start("chatty", &folder, command, Signal::SIGTERM).unwrap();
    eventually("the log begins anew", async || (fs::read(&log).unwrap() == b"later\n").then_some(())).await;
    assert_eq!(log.with_added_extension("1").metadata().unwrap().len(), 8_388_609);
}
