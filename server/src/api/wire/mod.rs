//! How requests and answers cross the wire, and how each is described in `openapi.json`.

pub mod api_key;
pub mod bearer;
pub mod body;
pub mod cached;
mod files;
mod filter;
pub mod json;
mod lenient;
pub mod problem;
pub mod trail;

use doorbuster_api::calls::OPERATIONS;
use poem::http::Method;
use poem_openapi::{
    param::Query,
    registry::{MetaHeader, MetaMediaType, MetaResponse},
    types::Type,
};

pub(super) use self::problem::codes;
pub use self::{
    bearer::{Admin, Operator, SignedIn, Support, Viewer},
    files::{CsvFile, Upload},
    filter::Filter,
    json::{Created, Json, NoContent},
    lenient::LenientJson,
    problem::Failure,
};
use crate::model::{Result, paging::Paging};

/// An answer, or a failure with one of the codes that the operation documents.
pub type Answer<T, const CODES: u64> = std::result::Result<T, Failure<CODES>>;

pub fn paging<Cursor: std::str::FromStr + ToString>(
    cursor: Query<Option<String>>,
    limit: Query<Option<u32>>,
) -> Result<Paging<Cursor>> {
    Paging::new(cursor.0, limit.0)
}

/// Describes an answer whose body, if it has one, is a JSON `T`.
pub fn describe<T: Type>(
    status: u16,
    description: &'static str,
    content_type: Option<&'static str>,
    headers: &[(&str, &str)],
) -> MetaResponse {
    let header = |&(name, description): &(&str, &str)| MetaHeader {
        name: name.to_owned(),
        description: Some(description.to_owned()),
        required: true,
        deprecated: false,
        schema: String::schema_ref(),
    };
    MetaResponse {
        description,
        status: Some(status),
        status_range: None,
        content: Vec::from_iter(
            content_type.map(|content_type| MetaMediaType { content_type, schema: T::schema_ref() }),
        ),
        headers: headers.iter().map(header).collect(),
    }
}

/// Whether `path` is an instance of a path in `openapi.json`, such as `/v1/skus/{id}`.
pub fn matches_template(template: &str, path: &str) -> bool {
    template.split('/').count() == path.split('/').count()
        && template
            .split('/')
            .zip(path.split('/'))
            .all(|(expected, part)| expected.starts_with('{') || expected == part)
}

/// A request's operation id in `openapi.json`. The URL itself stays out of logs: it can hold a pass, a search or a lock's name.
pub fn operation_of(method: &Method, path: &str) -> &'static str {
    let found =
        OPERATIONS.iter().find(|&&(_, its_method, template)| method == its_method && matches_template(template, path));
    found.map_or("unknown", |&(name, ..)| name)
}
