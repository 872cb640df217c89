-- Describes the database and its sequences. It reads only catalogs, so no migration's lock holds it up.
WITH RECURSIVE
-- The numeric types and the domains over them. A domain passes its precision on to its columns.
numeric_type (type, base, modifier) AS (
  SELECT oid, oid, -1 FROM pg_type WHERE oid IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype, 'numeric'::regtype)
  UNION ALL
  SELECT t.oid, n.base, greatest(t.typtypmod, n.modifier) FROM pg_type t JOIN numeric_type n ON t.typbasetype = n.type
),
-- A default such as nextval('s') * 100 + 7 is not plain: what its column holds are not the sequence's values.
column_default (sequence, relation, attnum, expression, plain) AS (
  SELECT d.refobjid, a.adrelid, a.adnum::int, pg_get_expr(a.adbin, 0),
    pg_get_expr(a.adbin, 0) ~ $re$^\(*nextval\('([^']|'')*'::regclass\)(\)::[^()]+(\([0-9,]+\))?)*$$re$
  FROM pg_depend d
  JOIN pg_attrdef a ON a.oid = d.objid
  JOIN pg_sequence s ON s.seqrelid = d.refobjid
  WHERE d.classid = 'pg_attrdef'::regclass AND d.refclassid = 'pg_class'::regclass
),
taker (sequence, relation, attnum) AS (
  (
    -- Serial and identity columns, and those named by OWNED BY.
    SELECT objid, refobjid, refobjsubid FROM pg_depend
    WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass AND deptype IN ('a', 'i') AND refobjsubid > 0
    UNION
    SELECT sequence, relation, attnum FROM column_default
    UNION
    -- Columns of a domain whose default takes from the sequence.
    SELECT d.refobjid, c.objid, c.objsubid FROM pg_depend d
    JOIN pg_sequence s ON s.seqrelid = d.refobjid
    JOIN pg_depend c ON c.refclassid = 'pg_type'::regclass AND c.refobjid = d.objid AND c.classid = 'pg_class'::regclass
    WHERE d.classid = 'pg_type'::regclass AND d.refclassid = 'pg_class'::regclass
  )
  EXCEPT
  SELECT sequence, relation, attnum FROM column_default WHERE NOT plain
),
-- Each sequence once alone, and once with each of its columns and formulas. Grouping these rows takes
-- linear time, where a join of them might be planned as a nested loop.
part (sequence, description, formula) AS (
  SELECT seqrelid, NULL::json, NULL::json FROM pg_sequence
  UNION ALL
  SELECT k.sequence, json_build_object(
    'table', k.relation::regclass::text,
    'name', quote_ident(a.attname),
    'type', n.base::regtype::text,
    'modifier', greatest(a.atttypmod, n.modifier)), NULL
  FROM taker k
  JOIN pg_class t ON t.oid = k.relation AND t.relkind IN ('r', 'p') AND t.relpersistence <> 't'
  JOIN pg_attribute a ON a.attrelid = k.relation AND a.attnum = k.attnum
  JOIN numeric_type n ON n.type = a.atttypid
  UNION ALL
  SELECT d.sequence, NULL, json_build_object(
    'expression', d.expression,
    'type', coalesce(n.base, a.atttypid)::regtype::text,
    'modifier', greatest(a.atttypmod, n.modifier))
  FROM column_default d
  JOIN pg_class t ON t.oid = d.relation AND t.relpersistence <> 't'
  JOIN pg_attribute a ON a.attrelid = d.relation AND a.attnum = d.attnum
  LEFT JOIN numeric_type n ON n.type = a.atttypid
  WHERE NOT d.plain OR n.type IS NULL
)
SELECT json_build_object(
  'owner', {owner},
  'started', pg_postmaster_start_time()::text,
  'now', (extract(epoch FROM clock_timestamp()) * 1000)::int8,
  'readOnly', current_setting('transaction_read_only')::bool,
  'sequences', json_agg(json_build_object(
    'oid', c.oid::int8,
    'schema', n.nspname,
    'name', c.relname,
    'quoted', c.oid::regclass::text,
    'type', s.seqtypid::regtype::text,
    'start', s.seqstart,
    'min', s.seqmin,
    'max', s.seqmax,
    'increment', s.seqincrement,
    'cache', s.seqcache,
    'cycle', s.seqcycle,
    'comment', (SELECT description FROM pg_description WHERE objoid = c.oid AND classoid = 'pg_class'::regclass AND objsubid = 0),
    'mayAlter', pg_has_role(c.relowner, 'USAGE') AND has_schema_privilege(n.oid, 'USAGE'),
    'inExtension', EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'),
    'columns', p.columns,
    'formulas', p.formulas
  ) ORDER BY n.nspname, c.relname))
FROM (
  SELECT sequence,
    json_agg(description) FILTER (WHERE description IS NOT NULL) AS columns,
    json_agg(formula) FILTER (WHERE formula IS NOT NULL) AS formulas
  FROM part GROUP BY sequence
) p
JOIN pg_sequence s ON s.seqrelid = p.sequence
JOIN pg_class c ON c.oid = s.seqrelid AND c.relpersistence <> 't'
JOIN pg_namespace n ON n.oid = c.relnamespace
