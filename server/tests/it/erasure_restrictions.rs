//! An erased account gets no order, and an erasure lifts neither a ban nor a limit.

use doorbuster::{
    gate::epochs,
    infra::settings::{Settings, Sources},
    model::claim::Marker,
    workflows::tidying,
};
use doorbuster_api::{
    calls, catalog::Action, ids::SkuId, integration::CustomerId, keys::Scope, orders::OrderStatus, problem::Code,
};

use crate::{
    concurrent_account_changes::{lock_accounts, wait_until_sessions_blocked},
    harness::{Answer, Buyer, Plan, Shop, code, eventually, integration::customer},
};

const HASH_COUNT: &str = "select count(customer_hash) from restricted_accounts";

async fn sign_in_customer(shop: &Shop, key: &str, customer_id: &str) -> Answer<Buyer> {
    shop.node(0).send(calls::customer_tokens(&customer(customer_id)).api_key(key)).await.map(Buyer::from)
}

async fn erase_customer(shop: &Shop, key: &str, customer_id: &str) {
    let call = calls::erase_customer(&CustomerId { customer_id: customer_id.into() }).api_key(key);
    assert!(shop.node(0).send(call).await.unwrap().buyer_id.is_some());
}

/// Erases the customer, and returns their next account.
async fn recreate_customer(shop: &Shop, key: &str, customer_id: &str) -> Buyer {
    erase_customer(shop, key, customer_id).await;
    sign_in_customer(shop, key, customer_id).await.unwrap()
}

async fn buy_and_pay(shop: &Shop, buyer: &Buyer, sku: SkuId, quantity: i64) {
    shop.pay(&shop.node(0).buy(buyer, sku, quantity).await.unwrap(), None).await;
}

/// Also waits until the units of the rejected reservation are back in the stock cache.
async fn assert_purchase_rejected(shop: &Shop, buyer: &Buyer, sku: SkuId, quantity: i64, expected: Code) {
    assert_eq!(code(shop.node(0).buy(buyer, sku, quantity).await), expected);
    shop.settle().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_erased_buyer_gets_no_order_and_the_unit_returns_once_without_a_rebuild() {
    let shop = Shop::open(2).await;
    let sale = shop.sale(Plan::of(&[1])).await;
    // This token has no device, so no node learns of its sign-out.
    let buyer = shop.buyer().await;
    shop.settle().await;
    let epoch = shop.epoch(&sale).await;
    shop.admin(calls::erase_buyer(buyer.id)).await.unwrap();
    // The retry publishes the same reservation again.
    for _ in 0..2 {
        assert_eq!(code(shop.node(1).send(buyer.wants(sale.sku, 1, "key")).await), Code::Unauthorized);
        shop.assert_audit_is_clean().await;
    }
    assert_eq!(shop.count("select count(*) from orders").await, 0);
    let order_id = shop.services().order_ids.sign(sale.listing, epoch, 1, buyer.id);
    assert_eq!(shop.node(1).status(&buyer, order_id).await, OrderStatus::Failed);

    shop.settle().await;
    shop.order(sale.sku).await;
    assert_eq!(code(shop.node(1).buy(&shop.buyer().await, sale.sku, 1).await), Code::SoldOut);
    let marker = Marker { listing: sale.listing, epoch, claims: 2 };
    assert_eq!(epochs::reconcile(&shop.ledger, &[marker]).await.unwrap(), []);
    shop.assert_audit_is_clean().await;
    assert_eq!(shop.epoch(&sale).await, epoch);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_erasure_does_not_overtake_an_uncommitted_order() {
    let shop = Shop::open(1).await;
    let sale = shop.sale(Plan::of(&[1])).await;
    let buyer = shop.buyer().await;
    // The consumer passes its checks, and then waits for this lock in its insert.
    let mut lock = shop.ledger.begin().await.unwrap();
    sqlx::query("select from skus for no key update").execute(&mut *lock).await.unwrap();
    let erase = async {
        wait_until_sessions_blocked(&shop, 1).await;
        let response = shop.node(0).once(calls::erase_buyer(buyer.id).bearer(&shop.admin_token)).await;
        lock.rollback().await.unwrap();
        response
    };
    let (order, erasure) = tokio::join!(shop.node(0).buy(&buyer, sale.sku, 1), erase);
    assert_eq!(order.unwrap().status, OrderStatus::Unpaid);
    assert_eq!(code(erasure), Code::Unavailable);
    assert_eq!(code(shop.admin(calls::erase_buyer(buyer.id)).await), Code::WrongState);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_order_stored_during_an_erasure_fails_the_erasure() {
    let shop = Shop::open(1).await;
    let sale = shop.sale(Plan::of(&[1])).await;
    let buyer = shop.buyer().await;
    // The erasure finds no order, and then waits for this lock.
    let lock = lock_accounts(&shop, &[buyer.id]).await;
    let buy = async {
        wait_until_sessions_blocked(&shop, 1).await;
        shop.node(0).buy(&buyer, sale.sku, 1).await.unwrap();
        lock.rollback().await.unwrap();
    };
    let (erasure, ()) = tokio::join!(shop.admin(calls::erase_buyer(buyer.id)), buy);
    assert_eq!(code(erasure), Code::WrongState);
}

#[tokio::test(flavor = "multi_thread")]
async fn purchase_limits_outlast_erasures_until_the_sale_ends() {
    let shop = Shop::open(1).await;
    let key = shop.service(Scope::Customers).await.0;
    let sale = shop.sale(Plan { limit: 3, sku_limit: Some(2), ..Plan::of(&[9, 9]) }).await;
    let first = sign_in_customer(&shop, &key, "mei").await.unwrap();
    buy_and_pay(&shop, &first, sale.skus[0], 1).await;
    let epoch = shop.epoch(&sale).await;

    erase_customer(&shop, &key, "mei").await;
    shop.admin(calls::erase_buyer(first.id)).await.expect("a repeat counts nothing twice");
    tidying::run(shop.services()).await.unwrap();
    let second = sign_in_customer(&shop, &key, "mei").await.unwrap();
    assert_eq!(shop.count(HASH_COUNT).await, 0);
    assert_eq!(shop.node(0).send(calls::my_orders().bearer(&second.token)).await.unwrap().items, []);
    assert_purchase_rejected(&shop, &second, sale.skus[0], 2, Code::LimitReached).await;
    buy_and_pay(&shop, &second, sale.skus[0], 1).await;

    let third = recreate_customer(&shop, &key, "mei").await;
    tidying::run(shop.services()).await.unwrap();
    assert_purchase_rejected(&shop, &third, sale.skus[1], 2, Code::LimitReached).await;
    buy_and_pay(&shop, &third, sale.skus[1], 1).await;
    assert_purchase_rejected(&shop, &third, sale.skus[1], 1, Code::LimitReached).await;
    shop.assert_audit_is_clean().await;
    assert_eq!(shop.epoch(&sale).await, epoch);

    erase_customer(&shop, &key, "mei").await;
    assert_eq!(shop.count(HASH_COUNT).await, 1);
    shop.admin(calls::act_on_sale_session(sale.session, Action::End)).await.unwrap();
    let is_retired = async || (shop.count("select count(*) from listings where retired").await == 1).then_some(());
    eventually("the listing is retired", is_retired).await;
    tidying::run(shop.services()).await.unwrap();
    for query in [HASH_COUNT, "select count(*) from carried_usage", "select count(*) from rejected_reservations"] {
        assert_eq!(shop.count(query).await, 0, "{query}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn expired_orders_count_after_an_erasure() {
    let shop = Shop::with(1, &[("max_expiries", "2")]).await;
    let key = shop.service(Scope::Customers).await.0;
    let sale = shop.sale(Plan::of(&[9])).await;
    let first = sign_in_customer(&shop, &key, "mei").await.unwrap();
    shop.expire(&first, shop.node(0).buy(&first, sale.sku, 1).await.unwrap().id).await;
    let second = recreate_customer(&shop, &key, "mei").await;
    shop.expire(&second, shop.node(0).buy(&second, sale.sku, 1).await.unwrap().id).await;
    assert_purchase_rejected(&shop, &second, sale.sku, 1, Code::TooManyExpiries).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ban_applies_to_the_next_account_before_any_node_has_loaded_it() {
    let shop = Shop::open(1).await;
    let key = shop.service(Scope::Customers).await.0;
    let sale = shop.sale(Plan::of(&[9])).await;
    sign_in_customer(&shop, &key, "mei").await.unwrap();
    shop.ban("customer:mei", None).await;
    // A node reads this table before it loads a new ban.
    let mut lock = shop.ledger.begin().await.unwrap();
    sqlx::query("lock table rules").execute(&mut *lock).await.unwrap();
    let buyer = recreate_customer(&shop, &key, "mei").await;
    assert_eq!(code(shop.node(0).buy(&buyer, sale.sku, 1).await), Code::Banned);
    lock.rollback().await.unwrap();

    shop.admin(calls::lift_ban(shop.bans().await[0].id)).await.unwrap();
    shop.settle().await;
    shop.node(0).buy(&buyer, sale.sku, 1).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hash_is_kept_only_for_a_restriction_and_outlasts_the_secret_and_the_deployment_name() {
    let mut shop = Shop::open(1).await;
    let key = shop.service(Scope::Customers).await.0;
    for customer_id in ["banned", "pardoned", "unrestricted"] {
        sign_in_customer(&shop, &key, customer_id).await.unwrap();
    }
    shop.admin(calls::disable_buyer(sign_in_customer(&shop, &key, "disabled").await.unwrap().id)).await.unwrap();
    shop.ban("customer:banned", None).await;
    shop.ban("customer:pardoned", None).await;
    for customer_id in ["banned", "pardoned", "unrestricted", "disabled"] {
        erase_customer(&shop, &key, customer_id).await;
    }
    assert_eq!(shop.count(HASH_COUNT).await, 3);
    shop.admin(calls::lift_ban(shop.bans().await[0].id)).await.unwrap();
    tidying::run(shop.services()).await.unwrap();
    assert_eq!(shop.count(HASH_COUNT).await, 2);

    shop.stop_node(0).await;
    sqlx::query("update deployment set name = default").execute(&shop.ledger).await.unwrap();
    let mut overrides = shop.addresses.settings("another secret that is long enough too");
    overrides.push(("listen", "127.0.0.1:0".into()));
    shop.add_node_with(Settings::load(Sources { overrides, ..Sources::default() }).unwrap()).await;
    assert_eq!(sign_in_customer(&shop, &key, "disabled").await.err().unwrap().code, Code::AccountDisabled);
    for (customer_id, expected) in [("banned", Some(Code::Banned)), ("pardoned", None), ("unrestricted", None)] {
        let buyer = sign_in_customer(&shop, &key, customer_id).await.unwrap();
        shop.refresh_nodes().await;
        let response = shop.node(0).send(calls::my_orders().bearer(&buyer.token)).await;
        assert_eq!(response.err().map(|problem| problem.code), expected, "{customer_id}");
    }
    assert_eq!(shop.count(HASH_COUNT).await, 0);
}
