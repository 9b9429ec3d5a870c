-- Inserts checked claims as orders, with their events, and moves the counters. It joins nothing, so it has one plan.
--   $1 to $13 one array for each column of the orders
--   $14, $15 SKUs in ascending order and their units; $16, $17 the same for listings and their claims
-- In a sorted array, `width_bucket` finds an id's place by bisection.
with taken as (
    update skus set unpaid = unpaid + ($15::bigint[])[width_bucket(id, $14::bigint[])] where id = any($14)
), counted as (
    update listings set stored = stored + ($17::bigint[])[width_bucket(id, $16::bigint[])] where id = any($16)
), placed as (
    insert into orders (listing_id, epoch, seq, tag, buyer_id, sku_id, request_key, quantity, unit_price,
                        sku_code, title, currency, pay_by, created_at)
    select unnest($1::bigint[]), unnest($2::integer[]), unnest($3::integer[]), unnest($4::bigint[]),
           unnest($5::bigint[]), unnest($6::bigint[]), unnest($7::bytea[]), unnest($8::integer[]), unnest($9::bigint[]),
           unnest($10::text[]), unnest($11::text[]), unnest($12::text[]), unnest($13::timestamptz[]), now()
)
insert into order_events (listing_id, epoch, seq, kind) select unnest($1), unnest($2), unnest($3), 'created'
