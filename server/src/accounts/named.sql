-- For each item in order: an account that it stands for, and whether there is another.
select found.id, role, coalesce(meanings > 1, false)
from unnest($1::text[], $2::bigint[], $3::text[]) with ordinality as item (name, id, customer, place)
left join lateral (
    select id, role, count(*) over () as meanings from (
        select id, role from accounts
        where id = item.id or username in (item.name, item.customer) or email = item.name or phone = item.name
        union
        -- Customers whose ids differ from this one only in case. Their names have a suffix of 9 characters that their ids lack.
        select twin.* from (values (item.name), (item.customer)) as wanted (name), lateral (
            select id, role from accounts
            where starts_with(wanted.name, 'customer:') and username > wanted.name || ':' and username < wanted.name || ';'
              and length(username) = length(wanted.name) + 9 and lower(right(customer_id, 9)) <> right(username, 9)
            offset 0) twin) meaning
    limit 1) found on true
order by item.place
