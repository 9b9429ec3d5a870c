//! Reads request bodies, within limits on their size, their duration and the memory that all of them take.
//!
//! A body is read before its request takes an in-flight permit or starts a deadline, so a slow client uses up neither.

use std::{io, pin::pin, sync::Arc, time::Duration};

use bytes::Bytes;
use doorbuster_api::{accounts::Role, catalog::MAX_IMAGE_BYTES, imports::MAX_FILE_BYTES, problem::Code};
use futures::{FutureExt, stream};
use http_body_util::{BodyExt, combinators::BoxBody};
use hyper::body::{Body, Incoming};
use poem::{RequestBody, http::request::Parts};
use tokio::time::timeout;

use super::{bearer, operation_of};
use crate::{
    infra::permit_pool::{Permit, PermitPool, WaitReason},
    model::{Error, Result},
    workflows::Services,
};

const MIB: usize = 1024 * 1024;
pub const MAX_BODY_BYTES: usize = 64 * 1024;
/// Staff send up to 2,000 SKUs at once.
pub const MAX_ADMIN_BODY_BYTES: usize = 4 * MIB;

/// Staff have their own budget, which anonymous clients cannot exhaust.
const STAFF_BUDGET_BYTES: usize = 384 * MIB;
const PUBLIC_BUDGET_BYTES: usize = 256 * MIB;
/// A body of up to this size is not charged to a budget, so purchases and sign-ins never depend on one.
const MAX_UNCHARGED_BYTES: usize = 8 * 1024;
/// Parsed JSON takes up to about this many times its size.
const JSON_MEMORY_FACTOR: usize = 16;
/// The body, the image without metadata, the statement's argument and the database connection's buffer.
const IMAGE_MEMORY_FACTOR: usize = 4;
/// A workbook is compressed, so its size does not predict the memory that parsing takes. `infra::sheets` limits that.
const IMPORT_MEMORY_BYTES: usize = 256 * MIB;

/// A body that advances by less than `PROGRESS_BYTES` in `STALL_TIMEOUT` is evicted from a full budget.
const STALL_TIMEOUT: Duration = Duration::from_secs(5);
const PROGRESS_BYTES: usize = 8 * 1024;
/// A body's timeout is this, plus the time that the largest allowed body takes at `MIN_BYTES_PER_SECOND`.
const BASE_TIMEOUT: Duration = Duration::from_secs(29);
const MIN_BYTES_PER_SECOND: usize = 64 * 1024;

#[derive(Clone, Copy, PartialEq)]
enum BodyKind {
    PublicJson,
    StaffJson,
    Image,
    Import,
}

impl BodyKind {
    fn max_bytes(self) -> usize {
        match self {
            Self::PublicJson => MAX_BODY_BYTES,
            Self::StaffJson => MAX_ADMIN_BODY_BYTES,
            Self::Image => MAX_IMAGE_BYTES,
            Self::Import => MAX_FILE_BYTES,
        }
    }

    fn estimate_memory(self, body_bytes: usize) -> usize {
        match self {
            Self::PublicJson | Self::StaffJson => body_bytes * JSON_MEMORY_FACTOR,
            Self::Image => body_bytes * IMAGE_MEMORY_FACTOR,
            Self::Import => IMPORT_MEMORY_BYTES,
        }
    }
}

/// A body that holds its share of a budget for as long as anything refers to its bytes.
struct ChargedBody {
    bytes: Vec<u8>,
    _reservation: Permit,
}

impl AsRef<[u8]> for ChargedBody {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// A node's listeners share one.
#[derive(Clone)]
pub struct BodyReader {
    services: Arc<Services>,
    staff_budget: Arc<PermitPool>,
    public_budget: Arc<PermitPool>,
}

impl BodyReader {
    pub fn new(services: &Arc<Services>) -> Self {
        Self {
            services: services.clone(),
            staff_budget: PermitPool::new(STAFF_BUDGET_BYTES, STALL_TIMEOUT),
            public_budget: PermitPool::new(PUBLIC_BUDGET_BYTES, STALL_TIMEOUT),
        }
    }

    /// Returns the whole body. `connection_permit` is marked as waiting while the client sends it.
    pub async fn read(&self, head: &Parts, body: &mut Incoming, connection_permit: &Permit) -> Result<Bytes> {
        let mut buffer = Vec::new();
        let kind = self.classify(head);
        let declared_bytes = body.size_hint().exact().map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
        // A small body usually arrives with its head, and then needs no timer and no lock.
        if kind != BodyKind::Import
            && declared_bytes.is_some_and(|bytes| bytes <= MAX_UNCHARGED_BYTES)
            && let Some(received) = receive(body, &mut buffer).now_or_never()
            && received?
        {
            return Ok(buffer.into());
        }
        let duration = BASE_TIMEOUT + Duration::from_secs((kind.max_bytes() / MIN_BYTES_PER_SECOND) as u64);
        let result =
            Box::pin(timeout(duration, self.read_rest(kind, declared_bytes, body, buffer, connection_permit))).await;
        connection_permit.mark_active();
        result.map_err(|_| {
            Error::new(Code::BadRequest, format!("the body did not arrive within {} s", duration.as_secs()))
        })?
    }

    /// Only a staff token raises the size limit. An operation that takes an `Upload` must be listed here.
    fn classify(&self, head: &Parts) -> BodyKind {
        let path = head.uri.path();
        let is_staff =
            || bearer::caller_in(&head.headers, &self.services).is_ok_and(|caller| caller.role != Role::Buyer);
        if !path.starts_with("/v1/admin/") || !is_staff() {
            return BodyKind::PublicJson;
        }
        match operation_of(&head.method, path.trim_end_matches('/')) {
            "upload_image" => BodyKind::Image,
            "preview_import" | "import_listings" => BodyKind::Import,
            _ => BodyKind::StaffJson,
        }
    }

    async fn read_rest(
        &self,
        kind: BodyKind,
        declared_bytes: Option<usize>,
        body: &mut Incoming,
        mut buffer: Vec<u8>,
        connection_permit: &Permit,
    ) -> Result<Bytes> {
        let mut reservation = None;
        let mut is_complete = false;
        loop {
            let known_bytes = declared_bytes.unwrap_or(buffer.len());
            ensure_size(known_bytes, kind.max_bytes())?;
            if reservation.is_none() && (known_bytes > MAX_UNCHARGED_BYTES || kind == BodyKind::Import) {
                // All of it at once: bodies that each held a part of the budget could all fail to get the rest.
                let expected_bytes = declared_bytes.unwrap_or(kind.max_bytes());
                reservation = Some(self.reserve_memory(kind, expected_bytes)?);
                buffer.reserve_exact(expected_bytes - buffer.len());
            }
            if is_complete {
                break;
            }
            connection_permit.mark_waiting(WaitReason::Transfer);
            let receiving = pin!(receive(body, &mut buffer));
            let Some(reservation) = &reservation else {
                is_complete = receiving.await?;
                continue;
            };
            reservation.mark_waiting(WaitReason::Transfer);
            let evicted = || Error::new(Code::Overloaded, "the body stalled while other requests needed its memory");
            is_complete = reservation.run_until_evicted(receiving).await.ok_or_else(evicted)??;
            reservation.mark_active();
        }
        Ok(match reservation {
            Some(reservation) => Bytes::from_owner(ChargedBody { bytes: buffer, _reservation: reservation }),
            None => buffer.into(),
        })
    }

    fn reserve_memory(&self, kind: BodyKind, body_bytes: usize) -> Result<Permit> {
        let budget = if kind == BodyKind::PublicJson { &self.public_budget } else { &self.staff_budget };
        budget.try_acquire(kind.estimate_memory(body_bytes)).ok_or_else(|| {
            let detail = format!("other requests use this node's {} MiB for request bodies", budget.capacity() / MIB);
            Error::new(Code::Overloaded, detail)
        })
    }
}

/// Appends to `buffer` until the body ends or has advanced by more than `PROGRESS_BYTES`. Returns whether it ended.
async fn receive(body: &mut Incoming, buffer: &mut Vec<u8>) -> Result<bool> {
    let target_length = buffer.len() + PROGRESS_BYTES;
    // Polling for the end would cost another wake-up when `Content-Length` has already determined it.
    while !body.is_end_stream() {
        if buffer.len() > target_length {
            return Ok(false);
        }
        let Some(frame) = body.frame().await else { break };
        let frame = frame.map_err(|_| Error::new(Code::BadRequest, "the body is truncated or malformed"))?;
        buffer.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
    }
    Ok(true)
}

fn ensure_size(body_bytes: usize, max_bytes: usize) -> Result<()> {
    (body_bytes <= max_bytes).ok_or_else(|| Error::new(Code::TooLarge, format!("the limit is {max_bytes} bytes")))
}

/// Wraps the result of [`BodyReader::read`] for the router. An error is reported only when an extractor takes the body,
/// so a missing token or an unknown path takes precedence.
pub fn to_routed_body(body: Result<Bytes>) -> poem::Body {
    match body {
        Ok(bytes) => bytes.into(),
        Err(error) => poem::Body::from_bytes_stream(stream::iter([Err::<Bytes, _>(io::Error::other(error))])),
    }
}

/// Undoes [`to_routed_body`], and applies the operation's own `max_bytes`.
pub async fn take_routed_body(body: &mut RequestBody, max_bytes: usize) -> Result<Bytes> {
    let body: BoxBody<Bytes, io::Error> = body.take().map_err(Error::internal)?.into();
    let collected = body.collect().await.map_err(|error| error.downcast().unwrap_or_else(Error::internal))?;
    let bytes = collected.to_bytes();
    ensure_size(bytes.len(), max_bytes).map(|()| bytes)
}
