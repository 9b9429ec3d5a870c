-- Each pair says that reservations for one queue have been routed to another, which may therefore hold them.
-- With four queues there are at most twelve rows.
create table queue_fallbacks (
    queue_index integer,
    fallback_index integer,
    primary key (queue_index, fallback_index)
);

-- Events that a bound queue rejected, or that failed with a permanent error. They wait here, so that they do not hold up
-- the outbox, and return to it at `retry_at`.
create table outbox_retries (
    like outbox,
    retry_at timestamptz not null,
    primary key (id)
);
create index on outbox_retries (retry_at);

alter table webhooks
    -- When the endpoint returned 410, which also sets `is_paused`. Resuming the webhook clears it.
    add disabled_at timestamptz,
    -- No worker starts a request to the endpoint before this time.
    add next_request_at timestamptz;
