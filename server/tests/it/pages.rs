//! How the console and the storefront are served: paths, caching, compression and size.

use reqwest::Response;

use crate::harness::Shop;

async fn get(shop: &Shop, path: &str, headers: &[(&str, &str)]) -> Response {
    let request = reqwest::Client::new().get(format!("{}{path}", shop.nodes[0].url()));
    headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).send().await.unwrap()
}

/// A page names every file that it loads.
async fn files_of(shop: &Shop, page: &str) -> Vec<String> {
    let html = get(shop, page, &[]).await.text().await.unwrap();
    html.split('"').filter(|part| part.starts_with('/')).map(String::from).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn pages_are_revalidated_and_their_files_are_kept_for_good() {
    let shop = Shop::open(1).await;
    for (home, deep_link) in [("/", "/listings/7"), ("/admin", "/admin/sale-sessions/7/report")] {
        let page = get(&shop, home, &[]).await;
        assert_eq!(page.headers()["cache-control"], "no-cache");
        let policy = page.headers()["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'self';") && !policy.contains("unsafe-inline"), "{policy}");
        let etag = page.headers()["etag"].to_str().unwrap();
        assert_eq!(get(&shop, deep_link, &[("If-None-Match", etag)]).await.status(), 304);

        for path in files_of(&shop, home).await {
            for (accepted, coding) in
                [("gzip, deflate, br", "br"), ("gzip", "gzip"), ("BR;q=0.9", "br"), ("br; q=0, gzip", "gzip")]
            {
                let file = get(&shop, &path, &[("Accept-Encoding", accepted)]).await;
                assert_eq!(file.status(), 200, "{path}");
                assert_eq!(file.headers()["cache-control"], "public, max-age=31536000, immutable");
                assert_eq!(file.headers()["content-encoding"], coding);
            }
        }
    }
    assert_eq!(get(&shop, "/assets/0000000000000000/app.js", &[]).await.status(), 404);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_browser_gets_the_storefront_at_an_unknown_path() {
    let shop = Shop::open(1).await;
    let as_browser = [("Accept", "text/html,*/*;q=0.8")];
    let page = get(&shop, "/spring/sale", &as_browser).await;
    assert_eq!(page.status(), 404);
    assert_eq!(page.text().await.unwrap(), get(&shop, "/", &[]).await.text().await.unwrap());
    assert_eq!(get(&shop, "/v1/nothing", &as_browser).await.headers()["content-type"], "application/problem+json");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_storefront_and_the_console_fit_their_download_budgets() {
    let shop = Shop::open(1).await;
    for (page, budget) in [("/", 350_000), ("/admin", 900_000)] {
        let paths = [files_of(&shop, page).await, vec![page.to_owned()]].concat();
        assert!(paths.iter().any(|path| path.ends_with(".wasm")), "{paths:?}");
        let mut bytes = 0;
        for path in paths {
            bytes += get(&shop, &path, &[("Accept-Encoding", "br")]).await.bytes().await.unwrap().len();
        }
        println!("{page} is {bytes} bytes with Brotli");
        // A quick build is neither optimised nor packed, and is never released.
        assert!(bytes < budget || option_env!("DOORBUSTER_UI") == Some("quick"), "{page} is {bytes} bytes");
    }
}
