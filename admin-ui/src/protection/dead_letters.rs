//! The messages that no consumer could take.

use doorbuster_api::{
    Page,
    accounts::Role,
    calls::{self, Call},
    dead_letters::{DeadLetter, DeadLetterContent, DeadLetterReason},
};
use doorbuster_ui_kit::{
    ActionButton, Confirmation, Empty, Load, PageHeader, Pager, Query, Table, format, send, t, tf, toast,
};
use leptos::prelude::*;

use crate::roles::only;

const POLL_MS: u32 = 5_000;

#[component]
pub fn DeadLettersPage() -> impl IntoView {
    let query = Query::of_page();
    let letters = Load::call(move || query.apply(calls::dead_letters(), &[])).poll(POLL_MS);
    let changed = Callback::new(move |()| letters.reload());
    let list = move |Page { items, next_cursor }: Page<DeadLetter>| {
        let rows = match (items.is_empty(), query.get("cursor")) {
            (false, _) => table(items, changed),
            (true, None) => {
                let hint = t("That is how it should be.", "一切正常。");
                view! { <Empty title=t("No dead letters", "没有死信") hint /> }.into_any()
            }
            (true, Some(_)) => {
                let hint = t("This is the end of the list.", "已到列表末尾。");
                view! { <Empty title=t("No older dead letters", "没有更早的死信了") hint /> }.into_any()
            }
        };
        view! { {rows} <Pager next=next_cursor /> }
    };
    let newest = Memo::new(move |_| letters.get()?.items.first().map(|letter| letter.id));
    let discard_all = move || {
        let question = t("Discard these and all older ones?", "丢弃这些及所有更早的死信？");
        let call = calls::discard_dead_letters(newest.get()?);
        Some(discard_button(call, t("Discard all", "全部丢弃"), "danger", question, changed))
    };
    let subtitle = t(
        "Messages that no consumer could take. Their purchases fail and the units go back on sale, so none needs sending again.",
        "消费者无法处理的消息。其中的抢购会以失败告终，库存自动放回，因此无需重发。",
    );
    view! {
        <PageHeader title=t("Dead letters", "死信") subtitle>{discard_all}</PageHeader>
        {letters.view(list)}
    }
    .into_any()
}

fn table(letters: Vec<DeadLetter>, changed: Callback<()>) -> AnyView {
    let row = move |letter: DeadLetter| {
        let (reason, advice) = explain(letter.reason);
        let (call, question) =
            (calls::discard_dead_letter(letter.id), t("Discard this dead letter?", "丢弃这条死信？"));
        view! {
            <tr>
                <td>{format::exact_time(letter.died_at, None)} <small class="mono">{letter.queue.clone()}</small></td>
                <td class="wrap">{content(&letter)}</td>
                <td class="wrap">{reason} <small>{advice}</small></td>
                <td class="actions">{discard_button(call, t("Discard", "丢弃"), "danger small", question, changed)}</td>
            </tr>
        }
    };
    view! {
        <div class="dead-letters">
            <Table label=t("Dead letters", "死信")>
                <thead>
                    <tr>
                        <th>{t("When and where", "时间和队列")}</th>
                        <th>{t("What", "内容")}</th>
                        <th>{t("Why", "原因")}</th>
                        <th class="actions">{t("Actions", "操作")}</th>
                    </tr>
                </thead>
                <tbody>{letters.into_iter().map(row).collect_view()}</tbody>
            </Table>
        </div>
    }
    .into_any()
}

fn explain(reason: DeadLetterReason) -> (&'static str, &'static str) {
    match reason {
        DeadLetterReason::Unreadable => (
            t("It could not be read", "无法解析"),
            t("Does another program or version use this queue?", "是否有其他程序或版本在使用这个队列？"),
        ),
        DeadLetterReason::TooManyDeliveries => (
            t("20 consumers took it and went away", "连续 20 个消费者取走后未完成"),
            t("Look for crashes in the workers' logs.", "请在工作节点的日志中查找崩溃记录。"),
        ),
        DeadLetterReason::ProcessingFailed => (
            t("A purchase in it could not be stored", "其中有抢购请求无法保存"),
            t("The workers' logs have the error.", "错误详情见工作节点的日志。"),
        ),
        DeadLetterReason::Other => (
            t("RabbitMQ or a person put it here", "由 RabbitMQ 或人工放入"),
            t("Check the broker's policies.", "请检查 RabbitMQ 的策略设置。"),
        ),
    }
}

fn content(letter: &DeadLetter) -> AnyView {
    let (summary, inside) = match (letter.content, letter.listing_id) {
        (DeadLetterContent::Marker, Some(id)) => {
            let name = tf!("Reconciliation of listing {id}", "商品 {id} 的对账标记");
            return view! { <a href=format!("/admin/listings/{id}")>{name}</a> }.into_any();
        }
        (DeadLetterContent::Claims, _) => {
            // No links: a claim that failed has no page.
            let line = |id: &String| view! { <small class="mono">{id.clone()}</small> };
            let unlisted = letter.claims - letter.order_ids.len() as i64;
            let rest = (unlisted > 0).then(|| tf!("and {} more", "另有 {} 笔", format::number(unlisted)));
            let inside = view! { {letter.order_ids.iter().map(line).collect_view()} <small>{rest}</small> };
            (tf!("Purchases: {}", "抢购：{} 笔", format::number(letter.claims)), inside.into_any())
        }
        _ => {
            let bytes = letter.first_bytes.clone()
                + if letter.bytes > letter.first_bytes.len() as i64 / 2 { "…" } else { "" };
            let inside = view! { <small class="mono">{bytes}</small> };
            (tf!("Unknown bytes: {}", "未知内容：{} 字节", format::number(letter.bytes)), inside.into_any())
        }
    };
    view! { <details><summary>{summary}</summary> {inside}</details> }.into_any()
}

fn discard_button(
    call: Call<()>,
    label: &'static str,
    class: &'static str,
    question: &'static str,
    changed: Callback<()>,
) -> AnyView {
    let consequence = t(
        "Only this record goes: no order or stock changes. This cannot be undone.",
        "只会删除这里的记录，不影响订单和库存。此操作无法撤销。",
    );
    let confirm = Confirmation::new(question, consequence, t("Discard for good", "确定丢弃"));
    let discard = move || {
        let call = call.clone();
        async move {
            send(call).await?;
            toast(t("Discarded", "已丢弃"));
            changed.try_run(());
            Ok(())
        }
    };
    only(Role::Operator, view! { <ActionButton class confirm on_click=discard>{label}</ActionButton> })
}
