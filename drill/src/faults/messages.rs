//! Messages that a queue should not have.

use anyhow::{Result, ensure};
use doorbuster::{model::claim::Claim, queue::Message};
use doorbuster_api::ids::OrderId;
use rand::{prelude::*, rngs::StdRng};
use sqlx::{FromRow, PgPool, Row};

use crate::patience::until;

/// The claims of a listing's orders, made again from the ledger: each alone, and then all twice in one message.
pub async fn duplicates(ledger: &PgPool, listing: i64) -> Result<Vec<Vec<u8>>> {
    let rows = until("the listing has orders", || async {
        let query = sqlx::query("select * from orders where listing_id = $1 and epoch > 0 limit 50").bind(listing);
        let rows = query.fetch_all(ledger).await?;
        ensure!(!rows.is_empty(), "it has none");
        Ok(rows)
    });
    let mut claims = Vec::new();
    for row in rows.await? {
        claims.push(Claim {
            id: OrderId::from_row(&row)?,
            buyer: row.try_get("buyer_id")?,
            sku: row.try_get("sku_id")?,
            key: row.try_get("request_key")?,
            quantity: row.try_get("quantity")?,
            unit_price: row.try_get("unit_price")?,
        });
    }
    let batches = claims.iter().map(|&claim| vec![claim]).chain([claims.repeat(2)]);
    batches.map(|claims| Ok(postcard::to_vec(&Message::Claims(claims))?)).collect()
}

/// Nothing, text, a batch that breaks off, and noise.
pub fn undecodable(dice: &mut StdRng) -> Vec<Vec<u8>> {
    let noise = [0x7f].into_iter().chain(dice.random_iter().take(4_096)).collect();
    vec![Vec::new(), br#"{"claims":[]}"#.to_vec(), vec![0, 5, 2, 2], noise]
}
