//! What `doorbuster doctor` reports about Redis and the lock nodes, and which findings stop a node's start.

use doorbuster::stack::free_port;
use serde_json::Value;

use crate::{
    harness::{
        PrivateRedis, SECRET, Shop, eventually, new_database,
        program::{doorbuster, finish, with_settings},
        stack,
    },
    hosted_redis::{RESTRICTED_USER, format_restricted_url},
    own_servers::start_cluster,
};

/// Runs the binary, and asserts that it prints no password. Returns the exit code and all output.
async fn run_command(arguments: &str, redis_url: &str, lock_urls: &str) -> (i32, String, String) {
    let command = with_settings(doorbuster(arguments), &stack().addresses.settings(SECRET));
    let overrides = [("redis_url", redis_url.to_owned()), ("lock_urls", lock_urls.to_owned())];
    let (exit_code, stdout, stderr) = finish(with_settings(command, &overrides), "").await;
    let output = format!("{stdout}{stderr}");
    assert!(!output.contains("sesame") && !output.contains("hunter2"), "{output}");
    (exit_code, stdout, stderr)
}

/// Asserts that the Redis findings are `expected`, each as `severity check`. Returns their causes.
async fn assert_findings(redis_url: &str, lock_urls: &str, expected: &[&str]) -> String {
    let (exit_code, stdout, _) = run_command("doctor --json", redis_url, lock_urls).await;
    let diagnosis: Value = serde_json::from_str(&stdout).unwrap();
    let get_text = |finding: &Value, field: &str| finding[field].as_str().unwrap().to_owned();
    let findings = diagnosis["findings"].as_array().unwrap().iter();
    let findings = Vec::from_iter(findings.filter(|finding| get_text(finding, "check").starts_with("redis.")));
    let summaries =
        findings.iter().map(|finding| [get_text(finding, "severity"), get_text(finding, "check")].join(" "));
    assert_eq!(Vec::from_iter(summaries), expected, "{stdout}");
    assert_eq!(exit_code, i32::from(expected.iter().any(|summary| summary.starts_with("error"))), "{stdout}");
    assert!(findings.iter().all(|finding| !get_text(finding, "remedy").is_empty()));
    findings.iter().map(|finding| get_text(finding, "cause")).collect()
}

fn format_unreachable_url() -> String {
    format!("redis://:hunter2@127.0.0.1:{}", free_port().unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn doctor_reports_each_fault_of_the_main_redis() {
    let server = PrivateRedis::configured(RESTRICTED_USER, &[]).await;
    assert_findings(&server.url, "", &[]).await;
    eventually("only keys that expire within 2 ms were left", async || {
        server.command::<Vec<String>>("KEYS *").await.unwrap().is_empty().then_some(())
    })
    .await;
    assert_findings(&format_unreachable_url(), "", &["error redis.unreachable"]).await;
    for credentials in [":hunter2@", "shop:hunter2@", ""] {
        assert_findings(&server.url.replace(":sesame@", credentials), "", &["error redis.authentication"]).await;
    }
    let cause = assert_findings(&format_restricted_url(&server), "", &["warning redis.eviction_policy"]).await;
    assert!(cause.contains("neither INFO nor CONFIG GET"), "{cause}");

    let replicate = format!("REPLICAOF 127.0.0.1 {}", free_port().unwrap());
    for (fault, repair, expected_finding, expected_cause) in [
        (&*replicate, "REPLICAOF NO ONE", "error redis.read_only", "replica"),
        ("CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0", "error redis.out_of_memory", "out of memory"),
        ("ACL SETUSER default -hmget -zadd", "ACL SETUSER default +@all", "error redis.denied_commands", "HMGET, ZADD"),
        ("ACL SETUSER default -evalsha", "ACL SETUSER default +@all", "error redis.denied_commands", "evalsha"),
        ("ACL SETUSER default resetkeys", "ACL SETUSER default allkeys", "error redis.denied_commands", "key"),
        ("CONFIG SET maxmemory-policy volatile-lru", "PING", "warning redis.eviction_policy", "volatile-lru"),
        ("ACL SETUSER default -info", "PING", "warning redis.eviction_policy", "volatile-lru"),
    ] {
        server.command::<()>(fault).await.unwrap();
        let cause = assert_findings(&server.url, "", &[expected_finding]).await;
        assert!(cause.contains(expected_cause) && cause.contains("`redis_url`"), "{fault}: {cause}");
        server.command::<()>(repair).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn doctor_names_a_renamed_command_and_a_node_refuses_to_start_without_it() {
    let server = PrivateRedis::configured("rename-command UNLINK \"\"", &[]).await;
    let cause = assert_findings(&server.url, "", &["error redis.denied_commands"]).await;
    assert!(cause.ends_with("commands: UNLINK"), "{cause}");
    let (exit_code, _, stderr) = run_command("serve --listen 127.0.0.1:0", &server.url, "").await;
    assert!(exit_code == 2 && stderr.contains("add `+unlink`"), "{stderr}");
}

#[tokio::test(flavor = "multi_thread")]
async fn doctor_reports_sharding_behind_one_address() {
    let members = start_cluster(&["0 8191", "8192 16383"], "").await;
    let url = &members[0].url;
    assert_findings(url, "", &["warning redis.cross_slot"]).await;
    assert_findings(&url.replace("redis:", "redis+cluster:"), "", &[]).await;
    assert_findings(&stack().addresses.redis_url, url, &["error redis.cross_slot"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_majority_of_unusable_lock_nodes_is_an_error() {
    let addresses = new_database().await;
    let unreachable_url = format_unreachable_url();
    let out_of_memory = PrivateRedis::configured("maxmemory 1", &[]).await;

    let minority = [&*addresses.lock_urls[0], &addresses.lock_urls[1], &unreachable_url].join(",");
    let cause = assert_findings(&addresses.redis_url, &minority, &["warning redis.unreachable"]).await;
    assert!(cause.contains(unreachable_url.rsplit('@').next().unwrap()), "{cause}");
    Shop::on(addresses.clone(), addresses.clone(), 1, &[("lock_urls", &minority)]).await;

    let majority = [&*addresses.lock_urls[0], &out_of_memory.url, &unreachable_url].join(",");
    assert_findings(&addresses.redis_url, &majority, &["error redis.out_of_memory", "error redis.unreachable"]).await;
}
