//! One connection, from its handshake to its end.

use std::{
    future::poll_fn,
    mem,
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{
            AtomicBool,
            Ordering::{Relaxed, SeqCst},
        },
    },
    task::Poll,
    time::Duration,
};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::{Instant, sleep_until, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::{client_stream::ClientStream, eager::Eager};
use crate::{
    api::{Connection, Site},
    infra::permit_pool::{Permit, WaitReason},
};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// For the next request's head to arrive. It is above the 60 s for which proxies keep idle connections.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
/// For either of those, on a connection that is past the limit.
const SURPLUS_TIME: Duration = Duration::from_secs(2);
/// After this long without a request, a connection frees hyper's buffers, which never shrink, and becomes evictable.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a closing connection discards input at most, and how long it waits for each part of it.
const LINGER_TIMEOUT: Duration = Duration::from_secs(30);
const LINGER_READ_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_HEAD_BYTES: usize = 64 * 1024;
/// How long a stopping node waits for a client that is slow to take its answer.
const LAST_WRITE_TIME: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Stopping {
    has_begun: AtomicBool,
    pub token: CancellationToken,
}

impl Stopping {
    pub fn begin(&self) {
        self.has_begun.store(true, SeqCst);
        self.token.cancel();
    }
}

pub struct Conversation {
    pub connection: Connection,
    /// The connection's share of its listener's limit. Its eviction closes the connection.
    pub permit: Permit,
    pub site: Arc<Site>,
    pub stopping: Arc<Stopping>,
}

/// Why hyper stopped serving a connection.
enum ServeOutcome {
    /// No whole request head arrived within [`IDLE_TIMEOUT`]. The stream is still usable.
    Idle,
    /// The last response is sent, and the stream is shut down for writing.
    Closed,
    /// The client disconnected or does not speak HTTP, or the node is stopping.
    Aborted,
}

impl Conversation {
    pub async fn over_tls(self, tls: TlsAcceptor, stream: TcpStream) {
        let handshake = timeout(self.time_for(HANDSHAKE_TIMEOUT), tls.accept(stream));
        // Boxed, so that the task does not keep the handshake's memory for the connection's lifetime.
        let mut handshake = Box::pin(self.stopping.token.run_until_cancelled(handshake));
        let Some(Some(Ok(Ok(stream)))) = self.permit.run_until_evicted(handshake.as_mut()).await else { return };
        drop(handshake);
        self.permit.run_until_evicted(pin!(self.serve_connection(&mut ClientStream::new(stream, &self.permit)))).await;
    }

    pub async fn over(self, stream: TcpStream) {
        self.permit.run_until_evicted(pin!(self.serve_connection(&mut ClientStream::new(stream, &self.permit)))).await;
    }

    /// Alternates between waiting for the client, without buffers, and running hyper.
    async fn serve_connection(&self, stream: &mut ClientStream<'_, impl AsyncRead + AsyncWrite + Unpin>) {
        let eager = Eager::for_this_task().await;
        let mut head_deadline = Instant::now() + self.time_for(HEAD_TIMEOUT);
        while self.wait_for_input(stream, head_deadline).await {
            match self.serve_requests(stream, &eager).await {
                // A part of a head restarts neither the deadline nor the wait.
                ServeOutcome::Idle if self.permit.is_waiting() => {}
                ServeOutcome::Idle => {
                    self.permit.mark_waiting(WaitReason::KeepAlive);
                    head_deadline = Instant::now() + (HEAD_TIMEOUT - IDLE_TIMEOUT);
                }
                ServeOutcome::Closed => return self.discard_input(stream).await,
                ServeOutcome::Aborted => return,
            }
        }
    }

    /// Returns `false` if the client disconnects, `deadline` passes or the node stops before more bytes arrive.
    async fn wait_for_input(&self, stream: &mut ClientStream<'_, impl AsyncRead + Unpin>, deadline: Instant) -> bool {
        Instant::now() < deadline
            && tokio::select! {
                biased;
                has_input = stream.read_ahead() => has_input,
                () = sleep_until(deadline) => false,
                () = self.stopping.token.cancelled() => false,
            }
    }

    /// Closing a socket with unread input resets it, and a client that is still uploading would lose its rejection.
    async fn discard_input(&self, stream: &mut ClientStream<'_, impl AsyncRead + Unpin>) {
        self.permit.mark_waiting(WaitReason::KeepAlive);
        let deadline = Instant::now() + LINGER_TIMEOUT;
        while self.wait_for_input(stream, deadline.min(Instant::now() + LINGER_READ_TIMEOUT)).await {
            stream.unparsed.clear();
        }
    }

    async fn serve_requests(
        &self,
        stream: &mut ClientStream<'_, impl AsyncRead + AsyncWrite + Unpin>,
        eager: &Eager,
    ) -> ServeOutcome {
        let is_answering = &AtomicBool::new(false);
        let service = service_fn(|request| async move {
            self.permit.mark_active();
            is_answering.store(true, Relaxed);
            let response = self.site.answer(request, self.connection, &self.permit).await;
            is_answering.store(false, Relaxed);
            Ok::<_, !>(hyper::Response::from(response))
        });
        let mut http = http1::Builder::new();
        // Without `writev`, hyper copies each body into a buffer of the connection. The stream joins small writes itself.
        http.timer(TokioTimer::new()).max_buf_size(MAX_HEAD_BYTES).writev(true);
        http.keep_alive(!self.connection.is_surplus).header_read_timeout(IDLE_TIMEOUT);
        let mut dispatcher = http.serve_connection(TokioIo::new(stream), service);
        let mut stopped = pin!(self.stopping.token.cancelled());
        let mut is_first = true;
        let result = poll_fn(|context| match eager.poll(Pin::new(&mut dispatcher)) {
            Poll::Ready(result) => Poll::Ready(Some(result)),
            // The token takes a lock at each poll, so it is polled only to register this task, and once it is cancelled.
            Poll::Pending if mem::take(&mut is_first) || self.stopping.has_begun.load(SeqCst) => {
                stopped.as_mut().poll(context).map(|()| None)
            }
            Poll::Pending => Poll::Pending,
        });
        match result.await {
            Some(Ok(())) => ServeOutcome::Closed,
            // hyper starts this timeout only when the previous response is flushed, and sends nothing when it expires.
            Some(Err(error)) if error.is_timeout() => {
                let parts = dispatcher.into_parts();
                parts.io.into_inner().unparsed = parts.read_buf.to_vec();
                ServeOutcome::Idle
            }
            Some(Err(_)) => ServeOutcome::Aborted,
            None => {
                Pin::new(&mut dispatcher).graceful_shutdown();
                // Our own work is waited for. A client that has stopped reading, as of a stream, is not.
                while timeout(LAST_WRITE_TIME, &mut dispatcher).await.is_err() && is_answering.load(Relaxed) {}
                ServeOutcome::Aborted
            }
        }
    }

    fn time_for(&self, usual: Duration) -> Duration {
        if self.connection.is_surplus { SURPLUS_TIME } else { usual }
    }
}
