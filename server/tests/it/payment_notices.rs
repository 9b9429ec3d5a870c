//! Payment and refund notices with unknown fields, or in the wrong order.

use doorbuster_api::{
    calls::{self, Call},
    ids::OrderId,
    keys::Scope,
    orders::{OrderStatus, PaymentResult, RefundNotice},
    problem::Code,
};
use serde_json::{Value, json};

use crate::harness::{Plan, Shop, code, integration::payment};

fn add_field(mut call: Call<PaymentResult>, name: &str, value: Value) -> Call<PaymentResult> {
    let mut body: Value = serde_json::from_str(call.body.as_deref().unwrap()).unwrap();
    body[name] = value;
    call.body = Some(body.to_string());
    call
}

#[tokio::test(flavor = "multi_thread")]
async fn a_notice_with_an_unknown_field_counts_and_the_response_names_the_field() {
    let shop = Shop::open(1).await;
    let key = shop.service(Scope::Payments).await.0;
    let (_, order) = shop.order(shop.sale(Plan::of(&[1])).await.sku).await;
    let notice = payment(&order, "t1", None);
    let by_shop = calls::shop_payment(order.id, &notice).api_key(&key);
    let by_staff = calls::report_payment(order.id, &notice).bearer(&shop.admin_token);
    let misspelt = shop.node(0).send(add_field(by_shop.clone(), "status", json!("Declined"))).await;
    assert_eq!(misspelt.unwrap_err().field.as_deref(), Some("outcome"));
    for call in [by_shop.clone(), by_staff] {
        let result = shop.node(0).send(add_field(call, "name", json!("Mei Wang"))).await.unwrap();
        assert_eq!(result.order.status, OrderStatus::Paid);
        assert_eq!(result.unknown_fields.unwrap(), ["name"]);
    }
    assert_eq!(shop.node(0).send(by_shop).await.unwrap().unknown_fields, None);
    assert_eq!(shop.count("select count(*) from audit_log where request ->> 'name' = '(hidden)'").await, 2);

    let report_refund = |transaction_id| {
        let call = calls::shop_refund(order.id, &RefundNotice { transaction_id }).api_key(&key);
        shop.node(0).send(add_field(call, "transactionId", json!("t2")))
    };
    assert_eq!(report_refund(None).await.unwrap_err().field.as_deref(), Some("transaction_id"));
    let result = report_refund(Some("t1".into())).await.unwrap();
    assert_eq!(result.order.status, OrderStatus::Refunded);
    assert_eq!(result.unknown_fields.unwrap(), ["transactionId"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refund_before_its_payment_is_retryable() {
    let shop = Shop::open(1).await;
    let key = shop.service(Scope::Payments).await.0;
    let sale = shop.sale(Plan::of(&[2])).await;
    let (_, order) = shop.order(sale.sku).await;
    let build_refund = |id| calls::shop_refund(id, &RefundNotice { transaction_id: Some("t1".into()) }).api_key(&key);
    let problem = shop.node(0).once(build_refund(order.id)).await.unwrap_err();
    assert_eq!(problem.code, Code::Unavailable);
    assert_eq!(problem.retry_after, Some(5));
    let mistyped = OrderId { tag: order.id.tag ^ 1, ..order.id };
    assert_eq!(code(shop.node(0).send(build_refund(mistyped)).await), Code::NotFound);

    shop.node(0).send(calls::shop_payment(order.id, &payment(&order, "t1", None)).api_key(&key)).await.unwrap();
    assert_eq!(shop.node(0).send(build_refund(order.id)).await.unwrap().order.status, OrderStatus::Refunded);
    let (_, other_order) = shop.order(sale.sku).await;
    assert_eq!(code(shop.node(0).send(build_refund(other_order.id)).await), Code::NotFound);
}
