//! Uploaded pictures, and the demo's.

use doorbuster::workflows::demo;
use doorbuster_api::{calls, catalog::MAX_IMAGE_BYTES, problem::Code, shop::Phase};
use reqwest::Response;

use crate::harness::{Shop, code};

pub const PNG: &[u8] = include_bytes!("../fixtures/images/still.png");

pub fn read_sample(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/images/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

pub async fn fetch(shop: &Shop, node: usize, path: &str) -> Response {
    reqwest::get(format!("{}{path}", shop.nodes[node].url())).await.unwrap()
}

pub async fn upload(shop: &Shop, content: &[u8]) -> String {
    shop.admin(calls::upload_image().file(content.to_vec())).await.unwrap().url
}

#[tokio::test(flavor = "multi_thread")]
async fn every_node_serves_an_upload_at_once_as_what_its_content_is() {
    let shop = Shop::open(2).await;
    let mut photo = read_sample("baseline.jpeg");
    let scan_end = photo.len() - 2;
    photo.splice(scan_end..scan_end, vec![7; 20 * 1024 * 1024]);
    for (content, content_type) in [
        (PNG, "image/png"),
        (&photo, "image/jpeg"),
        (&read_sample("still.webp"), "image/webp"),
        (&read_sample("animated.gif"), "image/gif"),
        (&read_sample("still.avif"), "image/avif"),
    ] {
        let served = fetch(&shop, 1, &upload(&shop, content).await).await;
        assert_eq!(served.headers()["content-type"], content_type);
        assert_eq!(served.headers()["cache-control"], "public, max-age=3600");
        assert_eq!(served.headers()["x-content-type-options"], "nosniff");
        let stored = sqlx::query_scalar("select content from images order by created_at desc limit 1");
        let stored: Vec<u8> = stored.fetch_one(&shop.ledger).await.unwrap();
        assert!(served.bytes().await.unwrap() == stored);
        assert!(content.len() - stored.len() < 1_000, "only metadata is removed");
    }

    let path = upload(&shop, PNG).await;
    assert_eq!(shop.count("select count(*) from images").await, 5, "the same content is stored once");
    let etag = fetch(&shop, 0, &path).await.headers()["etag"].clone();
    let again = reqwest::Client::new().get(format!("{}{path}", shop.nodes[1].url())).header("if-none-match", etag);
    assert_eq!(again.send().await.unwrap().status(), 304);
}

#[tokio::test(flavor = "multi_thread")]
async fn only_staff_upload_and_only_pictures_within_the_limit() {
    let shop = Shop::open(1).await;
    let (call, buyer) = (calls::upload_image().file(PNG.to_vec()), shop.buyer().await);
    assert_eq!(code(shop.node(0).once(call.clone()).await), Code::Unauthorized);
    assert_eq!(code(shop.node(0).once(call.bearer(&buyer.token)).await), Code::Forbidden);

    let heic = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic".as_slice();
    for content in [b"".as_slice(), b"<svg xmlns='http://www.w3.org/2000/svg'/>", b"RIFF\0\0\0\0WAVE", b"%PDF-1", heic]
    {
        let problem = shop.admin(calls::upload_image().file(content.to_vec())).await.unwrap_err();
        assert_eq!(problem.to_string(), "invalid: must be a PNG, JPEG, WebP, GIF or AVIF picture");
    }
    let mut too_large = PNG.to_vec();
    too_large.resize(MAX_IMAGE_BYTES + 1, 0);
    assert_eq!(code(shop.admin(calls::upload_image().file(too_large)).await), Code::TooLarge);
    assert_eq!(shop.count("select count(*) from images").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn unknown_names_and_cached_pictures_never_reach_the_ledger() {
    let shop = Shop::open(1).await;
    let path = upload(&shop, PNG).await;
    let served = fetch(&shop, 0, &path).await.error_for_status().unwrap().bytes().await.unwrap();

    // Any query for a picture now fails.
    sqlx::query("drop table images").execute(&shop.ledger).await.unwrap();
    assert_eq!(fetch(&shop, 0, &path).await.bytes().await.unwrap(), served);
    let as_svg = path.rsplit('/').next().unwrap().replace(".png", ".svg");
    for name in [format!("{:048x}.png", 7), as_svg, "png".into(), "图".repeat(20)] {
        assert_eq!(code(shop.node(0).once(calls::image(&name)).await), Code::NotFound, "{name}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_demo_has_a_picture_for_each_product_of_its_open_and_its_coming_sale() {
    let shop = Shop::open(2).await;
    demo::ensure_sale(shop.services()).await.unwrap();
    let mut sales = Vec::new();
    for session in shop.node(0).send(calls::shop_sale_sessions()).await.unwrap().items {
        let listings = shop.node(0).send(calls::shop_listings(session.id)).await.unwrap().items;
        sales.push((session.phase, listings.len()));
        for listing in listings {
            let served = fetch(&shop, 1, &listing.images[0]).await;
            assert_eq!(served.headers()["content-type"], "image/svg+xml");
            assert_eq!(served.headers()["content-security-policy"], "default-src 'none'; sandbox");
        }
    }
    assert_eq!(sales, [(Phase::Open, 5), (Phase::Upcoming, 3)]);
    assert_eq!(shop.count("select count(*) from images").await, 8);
}
