//! Themes, for staff.

use std::sync::Arc;

use doorbuster_api::{
    Page,
    catalog::{Action, Blockers, Theme, ThemeCopy, ThemeInput},
    ids::ThemeId,
    time_zones::TimeZoneRules,
};
use poem_openapi::{
    OpenApi,
    param::{Path, Query},
};

use super::{ACT, ADMIN, Body, CHANGE, CREATE, EDIT, LIST, READ};
use crate::{
    api::{
        Tag,
        wire::{Answer, Created, Json, NoContent, Operator, Viewer, paging},
    },
    catalog::{Entry, blockers, copies, themes, time_zone_rules::Rules},
    model::Error,
    workflows::{
        Services,
        editing::{self, Edit},
    },
};

pub struct Themes(pub Arc<Services>);

#[OpenApi(prefix_path = "/v1/admin", tag = "Tag::Themes")]
impl Themes {
    /// Themes, newest first
    #[oai(path = "/themes", method = "get", operation_id = "themes")]
    async fn list(
        &self,
        _staff: Viewer,
        cursor: Query<Option<String>>,
        limit: Query<Option<u32>>,
    ) -> Answer<Json<Page<Theme>>, LIST> {
        Ok(Json(themes::list(&self.0.ledger, paging(cursor, limit)?).await?))
    }

    /// The time zone rules by which this node converts local times
    #[oai(path = "/time-zones", method = "get", operation_id = "list_time_zones")]
    async fn list_time_zones(&self, _staff: Viewer) -> Answer<Json<TimeZoneRules>, ADMIN> {
        Ok(Json(tokio::task::spawn_blocking(|| Rules::load().list_offsets()).await.map_err(Error::internal)?))
    }

    /// Create a draft theme
    #[oai(path = "/themes", method = "post", operation_id = "create_theme")]
    async fn create(&self, staff: Operator, input: Body<ThemeInput>) -> Answer<Created<Theme>, CREATE> {
        Ok(Created(themes::create(&mut *self.0.ledger.acquire().await?, &input.0, &staff.name).await?))
    }

    /// Edit a theme
    ///
    /// A new time zone changes how its sale sessions' times are shown, not when they are.
    #[oai(path = "/themes/:id", method = "put", operation_id = "edit_theme")]
    async fn edit(&self, staff: Operator, id: Path<ThemeId>, input: Body<ThemeInput>) -> Answer<Json<Theme>, EDIT> {
        let mut edit = Edit::of(&self.0, Entry::Theme(id.0)).await?;
        let edited = themes::edit(&mut edit.transaction, id.0, &input.0, &staff.name).await?;
        Ok(Json(edit.commit(edited).await?))
    }

    /// A theme
    #[oai(path = "/themes/:id", method = "get", operation_id = "theme")]
    async fn get(&self, _staff: Viewer, id: Path<ThemeId>) -> Answer<Json<Theme>, READ> {
        Ok(Json(themes::get(&mut *self.0.ledger.acquire().await?, id.0).await?))
    }

    /// Delete a draft theme
    #[oai(path = "/themes/:id", method = "delete", operation_id = "delete_theme")]
    async fn delete(&self, _staff: Operator, id: Path<ThemeId>) -> Answer<NoContent, CHANGE> {
        editing::delete(&self.0, Entry::Theme(id.0)).await?;
        Ok(NoContent)
    }

    /// Publish, pause, resume or end a theme
    ///
    /// It applies to all of its sale sessions.
    #[oai(path = "/themes/:id/actions/:action", method = "post", operation_id = "act_on_theme")]
    async fn act(&self, staff: Operator, id: Path<ThemeId>, action: Path<Action>) -> Answer<Json<Theme>, ACT> {
        editing::act(&self.0, Entry::Theme(id.0), action.0, &staff.name).await?;
        Ok(Json(themes::get(&mut *self.0.ledger.acquire().await?, id.0).await?))
    }

    /// Copy a theme with all under it, as drafts
    #[oai(path = "/themes/:id/copy", method = "post", operation_id = "copy_theme")]
    async fn copy(
        &self,
        staff: Operator,
        id: Path<ThemeId>,
        copy: Body<ThemeCopy>,
    ) -> Answer<Created<Theme>, { CREATE | READ }> {
        let mut edit = Edit::of_drafts(&self.0).await?;
        let made = copies::theme(&mut edit.transaction, id.0, &copy.0, &staff.name).await?;
        Ok(Created(edit.commit(made).await?))
    }

    /// What blocks publishing a theme
    #[oai(path = "/themes/:id/blockers", method = "get", operation_id = "theme_blockers")]
    async fn blockers(&self, _staff: Viewer, id: Path<ThemeId>) -> Answer<Json<Blockers>, READ> {
        Ok(Json(Blockers { blockers: blockers::find(&mut *self.0.ledger.acquire().await?, Entry::Theme(id.0)).await? }))
    }
}
