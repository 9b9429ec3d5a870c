-- Returns the restriction on the reservation ($1 listing, $2 epoch, $3 seq) of buyer $4 for SKU $5.
with carried as (
    select coalesce(sum(unit_count), 0)::integer as listing_units,
           coalesce(sum(unit_count) filter (where sku_id = $5), 0)::integer as sku_units,
           sum(expiry_count) as expiry_count, max(max_expiries) as max_expiries
    from carried_usage where account_id = $4 and listing_id = $1
), entries as (
    select effect, author from list_entries where account_id = $4 and (ends_at is null or ends_at > now())
)
select listing_units, sku_units, coalesce(
    -- Its units have been returned, so it stays rejected.
    (select reason from rejected_reservations where (listing_id, epoch, seq) = ($1, $2, $3)),
    case
        when is_erased($4) then 'erased'
        -- A node learns of a ban that moved to a new account only at its next poll.
        when exists (select from entries where effect = 'ban' and (author is not null or (select automatic_bans from protection)))
            and not exists (select from entries where effect = 'allow') then 'banned'
        when max_expiries <= expiry_count + (
            select count(*) filter (where status = 'expired') from orders where buyer_id = $4 and listing_id = $1)
            then 'too_many_expiries'
    end::rejection_reason) as rejection
from carried
