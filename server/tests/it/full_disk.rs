//! `doorbuster up` on a disk that fills up, and the supervision of its servers.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use doorbuster::{
    stack::{Child, Folder},
    workflows::rush::PURCHASE,
};
use doorbuster_api::{accounts::Login, calls, ids::SkuId, orders::OrderStatus};
use nix::{sys::signal::Signal, unistd::geteuid};
use tokio::process::Command;

use crate::harness::{
    Api, SECRET, eventually, new_database,
    program::{self, doorbuster, with_settings},
    scratch_dir,
};

/// Returns the command for an `up` whose data directory is on a 256 MiB tmpfs at `mount_point`.
///
/// The mount is in a namespace of its own, so it ends with the process. Only root can have one without a user namespace.
fn create_up_command(mount_point: &Path) -> Command {
    let script =
        r#"mount -t tmpfs -o size=256m disk "$1" && exec "$0" up --demo --listen 127.0.0.1:0 --data-dir "$1/data""#;
    let mut command = Command::new("unshare");
    if !geteuid().is_root() {
        command.args(["--map-current-user", "--keep-caps"]);
    }
    command.args(["--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_doorbuster")]).arg(mount_point);
    command.env_clear().envs(std::env::vars().filter(|(name, _)| !name.starts_with("DOORBUSTER_")));
    command.stdout(Stdio::piped()).kill_on_drop(true);
    command
}

/// Returns the ids of the child processes that the thread `thread_name` of process `pid` has started.
fn list_children(pid: u32, thread_name: &str) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten().map(|entry| entry.path());
    let read_file = |path: PathBuf| fs::read_to_string(path).unwrap_or_default();
    let threads = threads.filter(|thread| read_file(thread.join("comm")).trim() == thread_name);
    let children = String::from_iter(threads.map(|thread| read_file(thread.join("children"))));
    children.split_whitespace().map(|child| child.parse().unwrap()).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn up_names_a_full_disk_starts_no_server_on_it_and_recovers() {
    let mount_point = scratch_dir();
    let log_path = scratch_dir().join("up.log");
    let mut command = create_up_command(&mount_point);
    command.stderr(File::create(&log_path).unwrap());
    let (mut process, welcome) = program::start(command, "Ctrl-C").await;
    let pid = process.id().unwrap();
    let find_value = |prefix: &str| welcome.split(prefix).nth(1).unwrap().split_whitespace().next().unwrap();
    let api = Api::at(find_value("is up at "));
    let token = api.send(calls::login(&Login::new("buyer", find_value("buyer / ")))).await.unwrap().access_token;
    let sku: SkuId = find_value("/v1/skus/").split('/').next().unwrap().parse().unwrap();
    let purchase = calls::purchase(sku, &PURCHASE).bearer(&token).header("Prefer", "wait=30");
    let first_order = api.send(purchase.clone()).await.unwrap();
    api.send(calls::cancel_my_order(first_order.id).bearer(&token)).await.unwrap();
    let wait_for_log = async |text: String| {
        eventually(&format!("the log has `{text}`"), async || {
            fs::read_to_string(&log_path).unwrap().contains(&text).then_some(())
        })
        .await;
    };

    let filler_path = format!("/proc/{pid}/root{}/filler", mount_point.display());
    let written = io::copy(&mut io::repeat(0).take(256 << 20), &mut File::create(&filler_path).unwrap());
    assert_eq!(written.unwrap_err().kind(), ErrorKind::StorageFull);
    let message = format!("the disk that holds {}/data is full", mount_point.display());
    wait_for_log(message.clone()).await;
    // Each server exits at some later write. Killing them makes that moment certain.
    for server in ["rabbitmq", "postgres", "redis"] {
        for child in list_children(pid, server) {
            let _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(child as i32), Signal::SIGKILL);
        }
        wait_for_log(format!("{server} is not started until there is space: {message}")).await;
    }
    for server in ["rabbitmq", "postgres", "redis"] {
        assert_eq!(list_children(pid, server), [0_u32; 0], "{server}");
    }

    fs::remove_file(filler_path).unwrap();
    wait_for_log("has space again".into()).await;
    let purchase = purchase.header("Idempotency-Key", "second");
    eventually("a new order is stored", async || {
        (api.send(purchase.clone()).await.unwrap().status == OrderStatus::Unpaid).then_some(())
    })
    .await;
    assert_eq!(api.send(calls::my_order(first_order.id).bearer(&token)).await.unwrap().status, OrderStatus::Cancelled);
    for server in ["rabbitmq", "postgres", "redis"] {
        assert_eq!(list_children(pid, server).len(), 1, "{server}");
    }
    program::signal(pid, Signal::SIGINT);
    assert!(process.wait().await.unwrap().success());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_whose_log_is_on_a_full_disk_keeps_running() {
    let mut command = with_settings(doorbuster("serve --listen 127.0.0.1:0"), &new_database().await.settings(SECRET));
    command.env("DOORBUSTER_LOG", "debug").stderr(File::options().write(true).open("/dev/full").unwrap());
    let (_process, output) = program::start(command, "is serving").await;
    Api::at(output.split_whitespace().next_back().unwrap()).send(calls::shop_sale_sessions()).await.unwrap();
}

/// Supervises a shell that logs its start time in nanoseconds and then runs `script`.
fn start_shell(directory: &Folder, script: &str) -> Child {
    let mut command = std::process::Command::new("sh");
    command.args(["-c", &format!("date +%s%N; {script}")]);
    Child::start("shell", directory, command, Signal::SIGTERM).unwrap()
}

fn read_start_times(directory: &Folder) -> Vec<Duration> {
    let log = fs::read_to_string(directory.log("shell")).unwrap();
    log.lines().map(|line| Duration::from_nanos(line.parse().unwrap())).collect()
}

#[tokio::test]
async fn the_restart_delay_of_a_failing_server_doubles() {
    let directory = Folder::at(&scratch_dir()).unwrap();
    let _child = start_shell(&directory, "exit 1");
    let times = eventually("it starts four times", async || {
        Some(read_start_times(&directory)).filter(|times| times.len() >= 4)
    });
    for (pair, minimum_ms) in times.await.windows(2).zip([500, 1_000, 2_000]) {
        assert!(pair[1] - pair[0] >= Duration::from_millis(minimum_ms), "{pair:?}");
    }
}

#[tokio::test]
async fn a_server_whose_pid_file_cannot_be_written_runs_once() {
    let directory = Folder::at(&scratch_dir()).unwrap();
    // A file cannot replace a directory.
    let obstacle = directory.part("shell.pid").unwrap();
    let child = start_shell(&directory, "exec sleep 300");
    eventually("it starts", async || read_start_times(&directory).pop()).await;
    fs::remove_dir(obstacle).unwrap();
    eventually("the pid file is written", async || child.pid().ok()).await;
    assert_eq!(read_start_times(&directory).len(), 1);
}
