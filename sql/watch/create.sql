-- annotate.watch(): creates or changes a watch and its triggers.

CREATE FUNCTION annotate_catalog.check_options(options jsonb) RETURNS void
  LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
  hint CONSTANT text := 'The options are top_k (1 or more), max_rate (rows a second, above 0), '
    'existing ("keep" or "replace"), words_column (a column''s name), '
    'follow and store_features (true or false).';
  invalid_option record;
BEGIN
  IF jsonb_typeof(options) <> 'object' THEN
    RAISE invalid_parameter_value USING MESSAGE = 'options must be a JSON object', HINT = hint;
  END IF;
  FOR invalid_option IN SELECT * FROM jsonb_each(options) WHERE NOT CASE
    WHEN key = 'top_k' THEN value::text ~ '^[1-9][0-9]{0,8}$'
    WHEN key = 'max_rate' THEN value > '0' AND value <= '1e9'
    WHEN key = 'existing' THEN value IN ('"keep"', '"replace"')
    WHEN key = 'words_column' THEN jsonb_typeof(value) = 'string'
    WHEN key IN ('follow', 'store_features') THEN jsonb_typeof(value) = 'boolean'
    ELSE false END
  LOOP
    RAISE invalid_parameter_value
      USING MESSAGE = format('invalid option "%s": %s', invalid_option.key, invalid_option.value),
      HINT = hint;
  END LOOP;
END $$;
COMMENT ON FUNCTION annotate_catalog.check_options
  IS 'raises unless the options of a watch are valid';

CREATE FUNCTION annotate_catalog.check_watchable(
  source oid, image_column text, tags_column text, mode text, options jsonb
) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
  relation pg_class := (SELECT r FROM pg_class r WHERE r.oid = source);
  generated_column name := (
    SELECT min(attname::text) FROM pg_attribute
    WHERE attrelid = source AND attname::text IN (image_column, options ->> 'words_column')
      AND attgenerated <> '');
BEGIN
  IF mode NOT IN ('async', 'sync') THEN
    RAISE invalid_parameter_value USING MESSAGE = format('invalid mode "%s"', mode),
      HINT = 'Use ''async'' or ''sync''.';
  ELSIF relation.relkind NOT IN ('r', 'p') OR relation.relpersistence = 't'
     OR EXISTS (SELECT FROM pg_partition_tree(source) p JOIN pg_class r ON r.oid = p.relid
                WHERE r.relkind = 'f') THEN
    RAISE wrong_object_type USING MESSAGE = format('cannot watch %s', source::regclass),
      HINT = 'Only permanent tables of this database can be watched. '
        'Watch a foreign table on its own server.';
  ELSIF relation.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = source) THEN
    RAISE WARNING 'tables that inherit from % are not watched', source::regclass
      USING HINT = 'Watch each of them too.';
  END IF;
  IF (mode = 'async' OR options ? 'max_rate' OR options @> '{"follow": true}'
      OR options @> '{"store_features": true}')
     AND NOT EXISTS (SELECT FROM annotate_catalog.get_key_columns(source)) THEN
    RAISE object_not_in_prerequisite_state
      USING MESSAGE = format('%s has no key', source::regclass),
      HINT = 'Add a primary key, or use mode => ''sync'' '
        'without follow, max_rate and store_features.';
  ELSIF generated_column IS NOT NULL THEN
    RAISE feature_not_supported
      USING MESSAGE = format('column "%s" is generated', generated_column),
      HINT = 'Triggers cannot see such a column. Store its values in a plain one.';
  ELSIF EXISTS (SELECT FROM pg_attribute WHERE attrelid = source AND attname = tags_column
                  AND (atthasdef OR (attnotnull AND mode = 'async'))) THEN
    RAISE object_not_in_prerequisite_state
      USING MESSAGE = format('column "%s" has a default or is NOT NULL', tags_column),
      HINT = 'Drop those: NULL marks the rows that wait for tags.';
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.check_watchable
  IS 'raises unless a table can be watched in this way';

CREATE FUNCTION annotate_catalog.check_has_no_tags(source oid, tags_column text) RETURNS void
  LANGUAGE plpgsql AS $$
BEGIN
  PERFORM FROM annotate_catalog.run_as_owner(source,
    format('SELECT true FROM %s WHERE %I IS NOT NULL LIMIT 1', source::regclass, tags_column), '{}')
    AS (has_tags boolean);
  IF FOUND THEN
    RAISE object_not_in_prerequisite_state
      USING MESSAGE = format('column "%s" of %s already has values', tags_column, source::regclass),
      HINT = 'Pass options => ''{"existing": "keep"}'' or "replace". '
        'Keep people''s labels in a column of their own.';
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.check_has_no_tags IS 'raises if a column has values';

CREATE FUNCTION annotate_catalog.drop_triggers(watch_row annotate_catalog.watch) RETURNS void
  LANGUAGE plpgsql AS $$
DECLARE
  trigger_name name;
BEGIN
  FOR trigger_name IN SELECT tgname FROM pg_trigger
    WHERE tgrelid = watch_row.source::oid
      AND starts_with(tgname, annotate_catalog.get_trigger_name(watch_row.id, ''))
  LOOP
    PERFORM annotate_catalog.execute_locally(
      format('DROP TRIGGER %I ON %s', trigger_name, watch_row.source::oid::regclass));
  END LOOP;
END $$;
COMMENT ON FUNCTION annotate_catalog.drop_triggers IS 'drops the triggers of a watch';

-- Derived from the column's name, so that the schema dumps of different databases can be compared.
CREATE FUNCTION annotate_catalog.choose_trigger_tag(source oid, tags_column text, OUT tag text)
  LANGUAGE plpgsql STABLE AS $$
BEGIN
  LOOP  -- A renamed column may still use the first candidate.
    tag := left(
      encode(sha256(convert_to(concat(tag, tags_column), getdatabaseencoding())), 'hex'), 12);
    EXIT WHEN NOT EXISTS (
      SELECT
      FROM (SELECT source UNION SELECT id FROM annotate_catalog.list_partitions(source)) AS p(id)
      WHERE annotate_catalog.count_triggers(p.id, tag) > 0);
  END LOOP;
END $$;
COMMENT ON FUNCTION annotate_catalog.choose_trigger_tag
  IS 'the tag in the names of the triggers of a new watch';

-- ENABLE ALWAYS makes the triggers fire for rows that arrive by logical replication too.
CREATE FUNCTION annotate_catalog.create_triggers(
  watch_row annotate_catalog.watch, image_column text, tags_column text, words_column text
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  spec record;
  definition jsonb := jsonb_build_object(
    'model', watch_row.model, 'is_trained', watch_row.version IS NOT NULL,
    'options', annotate_catalog.get_options(watch_row) - 'words_column');
BEGIN
  FOR spec IN VALUES
    ('before',
     CASE watch_row.mode WHEN 'sync' THEN 'BEFORE INSERT OR UPDATE' ELSE 'BEFORE UPDATE' END,
     'ROW'),
    ('after', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW'),
    ('columns', format('AFTER UPDATE OF %I, %I%s OR TRUNCATE', image_column, tags_column,
                       ', ' || quote_ident(words_column)), 'STATEMENT')
  LOOP
    -- On a distributed table only the columns are recorded. Each shard has a watch of its own.
    CONTINUE WHEN spec.column1 <> 'columns'
      AND annotate_catalog.is_distributed(watch_row.source::oid);
    PERFORM annotate_catalog.execute_locally(format(
      'CREATE OR REPLACE TRIGGER %1$I %2$s ON %3$s FOR EACH %4$s
         EXECUTE FUNCTION annotate.watch_trigger(%5$L%6$s);
       ALTER TABLE %3$s ENABLE ALWAYS TRIGGER %1$I',
      annotate_catalog.get_trigger_name(watch_row.id, spec.column1), spec.column2,
      watch_row.source::oid::regclass, spec.column3, split_part(watch_row.id, '.', 1),
      CASE spec.column1 WHEN 'columns' THEN format(', %L', definition) END));
  END LOOP;
END $$;
COMMENT ON FUNCTION annotate_catalog.create_triggers IS 'creates the triggers of a watch';

-- Labels the rows without tags, or all rows if `replace` is true.
CREATE FUNCTION annotate_catalog.label_rows(watch_row annotate_catalog.watch, replace boolean)
  RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  layout annotate_catalog.layout := annotate_catalog.get_layout(watch_row);
  words_sql text;
BEGIN
  IF annotate_catalog.is_distributed(watch_row.source::oid) THEN
    UPDATE annotate_catalog.watch SET relabels = relabels + 1 WHERE id = watch_row.id AND replace;
    PERFORM annotate_catalog.wake_worker();
    RETURN;
  ELSIF watch_row.mode = 'sync' THEN
    -- Waits for writers that still label with the earlier version.
    EXECUTE format('LOCK TABLE %s IN SHARE MODE', watch_row.source::oid::regclass);
  END IF;
  IF layout.keys IS NOT NULL OR watch_row.mode = 'async' THEN
    UPDATE annotate_catalog.watch SET relabelling = true WHERE id = watch_row.id AND replace;
    PERFORM annotate_catalog.restart_scan(watch_row.id);
  ELSIF layout.tags IS NOT NULL THEN
    SELECT format(CASE y.typcategory WHEN 'A' THEN 't.%I' ELSE 'ARRAY[t.%I]' END, a.attname)
    INTO words_sql FROM pg_attribute a JOIN pg_type y ON y.oid = a.atttypid
    WHERE a.attrelid = watch_row.source::oid AND a.attname = layout.words;
    -- A worker cannot look up a row without a key. annotate_image() caches its last result.
    PERFORM FROM annotate_catalog.run_as_owner(watch_row.source::oid, format(
      'UPDATE %1$s SET %2$I = %3$s WHERE CASE WHEN %4$L OR t.%2$I IS NULL
         THEN %3$s::pg_catalog.text OPERATOR(pg_catalog.<>) coalesce(t.%2$I::pg_catalog.text,
           '''') END
       RETURNING true',
      layout.relation, layout.tags,
      format('%s.annotate_image(t.%I::pg_catalog.bytea, %L::pg_catalog.text, %L::integer,
                                ''null''::pg_catalog.text, %s::pg_catalog.text[])',
             annotate_catalog.get_extension_schema(), layout.image,
             annotate_catalog.get_model_name(watch_row), nullif(watch_row.top_k, 0),
             coalesce(words_sql, 'NULL')),
      replace), '{}') AS (written boolean);
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.label_rows
  IS 'labels the rows of a watched table, or schedules that';

CREATE FUNCTION annotate_catalog.watch(
  caller oid, source oid, image_column text, tags_column text, model text, mode text, options jsonb
) RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
  found_version annotate_catalog.model_version :=
    annotate_catalog.find_version(annotate_catalog.get_table_owner(source), model);
  old_watch annotate_catalog.watch;
  watch_row annotate_catalog.watch;
  old_words name;
  user_triggers text;
BEGIN
  options := CASE jsonb_typeof(options) WHEN 'object' THEN jsonb_strip_nulls(options)
                  ELSE coalesce(options, '{}') END;
  PERFORM annotate_catalog.check_options(options);
  PERFORM annotate_catalog.check_watchable(source, image_column, tags_column, mode, options);
  old_watch := annotate_catalog.find_watch(source, tags_column);
  IF old_watch.id IS NULL AND EXISTS (
    SELECT FROM (SELECT source UNION SELECT relid FROM pg_partition_tree(source)) AS p(id)
    WHERE annotate_catalog.is_watched(caller, p.id, tags_column)
  ) THEN
    RAISE duplicate_object
      USING MESSAGE = format('column "%s" of %s is already watched', tags_column, source::regclass),
      HINT = 'See annotate.progress for the parent or partition that has the watch.';
  END IF;
  -- Before the lock, since it may read the whole table. A value written meanwhile is kept.
  IF coalesce(old_watch.mode, 'off') = 'off' AND NOT options ? 'existing' THEN
    PERFORM annotate_catalog.check_has_no_tags(source, tags_column);
  END IF;
  -- Same lock order as a worker: watch, then table. Another session may have just created it.
  PERFORM annotate_catalog.lock_watch(old_watch.id, true);
  EXECUTE format('LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE', source::regclass);
  old_watch := annotate_catalog.find_watch(source, tags_column);
  IF annotate_catalog.needs_version_change(old_watch) THEN
    old_watch := annotate_catalog.move_to_target_version(old_watch);
  END IF;
  old_words := (annotate_catalog.get_layout(old_watch)).words;

  watch_row := ROW(
    coalesce(old_watch.id, annotate_catalog.make_watch_id(
      annotate_catalog.choose_trigger_tag(source, tags_column))),
    source, coalesce(found_version.name, split_part(model, '@', 1)), found_version.version, mode,
    coalesce((options -> 'top_k')::integer, 0), (options -> 'max_rate')::float8,
    coalesce((options -> 'follow')::boolean, false),
    coalesce((options -> 'store_features')::boolean, false),
    coalesce(old_watch.paused, false), coalesce(old_watch.relabelling, false),
    coalesce(old_watch.relabels, 0), coalesce(old_watch.retries, 0),
    annotate_catalog.get_table_owner(source));
  IF old_watch.model = model AND old_watch.version IS DISTINCT FROM 0 AND NOT watch_row.follow
     AND options ->> 'existing' IS DISTINCT FROM 'replace' THEN
    watch_row.version := old_watch.version;
  END IF;
  IF old_watch.id IS NULL THEN
    -- A watch that was restored without its triggers would be mistaken for this one.
    PERFORM annotate_catalog.delete_watch_records(x.id) FROM annotate_catalog.watch x
    WHERE x.source::oid = source AND split_part(x.id, '.', 1) = split_part(watch_row.id, '.', 1);
    INSERT INTO annotate_catalog.watch SELECT watch_row.*;
  END IF;
  UPDATE annotate_catalog.watch x
  SET (model, version, mode, top_k, max_rate, follow, store_features, creator) =
    (watch_row.model, watch_row.version, watch_row.mode, watch_row.top_k, watch_row.max_rate,
      watch_row.follow, watch_row.store_features, watch_row.creator)
  WHERE x.id = watch_row.id;
  DELETE FROM annotate_catalog.feature f
  WHERE old_watch.store_features AND NOT watch_row.store_features AND f.watch = watch_row.id;
  PERFORM annotate_catalog.create_triggers(watch_row, image_column, tags_column,
                                           options ->> 'words_column');
  PERFORM annotate_catalog.label_rows(watch_row, CASE
    WHEN options ? 'existing' THEN options ->> 'existing' = 'replace'
    -- The column is empty, so a shard that missed writes while it moved may be relabelled.
    WHEN old_watch.id IS NULL THEN annotate_catalog.is_distributed(source)
    ELSE watch_row.follow AND (annotate_catalog.get_model_name(old_watch), old_words)
      IS DISTINCT FROM (annotate_catalog.get_model_name(watch_row), options ->> 'words_column')
    END);
  IF (annotate_catalog.get_model_name(old_watch), old_watch.top_k, old_words) IS DISTINCT FROM
     (annotate_catalog.get_model_name(watch_row), watch_row.top_k, options ->> 'words_column')
     AND old_watch.id IS NOT NULL AND NOT watch_row.follow AND NOT options ? 'existing' THEN
    RAISE NOTICE 'rows of % that have tags keep them', source::regclass
      USING HINT = 'annotate.relabel() replaces them.';
  END IF;

  SELECT string_agg(DISTINCT quote_ident(g.tgname), ', ') INTO user_triggers FROM pg_trigger g
  WHERE (g.tgrelid = source OR g.tgrelid IN (SELECT relid FROM pg_partition_tree(source)))
    AND NOT g.tgisinternal AND g.tgfoid <> 'annotate.watch_trigger'::regproc AND g.tgtype & 16 <> 0
    AND (cardinality(g.tgattr::int2[]) = 0 OR EXISTS (
      SELECT FROM pg_attribute a
      WHERE a.attrelid = g.tgrelid AND a.attname = tags_column AND a.attnum = ANY (g.tgattr)));
  IF user_triggers IS NOT NULL THEN
    RAISE NOTICE 'writing tags to % will fire its triggers %', source::regclass, user_triggers
      USING HINT = 'They can detect such a write with '
        'current_setting(''pg_annotate.labelling'', true) = ''on''.';
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.watch IS 'creates or changes a watch';

CREATE FUNCTION annotate.watch(
  source regclass, image_column name DEFAULT NULL, tags_column name DEFAULT NULL,
  model text DEFAULT 'default', mode text DEFAULT 'async', options jsonb DEFAULT '{}'
) RETURNS void AS 'MODULE_PATHNAME', 'watch_table' LANGUAGE C;
COMMENT ON FUNCTION annotate.watch IS 'keeps a column filled with the labels of each image';
