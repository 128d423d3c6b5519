SET LOCAL debug_pretty_print = off;
SET LOCAL cursor_tuple_fraction = 1;

-- A superuser keeps only the right to read. Row security would then hide rows, so it is made an error instead.
SELECT set_config('role', 'pg_read_all_data', true), set_config('row_security', 'off', true)
WHERE current_setting('is_superuser')::boolean AND to_regrole('pg_read_all_data') IS NOT NULL;

SELECT 'own' FROM pg_class marker JOIN pg_class keys USING (relnamespace)
WHERE marker.relname = 'runs_due' AND keys.relname = 'request_keys' AND has_table_privilege(keys.oid, 'SELECT');
