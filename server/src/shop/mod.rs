//! Where the shop's own pages are: its checkout, its sign-in, and the origins that may call the API.

use std::sync::Arc;

use arc_swap::{ArcSwap, Guard};
use doorbuster_api::{
    integration::ShopSettings,
    orders::{Order, OrderStatus},
};
use sqlx::PgPool;
use tokio::sync::Mutex;
use url::{Position, Url};

use crate::model::{Error, Result, text};

const MAX_ORIGINS: usize = 50;
/// The first segment of each storefront route other than `/`.
const STOREFRONT_SECTIONS: [&str; 4] = ["account", "listings", "orders", "sale-sessions"];
const ORDER_ID: &str = "{order_id}";

pub struct Shop {
    ledger: PgPool,
    settings: ArcSwap<ShopSettings>,
    loading: Mutex<()>,
}

/// None of the values needs escaping in a URL.
fn fill(template: &str, order_id: &str, amount: i64, currency: &str) -> String {
    template.replace(ORDER_ID, order_id).replace("{amount}", &amount.to_string()).replace("{currency}", currency)
}

impl Shop {
    pub fn new(ledger: PgPool) -> Self {
        Self { ledger, settings: ArcSwap::default(), loading: Mutex::new(()) }
    }

    pub fn settings(&self) -> Guard<Arc<ShopSettings>> {
        self.settings.load()
    }

    /// One load at a time, so that older settings never replace newer ones.
    pub async fn load(&self) -> Result<()> {
        let _turn = self.loading.lock().await;
        self.settings.store(Arc::new(sqlx::query_as("select * from shop").fetch_one(&self.ledger).await?));
        Ok(())
    }

    pub async fn set(&self, typed: &ShopSettings) -> Result<()> {
        let given = |field, url| text::optional_line(field, Option::as_deref(url), text::MAX_URL_CHARS);
        if typed.origins.len() > MAX_ORIGINS {
            return Err(Error::invalid("origins", format!("must be at most {MAX_ORIGINS}")));
        }
        let sign_in_url =
            given("sign_in_url", &typed.sign_in_url)?.map(|url| text::web_url("sign_in_url", url)).transpose()?;
        let storefront_url =
            given("storefront_url", &typed.storefront_url)?.map(|url| text::web_url("storefront_url", url));
        let storefront_origin = storefront_url.transpose()?.map(|url| url.origin().ascii_serialization());
        let origins = typed.origins.iter().map(|typed| origin(typed)).collect::<Result<Vec<_>>>()?;
        // The storefront takes a sign-in only from one of them.
        if let Some(missing) =
            sign_in_url.as_ref().map(|url| url.origin().ascii_serialization()).filter(|own| !origins.contains(own))
        {
            return Err(Error::invalid("origins", format!("must include {missing}, where the sign-in page is")));
        }
        sqlx::query("update shop set (checkout_url, sign_in_url, origins, storefront_url) = ($1, $2, $3, $4)")
            .bind(given("checkout_url", &typed.checkout_url)?.map(checkout_template).transpose()?)
            .bind(sign_in_url.map(String::from))
            .bind(origins)
            .bind(storefront_origin)
            .execute(&self.ledger)
            .await?;
        self.load().await
    }

    /// Returns the storefront page that the untrusted `return_path` names, or else the first page. Other paths on the
    /// storefront's origin are excluded too, because a redirect from one would carry the URL's fragment along.
    pub fn resolve_return_path(&self, return_path: Option<&str>) -> Result<Url> {
        let settings = self.settings();
        let unset = || Error::wrong_state("the shop setting `storefront_url` is not set");
        let mut url = Url::parse(settings.storefront_url.as_deref().ok_or_else(unset)?).map_err(Error::internal)?;
        let return_path = return_path.filter(|path| path.len() <= text::MAX_URL_CHARS).unwrap_or("/");
        let (path, query) =
            return_path.split_once('?').map_or((return_path, None), |(path, query)| (path, Some(query)));
        if is_storefront_path(path) {
            url.set_path(path);
            url.set_query(query);
        }
        Ok(url)
    }

    pub fn with_checkout(&self, mut order: Order) -> Order {
        if let (OrderStatus::Unpaid, Some(total), Some(currency)) = (order.status, order.total, order.currency) {
            let link = |template: &String| fill(template, &order.id.to_string(), total, currency.code());
            order.checkout_url = self.settings().checkout_url.as_ref().map(link);
        }
        order
    }
}

fn is_storefront_path(path: &str) -> bool {
    let section = path.strip_prefix('/').and_then(|rest| rest.split('/').next());
    let is_plain = path.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'/'));
    path == "/" || (is_plain && section.is_some_and(|section| STOREFRONT_SECTIONS.contains(&section)))
}

fn checkout_template(typed: &str) -> Result<String> {
    // A browser's address bar gives the braces so.
    let template = typed.replace("%7B", "{").replace("%7D", "}");
    let example = fill(&template, "1-1-1-0", 1, "USD");
    text::web_url("checkout_url", &example)?;
    if !template.contains(ORDER_ID) || example.contains(['{', '}']) {
        return Err(Error::invalid(
            "checkout_url",
            "must have {order_id}, and in braces otherwise only amount or currency",
        ));
    }
    Ok(template)
}

/// As a browser sends it, whatever page of the site was pasted.
fn origin(typed: &str) -> Result<String> {
    if typed.contains('*') {
        return Err(Error::invalid("origins", "must name each origin; there are no wildcards"));
    }
    let url = url::Url::parse(text::line("origins", typed, text::MAX_URL_CHARS)?).ok().filter(url::Url::has_host);
    let url = url.ok_or_else(|| Error::invalid("origins", "must look like https://shop.example"))?;
    // Not `origin()`, which has none for an app's own scheme, as in `capacitor://localhost`.
    Ok(format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPort]))
}
