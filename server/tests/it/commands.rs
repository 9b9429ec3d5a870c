//! The `doorbuster` command, run as users run it.

use std::{fs, path::Path, process::Stdio};

use doorbuster_api::{accounts::Login, calls, orders::OrderStatus};
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::harness::{
    Api, Plan, SECRET, Shop, eventually,
    program::{self, doorbuster, finish, with_settings},
    scratch_dir, stack,
};

/// 127.0.0.1 and ::1, as `/proc/net` writes them.
const LOOPBACK: [&str; 2] = ["0100007F:", "00000000000000000000000001000000:"];

/// Every live process below this one, from `/proc`.
fn descendants(of: u32) -> Vec<u32> {
    let pids = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|&pid| parent_if_alive(pid) == Some(of))
        .flat_map(|pid| [vec![pid], descendants(pid)].concat())
        .collect()
}

fn parent_if_alive(pid: u32) -> Option<u32> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|&state| state != "Z").and(fields.next()?.parse().ok())
}

/// The addresses on which these processes listen, in the kernel's hexadecimal.
fn listening(pids: &[u32]) -> Vec<String> {
    let files = pids.iter().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten());
    let sockets: Vec<String> =
        files.filter_map(|file| Some(fs::read_link(file.path()).ok()?.display().to_string())).collect();
    let tables =
        ["tcp", "tcp6"].map(|table| fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default()).concat();
    let rows = tables.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    rows.filter(|row| row[3] == "0A" && sockets.contains(&format!("socket:[{}]", row[9])))
        .map(|row| row[1].to_owned())
        .collect()
}

async fn in_folder(data_dir: &Path, arguments: &str) -> (i32, String, String) {
    let mut command = doorbuster(arguments);
    command.arg("--data-dir").arg(data_dir);
    finish(command, "").await
}

#[tokio::test(flavor = "multi_thread")]
async fn up_runs_a_demo_restarts_its_servers_keeps_its_data_and_leaves_nothing_behind() {
    let data_dir = scratch_dir().join("with space");
    let up = async || {
        let mut command = doorbuster("up --demo --listen 127.0.0.1:0 --data-dir");
        command.arg(&data_dir);
        program::start(command, "Ctrl-C").await
    };
    let status = async || serde_json::from_str::<Value>(&in_folder(&data_dir, "status --json").await.1).unwrap();
    let (mut process, welcome) = up().await;
    let (first, children) = (status().await, descendants(process.id().unwrap()));
    assert_eq!(first["lock_urls"].as_array().unwrap().len(), 3);
    let addresses = listening(&children);
    assert!(
        addresses.len() >= 8 && addresses.iter().all(|address| LOOPBACK.iter().any(|own| address.starts_with(own))),
        "{addresses:?}"
    );
    assert!(in_folder(&data_dir, "up").await.2.contains("already running"));

    let password = welcome.split("buyer / ").nth(1).unwrap().lines().next().unwrap();
    let (api, login) = (Api::at(first["url"].as_str().unwrap()), calls::login(&Login::new("buyer", password)));
    let token = api.send(login.clone()).await.unwrap().access_token;
    let sku = welcome.split("/v1/skus/").nth(1).unwrap().split('/').next().unwrap().parse().unwrap();
    let order = api
        .send(calls::purchase(sku, &doorbuster::workflows::rush::PURCHASE).bearer(&token).header("Prefer", "wait=30"))
        .await
        .unwrap();
    api.send(calls::pay_in_sandbox(order.id).bearer(&token)).await.unwrap();

    for server in ["postgres", "redis", "rabbitmq"] {
        program::signal(first["pids"][server].as_u64().unwrap() as u32, Signal::SIGKILL);
    }
    eventually("all three are back", async || {
        let (now, ready) =
            (status().await, reqwest::get(format!("{}/readyz", first["url"].as_str().unwrap())).await.unwrap());
        (["postgres", "redis", "rabbitmq"].iter().all(|server| now["pids"][server] != first["pids"][server])
            && ready.status() == 200)
            .then_some(())
    })
    .await;
    let (code, report, errors) = in_folder(&data_dir, "rush run --json").await;
    assert_eq!((code, &serde_json::from_str::<Value>(&report).expect(&errors)["orders"]), (0, &100.into()), "{report}");

    let children = descendants(process.id().unwrap());
    program::signal(process.id().unwrap(), Signal::SIGINT);
    assert!(process.wait().await.unwrap().success());
    eventually("no process is left", async || children.iter().all(|&pid| parent_if_alive(pid).is_none()).then_some(()))
        .await;
    assert!(in_folder(&data_dir, "status").await.2.contains("no `doorbuster up` is running"));

    let (mut process, _) = up().await;
    let api = Api::at(status().await["url"].as_str().unwrap());
    assert_eq!(api.send(calls::my_order(order.id).bearer(&token)).await.unwrap().status, OrderStatus::Paid);
    assert_eq!(api.send(calls::shop_sale_sessions()).await.unwrap().items.len(), 2, "the demo is not made twice");
    let children = descendants(process.id().unwrap());
    process.kill().await.unwrap();
    eventually("kill -9 leaves no process either", async || {
        children.iter().all(|&pid| parent_if_alive(pid).is_none()).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn up_leaves_a_folder_with_other_files_alone() {
    let folder = scratch_dir();
    fs::write(folder.join("notes.txt"), "mine").unwrap();
    let (code, _, errors) = in_folder(&folder, "up").await;
    assert!(code == 2 && errors.contains("holds other files"), "{errors}");
    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn serve_refuses_a_missing_or_bad_setting_and_names_it() {
    let good = crate::harness::new_database().await.settings(SECRET);
    let closed = format!("127.0.0.1:{}", doorbuster::stack::free_port().unwrap());
    for (name, value, expected) in [
        ("secret", "", "`secret` (DOORBUSTER_SECRET) is missing"),
        ("secret", "hunter2", "`secret` (DOORBUSTER_SECRET) is not valid: it must have at least 32"),
        ("database_url", "", "DOORBUSTER_DATABASE_URL) is missing"),
        ("database_url", "mysql://hunter2@localhost/shop", "DOORBUSTER_DATABASE_URL) is not valid"),
        ("redis_url", "redis+sentinel://:hunter2@localhost", "ends with the group's name"),
        ("amqp_url", "http://a:hunter2@localhost", "DOORBUSTER_AMQP_URL) is not valid"),
        ("lock_urls", "localhost", "DOORBUSTER_LOCK_URLS) is not valid"),
        ("verdict_wait", "2", "DOORBUSTER_VERDICT_WAIT) is not valid"),
        ("max_backlog", "0", "DOORBUSTER_MAX_BACKLOG) is not valid: it must be from 1"),
        ("trusted_proxies", "10.0.0.0/8, proxy", "`proxy` is neither an address nor a range"),
        ("role", "web", "DOORBUSTER_ROLE) is not valid: it must be all, api or worker"),
        ("log_format", "xml", "DOORBUSTER_LOG_FORMAT) is not valid: it must be text or json"),
        ("tls_key", "key.pem", "DOORBUSTER_TLS_CERTIFICATE) is missing"),
        ("admin_listen", "8081", "DOORBUSTER_ADMIN_LISTEN) is not valid"),
        ("metrics_token", "hunter2", "DOORBUSTER_METRICS_TOKEN) is not valid: it must have at least 16"),
        ("registration", "maybe", "DOORBUSTER_REGISTRATION) is not valid"),
        ("verdict_wiat", "2s", "DOORBUSTER_VERDICT_WIAT) does not exist"),
        ("demo", "true", "DOORBUSTER_DEMO) does not exist"),
        (
            "database_url",
            &format!("postgres://a:hunter2@{closed}/shop"),
            "cannot connect to PostgreSQL at `database_url`",
        ),
        ("redis_url", &format!("redis://:hunter2@{closed}"), "cannot connect to Redis at `redis_url`"),
        ("lock_urls", &format!("redis://:hunter2@{closed}"), "`lock_urls`"),
        ("amqp_url", &format!("amqp://a:hunter2@{closed}"), "cannot connect to RabbitMQ at `amqp_url`"),
    ] {
        let command =
            with_settings(with_settings(doorbuster("serve --listen 127.0.0.1:0"), &good), &[(name, value.to_owned())]);
        let (code, _, errors) = finish(command, "").await;
        assert!(code == 2 && errors.contains(expected) && !errors.contains("hunter2"), "{name}={value}: {errors}");
    }
    for (path, expected) in [("/no/such.pem", "cannot read /no/such.pem"), ("Cargo.toml", "holds no certificate")] {
        let files = ["tls_certificate", "tls_key"].map(|name| (name, path.to_owned()));
        let command = with_settings(with_settings(doorbuster("serve --listen 127.0.0.1:0"), &good), &files);
        let (code, _, errors) = finish(command, "").await;
        assert!(code == 2 && errors.contains(expected) && errors.contains("`tls_certificate`"), "{errors}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn commands_work_against_the_servers_in_a_settings_file() {
    let shop = Shop::open(1).await;
    let (folder, addresses) = (scratch_dir(), &shop.addresses);
    let settings = format!(
        "\u{feff}database_url = {:?}\r\nredis_url = {:?}\r\nlock_urls = {:?}\r\namqp_url = {:?}\r\nsecret = {SECRET:?}\r\nlisten = \"{}\"\r\n",
        addresses.database_url,
        addresses.redis_url,
        stack().addresses.lock_urls,
        addresses.amqp_url,
        shop.nodes[0].address
    );
    fs::write(folder.join("settings"), settings).unwrap();
    let run = async |arguments: &str, input: &str| {
        let mut command = doorbuster(&format!("{arguments} --config settings"));
        command.current_dir(&folder);
        finish(command, input).await
    };
    let login = |password: &str| shop.node(0).send(calls::login(&Login::new("ops", password)));

    assert_eq!(run("migrate", "").await.0, 0);
    assert!(run("admin create ops", "short\n").await.2.contains("password: must be 8 to 256"));
    assert_eq!(run("admin create ops", "first password\r\n").await.0, 0);
    let token = login("first password").await.unwrap().access_token;
    shop.node(0).send(calls::themes().bearer(&token)).await.unwrap();
    assert_eq!(run("admin reset-password OPS", "second password").await.0, 0);
    assert!(login("first password").await.is_err() && login("second password").await.is_ok());
    eventually("the old token stops working", async || shop.node(0).send(calls::themes().bearer(&token)).await.err())
        .await;

    shop.sale(Plan::of(&[5])).await;
    let (code, _, errors) = run("rush run --stock 5 --buyers 9", "").await;
    assert!(code == 2 && errors.contains("The real sale \"Morning\" is open"), "{errors}");
    let (code, report, _) = run("rush run --stock 5 --buyers 9 --yes", "").await;
    assert!(
        code == 0
            && ["Answers", "Stored orders", "p99", "sold_out", "every unit is accounted for"]
                .iter()
                .all(|part| report.contains(part)),
        "{report}"
    );

    assert_eq!(run("rush prepare --stock 5 --buyers 9 --out load --yes", "").await.0, 0);
    let tokens = fs::read_to_string(folder.join("load/tokens.txt")).unwrap();
    let sale: Value = serde_json::from_slice(&fs::read(folder.join("load/sale.json")).unwrap()).unwrap();
    let request = reqwest::Client::new()
        .post(sale["purchase_url"].as_str().unwrap())
        .body(sale["purchase_body"].as_str().unwrap().to_owned());
    let response =
        request.bearer_auth(tokens.lines().last().unwrap()).header("Prefer", "wait=30").send().await.unwrap();
    assert_eq!((response.status().as_u16(), tokens.lines().count()), (201, 9));

    assert_eq!(run("rush clean", "").await.1, "Rehearsals removed: 2.\n");
    assert_eq!(run("audit", "").await.0, 0);
    sqlx::query("update skus set stock = stock + 1").execute(&shop.ledger).await.unwrap();
    let (code, report, _) = run("audit --json", "").await;
    assert_eq!((code, &serde_json::from_str::<Value>(&report).unwrap()["ok"]), (1, &false.into()));
}

#[tokio::test]
async fn bash_completes_a_command_with_the_printed_script() {
    let (exit, script, _) = finish(doorbuster("completions Bash"), "").await;
    let mut bash = tokio::process::Command::new("bash");
    bash.stdin(Stdio::piped()).stdout(Stdio::piped());
    let typed = "COMP_WORDS=(doorbuster rush pre); COMP_CWORD=2; _doorbuster doorbuster pre rush; echo $COMPREPLY";
    let (_, completed, complaint) = finish(bash, &format!("{script}\n{typed}")).await;
    assert_eq!((exit, completed.trim()), (0, "prepare"), "{complaint}");
}
