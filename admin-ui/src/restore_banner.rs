//! The banner on every page while the deployment is paused after a restore.

use doorbuster_api::{
    accounts::Role,
    calls,
    restore::{Restore, RestoreCause, RestoreStatus},
};
use doorbuster_ui_kit::{ActionButton, Confirmation, Load, format, send, t, tf, toast};
use leptos::prelude::*;

use crate::roles::may;

const POLL_INTERVAL_MS: u32 = 3_000;

/// A restore signs everyone out, so the status is polled only while the banner is shown.
#[component]
pub fn RestoreBanner() -> impl IntoView {
    let status =
        Load::call(calls::get_restore_status).poll_while(POLL_INTERVAL_MS, |status| status.unconfirmed.is_some());
    move || status.get()?.unconfirmed.map(|restore| render_banner(&restore, status))
}

fn render_banner(restore: &Restore, status: Load<RestoreStatus>) -> AnyView {
    let cause = match restore.cause {
        RestoreCause::Restored => t("The database was restored from a backup.", "数据库已从备份恢复。"),
        RestoreCause::LostCommits => t("The database lost recent changes.", "数据库丢失了最近的更改。"),
        RestoreCause::Copy => t("This database is a copy of another.", "此数据库是另一个数据库的副本。"),
    };
    let detected_at = format::time(restore.detected_at, None);
    let explanation = tf!(
        "Since {detected_at}, sales, order expiry and webhooks are paused until an admin confirms.",
        "自 {detected_at} 起，抢购、订单过期和 Webhook 均已暂停，需管理员确认后恢复。"
    );
    let confirm_restore = move || async move {
        status.set(send(calls::confirm_restore()).await?);
        toast(t("The restore is confirmed.", "已确认恢复。"));
        Ok(())
    };
    let confirmation = Confirmation::new(
        t("Resume sales and webhooks?", "恢复抢购和 Webhook？"),
        t(
            "Units of lost orders would be sold again, so withdraw them first. Report lost payments again, and repeat \
             lost changes such as revoked keys. In a test copy, first delete the webhooks, or they will call your real shop.",
            "丢失订单的库存会被再次售出，请先撤回这些库存。请重新上报丢失的付款，并重做丢失的更改（如吊销密钥）。\
             如果这是测试副本，请先删除 Webhook，否则它们会调用真实的商城。",
        ),
        t("Resume", "恢复"),
    );
    let button = may(Role::Admin).then(|| {
        view! { <ActionButton confirm=confirmation on_click=confirm_restore>{t("Confirm the restore", "确认恢复")}</ActionButton> }
    });
    view! { <div class="notice danger" role="alert"><span><strong>{cause}</strong> " " {explanation}</span> {button}</div> }
        .into_any()
}
