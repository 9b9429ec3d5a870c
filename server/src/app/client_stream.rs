//! A client's socket or TLS stream, as hyper reads and writes it.

use std::{
    cell::RefCell,
    future::poll_fn,
    io::{self, IoSlice},
    mem::{self, MaybeUninit},
    pin::Pin,
    task::{Context, Poll, ready},
};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::infra::permit_pool::{Permit, WaitReason};

/// Up to this size, copying a response's head and body into one `send` is cheaper than a `writev`.
const MAX_COALESCED_BYTES: usize = 16 * 1024;
const READ_AHEAD_BYTES: usize = 4 * 1024;

thread_local! {
    static WRITE_BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

pub struct ClientStream<'a, S> {
    inner: S,
    permit: &'a Permit,
    /// Bytes that were received from `inner`, and that the next reads return first.
    pub unparsed: Vec<u8>,
    is_write_blocked: bool,
}

impl<'a, S: AsyncRead + Unpin> ClientStream<'a, S> {
    /// `permit` is marked as waiting while a write is blocked.
    pub fn new(inner: S, permit: &'a Permit) -> Self {
        Self { inner, permit, unparsed: Vec::new(), is_write_blocked: false }
    }

    /// Appends the client's next bytes to `unparsed`, and allocates nothing while it waits. Returns `false` at the end
    /// of the stream and after an error.
    pub fn read_ahead(&mut self) -> impl Future<Output = bool> {
        poll_fn(|context| {
            let mut storage = [MaybeUninit::uninit(); READ_AHEAD_BYTES];
            let mut buffer = ReadBuf::uninit(&mut storage);
            let result = ready!(Pin::new(&mut self.inner).poll_read(context, &mut buffer));
            self.unparsed.extend_from_slice(buffer.filled());
            Poll::Ready(result.is_ok() && !buffer.filled().is_empty())
        })
    }
}

impl<S> ClientStream<'_, S> {
    fn track_write<T>(&mut self, polled: Poll<T>) -> Poll<T> {
        if polled.is_pending() && !self.permit.is_waiting() {
            self.is_write_blocked = true;
            self.permit.mark_waiting(WaitReason::Transfer);
        } else if polled.is_ready() && mem::take(&mut self.is_write_blocked) {
            self.permit.mark_active();
        }
        polled
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for ClientStream<'_, S> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        if self.unparsed.is_empty() {
            return Pin::new(&mut self.inner).poll_read(context, buffer);
        }
        let byte_count = self.unparsed.len().min(buffer.remaining());
        buffer.put_slice(&self.unparsed[..byte_count]);
        self.unparsed = self.unparsed[byte_count..].to_vec();
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for ClientStream<'_, S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let polled = Pin::new(&mut self.inner).poll_write(context, bytes);
        self.track_write(polled)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        if slices.iter().map(|slice| slice.len()).sum::<usize>() > MAX_COALESCED_BYTES {
            let polled = Pin::new(&mut self.inner).poll_write_vectored(context, slices);
            return self.track_write(polled);
        }
        WRITE_BUFFER.with_borrow_mut(|buffer| {
            buffer.clear();
            slices.iter().for_each(|slice| buffer.extend_from_slice(slice));
            self.poll_write(context, buffer)
        })
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        let polled = Pin::new(&mut self.inner).poll_flush(context);
        self.track_write(polled)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        let polled = Pin::new(&mut self.inner).poll_shutdown(context);
        self.track_write(polled)
    }
}
