//! HTTP/1.1 on a bare connection, for clients that pause, stall or stay idle.

use std::net::SocketAddr;

use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::TcpStream,
};

pub trait Transport: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Transport for T {}

pub struct RawConnection(BufReader<Box<dyn Transport>>);

pub struct RawResponse {
    pub status: u16,
    /// In lower case.
    pub head: String,
}

/// `method_and_path` is as in `GET /healthz`, and each of `headers` as in `Name: value`.
pub fn format_head(method_and_path: &str, headers: &[&str]) -> String {
    let headers = String::from_iter(headers.iter().flat_map(|header| [header, "\r\n"]));
    format!("{method_and_path} HTTP/1.1\r\nHost: shop\r\n{headers}\r\n")
}

impl RawConnection {
    pub fn new(transport: impl Transport + 'static) -> Self {
        Self(BufReader::new(Box::new(transport)))
    }

    pub async fn connect(address: SocketAddr) -> Self {
        Self::new(TcpStream::connect(address).await.unwrap())
    }

    /// Sends a head that declares `body_bytes`. The response is 100 once the node reads the body, or else the final one.
    pub async fn start_upload(
        address: SocketAddr,
        target: &str,
        token: &str,
        body_bytes: usize,
    ) -> (Self, RawResponse) {
        let mut connection = Self::connect(address).await;
        let authorization = format!("Authorization: Bearer {token}");
        let content_length = format!("Content-Length: {body_bytes}");
        connection.send(&format_head(target, &[&authorization, &content_length, "Expect: 100-continue"])).await;
        let response = connection.read_response().await;
        (connection, response)
    }

    pub async fn send(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).await.unwrap();
        self.0.flush().await.unwrap();
    }

    pub async fn read_head(&mut self) -> RawResponse {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert!(self.0.read_line(&mut head).await.unwrap() > 0, "the node closed the connection after {head:?}");
        }
        RawResponse { status: head[9..12].parse().unwrap(), head: head.to_lowercase() }
    }

    /// Reads a whole response, and discards its body.
    pub async fn read_response(&mut self) -> RawResponse {
        let response = self.read_head().await;
        let content_length = response.head.lines().find_map(|line| line.strip_prefix("content-length: "));
        self.0.read_exact(&mut vec![0; content_length.map_or(0, |length| length.parse().unwrap())]).await.unwrap();
        response
    }

    pub async fn fetch_status(&mut self, request: &str) -> u16 {
        self.send(request).await;
        self.read_response().await.status
    }
}
