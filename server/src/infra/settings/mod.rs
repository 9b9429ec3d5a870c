//! Reads and checks the settings. `server/defaults.toml` explains each one.

mod reader;

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, anyhow, bail};
use aws_lc_rs::hmac;
use hyper::header::HeaderName;
use ipnet::IpNet;
use lapin::uri::AMQPUri;
use serde::{Deserialize, Serialize};
use sqlx::postgres::PgConnectOptions;

pub use self::reader::Sources;
use self::reader::{Reader, describe, parsed};
use super::redis::RedisTarget;

const MIN_SECRET_CHARS: usize = 32;
const MIN_TOKEN_CHARS: usize = 16;

#[derive(Clone)]
pub struct Settings {
    pub role: NodeRole,
    pub listen: SocketAddr,
    pub admin_listen: Option<SocketAddr>,
    pub tls: Option<TlsFiles>,
    pub metrics_token: Option<Arc<str>>,
    pub shutdown_delay: Duration,
    pub addresses: Addresses,
    pub database: PgConnectOptions,
    pub database_connections: u32,
    pub redis: RedisTarget,
    pub lock_nodes: Vec<redis::Client>,
    pub amqp: AMQPUri,
    pub secret: Secret,
    pub registration: bool,
    pub access_token_lifetime: Duration,
    pub refresh_token_lifetime: Duration,
    pub warm_up_lead: Duration,
    pub verdict_wait: Duration,
    pub max_backlog: u32,
    pub max_requests_in_flight: usize,
    pub max_connections: usize,
    pub trusted_proxies: Vec<IpNet>,
    pub forwarded_header: HeaderName,
    pub throttle_after_failures: u32,
    pub ban_after_failures: u32,
    pub work_tries: u32,
    pub payment_grace: Duration,
    pub max_expiries: u16,
    pub webhook_networks: Vec<IpNet>,
    /// Lets buyers pay in the sandbox. Only `up --demo` sets it; it is not a setting on purpose.
    pub demo: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum NodeRole {
    All,
    /// No consumers and no cron jobs.
    Api,
    /// No API and no pages.
    Worker,
}

#[derive(Clone, Debug)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Clone, Copy, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum LogFormat {
    Text,
    Json,
}

impl LogFormat {
    /// By itself, because the log starts before the other settings are known.
    pub fn load(sources: Sources) -> Result<Self> {
        Self::read(&mut Reader::new(sources)?)
    }

    fn read(given: &mut Reader) -> Result<Self> {
        given.parsed("log_format", |format| format.parse().map_err(|_| "it must be text or json"))
    }
}

/// The servers' URLs, as they were given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Addresses {
    pub database_url: String,
    pub redis_url: String,
    pub lock_urls: Vec<String>,
    pub amqp_url: String,
}

impl Addresses {
    /// The settings that point a node at these servers.
    pub fn settings(&self, secret: &str) -> Vec<(&'static str, String)> {
        vec![
            ("database_url", self.database_url.clone()),
            ("redis_url", self.redis_url.clone()),
            ("lock_urls", self.lock_urls.join(",")),
            ("amqp_url", self.amqp_url.clone()),
            ("secret", secret.to_owned()),
        ]
    }
}

/// The one that signs, and then those that are only accepted.
#[derive(Clone)]
pub struct Secret(Vec<hmac::Key>);

impl Secret {
    /// A key of its own for each use, so that one kind of signature can never pass for another.
    /// The first signs.
    pub fn derive(&self, deployment: &str, purpose: &str) -> Vec<Vec<u8>> {
        let derive = |secret| hmac::sign(secret, format!("{deployment}/{purpose}").as_bytes()).as_ref().to_vec();
        self.0.iter().map(derive).collect()
    }
}

impl Settings {
    pub fn load(sources: Sources) -> Result<Self> {
        let mut given = Reader::new(sources)?;
        let day = 86_400;
        let addresses = Addresses {
            database_url: given.value("database_url")?,
            redis_url: given.value("redis_url")?,
            lock_urls: given.list("lock_urls")?,
            amqp_url: given.value("amqp_url")?,
        };
        let lock_nodes = addresses.lock_urls.iter().map(|url| parsed("lock_urls", url, super::redis::client));
        let mut secrets = given.each("accepted_secrets", parse_secret)?;
        secrets.insert(0, given.parsed("secret", parse_secret)?);
        let tls = match (given.optional("tls_certificate", str::parse)?, given.optional("tls_key", str::parse)?) {
            (Some(certificate), Some(key)) => Some(TlsFiles { certificate, key }),
            (None, None) => None,
            (Some(_), None) => bail!("{} is missing, and `tls_certificate` needs it", describe("tls_key")),
            (None, Some(_)) => bail!("{} is missing, and `tls_key` needs it", describe("tls_certificate")),
        };
        LogFormat::read(&mut given)?;
        let settings = Self {
            database: parsed("database_url", &addresses.database_url, parse_database_url)?,
            redis: parsed("redis_url", &addresses.redis_url, str::parse)?,
            lock_nodes: lock_nodes.collect::<Result<_>>()?,
            amqp: parsed("amqp_url", &addresses.amqp_url, parse_amqp_url)?,
            addresses,
            secret: Secret(secrets),
            role: given.parsed("role", |role| role.parse().map_err(|_| "it must be all, api or worker"))?,
            listen: given.parsed("listen", str::parse)?,
            admin_listen: given.optional("admin_listen", str::parse)?,
            tls,
            metrics_token: given.optional("metrics_token", parse_token)?,
            shutdown_delay: given.duration("shutdown_delay", 0..=300)?,
            database_connections: given.number("database_connections", 2..=1_000)?,
            registration: given.value("registration")?,
            access_token_lifetime: given.duration("access_token_lifetime", 1..=day)?,
            refresh_token_lifetime: given.duration("refresh_token_lifetime", 60..=3_650 * day)?,
            warm_up_lead: given.duration("warm_up_lead", 5..=30 * day)?,
            verdict_wait: given.duration("verdict_wait", 0..=30)?,
            max_backlog: given.number("max_backlog", 1..=100_000_000)?,
            max_requests_in_flight: given.number("max_requests_in_flight", 1..=1_000_000)?,
            max_connections: given.number("max_connections", 1..=10_000_000)?,
            trusted_proxies: given.each("trusted_proxies", parse_range)?,
            forwarded_header: given.parsed("forwarded_header", parse_forwarded_header)?,
            throttle_after_failures: given.number("throttle_after_failures", 1..=1_000_000)?,
            ban_after_failures: given.number("ban_after_failures", 1..=1_000_000)?,
            work_tries: given.number("work_tries", 2..=1_000_000)?,
            payment_grace: given.duration("payment_grace", 0..=day)?,
            max_expiries: given.number("max_expiries", 1..=100)?,
            webhook_networks: given.each("webhook_networks", parse_range)?,
            demo: false,
        };
        given.refuse_unknown()?;
        Ok(settings)
    }

    /// A worker has nothing for staff, and may still share its settings with the other nodes.
    pub fn staff_address(&self) -> Option<SocketAddr> {
        self.admin_listen.filter(|_| self.role != NodeRole::Worker)
    }

    /// The URL at which a listener on `address` is found from its own machine.
    pub fn url_of(&self, mut address: SocketAddr) -> String {
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        format!("{}://{address}", if self.tls.is_some() { "https" } else { "http" })
    }
}

fn parse_database_url(url: &str) -> Result<PgConnectOptions> {
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        bail!("it must start with postgres://");
    }
    // PgBouncer rejects this start-up parameter, and PostgreSQL 12 and later do not need it.
    Ok(url.parse::<PgConnectOptions>()?.extra_float_digits(None))
}

fn parse_amqp_url(url: &str) -> Result<AMQPUri> {
    // The library's message repeats the URL, password and all.
    let mut uri: AMQPUri = url.parse().map_err(|_| anyhow!("it must look like amqp://user:password@host/vhost"))?;
    // People end the URL with `/` for the default virtual host, whose name is `/`.
    if uri.vhost.is_empty() {
        uri.vhost = "/".into();
    }
    Ok(uri)
}

fn parse_range(text: &str) -> Result<IpNet> {
    let range = text.parse().or_else(|_| text.parse().map(|address: IpAddr| address.to_canonical().into()));
    range.map_err(|_| anyhow!("`{text}` is neither an address nor a range such as 10.0.0.0/8"))
}

fn parse_forwarded_header(name: &str) -> Result<HeaderName> {
    if name.eq_ignore_ascii_case("forwarded") {
        bail!("it must be a header that holds bare addresses, such as X-Forwarded-For");
    }
    Ok(name.parse()?)
}

fn parse_token(token: &str) -> Result<Arc<str>> {
    if token.len() < MIN_TOKEN_CHARS || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        bail!("it must have at least {MIN_TOKEN_CHARS} characters, all ASCII and no spaces");
    }
    Ok(token.into())
}

fn parse_secret(secret: &str) -> Result<hmac::Key> {
    if secret.chars().count() < MIN_SECRET_CHARS {
        bail!("it must have at least {MIN_SECRET_CHARS} characters; `openssl rand -hex 32` makes one");
    }
    Ok(hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()))
}
