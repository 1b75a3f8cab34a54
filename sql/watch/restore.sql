-- How watches react to the restore of a dump and to logical replication.

-- The second argument of the `columns` trigger holds the arguments of annotate.watch(), so that a
-- schema-only dump contains them.
CREATE FUNCTION annotate_catalog.read_definition(arguments bytea) RETURNS jsonb
  LANGUAGE sql STABLE
  RETURN nullif(convert_from(rtrim(substr(arguments, position('\x00'::bytea IN arguments) + 1),
                                   '\x00'::bytea), getdatabaseencoding()), '')::jsonb;
COMMENT ON FUNCTION annotate_catalog.read_definition IS 'the definition of a watch in its trigger';

-- Creates a watch for each complete set of triggers on the table that has none. Version 0 means the
-- current version of a model that does not exist yet.
CREATE FUNCTION annotate_catalog.create_watches_from_triggers(source oid)
  RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  trigger_row record;
  definition jsonb;
  watch_row annotate_catalog.watch;
BEGIN
  FOR trigger_row IN SELECT split_part(tgname, '_', 3) AS tag, tgargs FROM pg_trigger
    WHERE tgrelid = source AND tgname ~ '^~pg_annotate_[0-9a-f]{12}_columns$'
  LOOP
    CONTINUE WHEN annotate_catalog.count_triggers(source, trigger_row.tag) < 3
      OR annotate_catalog.find_watch_id(NULL, trigger_row.tag, source) IS NOT NULL;
    -- Triggers from before 0.4.0 do not name their model.
    definition := coalesce(annotate_catalog.read_definition(trigger_row.tgargs),
      '{"model": "", "is_trained": true}');
    PERFORM annotate_catalog.check_options(coalesce(definition -> 'options', '{}'));
    watch_row := jsonb_populate_record(NULL::annotate_catalog.watch,
      '{"top_k": 0, "follow": false, "store_features": false, "paused": false,
        "relabelling": false, "relabels": 0, "retries": 0}'
      || coalesce(definition -> 'options', '{}'));
    watch_row.id := annotate_catalog.make_watch_id(trigger_row.tag);
    watch_row.source := source;
    watch_row.creator := annotate_catalog.get_table_owner(source);
    watch_row.model := definition ->> 'model';
    watch_row.version := CASE WHEN (definition -> 'is_trained')::boolean THEN 0 END;
    watch_row.mode := CASE WHEN EXISTS (
      SELECT FROM pg_trigger WHERE tgrelid = source AND tgtype & 4 <> 0  -- INSERT
        AND tgname = annotate_catalog.get_trigger_name(trigger_row.tag, 'before')
    ) THEN 'sync' ELSE 'async' END;
    INSERT INTO annotate_catalog.watch SELECT watch_row.*;
  END LOOP;
END $$;
COMMENT ON FUNCTION annotate_catalog.create_watches_from_triggers
  IS 'creates watches for restored triggers';

-- Data may be restored after the schema. The watch that was created from the triggers then takes
-- the dumped row's state, and keeps its id, which sessions have cached.
CREATE FUNCTION annotate_catalog.merge_restored_watch() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  NEW.creator := coalesce(NEW.creator::oid, annotate_catalog.get_table_owner(NEW.source::oid));
  UPDATE annotate_catalog.watch w
  SET (model, version, top_k, max_rate, follow, store_features, paused, relabelling, creator) =
    (NEW.model, NEW.version, NEW.top_k, NEW.max_rate, NEW.follow, NEW.store_features, NEW.paused,
     NEW.relabelling, NEW.creator)
  WHERE w.source::oid = nullif(NEW.source::oid, 0)
    AND split_part(w.id, '.', 1) = split_part(NEW.id, '.', 1);
  IF NOT FOUND THEN
    RETURN NEW;
  END IF;
  PERFORM annotate_catalog.restart_scan(
    annotate_catalog.find_watch_id(NULL, split_part(NEW.id, '.', 1), NEW.source::oid));
  RETURN NULL;
END $$;
COMMENT ON FUNCTION annotate_catalog.merge_restored_watch
  IS 'merges a restored watch into the one created from its triggers';

-- A publication FOR ALL TABLES includes the tables of watches, but each server keeps its own.
CREATE FUNCTION annotate_catalog.skip_replicated_change() RETURNS trigger
  AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION annotate_catalog.skip_replicated_change
  IS 'discards replicated changes to the records of watches';
