//! The kinds of server that `serve` is given: Redis Sentinel, Redis Cluster, and TLS everywhere.

use std::sync::Arc;

use doorbuster::stack::free_port;
use doorbuster_api::{calls, ids::ListingId, problem::Code};
use nix::sys::signal::Signal;

use crate::harness::{
    Api, Plan, PrivateRedis, SECRET, Shop, Wire, code, eventually,
    program::{self, doorbuster, finish, with_settings},
    scratch_dir,
};

/// A primary, a replica and one Sentinel. The group's name is `shop`.
pub struct SentinelServers {
    primary: PrivateRedis,
    replica: PrivateRedis,
    pub sentinel: PrivateRedis,
}

impl SentinelServers {
    /// `settings` apply to the primary and the replica.
    pub async fn start(settings: &str) -> Self {
        let settings = format!("{settings}\nmasterauth sesame\nrepl-diskless-sync-delay 0");
        let primary = PrivateRedis::configured(&settings, &[]).await;
        let replica = PrivateRedis::configured(&format!("{settings}\nreplicaof 127.0.0.1 {}", primary.port), &[]).await;
        wait_for_reply(&replica, "INFO replication", "master_link_status:up").await;
        let settings = format!("sentinel monitor shop 127.0.0.1 {} 1\nsentinel auth-pass shop sesame", primary.port);
        Self { primary, replica, sentinel: PrivateRedis::configured(&settings, &["--sentinel"]).await }
    }

    /// Promotes the replica and stops the primary. Returns the servers that still run.
    pub async fn fail_over(self) -> [PrivateRedis; 2] {
        let Self { primary, replica, sentinel } = self;
        eventually("Sentinel fails over", async || sentinel.command::<()>("SENTINEL FAILOVER shop").await.ok()).await;
        eventually("the replica is the primary", async || {
            let address = sentinel.command::<(String, u16)>("SENTINEL GET-MASTER-ADDR-BY-NAME shop").await;
            address.ok().filter(|(_, port)| *port == replica.port)
        })
        .await;
        drop(primary);
        [replica, sentinel]
    }
}

/// Waits until the reply to `command` contains `expected`.
pub async fn wait_for_reply(server: &PrivateRedis, command: &str, expected: &str) {
    eventually(expected, async || {
        server.command::<String>(command).await.ok().filter(|reply| reply.contains(expected))
    })
    .await;
}

/// Starts a Cluster member for each of `slot_ranges`. An empty range starts one without slots.
pub async fn start_cluster(slot_ranges: &[&str], settings: &str) -> Vec<PrivateRedis> {
    let mut members: Vec<(PrivateRedis, u16)> = Vec::new();
    for slots in slot_ranges {
        let bus = free_port().unwrap();
        let settings = format!("{settings}\ncluster-enabled yes\ncluster-port {bus}");
        let member = PrivateRedis::configured(&settings, &[]).await;
        if !slots.is_empty() {
            member.command::<()>(&format!("CLUSTER ADDSLOTSRANGE {slots}")).await.unwrap();
        }
        for (other, bus) in &members {
            member.command::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", other.port)).await.unwrap();
        }
        members.push((member, bus));
    }
    for (member, _) in &members {
        wait_for_reply(member, "CLUSTER INFO", "cluster_state:ok").await;
    }
    members.into_iter().map(|(member, _)| member).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sale_goes_on_after_a_sentinel_failover() {
    let servers = SentinelServers::start("").await;
    let url = format!(
        "redis+sentinel://:sesame@127.0.0.1:{},127.0.0.1:{}/shop?sentinel_password=sesame",
        free_port().unwrap(),
        servers.sentinel.port
    );
    let shop = Shop::with(2, &[("redis_url", &url), ("lock_urls", "")]).await;
    let sale = shop.sale(Plan::of(&[2])).await;
    let (winner, _) = shop.order(sale.sku).await;

    let _servers = servers.fail_over().await;

    assert_eq!(code(shop.node(1).buy(&winner, sale.sku, 1).await), Code::LimitReached);
    assert_eq!(shop.order(sale.sku).await.1.id.epoch, 2);
    assert_eq!(code(shop.node(1).buy(&shop.buyer().await, sale.sku, 1).await), Code::SoldOut);
    shop.assert_audit_is_clean().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn listings_spread_over_a_cluster() {
    let members = start_cluster(&["0 5460", "5461 10922", "10923 16383"], "").await;
    let url = format!("redis+cluster://:sesame@127.0.0.1:{},127.0.0.1:{}", members[0].port, members[1].port);
    let shop = Shop::with(1, &[("redis_url", &url), ("lock_urls", "")]).await;

    // Listings 1, 3 and 4 hash to three different members.
    for _ in 1..=4 {
        let sale = shop.sale(Plan::of(&[1])).await;
        let (_, order) = shop.order(sale.sku).await;
        shop.lose_gate(&sale).await;
        assert_eq!(code(shop.node(0).buy(&shop.buyer().await, sale.sku, 1).await), Code::SoldOut);
        shop.admin(calls::cancel_order(order.id)).await.unwrap();
        shop.order(sale.sku).await;
    }
    for member in &members {
        assert!(!member.command::<Vec<String>>("KEYS *:gate:*").await.unwrap().is_empty());
    }
    shop.assert_audit_is_clean().await;

    let its_gates = members[0].command::<Vec<String>>("KEYS *:gate:{?}").await.unwrap().len();
    members[0].command::<()>("ACL SETUSER default -evalsha").await.unwrap();
    eventually("the other members' gates are still found", async || {
        let (found, all_answered) = shop.services().gates.beside(&[1, 2, 3, 4], |&id| ListingId(id)).await;
        assert!(all_answered.is_err());
        (found.iter().filter(|(_, gate)| gate.is_some()).count() == 4 - its_gates).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn serve_speaks_tls_where_a_url_asks_for_it_and_checks_the_certificate() {
    let mut shop = Shop::open(1).await;
    let (sale, buyer) = (shop.sale(Plan::of(&[1])).await, shop.buyer().await);
    shop.stop_node(0).await;
    let certified = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let trusted = scratch_dir().join("trusted.pem");
    std::fs::write(&trusted, certified.cert.pem()).unwrap();
    let key = certified.signing_key.serialize_der().try_into().unwrap();
    let tls = Arc::new(
        rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certified.cert.der().clone()], key)
            .unwrap(),
    );

    let plain = &shop.addresses;
    let wires = futures::future::join_all(
        [&plain.database_url, &plain.redis_url, &plain.amqp_url].map(|url| Wire::with_tls(url, tls.clone())),
    )
    .await;
    let secure = [
        ("database_url", wires[0].url.replace("sslmode=disable", "sslmode=verify-full")),
        ("redis_url", wires[1].url.replace("redis:", "rediss:")),
        ("amqp_url", wires[2].url.replace("amqp:", "amqps:")),
    ];
    let serve = |settings: &[(&str, String)]| {
        with_settings(with_settings(doorbuster("serve --listen 127.0.0.1:0"), &plain.settings(SECRET)), settings)
    };
    for untrusted in secure.chunks(1) {
        let (code, _, errors) = finish(serve(untrusted), "").await;
        assert!(code == 2 && errors.contains(untrusted[0].0) && errors.contains("certificate"), "{errors}");
    }

    let mut command = serve(&secure);
    command.env("SSL_CERT_FILE", trusted);
    let (mut process, printed) = program::start(command, "serving at").await;
    Api::at(printed.split("serving at").nth(1).unwrap().trim()).buy(&buyer, sale.sku, 1).await.unwrap();
    program::signal(process.id().unwrap(), Signal::SIGTERM);
    assert!(process.wait().await.unwrap().success());
}
