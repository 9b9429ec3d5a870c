//! Accepts connections and runs hyper on them. poem's own server has a listen backlog of 128, no
//! `TCP_NODELAY`, no limit on the time for a request's head and no back-off on accept errors.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use nix::sys::resource::{Resource, getrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::TaskTracker;

use super::conversation::{Conversation, Stopping};
use crate::{
    api::{Connection, Site},
    infra::permit_pool::WaitReason,
    workflows::metrics::Places,
};

/// The kernel lowers it to `net.core.somaxconn`.
const BACKLOG: u32 = 65_535;
/// For a client to take any of what is being sent to it.
#[cfg(target_os = "linux")]
const SEND_TIMEOUT_MS: u32 = 60_000;
/// Connections past the limit, on each listener, so that staff, API keys and probes still get in. Each serves one request.
const SURPLUS: usize = 256;
/// On `admin_listen`, whose places no buyer can take.
pub const MAX_STAFF_CONNECTIONS: usize = 1_024;
/// For the connections to the servers, and for files.
const OTHER_FILES: usize = 256;
const DRAIN_LIMIT: Duration = Duration::from_secs(10);

/// Gives the address too, which has a real port in place of 0.
pub fn listen(address: SocketAddr, setting: &str) -> anyhow::Result<(TcpListener, SocketAddr)> {
    let open = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        // Accepted sockets inherit it.
        #[cfg(target_os = "linux")]
        nix::sys::socket::setsockopt(&socket, nix::sys::socket::sockopt::TcpUserTimeout, &SEND_TIMEOUT_MS)?;
        socket.bind(address)?;
        let address = socket.local_addr()?;
        io::Result::Ok((socket.listen(BACKLOG)?, address))
    };
    open().with_context(|| format!("cannot listen on {address} (the setting `{setting}`)"))
}

/// As many of the `wanted` connections as the limit on open files leaves room for.
pub fn affordable(wanted: usize, has_staff_listener: bool) -> usize {
    let files = getrlimit(Resource::RLIMIT_NOFILE).map_or(usize::MAX, |(files, _)| files as usize);
    let for_staff = if has_staff_listener { (MAX_STAFF_CONNECTIONS + SURPLUS).min(files / 8) } else { 0 };
    wanted.min(files.saturating_sub(SURPLUS + OTHER_FILES + for_staff))
}

#[derive(Clone)]
pub struct Server {
    tls: Option<TlsAcceptor>,
    stopping: Arc<Stopping>,
    tasks: TaskTracker,
}

impl Server {
    pub fn new(tls: Option<TlsAcceptor>) -> Self {
        Self { tls, stopping: Arc::default(), tasks: TaskTracker::new() }
    }

    pub fn serve(&self, listener: TcpListener, site: Site, places: &Places) {
        self.tasks.spawn(self.clone().accept(listener, Arc::new(site), places.clone()));
    }

    pub async fn stop(&self) {
        self.stopping.begin();
        self.tasks.close();
        if tokio::time::timeout(DRAIN_LIMIT, self.tasks.wait()).await.is_err() {
            tracing::warn!("{} requests were not answered within {DRAIN_LIMIT:?}", self.tasks.len());
        }
    }

    async fn accept(self, listener: TcpListener, site: Arc<Site>, places: Places) {
        let pools = [(places.pool, false), (Places::new(SURPLUS).pool, true)];
        while let Some(accepted) = self.stopping.token.run_until_cancelled(listener.accept()).await {
            match accepted {
                Ok((stream, peer)) => {
                    let acquired =
                        pools.iter().find_map(|(pool, is_surplus)| Some((pool.try_acquire(1)?, *is_surplus)));
                    // Without a permit, dropping the connection is the quickest rejection.
                    let Some((permit, is_surplus)) = acquired else { continue };
                    let Ok(local) = stream.set_nodelay(true).and(stream.local_addr()) else { continue };
                    permit.mark_waiting(WaitReason::FirstRequest);
                    let connection = Connection { local, peer, is_surplus };
                    let talk = Conversation { connection, permit, site: site.clone(), stopping: self.stopping.clone() };
                    // Two kinds of task, so that a plain connection has neither the size nor the steps of TLS.
                    match self.tls.clone() {
                        None => self.tasks.spawn(talk.over(stream)),
                        Some(tls) => self.tasks.spawn(talk.over_tls(tls, stream)),
                    };
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }
}
