-- What lets a node detect that this database lost commits, or is a copy of another.

create function get_database_oid() returns oid stable
    return (select oid from pg_database where datname = current_database());

-- In microseconds since 1970. It differs after a restart, a failover and a restore from files.
create function get_server_start() returns bigint stable
    return (extract(epoch from pg_postmaster_start_time()) * 1000000)::bigint;

-- `CREATE DATABASE ... TEMPLATE` keeps the row as it is, but in a database with another OID. Adding the column does
-- not rewrite the row, so `is_restored` returns what it did before.
alter table origin add column database_oid oid not null default get_database_oid();
-- Logical replication needs a replica identity. A primary key would let pg_repack rewrite the row, which looks like a restore.
alter table origin replica identity full;

-- The latest commit of each writer, which is a consumer or a node's commit barrier. Nodes remember these marks outside
-- the database. A database that lacks one has lost that commit.
create table commit_marks (
    writer bigint primary key,
    -- Microseconds since 1970, and always greater than the writer's previous mark.
    number bigint not null
) with (fillfactor = 10);

-- Each PostgreSQL process that has served this database. A token carries the number of the run that issued it.
create table server_runs (
    -- Milliseconds since 1970, so that a run after a restore never gets the number of a run that was lost.
    number bigint primary key,
    server_start bigint not null,
    -- The highest account id when the next run began. A token of this run with a higher id is of a lost account.
    last_account_id bigint
);
-- A token without a number is of run 0.
insert into server_runs (number, server_start) values (0, get_server_start());

-- Both are set from the detection of a restore until an admin confirms it.
alter table deployment
    add column restore_cause text,
    add column restore_detected_at timestamptz;

-- The state that every published catalogue entry inherits: `paused` while a restore is unconfirmed, and otherwise null.
create function get_deployment_state() returns catalog_state stable
    return (select 'paused'::catalog_state from deployment where restore_cause is not null);

create or replace view listing_terms as
select l.id, l.sale_session_id, s.theme_id, l.product_id, p.title, l.per_buyer_limit,
       s.starts_at, s.ends_at, s.pay_within_seconds, t.currency, t.rehearsal,
       s.entry_mode, s.accounts_before, s.invited_only, s.min_level,
       s.line_challenge, s.admit_per_second, s.pass_seconds, s.line_message,
       case when l.state = 'draft' then l.state
            else greatest(l.state, p.state, s.state, t.state, (select get_deployment_state())) end as state,
       l.epoch, l.stored, l.reconciled, l.distrusted, l.retired, l.last_change
from listings l
join products p on p.id = l.product_id
join sale_sessions s on s.id = l.sale_session_id
join themes t on t.id = s.theme_id;

-- PostgreSQL's own unique violation writes the duplicate value to the server's log. This raises the same error without
-- the value. The advisory locks make concurrent statements with one value take this path too.
create function ensure_identifiers_unique() returns trigger language plpgsql as $$
declare
    violated text;
begin
    perform pg_advisory_xact_lock(hashtext('doorbuster identifier'), lock_key)
    from (select hashtext(identifier) as lock_key from unnest(array[new.username, new.email, new.phone]) identifier
          where identifier is not null order by 1) lock_keys;
    violated := case
        when exists (select from accounts where username = new.username and id <> new.id) then 'username_taken'
        when exists (select from accounts where email = new.email and id <> new.id) then 'email_taken'
        when exists (select from accounts where phone = new.phone and id <> new.id) then 'phone_taken' end;
    if violated is not null then
        raise unique_violation using constraint = violated, message = format('duplicate key value for %s', violated);
    end if;
    return new;
end $$;
create trigger ensure_identifiers_unique before insert or update of email, phone on accounts for each row
    when (new.password_hash is not null or new.customer_id is not null and coalesce(new.email, new.phone) is not null)
    execute function ensure_identifiers_unique();
