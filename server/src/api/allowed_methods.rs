//! The `Allow` header of a 405 response, which RFC 9110 requires and the router does not supply.

use doorbuster_api::calls::OPERATIONS;
use poem::http::HeaderValue;

use super::wire::matches_template;

/// Returns the methods of the route that `path` matches.
#[cold]
pub fn list_allowed_methods(path: &str) -> HeaderValue {
    let templates = OPERATIONS.iter().map(|&(.., template)| template);
    let matching = templates.filter(|template| matches_template(template, path.trim_end_matches('/')));
    // The router prefers a literal segment to a parameter.
    let route = matching.min_by_key(|template| Vec::from_iter(template.split('/').map(|part| part.starts_with('{'))));
    let operations = OPERATIONS.iter().filter(|&&(.., template)| Some(template) == route);
    let mut methods = Vec::from_iter(operations.map(|&(_, method, _)| method));
    // Pages and probes are not operations, and take only GET.
    if route.is_none() {
        methods.push("GET");
    }
    if methods.contains(&"GET") {
        methods.push("HEAD");
    }
    methods.sort_unstable();
    methods.join(", ").try_into().expect("method names are ASCII")
}
