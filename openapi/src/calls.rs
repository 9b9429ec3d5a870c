//! One function per operation. Each describes a request and the type of its answer; a transport sends it.

use std::marker::PhantomData;

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Page, accounts::*, audit_log::*, bans::*, catalog::*, dead_letters::*, deadlines::*, entry::*, events::*, ids::*,
    imports::*, integration::*, keys::*, limits::*, lines::*, live::*, locks::*, orders::*, problem::Problem,
    profiles::*, rehearsals::*, report::*, restore::*, shop::*, time_zones::*,
};

/// A request whose successful answer is a `T`.
#[derive(Clone, Debug)]
pub struct Call<T> {
    pub method: &'static str,
    /// With the query string.
    pub path: String,
    pub headers: Vec<(&'static str, String)>,
    pub body: Option<String>,
    /// Sent in place of `body` by an upload.
    pub file: Option<Vec<u8>>,
    answer: PhantomData<fn() -> T>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum CallError {
    #[error(transparent)]
    Refused(Box<Problem>),
    /// Nothing, or something that is not Doorbuster's, came back. The request may have been carried out.
    #[error("no answer: {0}")]
    NoAnswer(String),
}

impl<T: DeserializeOwned> Call<T> {
    fn new(method: &'static str, path: impl Into<String>) -> Self {
        Self { method, path: path.into(), headers: Vec::new(), body: None, file: None, answer: PhantomData }
    }

    fn json(mut self, body: &impl Serialize) -> Self {
        self.body = Some(serde_json::to_string(body).expect("wire types have only string keys"));
        self.header("Content-Type", "application/json")
    }

    /// Attaches the content of an upload.
    pub fn file(mut self, content: Vec<u8>) -> Self {
        self.file = Some(content);
        self.header("Content-Type", "application/octet-stream")
    }

    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn bearer(self, access_token: &str) -> Self {
        self.header("Authorization", format!("Bearer {access_token}"))
    }

    pub fn api_key(self, secret: &str) -> Self {
        self.header(crate::keys::HEADER, secret)
    }

    /// Adds a query parameter, such as `cursor`, `limit` or a filter.
    pub fn query(mut self, name: &str, value: impl ToString) -> Self {
        self.path.push(if self.path.contains('?') { '&' } else { '?' });
        self.path += &form_urlencoded::Serializer::new(String::new()).append_pair(name, &value.to_string()).finish();
        self
    }

    /// Reads the answer to this call.
    pub fn read(status: u16, body: &[u8]) -> Result<T, CallError> {
        let unreadable = |error| CallError::NoAnswer(format!("HTTP {status} with an unexpected body: {error}"));
        match status {
            204 => serde_json::from_slice(b"null").map_err(unreadable),
            200..300 => serde_json::from_slice(body).map_err(unreadable),
            _ => Err(CallError::Refused(serde_json::from_slice(body).map_err(unreadable)?)),
        }
    }
}

macro_rules! calls {
    ($($name:ident($($part:ident: $part_type:ty),* $(; $body:ident: $body_type:ty)?) -> $answer:ty = $method:ident $path:literal;)*) => {
        /// The name, method and path of each operation, as in `openapi.json`.
        pub const OPERATIONS: &[(&str, &str, &str)] = &[$((stringify!($name), stringify!($method), $path)),*];
    $(
        #[doc = concat!("`", stringify!($method), " ", $path, "`")]
        pub fn $name($($part: $part_type,)* $($body: &$body_type)?) -> Call<$answer> {
            Call::new(stringify!($method), format!($path $(, $part = $part)*))$(.json($body))?
        }
    )*};
}

calls! {
    register(; registration: Registration) -> Tokens = POST "/v1/auth/register";
    login(; login: Login) -> Tokens = POST "/v1/auth/login";
    refresh(; token: RefreshToken) -> Tokens = POST "/v1/auth/refresh";
    logout(; token: RefreshToken) -> () = POST "/v1/auth/logout";
    staff_login(; login: Login) -> StaffAccess = POST "/v1/auth/staff/login";
    staff_refresh() -> Option<StaffAccess> = POST "/v1/auth/staff/refresh";
    staff_logout() -> () = POST "/v1/auth/staff/logout";
    sign_in_challenge() -> Challenge = POST "/v1/auth/challenges";
    me() -> Account = GET "/v1/me";
    my_profile() -> Me = GET "/v1/me/profile";
    edit_my_profile(; profile: ProfileInput) -> Me = PUT "/v1/me/profile";
    change_password(; change: PasswordChange) -> () = PUT "/v1/me/password";
    share() -> Me = POST "/v1/me/shares";
    my_addresses() -> SavedAddresses = GET "/v1/me/addresses";
    save_address(; address: Address) -> SavedAddresses = POST "/v1/me/addresses";
    edit_address(id: AddressId; address: Address) -> SavedAddresses = PUT "/v1/me/addresses/{id}";
    prefer_address(id: AddressId) -> SavedAddresses = POST "/v1/me/addresses/{id}/default";
    delete_address(id: AddressId) -> SavedAddresses = DELETE "/v1/me/addresses/{id}";

    time() -> ServerTime = GET "/v1/time";
    shop_features() -> ShopFeatures = GET "/v1/features";
    shop_theme(id: ThemeId) -> ShopTheme = GET "/v1/themes/{id}";
    shop_sale_sessions() -> Page<ShopSaleSession> = GET "/v1/sale-sessions";
    shop_sale_session(id: SaleSessionId) -> ShopSaleSession = GET "/v1/sale-sessions/{id}";
    shop_listings(id: SaleSessionId) -> Page<ShopListing> = GET "/v1/sale-sessions/{id}/listings";
    shop_listing(id: ListingId) -> ShopListing = GET "/v1/listings/{id}";
    shop_stock(id: ListingId) -> ListingStock = GET "/v1/listings/{id}/stock";
    shop_sku(id: SkuId) -> ShopSku = GET "/v1/skus/{id}";
    image(name: &str) -> () = GET "/v1/images/{name}";

    challenge(id: ListingId; request: ChallengeRequest) -> Challenge = POST "/v1/listings/{id}/challenges";
    pass(id: ListingId; request: PassRequest) -> Pass = POST "/v1/listings/{id}/passes";
    line(id: ListingId) -> Line = GET "/v1/listings/{id}/line";
    line_tickets(id: ListingId) -> () = GET "/v1/listings/{id}/line/tickets";
    join_line(id: ListingId; request: PassRequest) -> Place = POST "/v1/listings/{id}/place";
    my_place(id: ListingId) -> Place = GET "/v1/listings/{id}/place";
    purchase(id: SkuId; purchase: Purchase) -> Order = POST "/v1/skus/{id}/orders";
    my_orders() -> Page<Order> = GET "/v1/orders";
    my_order(id: OrderId) -> Order = GET "/v1/orders/{id}";
    set_address(id: OrderId; address: Address) -> Order = PUT "/v1/orders/{id}/address";
    cancel_my_order(id: OrderId) -> Order = POST "/v1/orders/{id}/cancel";
    pay_in_sandbox(id: OrderId) -> PaymentResult = POST "/v1/orders/{id}/sandbox-payment";

    themes() -> Page<Theme> = GET "/v1/admin/themes";
    create_theme(; theme: ThemeInput) -> Theme = POST "/v1/admin/themes";
    theme(id: ThemeId) -> Theme = GET "/v1/admin/themes/{id}";
    edit_theme(id: ThemeId; theme: ThemeInput) -> Theme = PUT "/v1/admin/themes/{id}";
    delete_theme(id: ThemeId) -> () = DELETE "/v1/admin/themes/{id}";
    act_on_theme(id: ThemeId, action: Action) -> Theme = POST "/v1/admin/themes/{id}/actions/{action}";
    copy_theme(id: ThemeId; copy: ThemeCopy) -> Theme = POST "/v1/admin/themes/{id}/copy";
    list_time_zones() -> TimeZoneRules = GET "/v1/admin/time-zones";
    theme_blockers(id: ThemeId) -> Blockers = GET "/v1/admin/themes/{id}/blockers";

    sale_sessions(id: ThemeId) -> Page<SaleSession> = GET "/v1/admin/themes/{id}/sale-sessions";
    create_sale_session(id: ThemeId; session: SaleSessionInput) -> SaleSession = POST "/v1/admin/themes/{id}/sale-sessions";
    sale_session(id: SaleSessionId) -> SaleSession = GET "/v1/admin/sale-sessions/{id}";
    edit_sale_session(id: SaleSessionId; session: SaleSessionInput) -> SaleSession = PUT "/v1/admin/sale-sessions/{id}";
    delete_sale_session(id: SaleSessionId) -> () = DELETE "/v1/admin/sale-sessions/{id}";
    act_on_sale_session(id: SaleSessionId, action: Action) -> SaleSession = POST "/v1/admin/sale-sessions/{id}/actions/{action}";
    copy_sale_session(id: SaleSessionId; copy: SaleSessionCopy) -> SaleSession = POST "/v1/admin/sale-sessions/{id}/copy";
    sale_session_blockers(id: SaleSessionId) -> Blockers = GET "/v1/admin/sale-sessions/{id}/blockers";
    warm_up(id: SaleSessionId) -> WarmUp = GET "/v1/admin/sale-sessions/{id}/warm-up";

    entry(id: SaleSessionId) -> EntrySettings = GET "/v1/admin/sale-sessions/{id}/entry";
    set_entry(id: SaleSessionId; entry: EntryInput) -> EntrySettings = PUT "/v1/admin/sale-sessions/{id}/entry";
    invitations(id: SaleSessionId) -> Page<Account> = GET "/v1/admin/sale-sessions/{id}/invitations";
    invite(id: SaleSessionId; invitees: Invitees) -> EntrySettings = POST "/v1/admin/sale-sessions/{id}/invitations";
    uninvite(id: SaleSessionId; invitees: Invitees) -> EntrySettings = POST "/v1/admin/sale-sessions/{id}/invitations/removals";
    clear_invitations(id: SaleSessionId) -> EntrySettings = DELETE "/v1/admin/sale-sessions/{id}/invitations";
    waiting_room(id: SaleSessionId) -> WaitingRoom = GET "/v1/admin/sale-sessions/{id}/lines";
    set_line_settings(id: SaleSessionId; settings: LineSettings) -> WaitingRoom = PUT "/v1/admin/sale-sessions/{id}/lines";

    hold_deadlines(id: SaleSessionId) -> Deadlines = POST "/v1/admin/sale-sessions/{id}/deadlines/hold";
    release_deadlines(id: SaleSessionId) -> Deadlines = POST "/v1/admin/sale-sessions/{id}/deadlines/release";
    extend_deadlines(id: SaleSessionId; extension: DeadlineExtension) -> Deadlines = POST "/v1/admin/sale-sessions/{id}/deadlines/extend";

    live_figures() -> LiveFigures = GET "/v1/admin/live";
    start_rehearsal(; plan: RehearsalPlan) -> RehearsalRun = POST "/v1/admin/rehearsals";
    last_rehearsal() -> RehearsalRun = GET "/v1/admin/rehearsals/last";
    stop_rehearsal() -> RehearsalRun = POST "/v1/admin/rehearsals/last/stop";
    remove_rehearsals() -> RehearsalsRemoved = DELETE "/v1/admin/rehearsals";

    products() -> Page<Product> = GET "/v1/admin/products";
    create_product(; product: ProductInput) -> Product = POST "/v1/admin/products";
    product(id: ProductId) -> Product = GET "/v1/admin/products/{id}";
    edit_product(id: ProductId; product: ProductInput) -> Product = PUT "/v1/admin/products/{id}";
    delete_product(id: ProductId) -> () = DELETE "/v1/admin/products/{id}";
    act_on_product(id: ProductId, action: Action) -> Product = POST "/v1/admin/products/{id}/actions/{action}";
    copy_product(id: ProductId) -> Product = POST "/v1/admin/products/{id}/copy";
    upload_image() -> Image = POST "/v1/admin/images";
    list_images() -> Page<StoredImage> = GET "/v1/admin/images";
    delete_image(name: &str) -> () = DELETE "/v1/admin/images/{name}";

    listings(id: SaleSessionId) -> Page<Listing> = GET "/v1/admin/sale-sessions/{id}/listings";
    create_listing(id: SaleSessionId; listing: NewListing) -> Listing = POST "/v1/admin/sale-sessions/{id}/listings";
    listing(id: ListingId) -> Listing = GET "/v1/admin/listings/{id}";
    edit_listing(id: ListingId; listing: ListingEdit) -> Listing = PUT "/v1/admin/listings/{id}";
    delete_listing(id: ListingId) -> () = DELETE "/v1/admin/listings/{id}";
    act_on_listing(id: ListingId, action: Action) -> Listing = POST "/v1/admin/listings/{id}/actions/{action}";
    copy_listing(id: ListingId; copy: ListingCopy) -> Listing = POST "/v1/admin/listings/{id}/copy";

    skus(id: ListingId) -> Page<Sku> = GET "/v1/admin/listings/{id}/skus";
    create_sku(id: ListingId; sku: NewSku) -> Sku = POST "/v1/admin/listings/{id}/skus";
    sku(id: SkuId) -> Sku = GET "/v1/admin/skus/{id}";
    edit_sku(id: SkuId; sku: SkuEdit) -> Sku = PUT "/v1/admin/skus/{id}";
    delete_sku(id: SkuId) -> () = DELETE "/v1/admin/skus/{id}";
    act_on_sku(id: SkuId, action: Action) -> Sku = POST "/v1/admin/skus/{id}/actions/{action}";
    change_stock(id: SkuId; change: StockChange) -> Sku = POST "/v1/admin/skus/{id}/stock";

    orders() -> Page<OrderMatch> = GET "/v1/admin/orders";
    cancel_orders(; orders: BulkCancel) -> BulkCancelResult = POST "/v1/admin/order-cancellations";
    order_history(id: OrderId) -> OrderHistory = GET "/v1/admin/orders/{id}";
    cancel_order(id: OrderId) -> Order = POST "/v1/admin/orders/{id}/cancel";
    fulfil_order(id: OrderId; shipment: Shipment) -> Order = POST "/v1/admin/orders/{id}/fulfil";
    report_payment(id: OrderId; notice: PaymentNotice) -> PaymentResult = POST "/v1/admin/orders/{id}/payments";
    request_refund(id: OrderId) -> Order = POST "/v1/admin/orders/{id}/refund-request";
    report_refund(id: OrderId; notice: RefundNotice) -> PaymentResult = POST "/v1/admin/orders/{id}/refunds";
    refunds_due() -> Page<Payment> = GET "/v1/admin/refunds-due";

    buyers() -> Page<Buyer> = GET "/v1/admin/buyers";
    buyer(id: AccountId) -> Buyer = GET "/v1/admin/buyers/{id}";
    disable_buyer(id: AccountId) -> Buyer = POST "/v1/admin/buyers/{id}/disable";
    enable_buyer(id: AccountId) -> Buyer = POST "/v1/admin/buyers/{id}/enable";
    change_points(id: AccountId; change: PointsChange) -> Buyer = POST "/v1/admin/buyers/{id}/points";
    erase_buyer(id: AccountId) -> Buyer = POST "/v1/admin/buyers/{id}/erase";

    staff() -> Page<StaffMember> = GET "/v1/admin/staff";
    add_staff(; member: NewStaffMember) -> StaffMember = POST "/v1/admin/staff";
    change_staff(id: AccountId; change: StaffChange) -> StaffMember = PATCH "/v1/admin/staff/{id}";
    reset_password(id: AccountId; password: NewPassword) -> () = PUT "/v1/admin/accounts/{id}/password";
    audit_log() -> Page<AuditEntry> = GET "/v1/admin/audit-log";

    shop_settings() -> ShopTies = GET "/v1/admin/shop";
    set_shop_settings(; settings: ShopSettings) -> ShopTies = PUT "/v1/admin/shop";
    webhooks() -> Webhooks = GET "/v1/admin/webhooks";
    create_webhook(; webhook: WebhookInput) -> WebhookWithSecret = POST "/v1/admin/webhooks";
    webhook(id: WebhookId) -> Webhook = GET "/v1/admin/webhooks/{id}";
    edit_webhook(id: WebhookId; webhook: WebhookInput) -> Webhook = PUT "/v1/admin/webhooks/{id}";
    delete_webhook(id: WebhookId) -> () = DELETE "/v1/admin/webhooks/{id}";
    replace_webhook_secret(id: WebhookId) -> WebhookWithSecret = POST "/v1/admin/webhooks/{id}/secret";
    deliveries(id: WebhookId) -> Page<Delivery> = GET "/v1/admin/webhooks/{id}/deliveries";
    replay_deliveries(id: WebhookId; replay: Replay) -> Replayed = POST "/v1/admin/webhooks/{id}/replays";

    customer_tokens(; customer: Customer) -> Tokens = POST "/v1/integration/tokens";
    create_sign_in_url(; request: SignInUrlRequest) -> SignInUrl = POST "/v1/integration/sign-in-urls";
    erase_customer(; customer: CustomerId) -> Erasure = POST "/v1/integration/erasures";
    shop_order(id: OrderId) -> ShopOrder = GET "/v1/integration/orders/{id}";
    shop_payment(id: OrderId; notice: PaymentNotice) -> PaymentResult = POST "/v1/integration/orders/{id}/payments";
    shop_refund(id: OrderId; notice: RefundNotice) -> PaymentResult = POST "/v1/integration/orders/{id}/refunds";
    shop_cancel(id: OrderId) -> Order = POST "/v1/integration/orders/{id}/cancel";
    shop_fulfil(id: OrderId; shipment: Shipment) -> Order = POST "/v1/integration/orders/{id}/fulfil";

    import_template() -> () = GET "/v1/admin/import-template";
    preview_import(id: SaleSessionId) -> Import = POST "/v1/admin/sale-sessions/{id}/import-preview";
    import_listings(id: SaleSessionId) -> Import = POST "/v1/admin/sale-sessions/{id}/import";
    export_skus(id: SaleSessionId) -> () = GET "/v1/admin/sale-sessions/{id}/skus.csv";
    export_stock(id: SaleSessionId) -> () = GET "/v1/admin/sale-sessions/{id}/stock.csv";
    export_orders() -> () = GET "/v1/admin/orders.csv";

    rules() -> Rules = GET "/v1/admin/rules";
    create_rule(; rule: RuleInput) -> Rule = POST "/v1/admin/rules";
    edit_rule(id: RuleId; rule: RuleInput) -> Rule = PUT "/v1/admin/rules/{id}";
    delete_rule(id: RuleId) -> () = DELETE "/v1/admin/rules/{id}";
    limit_activity() -> LimitActivity = GET "/v1/admin/limit-activity";
    switches() -> Switches = GET "/v1/admin/switches";
    set_switches(; change: SwitchChange) -> Switches = PATCH "/v1/admin/switches";
    bans() -> Page<ListEntry> = GET "/v1/admin/bans";
    ban(; entries: NewEntries) -> EntriesAdded = POST "/v1/admin/bans";
    lift_ban(id: ListEntryId) -> () = DELETE "/v1/admin/bans/{id}";
    lift_bans(; removals: Removals) -> EntriesRemoved = POST "/v1/admin/ban-removals";
    allowlist() -> Page<ListEntry> = GET "/v1/admin/allowlist";
    allow(; entries: NewEntries) -> EntriesAdded = POST "/v1/admin/allowlist";
    remove_from_allowlist(id: ListEntryId) -> () = DELETE "/v1/admin/allowlist/{id}";

    take_tokens(rule: &str; take: Take) -> Taken = POST "/v1/limits/{rule}/take";
    forward_auth() -> () = GET "/v1/forward-auth";

    api_keys() -> Page<ApiKey> = GET "/v1/admin/api-keys";
    create_api_key(; key: NewApiKey) -> CreatedApiKey = POST "/v1/admin/api-keys";
    revoke_api_key(id: ApiKeyId) -> ApiKey = POST "/v1/admin/api-keys/{id}/revoke";
    lock_overview() -> LockOverview = GET "/v1/admin/locks";
    acquire_lock(name: LockName; request: Acquire) -> Grant = POST "/v1/locks/{name}/acquire";
    extend_lock(name: LockName; request: Extend) -> Grant = POST "/v1/locks/{name}/extend";
    release_lock(name: LockName; request: Release) -> () = POST "/v1/locks/{name}/release";

    get_restore_status() -> RestoreStatus = GET "/v1/admin/restore";
    confirm_restore() -> RestoreStatus = POST "/v1/admin/restore/confirm";

    dead_letters() -> Page<DeadLetter> = GET "/v1/admin/dead-letters";
    discard_dead_letter(id: DeadLetterId) -> () = DELETE "/v1/admin/dead-letters/{id}";
    discard_dead_letters(id: DeadLetterId) -> () = DELETE "/v1/admin/dead-letters/{id}/and-older";

    report(id: SaleSessionId) -> Report = GET "/v1/admin/sale-sessions/{id}/report";
    report_skus(id: SaleSessionId) -> Page<SkuReport> = GET "/v1/admin/sale-sessions/{id}/report/skus";
    audit_sale_session(id: SaleSessionId) -> AuditResult = GET "/v1/admin/sale-sessions/{id}/audit";
}
