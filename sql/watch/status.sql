-- The state and the failed rows of watches, and annotate.wait().

CREATE FUNCTION annotate_catalog.is_idle(watch_row annotate_catalog.watch) RETURNS boolean
  LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF annotate_catalog.needs_version_change(watch_row) THEN
    RETURN false;
  ELSIF NOT annotate_catalog.is_distributed(watch_row.source::oid) THEN
    RETURN annotate_catalog.is_scanned(watch_row, annotate_catalog.get_layout(watch_row))
      AND NOT annotate_catalog.has_queued_rows(watch_row.id);
  ELSIF NOT annotate_catalog.are_shards_synchronized(watch_row) THEN
    RETURN false;
  END IF;
  RETURN (SELECT bool_and(idle IS NOT DISTINCT FROM 'true')
    FROM annotate_catalog.call_shards(watch_row, 'idle') idle);
END $$;
COMMENT ON FUNCTION annotate_catalog.is_idle IS 'whether a watch has no work left';

CREATE FUNCTION annotate_catalog.is_drained(caller oid, source oid, has_no_timeout boolean)
  RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
  watch_row annotate_catalog.watch;
BEGIN
  IF has_any_column_privilege(caller, source, 'SELECT, INSERT, UPDATE') IS NOT TRUE THEN
    RAISE insufficient_privilege
      USING MESSAGE = format('permission denied for table %s', source::regclass);
  END IF;
  FOR watch_row IN SELECT * FROM annotate_catalog.list_table_watches(source) LOOP
    CONTINUE WHEN annotate_catalog.is_idle(watch_row);
    IF pg_current_xact_id_if_assigned() IS NOT NULL AND EXISTS (
      SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND mode <> 'AccessShareLock'
        AND (relation IN (source, 'annotate_catalog.watch'::regclass,
                          'annotate_catalog.pending_version'::regclass)
             OR relation IN (SELECT id FROM annotate_catalog.list_partitions(source)))
    ) THEN
      RAISE active_sql_transaction
        USING MESSAGE = format('cannot wait for %s in a transaction that has changed it',
          source::regclass),
        HINT = 'Commit first: workers cannot see uncommitted work.';
    ELSIF has_no_timeout AND (
      watch_row.paused OR (annotate_catalog.resolve_target_version(watch_row)).version = 0
      OR ((annotate_catalog.get_layout(watch_row)).keys IS NULL AND watch_row.mode = 'async')
    ) THEN
      RAISE object_not_in_prerequisite_state
        USING MESSAGE = format('the watch on %s is paused, or has lost its key, triggers or model',
          source::regclass),
        HINT = 'See annotate.progress, or pass a timeout.';
    END IF;
    RETURN false;
  END LOOP;
  RETURN true;
END $$;
COMMENT ON FUNCTION annotate_catalog.is_drained IS 'whether annotate.wait may return';

CREATE FUNCTION annotate.wait(source regclass, timeout interval DEFAULT NULL) RETURNS boolean
  AS 'MODULE_PATHNAME', 'wait_for_watch' LANGUAGE C;
COMMENT ON FUNCTION annotate.wait IS 'waits until a watched table has no work left';

CREATE TYPE annotate.watch_state AS (
  source regclass, image_column name, tags_column name, model text, mode text, options jsonb,
  phase text, done bigint, waiting bigint, failed bigint, rate float8, error text
);
COMMENT ON TYPE annotate.watch_state IS 'a row of annotate.watches';

CREATE FUNCTION annotate_catalog.get_options(watch_row annotate_catalog.watch) RETURNS jsonb
  LANGUAGE sql STABLE
  RETURN jsonb_strip_nulls(jsonb_build_object(
    'top_k', nullif((watch_row).top_k, 0), 'max_rate', (watch_row).max_rate,
    'follow', (watch_row).follow, 'store_features', (watch_row).store_features,
    'words_column', (annotate_catalog.get_layout(watch_row)).words));
COMMENT ON FUNCTION annotate_catalog.get_options IS 'the options of a watch';

-- Uses the table's statistics.
CREATE FUNCTION annotate_catalog.estimate_row_count(source oid) RETURNS float8 LANGUAGE sql STABLE
  RETURN (
    SELECT sum(greatest(c.reltuples, pg_stat_get_live_tuples(c.oid))) FROM pg_class c
    WHERE c.relkind = 'r'
      AND c.oid = ANY (source || ARRAY(SELECT id FROM annotate_catalog.list_partitions(source))));
COMMENT ON FUNCTION annotate_catalog.estimate_row_count
  IS 'the estimated number of rows of a table';

CREATE FUNCTION annotate_catalog.get_state(watch_row annotate_catalog.watch)
  RETURNS annotate.watch_state LANGUAGE plpgsql STABLE AS $$
DECLARE
  layout annotate_catalog.layout := annotate_catalog.get_layout(watch_row);
  target annotate_catalog.watch := annotate_catalog.resolve_target_version(watch_row);
  state annotate.watch_state := ROW(watch_row.source::oid, layout.image, layout.tags,
    CASE target.version WHEN 0 THEN watch_row.model
      ELSE annotate_catalog.get_model_name(target) END,
    watch_row.mode, annotate_catalog.get_options(watch_row), NULL, 0, 0, 0, NULL, NULL);
  scan_state annotate_catalog.scan := annotate_catalog.get_last_scan(watch_row.id);
BEGIN
  state.error := coalesce(annotate_catalog.describe_missing_model(target),
    (SELECT message FROM annotate_catalog.fault WHERE watch = watch_row.id));
  IF annotate_catalog.is_distributed(state.source) THEN
    SELECT coalesce(sum(x.done), 0), coalesce(sum(x.waiting), 0), coalesce(sum(x.failed), 0),
      sum(x.rate), coalesce(state.error, min(x.error))
    INTO state.done, state.waiting, state.failed, state.rate, state.error
    FROM annotate_catalog.call_shards(watch_row, 'state') response,
      jsonb_populate_record(NULL::annotate.watch_state, response) x;
  ELSE
    state.done := coalesce((annotate_catalog.get_last_tally(watch_row.id)).done, 0);
    state.waiting := (SELECT count(*) FROM annotate_catalog.queue WHERE watch = watch_row.id);
    state.failed := (SELECT count(*) FROM annotate_catalog.failure WHERE watch = watch_row.id);
    SELECT sum(batch) / nullif(extract(epoch FROM clock_timestamp() - min(began)), 0)
    INTO state.rate FROM annotate_catalog.tally
    WHERE watch = watch_row.id AND began > clock_timestamp() - interval '1 minute';
    IF scan_state.finished IS NOT TRUE AND layout.keys IS NOT NULL THEN
      state.waiting := state.waiting + greatest(
        0, annotate_catalog.estimate_row_count(state.source) - coalesce(scan_state.seen, 0));
    END IF;
  END IF;
  state.phase := CASE
    WHEN watch_row.paused THEN 'paused'
    WHEN state.error IS NOT NULL THEN 'stalled'
    WHEN annotate_catalog.is_idle(watch_row) THEN 'idle'
    WHEN watch_row.relabelling OR annotate_catalog.has_pending_version(watch_row.id)
      THEN 'relabelling'
    ELSE 'labelling' END;
  RETURN state;
END $$;
COMMENT ON FUNCTION annotate_catalog.get_state IS 'the progress of a watch';

CREATE FUNCTION annotate_catalog.list_owned_watches(caller oid) RETURNS SETOF annotate_catalog.watch
  LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT * FROM annotate_catalog.watch w
  WHERE pg_has_role(caller, annotate_catalog.get_table_owner(w.source::oid), 'USAGE')
    AND w.mode <> 'off' AND (annotate_catalog.get_layout(w)).tags IS NOT NULL;
END;
COMMENT ON FUNCTION annotate_catalog.list_owned_watches
  IS 'the watches on the tables of the caller';

CREATE FUNCTION annotate_catalog.watches(caller oid) RETURNS SETOF annotate.watch_state
  LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN QUERY SELECT s.* FROM annotate_catalog.list_owned_watches(caller) w,
    annotate_catalog.get_state(w) s;
END $$;
COMMENT ON FUNCTION annotate_catalog.watches IS 'implements annotate.watches';

CREATE FUNCTION annotate.watches() RETURNS SETOF annotate.watch_state
  AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C STABLE;
COMMENT ON FUNCTION annotate.watches IS 'the watches on your tables';

-- A monitoring role also sees the phases and counts of other roles' watches. It sees neither the
-- error, which could quote a row, nor the model name, which may be private.
CREATE FUNCTION annotate_catalog.monitored_watches(caller oid) RETURNS SETOF annotate.watch_state
  LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN QUERY SELECT * FROM annotate_catalog.watches(caller);
  IF pg_has_role(caller, 'pg_read_all_stats', 'USAGE') THEN
    RETURN QUERY SELECT s.source, s.image_column, s.tags_column, NULL, s.mode, NULL::jsonb, s.phase,
      s.done, s.waiting, s.failed, s.rate, NULL
    FROM annotate_catalog.list_owned_watches(
           (SELECT nspowner FROM pg_namespace WHERE nspname = 'annotate_catalog')) w,
      annotate_catalog.get_state(w) s
    WHERE NOT pg_has_role(caller, annotate_catalog.get_table_owner(w.source::oid), 'USAGE');
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.monitored_watches IS 'implements annotate.monitored_watches';

CREATE FUNCTION annotate.monitored_watches() RETURNS SETOF annotate.watch_state
  AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C STABLE;
COMMENT ON FUNCTION annotate.monitored_watches IS 'the watches behind annotate.progress';

CREATE TYPE annotate.failed_row AS (
  source regclass, tags_column name, key text, cause text, sqlstate text, attempts integer,
  failed_at timestamptz
);
COMMENT ON TYPE annotate.failed_row IS 'a row of annotate.failures';

CREATE FUNCTION annotate_catalog.list_failures(watch_row annotate_catalog.watch)
  RETURNS SETOF annotate.failed_row LANGUAGE plpgsql STABLE AS $$
DECLARE
  tags name := (annotate_catalog.get_layout(watch_row)).tags;
BEGIN
  RETURN QUERY SELECT watch_row.source::oid::regclass, tags,
    CASE cardinality(f.key) WHEN 1 THEN f.key[1] ELSE f.key::text END,
    f.cause, f.sqlstate, f.attempts, f.failed_at
  FROM annotate_catalog.failure f WHERE f.watch = watch_row.id;
  IF annotate_catalog.is_distributed(watch_row.source::oid) THEN
    RETURN QUERY SELECT f.* FROM annotate_catalog.call_shards(watch_row, 'failures') response,
      jsonb_populate_recordset(ROW(watch_row.source::oid, tags, NULL, NULL, NULL, NULL,
        NULL)::annotate.failed_row, response) f;
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.list_failures IS 'the failed rows of a watch';

CREATE FUNCTION annotate_catalog.failed_rows(caller oid) RETURNS SETOF annotate.failed_row
  LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN QUERY SELECT f.* FROM annotate_catalog.list_owned_watches(caller) w,
    annotate_catalog.list_failures(w) f;
END $$;
COMMENT ON FUNCTION annotate_catalog.failed_rows IS 'implements annotate.failed_rows';

CREATE FUNCTION annotate.failed_rows() RETURNS SETOF annotate.failed_row
  AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C STABLE;
COMMENT ON FUNCTION annotate.failed_rows IS 'the rows of annotate.failures';

CREATE VIEW annotate.failures AS SELECT * FROM annotate.failed_rows();
COMMENT ON VIEW annotate.failures IS 'the rows of your watched tables that could not be labelled';
COMMENT ON TYPE annotate.failures IS 'row type';
GRANT SELECT ON annotate.failures TO PUBLIC;
