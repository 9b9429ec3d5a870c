//! The live figures and their stream.

use std::collections::{BTreeMap, VecDeque};

use doorbuster::{app::Node, infra::settings::Addresses};
use doorbuster_api::{
    accounts::RefreshToken,
    calls,
    catalog::{NewSku, SkuEdit},
    client::Client,
    live::{Events, GateState, LiveFigures, LiveListing, NodeState, STEP_MS, ServerKind, StockSheet},
    problem::Code,
};
use futures::future::join_all;

use crate::harness::{Plan, PrivateRedis, Shop, Wire, code, eventually, new_database};

/// An open stream.
struct Console {
    response: reqwest::Response,
    events: Events,
    unread: VecDeque<LiveFigures>,
    /// The last one that was sent.
    stock: Option<StockSheet>,
}

impl Console {
    async fn open(node: &Node, token: &str) -> Self {
        let request = Client::new(&node.url()).unwrap().request(calls::live_figures().bearer(token));
        let response = request.timeout(std::time::Duration::from_secs(300)).send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self { response, events: Events::default(), unread: VecDeque::new(), stock: None }
    }

    /// `None` once the server has ended the stream in good order.
    async fn next(&mut self) -> Option<LiveFigures> {
        while self.unread.is_empty() {
            self.unread.extend(self.events.push(&self.response.chunk().await.unwrap()?).unwrap());
        }
        let figures = self.unread.pop_front()?;
        self.stock = figures.stock.clone().or(self.stock.take());
        Some(figures)
    }

    async fn until(&mut self, what: &str, is_so: impl Fn(&LiveFigures) -> bool) -> LiveFigures {
        eventually(what, async || self.next().await.filter(&is_so)).await
    }

    /// Waits for a state of the first listing.
    async fn listing(&mut self, what: &str, is_so: impl Fn(&LiveListing) -> bool) -> LiveListing {
        eventually(what, async || {
            self.next().await;
            self.stock.as_ref()?.sale_sessions.first()?.listings.first().cloned().filter(&is_so)
        })
        .await
    }

    async fn assert_ends(&mut self) {
        eventually("the stream ends", async || self.next().await.is_none().then_some(())).await;
    }
}

/// Available, queued, unpaid and paid.
fn units(listing: &LiveListing) -> Vec<(Option<i64>, i64, i64, i64)> {
    listing.skus.iter().map(|sku| (sku.available, sku.queued, sku.unpaid, sku.paid)).collect()
}

fn down(figures: &LiveFigures) -> Vec<ServerKind> {
    figures.servers.iter().filter(|server| !server.up).map(|server| server.kind).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_figures_and_the_saved_outcomes_cover_every_node() {
    let mut shop = Shop::open(2).await;
    let sale = shop.sale(Plan::of(&[3])).await;
    let mut console = Console::open(&shop.nodes[0], &shop.admin_token).await;
    for (turn, buyer) in shop.buyers(10).await.iter().enumerate() {
        assert_eq!(shop.node(turn).buy(buyer, sale.sku, 1).await.is_ok(), turn < 3);
    }
    let total = |rates: &mut dyn Iterator<Item = u64>| rates.sum::<u64>() * STEP_MS as u64 / 1000;
    let counts = |figures: &LiveFigures| {
        let of = |name| total(&mut figures.history.iter().filter_map(|point| point.answers_per_s.get(name).copied()));
        (of("won"), of("sold_out"), total(&mut figures.history.iter().map(|point| point.orders_per_s)))
    };
    let figures = console.until("both nodes' answers are in", |figures| counts(figures) == (3, 7, 3)).await;
    assert!(figures.history.iter().filter_map(|point| point.latency_ms).any(|latency| latency.p99 > 0.0));
    let names = Vec::from_iter(shop.nodes.iter().map(|node| (node.address.to_string(), NodeState::Up)));
    let all_up = |figures: &LiveFigures| {
        down(figures).is_empty() && figures.nodes.iter().map(|node| (node.name.clone(), node.state)).eq(names.clone())
    };
    console.until("all is up", all_up).await;

    assert_eq!(code(shop.node(1).buy(&shop.buyer().await, sale.sku, 1).await), Code::SoldOut);
    shop.stop_node(1).await;
    console.until("only its figures stay", |figures| figures.nodes.len() == 1 && counts(figures) == (3, 8, 3)).await;
    shop.stop_node(0).await;
    console.assert_ends().await;
    let query = sqlx::query_as("select outcome, answers from listing_outcomes where listing_id = $1");
    let saved = BTreeMap::<String, i64>::from_iter(query.bind(sale.listing).fetch_all(&shop.ledger).await.unwrap());
    assert_eq!((saved["won"], saved["sold_out"]), (3, 8));
}

#[tokio::test(flavor = "multi_thread")]
async fn units_move_from_available_through_queued_to_paid() {
    let shop = Shop::open(1).await;
    let sale = shop.sale(Plan { limit: 5, ..Plan::of(&[10]) }).await;
    let endless = NewSku { code: "endless".into(), unlimited: Some(true), ..NewSku::default() };
    let endless = shop.admin(calls::create_sku(sale.listing, &endless)).await.unwrap().id;
    shop.order(endless).await;
    // Neither a rebuild nor an edit may upset the count of an unlimited SKU.
    shop.lose_gate(&sale).await;
    shop.order(endless).await;
    let edit = SkuEdit { code: "renamed".into(), unlimited: Some(true), ..SkuEdit::default() };
    shop.admin(calls::edit_sku(endless, &edit)).await.unwrap();
    shop.settle().await;
    let (buyer, mut console) = (shop.buyer().await, Console::open(&shop.nodes[0], &shop.admin_token).await);

    let (stalled, mut orders) = (shop.stall_consumer(&sale).await, Vec::new());
    for (sku, quantity, key) in [(sale.sku, 3, "a"), (endless, 2, "b")] {
        let call = buyer.asks(sku, quantity, key).header("Prefer", "respond-async");
        orders.push(shop.node(0).send(call).await.unwrap());
    }
    let listing = console.listing("both claims are queued", |listing| listing.backlog == 2).await;
    assert_eq!((units(&listing), listing.difference), (vec![(Some(7), 3, 0, 0), (None, 2, 2, 0)], 0));

    drop(stalled);
    let listing = console.listing("they are stored", |listing| listing.skus[1].unpaid == 4).await;
    assert_eq!((units(&listing), listing.backlog), (vec![(Some(7), 0, 3, 0), (None, 0, 4, 0)], 0));
    doorbuster::workflows::settling::pay_in_sandbox(shop.services(), orders[0].id, true).await.unwrap();
    let listing = console.listing("one is paid", |listing| listing.skus[0].paid > 0).await;
    assert_eq!(units(&listing)[0], (Some(7), 0, 0, 3));

    sqlx::query("update skus set stock = 14 where id = $1").bind(sale.sku).execute(&shop.ledger).await.unwrap();
    let listing = console.listing("the ledger has other stock", |listing| listing.difference > 0).await;
    assert_eq!((units(&listing)[0], listing.difference), ((Some(11), 0, 0, 3), 4));
}

#[tokio::test(flavor = "multi_thread")]
async fn two_thousand_skus_add_up_in_every_event_of_a_running_sale() {
    let shop = Shop::open(2).await;
    let sale = shop.sale(Plan { limit: 3, ..Plan::of(&[50; 2_000]) }).await;
    let mut console = Console::open(&shop.nodes[0], &shop.admin_token).await;
    console.listing("the gate is there", |listing| listing.gate == GateState::Ready).await;
    let buy_and_cancel_some = |lane: usize| {
        let (shop, sale) = (&shop, &sale);
        async move {
            for (turn, &sku) in sale.skus[..20].iter().enumerate() {
                let order = shop.node(lane).buy(&shop.buyer().await, sku, 2).await.unwrap();
                if turn % 4 == 0 {
                    shop.admin(calls::cancel_order(order.id)).await.unwrap();
                }
            }
        }
    };
    let watch = console.listing("all is stored", |listing| {
        assert_eq!((listing.skus.len(), listing.difference), (2_000, 0));
        assert!(listing.skus.iter().all(|sku| sku.available.unwrap() + sku.queued + sku.unpaid + sku.paid == 50));
        listing.skus.iter().map(|sku| sku.unpaid).sum::<i64>() == 8 * 15 * 2 && listing.skus[19].unpaid == 16
    });
    tokio::join!(join_all((0..8).map(buy_and_cancel_some)), watch);
    console.until("unchanged stock is left out", |figures| figures.stock.is_none() && down(figures).is_empty()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn fifty_consoles_cause_the_work_of_one_and_none_cause_none() {
    // With these settings, the slow log has every command.
    let redis = PrivateRedis::configured("slowlog-log-slower-than 0\nslowlog-max-len 1000000", &[]).await;
    let shop = Shop::with(1, &[("redis_url", &redis.url)]).await;
    let heartbeats_key = format!("doorbuster:{}:nodes", shop.services().deployment);
    // Each server does one thing once for every reading, and for nothing else.
    let work = async || {
        let entries: Vec<Vec<redis::Value>> = redis.command("SLOWLOG GET -1").await.unwrap();
        // A read is `EVALSHA digest 1 key max_age`. A node's own heartbeat has more arguments.
        let is_read = |entry: &&Vec<redis::Value>| {
            let key = redis::Value::BulkString(heartbeats_key.clone().into_bytes());
            matches!(entry[3].as_sequence(), Some([_, _, _, argument, _]) if *argument == key)
        };
        let scans = "select seq_scan + idx_scan from pg_stat_user_tables where relname = 'rehearsal_run'";
        (entries.iter().filter(is_read).count() as u64, shop.count(scans).await as u64)
    };
    // Building the table's index counts as a scan.
    let built = eventually("the migration is counted", async || Some(work().await.1).filter(|&scans| scans > 0)).await;
    shop.sale(Plan::of(&[5])).await;
    assert_eq!(work().await, (0, built));

    let mut consoles = join_all((0..50).map(|_| Console::open(&shop.nodes[0], &shop.admin_token))).await;
    let sixth = consoles.iter_mut().map(|console| console.until("six readings", |figures| figures.number >= 6));
    let mut seen = Vec::from_iter(join_all(sixth).await.iter().map(|figures| (figures.number, figures.at)));
    seen.sort_unstable();
    seen.dedup();
    assert!(seen.is_sorted_by(|a, b| a.0 < b.0), "they all get the same readings: {seen:?}");
    let (on_redis, on_ledger) = eventually("it is counted", async || Some(work().await).filter(|w| w.1 > built)).await;
    let counted_at = chrono::Utc::now();
    let readings = consoles[0].until("a later reading", |figures| figures.at > counted_at).await.number;
    assert!((1..readings).contains(&on_redis) && on_ledger - built < readings, "{on_redis}, {on_ledger}, {readings}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_stream_says_what_is_down() {
    let (real, lock_server) = (new_database().await, PrivateRedis::start().await);
    let (ledger, redis) = (Wire::to(&real.database_url).await, Wire::to(&real.redis_url).await);
    let (broker, lock_node) = (Wire::to(&real.amqp_url).await, Wire::to(&lock_server.url).await);
    let wired = Addresses {
        database_url: ledger.url.clone(),
        redis_url: redis.url.clone(),
        amqp_url: broker.url.clone(),
        lock_urls: vec![lock_node.url.clone()],
    };
    let shop = Shop::on(real, wired, 1, &[]).await;
    shop.order(shop.sale(Plan::of(&[5])).await.sku).await;
    use ServerKind::*;
    for (wire, kind) in [(&ledger, Postgres), (&redis, Redis), (&broker, Rabbitmq), (&lock_node, LockNode)] {
        wire.cut();
        let mut console = Console::open(&shop.nodes[0], &shop.admin_token).await;
        let figures = console.until("it is down", |figures| down(figures) == [kind]).await;
        assert_eq!(figures.nodes[0].state, if kind == Rabbitmq { NodeState::NoBroker } else { NodeState::Up });
        if kind == Redis {
            let listing = console.listing("the gate is unknown", |listing| listing.gate == GateState::Unknown).await;
            assert_eq!(units(&listing), [(Some(4), 0, 1, 0)]);
        }
        wire.mend();
        console.until("it is back", |figures| down(figures).is_empty()).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn only_an_admin_watches_and_only_while_the_token_is_good() {
    let shop = Shop::with(1, &[("access_token_lifetime", "5s")]).await;
    assert_eq!(code(shop.node(0).once(calls::live_figures()).await), Code::Unauthorized);
    let as_buyer = calls::live_figures().bearer(&shop.buyer().await.token);
    assert_eq!(code(shop.node(0).once(as_buyer).await), Code::Forbidden);
    let sign_in = async |shop: &Shop| {
        let accounts = &shop.services().accounts;
        accounts.sign_in(accounts.find("boss").await.unwrap().unwrap().id, None).await.unwrap()
    };
    Console::open(&shop.nodes[0], &sign_in(&shop).await.access_token).await.assert_ends().await;

    let shop = Shop::open(2).await;
    let tokens = sign_in(&shop).await;
    let mut console = Console::open(&shop.nodes[1], &tokens.access_token).await;
    assert!(console.next().await.is_some());
    shop.node(0).send(calls::logout(&RefreshToken { refresh_token: tokens.refresh_token })).await.unwrap();
    console.assert_ends().await;
}
