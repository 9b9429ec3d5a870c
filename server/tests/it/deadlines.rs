//! Holding, releasing and extending payment deadlines.

use chrono::{TimeDelta, Utc};
use doorbuster::{orders::postponements::Postponement, workflows::settling};
use doorbuster_api::{calls, deadlines::DeadlineExtension, ids::SaleSessionId, orders::OrderStatus, problem::Code};

use crate::harness::{Plan, Shop, code, eventually};

#[tokio::test(flavor = "multi_thread")]
async fn held_time_does_not_count_against_a_buyer() {
    let shop = Shop::open(1).await;
    let (sale, other) = (shop.sale(Plan::of(&[5])).await, shop.sale(Plan::of(&[5])).await);
    let (early, early_order) = shop.order(sale.sku).await;
    let held_at = shop.admin(calls::hold_deadlines(sale.session)).await.unwrap().held_at.unwrap();
    assert_eq!(shop.admin(calls::hold_deadlines(sale.session)).await.unwrap().held_at, Some(held_at));
    let (late, late_order) = shop.order(sale.sku).await;

    // The hold began three hours ago, when the early order had 5 minutes left. The late one came an hour later.
    let query = "with held as (update sale_sessions set deadlines_held_at = deadlines_held_at - interval '3 hours')
                 update orders set (created_at, pay_by) = (
                     select created_at - ago, pay_by - ago
                     from make_interval(mins => case seq when 1 then 190 else 120 end) ago)";
    sqlx::query(query).execute(&shop.ledger).await.unwrap();
    let (elsewhere, unheld) = shop.order(other.sku).await;
    shop.expire(&elsewhere, unheld.id).await;

    let assert_time_left = async |held: Option<bool>| {
        for (buyer, id, minutes) in [(&early, early_order.id, 5), (&late, late_order.id, 15)] {
            let listed = shop.node(0).send(calls::my_orders().bearer(&buyer.token)).await.unwrap().items.remove(0);
            for order in [shop.node(0).send(calls::my_order(id).bearer(&buyer.token)).await.unwrap(), listed] {
                assert_eq!((order.status, order.deadline_held), (OrderStatus::Unpaid, held));
                let off_by = order.pay_by.unwrap() - Utc::now() - TimeDelta::minutes(minutes);
                assert!(off_by.abs() < TimeDelta::minutes(2), "{order:?}");
            }
        }
    };
    assert_time_left(Some(true)).await;
    assert_eq!(shop.admin(calls::release_deadlines(sale.session)).await.unwrap().moved, 2);
    assert_eq!(shop.admin(calls::release_deadlines(sale.session)).await.unwrap().moved, 0);
    assert_time_left(None).await;
    shop.expire(&early, early_order.id).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_extension_moves_the_unpaid_orders_of_one_sale_session() {
    let shop = Shop::open(1).await;
    let (sale, other) = (shop.sale(Plan::of(&[5])).await, shop.sale(Plan::of(&[5])).await);
    let orders = [shop.order(sale.sku).await.1, shop.order(sale.sku).await.1, shop.order(other.sku).await.1];
    shop.admin(calls::cancel_order(orders[1].id)).await.unwrap();
    let extend = |session, seconds| shop.admin(calls::extend_deadlines(session, &DeadlineExtension { seconds }));

    assert_eq!(extend(sale.session, 600).await.unwrap().moved, 1);
    for (before, minutes) in orders.iter().zip([10, 0, 0]) {
        let after = shop.admin(calls::order_history(before.id)).await.unwrap().order;
        assert_eq!(after.pay_by.unwrap() - before.pay_by.unwrap(), TimeDelta::minutes(minutes));
    }
    for seconds in [0, -60, 86_401] {
        assert_eq!(extend(sale.session, seconds).await.unwrap_err().field.as_deref(), Some("seconds"));
    }
    assert_eq!(code(extend(SaleSessionId(999), 60).await), Code::NotFound);
    assert_eq!(code(extend(shop.draft(&Plan::of(&[1])).await.session, 60).await), Code::WrongState);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_abandoned_extension_reaches_each_order_once_and_none_expires_meanwhile() {
    let shop = Shop::open(1).await;
    let sale = shop.sale(Plan::of(&[5])).await;
    shop.order(sale.sku).await;
    // Like a node that dies after the grant, with orders for three steps, in two epochs, all overdue.
    let mut transaction = shop.ledger.begin().await.unwrap();
    let copies = "insert into orders (listing_id, epoch, seq, tag, buyer_id, sku_id, unit_price, created_at, pay_by,
                                      quantity, request_key, currency, title, sku_code)
                  select listing_id, n % 2, n / 2 + 2, n, -n, sku_id, unit_price, created_at, pay_by,
                         quantity, request_key, currency, title, sku_code
                  from orders, generate_series(1, 4500) n";
    for query in [copies, "update orders set pay_by = created_at - interval '1 hour'"] {
        sqlx::query(query).execute(&mut *transaction).await.unwrap();
    }
    Postponement::grant(&mut transaction, sale.session, None, 7_200).await.unwrap();
    transaction.commit().await.unwrap();

    let left = async || (shop.count("select count(*) from postponements").await == 0).then_some(());
    eventually("the job finishes it", left).await;
    let moved_once = "select count(*) from orders where status = 'unpaid' and pay_by = created_at + interval '1 hour'";
    assert_eq!(shop.count(moved_once).await, 4_501);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_extension_that_fails_after_its_grant_succeeds_and_is_finished_later() {
    let shop = Shop::open(1).await;
    let sale = shop.sale(Plan::of(&[5])).await;
    let (_, before) = shop.order(sale.sku).await;
    let run = async |query| sqlx::query(query).execute(&shop.ledger).await.unwrap();
    run("alter table postponements add constraint no_step check (listing_id = 0)").await;
    let answer = shop.admin(calls::extend_deadlines(sale.session, &DeadlineExtension { seconds: 600 })).await;
    assert_eq!(answer.unwrap().moved, 0);

    run("alter table postponements drop constraint no_step").await;
    let left = async || (shop.count("select count(*) from postponements").await == 0).then_some(());
    eventually("the job finishes it", left).await;
    let after = shop.admin(calls::order_history(before.id)).await.unwrap().order;
    assert_eq!(after.pay_by.unwrap() - before.pay_by.unwrap(), TimeDelta::minutes(10));
}

#[tokio::test(flavor = "multi_thread")]
async fn downtime_is_given_back_only_up_to_a_hold() {
    let mut shop = Shop::open(1).await;
    let mut sales = Vec::new();
    for held_minutes_ago in [None, Some(20), Some(90)] {
        let sale = shop.sale(Plan::of(&[5])).await;
        shop.order(sale.sku).await;
        let hold = "update sale_sessions set deadlines_held_at = now() - make_interval(mins => $2) where id = $1";
        sqlx::query(hold).bind(sale.session).bind::<Option<i32>>(held_minutes_ago).execute(&shop.ledger).await.unwrap();
        sales.push(sale);
    }
    let services = shop.nodes[0].services.clone();
    shop.stop_node(0).await;
    let an_hour_down = "with down as (update deployment set alive_at = now() - interval '1 hour')
                        update orders set created_at = now() - interval '2 hours', pay_by = now()";
    sqlx::query(an_hour_down).execute(&shop.ledger).await.unwrap();

    settling::expire_overdue(&services).await.unwrap();
    for (sale, expected) in sales.iter().zip([60, 40, 0]) {
        let minutes =
            "select (extract(epoch from pay_by - created_at) / 60)::integer - 120 from orders where sku_id = $1";
        let given: i32 = sqlx::query_scalar(minutes).bind(sale.sku).fetch_one(&shop.ledger).await.unwrap();
        assert!((expected..expected + 2).contains(&given), "{given} minutes, not {expected}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_expiry_job_looks_at_a_deadline_again_under_the_lock() {
    for reprieve in ["update sale_sessions set deadlines_held_at = now()", "update orders set pay_by = now() + '1h'"] {
        let mut shop = Shop::open(1).await;
        let sale = shop.sale(Plan::of(&[5])).await;
        let (order, services) = (shop.order(sale.sku).await.1, shop.nodes[0].services.clone());
        shop.stop_node(0).await;
        shop.run_out_of_time(order.id).await;

        let mut locked = shop.stall_consumer(&sale).await;
        let meanwhile = async {
            let waiting = "select count(*) from pg_stat_activity
                           where datname = current_database() and wait_event_type = 'Lock'";
            eventually("the job waits for the lock", async || (shop.count(waiting).await > 0).then_some(())).await;
            sqlx::query(reprieve).execute(&mut *locked).await.unwrap();
            locked.commit().await.unwrap();
        };
        tokio::join!(settling::expire_overdue(&services), meanwhile).0.unwrap();
        assert_eq!(shop.count("select count(*) from orders where status = 'unpaid'").await, 1, "{reprieve}");
    }
}
