//! The memory that an open connection takes.

use std::{fs, sync::Arc};

use rustls::{ClientConfig, RootCertStore, crypto::aws_lc_rs::default_provider};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::{
    harness::{Shop, eventually, scratch_dir},
    node_process::NodeProcess,
    raw_http::{RawConnection, format_head},
};

const CONNECTION_COUNT: i64 = 200;
const MAX_IDLE_BYTES: i64 = 30_000;

async fn assert_idle_connections_are_small(node: &NodeProcess, connect: impl AsyncFn() -> RawConnection) {
    let download = format_head("GET /openapi.json", &[&format!("Cookie: {}", "c".repeat(40_000))]);
    let upload = format_head("POST /v1/nothing", &["Content-Length: 60000"]) + &" ".repeat(60_000);
    let open_used_connection = async || {
        let mut connection = connect().await;
        assert_eq!(connection.fetch_status(&download).await, 200);
        assert_eq!(connection.fetch_status(&upload).await, 404);
        connection
    };
    drop(open_used_connection().await);
    let initial_bytes = node.measure_heap_bytes();
    let mut connections = Vec::new();
    for _ in 0..CONNECTION_COUNT {
        connections.push(open_used_connection().await);
    }
    eventually("an idle connection takes less than 30 kB", async || {
        Some((node.measure_heap_bytes() - initial_bytes) / CONNECTION_COUNT).filter(|&bytes| bytes < MAX_IDLE_BYTES)
    })
    .await;
    for connection in &mut connections {
        assert_eq!(connection.fetch_status(&format_head("GET /healthz", &[])).await, 200);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_idle_connection_keeps_nothing_of_what_it_transferred() {
    let shop = Shop::open(1).await;
    let node = NodeProcess::start(&shop, &[]).await;
    assert_idle_connections_are_small(&node, async || RawConnection::connect(node.address).await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_idle_tls_connection_keeps_nothing_of_what_it_transferred() {
    let certified = rcgen::generate_simple_self_signed(["shop.example".to_owned()]).unwrap();
    let pem_path = scratch_dir().join("certificate.pem");
    fs::write(&pem_path, certified.cert.pem() + &certified.signing_key.serialize_pem()).unwrap();
    let pem_path = pem_path.to_str().unwrap();
    let shop = Shop::open(1).await;
    let node = NodeProcess::start(&shop, &[("tls_certificate", pem_path), ("tls_key", pem_path)]).await;

    let mut roots = RootCertStore::empty();
    roots.add(certified.cert.der().clone()).unwrap();
    let builder = ClientConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions();
    let connector = TlsConnector::from(Arc::new(builder.unwrap().with_root_certificates(roots).with_no_client_auth()));
    assert_idle_connections_are_small(&node, async || {
        let socket = TcpStream::connect(node.address).await.unwrap();
        socket.set_nodelay(true).unwrap();
        RawConnection::new(connector.connect("shop.example".try_into().unwrap(), socket).await.unwrap())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_downloads_share_one_copy_of_the_response() {
    let shop = Shop::open(1).await;
    let node = NodeProcess::start(&shop, &[]).await;
    let initial_bytes = node.measure_heap_bytes();
    let mut connections = Vec::new();
    for _ in 0..40 {
        let mut connection = RawConnection::connect(node.address).await;
        // The page has over 1 MB, so five of them exceed the socket's buffers.
        connection.send(&format_head("GET /docs", &[]).repeat(5)).await;
        assert_eq!(connection.read_head().await.status, 200);
        connections.push(connection);
    }
    let added_bytes = node.measure_heap_bytes() - initial_bytes;
    assert!(added_bytes < 15_000_000, "40 downloads added {added_bytes} bytes");
}
