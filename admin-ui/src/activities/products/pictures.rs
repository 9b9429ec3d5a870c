//! The field that uploads a product's pictures and orders them. Its text is their URLs, one a line.

use doorbuster_api::{
    calls,
    catalog::{MAX_IMAGE_BYTES, MAX_IMAGES},
    problem::Code,
};
use doorbuster_ui_kit::{Field, Form, Icon, Labelled, Shape, code_of, explain, send_file, t, tf};
use leptos::{
    prelude::*,
    task::spawn_local,
    wasm_bindgen::JsCast,
    web_sys::{
        Blob, HtmlInputElement,
        js_sys::{Array, Reflect},
    },
};

use crate::activities::parts::thumbnail;

const MAX_MIB: usize = MAX_IMAGE_BYTES >> 20;

pub fn urls(field: Field) -> Vec<String> {
    field.text().lines().map(str::to_owned).collect()
}

fn change(field: Field, change: impl FnOnce(&mut Vec<String>)) {
    let mut urls = urls(field);
    change(&mut urls);
    field.value.try_set(urls.join("\n"));
}

/// Gives the reason if it is refused.
async fn upload(field: Field, file: &Blob) -> Result<(), String> {
    if urls(field).len() >= MAX_IMAGES {
        return Err(tf!("A product has at most {MAX_IMAGES} pictures.", "每个商品最多 {MAX_IMAGES} 张图片。"));
    }
    if file.size() > MAX_IMAGE_BYTES as f64 {
        return Err(tf!("It is larger than {MAX_MIB} MiB.", "文件超过 {MAX_MIB} MiB。"));
    }
    let image = send_file(calls::upload_image(), file).await.map_err(|error| match code_of(&error) {
        Some(Code::Invalid) => t(
            "It is not a PNG, JPEG, WebP, GIF or AVIF picture, or it is damaged.",
            "不是 PNG、JPEG、WebP、GIF 或 AVIF 图片，或文件已损坏。",
        )
        .into(),
        _ => explain(&error),
    })?;
    change(field, |urls| {
        if !urls.contains(&image.url) {
            urls.push(image.url);
        }
    });
    Ok(())
}

/// The form cannot be sent meanwhile, since it would lack these pictures.
async fn upload_all(form: Form, field: Field, files: Array) {
    form.busy.set(true);
    form.error.set(None);
    let mut refusals = Vec::new();
    for file in files {
        if let Err(reason) = upload(field, file.unchecked_ref()).await {
            let name = Reflect::get(&file, &"name".into()).ok().and_then(|name| name.as_string()).unwrap_or_default();
            refusals.push(tf!("“{name}” was not added. {reason}", "未能添加“{name}”：{reason}"));
        }
    }
    form.error.try_set((!refusals.is_empty()).then(|| field.invalid(refusals.join(" "))));
    form.busy.try_set(false);
}

pub fn field(form: Form, field: Field, label: &'static str) -> AnyView {
    let uploading = RwSignal::new(false);
    let chosen = move |event| {
        let input: HtmlInputElement = event_target(&event);
        let files = Reflect::get(&input, &"files".into()).map(|files| Array::from(&files)).unwrap_or_default();
        // So that choosing the same file again counts as a change.
        input.set_value("");
        if !form.busy.get_untracked() {
            uploading.set(true);
            spawn_local(async move {
                upload_all(form, field, files).await;
                uploading.try_set(false);
            });
        }
    };
    let prompt = move || match uploading.get() {
        true => view! { <span class="spinner"></span> {t("Uploading…", "上传中…")} }.into_any(),
        false => view! { <Icon shape=Shape::Plus /> {t("Choose or drop", "选择或拖入")} }.into_any(),
    };
    let hint = tf!(
        "PNG, JPEG, WebP, GIF or AVIF, up to {MAX_MIB} MiB each. They are not resized, so smaller ones load faster.",
        "支持 PNG、JPEG、WebP、GIF、AVIF，每张不超过 {MAX_MIB} MiB。买家加载的是原图，文件越小打开越快。"
    );
    view! {
        <Labelled field label hint=Some(hint)>
            <div class="pictures roomy">
                {move || field.value.get().lines().enumerate().map(|(index, url)| picture(field, index, url)).collect_view()}
                <div class="drop">
                    <span role="status">{prompt}</span>
                    <input id=field.id() name="images" type="file" multiple accept="image/png,image/jpeg,image/webp,image/gif,image/avif" on:change=chosen />
                </div>
            </div>
        </Labelled>
    }
    .into_any()
}

fn picture(field: Field, index: usize, url: &str) -> AnyView {
    let number = index + 1;
    let place = match index {
        0 => view! { <small>{t("Main picture", "主图")}</small> }.into_any(),
        _ => view! {
            <button type="button" class="ghost small" on:click=move |_| change(field, |urls| urls[..=index].rotate_right(1))>
                {t("Make main", "设为主图")}
            </button>
        }
        .into_any(),
    };
    view! {
        <div class="picture">
            {thumbnail(Some(url))}
            {place}
            <button type="button" class="icon-only small" aria-label=tf!("Remove picture {number}", "移除第 {number} 张图片") on:click=move |_| change(field, |urls| drop(urls.remove(index)))>
                <Icon shape=Shape::Close />
            </button>
        </div>
    }
    .into_any()
}
