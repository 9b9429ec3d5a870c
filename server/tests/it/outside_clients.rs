//! Programs that share no code with Doorbuster: the example shop, and a client generated from `openapi.json`.

use std::{path::Path, process::Stdio};

use doorbuster_api::{
    accounts::{NewPassword, RefreshToken, Role},
    calls,
    keys::Scope,
    orders::OrderStatus,
};
use poem::{Server, http::StatusCode, listener::TcpAcceptor};
use reqwest::{Client, header};
use tokio::{io::AsyncWriteExt, process::Command};
use tokio_util::task::AbortOnDropHandle;

use crate::harness::{Buyer, Plan, Shop, contract, endpoint::LOOPBACK, eventually, program, scratch_dir};

const PASSWORD: &str = "correct horse";

fn python(arguments: &[&str]) -> Command {
    let python = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("python").join("bin/python");
    assert!(python.exists(), "run the tests with `./dev test`, which installs {}", python.display());
    let mut command = Command::new(python);
    command.current_dir(env!("CARGO_MANIFEST_DIR")).args(arguments).env("no_proxy", "*");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
    command
}

async fn with_password(shop: &Shop, name: &str, role: Role) {
    let id = shop.account(name, role).await.id;
    shop.admin(calls::reset_password(id, &NewPassword { password: PASSWORD.into() })).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_example_shop_goes_from_token_exchange_to_fulfilment_and_refund() {
    let shop = Shop::with(1, &[LOOPBACK]).await;
    let (sale, node, storefront) = (shop.sale(Plan::of(&[5])).await, shop.node(0), shop.nodes[0].url());
    with_password(&shop, "admin", Role::Admin).await;
    let mut process =
        python(&["../examples/shop/shop.py", "--doorbuster", &storefront, "--port", "0"]).spawn().unwrap();
    process.stdin.take().unwrap().write_all(format!("{PASSWORD}\n").as_bytes()).await.unwrap();
    program::read_until(&mut process, "Ctrl-C").await;

    let browser = Client::builder().redirect(reqwest::redirect::Policy::none()).build().unwrap();
    let submit = async |url: &str, form: &'static str| {
        let request = browser.post(url).header(header::CONTENT_TYPE, "application/x-www-form-urlencoded").body(form);
        let sent = async || Some(request.try_clone()?.send().await.unwrap()).filter(|answer| answer.status() != 503);
        eventually("the shop answers", sent).await
    };
    let settings = shop.admin(calls::shop_settings()).await.unwrap().settings;
    let sign_in = |return_path: &str| format!("{}?return_path={return_path}", settings.sign_in_url.as_ref().unwrap());
    let page = submit(&sign_in("https://other.example/"), "name=mei").await.text().await.unwrap();
    assert!(page.contains(&format!("href=\"{storefront}/#refresh_token=")), "{page}");
    assert_eq!(browser.get(sign_in("/")).send().await.unwrap().status(), 200);
    let page = submit(&sign_in("/orders"), "name=mei").await.text().await.unwrap();
    let token =
        page.split(&format!("{storefront}/orders#refresh_token=")).nth(1).expect(&page).split('"').next().unwrap();
    let mei = Buyer::from(node.send(calls::refresh(&RefreshToken { refresh_token: token.into() })).await.unwrap());

    let order = node.buy(&mei, sale.sku, 1).await.unwrap();
    let checkout = order.checkout_url.unwrap();
    let page =
        eventually("the checkout shows", async || browser.get(&checkout).send().await.ok()?.error_for_status().ok());
    assert!(page.await.text().await.unwrap().contains("Sneaker"));
    assert_eq!(submit(&checkout, "recipient=Mei&phone=13800138000&address=1+Main+St").await.status(), 200);
    let reaches = async |status| {
        let read = async || node.send(calls::order_history(order.id).bearer(&shop.admin_token)).await.ok();
        eventually("the order moves", async || read().await.filter(|history| history.order.status == status))
            .await
            .order
    };
    let shipped = reaches(OrderStatus::Fulfilled).await;
    assert_eq!(shipped.address.unwrap().address, "1 Main St");
    assert!(shipped.shipment.unwrap().tracking_number.is_some());

    let endpoint = shop.admin(calls::webhooks()).await.unwrap().webhooks.remove(0).url;
    assert_eq!(submit(&endpoint, r#"{"type":"order.paid"}"#).await.status(), 401, "it has no signature");
    shop.admin(calls::request_refund(order.id)).await.unwrap();
    reaches(OrderStatus::Refunded).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_generated_client_signs_in_buys_and_reads_a_paid_order() {
    let folder = scratch_dir();
    let (package, config) = (folder.join("doorbuster_client"), folder.join("config.json"));
    // The hooks only reformat the code.
    std::fs::write(&config, r#"{"post_hooks": []}"#).unwrap();
    let mut generate = python(&["-m", "openapi_python_client", "generate", "--meta=none", "--fail-on-warning"]);
    generate.args(["--path", contract::SPEC_FILE]).arg("--output-path").arg(package).arg("--config").arg(config);
    let ((status, printed, errors), shop) = tokio::join!(program::finish(generate, ""), Shop::open(1));
    assert_eq!(status, 0, "{printed}{errors}");

    let (sale, key) = (shop.sale(Plan::of(&[5])).await, shop.service(Scope::Payments).await.0);
    with_password(&shop, "mei", Role::Buyer).await;
    let mut buy =
        python(&["tests/generated_client.py", &shop.nodes[0].url(), &sale.sku.to_string(), "mei", PASSWORD, &key]);
    buy.env("PYTHONPATH", folder);
    let (status, printed, errors) = program::finish(buy, "").await;
    assert_eq!((status, printed.trim()), (0, "paid 5000 USD Sneaker"), "{errors}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_example_shop_repeats_a_notice_after_a_proxy_error() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let responses = parking_lot::Mutex::new(vec![(200, r#"{"recorded":1}"#), (504, ""), (502, "<h1>Bad Gateway</h1>")]);
    let proxy = poem::endpoint::make_sync(move |_| {
        let (status, body) = responses.lock().pop().unwrap();
        (StatusCode::from_u16(status).unwrap(), body)
    });
    let server = Server::new_with_acceptor(TcpAcceptor::from_tokio(listener).unwrap());
    let _server = AbortOnDropHandle::new(tokio::spawn(server.run(proxy)));
    let script = format!("from doorbuster import Api; print(Api('{url}', {{}}).report('payments', {{}})['recorded'])");
    let mut report = python(&["-B", "-c", &script]);
    report.env("PYTHONPATH", "../examples/shop");
    let (status, printed, errors) = program::finish(report, "").await;
    assert_eq!((status, printed.trim()), (0, "1"), "{errors}");
}
