//! Signing the shop's own customers in, and erasing a buyer.

use doorbuster_api::{
    accounts::Tokens,
    ids::AccountId,
    integration::{Customer, SignInUrl, SignInUrlRequest},
};

use super::Services;
use crate::{
    accounts::{self, restrictions},
    events::deliveries,
    journal::{self, Subject},
    model::Result,
    orders::{moves, restricted_buyers},
};

/// A sign-in is no change, so only making the account or changing its level goes into the audit log.
pub async fn sign_in(services: &Services, customer: &Customer, actor: &str) -> Result<Tokens> {
    let Services { accounts, ledger, .. } = services;
    let account = match accounts.unchanged_customer(customer).await? {
        Some(account) => account,
        None => {
            let change =
                (actor, "customer_tokens", accounts.of_customer(&customer.customer_id).await?.map(Subject::account));
            journal::around(ledger, change, accounts.enrol(customer), |&id| Some(Subject::account(id))).await?
        }
    };
    accounts.sign_in(account, None).await
}

/// Returns the storefront URL that signs the customer in.
pub async fn create_sign_in_url(services: &Services, request: &SignInUrlRequest, actor: &str) -> Result<SignInUrl> {
    let mut url = services.shop.resolve_return_path(request.return_path.as_deref())?;
    let tokens = sign_in(services, &request.customer, actor).await?;
    url.set_fragment(Some(&format!("refresh_token={}", services.accounts.create_handover_token(&tokens)?)));
    Ok(SignInUrl { url: url.into() })
}

/// Removes the buyer's personal data from everywhere at once. Their orders keep their amounts.
pub async fn erase(services: &Services, buyer: AccountId) -> Result<()> {
    // A repeat cleans again, in case something was written while the first ran.
    if services.accounts.buyer(buyer).await?.erased_at.is_none() {
        services.accounts.require_buyer(buyer).await?;
    }
    let mut transaction = services.ledger.begin().await?;
    // Orders before the account, which is the order in which a payment locks them.
    let orders = moves::erase_personal_data(&mut transaction, buyer).await?;
    deliveries::forget_customer(&mut transaction, &orders).await?;
    restrictions::save_before_erasure(&mut transaction, buyer, services.settings.max_expiries).await?;
    accounts::erase(&mut transaction, buyer).await?;
    restricted_buyers::block_new_orders(&mut transaction, buyer, orders.len()).await?;
    transaction.commit().await?;
    services.accounts.load_sign_outs().await
}
