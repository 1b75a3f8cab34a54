-- Relabelling, pausing, resuming, retrying and removing watches.

CREATE FUNCTION annotate_catalog.list_table_watches(source oid) RETURNS SETOF annotate_catalog.watch
  LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN QUERY SELECT * FROM annotate_catalog.watch w WHERE w.source::oid = $1 AND w.mode <> 'off'
    ORDER BY w.id;
  IF NOT FOUND THEN
    RAISE object_not_in_prerequisite_state
      USING MESSAGE = format('%s is not watched', source::regclass),
      HINT = 'Call annotate.watch() first.';
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.list_table_watches
  IS 'the watches of a table, which must have one';

CREATE FUNCTION annotate_catalog.lock_table_watches(caller oid, source oid)
  RETURNS SETOF annotate_catalog.watch LANGUAGE plpgsql AS $$
BEGIN
  PERFORM annotate_catalog.check_owns_table(caller, source);
  RETURN QUERY SELECT locked.*
  FROM annotate_catalog.list_table_watches(source) w,
    annotate_catalog.lock_watch(w.id, true) locked;
END $$;
COMMENT ON FUNCTION annotate_catalog.lock_table_watches
  IS 'locks and returns the watches of a table of the caller';

CREATE FUNCTION annotate_catalog.relabel_watch(watch_row annotate_catalog.watch) RETURNS void
  LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM annotate_catalog.pending_version p WHERE p.watch = watch_row.id;
  watch_row.version := (annotate_catalog.find_version(
    annotate_catalog.get_table_owner(watch_row.source::oid), watch_row.model)).version;
  UPDATE annotate_catalog.watch SET version = watch_row.version WHERE id = watch_row.id;
  PERFORM annotate_catalog.label_rows(watch_row, true);
END $$;
COMMENT ON FUNCTION annotate_catalog.relabel_watch
  IS 'switches a watch to the current version of its model, and relabels';

CREATE FUNCTION annotate_catalog.relabel(caller oid, source oid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM annotate_catalog.relabel_watch(w)
  FROM annotate_catalog.lock_table_watches(caller, source) w;
END $$;
COMMENT ON FUNCTION annotate_catalog.relabel IS 'implements annotate.relabel';

CREATE FUNCTION annotate.relabel(source regclass) RETURNS void
  AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C STRICT;
COMMENT ON FUNCTION annotate.relabel
  IS 'labels a watched table again with the current version of its model';

CREATE FUNCTION annotate_catalog.set_paused(caller oid, source oid, is_paused boolean) RETURNS void
  LANGUAGE plpgsql AS $$
DECLARE
  watch_ids text[] := ARRAY(SELECT id FROM annotate_catalog.lock_table_watches(caller, source));
BEGIN
  UPDATE annotate_catalog.watch SET paused = is_paused WHERE id = ANY (watch_ids);
  PERFORM annotate_catalog.wake_worker();
END $$;
COMMENT ON FUNCTION annotate_catalog.set_paused IS 'pauses or resumes the watches of a table';

CREATE FUNCTION annotate_catalog.pause(caller oid, source oid) RETURNS void
  LANGUAGE sql RETURN annotate_catalog.set_paused(caller, source, true);
COMMENT ON FUNCTION annotate_catalog.pause IS 'implements annotate.pause';

CREATE FUNCTION annotate.pause(source regclass) RETURNS void
  AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C STRICT;
COMMENT ON FUNCTION annotate.pause IS 'stops the workers of a watched table';

CREATE FUNCTION annotate_catalog.resume(caller oid, source oid) RETURNS void
  LANGUAGE sql RETURN annotate_catalog.set_paused(caller, source, false);
COMMENT ON FUNCTION annotate_catalog.resume IS 'implements annotate.resume';

CREATE FUNCTION annotate.resume(source regclass) RETURNS void
  AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C STRICT;
COMMENT ON FUNCTION annotate.resume IS 'resumes the workers of a watched table';

CREATE FUNCTION annotate_catalog.retry(caller oid, source oid) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  watch_ids text[] := ARRAY(SELECT id FROM annotate_catalog.lock_table_watches(caller, source));
BEGIN
  INSERT INTO annotate_catalog.queue (watch, lane, key, replace)
  SELECT f.watch, 0, f.key, true FROM annotate_catalog.failure f WHERE f.watch = ANY (watch_ids);
  UPDATE annotate_catalog.watch SET retries = retries + 1 WHERE id = ANY (watch_ids);
  PERFORM annotate_catalog.wake_worker();
  RETURN (SELECT count(*) FROM annotate_catalog.list_table_watches(source) w,
    annotate_catalog.list_failures(w));
END $$;
COMMENT ON FUNCTION annotate_catalog.retry IS 'implements annotate.retry';

CREATE FUNCTION annotate.retry(source regclass) RETURNS bigint
  AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C STRICT;
COMMENT ON FUNCTION annotate.retry IS 'queues the failed rows of a watched table again';

CREATE FUNCTION annotate_catalog.delete_watch_records(watch_id text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
  DELETE FROM annotate_catalog.watch WHERE id = watch_id;
  SELECT annotate_catalog.delete_row_records(watch_id);
  DELETE FROM annotate_catalog.scan s WHERE s.watch = watch_id;
  DELETE FROM annotate_catalog.tally t WHERE t.watch = watch_id;
  DELETE FROM annotate_catalog.fault f WHERE f.watch = watch_id;
  DELETE FROM annotate_catalog.superseded_tags s WHERE s.watch = watch_id;
  DELETE FROM annotate_catalog.pending_version p WHERE p.watch = watch_id;
END;
COMMENT ON FUNCTION annotate_catalog.delete_watch_records IS 'deletes a watch from the catalog';

CREATE FUNCTION annotate_catalog.remove_watch(watch_row annotate_catalog.watch)
  RETURNS void LANGUAGE sql
BEGIN ATOMIC
  SELECT annotate_catalog.delete_watch_records((watch_row).id);
  SELECT annotate_catalog.drop_triggers(watch_row);
END;
COMMENT ON FUNCTION annotate_catalog.remove_watch IS 'removes a watch and its triggers';

CREATE FUNCTION annotate_catalog.unwatch(caller oid, source oid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  watch_row annotate_catalog.watch;
BEGIN
  FOR watch_row IN SELECT * FROM annotate_catalog.lock_table_watches(caller, source) LOOP
    IF annotate_catalog.is_distributed(source) THEN
      UPDATE annotate_catalog.watch SET mode = 'off' WHERE id = watch_row.id;
      PERFORM annotate_catalog.wake_worker();
    ELSE
      PERFORM annotate_catalog.remove_watch(watch_row);
    END IF;
  END LOOP;
END $$;
COMMENT ON FUNCTION annotate_catalog.unwatch IS 'implements annotate.unwatch';

CREATE FUNCTION annotate.unwatch(source regclass) RETURNS void
  AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C STRICT;
COMMENT ON FUNCTION annotate.unwatch IS 'stops labelling a table, and keeps its tags';
