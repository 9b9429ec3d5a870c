//! Extending a lease whose confirmation has not reached every lock node.

use crate::{
    harness::{eventually, lock_nodes::Fault},
    lock_faults::acquire_everywhere,
    locks::{LONG_MS, Service},
};

#[tokio::test(flavor = "multi_thread")]
async fn a_lease_is_extended_when_the_first_vote_is_from_a_node_that_missed_the_confirmation() {
    let service = Service::start(1, &[("role", "api")]).await;
    let lock_nodes = &service.lock_nodes;
    let grant = acquire_everywhere(&service, "stock").await;
    let key = lock_nodes.command::<Vec<String>>(0, &["KEYS", "*:lock:api:stock"]).await.remove(0);
    let get_ttl_ms = async || lock_nodes.command::<i64>(0, &["PTTL", &key]).await;
    eventually("lock node 0 has the confirmation", async || (get_ttl_ms().await > 600_000).then_some(())).await;

    // Lock node 0 returns to its state before the confirmation: the 20-byte secret, without the metadata.
    let truncate = "redis.call('SET', KEYS[1], redis.call('GET', KEYS[1]):sub(1, 20), 'PX', 600000)";
    lock_nodes.command::<()>(0, &["EVAL", truncate, "1", &key]).await;
    lock_nodes.suffer(2, Fault::Frozen);
    lock_nodes.command::<()>(1, &["CLIENT", "PAUSE", "90000", "WRITE"]).await;
    let resume_after_first_vote = async {
        eventually("lock node 0 has voted", async || (get_ttl_ms().await > 600_000).then_some(())).await;
        lock_nodes.command::<()>(1, &["CLIENT", "UNPAUSE"]).await;
    };
    let (extended, ()) = tokio::join!(service.extend(0, "stock", &grant, LONG_MS), resume_after_first_vote);
    assert_eq!(extended.unwrap().token, grant.token);

    // The confirmation arrives late, with a shorter TTL than the extension that this node has voted for.
    let script = redis::Script::new(include_str!("../../src/locks/lua/hold.lua"));
    let mut confirmation = script.key(&key);
    confirmation.key(key.replace("lock:api:stock", "index")).arg((hex::decode(&grant.lease).unwrap(), 100, "{}"));
    let client = redis::Client::open(lock_nodes.urls[0].as_str()).unwrap();
    confirmation.invoke::<()>(&mut client.get_connection().unwrap()).unwrap();
    assert!(get_ttl_ms().await > 600_000);
}
