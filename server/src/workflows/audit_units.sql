-- Each SKU of listing $1: its counters, the same counted from its orders, and what has happened
-- since its gate stood at claim $3 of epoch $2 and at change $4.
select k.id, k.code, case when not k.unlimited then k.stock end as stock, k.available, k.unpaid, k.sold,
       coalesce(o.orders, 0) as orders,
       coalesce(o.unpaid, 0) as unpaid_in_orders,
       coalesce(o.sold, 0) as sold_in_orders,
       coalesce(o.claimed_since, 0) + coalesce(r.rejected_since, 0) - coalesce(c.returned_since, 0) as taken_since
from skus k
left join (
    select sku_id, count(*) as orders,
           sum(quantity) filter (where status = 'unpaid') as unpaid,
           sum(quantity) filter (where status <> 'unpaid' and holds_units(status)) as sold,
           sum(quantity) filter (where epoch = $2 and seq > $3) as claimed_since
    from orders where listing_id = $1 group by sku_id
) o on o.sku_id = k.id
left join (
    select sku_id, sum(quantity) as rejected_since
    from rejected_reservations where listing_id = $1 and epoch = $2 and seq > $3 group by sku_id
) r on r.sku_id = k.id
left join (
    select sku_id, sum(units)::bigint as returned_since
    from gate_changes where listing_id = $1 and number > $4 group by sku_id
) c on c.sku_id = k.id
where k.listing_id = $1
order by k.id
