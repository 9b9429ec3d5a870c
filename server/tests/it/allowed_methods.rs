//! The `Allow` header of 405 responses.

use std::collections::BTreeSet;

use reqwest::Method;

use crate::harness::{Shop, contract::spec};

#[tokio::test(flavor = "multi_thread")]
async fn a_405_lists_the_methods_of_its_route() {
    let shop = Shop::with(1, &[("metrics_token", "a-token-for-the-metrics")]).await;
    let pages = ["/", "/admin", "/orders/1", "/docs", "/openapi.json", "/healthz", "/readyz", "/metrics"];
    let mut routes = Vec::from(pages.map(|path| (path.to_owned(), BTreeSet::from(["GET".to_owned()]))));
    for (template, operations) in spec()["paths"].as_object().unwrap() {
        let path = Vec::from_iter(template.split('/').map(|part| if part.starts_with('{') { "1" } else { part }));
        let methods = operations.as_object().unwrap().keys().map(|method| method.to_uppercase());
        routes.push((path.join("/"), methods.collect()));
    }
    let client = reqwest::Client::new();
    for (path, mut expected_methods) in routes {
        if expected_methods.contains("GET") {
            expected_methods.insert("HEAD".to_owned());
        }
        let request = client.request(Method::TRACE, shop.nodes[0].url() + &path).bearer_auth(&shop.admin_token);
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), 405, "{path}");
        let allow = response.headers().get("allow").expect(&path).to_str().unwrap();
        assert_eq!(BTreeSet::from_iter(allow.split(", ").map(str::to_owned)), expected_methods, "{path}");
    }
}
