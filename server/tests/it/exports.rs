//! Exports of orders and of the stock account.

use std::collections::HashSet;

use doorbuster_api::{accounts::Role, calls, limits::SwitchChange, orders::Shipment, problem::Code};

use crate::harness::{Plan, Shop, code, integration::home};

fn rows(file: &str) -> Vec<Vec<String>> {
    let records = csv::Reader::from_reader(file.as_bytes()).into_records();
    records.map(|record| record.unwrap().iter().map(str::to_owned).collect()).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn exports_have_every_row_once_as_excel_reads_it() {
    let shop = Shop::open(1).await;
    let (sale, viewer) = (shop.sale(Plan::of(&[5])).await, shop.account("vera", Role::Viewer).await);
    let ((_, order), _unpaid) = (shop.order(sale.sku).await, shop.order(sale.sku).await);
    shop.pay(&order, Some(home())).await;
    let shipment = Shipment { carrier: Some("=顺丰".into()), tracking_number: Some("001234567890123".into()) };
    shop.admin(calls::fulfil_order(order.id, &shipment)).await.unwrap();

    let stock = rows(&shop.download(calls::export_stock(sale.session), &viewer.token).await);
    assert_eq!(stock, [["Sneaker", "size-42", "5", "1", "1", "3", "0", "yes", "50.00", "USD", ""]]);
    let fulfilled = calls::export_orders().query("status", "fulfilled");
    let [plain] = &rows(&shop.download(fulfilled.clone(), &shop.admin_token).await)[..] else { panic!("not one row") };
    assert_eq!(plain[3..9], ["Sneaker", "size-42", "1", "50.00", "50.00", "USD"]);
    assert_eq!(plain[13..], ["王小梅", "'+8613800138000", &home().address, "'=顺丰", "001234567890123\t"]);
    assert_eq!(rows(&shop.download(fulfilled, &viewer.token).await)[0][13..16], ["王***", "***8000\t", "***"]);

    // All at the same instant, so that only the cursor's tie-break keeps the pages apart.
    let copies =
        "insert into orders (listing_id, epoch, seq, tag, buyer_id, sku_id, unit_price, created_at, pay_by, quantity,
                                      status, request_key, currency, title, sku_code)
                  select listing_id, 0, n, n, buyer_id, sku_id, unit_price, created_at, pay_by, quantity,
                         'cancelled', int8send(n) || int8send(n), currency, title, sku_code
                  from orders, generate_series(1, 10100) n where status = 'fulfilled'";
    sqlx::query(copies).execute(&shop.ledger).await.unwrap();
    let all = rows(&shop.download(calls::export_orders(), &viewer.token).await);
    assert_eq!((all.len(), HashSet::<_>::from_iter(all.iter().map(|row| &row[0])).len()), (10_102, 10_102));
    assert_eq!(
        shop.count("select count(*) from audit_log where (actor, operation) = ('vera', 'export_orders')").await,
        2
    );

    assert_eq!(code(shop.admin(calls::export_orders().query("state", "paid")).await), Code::Invalid);
    shop.admin(calls::set_switches(&SwitchChange { exports: Some(false), ..Default::default() })).await.unwrap();
    assert_eq!(shop.node(0).exchange(calls::export_orders().bearer(&viewer.token)).await.0, 503);
}
