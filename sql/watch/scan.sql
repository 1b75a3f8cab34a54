-- The scan reads a table in key order, one page at a time, and queues the rows that need work.

CREATE FUNCTION annotate_catalog.get_last_scan(watch_id text) RETURNS annotate_catalog.scan
  LANGUAGE plpgsql STABLE SET enable_sort = off SET jit = off AS $$
#variable_conflict use_variable
BEGIN
  RETURN (
    SELECT s FROM annotate_catalog.scan s WHERE s.watch = watch_id ORDER BY s.step DESC LIMIT 1);
END $$;
COMMENT ON FUNCTION annotate_catalog.get_last_scan IS 'the latest step of a scan';

-- Changes when a partition is attached (no trigger has seen its rows), detached, dropped or
-- truncated. The result starts with the greatest OID that it covers: hashing again with that
-- `max_oid` shows whether partitions were only added.
CREATE FUNCTION annotate_catalog.hash_partitions(source oid, max_oid oid DEFAULT NULL) RETURNS text
  LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN (
    SELECT concat(coalesce(max(p.id), 0), ':', encode(sha256(string_agg(
      concat_ws(':', p.id, p.attached_by, (SELECT relfilenode FROM pg_class WHERE oid = p.id)),
      ',' ORDER BY p.id)::bytea), 'hex'))
    FROM annotate_catalog.list_partitions(source) p WHERE (p.id <= max_oid) IS NOT FALSE);
END $$;
COMMENT ON FUNCTION annotate_catalog.hash_partitions
  IS 'a digest that changes with the partitions of a table';

-- Changes whenever the text or order of the keys may have changed: ALTER COLUMN TYPE replaces the
-- constraint, and enum values can be renamed.
CREATE FUNCTION annotate_catalog.get_key_version(source oid, layout annotate_catalog.layout)
  RETURNS text LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN (
    WITH RECURSIVE key AS (
      SELECT attnum, atttypid FROM pg_attribute
      WHERE attrelid = source AND attname = ANY (layout.keys)
    ), type(id) AS (
      SELECT atttypid FROM key
      UNION
      SELECT part FROM type JOIN pg_type t ON t.oid = type.id,
        unnest(ARRAY[t.typbasetype, t.typelem]
               || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid)) part)
    SELECT encode(sha256(convert_to(concat(
      ARRAY(SELECT oid FROM pg_constraint WHERE conrelid = source AND contype IN ('p', 'u')
              AND conkey <@ ARRAY(SELECT attnum FROM key) ORDER BY oid),
      ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = ANY (ARRAY(SELECT id FROM type))
            ORDER BY oid)), getdatabaseencoding())), 'hex'));
END $$;
COMMENT ON FUNCTION annotate_catalog.get_key_version
  IS 'a digest of the key''s constraints and enum values';

CREATE FUNCTION annotate_catalog.has_same_keys(
  source oid, layout annotate_catalog.layout, scan_state annotate_catalog.scan
) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN coalesce(scan_state.key_shape = layout.key_shape
    AND scan_state.key_version = annotate_catalog.get_key_version(source, layout), false);
END $$;
COMMENT ON FUNCTION annotate_catalog.has_same_keys
  IS 'whether the key is unchanged since the scan began';

CREATE FUNCTION annotate_catalog.is_scanned(
  watch_row annotate_catalog.watch, layout annotate_catalog.layout
) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
  scan_state annotate_catalog.scan := annotate_catalog.get_last_scan(watch_row.id);
BEGIN
  -- In sync mode, watch() itself has labelled a table without a key.
  RETURN (layout.keys IS NULL AND watch_row.mode = 'sync') OR coalesce(
    scan_state.finished AND scan_state.swept_to IS NULL
      AND annotate_catalog.has_same_keys(watch_row.source::oid, layout, scan_state)
      AND scan_state.partitions = annotate_catalog.hash_partitions(watch_row.source::oid), false);
END $$;
COMMENT ON FUNCTION annotate_catalog.is_scanned IS 'whether the scan has covered the whole table';

CREATE FUNCTION annotate_catalog.delete_row_records(watch_id text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
  DELETE FROM annotate_catalog.queue q WHERE q.watch = watch_id;
  DELETE FROM annotate_catalog.failure f WHERE f.watch = watch_id;
  DELETE FROM annotate_catalog.feature f WHERE f.watch = watch_id;
END;
COMMENT ON FUNCTION annotate_catalog.delete_row_records
  IS 'deletes the queue entries, failures and features of a watch';

CREATE FUNCTION annotate_catalog.restart_scan(watch_id text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
  UPDATE annotate_catalog.scan s SET after = NULL, seen = 0, finished = false, requeues = true
  WHERE s.watch = watch_id;
  DELETE FROM annotate_catalog.tally t WHERE t.watch = watch_id;
  SELECT annotate_catalog.wake_worker();
END;
COMMENT ON FUNCTION annotate_catalog.restart_scan IS 'starts a scan from the first key again';

-- The query returns the keys that follow the one in its $1, and whether each row has an image and
-- tags. A composite key needs one index range for each column rather than a row comparison, since
-- the columns' operators may be in different schemas.
CREATE FUNCTION annotate_catalog.build_scan_query(
  source oid, layout annotate_catalog.layout, from_start boolean, row_limit integer
) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
  columns text;
  aliases text;
  key_texts text;
  ranges text[];
  prefix text := '';
  key_column record;
BEGIN
  FOR key_column IN SELECT *, format('(SELECT key[%s]::%s FROM c)', n, type) AS bound
    FROM annotate_catalog.get_key_columns(source)
  LOOP
    columns := concat_ws(', ', columns, format('t.%I', key_column.name));
    aliases := concat_ws(', ', aliases, 'k' || key_column.n);
    key_texts := concat_ws(', ', key_texts, format('annotate.key_text(k%s)', key_column.n));
    ranges := format('%s t.%I %s %s', prefix, key_column.name, key_column.greater_operator,
      key_column.bound) || ranges;
    prefix := format('%s t.%I %s %s AND', prefix, key_column.name, key_column.equal_operator,
      key_column.bound);
  END LOOP;
  RETURN format(
    'WITH c AS (SELECT * FROM pg_catalog.jsonb_to_record($1) AS c(key pg_catalog.text[]))
     SELECT ARRAY[%1$s], has_image, has_tags FROM (%2$s) AS page(has_image, has_tags, %3$s)
     ORDER BY %3$s LIMIT %4$s',
    key_texts,
    (SELECT string_agg(format(
       '(SELECT t.%I IS NOT NULL, t.%I IS NOT NULL, %s FROM %s WHERE %s ORDER BY %3$s LIMIT %6$s)',
       layout.image, layout.tags, columns, layout.relation, range, row_limit), ' UNION ALL ')
     FROM unnest(CASE WHEN from_start THEN '{true}' ELSE ranges END) AS range),
    aliases, row_limit);
END $$;
COMMENT ON FUNCTION annotate_catalog.build_scan_query IS 'the query for the next keys of a scan';

-- A pass restarts when the key changes. When only partitions change, the pass finishes first, so
-- that a relabel keeps its progress, and another pass follows.
CREATE FUNCTION annotate_catalog.resume_scan(
  watch_row annotate_catalog.watch, layout annotate_catalog.layout,
  OUT scan_state annotate_catalog.scan
) LANGUAGE plpgsql AS $$
DECLARE
  source CONSTANT oid := watch_row.source::oid;
  has_same_keys boolean;
  has_lost_rows boolean;
BEGIN
  scan_state := annotate_catalog.get_last_scan(watch_row.id);
  has_same_keys := annotate_catalog.has_same_keys(source, layout, scan_state);
  IF has_same_keys AND (
    NOT scan_state.finished OR scan_state.partitions = annotate_catalog.hash_partitions(source)
  ) THEN
    RETURN;
  ELSIF scan_state.key_shape <> layout.key_shape THEN
    PERFORM annotate_catalog.delete_row_records(watch_row.id);
  ELSIF scan_state.step IS NOT NULL AND NOT has_same_keys THEN
    -- The pass finds these rows under their new keys.
    DELETE FROM annotate_catalog.queue WHERE ctid = ANY (ARRAY(
      SELECT q.ctid FROM annotate_catalog.queue q WHERE q.watch = watch_row.id AND NOT q.replace
      FOR UPDATE SKIP LOCKED));
  END IF;
  has_lost_rows := CASE WHEN NOT has_same_keys THEN scan_state.step IS NOT NULL
    ELSE scan_state.partitions
      <> annotate_catalog.hash_partitions(source, split_part(scan_state.partitions, ':', 1)::oid)
    END;
  -- A worker removes the failure of a row that was deleted or whose image has changed.
  INSERT INTO annotate_catalog.queue (watch, lane, key, replace)
  SELECT watch_row.id, 1, f.key, false FROM annotate_catalog.failure f
  WHERE has_lost_rows AND f.watch = watch_row.id;
  scan_state := ROW(watch_row.id, coalesce(scan_state.step, 0), layout.key_shape,
    annotate_catalog.hash_partitions(source), NULL, 0, false,
    annotate_catalog.get_key_version(source, layout), NOT has_same_keys,
    CASE WHEN has_lost_rows AND watch_row.store_features THEN '' ELSE scan_state.swept_to END);
END $$;
COMMENT ON FUNCTION annotate_catalog.resume_scan IS 'the state of a scan for its next step';

-- The caller holds the lock on the watch's row.
CREATE FUNCTION annotate_catalog.run_scan_step(
  watch_row annotate_catalog.watch, layout annotate_catalog.layout
) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
  step_size CONSTANT integer := 2000;  -- More than a batch, so that the scan stays ahead.
  scan_state annotate_catalog.scan := annotate_catalog.resume_scan(watch_row, layout);
  page_row_count integer;
BEGIN
  IF scan_state.finished THEN
    scan_state.swept_to := annotate_catalog.sweep_features(watch_row.id, scan_state.swept_to);
  ELSE
    WITH page AS (
      SELECT * FROM ROWS FROM (annotate_catalog.run_with_timeout(
        watch_row.source::oid,
        annotate_catalog.build_scan_query(
          watch_row.source::oid, layout, scan_state.after IS NULL, step_size),
        jsonb_build_object('key', scan_state.after), clock_timestamp())
        AS (key text[], has_image boolean, has_tags boolean))
      WITH ORDINALITY
    ), queued AS (
      INSERT INTO annotate_catalog.queue (watch, lane, key, replace)
      SELECT watch_row.id, 1, p.key, false FROM page p
      WHERE p.has_image AND CASE
        WHEN watch_row.relabelling AND scan_state.requeues THEN true
        WHEN p.has_tags THEN watch_row.store_features
          AND NOT annotate_catalog.has_features(watch_row.id, p.key)
        ELSE (SELECT true FROM annotate_catalog.failure f
              WHERE f.key = p.key AND f.watch = watch_row.id LIMIT 1) IS NULL END
      ORDER BY p.ordinality
    )
    SELECT (SELECT count(*) FROM page), (SELECT key FROM page ORDER BY ordinality DESC LIMIT 1)
    INTO page_row_count, scan_state.after;
    scan_state.seen := scan_state.seen + page_row_count;
    scan_state.finished := page_row_count < step_size;
  END IF;
  DELETE FROM annotate_catalog.scan WHERE watch = watch_row.id AND step = scan_state.step;
  scan_state.step := scan_state.step + 1;
  INSERT INTO annotate_catalog.scan SELECT scan_state.*;
END $$;
COMMENT ON FUNCTION annotate_catalog.run_scan_step
  IS 'scans the next page of keys, and queues the rows that need work';
