//! The shop's webhook endpoint, on loopback.

use std::sync::Arc;

use anyhow::Result;
use http_body_util::BodyExt;
use hyper::{Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::history::{self, Happening, WebhookRequest};

type Events = Arc<Mutex<Vec<WebhookRequest>>>;

pub struct Inbox {
    pub url: String,
    events: Events,
    _listening: AbortOnDropHandle<()>,
}

impl Inbox {
    pub async fn open() -> Result<Self> {
        let (listener, events) = (TcpListener::bind("127.0.0.1:0").await?, Events::default());
        let (url, its_events) = (format!("http://{}/", listener.local_addr()?), events.clone());
        let listening = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let events = its_events.clone();
                let service = service_fn(move |request| receive(events.clone(), request));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        Ok(Self { url, events, _listening: AbortOnDropHandle::new(listening) })
    }

    pub fn get_requests(&self) -> Vec<WebhookRequest> {
        self.events.lock().clone()
    }
}

async fn receive(events: Events, request: Request<Incoming>) -> Result<Response<String>> {
    let event: Value = serde_json::from_slice(&request.into_body().collect().await?.to_bytes())?;
    let text = |path| event.pointer(path).and_then(Value::as_str).map(str::to_owned);
    let about = text("/data/order/id").or(text("/data/sku_id")).unwrap_or_default();
    events.lock().push(WebhookRequest {
        event_id: text("/id").unwrap_or_default(),
        event: Happening { kind: text("/type").unwrap_or_default(), about },
        received_at: history::now(),
    });
    Ok(Response::default())
}
