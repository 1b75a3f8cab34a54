-- How watches react to changes of tables and models.

CREATE FUNCTION annotate_catalog.on_truncate(caller oid, tag text, source oid) RETURNS void
  LANGUAGE sql
BEGIN ATOMIC
  SELECT annotate_catalog.delete_row_records(w.id) FROM annotate_catalog.watch w
  WHERE split_part(w.id, '.', 1) = on_truncate.tag AND w.source::oid = on_truncate.source;
END;
COMMENT ON FUNCTION annotate_catalog.on_truncate IS 'deletes the row records of a truncated table';

CREATE FUNCTION annotate_catalog.on_drop() RETURNS event_trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  dropped record;
BEGIN
  FOR dropped IN
    SELECT w, bool_or(d.original) AS is_dropped_by_name
    FROM annotate_catalog.watch w JOIN pg_event_trigger_dropped_objects() d
      ON d.object_type = 'trigger'
        AND starts_with(d.address_names[3], annotate_catalog.get_trigger_name(w.id, ''))
    GROUP BY w.id
  LOOP
    PERFORM annotate_catalog.wake_worker();  -- A partition may have been dropped.
    -- Other tables have triggers of the same names.
    CONTINUE WHEN annotate_catalog.count_triggers((dropped.w).source::oid, (dropped.w).id)
      >= CASE WHEN annotate_catalog.is_distributed((dropped.w).source::oid) THEN 1 ELSE 3 END;
    CONTINUE WHEN NOT EXISTS (
      SELECT FROM pg_event_trigger_dropped_objects() d, pg_class c
      WHERE d.object_type = 'trigger' AND c.oid = (dropped.w).source::oid
        AND d.address_names[2] = c.relname
        AND d.address_names[1] = (SELECT nspname FROM pg_namespace WHERE oid = c.relnamespace));
    PERFORM annotate_catalog.delete_watch_records((dropped.w).id);
    -- After DROP COLUMN. A client that drops one trigger by name (pg_restore) drops the others too.
    IF NOT dropped.is_dropped_by_name THEN
      PERFORM annotate_catalog.drop_triggers(dropped.w);
    END IF;
  END LOOP;
  -- Restored without its table or its triggers.
  PERFORM annotate_catalog.delete_watch_records(w.id) FROM annotate_catalog.watch w
  WHERE annotate_catalog.get_table_owner(w.source::oid) IS NULL;
END $$;
COMMENT ON FUNCTION annotate_catalog.on_drop IS 'the function of pg_annotate_on_drop';

-- The triggers cannot be disabled: an image that changed meanwhile would keep the previous image's
-- tags, and ENABLE TRIGGER ALL would leave them disabled for replicated rows.
CREATE FUNCTION annotate_catalog.enable_triggers(source oid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  trigger_row record;
BEGIN
  LOOP
    SELECT tgrelid::regclass AS relation, tgname, tgenabled INTO trigger_row FROM pg_trigger
    WHERE tgrelid = ANY (source || ARRAY(SELECT id FROM annotate_catalog.list_partitions(source)))
      AND tgenabled <> 'A'
      AND (tgfoid = 'annotate.watch_trigger'::regproc AND starts_with(tgname, '~pg_annotate_')
           OR tgfoid = to_regproc('annotate_catalog.merge_restored_watch'))
    ORDER BY tgrelid <> source LIMIT 1;
    EXIT WHEN NOT FOUND;
    IF trigger_row.tgenabled = 'D' AND trigger_row.tgname ~ '_after$' THEN
      RAISE NOTICE 'the triggers of the watch on % stay enabled', trigger_row.relation
        USING HINT = 'annotate.pause() stops the labelling, and annotate.unwatch() removes them.';
    END IF;
    PERFORM annotate_catalog.execute_locally(
      format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', trigger_row.relation, trigger_row.tgname));
  END LOOP;
END $$;
COMMENT ON FUNCTION annotate_catalog.enable_triggers IS 'enables the triggers of watches again';

-- Restored triggers, an attached partition and a changed key all require a scan.
CREATE FUNCTION annotate_catalog.on_alter() RETURNS event_trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  source oid;
BEGIN
  FOR source IN SELECT DISTINCT coalesce(g.tgrelid, c.objid) FROM pg_event_trigger_ddl_commands() c
    LEFT JOIN pg_trigger g ON (g.tableoid, g.oid) = (c.classid, c.objid)
    WHERE c.classid = 'pg_class'::regclass OR starts_with(g.tgname, '~pg_annotate_')
  LOOP
    IF TG_TAG = 'CREATE TRIGGER'
       AND pg_has_role(session_user, annotate_catalog.get_table_owner(source), 'MEMBER') THEN
      PERFORM annotate_catalog.create_watches_from_triggers(source);
    END IF;
    PERFORM annotate_catalog.enable_triggers(source);
  END LOOP;
  IF EXISTS (SELECT FROM annotate_catalog.watch) THEN
    PERFORM annotate_catalog.wake_worker();
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.on_alter IS 'the function of pg_annotate_on_alter';

-- `default` is the default model of every role's watches, so a watch on it follows only versions
-- that a member of its table's owner makes current.
CREATE FUNCTION annotate_catalog.on_new_version(caller oid, model text) RETURNS void
  LANGUAGE plpgsql AS $$
DECLARE
  model_row annotate_catalog.model := annotate_catalog.find_model($2);
  new_version integer := nullif(model_row.current_version, 0);
  watch_row annotate_catalog.watch;
  owner oid;
  outdated_tables text[];
BEGIN
  FOR watch_row IN SELECT * FROM annotate_catalog.watch x
    WHERE x.model = model_row.name AND (annotate_catalog.get_layout(x)).tags IS NOT NULL
    ORDER BY x.id
  LOOP
    PERFORM annotate_catalog.wake_worker();
    CONTINUE WHEN (annotate_catalog.resolve_target_version(watch_row)).version
      IS NOT DISTINCT FROM new_version;
    owner := annotate_catalog.get_table_owner(watch_row.source::oid);
    -- No worker can relabel rows without a key.
    IF watch_row.follow AND annotate_catalog.can_use_model(owner, model_row)
       AND (model_row.name <> 'default' OR pg_has_role(caller, owner, 'MEMBER'))
       AND (annotate_catalog.get_layout(watch_row)).keys IS NOT NULL THEN
      INSERT INTO annotate_catalog.pending_version (watch, model, version)
      VALUES (watch_row.id, model_row.name, new_version);
    ELSE
      outdated_tables := outdated_tables || watch_row.source::oid::regclass::text;
    END IF;
  END LOOP;
  IF outdated_tables IS NOT NULL THEN
    RAISE NOTICE 'these watched tables stay on another version of model "%": %',
      model, array_to_string(outdated_tables, ', ')
      USING HINT = 'annotate.relabel() switches a table to the current version.';
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.on_new_version
  IS 'schedules the new version for following watches, and reports the others';

CREATE FUNCTION annotate_catalog.check_unwatched(model text, version integer) RETURNS void
  LANGUAGE plpgsql STABLE AS $$
DECLARE
  tables text := (
    SELECT string_agg(w.source::oid::regclass::text, ', ') FROM annotate_catalog.watch w
    WHERE w.model = $1 AND EXISTS (
      SELECT
      FROM unnest(ARRAY[w.version, (annotate_catalog.resolve_target_version(w)).version]) used
      WHERE used = coalesce($2, used))
      AND (annotate_catalog.get_layout(w)).tags IS NOT NULL);
BEGIN
  IF tables IS NOT NULL THEN
    RAISE object_in_use
      USING MESSAGE = format('model "%s" labels the watched tables %s', model, tables),
      HINT = 'Move them to another version or model, or unwatch them, first.';
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.check_unwatched IS 'raises if a watch uses a model';
