//! The audit log holds only the values of listed fields.

use doorbuster_api::{calls, events::WebhookInput};
use serde_json::json;

use crate::harness::{Shop, endpoint::LOOPBACK};

async fn read_audit_log(shop: &Shop) -> String {
    json!(shop.admin(calls::audit_log()).await.unwrap()).to_string()
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_origin_of_a_webhook_url_is_logged() {
    let shop = Shop::with(1, &[LOOPBACK]).await;
    let url = "http://sesame1:sesame2@127.0.0.1:9/hooks/sesame3?token=sesame4".into();
    let input = WebhookInput { url, is_paused: Some(true), ..Default::default() };
    let webhook = shop.admin(calls::create_webhook(&input)).await.unwrap().webhook;
    shop.admin(calls::delete_webhook(webhook.id)).await.unwrap();
    let log = read_audit_log(&shop).await;
    assert!(!log.contains("sesame"), "{log}");
    assert_eq!(log.matches("http://127.0.0.1:9/(hidden)").count(), 3, "{log}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_column_is_hidden_even_if_another_table_logs_its_name() {
    let mut shop = Shop::open(1).await;
    let alter = "alter table protection add signing_token text default 'sesame', add key text default 'sesame'";
    sqlx::query(alter).execute(&shop.ledger).await.unwrap();
    // The node's cached statements name the former columns.
    shop.stop_node(0).await;
    shop.add_node().await;
    shop.admin(calls::set_switches(&serde_json::from_value(json!({ "search": false })).unwrap())).await.unwrap();
    let log = read_audit_log(&shop).await;
    assert!(!log.contains("sesame"), "{log}");
    assert!(log.contains(r#""search":false"#) && log.contains(r#""signing_token":"(hidden)""#), "{log}");
}
