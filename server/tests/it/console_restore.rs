//! The console shows a banner after a restore, and an admin confirms there.

use doorbuster::workflows::database_setup;

use crate::{
    console_locks::look as check_accessibility,
    harness::{
        Plan, Shop,
        browser::{Screen, Tab},
    },
};

#[tokio::test(flavor = "multi_thread")]
async fn an_admin_confirms_a_restore_from_the_banner() {
    let mut shop = Shop::open(1).await;
    let sale = shop.sale(Plan::of(&[5])).await;
    database_setup::reset_restored(&shop.settings).await.unwrap();
    shop.restart_renamed_nodes().await;

    let tab = Tab::staff(&shop, Screen::PHONE.in_chinese(), "/admin/orders").await;
    tab.shows_in(".notice", "数据库已从备份恢复").await;
    check_accessibility(&tab, "restore-chinese").await;
    tab.close().await;

    let tab = Tab::staff(&shop, Screen::DESKTOP, "/admin/themes").await;
    tab.shows_in(".notice", "paused until an admin confirms").await;
    check_accessibility(&tab, "restore").await;
    tab.click("Confirm the restore").await;
    tab.click("Resume").await;
    tab.stops_showing("paused until an admin confirms").await;
    tab.close().await;
    assert_eq!(shop.get_restore_cause().await, None);
    shop.order(sale.sku).await;
}
