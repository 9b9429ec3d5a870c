//! The list of uploaded images, where one can be deleted.

use doorbuster_api::{Page, accounts::Role, calls, catalog::StoredImage};
use doorbuster_ui_kit::{ActionButton, Confirmation, Empty, Load, PageHeader, Pager, Query, format, send, t, toast};
use leptos::prelude::*;

use crate::{
    activities::{entry::PRODUCTS, parts::thumbnail},
    roles::only,
};

#[component]
pub fn UploadedImagesPage() -> impl IntoView {
    let query = Query::of_page();
    let images = Load::call(move || query.apply(calls::list_images(), &[]));
    let render_list = move |Page { items, next_cursor }: Page<StoredImage>| {
        match items.is_empty() {
        true => view! { <Empty title=t("No uploaded pictures", "没有已上传的图片") /> }.into_any(),
        false => view! {
            <ul class="product-grid uploads">{items.into_iter().map(|image| render_image(image, images)).collect_view()}</ul>
            <Pager next=next_cursor />
        }
        .into_any(),
    }
    };
    let crumbs = vec![(t("Products", "商品").to_owned(), PRODUCTS.to_owned())];
    let subtitle = t(
        "Anyone with a picture’s address can see it until it is deleted, also after it is removed from a product.",
        "图片删除之前，知道其地址的人都能查看，即使它已从商品中移除。",
    );
    view! {
        <PageHeader title=t("Uploaded pictures", "已上传的图片") crumbs subtitle />
        {images.view(render_list)}
    }
}

fn render_image(image: StoredImage, images: Load<Page<StoredImage>>) -> AnyView {
    let delete_call = calls::delete_image(&image.name);
    let delete_image = move || {
        let request = send(delete_call.clone());
        async move {
            request.await?;
            images.reload();
            toast(t("Picture deleted", "图片已删除"));
            Ok(())
        }
    };
    let confirmation = Confirmation::new(
        t("Delete this picture?", "删除这张图片？"),
        t(
            "It is removed from every product, and its address stops working. Browsers and CDNs may keep a copy for an hour.",
            "它将从所有商品中移除，其地址随即失效。浏览器和 CDN 可能还会保留副本一小时。",
        ),
        t("Delete the picture", "删除图片"),
    );
    let button = view! { <ActionButton class="small danger" confirm=confirmation on_click=delete_image>{t("Delete", "删除")}</ActionButton> };
    view! {
        <li>
            {thumbnail(Some(&image.url))}
            <div class="entry-name">
                <span>{image.created_by}</span>
                <small>{format::time(image.created_at, None)}</small>
            </div>
            {only(Role::Operator, button)}
        </li>
    }
    .into_any()
}
