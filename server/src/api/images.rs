//! Pictures: staff upload and delete them, and anyone fetches them.

use std::sync::Arc;

use doorbuster_api::{
    Page,
    catalog::{Image, MAX_IMAGE_BYTES, StoredImage},
};
use poem::{
    IntoResponse, Request, Response,
    http::{HeaderValue, header},
};
use poem_openapi::{
    ApiResponse, OpenApi,
    param::{Path, Query},
    registry::{MetaResponses, Registry},
    types::Binary,
};

use super::{
    Tag,
    wire::{
        Answer, Created, Json, NoContent, Operator, Upload, Viewer,
        cached::Tagged,
        codes, describe, paging,
        problem::{BODY, LEDGER, TOKEN},
        trail,
    },
};
use crate::{catalog::images, journal::Change, workflows::Services};

const UPLOAD: u64 = codes![Forbidden; TOKEN, LEDGER, BODY];
const LIST: u64 = codes![Forbidden, Invalid; TOKEN, LEDGER];
const DELETE: u64 = codes![Forbidden, NotFound; TOKEN, LEDGER];
const FETCH: u64 = codes![NotFound; LEDGER];
/// Bounds how long browsers and CDNs keep a deleted image.
const CACHE_CONTROL: &str = "public, max-age=3600";

pub struct Uploads(pub Arc<Services>);

#[OpenApi(prefix_path = "/v1")]
impl Uploads {
    /// Upload a picture
    ///
    /// The body is the file itself: PNG, JPEG, WebP, GIF or AVIF, told by its content, of up to 64 MiB.
    /// It is served to anyone who has its path, without its metadata and without any data appended to it.
    #[oai(path = "/admin/images", method = "post", operation_id = "upload_image", tag = "Tag::Products")]
    async fn upload(&self, staff: Operator, file: Upload<MAX_IMAGE_BYTES>) -> Answer<Created<Image>, UPLOAD> {
        Ok(Created(self.0.images.upload(file.0, &staff.name).await?))
    }

    /// Uploaded images, newest first
    #[oai(path = "/admin/images", method = "get", operation_id = "list_images", tag = "Tag::Products")]
    async fn list_images(
        &self,
        _staff: Viewer,
        cursor: Query<Option<String>>,
        limit: Query<Option<u32>>,
    ) -> Answer<Json<Page<StoredImage>>, LIST> {
        Ok(Json(self.0.images.list_uploads(paging(cursor, limit)?).await?))
    }

    /// Delete an image
    ///
    /// It is removed from every product, and every node stops serving it within about a second.
    /// Browsers and CDNs may keep it for an hour.
    #[oai(path = "/admin/images/:name", method = "delete", operation_id = "delete_image", tag = "Tag::Products")]
    async fn delete_image(&self, request: &Request, staff: Operator, name: Path<String>) -> Answer<NoContent, DELETE> {
        self.0.images.delete_upload(&name, &staff.name).await?;
        trail::note_change(request, Change::of_list([images::url(&name)], false));
        Ok(NoContent)
    }
}

pub struct Images(pub Arc<Services>);

#[OpenApi(prefix_path = "/v1")]
impl Images {
    /// A picture
    #[oai(path = "/images/:name", method = "get", operation_id = "image", tag = "Tag::Shop")]
    async fn get(&self, request: &Request, name: Path<String>) -> Answer<Served, FETCH> {
        let picture = self.0.images.get(&name).await?;
        let content_type = picture.format.content_type();
        Ok(Served(Tagged::hashed(picture.content, &picture.hash).answer(
            request.headers(),
            content_type,
            CACHE_CONTROL,
        )))
    }
}

struct Served(Response);

impl IntoResponse for Served {
    fn into_response(mut self) -> Response {
        // Opened in a tab of its own, a file still cannot act as a page of this site.
        let headers = self.0.headers_mut();
        headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("default-src 'none'; sandbox"));
        self.0
    }
}

impl ApiResponse for Served {
    fn meta() -> MetaResponses {
        let headers = [("ETag", "Send it back as `If-None-Match`."), ("Cache-Control", "Public, for one hour.")];
        let as_type = |content_type| describe::<Binary<Vec<u8>>>(200, "Found.", Some(content_type), &headers);
        let mut found = as_type("image/*");
        // Generators of clients know bytes only by this name.
        found.content.extend(as_type("application/octet-stream").content);
        MetaResponses { responses: vec![found, describe::<String>(304, "Not modified.", None, &headers)] }
    }

    fn register(_: &mut Registry) {}
}
