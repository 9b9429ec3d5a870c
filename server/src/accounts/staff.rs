//! Staff accounts and their roles.

use doorbuster_api::{
    Page,
    accounts::{NewStaffMember, Registration, Role, StaffChange, StaffMember},
    ids::AccountId,
    problem::Code,
};

use super::{Accounts, buyers};
use crate::model::{Error, Result, paging::Paging};

/// A buyer's account is never made staff: the shop's key can sign it in, and its tokens lie where scripts read them.
fn staff_role(role: Role) -> Result<Role> {
    Some(role).filter(|&role| role != Role::Buyer).ok_or_else(|| Error::invalid("role", "must be a role of staff"))
}

impl Accounts {
    /// Oldest first.
    pub async fn staff(&self, paging: Paging<AccountId>) -> Result<Page<StaffMember>> {
        let query = "select * from accounts where role <> 'buyer' and id > coalesce($1, 0) order by id limit $2";
        let members = sqlx::query_as(query).bind(paging.after).bind(paging.rows()).fetch_all(&self.ledger).await?;
        Ok(paging.page(members, |member: &StaffMember| member.account.id))
    }

    pub async fn add_staff(&self, NewStaffMember { username, password, role }: NewStaffMember) -> Result<StaffMember> {
        let account =
            self.create(&Registration { username, password, ..Default::default() }, staff_role(role)?).await?;
        Ok(StaffMember { account, disabled_at: None, last_sign_in_at: None })
    }

    /// Every request of staff reads the role from the ledger, so a change is in effect everywhere at once.
    /// An admin always remains: `by` is still one when the change commits, and cannot demote or disable themselves.
    pub async fn change_staff(&self, id: AccountId, change: &StaffChange, by: AccountId) -> Result<StaffMember> {
        let role = change.role.map(staff_role).transpose()?;
        if id == by && (role.is_some_and(|role| role != Role::Admin) || change.disabled == Some(true)) {
            return Err(Error::wrong_state("you cannot demote or disable yourself; another admin can"));
        }
        self.staff_member(id).await?;
        let mut transaction = self.ledger.begin().await?;
        let lock = "select id, role = 'admin' and disabled_at is null from accounts where id in ($1, $2)
                    order by id for no key update";
        let is_admin_by_id: Vec<(AccountId, bool)> =
            sqlx::query_as(lock).bind(id).bind(by).fetch_all(&mut *transaction).await?;
        if !is_admin_by_id.contains(&(by, true)) {
            return Err(Error::new(Code::Forbidden, "another admin demoted or disabled you during this request"));
        }
        if let Some(is_disabled) = change.disabled {
            buyers::set_disabled(&mut transaction, id, is_disabled).await?;
        }
        let query = sqlx::query("update accounts set role = coalesce($2, role) where id = $1");
        query.bind(id).bind(role).execute(&mut *transaction).await?;
        transaction.commit().await?;
        self.load_sign_outs().await?;
        self.staff_member(id).await
    }

    async fn staff_member(&self, id: AccountId) -> Result<StaffMember> {
        let query = sqlx::query_as("select * from accounts where id = $1 and role <> 'buyer'").bind(id);
        query.fetch_optional(&self.ledger).await?.ok_or_else(|| Error::not_found("member of staff"))
    }
}
