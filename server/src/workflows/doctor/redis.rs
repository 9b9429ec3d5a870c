//! Checks the main Redis and the lock nodes by running the real scripts on scratch keys.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::future::join_all;
use redis::{InfoDict, Script};

use super::{Finding, Severity};
use crate::{
    gate::Gates,
    infra::{
        board::Board,
        redis::{Primary, Redis, RedisTarget},
        settings::Settings,
    },
    limits, locks,
    model::{Error, Result},
};

const UNREACHABLE: &str = "redis.unreachable";
const DENIED_COMMANDS: &str = "redis.denied_commands";
const CROSS_SLOT: &str = "redis.cross_slot";
const EVICTION_POLICY: &str = "redis.eviction_policy";
/// A call times out after 1 s, which a busy machine can exceed once.
const MAX_ATTEMPTS: usize = 3;

/// The commands that Redlock uses, as ACL rules name them.
const LOCK_COMMANDS: &str =
    "evalsha script|load time get set del exists pttl pexpire zadd zcount zrange zrem zremrangebyscore";
/// The commands that the main Redis needs for everything but Redlock.
const MAIN_COMMANDS: &str =
    "evalsha script|load time set mget expire pexpire persist rename unlink hdel hget hgetall hlen hmget hset hvals";

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Main,
    /// `lock_urls` is empty.
    MainWithLocks,
    LockNode,
}

struct Server {
    /// Names the setting, and never contains credentials.
    label: String,
    target: RedisTarget,
    role: Role,
}

pub async fn check(settings: &Settings) -> Vec<Finding> {
    let main = Server {
        label: "Redis at `redis_url`".to_owned(),
        target: settings.redis.clone(),
        role: if settings.lock_nodes.is_empty() { Role::MainWithLocks } else { Role::Main },
    };
    let lock_nodes = Vec::from_iter(settings.lock_nodes.iter().map(|client| Server {
        label: format!("the lock node {} in `lock_urls`", client.get_connection_info().addr()),
        target: RedisTarget::Single(client.clone()),
        role: Role::LockNode,
    }));
    let mut findings = Vec::new();
    for _ in 0..MAX_ATTEMPTS {
        let (main_findings, lock_findings) = tokio::join!(main.check(), check_lock_nodes(&lock_nodes));
        findings = [main_findings, lock_findings].concat();
        if !findings.iter().any(|finding| is_error(finding) && finding.check == UNREACHABLE) {
            break;
        }
    }
    findings
}

/// While a majority of `lock_nodes` has no error, the errors of the others are warnings.
async fn check_lock_nodes(lock_nodes: &[Server]) -> Vec<Finding> {
    let findings_by_node = join_all(lock_nodes.iter().map(Server::check)).await;
    let usable_count = findings_by_node.iter().filter(|findings| !findings.iter().any(is_error)).count();
    let mut findings = findings_by_node.concat();
    if usable_count > lock_nodes.len() / 2 {
        findings.iter_mut().for_each(|finding| finding.severity = Severity::Warning);
    }
    findings
}

fn is_error(finding: &Finding) -> bool {
    finding.severity == Severity::Error
}

impl Server {
    async fn check(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        if let Err(error) = self.collect_findings(&mut findings).await {
            findings.push(self.classify_error(&error));
        }
        findings
    }

    async fn collect_findings(&self, findings: &mut Vec<Finding>) -> Result<()> {
        let redis = Arc::new(Redis::lazy(self.target.clone()));
        redis.detect_sharding().await?;
        if let Some(finding) = self.check_commands(&redis).await? {
            findings.push(finding);
            return Ok(());
        }
        findings.extend(self.check_eviction_policy(&redis).await?);

        let scratch_name = format!("doctor-{:016x}", rand::random::<u64>());
        if self.role != Role::LockNode {
            Gates::probe_scripts(redis.clone(), &scratch_name).await?;
            limits::probe_script(&redis, &scratch_name).await?;
            // Its key expires after 1 ms.
            let board = Board::<u8>::new(redis.clone(), &scratch_name, "board", Duration::from_millis(1));
            board.post(0, &0).await?;
            board.read().await?;
        }
        if self.role != Role::Main {
            locks::probe_scripts(redis.clone(), &scratch_name).await?;
        }
        findings.extend(self.check_sharding(&redis));
        Ok(())
    }

    /// Checks the version, and that the user may run each command of the server's role.
    async fn check_commands(&self, redis: &Redis) -> Result<Option<Finding>> {
        let lists: &[&str] = match self.role {
            Role::Main => &[MAIN_COMMANDS],
            Role::MainWithLocks => &[MAIN_COMMANDS, LOCK_COMMANDS],
            Role::LockNode => &[LOCK_COMMANDS],
        };
        let mut commands = Vec::from_iter(lists.iter().flat_map(|list| list.split(' ')));
        commands.sort_unstable();
        commands.dedup();
        let script = Script::new(include_str!("denied_commands.lua"));
        let denied: Option<Vec<String>> = redis.run(script.key("doorbuster:doctor").arg(commands)).await?;
        let label = &self.label;
        Ok(match denied {
            None => Some(Finding::error(
                "redis.version",
                format!("{label} is older than version 7.0"),
                "upgrade it to Redis 7.0 or later, or to Valkey",
            )),
            Some(denied) if denied.is_empty() => None,
            Some(denied) => Some(Finding::error(
                DENIED_COMMANDS,
                format!("{label} denies these commands: {}", denied.join(", ").to_uppercase()),
                format!("add `+{}` to the user's ACL rules, and remove any `rename-command`", denied.join(" +")),
            )),
        })
    }

    async fn check_eviction_policy(&self, redis: &Redis) -> Result<Option<Finding>> {
        let label = &self.label;
        for primary in redis.list_primaries().await? {
            let cause = match read_eviction_policy(&primary).await.as_deref() {
                Some("noeviction") => continue,
                Some(policy) => format!("{label} has `maxmemory-policy {policy}`, so it evicts keys when it is full"),
                None => format!("{label} reports its `maxmemory-policy` through neither INFO nor CONFIG GET"),
            };
            let remedy = "ensure that `maxmemory-policy` is `noeviction`; an eviction forces a rebuild of a gate, \
                          resets a rate limit or ends a lease";
            return Ok(Some(Finding::warning(EVICTION_POLICY, cause, remedy)));
        }
        Ok(None)
    }

    fn check_sharding(&self, redis: &Redis) -> Option<Finding> {
        let label = &self.label;
        if self.role == Role::LockNode {
            let cause = format!("{label} is a member of a Redis Cluster, and redirects keys to other members");
            return redis.is_cluster().then(|| Finding::error(CROSS_SLOT, cause, "use a standalone Redis server"));
        }
        (redis.is_sharded() && !matches!(self.target, RedisTarget::Cluster(_))).then(|| {
            Finding::warning(
                CROSS_SLOT,
                format!("{label} is sharded (CROSSSLOT), so each listing needs script calls of its own"),
                "none is required; for a Redis Cluster, name several members in a `redis+cluster://` URL",
            )
        })
    }

    /// It matches the text, because an error inside a script has the code `ERR` in some versions of Redis.
    fn classify_error(&self, error: &Error) -> Finding {
        let label = &self.label;
        let message = error.to_string();
        // An "unknown command" error quotes the arguments, which for AUTH are the credentials.
        let message = message.split(", with args").next().unwrap_or_default().trim_start_matches("Redis: ");
        let lowercase_message = message.to_lowercase();
        let contains_any = |patterns: &[&str]| patterns.iter().any(|pattern| lowercase_message.contains(pattern));
        let (check, cause, remedy) = if contains_any(&["wrongpass", "noauth", "authenticat", "password"]) {
            (
                "redis.authentication",
                format!("{label} rejects the credentials"),
                "correct the user name and the password in the URL, and percent-encode special characters",
            )
        } else if contains_any(&["readonly", "read only", "masterdown"]) {
            (
                "redis.read_only",
                format!("{label} is a read-only replica"),
                "use the address of the primary, or a `redis+sentinel://` URL",
            )
        } else if contains_any(&["maxmemory"]) {
            ("redis.out_of_memory", format!("{label} is out of memory"), "raise `maxmemory`, or delete unused keys")
        } else if contains_any(&["noperm", "acl failure", "can't access", "unknown command", "not allowed"]) {
            (
                DENIED_COMMANDS,
                format!("{label} denies a command or a key"),
                "add `+evalsha +script|load ~doorbuster:*` and the named command to the user's ACL rules",
            )
        } else if contains_any(&["crossslot"]) {
            (CROSS_SLOT, format!("{label} rejects keys with one hash tag"), "configure it to shard by `{hash tag}`")
        } else if contains_any(&["script", "misconf", "noreplicas"]) {
            ("redis.scripts", format!("{label} cannot run a script"), "correct the error that the server reports")
        } else {
            (
                UNREACHABLE,
                format!("cannot connect to {label}"),
                "check that the server is running, and check its host, port, firewall rules and TLS settings",
            )
        };
        Finding::error(check, format!("{cause}: {message}"), remedy)
    }
}

async fn read_eviction_policy(primary: &Primary) -> Option<String> {
    let info = primary.query::<InfoDict>(redis::cmd("INFO").arg("memory")).await;
    if let Some(policy) = info.ok().and_then(|info| info.get("maxmemory_policy")) {
        return Some(policy);
    }
    let config = primary.query(redis::cmd("CONFIG").arg(("GET", "maxmemory-policy"))).await;
    config.ok().and_then(|settings: HashMap<String, String>| settings.into_values().next())
}
