//! JSON bodies, straight through serde. poem-openapi's own go through a tree of values and have no size limit.

use bytes::Bytes;
use doorbuster_api::problem::Code;
use poem::{
    IntoResponse, Request, RequestBody, Response,
    http::{HeaderValue, StatusCode, header},
};
use poem_openapi::{
    ApiExtractor, ApiExtractorType, ApiResponse, ExtractParamOptions,
    registry::{MetaMediaType, MetaRequest, MetaResponses, Registry},
    types::Type,
};
use serde::{Serialize, de::DeserializeOwned};

pub use super::body::{MAX_ADMIN_BODY_BYTES, MAX_BODY_BYTES};
use super::{body::take_routed_body, describe, problem, trail};
use crate::model::{Error, Result};

pub const JSON: &str = "application/json";

/// A request body of at most `MAX_BYTES`, or a 200 answer that must not be cached.
pub struct Json<T, const MAX_BYTES: usize = MAX_BODY_BYTES>(pub T);
pub struct Created<T>(pub T);
pub struct NoContent;

pub fn encode(value: &impl Serialize) -> Bytes {
    let mut body = Vec::with_capacity(512);
    serde_json::to_writer(&mut body, value).expect("wire types have only string keys");
    body.into()
}

/// An answer for one caller only.
pub fn private(status: StatusCode, content_type: &'static str, body: Bytes) -> Response {
    let mut response = Response::from((status, poem::Body::from(body)));
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response.headers_mut().insert(header::CACHE_CONTROL, const { HeaderValue::from_static("no-store") });
    response
}

/// A whole request body of at most `max_bytes`.
pub async fn read(body: &mut RequestBody, max_bytes: usize) -> poem::Result<Bytes> {
    take_routed_body(body, max_bytes).await.map_err(problem::to_framework)
}

pub fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    // Editors on Windows put a byte-order mark in front of the files that people post.
    let body = body.trim_prefix("\u{feff}".as_bytes());
    serde_json::from_slice(body).map_err(|error| {
        if !error.is_data() {
            return Error::new(Code::BadRequest, format!("the body is not JSON: {error}"));
        }
        // Tracking the path costs time, so it is done only now.
        let tracked = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(body));
        match tracked.err().map(|error| error.path().to_string()).filter(|path| path != ".") {
            Some(field) => Error::invalid(&field, error),
            None => Error::new(Code::Invalid, error.to_string()),
        }
    })
}

impl<'a, T: Type + DeserializeOwned, const MAX_BYTES: usize> ApiExtractor<'a> for Json<T, MAX_BYTES> {
    const TYPES: &'static [ApiExtractorType] = &[ApiExtractorType::RequestObject];
    type ParamType = ();
    type ParamRawType = ();

    fn register(registry: &mut Registry) {
        T::register(registry);
    }

    fn request_meta() -> Option<MetaRequest> {
        let content = vec![MetaMediaType { content_type: JSON, schema: T::schema_ref() }];
        Some(MetaRequest { description: None, content, required: true })
    }

    async fn from_request(
        request: &'a Request,
        body: &mut RequestBody,
        _: ExtractParamOptions<()>,
    ) -> poem::Result<Self> {
        let body = read(body, MAX_BYTES).await?;
        trail::note_body(request, &body);
        decode(&body).map(Self).map_err(problem::to_framework)
    }
}

macro_rules! json_answer {
    ($name:ident, $status:ident, $description:literal) => {
        impl<T: Serialize + Send> IntoResponse for $name<T> {
            fn into_response(self) -> Response {
                private(StatusCode::$status, JSON, encode(&self.0))
            }
        }

        impl<T: Type> ApiResponse for $name<T> {
            fn meta() -> MetaResponses {
                MetaResponses {
                    responses: vec![describe::<T>(StatusCode::$status.as_u16(), $description, Some(JSON), &[])],
                }
            }

            fn register(registry: &mut Registry) {
                T::register(registry);
            }
        }
    };
}
json_answer!(Json, OK, "Done.");
json_answer!(Created, CREATED, "Created.");

impl IntoResponse for NoContent {
    fn into_response(self) -> Response {
        StatusCode::NO_CONTENT.into()
    }
}

impl ApiResponse for NoContent {
    fn meta() -> MetaResponses {
        MetaResponses { responses: vec![describe::<String>(204, "Done.", None, &[])] }
    }

    fn register(_: &mut Registry) {}
}
