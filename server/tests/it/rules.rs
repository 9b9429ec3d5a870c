//! Token-bucket rules: exact across nodes, cheap under a flood, and edited while they run.

use std::{assert_matches, time::Duration};

use doorbuster_api::{
    calls,
    keys::Scope,
    limits::{BucketKey::*, RouteGroup::*, RuleInput, RuleMode},
    problem::Code,
};
use futures::{StreamExt, future::join_all, stream};
use tokio::time::{MissedTickBehavior, interval, sleep};

use crate::harness::{
    Plan, PrivateRedis, Shop, Wire, code, eventually,
    limits::{BEHIND_PROXY, from, rule},
    new_database,
};

#[tokio::test(flavor = "multi_thread")]
async fn l1_five_thousand_requests_over_three_nodes_get_a_bucket_of_a_hundred() {
    let shop = Shop::open(3).await;
    shop.set_rule(rule("sms", Services, GivenKey, 100)).await;
    let service = shop.service(Scope::Limits).await;
    let takes = stream::iter(0..5_000).map(|n| shop.node(n).once(service.takes("sms", "one", 1)));
    let answers: Vec<_> = takes.buffer_unordered(300).collect().await;

    let mut left = Vec::from_iter(answers.iter().flatten().map(|taken| taken.remaining));
    left.sort_unstable();
    assert_eq!(left, Vec::from_iter(0..100), "each token is given out once");
    assert!(answers.iter().all(|answer| answer.as_ref().err().is_none_or(|problem| problem.code == Code::RateLimited)));
    assert_eq!(shop.node(0).once(service.takes("SMS", "another", 1)).await.unwrap().remaining, 99);
}

#[tokio::test(flavor = "multi_thread")]
async fn l1_a_rule_for_a_listing_lets_exactly_its_burst_of_buyers_through() {
    let shop = Shop::open(3).await;
    shop.set_rule(rule("door", Purchases, Listing, 100)).await;
    let (sale, other) = (shop.sale(Plan::of(&[1_000])).await, shop.sale(Plan::of(&[1])).await);
    let buyers = shop.buyers(400).await;
    let asks = buyers.iter().enumerate().map(|(n, buyer)| shop.node(n).once(buyer.wants(sale.sku, 1, "key")));
    let limited = join_all(asks).await.into_iter().filter_map(Result::err).filter(|no| no.code == Code::RateLimited);
    assert_eq!(limited.count(), 300);
    shop.order(other.sku).await;
    assert_eq!(shop.bans().await, [], "the crowd's pace is nobody's fault");
}

#[tokio::test(flavor = "multi_thread")]
async fn l2_a_client_that_waits_exactly_retry_after_passes() {
    let shop = Shop::open(2).await;
    shop.set_rule(RuleInput { per_seconds: Some(2), ..rule("slow", Services, GivenKey, 3) }).await;
    let service = shop.service(Scope::Limits).await;
    for (node, tokens) in [(0, 1), (1, 2)] {
        let take = || service.takes("slow", "key", tokens);
        let refused = async || Some(shop.node(node).exchange(take()).await).filter(|(status, ..)| *status == 429);
        let (_, headers, _) = eventually("the bucket is empty", refused).await;
        let wait: u64 = headers["retry-after"].to_str().unwrap().parse().unwrap();
        assert!(headers["ratelimit"].to_str().unwrap().ends_with(&format!(";t={wait}")));
        sleep(Duration::from_secs(wait)).await;
        shop.node(node).once(take()).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn l7_a_buyer_who_taps_eight_times_a_second_for_a_minute_keeps_polling_and_is_never_banned() {
    let shop = Shop::open(1).await;
    let sale = shop.sale(Plan::of(&[1])).await;
    let ((buyer, order), node) = (shop.order(sale.sku).await, shop.node(0));
    let (mut taps, mut limited) = (interval(Duration::from_millis(125)), 0);
    taps.set_missed_tick_behavior(MissedTickBehavior::Delay);
    for tap in 0..8 * 60 {
        taps.tick().await;
        let refusal = code(node.once(buyer.asks(sale.sku, 1, &tap.to_string())).await);
        assert_matches!(refusal, Code::LimitReached | Code::RateLimited | Code::Unavailable);
        limited += u32::from(refusal == Code::RateLimited);
        if tap % 8 == 0 {
            node.once(calls::shop_stock(sale.listing)).await.unwrap();
            let polled = node.once(calls::my_order(order.id).bearer(&buyer.token)).await;
            assert!(polled.err().is_none_or(|problem| problem.status == 503));
        }
    }
    assert_eq!(shop.count("select count(*) from list_entries").await, 0, "after {limited} taps were limited");
}

#[tokio::test(flavor = "multi_thread")]
async fn l8_buckets_go_on_refilling_after_the_clock_steps_back() {
    let redis = PrivateRedis::start().await;
    let shop = Shop::with(2, &[("redis_url", &redis.url)]).await;
    shop.set_rule(RuleInput { per_seconds: Some(4), ..rule("slow", Services, GivenKey, 1) }).await;
    let (service, sale) = (shop.service(Scope::Limits).await, shop.sale(Plan { limit: 5, ..Plan::of(&[5]) }).await);
    let (buyer, _) = shop.order(sale.sku).await;
    shop.node(0).once(service.takes("slow", "key", 1)).await.unwrap();

    // To Redis, its clock stepping back is the same as every stored time moving ahead.
    let step_back = redis::Script::new(
        "for _, key in ipairs(redis.call('KEYS', '*:bucket:*')) do
           local debt, since = struct.unpack('<dd', redis.call('GET', key))
           redis.call('SET', key, struct.pack('<dd', debt, since + 30e6), 'PX', redis.call('PTTL', key) + 30000)
         end
         local field = 'b' .. struct.pack('<i8', ARGV[1])
         local record = redis.call('HGET', KEYS[1], field)
         redis.call('HSET', KEYS[1], field, struct.pack('<d', struct.unpack('<d', record) + 30000) .. record:sub(9))",
    );
    let services = shop.services();
    services.redis.run::<()>(step_back.key(services.gates.key(sale.listing)).arg(buyer.id.0)).await.unwrap();

    let node = shop.node(1);
    let waits =
        [node.once(service.takes("slow", "key", 1)).await.err(), node.once(buyer.wants(sale.sku, 1, "a")).await.err()];
    let wait = waits.iter().flatten().map(|refusal| refusal.retry_after.unwrap()).max().unwrap();
    assert!(wait <= 4, "{waits:?}");
    sleep(Duration::from_secs(wait.into())).await;
    node.once(service.takes("slow", "key", 1)).await.unwrap();
    node.once(buyer.wants(sale.sku, 1, "a")).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flood_and_answers_from_memory_cost_redis_nothing() {
    let redis = PrivateRedis::start().await;
    let shop = Shop::with(1, &[("redis_url", &redis.url)]).await;
    // The checks at the node's start have run each script once.
    redis.command::<()>("CONFIG RESETSTAT").await.unwrap();
    shop.set_rule(rule("sms", Services, GivenKey, 2)).await;
    shop.set_rule(rule("looks", Browsing, Address, 20)).await;
    let service = shop.service(Scope::Limits).await;
    shop.node(0).once(service.takes("sms", "key", 2)).await.unwrap();
    let mut looks = 0;
    for _ in 0..100 {
        assert_eq!(code(shop.node(0).once(service.takes("sms", "key", 1)).await), Code::RateLimited);
        looks += u32::from(shop.node(0).once(calls::time()).await.is_ok());
    }
    assert_eq!(looks, 20);
    let stats: String = redis.command("INFO commandstats").await.unwrap();
    assert!(stats.contains("cmdstat_mget:calls=1,"), "{stats}");
}

#[tokio::test(flavor = "multi_thread")]
async fn while_redis_is_away_a_node_goes_on_from_what_it_knew_and_stops_waiting_for_it() {
    let direct = new_database().await;
    let (redis, mut wired) = (Wire::to(&direct.redis_url).await, direct.clone());
    wired.redis_url = redis.url.clone();
    let shop = Shop::on(direct, wired, 1, &[]).await;
    shop.set_rule(rule("sms", Services, GivenKey, 50)).await;
    let (service, node) = (shop.service(Scope::Limits).await, shop.node(0));
    node.once(service.takes("sms", "key", 10)).await.unwrap();

    redis.hold_answers();
    for left in (0..40).rev() {
        assert_eq!(node.once(service.takes("sms", "key", 1)).await.unwrap().remaining, left);
    }
    assert_eq!(code(node.once(service.takes("sms", "key", 1)).await), Code::RateLimited);
    let is_open = async || {
        shop.services().redis.probe().await.err().filter(|error| error.to_string().contains("is not answering"))
    };
    eventually("the breaker refuses without asking Redis", is_open).await;
    redis.mend();
    eventually("the breaker closes", async || shop.services().redis.probe().await.ok()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn answers_say_where_the_client_stands_with_the_tightest_rule() {
    let shop = Shop::open(1).await;
    let (sale, buyer) = (shop.sale(Plan { limit: 5, ..Plan::of(&[5]) }).await, shop.buyer().await);
    let standing = async |key| {
        let (status, headers, _) = shop.node(0).exchange(buyer.wants(sale.sku, 1, key)).await;
        let text = |name| headers[name].to_str().unwrap().to_owned();
        (status, text("ratelimit-policy"), text("ratelimit"))
    };
    assert_eq!(standing("a").await, (201, r#""purchases";q=10;w=2"#.into(), r#""purchases";r=9;t=1"#.into()));
    shop.set_rule(rule("daily", Purchases, Account, 1)).await;
    assert_eq!(standing("b").await, (201, r#""daily";q=1;w=86400"#.into(), r#""daily";r=0;t=86400"#.into()));
    let (status, _, state) = standing("c").await;
    assert!(status == 429 && state.starts_with(r#""daily";r=0;t=86"#), "{status} {state}");
}

#[tokio::test(flavor = "multi_thread")]
async fn whoever_is_over_their_own_limit_takes_nothing_from_a_shared_bucket() {
    let shop = Shop::with(1, &[BEHIND_PROXY]).await;
    shop.set_rule(rule("per-address", Orders, Address, 5)).await;
    shop.set_rule(rule("orders", Orders, Account, 2)).await;
    let (bot, neighbour) = (shop.buyer().await, shop.buyer().await);
    let ask = |token: &str| shop.node(0).once(from("203.0.113.9", calls::my_orders().bearer(token)));
    assert_eq!(join_all((0..50).map(|_| ask(&bot.token))).await.iter().flatten().count(), 2);
    assert_eq!(join_all((0..50).map(|_| ask(&neighbour.token))).await.iter().flatten().count(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shadow_rule_counts_and_an_edit_reaches_every_node_by_itself() {
    let shop = Shop::open(2).await;
    let shadow = RuleInput { mode: Some(RuleMode::Shadow), ..rule(" Trial ", Orders, Account, 3) };
    let (made, buyer) = (shop.admin(calls::create_rule(&shadow)).await.unwrap(), shop.buyer().await);
    assert_eq!((made.name.as_str(), made.updated_by.as_str()), ("trial", "boss"));
    shop.refresh_nodes().await;
    for n in 0..10 {
        shop.node(n).once(calls::my_orders().bearer(&buyer.token)).await.unwrap();
    }
    eventually("both nodes have reported", async || {
        let activity = shop.admin(calls::limit_activity()).await.unwrap();
        let counts = activity.rules.into_iter().find(|counts| counts.rule_id == made.id)?;
        ((counts.passed_last_minute, counts.refused_last_minute) == (3, 7)).then_some(())
    })
    .await;

    let enforced = RuleInput { mode: None, version: Some(made.version), ..shadow };
    shop.admin(calls::edit_rule(made.id, &enforced)).await.unwrap();
    assert_eq!(code(shop.admin(calls::edit_rule(made.id, &enforced)).await), Code::EditConflict);
    let ask = async || shop.node(1).exchange(calls::my_orders().bearer(&buyer.token)).await;
    let by_the_rule = async || ask().await.1["ratelimit"].to_str().unwrap().starts_with("\"trial\";r=0").then_some(());
    eventually("the other node enforces it", by_the_rule).await;
    let offender = async || shop.admin(calls::limit_activity()).await.unwrap().offenders.pop();
    assert_eq!(eventually("the buyer is an offender", offender).await.target, buyer.id.to_string());
    shop.admin(calls::delete_rule(made.id)).await.unwrap();
    eventually("the other node drops it", async || ask().await.2.ok()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rule_that_cannot_work_is_refused_and_none_locks_staff_out_of_the_rules() {
    let shop = Shop::open(1).await;
    let good = rule("good", Services, GivenKey, 5);
    for (bad, field) in [
        (RuleInput { name: "a\";q=1".into(), ..good.clone() }, "name"),
        (RuleInput { name: "PURCHASES".into(), ..good.clone() }, "name"),
        (RuleInput { key: Listing, ..good.clone() }, "key"),
        (RuleInput { rate: 0, ..good.clone() }, "rate"),
        (RuleInput { per_seconds: Some(-1), ..good.clone() }, "per_seconds"),
        (RuleInput { burst: Some(101), ..good.clone() }, "burst"),
    ] {
        assert_eq!(shop.admin(calls::create_rule(&bad)).await.unwrap_err().field.unwrap(), field);
    }
    let rules = shop.admin(calls::rules()).await.unwrap().rules;
    let built_in = rules.iter().find(|rule| rule.key == AccountAndListing).unwrap().id;
    assert_eq!(code(shop.admin(calls::delete_rule(built_in)).await), Code::WrongState);
    assert_eq!(code(shop.admin(calls::edit_rule(built_in, &good)).await), Code::WrongState);

    shop.set_rule(good).await;
    let (service, node) = (shop.service(Scope::Limits).await, shop.node(0));
    assert_eq!(node.once(service.takes("good", "key", 6)).await.unwrap_err().field.unwrap(), "tokens");
    assert_eq!(node.once(service.takes("good", &"k".repeat(1_025), 1)).await.unwrap_err().field.unwrap(), "key");
    assert_eq!(code(node.once(service.takes("purchases", "key", 1)).await), Code::NotFound);
    assert_eq!(code(node.once(shop.service(Scope::Locks).await.takes("good", "key", 1)).await), Code::Forbidden);
    assert_eq!(node.once(service.takes("%67ood", "{a}\r\n秒", 5)).await.unwrap().remaining, 0);

    shop.set_rule(rule("too-strict", Admin, Everyone, 1)).await;
    let themes = || node.once(calls::themes().bearer(&shop.admin_token));
    assert_eq!(code(node.once(calls::themes()).await), Code::Unauthorized);
    themes().await.unwrap();
    assert_eq!(code(themes().await), Code::RateLimited);
    shop.set_rule(rule("too-strict", Admin, Everyone, 100)).await;
    themes().await.unwrap();
}
