select current_setting('server_version_num')::integer / 10000 as major_version,
       pg_is_in_recovery() as is_standby,
       current_setting('transaction_read_only')::boolean as is_read_only,
       current_setting('fsync')::boolean as has_fsync,
       current_setting('full_page_writes')::boolean as has_full_page_writes,
       current_setting('synchronous_standby_names') = '' and exists (select from pg_stat_replication) as has_only_async_standbys,
       current_setting('server_encoding') as encoding,
       current_setting('max_connections')::integer - current_setting('superuser_reserved_connections')::integer
           - (select count(*) from pg_stat_activity where datname is not null) as free_connection_count,
       coalesce(has_schema_privilege(current_schema(), 'create'), false) as may_create_tables,
       -- Other programs' tables in the same schema have another owner than the table of migrations.
       array(select relname::text from pg_class
             where relkind = 'r'
               and (relnamespace, relowner) = (select relnamespace, relowner from pg_class where oid = to_regclass('_sqlx_migrations'))
               and exists (select from unnest(array['select', 'insert', 'update', 'delete']) privilege
                           where not has_table_privilege(pg_class.oid, privilege))
             order by 1) as restricted_tables
