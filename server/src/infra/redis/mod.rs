//! One connection to Redis, be it a single server, a Sentinel group or a Cluster.
//!
//! The library's own reconnecting wrappers make callers wait without bound and never ask Sentinel
//! again. Here a failed call drops the link, and the next call makes a new one.

mod primaries;
mod sentinel;

use std::{
    str::FromStr,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Context, anyhow, bail};
use arc_swap::ArcSwapOption;
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, ErrorKind, FromRedisValue, IntoConnectionInfo, RedisError,
    RedisResult, ScriptInvocation, ServerErrorKind, aio::MultiplexedConnection, cluster::ClusterClient,
    cluster_async::ClusterConnection, io::tcp::TcpSettings,
};
use rslock::LockManager;
use tokio::{sync::Mutex, time::timeout};
use url::Url;

pub use self::primaries::Primary;
use self::sentinel::SentinelGroup;
use super::breaker::Breaker;
use crate::model::{Error, Result};

const CALL_TIMEOUT: Duration = Duration::from_secs(1);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const ASK_SENTINEL_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum RedisTarget {
    Single(Client),
    Sentinel(SentinelGroup),
    Cluster(Box<ClusterClient>),
}

fn no_delay() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}

pub fn client(url: &str) -> RedisResult<Client> {
    Client::open(url.into_connection_info()?.set_tcp_settings(no_delay()))
}

fn build_cluster_client<T: IntoConnectionInfo>(members: impl IntoIterator<Item = T>) -> RedisResult<ClusterClient> {
    let builder = ClusterClient::builder(members).tcp_settings(no_delay());
    builder.connection_timeout(CONNECT_TIMEOUT).response_timeout(CALL_TIMEOUT).build()
}

impl FromStr for RedisTarget {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let (scheme, rest) = text.split_once("://").context("it must start with redis:// or rediss://")?;
        let Some((scheme, topology)) = scheme.split_once('+') else {
            return Ok(Self::Single(client(text)?));
        };
        // Several hosts are not a valid URL, so each gets one of its own.
        let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (login, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let url_of = |host: &str| format!("{scheme}://{login}{}", host.trim());
        match topology {
            "cluster" => Ok(Self::Cluster(build_cluster_client(hosts.split(',').map(url_of))?.into())),
            "sentinel" => {
                let tail = Url::parse(&format!("{scheme}://group{tail}"))?;
                let group = tail.path().trim_matches('/').to_owned();
                if group.is_empty() {
                    bail!("a Sentinel URL ends with the group's name, as in redis+sentinel://host:26379/mymaster");
                }
                let password = tail.query_pairs().find(|(name, _)| name == "sentinel_password").map(|(_, value)| value);
                let sentinel = |host: &str| {
                    let info = format!("{scheme}://{}", host.trim()).into_connection_info()?;
                    let login =
                        password.iter().fold(info.redis_settings().clone(), |login, word| login.set_password(word));
                    RedisResult::Ok(info.set_redis_settings(login))
                };
                Ok(Self::Sentinel(SentinelGroup {
                    sentinels: hosts.split(',').map(sentinel).collect::<Result<_, _>>()?,
                    name: group,
                    primary_template: url_of("primary").into_connection_info()?.set_tcp_settings(no_delay()),
                }))
            }
            _ => bail!("`{scheme}+{topology}` is unknown; use {scheme}+sentinel or {scheme}+cluster"),
        }
    }
}

#[derive(Clone)]
enum Connection {
    Primary(MultiplexedConnection),
    Cluster(ClusterConnection),
}

struct Link {
    connection: Connection,
    locks: LockManager,
    /// `None` in a Cluster.
    address: Option<ConnectionAddr>,
}

pub struct Redis {
    target: RedisTarget,
    link: Arc<ArcSwapOption<Link>>,
    connecting: Mutex<()>,
    breaker: Breaker,
    /// Set by a `redis+cluster://` URL, or by the first `MOVED` error from a `redis://` address.
    is_cluster: AtomicBool,
    /// Set by the first `CROSSSLOT` error. A proxy in front of several shards returns those, and never `MOVED`.
    rejects_cross_slot: AtomicBool,
}

impl Redis {
    pub async fn connect(target: RedisTarget) -> anyhow::Result<Self> {
        let redis = Self::lazy(target);
        redis.detect_sharding().await.context("cannot connect to Redis at `redis_url`")?;
        Ok(redis)
    }

    /// Connects at the first call.
    pub fn lazy(target: RedisTarget) -> Self {
        Self {
            is_cluster: matches!(target, RedisTarget::Cluster(_)).into(),
            rejects_cross_slot: false.into(),
            target,
            link: Arc::default(),
            connecting: Mutex::new(()),
            breaker: Breaker::new("Redis"),
        }
    }

    pub fn is_cluster(&self) -> bool {
        self.is_cluster.load(Relaxed)
    }

    /// Whether all keys of one script call must have the same hash tag.
    pub fn is_sharded(&self) -> bool {
        self.is_cluster() || self.rejects_cross_slot.load(Relaxed)
    }

    pub async fn probe(&self) -> Result<()> {
        self.run(&redis::Script::new("return 1").prepare_invoke()).await
    }

    /// Connects, and calls a script with keys in two slots, so that [`Self::is_sharded`] is right before a purchase.
    pub async fn detect_sharding(&self) -> Result<()> {
        self.probe().await?;
        if self.is_sharded() {
            return Ok(());
        }
        let result = self.run(&redis::Script::new("return 1").key(&["doorbuster:{1}", "doorbuster:{2}"])).await;
        if self.is_sharded() { Ok(()) } else { result }
    }

    pub async fn run<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> Result<T> {
        self.breaker.admit()?;
        match self.invoke_script(script).await? {
            // The script has not run, and the next connection follows redirects.
            Err(error) if is_redirect(&error) => {}
            reply => return Ok(reply?),
        }
        Ok(self.invoke_script(script).await??)
    }

    /// The outer error is a timeout or a failure to connect.
    async fn invoke_script<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> Result<RedisResult<T>> {
        let link = self.link().await.inspect_err(|_| self.breaker.record(false))?;
        let call = async {
            match link.connection.clone() {
                Connection::Primary(mut connection) => script.invoke_async(&mut connection).await,
                Connection::Cluster(mut connection) => script.invoke_async(&mut connection).await,
            }
        };
        // The Cluster client retries by itself, beyond its response timeout.
        let reply: Result<RedisResult<T>> = timeout(CALL_TIMEOUT, call).await.map_err(|_| timed_out());
        // An error with a code is the server's own, which came as quickly as any answer.
        self.breaker
            .record(reply.as_ref().is_ok_and(|reply| reply.as_ref().err().is_none_or(|error| error.code().is_some())));
        if let Ok(Err(error)) = &reply {
            self.is_cluster.fetch_or(is_redirect(error), Relaxed);
            self.rejects_cross_slot.fetch_or(is_cross_slot(error), Relaxed);
        }
        if !matches!(reply, Ok(Ok(_))) {
            self.link.compare_and_swap(&Some(link), None);
        }
        reply
    }

    /// Makes the next call ask Sentinel again, in case an old primary is still answering.
    pub fn find_primary_again(&self) {
        if matches!(self.target, RedisTarget::Sentinel(_)) {
            self.link.store(None);
        }
    }

    /// Redlock with this Redis as its only node.
    pub async fn lock_manager(&self) -> Result<LockManager> {
        Ok(self.link().await?.locks.clone())
    }

    async fn link(&self) -> Result<Arc<Link>> {
        if let Some(link) = self.link.load_full() {
            return Ok(link);
        }
        let connect_once = async {
            let _turn = self.connecting.lock().await;
            if let Some(link) = self.link.load_full() {
                return Ok(link);
            }
            let link = Arc::new(self.open().await?);
            self.link.store(Some(link.clone()));
            tokio::spawn(leave_if_replaced(self.target.clone(), Arc::downgrade(&link), Arc::downgrade(&self.link)));
            Ok(link)
        };
        timeout(CONNECT_TIMEOUT, connect_once).await.map_err(|_| timed_out())?
    }

    async fn open(&self) -> RedisResult<Link> {
        let primary = match &self.target {
            RedisTarget::Single(client) if self.is_cluster() => {
                return connect_to_cluster(build_cluster_client([client.get_connection_info().clone()])?).await;
            }
            RedisTarget::Single(client) => client.clone(),
            RedisTarget::Sentinel(group) => group.find_primary().await?,
            RedisTarget::Cluster(client) => return connect_to_cluster(*client.clone()).await,
        };
        let config = AsyncConnectionConfig::new().set_response_timeout(None);
        let connection = Connection::Primary(primary.get_multiplexed_async_connection_with_config(&config).await?);
        let address = Some(primary.get_connection_info().addr().clone());
        Ok(Link { connection, locks: LockManager::from_clients(vec![primary]), address })
    }
}

async fn connect_to_cluster(client: ClusterClient) -> RedisResult<Link> {
    let connection = Connection::Cluster(client.get_async_connection().await?);
    Ok(Link { connection, locks: LockManager::from_cluster_client(client), address: None })
}

fn is_redirect(error: &RedisError) -> bool {
    error.kind() == ErrorKind::Server(ServerErrorKind::Moved)
}

/// It also accepts `CROSSSLOT` in the message of an error with another code.
fn is_cross_slot(error: &RedisError) -> bool {
    [error.code(), error.detail()].into_iter().flatten().any(|text| text.contains("CROSSSLOT"))
}

/// After a failover the old primary may go on answering, with a gate that nobody rebuilds. No call fails, so
/// only Sentinel can tell.
async fn leave_if_replaced(target: RedisTarget, link: Weak<Link>, current: Weak<ArcSwapOption<Link>>) {
    let RedisTarget::Sentinel(group) = &target else { return };
    loop {
        tokio::time::sleep(ASK_SENTINEL_EVERY).await;
        let named = timeout(CONNECT_TIMEOUT, group.find_primary()).await;
        let (Some(link), Some(current)) = (link.upgrade(), current.upgrade()) else { return };
        if let Ok(Ok(named)) = named
            && link.address.as_ref() != Some(named.get_connection_info().addr())
        {
            current.compare_and_swap(&Some(link), None);
        }
    }
}

fn timed_out() -> Error {
    Error::unavailable(anyhow!("Redis did not answer in time"))
}
