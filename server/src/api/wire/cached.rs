//! Answers that are the same for everyone, which browsers and CDNs may keep.

use std::marker::PhantomData;

use aws_lc_rs::digest;
use bytes::Bytes;
use poem::{
    IntoResponse, Response,
    http::{HeaderMap, HeaderValue, StatusCode, header},
};
use poem_openapi::{
    ApiResponse,
    registry::{MetaResponses, Registry},
    types::Type,
};

use super::{describe, json::JSON};

pub const FOR_A_SECOND: &str = "public, max-age=1, stale-while-revalidate=1";
pub const FOR_GOOD: &str = "public, max-age=31536000, immutable";

/// A body with its ETag, which comes from the content and so is the same on every node.
#[derive(Clone)]
pub struct Tagged {
    body: Bytes,
    etag: HeaderValue,
}

impl Tagged {
    pub fn new(body: Bytes) -> Self {
        let hash = hex::encode(&digest::digest(&digest::SHA256, &body).as_ref()[..12]);
        Self::hashed(body, &hash)
    }

    /// For a body whose hash, in hex digits, is known.
    pub fn hashed(body: Bytes, hash: &str) -> Self {
        Self { body, etag: format!("\"{hash}\"").try_into().expect("hex digits fit in a header") }
    }

    /// The body, or 304 if the client has it.
    pub fn answer(self, asked: &HeaderMap, content_type: &'static str, cache_control: &'static str) -> Response {
        // A proxy that compresses makes the tag weak, which still counts here.
        let is_ours = |tag: &str| tag == "*" || tag.trim_start_matches("W/") == self.etag;
        let tags = asked.get(header::IF_NONE_MATCH).and_then(|tags| tags.to_str().ok());
        let known = tags.is_some_and(|tags| tags.split(',').map(str::trim).any(is_ours));
        let response = Response::builder()
            .header(header::CACHE_CONTROL, HeaderValue::from_static(cache_control))
            .header(header::ETAG, self.etag);
        if known {
            return response.status(StatusCode::NOT_MODIFIED).finish();
        }
        response.header(header::CONTENT_TYPE, HeaderValue::from_static(content_type)).body(self.body)
    }
}

/// A JSON `T` made with [`Tagged::answer`].
pub struct Cached<T>(Response, PhantomData<fn() -> T>);

impl<T> From<Response> for Cached<T> {
    fn from(response: Response) -> Self {
        Self(response, PhantomData)
    }
}

impl<T> IntoResponse for Cached<T> {
    fn into_response(self) -> Response {
        self.0
    }
}

impl<T: Type> ApiResponse for Cached<T> {
    fn meta() -> MetaResponses {
        let headers = [("ETag", "Send it back as `If-None-Match`."), ("Cache-Control", "Public, for one second.")];
        let responses = vec![
            describe::<T>(200, "Found.", Some(JSON), &headers),
            describe::<T>(304, "Not modified.", None, &headers),
        ];
        MetaResponses { responses }
    }

    fn register(registry: &mut Registry) {
        T::register(registry);
    }
}
