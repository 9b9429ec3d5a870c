"""What `routes.py` times, in order. Each line is one of these:

    OPERATION [VALUE...] [?QUERY] [{JSON} | @FILE] [> NAME=FIELD...]    the values fill the path's parameters
    /PATH
    doorbuster ARGUMENT...

`>` keeps fields of the answer, for later lines to use as `$NAME`. The seed gives the first names.
"""

CALLS = """
# Signing in, and a buyer's own account.
sign_in_challenge
register {"username": "mei-$run", "password": "$password"} > refresh_token=refresh_token
logout {"refresh_token": "$refresh_token"}
login {"username": "mei-$run", "password": "$password"} > refresh_token=refresh_token
refresh {"refresh_token": "$refresh_token"} > buyer_token=access_token buyer=account.id
me
my_profile
edit_my_profile {"nickname": "Mei"}
share
save_address {$address} > saved=addresses.0.id
my_addresses
edit_address $saved {$address}
prefer_address $saved
delete_address $saved
change_password {"current_password": "$password", "password": "$password"}

# Staff, keys and settings.
add_staff {"username": "staff-$run", "password": "$password", "role": "viewer"} > staff=account.id
staff
staff_login {"username": "staff-$run", "password": "$password"}
staff_refresh
staff_logout
change_staff $staff {"role": "support"}
reset_password $staff {"password": "$password"}
create_api_key {"name": "$run", "scopes": [$scopes]} > api_key=secret key=key.id
api_keys
shop_settings
set_shop_settings {"origins": []}
switches
set_switches {"search": true}
audit_log
audit_log ?actor=key:shop
audit_log ?actor=bench
audit_log ?actor=key:shop&operation=ban
audit_log ?subject=orders/1

# What buyers read.
time
shop_features
shop_theme $theme
shop_sale_sessions
shop_sale_session $session
shop_listings $session
shop_listing $listing
shop_stock $listing
shop_sku $sku

# The catalogue of the running sale.
themes
theme $theme
theme_blockers $theme
edit_theme $theme {"title": "Sale", $days}
sale_sessions $theme
sale_session $session > starts_at=starts_at ends_at=ends_at
sale_session_blockers $session
warm_up $session
edit_sale_session $session {"title": "Sale", "starts_at": "$starts_at", "ends_at": "$ends_at"}
act_on_theme $theme pause
act_on_theme $theme resume
act_on_sale_session $session pause
act_on_sale_session $session resume
products
products ?search=nothing
product $product
edit_product $product {"title": "Cup"}
act_on_product $product publish
listings $session
listing $listing
edit_listing $listing {"per_buyer_limit": 10}
act_on_listing $listing publish
skus $listing
sku $sku
edit_sku $sku {"code": "size-1", "sale_price": 999}
act_on_sku $sku publish
change_stock $sku {"by": 100}
upload_image @picture > image=url
image $image
list_images
delete_image $image
list_time_zones
import_template
export_skus $session
export_stock $session

# Drafts, and copies of the whole sale.
create_theme {"title": "Draft", $days} > draft_theme=id
create_sale_session $draft_theme {"title": "Draft", "starts_at": "$starts_at", "ends_at": "$ends_at"} > draft_session=id
create_product {"title": "Draft"} > draft_product=id
create_listing $draft_session {"product_id": "$draft_product"} > draft_listing=id
create_sku $draft_listing {"code": "A", "sale_price": 1, "stock": 1} > draft_sku=id
delete_sku $draft_sku
delete_listing $draft_listing
delete_product $draft_product
copy_product $product
copy_listing $listing {"sale_session_id": "$draft_session"}
copy_sale_session $session {"title": "Copy", "starts_at": "$now"} > copy=id
sale_session_blockers $copy
preview_import $copy @export_skus
import_listings $copy @export_skus
clear_invitations $copy
delete_sale_session $copy
copy_theme $theme {"title": "Copy", "starts_on": "$today"} > copy=id
delete_theme $copy

# Ways into a sale.
entry $session
invitations $session
invite $session {"buyers": "mei-$run"}
uninvite $session {"buyers": "mei-$run"}
set_entry $session {"mode": "captcha"}
challenge $listing {}
set_entry $session {"mode": "open"}
pass $listing {}
set_line_settings $line_session {"admit_per_second": 100, "pass_seconds": 180}
waiting_room $line_session
join_line $line {}
my_place $line
line $line > commitment=commitment seed=draw.seed
line_tickets $line
doorbuster verify-draw --commitment $commitment --seed $seed --ticket $ticket --tickets $folder/line_tickets

# Orders, through each door.
purchase $sku {"quantity": 1} > order=id
my_orders
my_order $order
set_address $order {$address}
cancel_my_order $order
purchase $sku {"quantity": 1} > order=id
cancel_order $order
purchase $sku {"quantity": 1} > order=id
shop_cancel $order
purchase $sku {"quantity": 1} > order=id
cancel_orders {"ids": ["$order"]}
purchase $sku {"quantity": 1} > order=id
pay_in_sandbox $order
request_refund $order
report_refund $order {}
purchase $sku {"quantity": 1} > order=id
report_payment $order {"transaction_id": "$order", "amount": 999, "currency": "USD", "address": {$address}}
fulfil_order $order {}
purchase $sku {"quantity": 1} > order=id
shop_payment $order {"transaction_id": "$order", "amount": 999, "currency": "USD", "address": {$address}}
shop_fulfil $order {}
request_refund $order
shop_refund $order {}
shop_order $order
order_history $order
orders
orders ?sale_session_id=$session
refunds_due
export_orders ?listing_id=$listing
export_orders
report $session
report_skus $session
audit_sale_session $session
live_figures

# Buyers.
buyers
buyers ?prefix=buyer77
buyer $buyer
change_points $buyer {"by": 1}
disable_buyer $buyer
enable_buyer $buyer
erase_buyer $buyer
customer_tokens {"customer_id": "$run"}
set_shop_settings {"origins": [], "storefront_url": "https://sale.invalid"}
create_sign_in_url {"customer": {"customer_id": "$run"}}
erase_customer {"customer_id": "$run"}

# Limits and locks.
create_rule {"name": "rule-$run", "group": "services", "key": "given_key", "rate": 1000} > rule=id
edit_rule $rule {"name": "rule-$run", "group": "services", "key": "given_key", "rate": 2000}
rules
take_tokens rule-$run {"key": "a"}
delete_rule $rule
forward_auth
limit_activity
ban {"targets": "203.0.113.1 203.0.113.2 203.0.113.3", "reason": "Timing"}
bans > ban=items.0.id
bans ?search=10.0.0.2
bans ?search=buyer1
bans ?search=nothing
lift_ban $ban
lift_bans {"targets": "203.0.113.2"}
doorbuster admin lift-ban 203.0.113.1
allow {"targets": "203.0.113.4", "reason": "Timing"}
allowlist > allowed=items.0.id
remove_from_allowlist $allowed
acquire_lock $run {"ttl_ms": 10000} > lease=lease
extend_lock $run {"lease": "$lease", "ttl_ms": 10000}
lock_overview
release_lock $run {"lease": "$lease"}
revoke_api_key $key

# Webhooks and dead letters.
create_webhook {"url": "https://shop.invalid/", "is_paused": true} > new_webhook=webhook.id
delete_webhook $new_webhook
webhooks
webhook $webhook
edit_webhook $webhook {"url": "https://shop.invalid/", "is_paused": true}
replace_webhook_secret $webhook
deliveries $webhook
deliveries $webhook ?state=failed
deliveries $webhook ?state=pending
deliveries $webhook ?state=delivered
deliveries $webhook ?order_id=$order
replay_deliveries $webhook {}
dead_letters > newest=items.0.id older=items.1.id
discard_dead_letter $newest
discard_dead_letters $older
get_restore_status
confirm_restore

# Pages and probes.
/
/admin
/docs
/openapi.json
/healthz
/readyz
/metrics

# Rehearsals, and the other commands.
start_rehearsal {"stock": 100, "buyers": 10000, "tries": 10, "confirmed": true}
last_rehearsal
stop_rehearsal
doorbuster rush run --stock 100 --buyers 1000 --yes
remove_rehearsals
doorbuster rush prepare --stock 100 --buyers $crowd --yes --out $folder
doorbuster rush clean
doorbuster status
doorbuster completions bash
doorbuster migrate
doorbuster audit
doorbuster admin create admin-$run
doorbuster admin reset-password admin-$run

# These write every unpaid order anew, which would slow whatever came after them.
hold_deadlines $session
release_deadlines $session
extend_deadlines $session {"seconds": 60}
"""
