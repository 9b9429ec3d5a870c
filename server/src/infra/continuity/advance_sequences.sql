-- Moves each identity sequence past the ids in its table. Logical replication copies rows but not sequences.
do $$
declare
    target record;
begin
    for target in
        select attrelid::regclass as table_name, attname as column_name,
               pg_get_serial_sequence(attrelid::regclass::text, attname) as sequence_name
        from pg_attribute join pg_class on pg_class.oid = attrelid
        where attidentity <> '' and relnamespace = (select relnamespace from pg_class where oid = 'origin'::regclass)
    loop
        execute format('select setval($1, greatest(nextval($1), max(%I))) from %s', target.column_name, target.table_name)
        using target.sequence_name::regclass;
    end loop;
end $$
