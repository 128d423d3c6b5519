SELECT format('%s(%s)', t.oid::regclass, string_agg(
           concat_ws(' ', quote_ident(c.attname), format_type(c.atttypid, NULL),
               (SELECT '(' || string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) || ')'
                FROM pg_enum WHERE enumtypid = c.atttypid),
               (SELECT 'REFERENCES ' || confrelid::regclass FROM pg_constraint
                WHERE conrelid = t.oid AND contype = 'f' AND c.attnum = ANY (conkey) LIMIT 1),
               '/* ' || col_description(t.oid, c.attnum) || ' */'),
           ', ' ORDER BY c.attnum))
       || coalesce(' /* ' || obj_description(t.oid, 'pg_class') || ' */', '')
FROM pg_class t
JOIN pg_namespace s ON s.oid = t.relnamespace
JOIN pg_attribute c ON c.attrelid = t.oid AND c.attnum > 0 AND NOT c.attisdropped
WHERE t.relkind IN ('r', 'p', 'v', 'm') AND NOT t.relispartition
  AND s.nspname !~ '^(pg_|information_schema$)'
  AND has_schema_privilege(s.oid, 'USAGE') AND has_column_privilege(t.oid, c.attnum, 'SELECT')
GROUP BY t.oid
ORDER BY 1
