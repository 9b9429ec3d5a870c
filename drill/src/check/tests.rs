//! The checker, given a sound history with one thing wrong at a time.

mod replication;

use std::collections::BTreeSet;

use super::{
    Breach::{self, *},
    Ledger, LossyFailover,
    ledger::{Order, Payment, Sku},
    pace, promises,
};
use crate::history::{
    Answer, Ask, Exchange, Happening, History, LineHistory, LineOrder, Offer, Sighting, Strike, WebhookRequest, Wish,
};

fn told(id: &str, status: &str) -> Answer {
    Answer::Order { id: id.into(), status: status.into() }
}

fn refused(status: u16, code: &str) -> Answer {
    Answer::Refused { status, code: code.into(), available: None }
}

fn at(moment: i64, ask: Ask, answer: Answer) -> Exchange {
    Exchange { node: 0, during: moment..moment + 10, ask, answer }
}

fn buy(buyer: i64, key: &str) -> Ask {
    Ask::Buy(Wish { buyer, listing: 1, sku: 1, quantity: 1, key: key.into(), is_new: true })
}

fn read(order: &str) -> Ask {
    Ask::Read { order: order.into() }
}

fn order(id: &str, buyer: i64, status: &str, taken: i64) -> Order {
    let (id, status, key) = (id.to_owned(), status.to_owned(), Some(format!("key-{id}")));
    let (created, is_overdue, returned) = (taken * 100 + 5, false, None);
    Order { id, buyer, listing: 1, sku: 1, quantity: 1, total: 50, status, key, created, is_overdue, taken, returned }
}

/// Two units: one is paid for, the other was queued first, and a third buyer is too late.
fn create_valid_run() -> (History, Ledger) {
    let pay = Ask::Pay { order: "a".into(), transaction: "t".into(), amount: 50 };
    let history = History {
        nodes: 1,
        offers: vec![Offer { listing: 1, sku: 1, stock: 2, listing_limit: 1, sku_limit: 1 }],
        strikes: vec![Strike {
            fault: "any".into(),
            may_lose_redis_data: false,
            may_lose_commits: false,
            during: 0..50,
        }],
        exchanges: vec![
            at(100, buy(1, "key-a"), told("a", "unpaid")),
            at(200, buy(2, "key-b"), told("b", "queued")),
            at(300, read("b"), told("b", "unpaid")),
            at(400, pay, Answer::Payment { state: "applied".into() }),
            at(500, buy(3, "key-c"), refused(409, "sold_out")),
        ],
        line: LineHistory { stock: 1, came_to_rest: true, ..LineHistory::default() },
        ..History::default()
    };
    let ledger = Ledger {
        skus: vec![Sku { id: 1, stock: 2, unpaid: 1, sold: 1 }],
        orders: vec![order("a", 1, "paid", 1), order("b", 2, "unpaid", 2)],
        payments: vec![Payment { transaction: "t".into(), order: "a".into(), amount: 50, state: "applied".into() }],
        rebuilds: 1,
        ..Ledger::default()
    };
    (history, ledger)
}

fn breaches(spoil: impl FnOnce(&mut History, &mut Ledger)) -> Vec<Breach> {
    let (mut history, mut ledger) = create_valid_run();
    spoil(&mut history, &mut ledger);
    find_violations(&history, &[], &ledger)
}

fn create_webhook_request(event_id: &str, kind: &str, order: &str, received_at: i64) -> WebhookRequest {
    WebhookRequest {
        event_id: event_id.into(),
        event: Happening { kind: kind.into(), about: order.into() },
        received_at,
    }
}

fn find_violations(history: &History, failovers: &[LossyFailover], ledger: &Ledger) -> Vec<Breach> {
    let found = promises(history, failovers, ledger).into_iter().chain(pace::check(history, failovers, ledger).1);
    Vec::from_iter(BTreeSet::from_iter(found.map(|finding| finding.breach)))
}

fn with(exchange: Exchange) -> Vec<Breach> {
    breaches(|history, _| history.exchanges.push(exchange))
}

#[test]
fn a_sound_history_passes() {
    assert_eq!(breaches(|_, _| {}), []);
    assert_eq!(with(at(600, buy(1, "key-a"), refused(503, "unavailable"))), []);
}

#[test]
fn an_excess_is_found_even_if_it_was_cancelled_later() {
    let third = |buyer| {
        breaches(|history, ledger| {
            history.exchanges[4] = at(500, buy(buyer, "key-c"), told("c", "unpaid"));
            ledger.orders.push(Order { returned: Some(6), ..order("c", buyer, "cancelled", 5) });
        })
    };
    assert_eq!(third(3), [Oversold]);
    assert_eq!(third(1), [Oversold, OverLimit]);
}

#[test]
fn stock_must_match_the_restocks() {
    let restock = |answer| with(at(600, Ask::Restock { sku: 1, units: 3 }, answer));
    assert_eq!(restock(Answer::Done), [WrongBooks]);
    assert_eq!(restock(refused(503, "unavailable")), []);
    assert_eq!(breaches(|_, ledger| ledger.skus[0].sold = 0), [WrongBooks]);
}

#[test]
fn units_that_nobody_can_buy_are_stranded() {
    assert_eq!(breaches(|history, ledger| (history.offers[0].stock, ledger.skus[0].stock) = (3, 3)), [Stranded]);
    assert_eq!(breaches(|_, ledger| ledger.orders[1].is_overdue = true), [Stranded]);
}

#[test]
fn what_a_buyer_was_told_must_be_true() {
    assert_eq!(with(at(600, buy(4, "key-d"), told("d", "unpaid"))), [WinLost]);
    assert_eq!(with(at(600, read("a"), told("a", "queued"))), [WinLost]);
    assert_eq!(with(at(250, read("b"), told("b", "failed"))), [FailedButStored]);
    assert_eq!(with(at(600, Ask::Cancel { order: "b".into() }, told("b", "cancelled"))), [WrongBooks]);
    assert_eq!(with(at(600, buy(4, "key-d"), told("d", "queued"))), [QueuedForEver]);
    assert_eq!(with(at(600, read("a"), refused(500, "internal"))), [WrongAnswer]);
}

#[test]
fn a_key_finds_its_one_order() {
    assert_eq!(with(at(600, buy(1, "key-a"), refused(409, "sold_out"))), [UnsafeRetry]);
    assert_eq!(with(at(600, buy(1, "key-a"), told("b", "unpaid"))), [UnsafeRetry]);
    assert_eq!(breaches(|_, ledger| ledger.orders[1].key = None), [UnsafeRetry, WrongBooks]);
    let twice = |_: &mut History, ledger: &mut Ledger| {
        ledger.orders.push(Order { id: "z".into(), returned: Some(0), ..order("a", 1, "cancelled", -1) });
    };
    assert_eq!(breaches(twice), [UnsafeRetry]);
}

#[test]
fn money_must_be_accounted_for() {
    assert_eq!(breaches(|_, ledger| ledger.payments.clear()), [PaymentDropped, WrongBooks]);
    let second = |order: &str, state: &str| {
        breaches(|history, ledger| {
            let (order, transaction, state) = (order.to_owned(), "u".to_owned(), state.to_owned());
            let pay = Ask::Pay { order: order.clone(), transaction: transaction.clone(), amount: 50 };
            history.exchanges.push(at(600, pay, Answer::Payment { state: state.clone() }));
            ledger.payments.push(Payment { transaction, order, amount: 50, state });
        })
    };
    assert_eq!(second("a", "refund_due"), []);
    assert_eq!(second("a", "applied"), [PaymentDropped]);
    assert_eq!(second("b", "applied"), [PaymentDropped]);
}

#[test]
fn the_ledger_may_refuse_a_claim_only_if_redis_lost_data() {
    let refusal = |lost| {
        breaches(|history, _| {
            history.refused_claims.push("a line of the log".into());
            history.strikes[0].may_lose_redis_data = lost;
        })
    };
    assert_eq!((refusal(false), refusal(true)), (vec![ClaimRefused], vec![]));
}

#[test]
fn slowness_is_found_unless_the_node_was_away() {
    let slow = Exchange { during: 600..3_700, ..at(600, read("a"), told("a", "paid")) };
    assert_eq!(with(slow.clone()), [SlowAnswer]);
    let away = |history: &mut History, _: &mut Ledger| {
        history.exchanges.push(slow);
        history.absences.push((0, 700..3_600));
    };
    assert_eq!(breaches(away), []);
    assert_eq!(breaches(|history, _| history.strikes[0].during = -9_000..-5_000), [SlowToResume]);
    assert_eq!(breaches(|history, _| history.strikes[0].during = 0..550), [SlowToResume]);
    assert_eq!(breaches(|history, _| history.closing = 0..10_001), [SlowToSettle]);
    assert_eq!(breaches(|_, ledger| ledger.rebuilds = 4), [RebuildStorm]);
}

#[test]
fn it_finds_an_event_that_was_lost_or_made_up() {
    let paid = || create_webhook_request("evt_1", "order.paid", "a", 450);
    let delivered_twice = |history: &mut History, ledger: &mut Ledger| {
        history.webhook_requests = vec![paid(), paid()];
        ledger.happenings.push(paid().event);
    };
    assert_eq!(breaches(delivered_twice), []);
    assert_eq!(breaches(|_, ledger| ledger.happenings.push(paid().event)), [EventLost]);
    assert_eq!(breaches(|history, _| history.webhook_requests.push(paid())), [WrongBooks]);
}

#[test]
fn it_finds_a_line_that_is_unfair() {
    let seen = |buyer, place| Sighting {
        buyer,
        receipt: Some((format!("t{buyer}"), 1, "c".into())),
        place: Some(place),
        requested_at: 0,
    };
    let told = |sightings: Vec<Sighting>| breaches(|history, _| history.line.sightings = sightings);
    assert_eq!(told(vec![seen(1, 2), seen(2, 1), seen(1, 2)]), []);
    assert_eq!(told(vec![seen(1, 2), seen(1, 3)]), [PlaceLost]);
    assert_eq!(told(vec![seen(1, 2), seen(2, 2)]), [PlaceLost]);
    assert_eq!(told(vec![seen(1, 2), Sighting { buyer: 1, receipt: None, place: None, requested_at: 0 }]), [PlaceLost]);
    assert_eq!(breaches(|_, ledger| ledger.line.admitted = 2), [OutOfTurn]);
    assert_eq!(breaches(|_, ledger| ledger.line.orders.push((1, "x".into(), "unpaid".into()))), [OutOfTurn]);
    assert_eq!(breaches(|history, _| history.line.wins.push(LineOrder { id: "x".into(), requested_at: 0 })), [WinLost]);
    assert_eq!(breaches(|history, _| history.line.came_to_rest = false), [Stranded]);
}
