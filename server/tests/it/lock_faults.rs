//! Locks under paused holders, cancelled callers, and lock nodes that are killed, frozen or wiped.

use std::{
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::Duration,
};

use chrono::Utc;
use doorbuster::workflows::{Services, rebuild::Holder};
use doorbuster_api::{locks::Grant, problem::Code};
use futures::future::join_all;
use parking_lot::Mutex;

use crate::{
    harness::{Plan, PrivateRedis, Wire, code, eventually, lock_nodes::Fault},
    locks::{LONG_MS, Service, wish},
};

const PATIENCE: Duration = Duration::from_secs(60);

/// Under load a lock may be granted by two nodes only. This one is on all three.
pub async fn acquire_everywhere(service: &Service, name: &str) -> Grant {
    eventually("all three lock nodes have it", async || {
        let grant = service.acquire(0, name, LONG_MS, 30_000).await.unwrap();
        if !join_all((0..3).map(|place| service.lock_nodes.has(place, name))).await.contains(&false) {
            return Some(grant);
        }
        service.release(0, name, &grant).await.ok().and(None)
    })
    .await
}

async fn is_gone(service: &Service, name: &str) {
    eventually("the lock is gone", async || {
        (!service.lock_nodes.has(0, name).await && !service.lock_nodes.has(1, name).await).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn l10_a_service_that_sleeps_past_its_lease_has_the_lower_token_and_no_say() {
    let service = Service::start(2, &[]).await;
    service.lock_nodes.suffer(2, Fault::Frozen);
    let sleeper = service.acquire(0, "stock", 100, 30_000).await.unwrap();
    let successor = service.acquire(1, "stock", LONG_MS, 30_000).await.unwrap();

    assert!(sleeper.token < successor.token);
    assert_eq!(code(service.extend(0, "stock", &sleeper, LONG_MS).await), Code::LockLost);
    assert_eq!(code(service.release(0, "stock", &sleeper).await), Code::LockLost);
    assert_eq!(service.extend(0, "stock", &successor, LONG_MS).await.unwrap().token, successor.token);
}

#[tokio::test(flavor = "multi_thread")]
async fn l10_a_rebuild_that_wakes_after_its_lease_writes_nothing() {
    let service = Service::start(2, &[]).await;
    service.lock_nodes.suffer(2, Fault::Killed);
    let (shop, mut settings) = (&service.shop, service.shop.settings.clone());
    let sale = shop.sale(Plan::of(&[2])).await;
    let wires = join_all(service.lock_nodes.urls.iter().map(|url| Wire::to(url))).await;
    settings.lock_nodes = wires.iter().map(|wire| redis::Client::open(&*wire.url).unwrap()).collect();
    let sleeper = Services::connect(settings).await.unwrap();
    let taken = async || Holder::take(&sleeper, sale.listing, PATIENCE).await.ok().flatten();
    let mut holder = eventually("it has the listing's lock", taken).await;

    // To the others, a holder whose renewals do not arrive is a frozen one.
    wires.iter().for_each(Wire::cut);
    shop.lose_gate(&sale).await;
    let (_, order) = shop.order(sale.sku).await;
    wires.iter().for_each(Wire::mend);

    assert!(holder.close().await.is_err());
    assert!(holder.finish().await.is_err());
    assert_eq!((order.id.epoch, shop.order(sale.sku).await.1.id.epoch), (2, 2));
    shop.assert_heals().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn l11_a_cancelled_holder_stops_renewing_even_if_it_cannot_unlock() {
    let service = Service::start(2, &[]).await;
    service.lock_nodes.suffer(2, Fault::Frozen);
    let services = service.shop.nodes[1].services.clone();
    let holder = tokio::spawn(async move {
        let _lease = services.locks.acquire("chore", PATIENCE).await.unwrap().unwrap();
        std::future::pending::<()>().await;
    });
    let mut left_ms = service.listed("chore", None).await.left_ms;
    eventually("the lease is renewed", async || {
        let before = std::mem::replace(&mut left_ms, service.listed("chore", None).await.left_ms);
        (left_ms > before).then_some(())
    })
    .await;

    // Unlocking now fails and renewing does not, so only an end to the renewals lets the lock go.
    for place in 0..2 {
        service.lock_nodes.command::<()>(place, &["ACL", "SETUSER", "default", "-del"]).await;
    }
    holder.abort();
    is_gone(&service, "chore").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn l11_a_client_that_hangs_up_while_acquiring_leaves_nothing_held() {
    let service = Service::start(2, &[]).await;
    service.lock_nodes.suffer(2, Fault::Killed);
    let first = service.acquire(0, "stock", LONG_MS, 0).await.unwrap();
    service.release(0, "stock", &first).await.unwrap();

    // The row lock stops the next request between taking the lock and drawing its token.
    let mut blocker = service.shop.ledger.begin().await.unwrap();
    sqlx::query("select from fences for update").execute(&mut *blocker).await.unwrap();
    let has_taken_it = eventually("it is half-way", async || service.lock_nodes.has(0, "stock").await.then_some(()));
    tokio::select! {
        answer = service.acquire(1, "stock", LONG_MS, 30_000) => panic!("it was answered: {answer:?}"),
        () = has_taken_it => {}
    }
    is_gone(&service, "stock").await;
    blocker.rollback().await.unwrap();
    assert!(service.acquire(0, "stock", LONG_MS, 30_000).await.unwrap().token > first.token);
}

#[tokio::test(flavor = "multi_thread")]
async fn l12_with_most_lock_nodes_down_the_answer_is_unavailable_and_leases_outlive_it() {
    let service = Service::start(2, &[]).await;
    let grant = acquire_everywhere(&service, "held").await;
    service.lock_nodes.suffer(0, Fault::Killed);
    service.extend(1, "held", &grant, LONG_MS).await.unwrap();
    service.lock_nodes.suffer(1, Fault::Frozen);

    let (node, stranger) = (service.shop.node(1), Grant { lease: "00".repeat(20), ..grant.clone() });
    for call in [
        service.acquiring("held", &wish(LONG_MS, 0)),
        service.acquiring("free", &wish(LONG_MS, 30_000)),
        service.extending("held", &grant, LONG_MS),
        service.extending("held", &stranger, LONG_MS),
    ] {
        let (status, _, answer) = node.exchange(call).await;
        assert_eq!((status, code(answer)), (503, Code::Unavailable));
    }
    assert_eq!(code(node.once(service.releasing("held", &stranger)).await), Code::Unavailable);
    let own = service.shop.services().locks.acquire("job:expiry", Duration::ZERO).await;
    assert_eq!(own.err().unwrap().code, Code::Unavailable);
    eventually("staff see why", async || {
        let seen = service.overview().await;
        let up = Vec::from_iter(seen.nodes.iter().map(|node| node.answer_ms.is_some()));
        let says_why = seen.jobs[0].last_run.clone()?.failure?.contains("lock_urls");
        (seen.locks.is_none() && up == [false, false, true] && says_why).then_some(())
    })
    .await;

    service.lock_nodes.thaw();
    assert_eq!(service.extend(0, "held", &grant, LONG_MS).await.unwrap().token, grant.token);
    assert_eq!(code(service.acquire(1, "held", LONG_MS, 0).await), Code::LockHeld);
    service.acquire(1, "free", LONG_MS, 30_000).await.unwrap();
}

/// Nine workers on three nodes take turns, and a lock node fails between two of them.
async fn contend(fault: Fault) {
    const TURNS: usize = 6;
    let service = Service::start(3, &[]).await;
    let (is_inside, tokens) = (AtomicBool::new(false), Mutex::new(Vec::new()));
    let work = async |worker: usize| {
        for _ in 0..TURNS {
            let grant = eventually("it is this worker's turn", async || {
                service.acquire(worker, "stock", LONG_MS, 30_000).await.ok()
            })
            .await;
            assert!(!is_inside.swap(true, SeqCst), "two hold the lock");
            tokens.lock().push(grant.token);
            assert_eq!(service.extend(worker + 1, "stock", &grant, LONG_MS).await.unwrap().token, grant.token);
            if tokens.lock().len() == 10 {
                service.lock_nodes.suffer(1, fault);
            }
            is_inside.store(false, SeqCst);
            // A repeat after a 503 may find it released already.
            let released = service.release(worker + 2, "stock", &grant).await;
            assert!(released.is_ok() || code(released) == Code::LockLost);
        }
    };
    join_all((0..9).map(work)).await;
    let tokens = tokens.into_inner();
    assert!(tokens.len() == 9 * TURNS && tokens.is_sorted_by(|earlier, later| earlier < later), "{tokens:?}");

    // Short leases and Doorbuster's own work go on too.
    service.acquire(0, "brief", 100, 30_000).await.unwrap();
    let (now, sale) = (Utc::now(), service.shop.sale(Plan::of(&[1])).await);
    let (buyer, order) = service.shop.order(sale.sku).await;
    service.shop.expire(&buyer, order.id).await;
    let has_run = async || {
        service.overview().await.jobs.remove(0).last_run.filter(|run| run.started_at > now && run.failure.is_none())
    };
    eventually("the warm-up has run", has_run).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn holders_take_turns_and_tokens_grow_with_a_lock_node_killed() {
    contend(Fault::Killed).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn holders_take_turns_and_tokens_grow_with_a_lock_node_frozen() {
    contend(Fault::Frozen).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn tokens_grow_after_every_redis_is_wiped() {
    let main = PrivateRedis::start().await;
    let service = Service::start(2, &[("redis_url", &main.url)]).await;
    // Ahead of the clock, so that only the ledger's memory can make the next token greater.
    sqlx::query("insert into fences values ('api:stock', 9e14)").execute(&service.shop.ledger).await.unwrap();
    let before = service.acquire(0, "stock", LONG_MS, 0).await.unwrap();
    main.command::<()>("FLUSHALL").await.unwrap();
    for place in 0..3 {
        service.lock_nodes.command::<()>(place, &["FLUSHALL"]).await;
        service.lock_nodes.command::<()>(place, &["SCRIPT", "FLUSH"]).await;
    }
    assert_eq!(code(service.extend(0, "stock", &before, LONG_MS).await), Code::LockLost);
    assert!(service.acquire(1, "stock", LONG_MS, 0).await.unwrap().token > before.token);
}
