-- Splits the search into streams, each a stretch of one index in which every order matches, and merges
-- them. The newest order of each stream shows which streams can reach the page, and how far to read them.
with statuses as (
    select status from unnest(enum_range('unpaid'::order_status, null)) status
    where $5::order_status is null or status = $5
), streams as materialized (
    -- Unpaid orders are indexed only by SKU.
    select k.id as sku_id, k.listing_id, status from wanted_skus k, statuses where status = 'unpaid' and k.unpaid > 0
    union all
    select k.id, k.listing_id, status from wanted_skus k, statuses
    where status <> 'unpaid' and num_nonnulls($1, $2) > 0
    union all
    select null, l.id, status from wanted_listings l, statuses
    where status <> 'unpaid' and num_nonnulls($1, $2) = 0 and num_nonnulls($3, $4) > 0
    union all
    select null, null, status from statuses where status <> 'unpaid' and num_nonnulls($1, $2, $3, $4) = 0
), sample as (
    -- A full page from a few scattered streams is a time that the real page cannot go back beyond. With it,
    -- most of the other streams are dismissed at their first index entry. The six streams that span all
    -- listings come first, because they give the latest such time.
    select o.created_at
    from (select *, $6::timestamptz as since, $11 as most from streams
          order by hashint8(coalesce(sku_id, listing_id)) nulls first limit 18) s, lateral ({stream}) o
    order by 1 desc offset $11 - 1 limit 1
), earliest as materialized (
    select coalesce((select created_at from sample), $6) as since
), recent_statuses as materialized (
    -- Few orders are refunded. One look among all orders dismisses such a status for every SKU and listing.
    select status from statuses s
    where status = 'unpaid'
       or (select created_at from orders -- orders_by_status
           where status = s.status and status > 'unpaid' and created_at <= $7
           order by 1 desc limit 1) >= (select since from earliest)
), heads as materialized (
    select *, row_number() over (order by created_at desc, epoch desc, seq desc, head_listing desc) as rank
    from (select s.sku_id, s.listing_id, s.status, o.created_at, o.epoch, o.seq, o.listing_id as head_listing
          from (select *, (select since from earliest) as since, 1 as most from streams
                where status = any(array(select status from recent_statuses)) offset 0) s, lateral ({stream}) o
          order by 4 desc, 5 desc, 6 desc, 7 desc limit $11) newest
)
select o.*
from (select *, coalesce((select created_at from heads where rank = $11), (select since from earliest)) as since,
             $11 - rank + 1 as most
      from heads offset 0) s, lateral ({stream}) o
order by 1 desc, 2 desc, 3 desc, 4 desc limit $11
