-- The library functions and system catalog lookups that the other files in watch/ share.

CREATE FUNCTION annotate.watch_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION annotate.watch_trigger IS 'labels or queues the rows of a watched table';

CREATE FUNCTION annotate.key_text(anyelement) RETURNS text
  AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION annotate.key_text
  IS 'a key value as text, independent of the session''s settings';

-- `argument` is the $1 of `query`.
CREATE FUNCTION annotate_catalog.run_as_owner(source oid, query text, argument jsonb)
  RETURNS SETOF record AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION annotate_catalog.run_as_owner
  IS 'runs a query as the owner of a table, security-restricted';

-- As run_as_owner(), but fails once pg_annotate.watch_timeout has passed since `started`.
CREATE FUNCTION annotate_catalog.run_with_timeout(
  source oid, query text, argument anyelement, started timestamptz
) RETURNS SETOF record AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION annotate_catalog.run_with_timeout
  IS 'runs a query of a worker as the owner of a table';

CREATE FUNCTION annotate_catalog.wake_worker() RETURNS void AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION annotate_catalog.wake_worker IS 'wakes the worker of this database at commit';

CREATE FUNCTION annotate_catalog.get_table_owner(source oid) RETURNS oid LANGUAGE sql STABLE
  RETURN (SELECT relowner FROM pg_class WHERE oid = source);
COMMENT ON FUNCTION annotate_catalog.get_table_owner IS 'the owner of a table';

-- Triggers fire in name order. The prefix ~ sorts ours last, so they see other triggers' changes.
CREATE FUNCTION annotate_catalog.get_trigger_name(watch_id text, kind text) RETURNS name
  LANGUAGE sql IMMUTABLE RETURN '~pg_annotate_' || split_part(watch_id, '.', 1) || '_' || kind;
COMMENT ON FUNCTION annotate_catalog.get_trigger_name IS 'the name of a trigger of a watch';

CREATE FUNCTION annotate_catalog.count_triggers(source oid, watch_id text) RETURNS bigint
  LANGUAGE sql STABLE
  RETURN (SELECT count(*) FROM pg_trigger
          WHERE tgrelid = source AND tgfoid = 'annotate.watch_trigger'::regproc
            AND starts_with(tgname, annotate_catalog.get_trigger_name(watch_id, '')));
COMMENT ON FUNCTION annotate_catalog.count_triggers
  IS 'the number of triggers that a watch has on a table';

CREATE FUNCTION annotate_catalog.make_watch_id(tag text) RETURNS text LANGUAGE sql
  RETURN tag || '.' || left(replace(gen_random_uuid()::text, '-', ''), 12);
COMMENT ON FUNCTION annotate_catalog.make_watch_id
  IS 'a new id for a watch whose triggers have this tag';

-- `relation` is the watched table or one of its partitions.
CREATE FUNCTION annotate_catalog.find_watch_id(caller oid, tag text, relation oid) RETURNS text
  LANGUAGE sql STABLE
  RETURN (SELECT min(w.id) FROM annotate_catalog.watch w
          WHERE split_part(w.id, '.', 1) = tag AND (w.source::oid = relation
            OR w.source::oid IN (SELECT pg_partition_ancestors(relation)::oid)));
COMMENT ON FUNCTION annotate_catalog.find_watch_id IS 'the watch of the triggers with this tag';

-- Unlike pg_partition_tree(), it takes no locks.
CREATE FUNCTION annotate_catalog.list_partitions(source oid)
  RETURNS TABLE (id oid, attached_by xid) LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN QUERY
  WITH RECURSIVE tree(partition, xmin) AS (
    SELECT i.inhrelid, i.xmin FROM pg_inherits i WHERE i.inhparent = source
    UNION ALL
    SELECT i.inhrelid, i.xmin FROM pg_inherits i JOIN tree ON i.inhparent = tree.partition)
  SELECT * FROM tree WHERE (SELECT relkind FROM pg_class WHERE oid = source) = 'p';
END $$;
COMMENT ON FUNCTION annotate_catalog.list_partitions
  IS 'the partitions of a table, without locking them';

CREATE FUNCTION annotate_catalog.get_base_type(type oid) RETURNS oid LANGUAGE plpgsql STABLE AS $$
DECLARE
  base oid := (SELECT typbasetype FROM pg_type WHERE oid = type);
BEGIN
  RETURN CASE WHEN base <> 0 THEN annotate_catalog.get_base_type(base) ELSE type END;
END $$;
COMMENT ON FUNCTION annotate_catalog.get_base_type IS 'the type under any domains';

CREATE FUNCTION annotate_catalog.get_model_name(watch_row annotate_catalog.watch) RETURNS text
  LANGUAGE sql IMMUTABLE
  RETURN coalesce((watch_row).model || '@' || (watch_row).version::text, 'imagenet');
COMMENT ON FUNCTION annotate_catalog.get_model_name IS 'the model of a watch, as name@version';

CREATE FUNCTION annotate_catalog.get_extension_schema() RETURNS regnamespace LANGUAGE sql STABLE
  RETURN (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'pg_annotate');
COMMENT ON FUNCTION annotate_catalog.get_extension_schema IS 'the schema of labelvec';

CREATE FUNCTION annotate_catalog.check_owns_table(caller oid, source oid) RETURNS void
  LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF pg_has_role(caller, annotate_catalog.get_table_owner(source), 'USAGE') IS NOT TRUE THEN
    RAISE insufficient_privilege
      USING MESSAGE = format('must be owner of table %s', source::regclass);
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.check_owns_table IS 'raises unless the caller owns a table';
