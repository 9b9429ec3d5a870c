//! The waiting room.

use chrono::TimeDelta;
use doorbuster::workflows::{
    queueing,
    rehearsal::Rehearsal,
    rush::{self, Crowd},
};
use doorbuster_api::{
    calls,
    catalog::{Action, StockChange},
    entry::{ChallengeKind, ChallengeRequest, EntryInput, EntryMode, PassRequest},
    lines::{LineSettings, LineStatus, Place, PlaceStatus},
    orders::{Order, PaymentNotice},
    problem::Code,
};
use futures::future::join_all;
use indicatif::ProgressBar;
use tokio::process::Command;

use crate::harness::{
    Answer, Buyer, Plan, PrivateRedis, Sale, Shop, code, eventually, limits::solve, program, scratch_dir,
};

pub const SETTINGS: LineSettings =
    LineSettings { admit_per_second: 100, pass_seconds: 1_800, challenge: None, message: None };

/// A published sale that has not opened.
pub async fn line_for(shop: &Shop, plan: Plan, settings: &LineSettings) -> Sale {
    let sale = shop.sale(Plan { opens_in: TimeDelta::hours(1), ..plan }).await;
    let entry = EntryInput {
        mode: EntryMode::Queue,
        accounts_before: None,
        invited_only: None,
        min_level: None,
        version: None,
    };
    shop.admin(calls::set_entry(sale.session, &entry)).await.unwrap();
    shop.admin(calls::set_line_settings(sale.session, settings)).await.unwrap();
    shop.refresh_nodes().await;
    sale
}

pub async fn open(shop: &Shop, sale: &Sale) {
    shop.admin(calls::edit_sale_session(sale.session, &Plan::of(&[]).session())).await.unwrap();
    shop.settle().await;
}

pub async fn join(shop: &Shop, node: usize, sale: &Sale, buyer: &Buyer) -> Answer<Place> {
    shop.node(node).send(calls::join_line(sale.listing, &PassRequest::default()).bearer(&buyer.token)).await
}

async fn place(shop: &Shop, node: usize, sale: &Sale, buyer: &Buyer) -> Answer<Place> {
    shop.node(node).send(calls::my_place(sale.listing).bearer(&buyer.token)).await
}

async fn reaches(shop: &Shop, sale: &Sale, buyer: &Buyer, status: PlaceStatus) -> Place {
    let has_it = async || Some(place(shop, 0, sale, buyer).await.unwrap()).filter(|place| place.status == status);
    eventually(&format!("the buyer is {status}"), has_it).await
}

async fn buy_in_turn(shop: &Shop, sale: &Sale, buyer: &Buyer, quantity: i64) -> Answer<Order> {
    let pass = reaches(shop, sale, buyer, PlaceStatus::Admitted).await.pass.unwrap().pass;
    shop.node(0).send(buyer.wants(sale.sku, quantity, &rand::random::<u64>().to_string()).query("pass", pass)).await
}

/// Waiting, admitted, holding and no-shows, after a run of the job that could let more in.
async fn figures(shop: &Shop, sale: &Sale) -> [i32; 4] {
    sqlx::query("update lines set admitted_at = null").execute(&shop.ledger).await.unwrap();
    queueing::admit(shop.services(), true).await.unwrap();
    let line = shop.admin(calls::waiting_room(sale.session)).await.unwrap().lines.remove(0);
    [line.waiting, line.admitted, line.holding, line.no_shows]
}

async fn the_clock_stands_still(shop: &Shop) {
    let untended = "select count(*) from waves where seen_at < now() - interval '3 seconds'";
    eventually("no time is counted against a pass", async || (shop.count(untended).await > 0).then_some(())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn anyone_can_recompute_the_draw_and_would_notice_another_seed_or_list() {
    let mut shop = Shop::open(2).await;
    let (sale, buyers) = (line_for(&shop, Plan::of(&[3]), &SETTINGS).await, shop.buyers(41).await);
    let (early, late) = (&buyers[..40], &buyers[40]);
    let before = shop.node(0).send(calls::line(sale.listing)).await.unwrap();
    assert_eq!((before.status, before.joined, &before.draw), (LineStatus::BeforeDraw, 0, &None));
    assert_eq!(code(shop.node(0).send(calls::line_tickets(sale.listing)).await), Code::NotStarted);
    assert_eq!(code(place(&shop, 0, &sale, late).await), Code::NotFound);

    let on_two_devices = async |buyer| {
        let (first, second) = tokio::join!(join(&shop, 0, &sale, buyer), join(&shop, 1, &sale, buyer));
        let (first, second) = (first.unwrap(), second.unwrap());
        assert_eq!((first.number, &first.ticket, first.place), (second.number, &second.ticket, None));
        assert_eq!((first.status, &first.commitment), (PlaceStatus::BeforeDraw, &before.commitment));
    };
    join_all(early.iter().map(on_two_devices)).await;
    open(&shop, &sale).await;
    assert_eq!(join(&shop, 1, &sale, late).await.unwrap().place, Some(41));

    // A node that has seen none of it gives the same places.
    shop.add_node().await;
    let mut places = Vec::new();
    for buyer in early {
        let (seen, unseen) =
            (join(&shop, 1, &sale, buyer).await.unwrap(), place(&shop, 2, &sale, buyer).await.unwrap());
        assert_eq!((seen.number, seen.place), (unseen.number, unseen.place));
        places.push(seen);
    }
    places.sort_by_key(|place| place.number);
    let draw = shop.node(2).send(calls::line(sale.listing)).await.unwrap().draw.unwrap();
    let list = shop.node(2).stream(calls::line_tickets(sale.listing)).await.text().await.unwrap();
    assert!(list.lines().eq(places.iter().map(|place| &place.ticket)));

    let (own, file) = (&places[7], scratch_dir().join("tickets.txt"));
    let recompute = async |seed: &str, list: &str| {
        let mut independent = Command::new("python3");
        independent.args([
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recompute_draw.py"),
            &own.commitment,
            seed,
            &draw.list_digest,
        ]);
        independent.stdin(std::process::Stdio::piped()).stdout(std::process::Stdio::piped());
        let (_, printed, complaint) = program::finish(independent, list).await;
        // As Notepad saves it.
        std::fs::write(&file, format!("\u{feff}{}\r\n", list.replace('\n', "\r\n"))).unwrap();
        let Place { commitment, ticket, number, .. } = own;
        let mut ours = program::doorbuster(&format!(
            "verify-draw --commitment {commitment} --seed {seed} --ticket {ticket} --number {number} --place {} --list-digest {}",
            own.place.unwrap(),
            draw.list_digest
        ));
        ours.arg("--tickets").arg(&file);
        let (exit, verdict, _) = program::finish(ours, "").await;
        (format!("{printed}{complaint}").trim().to_owned(), exit, verdict)
    };
    let (printed, exit, verdict) = recompute(&draw.seed, &list).await;
    assert_eq!((printed, exit), (format!("{:?}", Vec::from_iter(places.iter().flat_map(|place| place.place))), 0));
    assert!(verdict.contains(&format!("Your place is {} of 40", own.place.unwrap())), "{verdict}");
    let (printed, exit, verdict) = recompute(&"0".repeat(64), &list).await;
    assert_eq!((&*printed, exit, verdict.contains("The seed is not")), ("altered seed", 1, true));
    for (altered, fault) in [
        (format!("{list}{}\n", "0".repeat(32)), "The list is not"),
        (list.lines().take(7).map(|line| format!("{line}\n")).collect(), "not in the list"),
        (list.replace(&own.ticket, &"0".repeat(32)), "not in the list"),
    ] {
        let (printed, exit, verdict) = recompute(&draw.seed, &altered).await;
        assert_eq!((&*printed, exit, verdict.contains(fault)), ("altered list", 1, true));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn units_go_down_the_line_through_no_shows_cancels_a_pause_and_the_loss_of_redis() {
    use PlaceStatus::*;
    let redis = PrivateRedis::start().await;
    let mut shop = Shop::with(2, &[("redis_url", &redis.url)]).await;
    let (sale, buyers) = (line_for(&shop, Plan::of(&[2]), &SETTINGS).await, shop.buyers(5).await);
    open(&shop, &sale).await;
    for buyer in &buyers {
        join(&shop, 1, &sale, buyer).await.unwrap();
    }
    let [first, second, third, fourth, fifth] = &buyers[..] else { unreachable!() };
    let their_pass = reaches(&shop, &sale, second, Admitted).await.pass.unwrap().pass;
    assert_eq!(figures(&shop, &sale).await, [3, 2, 2, 0]);
    let listed = reaches(&shop, &sale, fourth, Waiting).await;
    assert_eq!((listed.place, listed.ahead, listed.wait_seconds, listed.pass), (Some(4), Some(1), None, None));
    assert_eq!(
        code(shop.node(0).send(calls::pass(sale.listing, &PassRequest::default()).bearer(&third.token)).await),
        Code::NotYourTurn
    );
    assert_eq!(
        code(shop.node(0).send(third.wants(sale.sku, 1, "jump").query("pass", their_pass)).await),
        Code::PassRequired
    );

    // What a buyer gives back is not theirs to take again.
    let given_back = buy_in_turn(&shop, &sale, first, 1).await.unwrap();
    assert_eq!(figures(&shop, &sale).await, [3, 2, 1, 0]);
    shop.node(0).send(calls::cancel_my_order(given_back.id).bearer(&first.token)).await.unwrap();
    assert_eq!(code(buy_in_turn(&shop, &sale, first, 1).await), Code::LimitReached);
    let mut orders = vec![buy_in_turn(&shop, &sale, third, 1).await.unwrap()];

    // A pause of an hour, in which Redis and a node are lost, costs nobody their turn.
    shop.admin(calls::act_on_sale_session(sale.session, Action::Pause)).await.unwrap();
    let message = Some("Back <soon>".to_owned());
    shop.admin(calls::set_line_settings(sale.session, &LineSettings { message: message.clone(), ..SETTINGS }))
        .await
        .unwrap();
    let an_hour_on =
        "update waves set seen_at = seen_at - interval '1 hour', expires_at = expires_at - interval '1 hour'";
    sqlx::query(an_hour_on).execute(&shop.ledger).await.unwrap();
    redis.command::<()>("FLUSHALL").await.unwrap();
    shop.stop_node(0).await;
    shop.refresh_nodes().await;
    let paused = reaches(&shop, &sale, second, Paused).await;
    assert_eq!((paused.place, paused.pass, paused.message), (Some(2), None, message));
    shop.admin(calls::act_on_sale_session(sale.session, Action::Resume)).await.unwrap();
    shop.settle().await;
    assert_eq!(figures(&shop, &sale).await, [2, 3, 1, 0]);
    eventually("the pass is back", async || place(&shop, 0, &sale, second).await.unwrap().pass).await;

    // Nor does time in which the only SKU is paused, or Redis takes no writes.
    shop.admin(calls::act_on_sku(sale.sku, Action::Pause)).await.unwrap();
    reaches(&shop, &sale, second, Paused).await;
    the_clock_stands_still(&shop).await;
    shop.admin(calls::act_on_sku(sale.sku, Action::Resume)).await.unwrap();
    shop.settle().await;
    assert_eq!(figures(&shop, &sale).await, [2, 3, 1, 0]);
    redis.command::<()>("CONFIG SET maxmemory 1").await.unwrap();
    the_clock_stands_still(&shop).await;
    redis.command::<()>("CONFIG SET maxmemory 0").await.unwrap();
    assert_eq!(figures(&shop, &sale).await, [2, 3, 1, 0]);

    sqlx::query("update waves set expires_at = now() - interval '1 hour'").execute(&shop.ledger).await.unwrap();
    assert_eq!(reaches(&shop, &sale, second, TurnOver).await.ask_again_seconds, None);
    assert_eq!(join(&shop, 0, &sale, second).await.unwrap().status, TurnOver);
    orders.push(buy_in_turn(&shop, &sale, fourth, 1).await.unwrap());
    assert_eq!(figures(&shop, &sale).await, [1, 4, 0, 1]);

    for order in orders {
        assert_eq!(place(&shop, 0, &sale, fifth).await.unwrap().status, Waiting);
        let (amount, currency) = (order.total.unwrap(), order.currency.unwrap());
        let notice =
            PaymentNotice { transaction_id: order.id.to_string(), amount, currency, outcome: None, address: None };
        shop.admin(calls::report_payment(order.id, &notice)).await.unwrap();
    }
    reaches(&shop, &sale, fifth, SoldOut).await;
    assert_eq!(place(&shop, 0, &sale, fourth).await.unwrap().status, TurnOver);
    shop.admin(calls::change_stock(sale.sku, &StockChange { by: 1 })).await.unwrap();
    buy_in_turn(&shop, &sale, fifth, 1).await.unwrap();
    shop.assert_heals().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_line_asks_for_its_challenge_once_keeps_its_rate_and_sets_a_whole_limit_aside() {
    let shop = Shop::with(2, &[("work_tries", "20")]).await;
    let settings = LineSettings { admit_per_second: 1, challenge: Some(ChallengeKind::Work), ..SETTINGS };
    let (sale, buyers) = (line_for(&shop, Plan { limit: 2, ..Plan::of(&[7]) }, &settings).await, shop.buyers(5).await);
    let too_fast =
        shop.admin(calls::set_line_settings(sale.session, &LineSettings { admit_per_second: 0, ..SETTINGS })).await;
    assert_eq!(too_fast.unwrap_err().field.unwrap(), "admit_per_second");
    for buyer in &buyers {
        assert_eq!(code(join(&shop, 0, &sale, buyer).await), Code::ChallengeRequired);
        let challenge =
            shop.node(0).send(calls::challenge(sale.listing, &ChallengeRequest::default()).bearer(&buyer.token)).await;
        let request = PassRequest { solution: Some(solve(&challenge.unwrap())) };
        let joined = shop.node(0).send(calls::join_line(sale.listing, &request).bearer(&buyer.token)).await.unwrap();
        assert_eq!(join(&shop, 1, &sale, buyer).await.unwrap().ticket, joined.ticket);
    }
    open(&shop, &sale).await;
    let mut by_place = Vec::new();
    for buyer in &buyers {
        by_place.push((
            eventually("the draw is made", async || place(&shop, 0, &sale, buyer).await.unwrap().place).await,
            buyer,
        ));
    }
    by_place.sort_by_key(|&(place, _)| place);

    // Seven units are enough for three who may each take two.
    reaches(&shop, &sale, by_place[2].1, PlaceStatus::Admitted).await;
    assert_eq!(shop.count("select count(*) from waves where first_place = last_place").await, 3);
    assert_eq!(figures(&shop, &sale).await, [2, 3, 3, 0]);
    buy_in_turn(&shop, &sale, by_place[0].1, 1).await.unwrap();
    for &(_, buyer) in &by_place[1..4] {
        buy_in_turn(&shop, &sale, buyer, 2).await.unwrap();
    }
    assert_eq!(figures(&shop, &sale).await, [1, 4, 0, 0]);

    shop.admin(calls::act_on_sale_session(sale.session, Action::End)).await.unwrap();
    reaches(&shop, &sale, by_place[4].1, PlaceStatus::Ended).await;
    assert_eq!(code(join(&shop, 0, &sale, &shop.buyer().await).await), Code::Ended);
    let without_line = shop.sale(Plan::of(&[1])).await;
    assert_eq!(code(join(&shop, 0, &without_line, &buyers[0]).await), Code::WrongState);
}

#[tokio::test(flavor = "multi_thread")]
async fn bots_that_join_first_and_ask_a_hundred_times_as_often_win_only_by_their_places() {
    let shop = Shop::open(2).await;
    let crowd = Crowd { urls: shop.nodes.iter().map(|node| node.url()).collect(), tries: 1, connections: 16, bots: 50 };
    let play = async |entry| {
        let rehearsal = Rehearsal::create(shop.services(), 40, 500, entry).await.unwrap();
        shop.refresh_nodes().await;
        let report = rush::run(shop.services(), &rehearsal, &crowd, ProgressBar::hidden()).await.unwrap();
        assert!(report.ok, "{report}");
        (rehearsal, report.bots.unwrap())
    };
    // Nine in ten are expected.
    assert!(play(EntryMode::Open).await.1.bot_win_share > 0.3);

    let (rehearsal, bots) = play(EntryMode::Queue).await;
    let mut well_placed = 0;
    for &bot in &rehearsal.buyers[..50] {
        let call = calls::my_place(rehearsal.listing).bearer(&rehearsal.token(shop.services(), bot));
        let place = eventually("the draw is known", async || {
            shop.node(0).send(call.clone()).await.ok().filter(|place| place.place.is_some())
        })
        .await;
        assert!(place.number <= 50);
        well_placed += usize::from(place.place <= Some(40));
    }
    assert_eq!(bots.bot_wins, well_placed);
}
