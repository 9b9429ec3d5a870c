//! Who may do what: every operation in `openapi.json`, called by every kind of caller.

use std::collections::BTreeMap;

use doorbuster_api::{
    accounts::{CONSOLE_HEADER, Role},
    calls,
    keys::{self, Scope},
    limits::SwitchChange,
};
use strum::VariantArray;

use crate::harness::{Shop, contract, eventually};

const ANYONE: &str =
    "nobody buyer viewer support operator admin limits forward_auth locks customers payments fulfilment";

/// Roles and keys' scopes, and the operations that they may call.
const TABLE: &[(&str, &str)] = &[
    (
        ANYONE,
        "register login refresh logout staff_login staff_refresh staff_logout sign_in_challenge time shop_features
         shop_theme shop_sale_sessions shop_sale_session shop_listings shop_listing shop_stock shop_sku image line
         line_tickets",
    ),
    (
        "buyer viewer support operator admin",
        "me my_profile edit_my_profile change_password share my_addresses save_address edit_address prefer_address
         delete_address challenge pass purchase my_orders my_order set_address cancel_my_order pay_in_sandbox
         join_line my_place",
    ),
    (
        "viewer support operator admin",
        "themes theme theme_blockers sale_sessions sale_session sale_session_blockers warm_up entry invitations products
         product listings listing skus sku orders order_history refunds_due buyers buyer live_figures last_rehearsal
         rules limit_activity switches bans allowlist lock_overview dead_letters report report_skus audit_sale_session
         import_template export_skus export_stock export_orders waiting_room list_images list_time_zones
         get_restore_status",
    ),
    (
        "support admin",
        "cancel_order cancel_orders fulfil_order report_payment request_refund report_refund disable_buyer enable_buyer
         change_points",
    ),
    (
        "operator admin",
        "create_theme edit_theme delete_theme act_on_theme copy_theme create_sale_session edit_sale_session
         delete_sale_session act_on_sale_session copy_sale_session set_entry invite uninvite clear_invitations
         hold_deadlines release_deadlines extend_deadlines create_product edit_product delete_product act_on_product
         copy_product upload_image create_listing edit_listing delete_listing act_on_listing copy_listing create_sku
         edit_sku delete_sku act_on_sku change_stock preview_import import_listings start_rehearsal stop_rehearsal
         remove_rehearsals create_rule edit_rule delete_rule set_switches ban lift_ban lift_bans allow
         remove_from_allowlist discard_dead_letter discard_dead_letters set_line_settings delete_image",
    ),
    (
        "admin",
        "staff add_staff change_staff reset_password erase_buyer audit_log api_keys create_api_key revoke_api_key
         shop_settings set_shop_settings webhooks create_webhook webhook edit_webhook delete_webhook
         replace_webhook_secret deliveries replay_deliveries confirm_restore",
    ),
    ("limits", "take_tokens"),
    ("forward_auth", "forward_auth"),
    ("locks", "acquire_lock extend_lock release_lock"),
    ("customers", "customer_tokens create_sign_in_url erase_customer"),
    ("payments", "shop_payment shop_refund shop_cancel"),
    ("fulfilment", "shop_fulfil"),
    ("payments fulfilment", "shop_order"),
];

/// Well-formed, since a malformed id is a 404 for everyone; and of nothing that exists, so that nothing changes.
fn path_for(template: &str) -> String {
    let path = template.replace("orders/{id}", "orders/999-1-1-000000000000").replace("{id}", "999");
    path.replace("{action}", "pause").replace("{name}", "unknown").replace("{rule}", "unknown")
}

#[tokio::test(flavor = "multi_thread")]
async fn every_operation_admits_exactly_those_in_the_table() {
    let shop = Shop::open(1).await;
    shop.admin(calls::set_switches(&SwitchChange { automatic_bans: Some(false), ..Default::default() })).await.unwrap();
    // Each with its security scheme, its header and its credential.
    let mut callers = vec![("nobody".to_owned(), "none", "Accept", "*/*".to_owned())];
    for &role in Role::VARIANTS {
        let token = shop.account(role.into(), role).await.token;
        callers.push((role.to_string(), "bearer", "Authorization", format!("Bearer {token}")));
    }
    for &scope in Scope::VARIANTS {
        callers.push((scope.to_string(), "api_key", keys::HEADER, shop.service(scope).await.0));
    }
    let rows = TABLE.iter().flat_map(|&(who, what)| what.split_whitespace().map(move |operation| (operation, who)));
    let (mut table, mut wrong, client) = (BTreeMap::from_iter(rows), Vec::new(), reqwest::Client::new());

    for (template, methods) in contract::spec()["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let (name, path) = (operation["operationId"].as_str().unwrap(), path_for(template));
            let admitted = table.remove(name).unwrap_or_else(|| panic!("{name} is missing from the table"));
            assert_eq!(operation["security"].is_null(), admitted.contains("nobody"), "what the spec says of {name}");
            for (caller, scheme, header, credential) in &callers {
                let response = eventually("there is a final answer", async || {
                    let request = client.request(method.to_uppercase().parse().unwrap(), shop.nodes[0].url() + &path);
                    let request = request.header(*header, credential).header(CONSOLE_HEADER, "1");
                    let request = if operation["requestBody"].is_object() { request.body("{") } else { request };
                    Some(request.send().await.unwrap()).filter(|answer| !matches!(answer.status().as_u16(), 429 | 503))
                });
                let response = response.await;
                let (status, headers) = (response.status().as_u16(), response.headers().clone());
                let is_right = match admitted.split(' ').any(|who| who == caller) {
                    true => matches!(status, 200..300 | 400 | 404 | 409 | 422),
                    false if operation["security"][0].get(scheme).is_some() => status == 403,
                    false => status == 401,
                };
                if !is_right {
                    wrong.push(format!("{name} answers {caller} with {status}"));
                } else if status >= 400 {
                    contract::check(method, &path, status, &headers, &response.bytes().await.unwrap());
                }
            }
        }
    }
    assert_eq!(wrong, [""; 0]);
    assert!(table.is_empty(), "these are not in the spec: {table:?}");
}
