-- Why a query that calls the functions $1 and reads the relations $2 may not run. No row means that it may.
WITH RECURSIVE relations (oid) AS (
    SELECT unnest($2)
    UNION
    SELECT inhrelid FROM pg_inherits JOIN relations ON inhparent = relations.oid
)
SELECT format('this app does not call %s(), which may have effects or reach beyond the database', proname)
FROM pg_proc
WHERE oid = ANY ($1) AND CASE
    WHEN pronamespace = 'pg_catalog'::regnamespace THEN
        -- Whatever has an effect is volatile; these few volatile ones have none.
        provolatile = 'v' AND proname !~ '^(random|clock_timestamp|timeofday|gen_random_uuid|pg_(total_relation|relation|table|indexes)_size)$'
        -- Those that are kept from the public, that run other queries, or that show other sessions' queries.
        OR proacl IS NOT NULL OR proname ~ '_to_xml|^pg_stat_get_(activity|backend_)'
    -- An extension's function that returns rows, such as crosstab, may run a query that it is given as text.
    ELSE provolatile = 'v' OR provolatile = 's' AND proretset AND prolang = (SELECT oid FROM pg_language WHERE lanname = 'c')
END
UNION ALL
SELECT format('this app does not read %s, which %s', oid::regclass,
              CASE relkind WHEN 'f' THEN 'is a foreign table' ELSE 'only administrators may see' END)
FROM pg_class JOIN relations USING (oid)
WHERE relkind = 'f' OR relnamespace = 'pg_catalog'::regnamespace AND NOT has_table_privilege('public', oid, 'SELECT')
LIMIT 1
