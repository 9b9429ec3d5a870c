//! Redis as providers configure it: with denied commands, or sharded behind one address.

use doorbuster::{infra::redis::Redis, workflows::rebuild};
use doorbuster_api::{
    calls,
    keys::Scope,
    limits::{BucketKey, RouteGroup},
    locks::LockName,
    orders::OrderStatus,
    problem::Code,
};
use futures::future::join_all;
use nix::sys::signal::Signal;

use crate::{
    harness::{Buyer, PATIENCE, Plan, PrivateRedis, Sale, Shop, code, eventually, limits::rule, program},
    locks::{LONG_MS, wish},
    own_servers::{SentinelServers, start_cluster, wait_for_reply},
    readiness::{READY, readiness_says},
};

/// `-@dangerous` includes INFO, ROLE, KEYS and CONFIG.
pub const RESTRICTED_USER: &str = "user shop on >sesame ~doorbuster:* +@all -@dangerous";

pub fn format_restricted_url(server: &PrivateRedis) -> String {
    format!("redis://shop:sesame@127.0.0.1:{}", server.port)
}

/// The locks use `redis_url` too.
async fn open_shop(redis_url: &str) -> Shop {
    Shop::with(1, &[("redis_url", redis_url), ("lock_urls", "")]).await
}

/// Waits for a rebuild past `old_epoch`, which no purchase has requested, and checks that the gate knows `winner`.
async fn assert_rebuilt(shop: &Shop, sale: &Sale, old_epoch: i32, winner: &Buyer) {
    eventually("the gate is rebuilt", async || (shop.epoch(sale).await > old_epoch).then_some(())).await;
    assert_eq!(code(shop.node(0).buy(winner, sale.sku, 1).await), Code::LimitReached);
    assert_eq!(shop.order(sale.sku).await.1.status, OrderStatus::Unpaid);
    shop.assert_heals().await;
}

/// Uses every script: purchases from several listings at once, a rebuild, a change, a lease, a limit and a lock.
async fn assert_all_features_work(shop: &Shop) {
    let mut sales = Vec::new();
    for _ in 0..3 {
        sales.push(shop.sale(Plan::of(&[2])).await);
    }
    let orders = join_all(sales.iter().chain(&sales).map(|sale| shop.order(sale.sku))).await;
    shop.lose_gate(&sales[0]).await;
    rebuild::tend_gates(shop.services(), None, PATIENCE).await.unwrap();
    assert_eq!(code(shop.node(0).buy(&shop.buyer().await, sales[0].sku, 1).await), Code::SoldOut);
    shop.admin(calls::cancel_order(orders[0].1.id)).await.unwrap();
    shop.order(sales[0].sku).await;
    shop.assert_heals().await;

    shop.set_rule(rule("once", RouteGroup::Services, BucketKey::GivenKey, 1)).await;
    let service = shop.service(Scope::Limits).await;
    let keys = Vec::from_iter((0..16).map(|index| format!("key {index}")));
    let takes = join_all(keys.iter().map(|key| shop.node(0).once(service.takes("once", key, 1)))).await;
    assert!(takes.iter().all(Result::is_ok), "{takes:?}");
    // A node falls back to its own buckets, so only the keys show that the script ran.
    let pattern = format!("doorbuster:{}:bucket:*", shop.services().deployment);
    assert!(shop.services().redis.delete_matching(&pattern).await.unwrap() >= keys.len());

    let secret = shop.api_key("warehouse", Scope::Locks).await.secret;
    let acquire = calls::acquire_lock(LockName("stock"), &wish(LONG_MS, 0)).api_key(&secret);
    shop.node(0).send(acquire.clone()).await.unwrap();
    assert_eq!(code(shop.node(0).send(acquire).await), Code::LockHeld);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_documented_acl_rules_are_sufficient() {
    let documentation = include_str!("../../../docs/redis.md");
    let rules = documentation.lines().find_map(|line| line.strip_prefix("ACL SETUSER doorbuster on >PASSWORD "));
    let server = PrivateRedis::configured(&format!("user shop on >sesame {}", rules.unwrap()), &[]).await;
    assert_all_features_work(&open_shop(&format_restricted_url(&server)).await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn without_info_a_restart_from_a_current_or_an_older_file_causes_a_rebuild() {
    let server = PrivateRedis::configured(&format!("{RESTRICTED_USER}\nsave \"\""), &[]).await;
    let shop = Shop::with(1, &[("redis_url", &format_restricted_url(&server))]).await;
    let sale = shop.sale(Plan::of(&[9])).await;
    let (mut winner, _) = shop.order(sale.sku).await;
    for is_file_older in [false, true] {
        let old_epoch = shop.epoch(&sale).await;
        server.command::<()>("SAVE").await.unwrap();
        if is_file_older {
            winner = shop.order(sale.sku).await.0;
        }
        program::signal(server.process.pid().unwrap(), Signal::SIGKILL);
        assert_rebuilt(&shop, &sale, old_epoch, &winner).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn without_info_and_role_a_sentinel_promotion_causes_a_rebuild() {
    let servers = SentinelServers::start(RESTRICTED_USER).await;
    let url = format!("redis+sentinel://shop:sesame@127.0.0.1:{}/shop?sentinel_password=sesame", servers.sentinel.port);
    let shop = open_shop(&url).await;
    let sale = shop.sale(Plan::of(&[9])).await;
    let (winner, order) = shop.order(sale.sku).await;
    let _servers = servers.fail_over().await;
    assert_rebuilt(&shop, &sale, order.id.epoch, &winner).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn without_info_a_cluster_promotion_causes_a_rebuild() {
    let settings = format!("{RESTRICTED_USER}\nmasterauth sesame\nrepl-diskless-sync-delay 0");
    let members = start_cluster(&["0 16383", ""], &settings).await;
    let primary_id: String = members[0].command("CLUSTER MYID").await.unwrap();
    members[1].command::<()>(&format!("CLUSTER REPLICATE {primary_id}")).await.unwrap();
    wait_for_reply(&members[1], "INFO replication", "master_link_status:up").await;
    let shop = open_shop(&format_restricted_url(&members[0]).replace("redis:", "redis+cluster:")).await;
    let sale = shop.sale(Plan::of(&[9])).await;
    let (winner, order) = shop.order(sale.sku).await;
    members[1].command::<()>("CLUSTER FAILOVER TAKEOVER").await.unwrap();
    assert_rebuilt(&shop, &sale, order.id.epoch, &winner).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_gate_that_lost_writes_within_one_process_sells_nothing_until_it_is_rebuilt() {
    let server = PrivateRedis::start().await;
    let shop = Shop::with(1, &[("redis_url", &server.url)]).await;
    let sale = shop.sale(Plan::of(&[2])).await;
    let key = shop.services().gates.key(sale.listing);
    server.command::<()>(&format!("COPY {key} backup")).await.unwrap();
    let (winner, _) = shop.order(sale.sku).await;
    shop.refresh_nodes().await;
    server.command::<()>(&format!("COPY backup {key} REPLACE")).await.unwrap();

    assert_eq!(code(shop.node(0).buy(&winner, sale.sku, 1).await), Code::LimitReached);
    assert_eq!(shop.order(sale.sku).await.1.id.epoch, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sharded_server_behind_one_address_sells_limits_and_locks() {
    // Like a proxy, it rejects keys of two slots, never redirects, and offers no CLUSTER command.
    let members = start_cluster(&["0 16383"], &format!("{RESTRICTED_USER} -cluster")).await;
    assert_all_features_work(&open_shop(&format_restricted_url(&members[0])).await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_behind_one_address_sells_limits_and_locks() {
    let members = start_cluster(&["0 8191", "8192 16383"], RESTRICTED_USER).await;
    assert_all_features_work(&open_shop(&format_restricted_url(&members[0])).await).await;
}

/// `doorbuster restored` deletes the keys of a former deployment this way.
#[tokio::test(flavor = "multi_thread")]
async fn keys_are_deleted_by_pattern_without_the_keys_command() {
    let server = PrivateRedis::configured(RESTRICTED_USER, &[]).await;
    let pairs = Vec::from_iter((0..2_500).map(|index| format!("doorbuster:old:{index} 1")));
    server.command::<()>(&format!("MSET doorbuster:new:0 1 {}", pairs.join(" "))).await.unwrap();
    let redis = Redis::connect(format_restricted_url(&server).parse().unwrap()).await.unwrap();

    assert_eq!(redis.delete_matching("doorbuster:old:*").await.unwrap(), pairs.len());
    assert_eq!(server.command::<Vec<String>>("KEYS *").await.unwrap(), ["doorbuster:new:0"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_is_not_ready_while_a_command_of_the_purchase_script_is_denied() {
    let server = PrivateRedis::start().await;
    let shop = Shop::with(1, &[("redis_url", &server.url)]).await;
    let url = shop.nodes[0].url();
    for command in ["hmget", "time", "hset"] {
        server.command::<()>(&format!("ACL SETUSER default -{command}")).await.unwrap();
        readiness_says(&url, "Redis").await;
        server.command::<()>(&format!("ACL SETUSER default +{command}")).await.unwrap();
        readiness_says(&url, READY).await;
    }
}
