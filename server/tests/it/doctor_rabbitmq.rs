//! What `doorbuster doctor` reports about RabbitMQ.

use doorbuster::{infra::settings::Addresses, stack::free_port};
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use crate::harness::{
    Plan, SECRET, Shop, new_database,
    program::{doorbuster, finish, with_settings},
    rabbitmq::{evaluate_erlang, get_shared_broker},
    stack,
};

const PASSWORD: &str = "hunter2";
/// The pattern that the remedy and the docs give.
const SUFFICIENT_PATTERN: &str = r"^(doorbuster\..*|amq\.default)$";

/// Returns the exit code, the severity and check of each RabbitMQ finding, and the whole output.
pub async fn run_doctor(amqp_url: &str) -> (i32, Vec<String>, String) {
    let addresses = Addresses { amqp_url: amqp_url.to_owned(), ..stack().addresses.clone() };
    let (exit_code, output, errors) =
        finish(with_settings(doorbuster("doctor --json"), &addresses.settings(SECRET)), "").await;
    assert!(!output.contains(PASSWORD) && !errors.contains(PASSWORD), "{output}{errors}");
    let diagnosis: Value = serde_json::from_str(&output).unwrap_or_else(|_| panic!("{output}{errors}"));
    let describe = |finding: &Value| format!("{} {}", finding["severity"], finding["check"]).replace('"', "");
    let checks = diagnosis["findings"].as_array().unwrap().iter().map(describe);
    (exit_code, checks.filter(|check| check.contains("rabbitmq.")).collect(), output)
}

async fn assert_error(amqp_url: &str, expected_check: &str, expected_text: &str) {
    let (exit_code, checks, output) = run_doctor(amqp_url).await;
    assert_eq!((exit_code, checks), (1, vec![format!("error rabbitmq.{expected_check}")]), "{output}");
    assert!(output.contains(expected_text), "{output}");
}

fn get_broker_port() -> u16 {
    Url::parse(&get_shared_broker().url).unwrap().port().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn doctor_reports_connection_credential_and_vhost_errors() {
    let closed_port = free_port().unwrap();
    assert_error(&format!("amqp://a:{PASSWORD}@127.0.0.1:{closed_port}"), "connection", "is running").await;
    assert_error(&format!("amqp://a:{PASSWORD}@127.0.0.1:{}/%2f", get_broker_port()), "credentials", "password").await;
    assert_error(&get_shared_broker().url.replace("%2f", "missing"), "vhost", "`missing`").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn doctor_names_each_missing_permission_and_its_remedy_is_sufficient() {
    let broker = get_shared_broker();
    let name = format!("shop{}", rand::random::<u32>());
    let create_user = format!(
        r#"ok = rabbit_vhost:add(<<"{name}">>, <<"test">>),
           ok = rabbit_auth_backend_internal:add_user(<<"{name}">>, <<"{PASSWORD}">>, <<"test">>)"#
    );
    evaluate_erlang(broker, &create_user).await;
    let set_permissions = async |patterns: [&str; 3]| {
        let patterns = patterns.map(|pattern| format!("<<{pattern:?}>>")).join(", ");
        let call = format!(
            r#"ok = rabbit_auth_backend_internal:set_permissions(<<"{name}">>, <<"{name}">>, {patterns}, <<"test">>)"#
        );
        evaluate_erlang(broker, &call).await;
    };
    let amqp_url = format!("amqp://{name}:{PASSWORD}@127.0.0.1:{}/{name}", get_broker_port());
    for (patterns, expected_text) in [
        (["^$", ".*", ".*"], "needs the configure permission"),
        ([".*", "^doorbuster", ".*"], "amq.default"),
        ([".*", "^amq", ".*"], "cannot bind a queue"),
        ([".*", ".*", "^$"], "cannot declare a queue"),
    ] {
        set_permissions(patterns).await;
        assert_error(&amqp_url, "permissions", expected_text).await;
    }

    set_permissions([SUFFICIENT_PATTERN; 3]).await;
    let (_, checks, output) = run_doctor(&amqp_url).await;
    assert_eq!(checks, [""; 0], "{output}");
    let leftovers = format!(
        r#"[Name || {{resource, _, _, <<"doorbuster", _/binary>> = Name}} <-
            [element(2, Exchange) || Exchange <- rabbit_exchange:list(<<"{name}">>)]
            ++ rabbit_amqqueue:list_names(<<"{name}">>)]"#
    );
    assert_eq!(evaluate_erlang(broker, &leftovers).await, "[]");

    let addresses = Addresses { amqp_url, ..new_database().await };
    let shop = Shop::on(addresses.clone(), addresses, 1, &[]).await;
    let (_, order) = shop.order(shop.sale(Plan::of(&[1])).await.sku).await;
    assert!(order.pay_by.is_some(), "the store result came back: {order:?}");
    shop.wait_for_count("select count(*) from outbox", 0).await;
}

/// Relays one connection to the broker, and changes the version in its `connection.start` frame to 3.9.
async fn relay_with_old_version(mut client: TcpStream) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", get_broker_port())).await?;
    server.write_u64(client.read_u64().await?).await?;
    let mut frame = vec![0; 7];
    server.read_exact(&mut frame).await?;
    frame.resize(7 + u32::from_be_bytes(frame[3..].try_into().unwrap()) as usize, 0);
    server.read_exact(&mut frame[7..]).await?;
    let field_header = b"\x07versionS\0\0\0";
    let length_index =
        frame.windows(field_header.len()).position(|bytes| bytes == field_header).unwrap() + field_header.len();
    let length = usize::from(frame[length_index]);
    frame[length_index + 1..][..length].copy_from_slice(format!("{:0<length$}", "3.9.").as_bytes());
    client.write_all(&frame).await?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

#[tokio::test(flavor = "multi_thread")]
async fn doctor_warns_of_an_old_version() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut url = Url::parse(&get_shared_broker().url).unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    let _relay = AbortOnDropHandle::new(tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay_with_old_version(client));
        }
    }));
    let (_, checks, output) = run_doctor(url.as_str()).await;
    assert!(checks == ["warning rabbitmq.version"] && output.contains("RabbitMQ 3.9."), "{output}");
}
