-- Records the reservation ($1 listing, $2 epoch, $3 seq) of buyer $4 for $6 units of SKU $5 as rejected for reason $7,
-- and adds the change that returns the units of request key $8 to the stock cache. A repeat affects no row.
with rejected as (
    insert into rejected_reservations (listing_id, epoch, seq, buyer_id, sku_id, quantity, reason)
    values ($1, $2, $3, $4, $5, $6, $7) on conflict do nothing returning listing_id
), counted as (
    update listings set stored = stored + 1, last_change = last_change + 1
    where id = (select listing_id from rejected) returning last_change
)
insert into gate_changes (listing_id, number, sku_id, units, buyer_id, request_key, expired)
select $1, last_change, $5, $6, $4, $8, false from counted
