//! A loopback relay in front of a real server, which can be stalled, slowed, cut or redirected, or speak TLS.

use std::{io, sync::Arc, time::Duration};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::AbortHandle,
};
use tokio_rustls::TlsAcceptor;
use url::Url;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Open,
    /// The server's bytes wait; the client's still get through.
    AnswersHeld,
    Delayed(Duration),
    Swallowing,
    Cut,
}

pub struct Wire {
    /// The server's URL with the relay's port.
    pub url: String,
    state: watch::Sender<State>,
    server_ports: watch::Sender<Vec<u16>>,
    listening: AbortHandle,
}

impl Wire {
    pub async fn to(url: &str) -> Self {
        Self::start(&[url], None).await
    }

    /// Like a load balancer: each connection goes to the first of the servers that takes it.
    pub async fn to_first_of(urls: &[&str]) -> Self {
        Self::start(urls, None).await
    }

    pub async fn with_tls(url: &str, tls: Arc<rustls::ServerConfig>) -> Self {
        Self::start(&[url], Some(tls.into())).await
    }

    async fn start(urls: &[&str], tls: Option<TlsAcceptor>) -> Self {
        let (server_ports, ports) = watch::channel(urls.iter().copied().map(parse_port).collect());
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a loopback port is free");
        let mut url = Url::parse(urls[0]).expect("a server has a URL");
        let is_postgres = url.scheme() == "postgres";
        url.set_port(listener.local_addr().ok().map(|address| address.port())).expect("it had a port");
        let (state, watched) = watch::channel(State::Open);
        let listening = tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let (tls, state, ports) = (tls.clone(), watched.clone(), ports.clone());
                tokio::spawn(async move {
                    client.set_nodelay(true)?;
                    let Some(tls) = tls else { return relay(client, ports, state).await };
                    if is_postgres {
                        // Its clients ask for TLS in the clear first.
                        client.read_exact(&mut [0; 8]).await?;
                        client.write_all(b"S").await?;
                    }
                    relay(tls.accept(client).await?, ports, state).await
                });
            }
        });
        Self { url: url.into(), state, server_ports, listening: listening.abort_handle() }
    }

    pub fn hold_answers(&self) {
        self.state.send_replace(State::AnswersHeld);
    }

    /// In each direction.
    pub fn delay(&self, by: Duration) {
        self.state.send_replace(State::Delayed(by));
    }

    /// Like a firewall that forgets its connections: they stay open, and carry nothing ever again.
    /// After [`Self::mend`], only new ones work.
    pub fn swallow(&self) {
        self.state.send_replace(State::Swallowing);
    }

    pub fn cut(&self) {
        self.state.send_replace(State::Cut);
    }

    pub fn mend(&self) {
        self.state.send_replace(State::Open);
    }

    /// Closes the open connections, and relays new ones to the loopback port of `url`. [`Self::url`] stays the same.
    pub fn redirect_to(&self, url: &str) {
        self.server_ports.send_replace(vec![parse_port(url)]);
    }

    /// Like a changed DNS record: new connections go to the loopback port of `url`, and open ones keep their server.
    pub fn redirect_new_connections_to(&self, url: &str) {
        self.server_ports.send_if_modified(|ports| {
            *ports = vec![parse_port(url)];
            false
        });
    }

    /// Cuts it for good, and frees its port.
    pub fn close(&self) {
        self.listening.abort();
        self.cut();
    }
}

fn parse_port(url: &str) -> u16 {
    Url::parse(url).expect("a server has a URL").port().expect("a private server has a port")
}

/// Relays one connection until it ends or `server_ports` changes.
async fn relay(
    client: impl AsyncRead + AsyncWrite,
    mut server_ports: watch::Receiver<Vec<u16>>,
    state: watch::Receiver<State>,
) -> io::Result<()> {
    let ports = server_ports.borrow_and_update().clone();
    tokio::select! {
        biased;
        Ok(()) = server_ports.changed() => Ok(()),
        result = relay_to_ports(client, &ports, state) => result,
    }
}

async fn relay_to_ports(
    client: impl AsyncRead + AsyncWrite,
    ports: &[u16],
    mut state: watch::Receiver<State>,
) -> io::Result<()> {
    let addresses = Vec::from_iter(ports.iter().map(|&port| std::net::SocketAddr::from(([127, 0, 0, 1], port))));
    let mut server = TcpStream::connect(addresses.as_slice()).await?;
    server.set_nodelay(true)?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (tokio::io::split(client), server.split());
    let answers = carry(&mut from_server, &mut to_client, state.clone(), true);
    let questions = carry(&mut from_client, &mut to_server, state.clone(), false);
    tokio::select! {
        biased;
        _ = state.wait_for(|state| matches!(state, State::Cut | State::Swallowing)) => {}
        ended = answers => return ended,
        ended = questions => return ended,
    }
    let _ = state.wait_for(|&state| state == State::Cut).await;
    Ok(())
}

async fn carry(
    from: &mut (impl AsyncRead + Unpin),
    to: &mut (impl AsyncWrite + Unpin),
    mut state: watch::Receiver<State>,
    are_answers: bool,
) -> io::Result<()> {
    let mut buffer = vec![0; 65_536];
    while let length @ 1.. = from.read(&mut buffer).await? {
        let passable = state.wait_for(|&state| !(are_answers && state == State::AnswersHeld)).await.map(|state| *state);
        if let Ok(State::Delayed(by)) = passable {
            tokio::time::sleep(by).await;
        }
        to.write_all(&buffer[..length]).await?;
        to.flush().await?;
    }
    Ok(())
}
