-- Separates a database from all that happened after its last commit. Redis, RabbitMQ, buyers' tokens and the shop
-- still know accounts, listings and orders that it lacks, by ids that it would issue again.

-- A new name means new stock caches, new queues, new event ids and new keys for tokens.
update deployment set former_names = former_names || name, name = default;

-- An order that was lost then reads `failed`, and a payment for it becomes a refund that is due.
update listings l set epoch = epoch + 1000, stored = 0, reconciled = 0, distrusted = false
from sale_sessions s
where s.id = l.sale_session_id and not l.retired and l.state <> 'draft' and (l.epoch > 0 or s.starts_at <= now());

select setval(ids, nextval(ids) + 1000000)
from unnest(array['accounts', 'themes', 'sale_sessions', 'products', 'listings', 'skus']) as named,
     pg_get_serial_sequence(named, 'id') as ids;
