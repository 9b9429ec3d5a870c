-- The state of the database behind a connection.
--   $1, $2 the writers and numbers of the commit marks that it must have; $3 the age in days past which a mark is ignored
select name,
       current_setting('transaction_read_only')::boolean as is_read_only,
       current_setting('fsync')::boolean as is_durable,
       is_restored() as is_dump,
       get_server_start() as server_start,
       get_database_oid()::bigint as database_oid,
       (select database_oid <> get_database_oid() from origin) as is_template_copy,
       run.number as run_number,
       run.server_start = get_server_start() as is_run_recorded,
       exists (select from unnest($1::bigint[], $2::bigint[]) as expected (writer, number)
               where expected.number > extract(epoch from now() - make_interval(days => $3)) * 1000000
                 and expected.number > coalesce((select number from commit_marks where writer = expected.writer), 0)
       ) as lacks_commits
from deployment, (select number, server_start from server_runs order by number desc limit 1) run
