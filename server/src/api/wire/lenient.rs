//! A JSON request body whose unknown fields are collected instead of rejected.

use poem::{Request, RequestBody};
use poem_openapi::{
    ApiExtractor, ApiExtractorType, ExtractParamOptions,
    registry::{MetaRequest, Registry},
    types::Type,
};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::{
    json::{self, Json, MAX_BODY_BYTES},
    problem, trail,
};
use crate::model::Result;

/// In `openapi.json` it is just `T`.
pub struct LenientJson<T, const MAX_BYTES: usize = MAX_BODY_BYTES> {
    pub value: T,
    /// The fields that `T` does not have, with their values.
    pub unknown_fields: Map<String, Value>,
}

/// A `T` and the names of the fields that it ignored.
struct WithIgnoredNames<T>(T, Vec<String>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for WithIgnoredNames<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut names = Vec::new();
        let value = serde_ignored::deserialize(deserializer, |path| names.push(path.to_string()))?;
        Ok(Self(value, names))
    }
}

impl<T: DeserializeOwned, const MAX_BYTES: usize> LenientJson<T, MAX_BYTES> {
    fn decode(body: &[u8]) -> Result<Self> {
        let WithIgnoredNames(value, names) = json::decode(body)?;
        let mut fields: Map<String, Value> = if names.is_empty() { Map::new() } else { json::decode(body)? };
        Ok(Self { value, unknown_fields: names.iter().filter_map(|name| fields.remove_entry(name)).collect() })
    }
}

impl<'a, T: Type + DeserializeOwned, const MAX_BYTES: usize> ApiExtractor<'a> for LenientJson<T, MAX_BYTES> {
    const TYPES: &'static [ApiExtractorType] = &[ApiExtractorType::RequestObject];
    type ParamType = ();
    type ParamRawType = ();

    fn register(registry: &mut Registry) {
        T::register(registry);
    }

    fn request_meta() -> Option<MetaRequest> {
        Json::<T>::request_meta()
    }

    async fn from_request(
        request: &'a Request,
        body: &mut RequestBody,
        _: ExtractParamOptions<()>,
    ) -> poem::Result<Self> {
        let body = json::read(body, MAX_BYTES).await?;
        trail::note_body(request, &body);
        Self::decode(&body).map_err(problem::to_framework)
    }
}
