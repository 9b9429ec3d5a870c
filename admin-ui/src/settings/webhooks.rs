//! The list of webhooks, and what can be done to one.

use doorbuster_api::{
    accounts::Role,
    calls,
    events::{EventType, Webhook, WebhookInput, Webhooks},
};
use doorbuster_ui_kit::{ActionButton, Empty, Load, PageHeader, Tone, badge, format, send, t, tf};
use leptos::prelude::*;
use strum::VariantArray;

use super::{table, webhook_form};
use crate::{activities::Desk, orders::Step};

pub fn page() -> AnyView {
    Desk::around(|desk| {
        let desk = desk.for_role(Role::Admin);
        let webhooks = Load::call(move || {
            desk.watch();
            calls::webhooks()
        });
        let list = move |Webhooks { webhooks }| {
            if webhooks.is_empty() {
                let hint = t(
                    "Add one, and the shop hears of each order and payment.",
                    "添加后，商城即可收到每笔订单和付款的通知。",
                );
                return view! { <Empty title=t("No webhooks yet", "还没有 Webhook") hint /> }.into_any();
            }
            let headings = [t("Endpoint", "接收地址"), t("Status", "状态"), t("Events", "事件"), ""];
            table(t("Webhooks", "Webhook"), &headings, webhooks.into_iter().map(|webhook| row(desk, webhook)).collect())
        };
        let subtitle = t(
            "Events are signed, and tried again until they arrive or are given up.",
            "事件带有签名，投递失败会自动重试，直至送达或放弃。",
        );
        view! {
            <PageHeader title=t("Webhooks", "Webhook") subtitle>
                {desk.opener("primary", t("New webhook", "新建 Webhook"), move || webhook_form::edit(desk, None))}
            </PageHeader>
            {webhooks.view(list)}
        }
        .into_any()
    })
}

pub fn standing(webhook: &Webhook) -> AnyView {
    badge(if webhook.disabled_at.is_some() {
        (t("Disabled: the endpoint returned 410", "已停用：接收方返回 410"), Tone::Danger)
    } else if webhook.is_paused {
        (t("Paused", "已暂停"), Tone::Warning)
    } else if webhook.throttled_until.is_some() {
        (t("Throttled by the endpoint", "接收方限流中"), Tone::Warning)
    } else if webhook.failed > 0 {
        (t("Active, with failed deliveries", "运行中，有投递失败"), Tone::Warning)
    } else {
        (t("Active", "正常"), Tone::Good)
    })
}

fn row(desk: Desk, webhook: Webhook) -> AnyView {
    let events = match webhook.events.len() == EventType::VARIANTS.len() {
        true => tf!("All", "全部"),
        false => Vec::from_iter(webhook.events.iter().map(ToString::to_string)).join(", "),
    };
    let counts = tf!(
        "{} pending, {} failed",
        "{} 条待投递，{} 条失败",
        format::number(webhook.pending),
        format::number(webhook.failed)
    );
    let (standing, buttons) = (standing(&webhook), buttons(desk, &webhook));
    view! {
        <tr>
            <td class="wrap"><a href=format!("/admin/webhooks/{}", webhook.id)>{webhook.url}</a> <small>{webhook.description}</small></td>
            <td>{standing} <small>{counts}</small></td>
            <td class="wrap">{events}</td>
            <td class="actions">{buttons}</td>
        </tr>
    }
    .into_any()
}

fn buttons(desk: Desk, webhook: &Webhook) -> Vec<AnyView> {
    let Webhook { id, url, description, events, is_paused, .. } = webhook.clone();
    let delete = Step {
        role: Role::Admin,
        call: calls::delete_webhook(id),
        button: t("Delete", "删除"),
        class: "small danger",
        question: tf!("Delete the webhook to {url}?", "删除发往 {url} 的 Webhook？"),
        consequence: t(
            "Its deliveries go with it, also those that are pending. This cannot be undone.",
            "其投递记录（包括待投递的）将一并删除，此操作无法撤销。",
        ),
        done: t("Deleted", "已删除"),
    };
    let (label, done) = if is_paused {
        (t("Resume", "恢复"), t("Resumed", "已恢复"))
    } else {
        (t("Pause", "暂停"), t("Paused. Its deliveries wait.", "已暂停，事件将等待投递。"))
    };
    let input = WebhookInput { url, description: Some(description), events: Some(events), is_paused: Some(!is_paused) };
    let toggle = move || {
        let sending = send(calls::edit_webhook(id, &input));
        async move { sending.await.map(|_| desk.done(done)) }
    };
    let replace = t("Replace secret", "更换密钥");
    vec![
        desk.opener_for(
            "small",
            t("Edit", "编辑"),
            t("Edit the webhook", "编辑 Webhook"),
            &Some(webhook.clone()),
            webhook_form::edit,
        ),
        view! { <ActionButton class="small" on_click=toggle>{label}</ActionButton> }.into_any(),
        desk.opener_for("small", replace, replace, &id, webhook_form::replace_secret),
        delete.view(Callback::new(move |()| desk.reload())),
    ]
}
