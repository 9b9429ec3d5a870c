//! Logins, password changes and role changes that overlap in time.

use doorbuster_api::{
    accounts::{Login, NewPassword, PasswordChange, Registration, Role, StaffChange, Tokens},
    calls::{self, Call},
    ids::AccountId,
    problem::Code,
};
use serde::de::DeserializeOwned;
use sqlx::{Postgres, Transaction};

use crate::harness::{Answer, Shop, code, eventually};

const OLD_PASSWORD: &str = "the old password";
const RESET_PASSWORD: &str = "set by an admin";

/// Holds the row locks of `ids` until the transaction is dropped.
pub async fn lock_accounts(shop: &Shop, ids: &[AccountId]) -> Transaction<'static, Postgres> {
    let mut transaction = shop.ledger.begin().await.unwrap();
    let lock = sqlx::query("select from accounts where id = any($1) for no key update").bind(ids);
    lock.execute(&mut *transaction).await.unwrap();
    transaction
}

pub async fn wait_until_sessions_blocked(shop: &Shop, session_count: i64) {
    let query = "select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
    eventually("the sessions wait for a lock", async || (shop.count(query).await >= session_count).then_some(())).await;
}

async fn register_buyer(shop: &Shop) -> Tokens {
    let registration = Registration { username: "mei".into(), password: OLD_PASSWORD.into(), ..Default::default() };
    shop.node(0).send(calls::register(&registration)).await.unwrap()
}

/// Sends `call` so that it verifies the old password before a reset commits, and writes after that commit.
async fn send_during_reset<T: DeserializeOwned + Clone>(shop: &Shop, account: AccountId, call: Call<T>) -> Answer<T> {
    let lock = lock_accounts(shop, &[account]).await;
    let reset = shop.admin(calls::reset_password(account, &NewPassword { password: RESET_PASSWORD.into() }));
    let send = async {
        wait_until_sessions_blocked(shop, 1).await;
        shop.node(0).send(call).await
    };
    let unlock = async {
        wait_until_sessions_blocked(shop, 2).await;
        lock.rollback().await.unwrap();
    };
    let (reset, response, ()) = tokio::join!(reset, send, unlock);
    reset.unwrap();
    response
}

#[tokio::test(flavor = "multi_thread")]
async fn a_login_in_flight_during_a_password_reset_is_rejected() {
    let shop = Shop::open(1).await;
    let account = register_buyer(&shop).await.account.id;
    let response = send_during_reset(&shop, account, calls::login(&Login::new("mei", OLD_PASSWORD))).await;
    assert_eq!(code(response), Code::BadCredentials);
    assert_eq!(shop.count("select count(*) from devices where signed_out_at is null").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_password_change_in_flight_does_not_overwrite_a_reset() {
    let shop = Shop::open(1).await;
    let tokens = register_buyer(&shop).await;
    let change =
        PasswordChange { current_password: OLD_PASSWORD.into(), password: "set by a thief".into(), solution: None };
    let call = calls::change_password(&change).bearer(&tokens.access_token);
    let problem = send_during_reset(&shop, tokens.account.id, call).await.unwrap_err();
    assert_eq!(problem.field.as_deref(), Some("current_password"));
    shop.node(0).send(calls::login(&Login::new("mei", RESET_PASSWORD))).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn of_two_admins_who_demote_or_disable_each_other_one_is_rejected() {
    let shop = Shop::open(1).await;
    let demotion = StaffChange { role: Some(Role::Viewer), disabled: None };
    let disabling = StaffChange { role: None, disabled: Some(true) };
    for (index, changes) in
        [[&demotion, &demotion], [&disabling, &disabling], [&demotion, &disabling]].iter().enumerate()
    {
        let first = shop.account(&format!("first{index}"), Role::Admin).await;
        let second = shop.account(&format!("second{index}"), Role::Admin).await;
        let lock = lock_accounts(&shop, &[first.id, second.id]).await;
        let (by_first, by_second, ()) = tokio::join!(
            shop.node(0).send(calls::change_staff(second.id, changes[0]).bearer(&first.token)),
            shop.node(0).send(calls::change_staff(first.id, changes[1]).bearer(&second.token)),
            async {
                wait_until_sessions_blocked(&shop, 2).await;
                lock.rollback().await.unwrap();
            }
        );
        let rejections =
            Vec::from_iter([by_first, by_second].into_iter().filter_map(|result| Some(result.err()?.code)));
        assert_eq!(rejections, [Code::Forbidden], "{changes:?}");
    }
    let query = "select count(*) from accounts where role = 'admin' and disabled_at is null and username <> 'boss'";
    assert_eq!(shop.count(query).await, 3);
}
