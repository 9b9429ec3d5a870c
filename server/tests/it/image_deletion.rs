//! Listing and deleting uploaded images.

use doorbuster::workflows::demo;
use doorbuster_api::{calls, catalog::ProductInput, problem::Code};

use crate::{
    harness::{
        Plan, Shop,
        browser::{Screen, Tab},
        code, eventually,
    },
    images::{PNG, fetch, read_sample, upload},
};

async fn wait_for_status(shop: &Shop, node_index: usize, path: &str, expected: u16) {
    eventually(&format!("node {node_index} returns {expected} for {path}"), async || {
        (fetch(shop, node_index, path).await.status() == expected).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deleted_image_leaves_every_node_and_product_and_is_audited() {
    let shop = Shop::open(2).await;
    let path = upload(&shop, PNG).await;
    let kept_path = upload(&shop, &read_sample("still.webp")).await;
    let images = Some(vec![path.clone(), kept_path.clone(), format!("https://cdn.example{path}")]);
    let product = ProductInput { title: "Sneaker".into(), images, ..Default::default() };
    let product = shop.admin(calls::create_product(&product)).await.unwrap();
    let sale = shop.sale(Plan { product: Some(product.id), ..Plan::of(&[1]) }).await;
    for node_index in 0..2 {
        assert_eq!(fetch(&shop, node_index, &path).await.status(), 200);
    }

    let delete = calls::delete_image(path.rsplit('/').next().unwrap());
    shop.admin(delete.clone()).await.unwrap();

    assert_eq!(fetch(&shop, 0, &path).await.status(), 404);
    wait_for_status(&shop, 1, &path, 404).await;
    assert_eq!(fetch(&shop, 1, &kept_path).await.status(), 200);
    eventually("the listing has only the other image", async || {
        let listing = shop.node(1).send(calls::shop_listing(sale.listing)).await.unwrap();
        (listing.images == [kept_path.as_str()]).then_some(())
    })
    .await;
    assert_eq!(code(shop.admin(delete).await), Code::NotFound);
    let entries = shop.admin(calls::audit_log().query("operation", "delete_image")).await.unwrap().items;
    assert_eq!(entries.len(), 1);
    assert!(serde_json::to_string(&entries[0].before).unwrap().contains(&path));

    assert_eq!(upload(&shop, PNG).await, path);
    wait_for_status(&shop, 1, &path, 200).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_list_of_images_pages_through_uploads_of_the_same_instant() {
    let shop = Shop::open(1).await;
    demo::ensure_sale(shop.services()).await.unwrap();
    let newest_path = upload(&shop, PNG).await;
    let all_images = shop.admin(calls::list_images()).await.unwrap().items;
    assert_eq!((all_images.len(), &all_images[0].url), (9, &newest_path));

    let first_page = shop.admin(calls::list_images().query("limit", 3)).await.unwrap();
    let second_page = shop.admin(calls::list_images().query("cursor", first_page.next_cursor.unwrap())).await.unwrap();
    assert_eq!([first_page.items, second_page.items].concat(), all_images);
    assert_eq!(code(shop.admin(calls::list_images().query("cursor", "x")).await), Code::Invalid);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_console_deletes_an_image_that_no_product_has() {
    let shop = Shop::open(1).await;
    let path = upload(&shop, PNG).await;
    let tab = Tab::staff(&shop, Screen::DESKTOP, "/admin/products").await;
    tab.click("Uploaded pictures").await;
    tab.shows_in(".uploads", "boss").await;
    tab.assert_accessible().await;
    tab.screenshot("uploaded-images").await;
    tab.click("Delete").await;
    tab.click("Delete the picture").await;
    tab.shows("No uploaded pictures").await;
    assert_eq!(fetch(&shop, 0, &path).await.status(), 404);
    tab.close().await;
}
