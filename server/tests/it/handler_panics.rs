//! A panic in a handler fails only its own request.

use std::time::Duration;

use doorbuster::infra::settings::Settings;
use doorbuster_api::{calls, problem::Code};
use serde_json::Value;

use crate::{
    harness::{Api, Plan, Shop, code, eventually, integration::home},
    node_process::NodeProcess,
};

#[tokio::test(flavor = "multi_thread")]
async fn a_panic_on_the_fast_path_or_the_routed_one_is_a_500_problem() {
    let mut shop = Shop::open(1).await;
    // Computing the purchase's timeout overflows. `Settings::load` would reject this value.
    shop.add_node_with(Settings { verdict_wait: Duration::MAX, ..shop.settings.clone() }).await;
    let sale = shop.sale(Plan::of(&[1])).await;
    let buyer = shop.buyer().await;
    let fast_path_purchase = buyer.asks(sale.sku, 1, "key");
    let routed_purchase = fast_path_purchase.clone().query("routed", true);
    for purchase in [fast_path_purchase, routed_purchase] {
        assert_eq!(code(shop.node(1).send(purchase).await), Code::Internal);
    }
    // `Prefer: wait=30` replaces `verdict_wait`.
    shop.node(1).buy(&buyer, sale.sku, 1).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_panic_is_logged_with_its_request_id() {
    let shop = Shop::open(1).await;
    let buyer = shop.buyer().await;
    let node = NodeProcess::start(&shop, &[("log_format", "json")]).await;
    // This name maps to a code that the operation does not document, which fails a debug assertion.
    let constraint = "alter table saved_addresses add constraint username_taken check (false)";
    sqlx::query(constraint).execute(&shop.ledger).await.unwrap();
    let api = Api::at(&node.url);
    let (status, headers, _) = eventually("the node is available", async || {
        Some(api.exchange(calls::save_address(&home()).bearer(&buyer.token)).await)
            .filter(|(status, ..)| *status != 503)
    })
    .await;
    assert_eq!(status, 500);

    let request_id = headers["x-request-id"].to_str().unwrap();
    let line: Value = eventually("the failure is logged", async || {
        serde_json::from_str(node.read_log().lines().find(|line| line.contains(request_id))?).ok()
    })
    .await;
    assert_eq!([&line["level"], &line["operation"]], ["ERROR", "save_address"]);
    assert!(line["message"].as_str().unwrap().contains("panicked: the operation does not document"), "{line}");
    api.send(calls::my_addresses().bearer(&buyer.token)).await.unwrap();
}
