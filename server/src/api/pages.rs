//! The console and the storefront, which `build.rs` has put inside the binary.

use bytes::Bytes;
use poem::{
    Endpoint, EndpointExt, IntoResponse, Request, Response, Route,
    endpoint::make_sync,
    error::{MethodNotAllowedError, NotFoundError},
    get,
    http::{HeaderValue, Method, StatusCode, header},
    web::Html,
};

use super::wire::cached::{FOR_GOOD, Tagged};

struct Asset {
    ui: &'static str,
    path: &'static str,
    plain: &'static [u8],
    gzip: &'static [u8],
    brotli: &'static [u8],
}

const ASSETS: &[Asset] = include!(concat!(env!("OUT_DIR"), "/ui_assets.rs"));

const POLICY: &str = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; img-src 'self' data: https:; \
                      base-uri 'none'; form-action 'self'; frame-ancestors 'none'";
const WITHOUT_UI: &str = "<!doctype html><html lang=en><title>Doorbuster</title><h1>This build has no web pages</h1>\
    <p>The server sells all the same, and its API is at <a href=/docs>/docs</a>. To add them, run \
    <code>rustup target add wasm32-unknown-unknown</code> and build or install Doorbuster again, \
    without <code>DOORBUSTER_UI=off</code>.";

/// A file's path has the hash of its content, so it never changes. The page that names the files is asked for anew.
const FILE_CACHING: &str = FOR_GOOD;
const PAGE_CACHING: &str = "no-cache";

pub fn add_console(routes: Route) -> Route {
    add(routes, "admin-ui", &["/admin", "/admin/*page"])
}

pub fn add_storefront(routes: Route) -> Route {
    let routes = add(
        routes,
        "storefront",
        &["/", "/sale-sessions/*page", "/listings/*page", "/orders", "/orders/*page", "/account"],
    );
    // Browsers ask for this beside a page that names no icon, such as Swagger UI.
    let routes = match ASSETS.iter().find(|asset| asset.path.ends_with("/icon.svg")) {
        Some(icon) => routes.at("/favicon.ico", get(serve(icon, PAGE_CACHING))),
        None => routes,
    };
    match index_of("storefront") {
        Some(index) => routes.at("/*unknown", any_other_path(index)),
        None => routes,
    }
}

fn is_index(asset: &Asset) -> bool {
    asset.path.ends_with("/index.html")
}

fn index_of(ui: &str) -> Option<&'static Asset> {
    ASSETS.iter().find(|asset| asset.ui == ui && is_index(asset))
}

/// The UI's `index.html` answers all of `paths`. The UI itself then picks the page.
fn add(mut routes: Route, ui: &str, paths: &[&str]) -> Route {
    for path in paths {
        routes = match index_of(ui) {
            Some(index) => routes.at(path, get(serve(index, PAGE_CACHING))),
            None => routes.at(path, get(make_sync(|_| Html(WITHOUT_UI)))),
        };
    }
    let files = ASSETS.iter().filter(|asset| asset.ui == ui && !is_index(asset));
    files.fold(routes, |routes, file| routes.at(file.path, get(serve(file, FILE_CACHING))))
}

/// A person gets the storefront, which says that there is no such page. A program gets the usual problem.
fn any_other_path(index: &'static Asset) -> impl Endpoint<Output = Response> {
    serve(index, PAGE_CACHING).around(async |storefront, mut request| {
        // poem gives `/` to this wildcard as well, in spite of its own route.
        if request.uri().path() == "/" {
            let is_allowed = matches!(*request.method(), Method::GET | Method::HEAD);
            return if is_allowed { storefront.call(request).await } else { Err(MethodNotAllowedError.into()) };
        }
        if !request.header(header::ACCEPT).is_some_and(|types| types.contains("text/html")) {
            return Err(NotFoundError.into());
        }
        request.headers_mut().remove(header::IF_NONE_MATCH);
        Ok(storefront.call(request).await?.with_status(StatusCode::NOT_FOUND).into_response())
    })
}

fn serve(asset: &'static Asset, caching: &'static str) -> impl Endpoint<Output = Response> {
    let tagged = |bytes| Tagged::new(Bytes::from_static(bytes));
    let (plain, compressed) = (tagged(asset.plain), [("br", tagged(asset.brotli)), ("gzip", tagged(asset.gzip))]);
    let content_type = match asset.path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("wasm") => "application/wasm",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    };
    make_sync(move |request: Request| {
        let accepted = request.header(header::ACCEPT_ENCODING).unwrap_or_default();
        let coding = compressed.iter().find(|(name, _)| accepted.split(',').any(|coding| allows(coding, name)));
        let mut response =
            coding.map_or(&plain, |(_, body)| body).clone().answer(request.headers(), content_type, caching);
        let headers = [
            (header::VARY, "Accept-Encoding"),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::REFERRER_POLICY, "same-origin"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        for (name, value) in headers.into_iter().chain(coding.map(|(name, _)| (header::CONTENT_ENCODING, *name))) {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        response
    })
}

/// Whether an item of `Accept-Encoding`, such as `br;q=0.8`, allows this coding.
fn allows(item: &str, coding: &str) -> bool {
    let (name, weight) = item.split_once(';').unwrap_or((item, ""));
    name.trim().eq_ignore_ascii_case(coding) && weight.trim().trim_start_matches("q=").parse() != Ok(0.0)
}
