//! Keeps an erased customer's bans and used purchase limits for their next account, under a keyed hash of the
//! customer id. The trigger `carry_restrictions` applies them when that account is created.

use doorbuster_api::ids::AccountId;
use sqlx::{PgConnection, PgPool};

use crate::model::Result;

/// Marks `account` as restricted and saves what must outlast its erasure. Call it before the customer id is cleared.
/// A repeated erasure finds no customer id, and changes nothing.
pub async fn save_before_erasure(transaction: &mut PgConnection, account: AccountId, max_expiries: u16) -> Result<()> {
    let mark = "insert into restricted_accounts (account_id) select id from accounts where id = $1 for update
                on conflict do nothing";
    sqlx::query(mark).bind(account).execute(&mut *transaction).await?;
    // An erasure is refused while an order is unpaid, so these units never return.
    let save_usage = "insert into carried_usage as carried
                      select $1, sku_id, listing_id, sum(quantity * holds_units(status)::int),
                             count(*) filter (where status = 'expired'), $2
                      from orders join listings on listings.id = listing_id join accounts on accounts.id = buyer_id
                      where buyer_id = $1 and status <> 'cancelled' and not retired and customer_id is not null
                      group by sku_id, listing_id
                      on conflict (account_id, sku_id) do update set unit_count = carried.unit_count + excluded.unit_count,
                          expiry_count = carried.expiry_count + excluded.expiry_count, max_expiries = $2";
    sqlx::query(save_usage).bind(account).bind(i32::from(max_expiries)).execute(&mut *transaction).await?;
    let save_hash = "update restricted_accounts
                     set customer_hash = hash_customer_id(customer_id), was_disabled = disabled_at is not null
                     from accounts where account_id = $1 and id = $1 and customer_id is not null
                       and (disabled_at is not null or has_restrictions($1))";
    sqlx::query(save_hash).bind(account).execute(transaction).await?;
    Ok(())
}

/// Deletes the usage of retired listings, and the hashes and marks that no restriction needs any more.
pub async fn delete_expired(pool: &PgPool) -> Result<()> {
    let statements = [
        "delete from carried_usage where not exists (select from listings where id = listing_id and not retired)",
        "update restricted_accounts set customer_hash = null
         where customer_hash is not null and not was_disabled and not has_restrictions(account_id)",
        // The lock on `accounts` skips an account that is being erased. A rejected reservation may be delivered
        // again, and only the mark makes the consumer look for it. Seven days outlast an erased account's access tokens.
        "delete from restricted_accounts where account_id in (
             select id from accounts join restricted_accounts on account_id = id
             where (erased_at is null or erased_at < now() - interval '7 days') and customer_hash is null
               and not has_restrictions(id) and id not in (select buyer_id from rejected_reservations)
             for share of accounts skip locked)",
    ];
    for statement in statements {
        sqlx::query(statement).execute(pool).await?;
    }
    Ok(())
}
