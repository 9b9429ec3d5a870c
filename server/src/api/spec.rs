//! Serves `openapi.json` in a form that generators of clients can read, and its Swagger UI.

use bytes::Bytes;
use poem::{Endpoint, Response, Route, endpoint::make_sync, get};
use serde_json::Value;

use super::wire::json::JSON;

pub fn endpoint(generated: &str) -> impl Endpoint + use<> {
    let mut spec: Value = serde_json::from_str(generated).expect("poem writes JSON");
    unwrap_descriptions(&mut spec);
    serve_document(JSON, spec.to_string().into())
}

/// poem's own endpoint takes any method, and copies the page for each response.
pub fn serve_swagger_ui(html: String) -> Route {
    Route::new().at("/", serve_document("text/html; charset=utf-8", html.into()))
}

fn serve_document(content_type: &'static str, body: Bytes) -> impl Endpoint + use<> {
    get(make_sync(move |_| Response::builder().content_type(content_type).body(body.clone())))
}

/// poem repeats a field's description as a second member of `allOf`, which generators take for a type to merge in.
fn unwrap_descriptions(value: &mut Value) {
    if let Some(Value::Array(members)) = value.get_mut("allOf") {
        members.retain(|member| !member.as_object().is_some_and(|member| member.keys().eq(["description"])));
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(unwrap_descriptions),
        Value::Object(fields) => fields.values_mut().for_each(unwrap_descriptions),
        _ => {}
    }
}
