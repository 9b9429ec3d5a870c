//! The checker's findings about failovers, restores and clones.

use super::{
    at, breaches, buy, create_valid_run, create_webhook_request, find_violations, order, read, refused, told, with,
};
use crate::{
    check::{
        Breach::{self, *},
        Ledger, LossyFailover,
        ledger::{Order, Payment},
    },
    history::{Answer, Ask, CloneHistory, Exchange, History, OrderEvent, Restore, Sighting},
};

const PROMOTED_AT: i64 = 1_000;
const CONFIRMED_AT: i64 = 5_000;

fn create_restore(deployment_name: &str, renamed_at: i64) -> Restore {
    Restore {
        deployment_name: deployment_name.into(),
        renamed_at,
        reported_at: Some(renamed_at + 100),
        confirmation_sent_at: Some(CONFIRMED_AT),
        is_confirmed: true,
    }
}

fn create_order_event(order: &str, kind: &str, at: i64) -> OrderEvent {
    OrderEvent { order: order.into(), kind: kind.into(), at }
}

fn use_token(timestamp: i64, signed_up_at: i64, response: Answer) -> Exchange {
    at(timestamp, Ask::UseToken { username: "ann".into(), signed_up_at, is_refresh_token: false }, response)
}

fn create_account_response(username: &str) -> Answer {
    Answer::Account { username: username.into() }
}

/// The promotion loses order `b` and the payment of order `a`. The payment is reported again, and after the
/// confirmation order `d` takes the unit of `b`.
fn check_failover(modify: impl FnOnce(&mut History, &mut LossyFailover, &mut Ledger)) -> Vec<Breach> {
    let (mut history, old_primary) = create_valid_run();
    let new_primary = Ledger { orders: vec![order("a", 1, "unpaid", 1)], payments: Vec::new(), ..old_primary.clone() };
    let mut database = old_primary.clone();
    database.orders[1] = order("d", 4, "unpaid", 60);
    database.order_events.push(create_order_event("d", "created", 6_005));
    let repeated_payment = Exchange { during: 2_000..2_010, ..history.exchanges[3].clone() };
    history.exchanges.extend([
        at(1_050, read("a"), refused(401, "unauthorized")),
        at(1_500, Ask::SignUp { username: "bob".into() }, create_account_response("bob")),
        repeated_payment,
        at(3_000, buy(5, "key-e"), refused(409, "paused")),
        at(6_000, buy(4, "key-d"), told("d", "unpaid")),
        at(7_000, read("b"), told("b", "failed")),
    ]);
    history.restores.push(create_restore("second", 1_100));
    let mut failover = LossyFailover { promoted_at: PROMOTED_AT, old_primary, new_primary };
    modify(&mut history, &mut failover, &mut database);
    find_violations(&history, &[failover], &database)
}

fn check_failover_with(exchange: Exchange) -> Vec<Breach> {
    check_failover(|history, _, _| history.exchanges.push(exchange))
}

fn check_clone(modify: impl FnOnce(&mut CloneHistory)) -> Vec<Breach> {
    let exchanges =
        vec![at(600, buy(4, "key-d"), refused(409, "paused")), use_token(700, 0, refused(401, "unauthorized"))];
    let mut clone = CloneHistory { is_restore_reported: true, exchanges, ..CloneHistory::default() };
    modify(&mut clone);
    breaches(|history, database| {
        history.clones.push(clone);
        database.order_events.push(create_order_event("b", "created", 205));
    })
}

#[test]
fn a_detected_failover_and_an_isolated_clone_pass() {
    assert_eq!(check_failover(|_, _, _| {}), []);
    assert_eq!(check_clone(|_| {}), []);
}

#[test]
fn a_token_that_opens_another_account_is_found() {
    let other_account = || use_token(7_000, 0, create_account_response("bob"));
    assert_eq!(with(use_token(600, 0, create_account_response("ann"))), []);
    assert_eq!(with(other_account()), [TokenOpenedAnotherAccount]);
    assert_eq!(check_failover_with(other_account()), [TokenOpenedAnotherAccount]);
    assert_eq!(check_clone(|clone| clone.exchanges.push(other_account())), [TokenOpenedAnotherAccount]);
}

#[test]
fn only_a_restore_invalidates_tokens() {
    let unauthorized = || refused(401, "unauthorized");
    assert_eq!(with(use_token(600, 0, unauthorized())), [WrongAnswer]);
    assert_eq!(check_failover_with(use_token(7_000, 0, unauthorized())), []);
    assert_eq!(check_failover_with(use_token(600, 0, unauthorized())), [WrongAnswer]);
    assert_eq!(check_failover_with(use_token(7_000, 1_500, unauthorized())), [WrongAnswer]);
    assert_eq!(check_failover_with(at(7_000, read("a"), unauthorized())), [WrongAnswer]);
}

#[test]
fn a_reused_event_id_is_found_even_if_its_first_event_was_lost() {
    let deliver_with_id = |second_id| {
        check_failover(|history, failover, database| {
            let lost = create_webhook_request("evt_1", "order.created", "b", 300);
            let second = create_webhook_request(second_id, "order.created", "d", 6_100);
            failover.old_primary.event_ids.push(lost.event_id.clone());
            failover.old_primary.happenings.push(lost.event.clone());
            database.happenings.push(second.event.clone());
            history.webhook_requests = vec![lost, second];
        })
    };
    assert_eq!(deliver_with_id("evt_2"), []);
    assert_eq!(deliver_with_id("evt_1"), [EventIdReused]);
}

#[test]
fn a_sale_or_an_expiry_before_the_confirmation_is_found() {
    for kind in ["created", "expired"] {
        let event = create_order_event("d", kind, CONFIRMED_AT - 1);
        assert_eq!(check_failover(|_, _, database| database.order_events.push(event)), [ActiveWhileUnconfirmed]);
    }
}

#[test]
fn a_webhook_before_the_confirmation_is_found_unless_it_was_in_flight() {
    let deliver_at = |received_at, is_in_old_primary: bool| {
        check_failover(|history, failover, database| {
            let request = create_webhook_request("evt_1", "order.created", "a", received_at);
            failover.old_primary.event_ids.extend(is_in_old_primary.then(|| request.event_id.clone()));
            failover.new_primary.event_ids = failover.old_primary.event_ids.clone();
            database.happenings.push(request.event.clone());
            history.webhook_requests.push(request);
        })
    };
    assert_eq!(deliver_at(PROMOTED_AT + 10, true), []);
    assert_eq!(deliver_at(PROMOTED_AT + 10, false), [ActiveWhileUnconfirmed]);
    assert_eq!(deliver_at(CONFIRMED_AT - 1, true), [ActiveWhileUnconfirmed]);
    assert_eq!(deliver_at(CONFIRMED_AT, true), []);
}

#[test]
fn a_restore_without_a_loss_is_found() {
    assert_eq!(breaches(|history, _| history.restores.push(create_restore("second", 600))), [NeedlessRestore]);
    assert_eq!(
        check_failover(|history, _, _| history.restores.push(create_restore("third", 1_300))),
        [NeedlessRestore]
    );
}

#[test]
fn an_undetected_loss_is_found() {
    assert_eq!(check_failover(|history, _, _| history.restores.clear()), [WrongAnswer, LostCommitUndetected]);
    assert_eq!(check_failover(|history, _, _| history.restores[0].reported_at = None), [LostCommitUndetected]);
}

#[test]
fn a_failover_exempts_only_commits_that_were_provably_lost() {
    // The new primary had order `b`, so the final database must have it.
    assert_eq!(
        check_failover(|_, failover, _| failover.new_primary.orders.push(order("b", 2, "unpaid", 2))),
        [WinLost]
    );
    // The old primary never had order `x`.
    assert_eq!(check_failover_with(at(600, buy(6, "key-x"), told("x", "unpaid"))), [WinLost]);
    // Order `b` was acknowledged after the promotion.
    assert_eq!(check_failover_with(at(1_020, read("b"), told("b", "unpaid"))), [WinLost]);
    assert_eq!(check_failover(|history, _, _| drop(history.exchanges.pop())), [QueuedForEver]);
    assert_eq!(check_failover(|_, _, database| database.payments.clear()), [PaymentDropped, WrongBooks]);
}

#[test]
fn lost_commits_are_checked_against_the_old_primary() {
    let oversell = |history: &mut History, failover: &mut LossyFailover, _: &mut Ledger| {
        history.exchanges[4] = at(500, buy(3, "key-c"), refused(503, "outcome_unknown"));
        failover.old_primary.orders.push(Order { returned: Some(6), ..order("c", 3, "cancelled", 5) });
    };
    assert_eq!(check_failover(oversell), [Oversold]);
    let second_payment = Payment { transaction: "u".into(), order: "a".into(), amount: 50, state: "applied".into() };
    assert_eq!(check_failover(|_, failover, _| failover.old_primary.payments.push(second_payment)), [PaymentDropped]);
}

#[test]
fn a_restock_may_be_missing_only_if_it_was_lost() {
    let restock = |new_primary_stock| {
        check_failover(|history, failover, _| {
            history.exchanges.push(at(600, Ask::Restock { sku: 1, units: 3 }, Answer::Done));
            failover.old_primary.skus[0].stock = 5;
            failover.new_primary.skus[0].stock = new_primary_stock;
        })
    };
    assert_eq!(restock(2), []);
    assert_eq!(restock(5), [WrongBooks]);
}

#[test]
fn a_ticket_may_change_only_if_it_was_lost() {
    let rejoin = |surviving_holders: Vec<i64>| {
        check_failover(|history, failover, _| {
            let create_observation = |(ticket, requested_at): (Option<&str>, i64)| Sighting {
                buyer: 9,
                receipt: ticket.map(|ticket| (ticket.into(), 1, "commitment".into())),
                place: None,
                requested_at,
            };
            history.line.sightings =
                [(Some("old"), 100), (None, 2_000), (Some("new"), 6_000)].map(create_observation).into();
            failover.old_primary.line.ticket_holders = vec![9];
            failover.new_primary.line.ticket_holders = surviving_holders;
        })
    };
    assert_eq!(rejoin(Vec::new()), []);
    assert_eq!(rejoin(vec![9]), [PlaceLost]);
}

#[test]
fn a_late_first_sign_up_is_found() {
    assert_eq!(check_failover(|history, _, _| history.exchanges[6].during = 11_000..11_010), [SlowToSignIn]);
}

#[test]
fn a_clone_that_is_not_isolated_is_found() {
    assert_eq!(check_clone(|clone| clone.is_restore_reported = false), [CloneUndetected]);
    let store_event = |order, kind| check_clone(|clone| clone.order_events.push(create_order_event(order, kind, 600)));
    assert_eq!(store_event("x", "created"), [ActiveWhileUnconfirmed, OrderOnlyInClone]);
    assert_eq!(store_event("b", "expired"), [ActiveWhileUnconfirmed]);
    assert_eq!(check_clone(|clone| clone.exchanges[0].answer = told("d", "queued")), [ActiveWhileUnconfirmed]);
    let request = create_webhook_request("evt_1", "order.created", "a", 600);
    assert_eq!(check_clone(|clone| clone.webhook_requests.push(request)), [ActiveWhileUnconfirmed]);
}
