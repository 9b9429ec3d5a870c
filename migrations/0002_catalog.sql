create type catalog_state as enum ('draft', 'published', 'paused', 'ended');

-- The columns that every catalogue entry has. The table itself is dropped below.
create table catalog_record (
    id bigint generated always as identity primary key,
    state catalog_state not null default 'draft',
    version integer not null default 1,
    -- User names, not references: the record must outlive the account.
    created_by text not null,
    created_at timestamptz not null default now(),
    updated_by text not null,
    updated_at timestamptz not null default now()
);

create table themes (
    like catalog_record including all,
    title text not null,
    starts_on date not null,
    ends_on date not null check (starts_on <= ends_on),
    time_zone text not null,
    currency text not null,
    notes text not null,
    -- A rehearsal is hidden from real buyers and from the shop.
    rehearsal boolean not null default false
);

create table sale_sessions (
    like catalog_record including all,
    theme_id bigint not null references themes on delete cascade,
    title text not null,
    starts_at timestamptz not null,
    ends_at timestamptz not null check (starts_at < ends_at),
    pay_within_seconds integer not null,
    entry_mode text not null default 'open',
    accounts_before timestamptz,
    invited_only boolean not null default false,
    min_level integer not null default 1,
    -- For the entry mode `queue`.
    line_challenge text,
    admit_per_second integer not null default 100,
    pass_seconds integer not null default 180,
    line_message text,
    -- Grows with each change of its invitations, so that other edits do not reload a million of them.
    invitations_revision bigint not null default 0,
    -- While it is set, none of this sale session's orders expires.
    deadlines_held_at timestamptz,
    -- Grows whenever anything that buyers see of this sale session changes; nodes reload on it.
    revision bigint not null default 1
);
create index on sale_sessions (theme_id);
create index on sale_sessions (ends_at);

create table products (
    like catalog_record including all,
    title text not null,
    description text not null,
    images text[] not null,
    merchant text not null,
    rehearsal boolean not null default false
);

-- Uploaded pictures. They never change, and are never deleted: any page or cache may still refer to one.
create table images (
    -- Made from the content, with the format's file ending.
    name text primary key,
    content bytea not null,
    created_by text not null,
    created_at timestamptz not null default now()
);
-- Pictures are compressed already.
alter table images alter content set storage external;

-- A listing's row lock guards its stock, its orders and the gate columns here.
create table listings (
    like catalog_record including all,
    sale_session_id bigint not null references sale_sessions on delete cascade,
    product_id bigint not null constraint listed_product references products,
    per_buyer_limit integer not null check (per_buyer_limit > 0),
    -- Only claims of this epoch are stored. 0 until the first gate is built.
    epoch integer not null default 0,
    -- The fencing token of the last rebuild.
    fence bigint not null default 0,
    -- Claims of this epoch that are stored.
    stored integer not null default 0,
    -- Every claim of this epoch up to this one is known to be stored.
    reconciled integer not null default 0,
    -- This epoch's gate lost a claim or let a wrong one through, and must be rebuilt.
    distrusted boolean not null default false,
    -- The sale is over and its last epoch is closed.
    retired boolean not null default false,
    -- The number of the last row in gate_changes.
    last_change bigint not null default 0,
    -- With a second listing of the product, a buyer could double their limit.
    constraint product_once_per_sale_session unique (sale_session_id, product_id)
    -- A rush updates these rows, and those of `skus`, all the time. With room in its page, a new version touches no index.
) with (fillfactor = 40);
create index on listings (product_id);
create index on listings (id) where not retired and state <> 'draft';

create table skus (
    like catalog_record including all,
    listing_id bigint not null references listings on delete cascade,
    code text not null,
    barcode text,
    attributes jsonb not null,
    list_price bigint not null check (list_price >= 0),
    sale_price bigint not null check (sale_price >= 0),
    per_buyer_limit integer check (per_buyer_limit > 0),
    unlimited boolean not null,
    stock bigint not null check (stock >= 0),
    unpaid bigint not null default 0 check (unpaid >= 0),
    sold bigint not null default 0 check (sold >= 0),
    available bigint generated always as (case when not unlimited then stock - unpaid - sold end) stored,
    -- The last line of defence for the first promise.
    constraint never_oversold check (unlimited or unpaid + sold <= stock),
    constraint sku_code_once_per_listing unique (listing_id, code)
) with (fillfactor = 40);
create index on skus (lower(code));

drop table catalog_record;

create function like_patterns(words text[]) returns text[] immutable
    return array(select '%' || regexp_replace(word, '[\\%_]', '\\\&', 'g') || '%' from unnest(words) word);

-- Whether a text holds each of the words of a search, which are in lower case. It has no subquery of its own,
-- so it is inlined, and the patterns are made once for all rows.
create function has_words(haystack text, words text[]) returns boolean immutable
    return lower(haystack) like all (like_patterns(words));

-- Each listing with what it inherits. `state` is the most restrictive of its own and those above it.
create view listing_terms as
select l.id, l.sale_session_id, s.theme_id, l.product_id, p.title, l.per_buyer_limit,
       s.starts_at, s.ends_at, s.pay_within_seconds, t.currency, t.rehearsal,
       s.entry_mode, s.accounts_before, s.invited_only, s.min_level,
       s.line_challenge, s.admit_per_second, s.pass_seconds, s.line_message,
       case when l.state = 'draft' then l.state else greatest(l.state, p.state, s.state, t.state) end as state,
       l.epoch, l.stored, l.reconciled, l.distrusted, l.retired, l.last_change
from listings l
join products p on p.id = l.product_id
join sale_sessions s on s.id = l.sale_session_id
join themes t on t.id = s.theme_id;

-- One listing's row of it. Planning the join takes ten times as long as running it, so here the plan is kept. It may be
-- made while the tables are empty, and must then be the one that suits large ones.
create function terms_of(listing bigint) returns setof listing_terms stable rows 1 language plpgsql
    set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off
    as $$ begin return query select * from listing_terms where id = listing; end $$;

-- What a listing's gate has yet to hear, in order. A rebuild deletes the rows that its snapshot covers.
create table gate_changes (
    listing_id bigint not null references listings on delete cascade,
    number bigint not null,
    -- Null means that the terms changed (window, pause, prices, limits, SKUs); the relay reads them afresh.
    sku_id bigint,
    units bigint not null,
    -- Set when the units come back from this order.
    buyer_id bigint,
    request_key bytea,
    expired boolean not null,
    primary key (listing_id, number)
);
