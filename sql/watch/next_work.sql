-- For each of annotate.active_watches(), a local or remote worker calls next_work() in one
-- transaction, and then claim_work(), the engine and finish_work() in another.

-- Under an old snapshot, finished entries stay in the queue's index, and a search from the start
-- would read them all. So a worker keeps the head offset of each lane. Entries are ordered by
-- transaction ID, so only the `running` transactions can still add one before a head.
CREATE TYPE annotate_catalog.queue_offset AS (xid xid8, serial bigint);
COMMENT ON TYPE annotate_catalog.queue_offset IS 'an offset in one lane of the queue';

CREATE TYPE annotate_catalog.queue_position AS (
  heads annotate_catalog.queue_offset[], running xid8[]
);
COMMENT ON TYPE annotate_catalog.queue_position
  IS 'the offsets at which a worker starts to search the lanes';

-- STABLE, so that all of its queries use the snapshot that it records.
CREATE FUNCTION annotate_catalog.advance_position(
  watch_id text, old_position annotate_catalog.queue_position,
  OUT new_position annotate_catalog.queue_position, OUT has_rows boolean, OUT is_scan_ahead boolean
) LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_sort = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
  head annotate_catalog.queue_offset;
  first_entry annotate_catalog.queue_offset;
BEGIN
  has_rows := false;
  FOR lane IN 0..1 LOOP
    head := coalesce(old_position.heads[lane + 1], '(0,0)');
    SELECT q.xid, q.serial INTO first_entry FROM annotate_catalog.queue q
    WHERE q.watch = watch_id AND q.lane = lane AND q.xid = ANY (old_position.running)
      AND q.xid < head.xid
    ORDER BY q.xid, q.serial LIMIT 1;
    IF NOT FOUND THEN
      SELECT q.xid, q.serial INTO first_entry FROM annotate_catalog.queue q
      WHERE q.watch = watch_id AND q.lane = lane AND (q.xid, q.serial) >= (head.xid, head.serial)
      ORDER BY q.xid, q.serial LIMIT 1;
    END IF;
    has_rows := has_rows OR FOUND;
    head := CASE WHEN FOUND THEN first_entry
      ELSE ROW(pg_snapshot_xmax(pg_current_snapshot()), 0)::annotate_catalog.queue_offset END;
    new_position.heads := new_position.heads || head;
  END LOOP;
  new_position.running := ARRAY(SELECT pg_snapshot_xip(pg_current_snapshot()))
    || array_remove(ARRAY[pg_current_xact_id_if_assigned()], NULL);
  -- Batches that other workers hold are among these entries.
  is_scan_ahead := has_rows AND coalesce(4000 < (
    SELECT q.serial - head.serial FROM annotate_catalog.queue q
    WHERE q.watch = watch_id AND q.lane = 1 AND (q.xid, q.serial) >= (head.xid, head.serial)
    ORDER BY q.xid DESC, q.serial DESC LIMIT 1), false);
END $$;
COMMENT ON FUNCTION annotate_catalog.advance_position
  IS 'moves the position of a worker past finished entries';

-- Includes paused watches: otherwise each write to their tables would start a worker that exits
-- immediately.
CREATE FUNCTION annotate_catalog.active_watches(caller oid) RETURNS SETOF text
  LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN QUERY SELECT w.id COLLATE "default" FROM annotate_catalog.watch w
  WHERE pg_has_role(caller, annotate_catalog.get_table_owner(w.source::oid), 'USAGE');
END $$;
COMMENT ON FUNCTION annotate_catalog.active_watches IS 'implements annotate.active_watches';

CREATE FUNCTION annotate.active_watches() RETURNS SETOF text
  AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C;
COMMENT ON FUNCTION annotate.active_watches IS 'for workers: the watches to serve';

-- Returns NULL if the watch does not exist.
CREATE FUNCTION annotate_catalog.get_owned_watch(caller oid, watch_id text)
  RETURNS annotate_catalog.watch LANGUAGE plpgsql STABLE AS $$
DECLARE
  watch_row annotate_catalog.watch;
BEGIN
  SELECT * INTO watch_row FROM annotate_catalog.watch WHERE id = watch_id;
  IF FOUND THEN
    PERFORM annotate_catalog.check_owns_table(caller, watch_row.source::oid);
  END IF;
  RETURN watch_row;
END $$;
COMMENT ON FUNCTION annotate_catalog.get_owned_watch IS 'a watch, whose table the caller must own';

-- Every write to the records of a watch happens under this lock.
CREATE FUNCTION annotate_catalog.lock_watch(watch_id text, wait boolean)
  RETURNS annotate_catalog.watch LANGUAGE plpgsql AS $$
DECLARE
  watch_row annotate_catalog.watch;
BEGIN
  IF wait THEN
    SELECT * INTO watch_row FROM annotate_catalog.watch WHERE id = $1 FOR NO KEY UPDATE;
  ELSE
    SELECT * INTO watch_row FROM annotate_catalog.watch WHERE id = $1 FOR NO KEY UPDATE SKIP LOCKED;
  END IF;
  RETURN watch_row;
END $$;
COMMENT ON FUNCTION annotate_catalog.lock_watch IS 'locks the catalog row of a watch';

CREATE TYPE annotate.work_plan AS (
  "position" text, has_rows boolean, is_scanning boolean, model text, model_hash text,
  top_k integer, store_features boolean
);
COMMENT ON TYPE annotate.work_plan IS 'the result of annotate.next_work';

CREATE FUNCTION annotate_catalog.clean_up_watch(
  watch_row annotate_catalog.watch, layout annotate_catalog.layout
) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
BEGIN
  DELETE FROM annotate_catalog.fault f WHERE f.watch = watch_row.id;
  DELETE FROM annotate_catalog.superseded_tags s
  WHERE s.superseded_at < now() - interval '7 days' AND s.watch = watch_row.id;
  IF watch_row.relabelling THEN
    watch_row := annotate_catalog.lock_watch(watch_row.id, true);
    UPDATE annotate_catalog.watch SET relabelling = false
    WHERE id = watch_row.id AND annotate_catalog.is_scanned(watch_row, layout)
      AND NOT annotate_catalog.has_queued_rows(watch_row.id);
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.clean_up_watch
  IS 'deletes the expired records of an idle watch';

-- Advances the worker's position and the table's scan. lock_timeout is below the default
-- deadlock_timeout, so in a deadlock the worker fails and the user's transaction does not.
CREATE FUNCTION annotate_catalog.next_work(caller oid, watch_id text, "position" text)
  RETURNS SETOF annotate.work_plan LANGUAGE plpgsql SET lock_timeout = '500ms' AS $$
DECLARE
  watch_row annotate_catalog.watch := annotate_catalog.get_owned_watch(caller, watch_id);
  layout annotate_catalog.layout := annotate_catalog.get_layout(watch_row);
  queue_state record := annotate_catalog.advance_position(watch_id,
    coalesce(nullif("position", ''), '(,)')::annotate_catalog.queue_position);
  is_scanning boolean;
BEGIN
  IF layout.tags IS NOT NULL AND annotate_catalog.needs_version_change(watch_row) THEN
    watch_row := annotate_catalog.move_to_target_version(watch_row);
  END IF;
  IF layout.tags IS NOT NULL AND annotate_catalog.is_distributed(watch_row.source::oid) THEN
    PERFORM annotate_catalog.synchronize_shards(watch_row);
    RETURN;
  ELSIF layout.tags IS NULL OR watch_row.id IS NULL OR watch_row.paused
    OR watch_row.version = 0 THEN
    RETURN;
  ELSIF layout.keys IS NULL AND watch_row.mode = 'async' THEN
    PERFORM annotate_catalog.report_fault(caller, watch_id, 'the table has no key');
    RETURN;
  END IF;

  is_scanning := NOT annotate_catalog.is_scanned(watch_row, layout);
  IF is_scanning AND (NOT queue_state.is_scan_ahead OR NOT annotate_catalog.has_same_keys(
    watch_row.source::oid, layout, annotate_catalog.get_last_scan(watch_id))
  ) THEN
    watch_row := annotate_catalog.lock_watch(watch_id, false);
    IF watch_row.id IS NULL THEN
      watch_row := annotate_catalog.get_owned_watch(caller, watch_id);
      queue_state.has_rows := true;  -- The lock's holder may add work, so keep polling.
    ELSIF NOT annotate_catalog.is_scanned(watch_row, layout) THEN
      PERFORM annotate_catalog.run_scan_step(watch_row, layout);
    END IF;
  ELSIF NOT is_scanning AND NOT queue_state.has_rows THEN
    PERFORM annotate_catalog.clean_up_watch(watch_row, layout);
  END IF;
  RETURN NEXT ROW(queue_state.new_position::text, queue_state.has_rows, is_scanning,
    annotate_catalog.get_model_name(watch_row),
    CASE WHEN queue_state.has_rows THEN annotate_catalog.model_hash(
      annotate_catalog.get_model_user(watch_row), annotate_catalog.get_model_name(watch_row)) END,
    watch_row.top_k, watch_row.store_features)::annotate.work_plan;
END $$;
COMMENT ON FUNCTION annotate_catalog.next_work IS 'implements annotate.next_work';

CREATE FUNCTION annotate.next_work(watch text, "position" text) RETURNS SETOF annotate.work_plan
  AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C STRICT;
COMMENT ON FUNCTION annotate.next_work
  IS 'for workers: whether a watch has work, and with which model';

CREATE FUNCTION annotate_catalog.has_queued_rows(watch_id text) RETURNS boolean
  LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off AS $$
BEGIN
  -- Searches backward, since the live entries are the newest.
  RETURN (SELECT true FROM annotate_catalog.queue q WHERE q.watch = watch_id
          ORDER BY q.lane DESC, q.xid DESC, q.serial DESC LIMIT 1) IS NOT NULL;
END $$;
COMMENT ON FUNCTION annotate_catalog.has_queued_rows IS 'whether a watch has queued rows';

CREATE FUNCTION annotate_catalog.report_fault(caller oid, watch_id text, message text) RETURNS void
  LANGUAGE sql SET lock_timeout = '500ms'
BEGIN ATOMIC
  INSERT INTO annotate_catalog.fault AS f
  SELECT id, message FROM annotate_catalog.get_owned_watch(caller, watch_id) WHERE id IS NOT NULL
  ON CONFLICT (watch) DO UPDATE SET message = excluded.message WHERE f.message <> excluded.message;
END;
COMMENT ON FUNCTION annotate_catalog.report_fault IS 'implements annotate.report_fault';

CREATE FUNCTION annotate.report_fault(watch text, message text) RETURNS void
  AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C STRICT;
COMMENT ON FUNCTION annotate.report_fault IS 'for workers: records why a watch is stalled';

-- COMMIT PREPARED and the move of a shard can bring work without waking a worker.
CREATE FUNCTION annotate_catalog.needs_polling() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  RETURN EXISTS (SELECT FROM annotate_catalog.watch
    WHERE annotate_catalog.is_distributed(source::oid))
    OR EXISTS (SELECT FROM pg_prepared_xacts WHERE database = current_database()) AND EXISTS (
      SELECT FROM pg_locks WHERE pid IS NULL
        AND relation IN ('annotate_catalog.queue'::regclass, 'annotate_catalog.watch'::regclass,
                         'annotate_catalog.pending_version'::regclass));
END $$;
COMMENT ON FUNCTION annotate_catalog.needs_polling
  IS 'whether work can come without a commit to wake a worker';
