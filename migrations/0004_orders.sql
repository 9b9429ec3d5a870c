-- `queued` and `failed` are never stored: they are read off the listing's epoch.
create type order_status as enum
    ('queued', 'failed', 'unpaid', 'paid', 'fulfilled', 'cancelled', 'expired', 'refund_due', 'refunded');

-- Orders and their events have no foreign keys and few indexes, because each would cost the hottest
-- insert microseconds per row. The consumer checks the SKU under the listing's row lock instead.
create table orders (
    -- (listing_id, epoch, seq, tag) is the order id.
    listing_id bigint not null,
    epoch integer not null,
    seq integer not null,
    tag bigint not null,
    buyer_id bigint not null,
    sku_id bigint not null,
    unit_price bigint not null,
    created_at timestamptz not null,
    pay_by timestamptz not null,
    quantity integer not null check (quantity > 0),
    status order_status not null default 'unpaid',
    -- A hash of the Idempotency-Key.
    request_key bytea not null,
    currency text not null,
    title text not null,
    sku_code text not null,
    address jsonb,
    shipment jsonb,
    primary key (listing_id, epoch, seq),
    -- Also finds a buyer's orders, for the limit check and for "my orders".
    constraint one_order_per_key unique (buyer_id, listing_id, request_key)
);
create index on orders (pay_by) where status = 'unpaid';

-- For the search, which reads each of these newest first. A new order enters only the first.
create index orders_by_sku on orders (sku_id, status, created_at, epoch, seq);
-- The two conditions mean the same. They are spelt apart so that a search in one listing, which names
-- only the first, can never be planned as a walk through the orders of all listings.
create index orders_by_listing on orders (listing_id, status, created_at, epoch, seq) where status <> 'unpaid';
create index orders_by_status on orders (status, created_at, epoch, seq, listing_id) where status > 'unpaid';

-- Whether an order in this status takes units from the stock and from its buyer's limit.
create function holds_units(status order_status) returns boolean
    immutable return status not in ('cancelled', 'expired');

-- Since when the payment deadlines of a listing's orders are held, if they are.
create function deadlines_held_at(listing bigint) returns timestamptz stable
    return (select s.deadlines_held_at from listings l join sale_sessions s on s.id = l.sale_session_id
            where l.id = listing);

-- More time for a sale session's unpaid orders, while it is being given to them in steps. None of them expires meanwhile.
create table postponements (
    id bigint generated always as identity primary key,
    sale_session_id bigint not null references sale_sessions on delete cascade,
    -- Orders up to this moment get `seconds`, and the time for which they were held since `held_at`.
    granted_at timestamptz not null default statement_timestamp(),
    held_at timestamptz,
    seconds integer not null,
    -- The last order that has been seen to, and when.
    listing_id bigint not null default 0,
    epoch integer not null default 0,
    seq integer not null default 0,
    stepped_at timestamptz not null default now()
);

-- Listings whose orders do not expire now.
create view reprieved_listings as
select l.id from listings l join sale_sessions s on s.id = l.sale_session_id
where s.deadlines_held_at is not null or s.id in (select sale_session_id from postponements);

create type event_kind as enum
    ('created', 'address_set', 'paid', 'payment_declined', 'cancelled', 'expired', 'fulfilled', 'refund_due', 'refunded');

-- Written in the same transaction as what it records.
create table order_events (
    listing_id bigint not null,
    epoch integer not null,
    seq integer not null,
    id bigint generated always as identity,
    at timestamptz not null default now(),
    kind event_kind not null,
    actor text,
    transaction_id text,
    primary key (listing_id, epoch, seq, id)
);

create type payment_state as enum ('declined', 'applied', 'refund_due', 'refunded');
create type refund_reason as enum ('requested', 'order_closed', 'already_paid', 'wrong_amount');

-- Every payment reported, also one for a claim that failed and so has no order.
create table payments (
    transaction_id text constraint transaction_once primary key,
    listing_id bigint not null references listings on delete cascade,
    epoch integer not null,
    seq integer not null,
    tag bigint not null,
    amount bigint not null,
    currency text not null,
    state payment_state not null,
    refund_reason refund_reason,
    received_at timestamptz not null default now()
);
create index on payments (listing_id, epoch, seq);
create index on payments (transaction_id) where state = 'refund_due';
