-- Finding the columns and the key of a watched table.

-- The columns of the primary key, or else of a unique constraint on NOT NULL columns. The condition
-- `name equal_operator value::type` uses their index under any search path. Outside pg_catalog any
-- role may have added an operator that matches a domain better, so both operands are cast. A domain
-- is read as its base type, since existing keys need not satisfy its constraints.
CREATE FUNCTION annotate_catalog.get_key_columns(source oid)
  RETURNS TABLE (n bigint, name name, type text, equal_operator text, greater_operator text)
  LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN QUERY
  WITH key_index AS (
    SELECT i.indkey::int2[], i.indclass::oid[], i.indnkeyatts
    FROM pg_constraint c JOIN pg_index i ON i.indexrelid = c.conindid
    WHERE c.conrelid = source AND c.contype IN ('p', 'u') AND i.indisvalid AND NOT i.indisexclusion
      AND NOT EXISTS (SELECT FROM pg_attribute a
                      WHERE a.attrelid = source AND a.attnum = ANY (c.conkey) AND NOT a.attnotnull)
    ORDER BY c.contype, c.oid LIMIT 1
  )
  SELECT k.n, a.attname, concat(b.name, o.exact), concat(b.conversion, o.exact, ' ', o.names[1]),
    concat(b.conversion, o.exact, ' ', o.names[2])
  FROM key_index, unnest(indkey, indclass) WITH ORDINALITY AS k(attnum, class, n)
  JOIN pg_attribute a ON a.attrelid = source AND a.attnum = k.attnum
  CROSS JOIN LATERAL (
    SELECT qualified, CASE WHEN t.oid <> a.atttypid THEN '::' || qualified END
    FROM annotate_catalog.get_base_type(a.atttypid) base JOIN pg_type t ON t.oid = base,
      format('%s.%I', t.typnamespace::regnamespace, t.typname) qualified) AS b(name, conversion)
  CROSS JOIN LATERAL (
    SELECT array_agg(format('OPERATOR(%s.%s)', p.oprnamespace::regnamespace, p.oprname)
                     ORDER BY m.amopstrategy),
      min(format('::%s.%I', operand.typnamespace::regnamespace, operand.typname))
        FILTER (WHERE p.oprnamespace <> 'pg_catalog'::regnamespace AND operand.typtype <> 'p')
    FROM pg_opclass c
    JOIN pg_amop m ON m.amopfamily = c.opcfamily AND m.amopstrategy IN (3, 5)
      AND m.amoplefttype = c.opcintype AND m.amoprighttype = c.opcintype
    JOIN pg_operator p ON p.oid = m.amopopr
    JOIN pg_type operand ON operand.oid = c.opcintype
    WHERE c.oid = k.class) AS o(names, exact)
  WHERE k.n <= indnkeyatts ORDER BY k.n;
END $$;
COMMENT ON FUNCTION annotate_catalog.get_key_columns
  IS 'the key columns of a table, with their operators';

-- The fragments refer to the watched table as t. In `matches`, c.key is a key as text[].
CREATE TYPE annotate_catalog.layout AS (
  relation text, image name, tags name, keys name[], key_shape text, matches text,
  words name  -- NULL: no words column.
);
COMMENT ON TYPE annotate_catalog.layout
  IS 'the columns of a watched table, and SQL fragments for it';

-- Returns NULL when the table or its trigger is missing, as after a partial restore.
CREATE FUNCTION annotate_catalog.get_layout(watch_row annotate_catalog.watch)
  RETURNS annotate_catalog.layout
  LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  layout annotate_catalog.layout;
BEGIN
  SELECT format('%s %s.%I t', CASE c.relkind WHEN 'r' THEN 'ONLY' END, c.relnamespace::regnamespace,
                c.relname), image.attname, tags.attname, words.attname
  INTO layout.relation, layout.image, layout.tags, layout.words
  FROM pg_trigger g JOIN pg_class c ON c.oid = g.tgrelid
  JOIN pg_attribute image ON image.attrelid = c.oid AND image.attnum = g.tgattr[0]
  JOIN pg_attribute tags ON tags.attrelid = c.oid AND tags.attnum = g.tgattr[1]
  LEFT JOIN pg_attribute words ON words.attrelid = c.oid AND words.attnum = g.tgattr[2]
  WHERE g.tgrelid = watch_row.source::oid
    AND g.tgname = annotate_catalog.get_trigger_name(watch_row.id, 'columns')
    -- The table's owner can replace that trigger, and the library relies on these types.
    AND (SELECT typoutput FROM pg_type WHERE oid = image.atttypid) = 'byteaout'::regproc
    AND (SELECT typoutput FROM pg_type WHERE oid = tags.atttypid)
      = (SELECT typoutput FROM pg_type WHERE oid = '@extschema@.labelvec'::regtype);
  IF NOT FOUND THEN
    RETURN NULL;
  END IF;
  SELECT array_agg(k.name ORDER BY k.n),
    string_agg(format('t.%I %s c.key[%s]::%s', k.name, k.equal_operator, k.n, k.type),
               ' AND ' ORDER BY k.n),
    string_agg(a.attnum || ':' || a.atttypid, ',' ORDER BY k.n)
  INTO layout.keys, layout.matches, layout.key_shape
  FROM annotate_catalog.get_key_columns(watch_row.source::oid) k
  JOIN pg_attribute a ON a.attrelid = watch_row.source::oid AND a.attname = k.name;
  RETURN layout;
END $$;
COMMENT ON FUNCTION annotate_catalog.get_layout IS 'the current columns and key of a watch';

CREATE FUNCTION annotate_catalog.find_watch(source oid, tags_column text)
  RETURNS annotate_catalog.watch LANGUAGE sql STABLE
  RETURN (SELECT w FROM annotate_catalog.watch w
          WHERE w.source::oid = find_watch.source
            AND (annotate_catalog.get_layout(w)).tags = tags_column ORDER BY w.id LIMIT 1);
COMMENT ON FUNCTION annotate_catalog.find_watch IS 'the watch that fills a column';

CREATE FUNCTION annotate_catalog.is_watched(caller oid, source oid, tags_column text)
  RETURNS boolean LANGUAGE sql STABLE
  RETURN EXISTS (
    SELECT FROM annotate_catalog.watch w
    WHERE (w.source::oid = is_watched.source
           OR w.source::oid IN (SELECT pg_partition_ancestors(is_watched.source)::oid))
      AND (annotate_catalog.get_layout(w)).tags = tags_column);
COMMENT ON FUNCTION annotate_catalog.is_watched IS 'whether a watch fills a column';
