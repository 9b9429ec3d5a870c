//! The fields whose values the audit log may hold, for each kind of subject. A list covers the subject's columns and
//! the requests about it. A new or renamed field is hidden until it is added here.

/// Groups of field names, each separated by white space.
#[derive(Clone, Copy)]
pub struct Allowlist(&'static [&'static str]);

impl Allowlist {
    pub fn contains(self, field: &str) -> bool {
        self.0.iter().flat_map(|group| group.split_whitespace()).any(|allowed| allowed == field)
    }
}

const RECORD: &str = "id state version created_by created_at updated_by updated_at";
const SKU_FIELDS: &str = "code barcode attributes list_price sale_price per_buyer_limit unlimited stock";

pub const ACCOUNT: Allowlist = Allowlist(&["username role disabled disabled_at erased_at points level by"]);
pub const API_KEY: Allowlist = Allowlist(&[RECORD, "name scopes secret_start revoked_by revoked_at"]);
pub const DEAD_LETTER: Allowlist = Allowlist(&["id died_at reason queue content claims order_ids listing_id bytes"]);
pub const LIST_ENTRY: Allowlist =
    Allowlist(&[RECORD, "effect network account_id reason author ends_at bans_so_far list"]);
pub const LISTING: Allowlist = Allowlist(&[RECORD, SKU_FIELDS, "sale_session_id product_id epoch retired skus"]);
pub const ORDER: Allowlist = Allowlist(&[
    "status shipment carrier payments",
    "transaction_id amount currency outcome state refund_reason received_at",
]);
pub const PRODUCT: Allowlist = Allowlist(&[RECORD, "title description images merchant rehearsal"]);
pub const RULE: Allowlist = Allowlist(&[RECORD, "name group route_group key rate per_seconds burst mode"]);
pub const SALE_SESSION: Allowlist = Allowlist(&[
    RECORD,
    "theme_id title starts_at ends_at pay_within_seconds deadlines_held_at seconds",
    "mode entry_mode accounts_before invited_only min_level invited invitations_revision",
    "challenge line_challenge admit_per_second pass_seconds message line_message",
]);
pub const SHOP: Allowlist = Allowlist(&["checkout_url sign_in_url storefront_url origins"]);
pub const SKU: Allowlist = Allowlist(&[RECORD, SKU_FIELDS, "listing_id unpaid sold available by"]);
pub const SWITCHES: Allowlist = Allowlist(&["registration search exports automatic_bans"]);
pub const THEME: Allowlist = Allowlist(&[RECORD, "title starts_on ends_on time_zone currency notes rehearsal"]);
pub const WEBHOOK: Allowlist = Allowlist(&[
    RECORD,
    "url description events is_paused disabled_at throttled_until secret_replaced_at delivery_id since",
]);

/// For the request and the response of an operation without a subject.
pub const NO_SUBJECT: Allowlist = Allowlist(&[
    // Bans and the allowlist; uploads; bulk cancellations; the filters of an export.
    "reason seconds added removed",
    "url content_type",
    "ids results id outcome status",
    "buyer_id sku_id sku_code listing_id sale_session_id from to",
    // Rehearsals.
    "confirmed stock tries tried state started_at started_by",
    "report answers answers_per_s differences given_up latency_ms p50 p90 p99 max ok orders outcomes stored_orders_per_s",
]);
