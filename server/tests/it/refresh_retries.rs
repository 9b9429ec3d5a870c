//! A refresh whose response was lost, and that is retried late.

use doorbuster_api::{
    accounts::{RefreshToken, Tokens},
    calls,
    keys::Scope,
    problem::Code,
};

use crate::harness::{Answer, Shop, code, integration::customer};

async fn refresh_tokens(shop: &Shop, tokens: &Tokens) -> Answer<Tokens> {
    shop.node(0).send(calls::refresh(&RefreshToken { refresh_token: tokens.refresh_token.clone() })).await
}

async fn backdate_rotations(shop: &Shop) {
    let query = sqlx::query("update devices set rotated_at = rotated_at - interval '123 seconds'");
    query.execute(&shop.ledger).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_late_retry_succeeds_until_the_successor_is_used() {
    let shop = Shop::open(1).await;
    let key = shop.service(Scope::Customers).await.0;
    let original = shop.node(0).send(calls::customer_tokens(&customer("mei")).api_key(&key)).await.unwrap();
    // The responses of these two are lost.
    for _ in 0..2 {
        refresh_tokens(&shop, &original).await.unwrap();
        backdate_rotations(&shop).await;
    }
    let (successor, duplicate) = tokio::join!(refresh_tokens(&shop, &original), refresh_tokens(&shop, &original));
    let successor = successor.unwrap();
    assert_eq!(duplicate.unwrap().refresh_token, successor.refresh_token);
    shop.node(0).send(calls::me().bearer(&successor.access_token)).await.unwrap();

    let current = refresh_tokens(&shop, &successor).await.unwrap();
    assert_eq!(code(refresh_tokens(&shop, &original).await), Code::Unauthorized);
    assert_eq!(code(refresh_tokens(&shop, &current).await), Code::Unauthorized, "the reuse signs the device out");
}
