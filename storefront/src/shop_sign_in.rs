//! Signing in at the shop, which sends its customer back with `#refresh_token=…`.

use std::cell::Cell;

use doorbuster_api::{
    accounts::RefreshToken,
    calls::{self, CallError},
    problem::Code,
    shop::ShopFeatures,
};
use doorbuster_ui_kit::{code_of, send_public, t, toast_error};
use js_sys::wasm_bindgen::JsValue;
use leptos::{prelude::*, web_sys::Url};

use crate::tokens;

thread_local! {
    static BROUGHT: Cell<Option<String>> = const { Cell::new(None) };
}

/// The shop's page, which is told the buyer's path. The server turns that into the URL to return to.
pub fn link(sign_in_url: &str) -> Option<String> {
    let url = Url::new(sign_in_url).ok()?;
    let page = Url::new(&location().href().ok()?).ok()?;
    url.search_params().set("return_path", &(page.pathname() + &page.search()));
    Some(url.href())
}

/// Call it first of all, so that the token is in no bookmark, history entry or shared link.
pub fn take_from_address() -> Option<()> {
    let address = location().href().ok()?;
    let (page, token) = address.split_once("#refresh_token=")?;
    window().history().ok()?.replace_state_with_url(&JsValue::NULL, "", Some(page)).ok()?;
    BROUGHT.set(js_sys::decode_uri_component(token).ok().map(String::from));
    Some(())
}

/// Only the shop's pages may bring a token. A stranger's link would sign the buyer into the stranger's account.
pub async fn finish(features: &ShopFeatures) -> Result<(), CallError> {
    let Some(refresh_token) = BROUGHT.take() else { return Ok(()) };
    let is_from_shop =
        Url::new(&document().referrer()).is_ok_and(|from| features.shop_origins.contains(&from.origin()));
    let brought = RefreshToken { refresh_token };
    let is_signed_in = is_from_shop
        && match send_public(calls::refresh(&brought)).await {
            Ok(tokens) => tokens::sign_in(tokens).await?,
            Err(error)
                if matches!(code_of(&error), Some(Code::Unauthorized | Code::Forbidden | Code::AccountDisabled)) =>
            {
                false
            }
            Err(error) => {
                // The page offers another try.
                BROUGHT.set(Some(brought.refresh_token));
                return Err(error);
            }
        };
    if !is_signed_in {
        toast_error(t("That link did not sign you in. Sign in again.", "该链接未能完成登录，请重新登录。"));
    }
    Ok(())
}
