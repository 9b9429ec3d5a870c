//! The pause after a restore, and its confirmation.

use std::sync::Arc;

use doorbuster_api::restore::RestoreStatus;
use poem_openapi::OpenApi;

use super::ADMIN;
use crate::{
    api::{
        Tag,
        wire::{Admin, Answer, Json, Viewer},
    },
    workflows::{Services, restoring},
};

pub struct RestoreApi(pub Arc<Services>);

#[OpenApi(prefix_path = "/v1/admin", tag = "Tag::Restore")]
impl RestoreApi {
    /// Whether the deployment is paused after a restore
    #[oai(path = "/restore", method = "get", operation_id = "get_restore_status")]
    async fn get_status(&self, _staff: Viewer) -> Answer<Json<RestoreStatus>, ADMIN> {
        Ok(Json(restoring::get_status(&self.0.ledger).await?))
    }

    /// Confirm a restore
    ///
    /// Sales, the expiry of unpaid orders, events and webhooks resume. Before this call, withdraw the units of lost
    /// orders and report lost payments again. It is safe to repeat.
    #[oai(path = "/restore/confirm", method = "post", operation_id = "confirm_restore")]
    async fn confirm(&self, _staff: Admin) -> Answer<Json<RestoreStatus>, ADMIN> {
        restoring::confirm(&self.0).await?;
        Ok(Json(restoring::get_status(&self.0.ledger).await?))
    }
}
