//! Queues without a leader, resource alarms, and consumers' heartbeats.

use std::time::Duration;

use doorbuster::{
    infra::settings::{Addresses, NodeRole, Settings},
    queue::{QUEUE_COUNT, Queues, Subscription},
};

use crate::{
    doctor_rabbitmq::run_doctor,
    harness::{
        Plan, Shop, eventually, new_database,
        rabbitmq::{control_queue_leader, evaluate_erlang, get_shared_broker, start_private_broker},
    },
};

const ORDER_COUNT: &str = "select count(*) from orders";

async fn add_worker(shop: &mut Shop) {
    shop.add_node_with(Settings { role: NodeRole::Worker, ..shop.settings.clone() }).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_leaderless_queue_with_reservations_is_bypassed_and_kept() {
    let mut shop = Shop::with(1, &[("role", "api")]).await;
    let sale = shop.sale(Plan::of(&[30])).await;
    shop.settle().await;
    shop.queue_reservations(sale.sku, 20).await;
    let index = Queues::index_of(sale.listing);
    let queue = shop.services().queues.name(index);

    control_queue_leader(&queue, "stop_server").await;
    shop.wait_for_readiness_status(503).await;
    shop.wait_for_readiness_status(200).await;
    add_worker(&mut shop).await;
    shop.order(sale.sku).await;
    assert_eq!(shop.count(ORDER_COUNT).await, 1, "new purchases are stored through another queue");

    let health = shop.nodes[0].publisher.health();
    eventually("the outage is longer than the 30 s after which an empty queue is replaced", async || {
        (health.get_outage_duration(index) > Duration::from_secs(34)).then_some(())
    })
    .await;
    control_queue_leader(&queue, "restart_server").await;
    shop.wait_for_count(ORDER_COUNT, 21).await;
    eventually("the queue is in use again", async || health.get_fallback(index).is_none().then_some(())).await;
    assert_eq!(shop.epoch(&sale).await, 1, "no reservation was reported as lost");
    shop.assert_heals().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn reservations_in_a_queue_that_never_regains_its_leader_fail_and_return_their_units() {
    let mut shop = Shop::with(1, &[("role", "api")]).await;
    let sale = shop.sale(Plan::of(&[2])).await;
    shop.settle().await;
    shop.queue_reservations(sale.sku, 2).await;
    let index = Queues::index_of(sale.listing);
    control_queue_leader(&shop.services().queues.name(index), "stop_server").await;
    shop.wait_for_readiness_status(503).await;

    let health = shop.nodes[0].publisher.health();
    doorbuster::workflows::queue_repair::replace_queue(shop.services(), health, index, true).await.unwrap();
    add_worker(&mut shop).await;
    shop.assert_heals().await;
    for _ in 0..2 {
        shop.order(sale.sku).await;
    }
    shop.wait_for_count(ORDER_COUNT, 2).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn selling_resumes_when_every_queue_has_lost_its_leader_for_good() {
    let shop = Shop::open(1).await;
    let sale = shop.sale(Plan::of(&[2])).await;
    shop.order(sale.sku).await;
    for index in 0..QUEUE_COUNT {
        control_queue_leader(&shop.services().queues.name(index), "stop_server").await;
    }
    shop.wait_for_readiness_status(503).await;
    shop.wait_for_readiness_status(200).await;
    shop.order(sale.sku).await;
    shop.wait_for_count(ORDER_COUNT, 2).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_starts_and_drains_the_backlog_during_a_resource_alarm() {
    let private_broker = start_private_broker().await;
    let broker = &private_broker.members[0];
    let addresses = Addresses { amqp_url: broker.url.clone(), ..new_database().await };
    let mut shop = Shop::on(addresses.clone(), addresses.clone(), 1, &[("role", "api")]).await;
    let sale = shop.sale(Plan::of(&[201])).await;
    shop.settle().await;
    shop.queue_reservations(sale.sku, 200).await;

    evaluate_erlang(broker, "vm_memory_monitor:set_vm_memory_high_watermark(0.0)").await;
    shop.wait_for_readiness_status(503).await;
    add_worker(&mut shop).await;
    shop.wait_for_count(ORDER_COUNT, 200).await;
    assert!(shop.nodes.iter().all(|node| !node.publisher.is_up()));
    let (exit_code, checks, _) = run_doctor(&addresses.amqp_url).await;
    assert_eq!((exit_code, checks), (0, vec!["warning rabbitmq.alarm".to_owned()]));

    evaluate_erlang(broker, "vm_memory_monitor:set_vm_memory_high_watermark(0.6)").await;
    shop.wait_for_readiness_status(200).await;
    shop.order(sale.sku).await;
    shop.wait_for_count(ORDER_COUNT, 201).await;
    shop.wait_for_count("select count(*) from outbox", 0).await;
}

/// The test's runtime has one thread, which it blocks for longer than any heartbeat timeout.
#[tokio::test]
async fn a_consumer_has_a_one_second_heartbeat_that_survives_a_blocked_executor() {
    let broker = get_shared_broker();
    let deployment = rand::random::<u64>().to_string();
    let queues = Queues::new(&broker.url.parse().unwrap(), &deployment);
    let _subscription = Subscription::open(&queues, 0).await.unwrap();
    std::thread::sleep(Duration::from_secs(7));

    let queue = queues.name(0);
    let heartbeats = format!(
        r#"{{ok, Queue}} = rabbit_amqqueue:lookup(rabbit_misc:r(<<"/">>, queue, <<"{queue}">>)),
           [begin
                [{{connection, Connection}}] = rabbit_channel:info(element(1, Consumer), [connection]),
                rabbit_reader:info(Connection, [timeout])
            end || Consumer <- rabbit_amqqueue:consumers(Queue)]"#
    );
    assert_eq!(evaluate_erlang(broker, &heartbeats).await, "[[{timeout, 1}]]");
}
