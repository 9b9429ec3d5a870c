-- How often the current refresh token was replaced, unused, because its predecessor was presented again. The
-- predecessor's generation is `generation - 1 - reissue_count`.
alter table devices add reissue_count integer not null default 0;

-- The storefront's origin as browsers see it. Sign-in URLs point nowhere else.
alter table shop add storefront_url text;

-- The key is in the database, not in the settings, so that hashes outlive a change of `secret` or of the deployment's name.
alter table deployment add customer_hash_key bytea not null
    default uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid());

-- A nested keyed hash. HMAC would need the pgcrypto extension.
create function hash_customer_id(customer_id text) returns bytea stable strict
    return (select sha256(customer_hash_key || sha256(customer_hash_key || convert_to(customer_id, 'UTF8'))) from deployment);

-- The accounts whose reservations need checks that the stock cache does not make: an erased account for a week, and
-- the new account of an erased customer while a restriction that it took over is in force.
create table restricted_accounts (
    account_id bigint primary key references accounts on delete cascade,
    -- Set on an erased account while it has a restriction to pass on to the customer's next account.
    customer_hash bytea unique,
    -- Staff had disabled the account before its erasure.
    was_disabled boolean not null default false
);
insert into restricted_accounts (account_id) select id from accounts where erased_at > now() - interval '7 days';

-- What a customer's erased accounts used of the limits of listings that are not retired. It names no order.
create table carried_usage (
    account_id bigint references restricted_accounts on delete cascade,
    sku_id bigint,
    listing_id bigint not null,
    unit_count integer not null,
    expiry_count integer not null,
    -- The setting `max_expiries` at the erasure.
    max_expiries integer not null,
    primary key (account_id, sku_id)
);

create function has_restrictions(account bigint) returns boolean stable
    return exists (select from carried_usage where account_id = account)
        or exists (select from list_entries
                   where account_id = account and effect <> 'allow' and (ends_at is null or ends_at > now()));

-- Moves the restrictions of a customer's erased account to their new one, and deletes the hash. As a trigger it commits
-- with the account, so no concurrent sign-in gets tokens before it, and it costs other customers no round trip.
create function carry_restrictions() returns trigger language plpgsql as $$
declare
    erased restricted_accounts;
    list_revision bigint;
begin
    select * into erased from restricted_accounts where customer_hash = hash_customer_id(new.customer_id) for update;
    if not found then
        return null;
    end if;
    update restricted_accounts set customer_hash = null, was_disabled = false where account_id = erased.account_id;
    insert into restricted_accounts (account_id) values (new.id);
    update carried_usage set account_id = new.id where account_id = erased.account_id;
    update accounts set disabled_at = now() where id = new.id and erased.was_disabled;
    update protection set revision = revision + 1 returning revision into list_revision;
    update list_entries set account_id = new.id, revision = list_revision
    where account_id = erased.account_id and effect <> 'allow' and (ends_at is null or ends_at > now());
    return null;
end $$;
create trigger carry_restrictions after insert on accounts for each row
    when (new.customer_id is not null) execute function carry_restrictions();

-- The advisory lock that orders erasures and batches of reservations. Batches share it; an erasure takes it exclusively.
create function get_erasure_lock_key() returns bigint immutable return hashtextextended('doorbuster erasure', 0);

-- Takes the erasure lock until the transaction ends, and returns restricted accounts, among them all that are in `buyers`.
-- A volatile function takes a new snapshot for each query, so the result includes every erasure that the lock waited for.
create function lock_restricted_accounts(buyers bigint[]) returns bigint[] volatile language plpgsql as $$
declare
    first_accounts bigint[];
begin
    perform pg_advisory_xact_lock_shared(get_erasure_lock_key());
    -- While there are few, reading all of them costs less than one index probe for each buyer.
    first_accounts := array(select account_id from restricted_accounts order by account_id limit 65);
    if cardinality(first_accounts) < 65 then
        return first_accounts;
    end if;
    return array(select account_id from restricted_accounts where account_id = any(buyers));
end $$;

create type rejection_reason as enum ('erased', 'banned', 'limit_reached', 'too_many_expiries');

-- Reservations of restricted accounts that did not become orders. Each counts in `listings.stored`, and has returned
-- its units to the stock cache, exactly once. A row is needed until its epoch is closed.
create table rejected_reservations (
    listing_id bigint references listings on delete cascade,
    epoch integer,
    seq integer,
    buyer_id bigint not null,
    sku_id bigint not null,
    quantity integer not null,
    reason rejection_reason not null,
    primary key (listing_id, epoch, seq)
);

-- Every reservation that `listings.stored` counts.
create view stored_reservations as
select listing_id, epoch, seq, sku_id, quantity from orders
union all select listing_id, epoch, seq, sku_id, quantity from rejected_reservations;
