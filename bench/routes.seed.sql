-- A shop in the middle of one sale: :orders orders of as many buyers, over :listings listings of :skus SKUs each.
-- Every other table is in proportion to the orders. It prints the ids that the calls start from, as JSON.

-- Without triggers, so that the shop is not told of these orders once more.
set session_replication_role = replica;
set synchronous_commit = off;
\ir search.seed.sql

insert into order_events (listing_id, epoch, seq, at, kind, transaction_id)
select listing_id, epoch, seq, created_at, kind, case when kind = 'paid' then 'payment ' || tag end
from orders, unnest('{created, paid}'::event_kind[]) kind
where listing_id >= :listing and (kind = 'created' or status not in ('unpaid', 'expired'));
insert into payments (transaction_id, listing_id, epoch, seq, tag, amount, currency, state, refund_reason)
select 'payment ' || tag, listing_id, epoch, seq, tag, unit_price, currency,
       case status when 'refunded' then 'refunded' when 'expired' then 'refund_due' else 'applied' end::payment_state,
       case status when 'refunded' then 'requested' when 'expired' then 'order_closed' end::refund_reason
from orders where listing_id >= :listing and status <> 'unpaid' and (status <> 'expired' or tag % 10 = 0);
insert into devices (account_id) select :buyer + n from generate_series(0, :orders - 1) n;
insert into saved_addresses (account_id, address)
select :buyer + n, '{"recipient": "Mei", "phone": "13800138000", "address": "1 Main St"}'
from generate_series(0, :orders - 1, 10) n;
insert into invitations select :session, :buyer + n from generate_series(0, :orders - 1, 10) n;

-- Bans of accounts and of addresses, in turn.
update protection set revision = revision + 1 returning revision \gset
insert into list_entries (effect, network, account_id, reason, author, revision)
select 'ban', case when n % 2 = 0 then '10.0.0.0'::inet + n end, case when n % 2 = 1 then :buyer + n end,
       'Bought by script', 'bench', :revision
from generate_series(1, :orders / 10) n;
insert into audit_log (actor, operation, subject, status, request)
select 'key:shop', 'shop_payment', 'orders/' || n, 200, '{"amount": 999, "currency": "USD"}'
from generate_series(1, :orders / 2) n;
insert into dead_letters (died_at, reason, content, claims, order_ids, bytes, first_bytes, digest)
select now(), 'unreadable', 'unknown', 0, '{}', 4, n, int4send(n) from generate_series(1, :orders / 100) n;

-- Paused, so nothing is sent. Its deliveries are numbered below zero, apart from those of the events to come.
insert into webhooks (url, description, events, is_paused, secret, created_by)
values ('https://shop.invalid/', '', '{order.created}', true, sha256(''), 'bench') returning id as webhook \gset
insert into deliveries (webhook_id, id, next_try_at, state, order_id, event)
select :webhook, n - :orders, case when state = 'pending' then now() end, state, '1-1-' || n || '-000000000000',
       '{"id": "event", "type": "order.created", "timestamp": "2020-01-01T00:00:00Z", "data": {"listing_id": "1"}}'
from generate_series(0, :orders - 1) n, lateral (
    select case when n % 100 = 0 then 'failed' when n > :orders * 0.9 then 'pending' else 'delivered' end as state) its;

-- The sale opens, with all listings in its first session. Its second gets one with every buyer in its waiting room.
begin;
update themes set starts_on = utc_today() - 1, ends_on = utc_today() + 2, state = 'published' where id = :theme;
update listings set sale_session_id = :session, per_buyer_limit = 10, retired = false, state = 'published'
where id >= :listing;
update skus set state = 'published' where id >= :sku;
delete from sale_sessions where id > :session;
update sale_sessions set starts_at = now() - interval '1 hour', ends_at = now() + interval '1 day', state = 'published',
                         revision = revision + 1
where id = :session;
select product_id as product from listings where id = :listing \gset
insert into sale_sessions (theme_id, title, starts_at, ends_at, pay_within_seconds, entry_mode, state, created_by, updated_by)
values (:theme, 'Line', now(), now() + interval '1 day', 900, 'queue', 'published', 'bench', 'bench')
returning id as line_session \gset
insert into listings (sale_session_id, product_id, per_buyer_limit, state, created_by, updated_by)
values (:line_session, :product, 1, 'published', 'bench', 'bench') returning id as line \gset
insert into skus (listing_id, code, attributes, list_price, sale_price, unlimited, stock, state, created_by, updated_by)
values (:line, 'one-size', '{}', 1999, 999, false, :orders / 1000, 'published', 'bench', 'bench');
insert into lines (listing_id, joined, version) values (:line, :orders, 1);
insert into tickets select :line, :buyer + n, n + 1, uuid_send(md5(n::text)::uuid) from generate_series(0, :orders - 1) n;
commit;

select json_build_object('theme', :theme, 'session', :session, 'product', :product, 'listing', :listing, 'sku', :sku + 1,
                         'line_session', :line_session, 'line', :line, 'ticket', md5('0'), 'webhook', :webhook,
                         'crowd', :orders / 10);
