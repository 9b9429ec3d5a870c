//! `openapi.json` against that of version 0.1.0: nothing is removed, renamed or newly required.

use std::{collections::BTreeSet, io::BufReader};

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use crate::harness::contract;

fn load_released_spec() -> Value {
    let compressed = include_bytes!("../fixtures/format_1/openapi.json.gz");
    serde_json::from_reader(BufReader::new(GzDecoder::new(compressed.as_slice()))).unwrap()
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Request,
    Response,
}

struct Comparison<'a> {
    released: &'a Value,
    current: &'a Value,
    breaks: BTreeSet<String>,
}

fn list_fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn list_items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Follows `$ref`, also inside the `allOf` that gives a reference a description.
fn resolve_schema<'a>(spec: &'a Value, schema: &'a Value) -> &'a Value {
    match schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str()) {
        Some(reference) => spec.pointer(&reference[1..]).unwrap_or(&Value::Null),
        None => schema,
    }
}

fn find_breaks(released: &Value, current: &Value) -> BTreeSet<String> {
    let mut comparison = Comparison { released, current, breaks: BTreeSet::new() };
    for (path, operations) in list_fields(&released["paths"]) {
        for (method, operation) in list_fields(operations) {
            comparison.compare_operations(&format!("{method} {path}"), operation, &current["paths"][path][method]);
        }
    }
    // Generated clients name their types after schemas.
    for (name, _) in list_fields(&released["components"]["schemas"]) {
        comparison.check(!current["components"]["schemas"][name].is_null(), name, "the schema is removed");
    }
    for (name, scheme) in list_fields(&released["components"]["securitySchemes"]) {
        let new_scheme = &current["components"]["securitySchemes"][name];
        let is_kept = ["type", "scheme", "in", "name"].iter().all(|key| scheme[key] == new_scheme[key]);
        comparison.check(is_kept, name, "the security scheme changed");
    }
    comparison.breaks
}

impl Comparison<'_> {
    /// Records `problem` unless `condition` holds, and returns `condition`.
    fn check(&mut self, condition: bool, location: &str, problem: &str) -> bool {
        if !condition {
            self.breaks.insert(format!("{location}: {problem}"));
        }
        condition
    }

    fn compare_operations(&mut self, location: &str, old: &Value, new: &Value) {
        if !self.check(!new.is_null(), location, "the operation is removed") {
            return;
        }
        self.check(old["operationId"] == new["operationId"], location, "the operation id changed");
        let old_security = list_items(&old["security"]);
        let new_security = list_items(&new["security"]);
        let accepts_credentials = new_security.is_empty()
            || !old_security.is_empty() && old_security.iter().all(|scheme| new_security.contains(scheme));
        self.check(accepts_credentials, location, "other credentials are required");
        self.compare_parameters(location, list_items(&old["parameters"]), list_items(&new["parameters"]));
        let is_body_required = |operation: &Value| operation["requestBody"]["required"] == true;
        self.check(is_body_required(old) || !is_body_required(new), location, "the body is newly required");
        self.compare_content(location, &old["requestBody"], &new["requestBody"], Direction::Request);
        for (status, response) in list_fields(&old["responses"]) {
            self.compare_responses(&format!("{location} {status}"), response, &new["responses"][status]);
        }
    }

    fn compare_parameters(&mut self, location: &str, old: &[Value], new: &[Value]) {
        let is_same = |left: &Value, right: &Value| left["name"] == right["name"] && left["in"] == right["in"];
        for parameter in old {
            let location = format!("{location} {}", parameter["name"]);
            match new.iter().find(|other| is_same(parameter, other)) {
                Some(other) => {
                    self.compare_schemas(&location, &parameter["schema"], &other["schema"], Direction::Request)
                }
                None => _ = self.check(false, &location, "the parameter is removed"),
            }
        }
        for parameter in new.iter().filter(|parameter| parameter["required"] == true) {
            let was_required = old.iter().any(|other| is_same(parameter, other) && other["required"] == true);
            self.check(was_required, &format!("{location} {}", parameter["name"]), "the parameter is newly required");
        }
    }

    fn compare_responses(&mut self, location: &str, old: &Value, new: &Value) {
        if !self.check(!new.is_null(), location, "the response is removed") {
            return;
        }
        for (name, _) in list_fields(&old["headers"]) {
            self.check(!new["headers"][name].is_null(), &format!("{location} {name}"), "the header is removed");
        }
        // The description lists the error codes, as "- `code`: meaning".
        let new_description = new["description"].as_str().unwrap_or_default();
        for line in old["description"].as_str().unwrap_or_default().lines().filter(|line| line.starts_with("- `")) {
            let entry = line.split(':').next().unwrap();
            self.check(new_description.contains(entry), &format!("{location} {entry}"), "the error code is removed");
        }
        self.compare_content(location, old, new, Direction::Response);
    }

    fn compare_content(&mut self, location: &str, old: &Value, new: &Value, direction: Direction) {
        for (media_type, content) in list_fields(&old["content"]) {
            let new_content = &new["content"][media_type];
            if self.check(!new_content.is_null(), &format!("{location} {media_type}"), "the media type is removed") {
                self.compare_schemas(location, &content["schema"], &new_content["schema"], direction);
            }
        }
    }

    fn compare_schemas(&mut self, location: &str, old: &Value, new: &Value, direction: Direction) {
        let old = resolve_schema(self.released, old);
        let new = resolve_schema(self.current, new);
        self.check(old["type"] == new["type"] && old["format"] == new["format"], location, "the type changed");
        for value in list_items(&old["enum"]) {
            self.check(
                list_items(&new["enum"]).contains(value),
                &format!("{location} {value}"),
                "the value is removed",
            );
        }
        for (name, property) in list_fields(&old["properties"]) {
            let location = format!("{location} .{name}");
            if self.check(!new["properties"][name].is_null(), &location, "the field is removed") {
                self.compare_schemas(&location, property, &new["properties"][name], direction);
            }
        }
        for key in ["items", "additionalProperties"].into_iter().filter(|key| old[key].is_object()) {
            self.compare_schemas(location, &old[key], &new[key], direction);
        }
        // A request may not require more than before, and a response may not guarantee less.
        let (subset, superset, problem) = match direction {
            Direction::Request => (new, old, "the field is newly required"),
            Direction::Response => (old, new, "the field is newly optional"),
        };
        for name in list_items(&subset["required"]) {
            self.check(list_items(&superset["required"]).contains(name), &format!("{location} {name}"), problem);
        }
    }
}

#[test]
fn the_spec_has_everything_of_the_released_one() {
    assert_eq!(find_breaks(&load_released_spec(), contract::spec()), BTreeSet::new());
}

/// Compares the released spec with a copy that has `value` at `pointer`.
fn find_breaks_after_edit(released: &Value, pointer: &str, value: Value) -> BTreeSet<String> {
    let pointer =
        pointer.replace("PURCHASE", "/paths/~1v1~1skus~1{id}~1orders/post").replace('#', "/components/schemas");
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    let mut edited = released.clone();
    edited.pointer_mut(parent).unwrap()[key] = value;
    find_breaks(released, &edited)
}

#[test]
fn the_comparison_finds_each_kind_of_break() {
    let released = load_released_spec();
    for (pointer, value, expected) in [
        ("PURCHASE", Value::Null, "the operation is removed"),
        ("PURCHASE/operationId", json!("buy"), "the operation id changed"),
        ("PURCHASE/security", json!([{ "api_key": [] }]), "other credentials are required"),
        ("/paths/~1v1~1time/get/security", json!([{ "bearer": [] }]), "other credentials are required"),
        ("/paths/~1v1~1time/get/requestBody", json!({ "required": true }), "the body is newly required"),
        ("PURCHASE/parameters/0/name", json!("REQUEST-KEY"), "the parameter is removed"),
        ("PURCHASE/parameters/0/required", json!(true), "the parameter is newly required"),
        ("PURCHASE/requestBody/content", json!({}), "the media type is removed"),
        ("PURCHASE/responses/202", Value::Null, "the response is removed"),
        ("PURCHASE/responses/201/headers", json!({}), "the header is removed"),
        ("PURCHASE/responses/409/description", json!("- `sold_out`: Sold out."), "the error code is removed"),
        ("#/Order", Value::Null, "the schema is removed"),
        ("#/Order/properties/total", Value::Null, "the field is removed"),
        ("#/OrderFilter/properties/status", Value::Null, "the field is removed"),
        ("#/Order/properties/total/type", json!("string"), "the type changed"),
        ("#/Order/required", json!(["id"]), "the field is newly optional"),
        ("#/OrderStatus/enum", json!(["paid"]), "the value is removed"),
        ("#/NewSku/required", json!(["code", "sale_price", "barcode"]), "the field is newly required"),
        ("/components/securitySchemes/api_key/name", json!("X-Key"), "the security scheme changed"),
    ] {
        let breaks = find_breaks_after_edit(&released, pointer, value);
        assert!(breaks.iter().any(|found| found.ends_with(expected)), "{pointer}: {breaks:?}");
    }
}

#[test]
fn the_comparison_allows_additions() {
    let released = load_released_spec();
    for (pointer, value) in [
        ("/paths/~1v1~1new", json!({ "get": { "operationId": "new" } })),
        ("PURCHASE/responses/410", json!({ "description": "Gone." })),
        ("#/Purchase/properties/note", json!({ "type": "string" })),
        ("#/Order/required", json!(["id", "status", "listing_id", "total"])),
    ] {
        assert_eq!(find_breaks_after_edit(&released, pointer, value), BTreeSet::new(), "{pointer}");
    }
}
