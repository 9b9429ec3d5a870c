//! The list of products, and a product's page.

mod form;
mod picker;
mod pictures;
mod uploads;

use doorbuster_api::{Page, accounts::Role, calls, catalog::Product, ids::ProductId};
use doorbuster_ui_kit::{ActionButton, Empty, Load, PageHeader, Pager, Query, badge, send, t, tf};
use leptos::prelude::*;

pub use self::{picker::picker, uploads::UploadedImagesPage};
use super::{
    desk::Desk,
    entry::{Entry, PRODUCTS},
    parts::{last_edit, link_button, search_in_url, thumbnail},
};
use crate::roles::only;

#[component]
pub fn ProductsPage() -> impl IntoView {
    Desk::around(|desk| {
        let query = Query::of_page();
        let products = Load::call(move || query.apply(calls::products(), &["search"]));
        let show = Callback::new(move |made: Product| {
            desk.go(Entry::Product(made.id).path(), t("Product created", "商品已创建"))
        });
        let create = move |label| desk.opener("primary", label, move || form::create(desk, String::new(), show));
        let list = move |Page { items, next_cursor }: Page<Product>| match items.is_empty() {
            true => (move || nothing(query.get("search"), create)).into_any(),
            false => view! {
                <ul class="product-grid">{items.into_iter().map(card).collect_view()}</ul>
                <Pager next=next_cursor />
            }
            .into_any(),
        };
        view! {
            <PageHeader title=t("Products", "商品") subtitle=t("Describe a product once, and list it in any sale session.", "商品只需建一次，即可用于任意场次。")>
                {link_button(format!("{PRODUCTS}/images"), t("Uploaded pictures", "已上传的图片"))}
                {create(t("New product", "新建商品"))}
            </PageHeader>
            {search_in_url(query, t("Title or merchant", "商品名称或商家"))}
            {products.view(list)}
        }
        .into_any()
    })
}

fn nothing(search: Option<String>, create: impl Fn(&'static str) -> AnyView) -> AnyView {
    let (title, next_step) = match search {
        Some(words) => {
            (tf!("No product matches “{words}”", "没有与“{words}”匹配的商品"), t("Create a product", "创建商品"))
        }
        None => (t("No products yet", "还没有商品").into(), t("Create the first product", "创建第一个商品")),
    };
    let next_step = create(next_step);
    view! { <Empty title>{next_step}</Empty> }.into_any()
}

fn card(product: Product) -> AnyView {
    view! {
        <li>
            {thumbnail(product.images.first().map(String::as_str))}
            <div class="entry-name">
                <a href=Entry::Product(product.id).path()>{product.title}</a>
                <small>{product.merchant}</small>
            </div>
            {badge(product.record.state)}
        </li>
    }
    .into_any()
}

#[component]
pub fn ProductPage(id: ProductId) -> impl IntoView {
    Desk::around(|desk| {
        let product = Load::call(move || {
            desk.watch();
            calls::product(id)
        });
        product.view(move |product| page(desk, product))
    })
}

fn page(desk: Desk, product: Product) -> AnyView {
    let (id, state) = (product.id, product.record.state);
    let copy = move || async move {
        let copy = send(calls::copy_product(id)).await?;
        desk.go(Entry::Product(copy.id).path(), t("Copied as a draft", "已复制为草稿"));
        Ok(())
    };
    let editor = |label| desk.opener_for("", label, t("Edit the product", "编辑商品"), &product, form::edit);
    let buttons = vec![
        editor(t("Edit", "编辑")),
        only(Role::Operator, view! { <ActionButton on_click=copy>{t("Copy", "复制")}</ActionButton> }),
        Entry::Product(id).state_buttons(desk, &product.title, state, Some(PRODUCTS.into())),
    ];
    let picture = |(url, number): (&String, i32)| view! { <img src=url.clone() alt=tf!("Picture {number}", "第 {number} 张图片") /> };
    let gallery = if product.images.is_empty() {
        let add = editor(t("Add pictures", "添加图片"));
        view! { <Empty title=t("No pictures yet", "还没有图片")>{add}</Empty> }.into_any()
    } else {
        view! { <div class="gallery">{product.images.iter().zip(1..).map(picture).collect_view()}</div> }.into_any()
    };
    let or_dash = |text: &str| if text.is_empty() { "–".to_owned() } else { text.to_owned() };
    let crumbs = vec![(t("Products", "商品").to_owned(), PRODUCTS.to_owned())];
    view! {
        <PageHeader title=product.title.clone() crumbs badge=badge(state)>{buttons}</PageHeader>
        <div class="product-sheet">
            {gallery}
            <div class="card stack">
                <dl class="facts">
                    <dt>{t("Merchant", "商家")}</dt>
                    <dd>{or_dash(&product.merchant)}</dd>
                    <dt>{t("Description", "描述")}</dt>
                    <dd class="prose">{or_dash(&product.description)}</dd>
                </dl>
                <p class="notice">
                    {t(
                        "Prices and stock are set where a sale session lists it. Edits, a pause and the end apply to all of its listings.",
                        "价格和库存在场次中设置。对商品的编辑、暂停和结束会作用于所有包含它的场次。",
                    )}
                </p>
            </div>
        </div>
        {last_edit(&product.record, None)}
    }
    .into_any()
}
