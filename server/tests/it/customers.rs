//! The shop's own servers and pages: token exchange, CORS, checkout, payment and shipment.

use chrono::{TimeDelta, Utc};
use doorbuster_api::{
    accounts::{NewPassword, RefreshToken},
    calls::{self, Call},
    entry::{EntryInput, EntryMode, Invitees},
    integration::{Customer, ShopSettings},
    keys::Scope,
    orders::{Address, OrderStatus, PaymentNotice, PaymentState, RefundNotice, Shipment},
    problem::Code,
};
use futures::future::join_all;
use serde_json::json;

use crate::harness::{
    Buyer, Plan, Shop, code, eventually,
    integration::{customer, home, payment},
};

const ORIGIN: &str = "https://shop.example";

#[tokio::test(flavor = "multi_thread")]
async fn a_customer_has_one_account_with_the_standing_that_the_shop_gives() {
    let shop = Shop::open(2).await;
    let (key, sale) = (shop.service(Scope::Customers).await.0, shop.sale(Plan::of(&[5])).await);
    let trade = |node, customer: Customer| shop.node(node).send(calls::customer_tokens(&customer).api_key(&key));
    let at_once = join_all((0..8).map(|node| trade(node, customer("Mei/7")))).await;
    let mei = trade(0, customer(" Mei/7 ")).await.unwrap();
    assert!(at_once.into_iter().all(|tokens| tokens.unwrap().account.id == mei.account.id));
    assert_ne!(trade(0, customer("mei/7")).await.unwrap().account.id, mei.account.id, "case matters");
    let profile = shop.node(1).send(calls::my_profile().bearer(&mei.access_token)).await.unwrap().profile;
    assert_eq!((profile.customer_id.as_deref(), profile.sign_in_count, profile.points), (Some("Mei/7"), 9, 5));
    for bad in [customer(" "), customer(&"x".repeat(201)), Customer { level: Some(6), ..customer("Mei/7") }] {
        assert_eq!(code(trade(0, bad).await), Code::Invalid);
    }

    let terms = EntryInput {
        mode: EntryMode::Open,
        accounts_before: Some((Utc::now() - TimeDelta::days(1)).to_rfc3339()),
        min_level: Some(3),
        invited_only: None,
        version: None,
    };
    shop.admin(calls::set_entry(sale.session, &terms)).await.unwrap();
    shop.refresh_nodes().await;
    let buy = async |customer| shop.node(1).buy(&Buyer::from(trade(0, customer).await.unwrap()), sale.sku, 1).await;
    let old = Customer { customer_since: Some(Utc::now() - TimeDelta::days(400)), ..customer("old") };
    assert_eq!(code(buy(old).await), Code::NotEligible);
    assert_eq!(code(buy(Customer { level: Some(3), ..customer("new") }).await), Code::NotEligible);
    assert_eq!(trade(1, Customer { level: Some(3), ..customer("old") }).await.unwrap().account.level, 3);
    buy(customer("old")).await.unwrap();

    let namesake = trade(0, customer(&mei.account.id.to_string())).await.unwrap().account.id;
    let invite = |buyers: String| shop.admin(calls::invite(sale.session, &Invitees { buyers }));
    assert!(invite(mei.account.id.to_string()).await.unwrap_err().detail.unwrap().contains("several accounts"));
    invite(format!("customer:{}", mei.account.id)).await.unwrap();
    assert_eq!(shop.count("select account_id from invitations").await, namesake.0);
    for twin in ["mei/7", "customer:mei/7", "Customer:Mei/7"] {
        assert!(invite(twin.into()).await.unwrap_err().detail.unwrap().contains("several accounts"), "{twin}");
    }
    trade(0, customer(&format!("{}:0123abcd", mei.account.id))).await.unwrap();
    invite(format!("id:{0}\ncustomer:{0}", mei.account.id)).await.unwrap();
    assert_eq!(shop.count("select min(account_id) from invitations").await, mei.account.id.0);

    let reset = calls::reset_password(mei.account.id, &NewPassword { password: "a way around the shop".into() });
    assert_eq!(code(shop.admin(reset).await), Code::WrongState);
    let refresh = calls::refresh(&RefreshToken { refresh_token: mei.refresh_token });
    shop.node(1).send(refresh).await.unwrap();
    shop.admin(calls::disable_buyer(mei.account.id)).await.unwrap();
    assert_eq!(code(trade(1, customer("Mei/7")).await), Code::AccountDisabled);
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_shops_origins_may_call_and_only_the_buyers_routes() {
    let shop = Shop::open(2).await;
    let (sale, buyer) = (shop.sale(Plan::of(&[1])).await, shop.buyer().await);
    let origins =
        |typed: &str| calls::set_shop_settings(&ShopSettings { origins: vec![typed.into()], ..Default::default() });
    for bad in ["*", "https://*.shop.example", "null", "javascript:1"] {
        assert_eq!(code(shop.admin(origins(bad)).await), Code::Invalid);
    }
    let elsewhere = ShopSettings { sign_in_url: Some(format!("{ORIGIN}/sign-in")), ..Default::default() };
    assert_eq!(shop.admin(calls::set_shop_settings(&elsewhere)).await.unwrap_err().field.as_deref(), Some("origins"));
    let app = "capacitor://localhost";
    assert_eq!(shop.admin(origins(app)).await.unwrap().settings.origins, [app]);
    assert_eq!(shop.admin(origins(" HTTPS://Shop.example:443/cart ")).await.unwrap().settings.origins, [ORIGIN]);
    let allowed = async |method, path: &str, origin| {
        let mut call: Call<()> = calls::forward_auth().header("Origin", origin).bearer(&buyer.token);
        (call.method, call.path, call.body) = (method, path.to_owned(), Some(r#"{"quantity":1}"#.into()));
        let response = shop.node(1).stream(call).await;
        let is_allowed = response.headers().get("access-control-allow-origin").is_some_and(|echo| echo == origin);
        is_allowed.then(|| response.headers().clone())
    };
    let purchase = format!("/v1/skus/{}/orders", sale.sku);
    let preflight = eventually("the other node knows", async || allowed("OPTIONS", &purchase, ORIGIN).await).await;
    assert!(preflight["access-control-allow-headers"].to_str().unwrap().contains("Idempotency-Key"));
    for (method, path) in [("POST", &*purchase), ("POST", &purchase), ("GET", "/v1/sale-sessions"), ("GET", "/v1/me")] {
        let headers = allowed(method, path, ORIGIN).await.expect(path);
        assert!(headers["access-control-expose-headers"].to_str().unwrap().contains("Retry-After"));
        assert!(headers.get_all("vary").iter().any(|varies| varies == "Origin"));
        assert!(allowed(method, path, "https://shop.example.net").await.is_none(), "{path}");
    }
    for path in ["/v1/admin/themes", "/v1/auth/staff/refresh", "/v1/integration/tokens", "/v1/limits/a/take", "/admin"]
    {
        for method in ["OPTIONS", "GET", "POST"] {
            assert!(allowed(method, path, ORIGIN).await.is_none(), "{method} {path}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_shop_takes_the_money_and_the_warehouse_ships() {
    let shop = Shop::open(1).await;
    let (sale, node) = (shop.sale(Plan::of(&[5])).await, shop.node(0));
    let (till, warehouse) = (shop.service(Scope::Payments).await.0, shop.service(Scope::Fulfilment).await.0);
    let checkout =
        |url: &str| calls::set_shop_settings(&ShopSettings { checkout_url: Some(url.into()), ..Default::default() });
    for bad in ["https://shop.example/pay", "https://shop.example/{order_id}/{total}", "javascript:{order_id}"] {
        assert_eq!(shop.admin(checkout(bad)).await.unwrap_err().field.as_deref(), Some("checkout_url"));
    }
    shop.admin(checkout("https://shop.example/pay/%7Border_id%7D?sum={amount}{currency}")).await.unwrap();
    let (buyer, order) = shop.order(sale.sku).await;
    assert_eq!(order.checkout_url, Some(format!("https://shop.example/pay/{}?sum=5000USD", order.id)));
    assert_eq!(
        node.send(calls::my_orders().bearer(&buyer.token)).await.unwrap().items[0].checkout_url,
        order.checkout_url
    );

    let ship = |number: &str| {
        let shipment = Shipment { carrier: Some(" SF ".into()), tracking_number: Some(number.into()) };
        node.send(calls::shop_fulfil(order.id, &shipment).api_key(&warehouse))
    };
    assert_eq!(code(ship("1").await), Code::WrongState);
    let pay =
        |id, address| node.send(calls::shop_payment(order.id, &payment(&order, id, Some(address))).api_key(&till));
    let paid = pay("first", Address { phone: "ask at the door".into(), ..home() }).await.unwrap();
    assert_eq!((paid.order.status, paid.order.address, paid.order.checkout_url), (OrderStatus::Paid, None, None));
    assert!(paid.address_fault.unwrap().contains("phone"));
    for shape in [json!("1 High Street"), json!({ "line1": "1 High Street" }), json!([])] {
        let notice = PaymentNotice { address: Some(shape), ..payment(&order, "first", None) };
        let paid = node.send(calls::shop_payment(order.id, &notice).api_key(&till)).await.unwrap();
        assert!(paid.order.status == OrderStatus::Paid && paid.address_fault.is_some());
    }
    let elsewhere = Address { address: "Elsewhere".into(), ..home() };
    let stray = pay("second", elsewhere.clone()).await.unwrap();
    assert_eq!((stray.payment.state, stray.order.address), (PaymentState::RefundDue, None));
    for address in [home(), elsewhere] {
        assert_eq!(pay("first", address).await.unwrap().order.address, Some(home()));
    }
    let refund = calls::shop_refund(order.id, &RefundNotice { transaction_id: Some("second".into()) });
    assert_eq!(node.send(refund.api_key(&till)).await.unwrap().payment.state, PaymentState::Refunded);

    let read = node.send(calls::shop_order(order.id).api_key(&warehouse)).await.unwrap();
    assert_eq!((read.order.status, read.order.address, read.payments.len()), (OrderStatus::Paid, Some(home()), 2));
    for number in ["mistyped", "SF100", "SF100"] {
        ship(number).await.unwrap();
    }
    let carrier_only = Shipment { carrier: Some("SF".into()), tracking_number: None };
    node.send(calls::shop_fulfil(order.id, &carrier_only).api_key(&warehouse)).await.unwrap();
    let shipment = node.send(calls::my_order(order.id).bearer(&buyer.token)).await.unwrap().shipment.unwrap();
    assert_eq!((shipment.carrier.as_deref(), shipment.tracking_number.as_deref()), (Some("SF"), Some("SF100")));
    assert_eq!(
        shop.count("select count(*) from order_events where kind = 'fulfilled' and actor like 'key:%'").await,
        2
    );

    let (_, abandoned) = shop.order(sale.sku).await;
    node.send(calls::shop_cancel(abandoned.id).api_key(&till)).await.unwrap();
    assert_eq!(shop.available(sale.sku).await, 4);
}
