//! Where buyers pay and sign in, and which pages may call the API.

use doorbuster_api::{
    calls,
    integration::{ShopSettings, ShopTies},
};
use doorbuster_ui_kit::{Form, FormView, Load, PageHeader, TextArea, TextField, send, t, toast};
use leptos::prelude::*;

pub fn page() -> AnyView {
    let ties = Load::call(calls::shop_settings);
    let cards = move |ShopTies { settings, exchange }| {
        view! {
            <div class="columns">
                <div class="card">{form(settings, ties)}</div>
                <section class="card stack">
                    <h2>{t("Events", "事件")}</h2>
                    <p>{t("Every event goes to this RabbitMQ topic exchange, with its type as the routing key.", "所有事件都会发到这个 RabbitMQ 主题交换机，路由键为事件类型。")}</p>
                    <code class="prose">{exchange}</code>
                    <a href="/admin/webhooks">{t("Get them as webhooks", "通过 Webhook 接收")}</a>
                </section>
            </div>
        }
    };
    let subtitle =
        t("How Doorbuster's pages and the shop's lead to each other.", "Doorbuster 与商城页面之间如何衔接。");
    view! { <PageHeader title=t("Shop", "商城") subtitle /> {ties.view(cards)} }.into_any()
}

fn form(settings: ShopSettings, ties: Load<ShopTies>) -> AnyView {
    let form = Form::new();
    let checkout = form.field("checkout_url", settings.checkout_url.unwrap_or_default());
    let sign_in = form.field("sign_in_url", settings.sign_in_url.unwrap_or_default());
    let storefront = form.field("storefront_url", settings.storefront_url.unwrap_or_default());
    let origins = form.field("origins", settings.origins.join("\n"));
    let save = move || async move {
        let origins = origins.text().replace([',', '，'], " ").split_whitespace().map(str::to_owned).collect();
        let settings = ShopSettings {
            checkout_url: checkout.optional(),
            sign_in_url: sign_in.optional(),
            storefront_url: storefront.optional(),
            origins,
        };
        ties.set(send(calls::set_shop_settings(&settings)).await?);
        toast(t("Saved", "已保存"));
        Ok(())
    };
    view! {
        <FormView form submit=t("Save", "保存") on_submit=save>
            <TextField
                field=checkout
                label=t("Checkout link", "收银台链接")
                placeholder="https://shop.example/pay?order={order_id}"
                hint=t("Where Pay leads. It must have {order_id}, and may have {amount} and {currency}.", "“支付”按钮跳转的地址。须包含 {order_id}，可包含 {amount} 和 {currency}。")
            />
            <TextField
                field=sign_in
                label=t("Sign-in page", "登录页")
                placeholder="https://shop.example/flash-sale/sign-in"
                hint=t("The shop's page that signs its customers in and sends them back. Its origin must be listed below.", "商城为顾客登录并将其送回的页面，其来源须列在下方。")
            />
            <TextField
                field=storefront
                label=t("Storefront URL", "抢购页地址")
                placeholder="https://sale.shop.example"
                hint=t("Where buyers open Doorbuster. The sign-in page needs it, and can send customers nowhere else.", "买家访问 Doorbuster 的地址。登录页需要此项，且只能将顾客送回该地址。")
            />
            <TextArea
                field=origins
                label=t("Origins", "来源")
                hint=t("One a line, such as https://shop.example. Their pages may call the buyers' API and sign buyers in here.", "每行一个，例如 https://shop.example。这些来源的页面可以调用买家 API，并让买家在此登录。")
            />
        </FormView>
    }
    .into_any()
}
