\echo Use "ALTER EXTENSION pg_annotate UPDATE" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION annotate.make_searchable(source regclass, model text DEFAULT 'default')
  RETURNS void LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
  w annotate.watch_state;
BEGIN
  -- Two calls take turns; readers and writers go on.
  EXECUTE format('LOCK TABLE %s IN SHARE UPDATE EXCLUSIVE MODE', source);
  SELECT * INTO w FROM annotate.watches() s WHERE s.source = source
  ORDER BY s.tags_column <> 'tags', s.tags_column LIMIT 1;
  IF NOT FOUND THEN
    w.tags_column := 'tags';
    IF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = source AND attname = 'tags') THEN
      EXECUTE format('ALTER TABLE %s ADD tags %s', source, pg_typeof(NULL::@extschema@.labelvec));
    END IF;
    PERFORM annotate.watch(source, tags_column => 'tags', model => model,
                           options => '{"follow": true, "store_features": true}');
  ELSIF model NOT IN ('default', w.model, regexp_replace(w.model, '@[0-9]+$', '')) THEN
    RAISE duplicate_object
      USING MESSAGE = format('%s is already watched with model "%s"', source, w.model),
      HINT = 'annotate.watch() changes a watch''s model.';
  END IF;
  IF NOT EXISTS (
    SELECT FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am m ON m.oid = c.relam
    JOIN pg_attribute a ON a.attrelid = source AND a.attnum = i.indkey[0]
    WHERE i.indrelid = source AND i.indisvalid AND i.indpred IS NULL AND m.amname = 'gist'
      AND a.attname = w.tags_column
  ) THEN
    EXECUTE format('CREATE INDEX ON %s USING gist (%I)', source, w.tags_column);
  END IF;
END $$;

CREATE OR REPLACE FUNCTION annotate_catalog.export_model(caller oid, model text) RETURNS bytea
  LANGUAGE plpgsql STABLE AS $$
DECLARE
  v annotate_catalog.model_version := annotate_catalog.find_version(caller, model);
  -- Summaries from before 0.3.0 do not say, and a restored dump can bring them at any time.
  holds_examples boolean := coalesce(
    v.summary -> 'holds_examples' <> 'false',
    v.summary ->> 'method'
      NOT IN ('autoencoder', 'logistic', 'mean_vector', 'siamese', 'svm', 'wrsvm'));
BEGIN
  PERFORM annotate_catalog.refuse_built_in(coalesce(v.name, 'imagenet'));
  -- Every role may use this name, without anybody having granted that.
  IF v.name = 'default' AND holds_examples
    AND NOT annotate_catalog.may_manage(caller, annotate_catalog.model_named(v.name))
  THEN
    RAISE insufficient_privilege USING MESSAGE = 'permission denied to export model "default"',
      DETAIL = 'It holds the features and labels of single training pictures.',
      HINT = 'Its owner can store it under another name, and grant that.';
  END IF;
  RETURN annotate_catalog.model_bytes(caller, v.sha256);
END $$;
CREATE FUNCTION annotate.preview(image bytea, max_side integer DEFAULT 512) RETURNS bytea
  AS 'MODULE_PATHNAME', 'image_preview' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 10000;


CREATE FUNCTION annotate.text_features(text text, backbone text DEFAULT NULL) RETURNS real[]
  AS 'MODULE_PATHNAME', 'text_features' LANGUAGE C STABLE PARALLEL SAFE COST 10000;

CREATE FUNCTION annotate.suspects(
  source regclass, image_column name DEFAULT NULL, labels_column name DEFAULT NULL,
  backbone text DEFAULT NULL, options jsonb DEFAULT '{}'
) RETURNS TABLE (key text, label text, problem text, score real)
  AS 'MODULE_PATHNAME', 'find_suspects' LANGUAGE C;

CREATE FUNCTION annotate.suggest(
  source regclass, count integer DEFAULT 20, model text DEFAULT 'default',
  image_column name DEFAULT NULL, labels_column name DEFAULT NULL, options jsonb DEFAULT '{}'
) RETURNS TABLE (key text, score real) AS 'MODULE_PATHNAME', 'suggest_rows' LANGUAGE C;

ALTER TYPE annotate_catalog.layout ADD ATTRIBUTE words name;
ALTER TYPE annotate_catalog.ticket ADD ATTRIBUTE words_digest bytea;
ALTER TYPE annotate.work_item ADD ATTRIBUTE words text;
DROP FUNCTION annotate_catalog.read_rows, annotate_catalog.create_triggers;

CREATE OR REPLACE FUNCTION annotate_catalog.layout_of(w annotate_catalog.watch)
  RETURNS annotate_catalog.layout LANGUAGE plpgsql STABLE AS $$
DECLARE
  l annotate_catalog.layout;
BEGIN
  SELECT format('%s %s.%I t', CASE c.relkind WHEN 'r' THEN 'ONLY' END, c.relnamespace::regnamespace,
                c.relname), image.attname, tags.attname, words.attname
  INTO l.relation, l.image, l.tags, l.words
  FROM pg_trigger g JOIN pg_class c ON c.oid = g.tgrelid
  JOIN pg_attribute image ON image.attrelid = c.oid AND image.attnum = g.tgattr[0]
  JOIN pg_attribute tags ON tags.attrelid = c.oid AND tags.attnum = g.tgattr[1]
  LEFT JOIN pg_attribute words ON words.attrelid = c.oid AND words.attnum = g.tgattr[2]
  WHERE g.tgrelid = w.source::oid AND g.tgname = annotate_catalog.trigger_name(w.id, 'columns')
    -- The table's owner can replace that trigger, and the library relies on these types.
    AND (SELECT typoutput FROM pg_type WHERE oid = image.atttypid) = 'byteaout'::regproc
    AND (SELECT typoutput FROM pg_type WHERE oid = tags.atttypid)
      = (SELECT typoutput FROM pg_type WHERE oid = '@extschema@.labelvec'::regtype);
  IF NOT FOUND THEN
    RETURN NULL;
  END IF;
  SELECT array_agg(k.name ORDER BY k.n),
    string_agg(format('t.%I %s c.key[%s]::%s', k.name, k.equal, k.n, k.type), ' AND ' ORDER BY k.n),
    string_agg(a.attnum || ':' || a.atttypid, ',' ORDER BY k.n)
  INTO l.keys, l.matches, l.key_shape
  FROM annotate_catalog.key_of(w.source::oid) k
  JOIN pg_attribute a ON a.attrelid = w.source::oid AND a.attname = k.name;
  RETURN l;
END $$;

CREATE OR REPLACE FUNCTION annotate_catalog.trigger_facts(caller oid, watch text, relation oid)
  RETURNS integer[] LANGUAGE sql STABLE
  RETURN (
    SELECT ARRAY[(w.mode = 'sync')::integer, w.store_features::integer, w.top_k] || ARRAY(
      SELECT a.attnum::integer
      FROM unnest(ARRAY[l.image, l.tags] || l.keys) WITH ORDINALITY AS c(name, n)
      JOIN pg_attribute a ON a.attrelid = trigger_facts.relation AND a.attname = c.name
        ORDER BY c.n)
    FROM annotate_catalog.watch w, annotate_catalog.layout_of(w) l
    WHERE w.id = watch AND l.tags IS NOT NULL
      AND (w.source::oid = trigger_facts.relation
           OR w.source::oid IN (SELECT pg_partition_ancestors(trigger_facts.relation)::oid)));

CREATE FUNCTION annotate_catalog.words_number(caller oid, watch text, relation oid)
  RETURNS integer LANGUAGE sql STABLE
  RETURN (SELECT a.attnum FROM annotate_catalog.watch w, annotate_catalog.layout_of(w) l
          JOIN pg_attribute a ON a.attrelid = words_number.relation AND a.attname = l.words
          WHERE w.id = watch);

CREATE FUNCTION annotate_catalog.words_digest(words text) RETURNS bytea LANGUAGE sql STABLE
  RETURN coalesce(sha256(convert_to(words, getdatabaseencoding())), '');

CREATE FUNCTION annotate_catalog.read_rows(
  source oid, l annotate_catalog.layout, tickets annotate_catalog.ticket[], locking boolean
) RETURNS TABLE (n integer, version text, image bytea, tags text, words text) LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY SELECT * FROM annotate_catalog.run_as_owner(source, format(
    'SELECT c.n, r.* FROM pg_catalog.jsonb_to_recordset($1) AS c(n integer, key pg_catalog.text[]),
     LATERAL (SELECT pg_catalog.concat(t.tableoid, t.ctid, t.xmin), t.%I::pg_catalog.bytea,
                t.%I::pg_catalog.text, %s::pg_catalog.text FROM %s WHERE %s LIMIT 1 %s) r',
    l.image, l.tags, coalesce('pg_catalog.to_json(t.' || quote_ident(l.words) || ')', 'NULL'),
    l.relation, l.matches,
      CASE WHEN locking THEN 'FOR NO KEY UPDATE SKIP LOCKED' END),
    (SELECT coalesce(jsonb_agg(jsonb_build_object('n', t.ordinality, 'key', t.key)), '[]')
     FROM unnest(tickets) WITH ORDINALITY t)
  ) AS (n integer, version text, image bytea, tags text, words text);
END $$;

CREATE FUNCTION annotate_catalog.create_triggers(
  w annotate_catalog.watch, image_column text, tags_column text, words_column text
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  t record;
BEGIN
  FOR t IN VALUES
    ('before', CASE w.mode WHEN 'sync' THEN 'BEFORE INSERT OR UPDATE' ELSE 'BEFORE UPDATE' END,
      'ROW'),
    ('after', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW'),
    ('columns', format('AFTER UPDATE OF %I, %I%s OR TRUNCATE', image_column, tags_column,
                       ', ' || quote_ident(words_column)), 'STATEMENT')
  LOOP
    -- On a distributed table only the columns are recorded. Each shard has a watch of its own.
    CONTINUE WHEN t.column1 <> 'columns' AND annotate_catalog.is_distributed(w.source::oid);
    PERFORM annotate_catalog.execute_here(format(
      'CREATE OR REPLACE TRIGGER %1$I %2$s ON %3$s FOR EACH %4$s
         EXECUTE FUNCTION annotate.watch_trigger(%5$L);
       ALTER TABLE %3$s ENABLE ALWAYS TRIGGER %1$I',
      annotate_catalog.trigger_name(w.id, t.column1), t.column2, w.source::oid::regclass, t.column3,
        w.id));
  END LOOP;
END $$;
REVOKE ALL ON FUNCTION annotate_catalog.words_number, annotate_catalog.words_digest,
  annotate_catalog.read_rows, annotate_catalog.create_triggers FROM PUBLIC;

CREATE OR REPLACE FUNCTION annotate_catalog.lock_entries(
  watch text, heads annotate_catalog.place[], count integer
) RETURNS annotate_catalog.ticket[]
  LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
  head annotate_catalog.place;
  tickets annotate_catalog.ticket[];
BEGIN
  -- A batch is of one lane, so that a new row does not wait for old ones.
  FOR lane IN 0..1 LOOP
    head := heads[lane + 1];
    tickets := ARRAY(
      SELECT ROW(e.key, lane, bool_or(e.replace), max(e.tries), array_agg(e.ctid),
                 NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)::annotate_catalog.ticket
      FROM (SELECT q.ctid, q.* FROM annotate_catalog.queue q
            WHERE q.watch = watch AND q.lane = lane AND (q.xid, q.serial) >= (head.xid, head.serial)
              AND (q.due <= now()) IS NOT FALSE
            ORDER BY q.xid, q.serial LIMIT count FOR UPDATE SKIP LOCKED) e
      GROUP BY e.key ORDER BY min(e.serial));
    EXIT WHEN tickets <> '{}';
  END LOOP;
  RETURN tickets;
END $$;

CREATE OR REPLACE FUNCTION annotate_catalog.claim_work(
  caller oid, watch text, "position" text, recipe text, max_rows integer, max_bytes bigint
) RETURNS SETOF annotate.work_item
  LANGUAGE plpgsql SET lock_timeout = '500ms' SET enable_seqscan = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
  w annotate_catalog.watch := annotate_catalog.owned_watch(caller, watch);
  l annotate_catalog.layout := annotate_catalog.layout_of(w);
  bytes_left bigint := 32 * 1024 * 1024;
  images_left integer := 64;
  tickets annotate_catalog.ticket[];
  locked integer[];
  t annotate_catalog.ticket;
  r record;
  item annotate.work_item;
BEGIN
  IF w.paused OR l.keys IS NULL OR (annotate_catalog.last_scan(watch)).key_shape <> l.key_shape THEN
    RETURN;
  END IF;
  IF w.max_rate IS NOT NULL THEN
    -- Workers take turns, and each batch earns a pause.
    max_rows := least(max_rows, greatest(1, w.max_rate / 2));
    IF (annotate_catalog.lock_watch(watch, false)).id IS NULL OR (
      SELECT extract(epoch FROM now() - began) * w.max_rate < batch
        FROM annotate_catalog.last_tally(watch)
    ) THEN
      RETURN;
    END IF;
  END IF;

  tickets := annotate_catalog.lock_entries(watch, ("position"::annotate_catalog.position).heads,
    max_rows);
  IF tickets = '{}' THEN
    RETURN;
  END IF;
  locked := annotate_catalog.still_locked(w.source::oid, l, tickets);
  FOR r IN SELECT * FROM generate_subscripts(tickets, 1) AS n
           LEFT JOIN annotate_catalog.read_rows(w.source::oid, l, tickets, false) USING (n)
             ORDER BY n LOOP
    t := tickets[r.n];
    t.version := r.version;
    t.words_digest := annotate_catalog.words_digest(r.words);
    t.replace := t.replace OR w.relabelling;
    item := NULL;
    IF r.n <> ALL (locked) AND (r.tags IS NULL OR t.replace OR w.store_features) THEN
      item.size := octet_length(r.image);
    END IF;
    IF item.size <= max_bytes THEN
      t.digest := sha256(r.image);
    END IF;
    IF NOT t.replace AND EXISTS (SELECT FROM annotate_catalog.failure f
                                 WHERE f.key = t.key AND f.watch = watch
                                   AND f.digest = t.digest || t.words_digest) THEN
      t.set_aside := 'repeated';
      item.size := NULL;
    ELSIF t.digest IS NOT NULL THEN
      item.words := r.words;
      bytes_left := bytes_left - coalesce(octet_length(r.words), 0);
      item.features := (SELECT f.features FROM annotate_catalog.feature f
                        WHERE f.key = t.key AND f.watch = watch AND f.recipe = recipe
                          AND f.digest || '' = t.digest);  -- By key: many rows may share an image.
      IF item.features IS NULL THEN
        item.image := r.image;
        bytes_left := bytes_left - item.size;
        images_left := images_left - 1;
      END IF;
    END IF;
    item.ticket := jsonb_strip_nulls(to_jsonb(t));
    RETURN NEXT item;
    EXIT WHEN bytes_left <= 0 OR images_left = 0;
  END LOOP;
END $$;

CREATE OR REPLACE FUNCTION annotate_catalog.settle(
  w annotate_catalog.watch, recipe text, tickets annotate_catalog.ticket[]
) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
  t annotate_catalog.ticket;
  earlier annotate_catalog.failure;
  last annotate_catalog.tally := annotate_catalog.last_tally(w.id);
  done integer := 0;
BEGIN
  DELETE FROM annotate_catalog.queue q
  WHERE q.ctid = ANY (ARRAY(SELECT unnest(entries) FROM unnest(tickets))) AND q.watch || '' = w.id;
  FOREACH t IN ARRAY tickets LOOP
    IF t.set_aside = 'postponed' THEN
      INSERT INTO annotate_catalog.queue (watch, lane, key, replace, tries, due)
      VALUES (w.id, t.lane, t.key, t.replace, t.tries + 1,
              clock_timestamp() + interval '50 ms' * 2 ^ least(t.tries, 6));
    END IF;
    CONTINUE WHEN t.set_aside IS NOT NULL;
    DELETE FROM annotate_catalog.failure f WHERE f.key = t.key AND f.watch = w.id RETURNING *
      INTO earlier;
    IF t.sqlstate IS NOT NULL THEN
      INSERT INTO annotate_catalog.failure
      VALUES (w.id, t.key, t.digest || t.words_digest, t.sqlstate, t.cause,
              CASE WHEN earlier.digest = t.digest || t.words_digest THEN earlier.attempts + 1
                   ELSE 1 END, clock_timestamp());
    END IF;
    -- Stored features stay only if they just gave this row's tags.
    IF w.store_features AND (t.features IS NOT NULL OR t.tags IS NULL) THEN
      DELETE FROM annotate_catalog.feature f WHERE f.key = t.key AND f.watch = w.id;
      INSERT INTO annotate_catalog.feature
      SELECT w.id, t.key, t.digest, recipe, t.features WHERE t.features IS NOT NULL;
    END IF;
    done := done + (t.tags IS NOT NULL OR t.sqlstate IS NOT NULL)::integer;
  END LOOP;

  DELETE FROM annotate_catalog.fault f WHERE f.watch = w.id;
  IF done > 0 THEN
    DELETE FROM annotate_catalog.tally y WHERE y.watch = w.id AND y.step = last.step - 32;
    INSERT INTO annotate_catalog.tally
    VALUES (w.id, coalesce(last.step, 0) + 1, now(), done, coalesce(last.done, 0) + done);
  END IF;
END $$;

CREATE OR REPLACE FUNCTION annotate_catalog.finish_work(
  caller oid, watch text, model text, top_k integer, recipe text, results text
) RETURNS void LANGUAGE plpgsql SET lock_timeout = '500ms' SET jit = off AS $$
DECLARE
  w annotate_catalog.watch := annotate_catalog.owned_watch(caller, watch);
  l annotate_catalog.layout;
  tickets annotate_catalog.ticket[] := ARRAY(
    SELECT ticket FROM jsonb_populate_recordset(NULL::annotate_catalog.ticket,
      results::jsonb) ticket);
  to_write annotate_catalog.ticket[] := '{}';
  others annotate_catalog.ticket[] := '{}';
  t annotate_catalog.ticket;
  r record;
BEGIN
  w := annotate_catalog.lock_watch(w.id, true);
  l := annotate_catalog.layout_of(w);
  IF l.keys IS NULL OR w.paused OR (annotate_catalog.model_of(w), w.top_k) <> (model, top_k) THEN
    RETURN;  -- The entries stay queued.
  END IF;
  -- A security-restricted operation cannot leave triggers for the commit. Those that the caller
  -- has left fire now, and before PostgreSQL 18 they run as whichever role is current.
  PERFORM FROM annotate_catalog.run_as_owner(w.source::oid,
    'SET CONSTRAINTS ALL IMMEDIATE; SELECT true', '{}') AS (done boolean);

  FOR r IN SELECT * FROM generate_subscripts(tickets, 1) AS n
           LEFT JOIN annotate_catalog.read_rows(w.source::oid, l, tickets, true) USING (n) LOOP
    t := tickets[r.n];
    IF r.version IS DISTINCT FROM t.version AND (sha256(r.image) = t.digest) IS NOT TRUE
       OR annotate_catalog.words_digest(r.words) <> t.words_digest THEN
      t.set_aside := 'postponed';  -- Locked, or changed since it was read.
    ELSIF num_nonnulls(t.tags, t.sqlstate, t.set_aside) = 0 AND r.image IS NOT NULL
      AND (r.tags IS NULL OR t.replace) THEN
      t.set_aside := 'postponed';  -- It was locked when it was claimed.
    END IF;
    IF t.sqlstate IS NULL AND t.set_aside IS NULL AND (r.tags IS NULL OR t.replace)
       AND t.tags::@extschema@.labelvec::text <> coalesce(r.tags, '') THEN
      to_write := to_write || t;
    ELSE
      others := others || t;
    END IF;
  END LOOP;
  PERFORM annotate_catalog.settle(w, recipe,
    others || annotate_catalog.write_tags(w.source::oid, l, to_write));
END $$;

CREATE OR REPLACE FUNCTION annotate_catalog.check_options(options jsonb) RETURNS void
  LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
  hint CONSTANT text := 'The options are top_k (1 or more), max_rate (rows a second, above 0), '
    'existing ("keep" or "replace"), words_column (a column''s name), '
    'follow and store_features (true or false).';
  bad record;
BEGIN
  IF jsonb_typeof(options) <> 'object' THEN
    RAISE invalid_parameter_value USING MESSAGE = 'options must be a JSON object', HINT = hint;
  END IF;
  FOR bad IN SELECT * FROM jsonb_each(options) WHERE NOT CASE
    WHEN key = 'top_k' THEN value::text ~ '^[1-9][0-9]{0,8}$'
    WHEN key = 'max_rate' THEN value > '0' AND value <= '1e9'
    WHEN key = 'existing' THEN value IN ('"keep"', '"replace"')
    WHEN key = 'words_column' THEN jsonb_typeof(value) = 'string'
    WHEN key IN ('follow', 'store_features') THEN jsonb_typeof(value) = 'boolean'
    ELSE false END
  LOOP
    RAISE invalid_parameter_value
      USING MESSAGE = format('invalid option "%s": %s', bad.key, bad.value), HINT = hint;
  END LOOP;
END $$;

CREATE OR REPLACE FUNCTION annotate_catalog.check_watchable(
  source oid, image_column text, tags_column text, mode text, options jsonb
) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
  c pg_class := (SELECT r FROM pg_class r WHERE r.oid = source);
  generated name := (SELECT min(attname::text) FROM pg_attribute WHERE attrelid = source
                       AND attname::text IN (image_column, options ->> 'words_column')
                       AND attgenerated <> '');
BEGIN
  IF mode NOT IN ('async', 'sync') THEN
    RAISE invalid_parameter_value USING MESSAGE = format('invalid mode "%s"', mode),
      HINT = 'Use ''async'' or ''sync''.';
  ELSIF c.relkind NOT IN ('r', 'p') OR c.relpersistence = 't'
     OR EXISTS (SELECT FROM pg_partition_tree(source) p JOIN pg_class r ON r.oid = p.relid
                WHERE r.relkind = 'f') THEN
    RAISE wrong_object_type USING MESSAGE = format('cannot watch %s', source::regclass),
      HINT = 'Only permanent tables of this database can be watched. '
        'Watch a foreign table on its own server.';
  ELSIF c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = source) THEN
    RAISE WARNING 'tables that inherit from % are not watched', source::regclass
      USING HINT = 'Watch each of them too.';
  END IF;
  IF (mode = 'async' OR options ? 'max_rate' OR options @> '{"follow": true}'
      OR options @> '{"store_features": true}')
     AND NOT EXISTS (SELECT FROM annotate_catalog.key_of(source)) THEN
    RAISE object_not_in_prerequisite_state
      USING MESSAGE = format('%s has no key', source::regclass),
      HINT = 'Add a primary key, or use mode => ''sync'' '
        'without follow, max_rate and store_features.';
  ELSIF generated IS NOT NULL THEN
    RAISE feature_not_supported USING MESSAGE = format('column "%s" is generated', generated),
      HINT = 'Triggers cannot see such a column. Store its values in a plain one.';
  ELSIF EXISTS (SELECT FROM pg_attribute WHERE attrelid = source AND attname = tags_column
                  AND (atthasdef OR (attnotnull AND mode = 'async'))) THEN
    RAISE object_not_in_prerequisite_state
      USING MESSAGE = format('column "%s" has a default or is NOT NULL', tags_column),
      HINT = 'Drop those: NULL marks the rows that wait for tags.';
  END IF;
END $$;

CREATE OR REPLACE FUNCTION annotate_catalog.fill(w annotate_catalog.watch, replace boolean) RETURNS void
  LANGUAGE plpgsql AS $$
DECLARE
  l annotate_catalog.layout := annotate_catalog.layout_of(w);
  words text;
BEGIN
  IF annotate_catalog.is_distributed(w.source::oid) THEN
    UPDATE annotate_catalog.watch SET relabels = relabels + 1 WHERE id = w.id AND replace;
    PERFORM annotate_catalog.wake_worker();
    RETURN;
  ELSIF w.mode = 'sync' THEN
    -- Waits for writers that still label with the earlier version.
    EXECUTE format('LOCK TABLE %s IN SHARE MODE', w.source::oid::regclass);
  END IF;
  IF l.keys IS NOT NULL OR w.mode = 'async' THEN
    UPDATE annotate_catalog.watch SET relabelling = true WHERE id = w.id AND replace;
    PERFORM annotate_catalog.restart_scan(w.id);
  ELSIF l.tags IS NOT NULL THEN
    SELECT format(CASE y.typcategory WHEN 'A' THEN 't.%I' ELSE 'ARRAY[t.%I]' END, a.attname)
    INTO words FROM pg_attribute a JOIN pg_type y ON y.oid = a.atttypid
    WHERE a.attrelid = w.source::oid AND a.attname = l.words;
    -- No worker can find a row without a key. The function remembers its last result.
    PERFORM FROM annotate_catalog.run_as_owner(w.source::oid, format(
      'UPDATE %1$s SET %2$I = %3$s WHERE CASE WHEN %4$L OR t.%2$I IS NULL
         THEN %3$s::pg_catalog.text OPERATOR(pg_catalog.<>) coalesce(t.%2$I::pg_catalog.text,
           '''') END
       RETURNING true',
      l.relation, l.tags,
      format('%s.annotate_image(t.%I::pg_catalog.bytea, %L::pg_catalog.text, %L::integer,
                                ''null''::pg_catalog.text, %s::pg_catalog.text[])',
             annotate_catalog.extension_schema(), l.image, annotate_catalog.model_of(w),
             nullif(w.top_k, 0), coalesce(words, 'NULL')),
      replace), '{}') AS (written boolean);
  END IF;
END $$;

CREATE OR REPLACE FUNCTION annotate_catalog.watch(
  caller oid, source oid, image_column text, tags_column text, model text, mode text, options jsonb
) RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
  found_version annotate_catalog.model_version :=
    annotate_catalog.find_version(annotate_catalog.owner_of(source), model);
  old annotate_catalog.watch;
  w annotate_catalog.watch;
  old_words name;
  users_triggers text;
BEGIN
  options := CASE jsonb_typeof(options) WHEN 'object' THEN jsonb_strip_nulls(options)
                  ELSE coalesce(options, '{}') END;
  PERFORM annotate_catalog.check_options(options);
  PERFORM annotate_catalog.check_watchable(source, image_column, tags_column, mode, options);
  old := annotate_catalog.watch_on(source, tags_column);
  IF old.id IS NULL AND EXISTS (
    SELECT FROM (SELECT source UNION SELECT relid FROM pg_partition_tree(source)) AS p(id)
    WHERE annotate_catalog.is_watched(caller, p.id, tags_column)
  ) THEN
    RAISE duplicate_object
      USING MESSAGE = format('column "%s" of %s is already watched', tags_column, source::regclass),
      HINT = 'See annotate.progress for the parent or partition that has the watch.';
  END IF;
  -- Before the lock, since it may read the whole table. A value written meanwhile is kept.
  IF coalesce(old.mode, 'off') = 'off' AND NOT options ? 'existing' THEN
    PERFORM annotate_catalog.check_has_no_tags(source, tags_column);
  END IF;
  -- The watch before the table, as a worker takes them. Another session may have just made it.
  PERFORM annotate_catalog.lock_watch(old.id, true);
  EXECUTE format('LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE', source::regclass);
  old := annotate_catalog.watch_on(source, tags_column);
  old_words := (annotate_catalog.layout_of(old)).words;

  w := ROW(coalesce(old.id, left(replace(gen_random_uuid()::text, '-', ''), 12)), source,
           coalesce(found_version.name, split_part(model, '@', 1)), found_version.version, mode,
           coalesce((options -> 'top_k')::integer, 0), (options -> 'max_rate')::float8,
           coalesce((options -> 'follow')::boolean, false),
           coalesce((options -> 'store_features')::boolean, false),
           coalesce(old.paused, false), coalesce(old.relabelling, false),
           coalesce(old.relabels, 0), coalesce(old.retries, 0));
  IF old.model = model AND NOT w.follow AND options ->> 'existing' IS DISTINCT FROM 'replace' THEN
    w.version := old.version;
  END IF;
  INSERT INTO annotate_catalog.watch SELECT w.* ON CONFLICT ON CONSTRAINT watch_pkey DO UPDATE
  SET (model, version, mode, top_k, max_rate, follow, store_features) =
    (w.model, w.version, w.mode, w.top_k, w.max_rate, w.follow, w.store_features);
  DELETE FROM annotate_catalog.feature f WHERE old.store_features AND NOT w.store_features
    AND f.watch = w.id;
  PERFORM annotate_catalog.create_triggers(w, image_column, tags_column,
                                           options ->> 'words_column');
  PERFORM annotate_catalog.fill(w, CASE
    WHEN options ? 'existing' THEN options ->> 'existing' = 'replace'
    -- Every value will be ours, so a shard that missed writes while it moved may be labelled anew.
    WHEN old.id IS NULL THEN annotate_catalog.is_distributed(source)
    ELSE w.follow AND (annotate_catalog.model_of(old), old_words)
      IS DISTINCT FROM (annotate_catalog.model_of(w), options ->> 'words_column') END);
  IF (annotate_catalog.model_of(old), old.top_k, old_words)
       IS DISTINCT FROM (annotate_catalog.model_of(w), w.top_k, options ->> 'words_column')
     AND old.id IS NOT NULL AND NOT w.follow AND NOT options ? 'existing' THEN
    RAISE NOTICE 'rows of % that have tags keep them', source::regclass
      USING HINT = 'annotate.relabel() replaces them.';
  END IF;

  SELECT string_agg(DISTINCT quote_ident(g.tgname), ', ') INTO users_triggers FROM pg_trigger g
  WHERE (g.tgrelid = source OR g.tgrelid IN (SELECT relid FROM pg_partition_tree(source)))
    AND NOT g.tgisinternal AND g.tgfoid <> 'annotate.watch_trigger'::regproc AND g.tgtype & 16 <> 0
    AND (cardinality(g.tgattr::int2[]) = 0 OR EXISTS (
      SELECT FROM pg_attribute a
      WHERE a.attrelid = g.tgrelid AND a.attname = tags_column AND a.attnum = ANY (g.tgattr)));
  IF users_triggers IS NOT NULL THEN
    RAISE NOTICE 'writing tags to % will fire its triggers %', source::regclass, users_triggers
      USING HINT = 'They can tell such a write by '
        'current_setting(''pg_annotate.labelling'', true) = ''on''.';
  END IF;
END $$;

CREATE OR REPLACE FUNCTION annotate_catalog.options_of(w annotate_catalog.watch) RETURNS jsonb
  LANGUAGE sql STABLE
  RETURN jsonb_strip_nulls(jsonb_build_object(
    'top_k', nullif((w).top_k, 0), 'max_rate', (w).max_rate, 'follow', (w).follow,
    'store_features', (w).store_features, 'words_column', (annotate_catalog.layout_of(w)).words));

CREATE OR REPLACE FUNCTION annotate_catalog.instructions(w annotate_catalog.watch) RETURNS jsonb
  LANGUAGE sql STABLE
  RETURN (SELECT to_jsonb(w) - 'source' || jsonb_build_object(
            'image', l.image, 'tags', l.tags, 'options', annotate_catalog.options_of(w) - 'follow')
          FROM annotate_catalog.layout_of(w) l);

CREATE OR REPLACE FUNCTION annotate_catalog.on_shard(caller oid, shard oid, question text, instructions jsonb)
  RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  wanted annotate_catalog.watch
    := jsonb_populate_record(NULL::annotate_catalog.watch, instructions);
  w annotate_catalog.watch := annotate_catalog.watch_on(shard, instructions ->> 'tags');
BEGIN
  PERFORM annotate_catalog.check_owns_table(caller, shard);
  IF question <> 'obey' THEN
    RETURN CASE WHEN w.id IS NULL THEN NULL
      WHEN question = 'idle' THEN to_jsonb(annotate_catalog.is_idle(w))
      WHEN question = 'state' THEN to_jsonb(annotate_catalog.state_of(w)) - 'source'
      ELSE (SELECT jsonb_agg(to_jsonb(f) - 'source') FROM annotate_catalog.failures_of(w) f) END;
  ELSIF wanted.mode = 'off' THEN
    PERFORM annotate_catalog.remove_watch(annotate_catalog.lock_watch(w.id, true));
    RETURN NULL;
  END IF;

  -- A shard that is new to this node may have moved here with tags that are out of date.
  IF w.id IS NULL OR wanted.relabels > w.relabels OR
     (annotate_catalog.model_of(w), w.mode, annotate_catalog.options_of(w) - 'follow') <>
     (annotate_catalog.model_of(wanted), wanted.mode, instructions -> 'options') THEN
    PERFORM annotate_catalog.watch(caller, shard, instructions ->> 'image', instructions ->> 'tags',
      annotate_catalog.model_of(wanted), wanted.mode,
      instructions -> 'options' || jsonb_build_object('existing',
        CASE WHEN wanted.relabels > coalesce(w.relabels, 0) THEN 'replace' ELSE 'keep' END));
  END IF;
  IF wanted.retries > w.retries THEN
    PERFORM annotate_catalog.retry(caller, shard);
  END IF;
  w := annotate_catalog.watch_on(shard, instructions ->> 'tags');
  UPDATE annotate_catalog.watch
  SET (paused, relabels, retries) = (wanted.paused, wanted.relabels, wanted.retries)
    WHERE id = w.id;
  PERFORM annotate_catalog.wake_worker();
  RETURN NULL;
END $$;

CREATE FUNCTION annotate.define(
  labels text[], model text DEFAULT 'default', descriptions text[] DEFAULT NULL,
  source regclass DEFAULT NULL, image_column name DEFAULT NULL, backbone text DEFAULT NULL,
  options jsonb DEFAULT '{}'
) RETURNS annotate.stored_model AS 'MODULE_PATHNAME', 'define_model' LANGUAGE C;

-- The comments of all objects, as of 0.3.0. Names without a schema are in the extension's schema.
DO $$
DECLARE
  comments CONSTANT jsonb := '{
  "annotate": "functions and views of pg_annotate",
  "annotate_catalog": "what pg_annotate stores, and its inner functions",

  "annotate_image": "the labels of a picture",
  "annotate.features": "what a backbone makes of a picture, for similarity search",
  "annotate.text_features": "what a backbone makes of a text, to search pictures by it",
  "annotate.preview": "a small upright JPEG of a picture in any format",
  "annotate.engine": "the process that runs the networks",
  "annotate_catalog.engine_status": "the record behind annotate.engine",

  "train_wrsvm": "learns the labels of a table with a weighted-ranking SVM",
  "annotate.train": "learns the labels of a table with a chosen method",
  "annotate.define": "makes a model from the names of its labels",
  "annotate.suspects": "the labels of a table that are likely to be wrong or missing",
  "annotate.suggest": "the unlabelled rows that are most worth labelling next",
  "annotate.evaluate": "how well a model labels a table",
  "annotate.evaluate_labels": "how well a model gives each label of a table",
  "annotate.evaluation": "the result of annotate.evaluate",
  "annotate_catalog.evaluation": "turns a report of the engine into a row",

  "labelvec": "labels with scores from 0 to 1",
  "labelvec_in": "reads the text form",
  "labelvec_out": "writes the text form",
  "labelvec_recv": "reads the binary form",
  "labelvec_send": "writes the binary form",
  "labelvec_analyze": "gathers statistics on labels and their pairs",
  "labelvec_from_array": "these labels, each with the score 1",
  "labelvec_to_array": "the labels, best first",
  "labelvec_to_json": "the labels and scores as a JSON object",
  "labelvec_concat": "the labels of both, with the scores of the second where both have one",
  "labelvec_jaccard_distance": "how unlike two label vectors are, from 0 to 1",
  "labelvec_eq": "equal",
  "labelvec_ne": "not equal",
  "labelvec_lt": "sorts before",
  "labelvec_le": "sorts before, or is equal",
  "labelvec_gt": "sorts after",
  "labelvec_ge": "sorts after, or is equal",
  "labelvec_cmp": "B-tree support: order",
  "labelvec_hash": "hash support",
  "labelvec_hash_extended": "hash support, with a seed",
  "unnest": "labels and scores, best first",
  "annotate.score": "the score of one label, or 0 if it is absent",

  "labelquery": "a condition on labels, such as ''beach & !person''",
  "labelquery_in": "reads the text form",
  "labelquery_out": "writes the text form",
  "labelquery_recv": "reads the binary form",
  "labelquery_send": "writes the binary form",
  "labelquery_and": "a query for both",
  "labelquery_or": "a query for either",
  "labelquery_not": "a query for the opposite",
  "labelquery_labels_except": "the labels of a query that are not in a list",
  "labelvec_matches": "whether labels match a query",
  "labelquery_matches": "whether a query matches labels",
  "labelvec_query_distance": "1 minus the score of labels for a query",
  "labelvec_matches_selectivity": "estimates the rows of labelvec @@ labelquery",
  "labelquery_matches_selectivity": "estimates the rows of labelquery @@ labelvec",
  "annotate.websearch": "a query from what people type into a search box",
  "annotate.all_of": "a query for all of these labels",
  "annotate.any_of": "a query for any of these labels",
  "annotate.unknown_labels": "the labels of a query that a model never gives",
  "annotate.facets": "how many rows have each label",
  "annotate.facets_add": "annotate.facets: counts a row",
  "annotate.facets_combine": "annotate.facets: adds the counts of two workers",
  "annotate.facets_serialize": "annotate.facets: packs the counts of a worker",
  "annotate.facets_deserialize": "annotate.facets: unpacks the counts of a worker",
  "annotate.facets_finish": "annotate.facets: the counts as JSON",

  "labelvec_gin_extract_value": "GIN support: the keys of a label vector",
  "labelvec_gin_extract_query": "GIN support: the keys of a query",
  "labelvec_gin_triconsistent": "GIN support: whether a row with these keys can match",
  "labelvec_gist_key": "what a GiST index holds of label vectors",
  "labelvec_gist_key_in": "refuses: a GiST key has no text form",
  "labelvec_gist_key_out": "refuses: a GiST key has no text form",
  "labelvec_gist_consistent": "GiST support: whether a subtree can match",
  "labelvec_gist_union": "GiST support: a key that covers others",
  "labelvec_gist_compress": "GiST support: the key of a label vector",
  "labelvec_gist_penalty": "GiST support: the cost of adding to a subtree",
  "labelvec_gist_picksplit": "GiST support: splits a page",
  "labelvec_gist_same": "GiST support: whether two keys are equal",
  "labelvec_gist_distance": "GiST support: the least distance in a subtree",
  "labelvec_gist_sortsupport": "GiST support: the order of a sorted build",

  "annotate.models": "the model versions that you may use",
  "annotate.model_versions": "the rows of annotate.models",
  "annotate.model_version": "a row of annotate.models",
  "annotate.stored_model": "a new model version, with its figures on held-out rows",
  "annotate.vocabulary": "the labels of a model, with their thresholds",
  "annotate.import_model": "stores a model file as a new version",
  "annotate.export_model": "the file of a model",
  "annotate.rollback_model": "makes another version of a model the current one",
  "annotate.drop_model": "removes a model, or one version of it",
  "annotate.distribute_models": "copies the models to every Citus node, now and later",
  "annotate_catalog.model": "each model name, its current version and who may use it",
  "annotate_catalog.model_version": "each version of each model",
  "annotate_catalog.model_part": "model files, in parts that pg_dump can handle",
  "annotate_catalog.model_named": "the catalog row of a model",
  "annotate_catalog.find_version": "the version that a name, or name@version, stands for",
  "annotate_catalog.model_hash": "the SHA-256 by which the engine knows a model",
  "annotate_catalog.model_bytes": "the model file with a SHA-256, if the caller may use it",
  "annotate_catalog.check_may_store": "raises unless the caller may store a model of this name",
  "annotate_catalog.summarize": "turns the summary of a model into a row",
  "annotate_catalog.store_model": "stores a model file and makes it the current version",
  "annotate_catalog.lock_to_extend": "locks a model that is about to take more examples",
  "annotate_catalog.refuse_unknown_model": "raises that a model does not exist",
  "annotate_catalog.refuse_built_in": "raises if a model is built in",

  "annotate.grant_model": "lets a role use a model",
  "annotate.revoke_model": "stops a role from using a model",
  "annotate.grant_training": "lets a role train and import models",
  "annotate.revoke_training": "stops a role from training and importing models",
  "annotate.trainers": "the roles that were allowed to train",
  "annotate_catalog.trainer": "the rows behind annotate.trainers",
  "annotate_catalog.role": "a role: stored by OID, dumped by name, and nobody if it is gone",
  "annotate_catalog.role_in": "reads the name of a role",
  "annotate_catalog.role_out": "writes the name of a role",
  "annotate_catalog.role_id": "the OID of a role, which must exist",
  "annotate_catalog.owns_database": "whether the caller owns this database",
  "annotate_catalog.may_manage": "whether the caller may change a model",
  "annotate_catalog.may_use": "whether the caller may label with a model",
  "annotate_catalog.check_may_manage": "raises unless the caller may change a model",
  "annotate_catalog.managed_model": "locks and returns a model that the caller may change",
  "annotate_catalog.set_use": "grants or revokes the use of a model",

  "annotate.make_searchable": "gives a table a tags column, its index and a watch",
  "annotate.watch": "keeps a column filled with the labels of each picture",
  "annotate.unwatch": "stops labelling a table, and keeps its tags",
  "annotate.relabel": "labels a watched table again with the current version of its model",
  "annotate.pause": "stops the workers of a watched table",
  "annotate.resume": "continues the workers of a watched table",
  "annotate.retry": "queues the failed rows of a watched table again",
  "annotate.wait": "waits until a watched table has no work left",
  "annotate.watches": "the watches on your tables",
  "annotate.watch_state": "a row of annotate.watches",
  "annotate.progress": "your watches, and the tasks that are running",
  "annotate.failures": "the rows of your watched tables that could not be labelled",
  "annotate.failed_rows": "the rows of annotate.failures",
  "annotate.failed_row": "a row of annotate.failures",
  "annotate.watch_trigger": "labels or queues the rows of a watched table",
  "annotate.key_text": "a key as text, whatever the settings of the session",
  "annotate.active_watches": "for workers: the watches to serve",
  "annotate.next_work": "for workers: whether a watch has work, and with which model",
  "annotate.work_plan": "the result of annotate.next_work",
  "annotate.claim_work": "for workers: takes a batch of queued rows",
  "annotate.work_item": "a row of annotate.claim_work",
  "annotate.finish_work": "for workers: writes the results of a batch",
  "annotate.report_fault": "for workers: records why a watch is stalled",
  "annotate.on_shard": "for a Citus coordinator: instructs or asks the watch of a shard",
  "pg_annotate_on_drop": "removes the watch of a dropped table or column",
  "pg_annotate_on_alter": "wakes the worker when a table may have rows to scan",

  "annotate_catalog.watch": "each watch and its settings",
  "annotate_catalog.watch()": "makes or changes a watch",
  "annotate_catalog.queue": "the keys of rows that wait for labels",
  "annotate_catalog.queue_serial_seq": "orders the queue within a transaction",
  "annotate_catalog.scan": "how far the scan of each watched table has come",
  "annotate_catalog.tally": "the latest batches of each watch, for its rate",
  "annotate_catalog.fault": "why each stalled watch is stalled",
  "annotate_catalog.failure": "the rows behind annotate.failures",
  "annotate_catalog.feature": "the features that watches keep",
  "annotate_catalog.relation": "a table: stored by OID, dumped by name, and none if it is gone",
  "annotate_catalog.relation_in": "reads the name of a table",
  "annotate_catalog.relation_out": "writes the name of a table",
  "annotate_catalog.layout": "pieces of SQL about a watched table",
  "annotate_catalog.place": "a place in a lane of the queue",
  "annotate_catalog.position": "where a worker starts to search each lane",
  "annotate_catalog.ticket": "a row on its way through a worker",
  "annotate_catalog.run_as_owner": "runs a query as the owner of a table, security-restricted",
  "annotate_catalog.wake_worker": "has the worker of this database look for work",
  "annotate_catalog.owner_of": "the owner of a table",
  "annotate_catalog.extension_schema": "the schema of labelvec",
  "annotate_catalog.trigger_name": "the name of a trigger of a watch",
  "annotate_catalog.model_of": "the model of a watch, as name@version",
  "annotate_catalog.key_of": "the key columns of a table, with their operators",
  "annotate_catalog.layout_of": "the present columns and key of a watch",
  "annotate_catalog.options_of": "the options of a watch",
  "annotate_catalog.state_of": "the progress of a watch",
  "annotate_catalog.failures_of": "the failed rows of a watch",
  "annotate_catalog.partitions_of": "a digest that changes when a partition is attached",
  "annotate_catalog.watch_on": "the watch that fills a column",
  "annotate_catalog.watches_of": "the watches of a table, which must have one",
  "annotate_catalog.own_watches": "the watches on the tables of the caller",
  "annotate_catalog.owned_watch": "a watch, whose table the caller must own",
  "annotate_catalog.managed_watches": "locks and returns the watches of a table of the caller",
  "annotate_catalog.lock_watch": "takes the lock under which the records of a watch change",
  "annotate_catalog.is_watched": "whether a watch fills a column",
  "annotate_catalog.trigger_facts": "what the triggers of a watch need to know",
  "annotate_catalog.words_number": "the number of the words column of a watch",
  "annotate_catalog.words_digest": "the SHA-256 of the words of a row",
  "annotate_catalog.watch_model_hash": "the SHA-256 of the model of a watch",
  "annotate_catalog.watch_model_bytes": "the file of the model of a watch",
  "annotate_catalog.features_by_digest": "the stored features of pictures, where there are any",
  "annotate_catalog.last_scan": "the latest step of a scan",
  "annotate_catalog.last_tally": "the latest batch of a watch",
  "annotate_catalog.is_scanned": "whether the scan has seen the whole table",
  "annotate_catalog.restart_scan": "starts a scan from the first key again",
  "annotate_catalog.scan_query": "the query for the next keys of a scan",
  "annotate_catalog.scan_step": "queues those of the next rows that need work",
  "annotate_catalog.has_features": "whether a row has stored features",
  "annotate_catalog.has_failed": "whether a row has failed",
  "annotate_catalog.has_queue": "whether a watch has queued rows",
  "annotate_catalog.advance": "moves the position of a worker past finished entries",
  "annotate_catalog.needs_polling": "whether work can come without a commit to wake a worker",
  "annotate_catalog.lock_entries": "locks the next entries of a queue",
  "annotate_catalog.read_rows": "looks up the rows of tickets",
  "annotate_catalog.still_locked": "the postponed rows that are still locked",
  "annotate_catalog.write_tags": "writes the tags of tickets, and notes those that fail",
  "annotate_catalog.settle": "takes tickets off the queue, and records failures and features",
  "annotate_catalog.check_owns_table": "raises unless the caller owns a table",
  "annotate_catalog.check_options": "raises unless these are options of a watch",
  "annotate_catalog.check_watchable": "raises unless a table can be watched in this way",
  "annotate_catalog.check_has_no_tags": "raises if a column has values",
  "annotate_catalog.check_unwatched": "raises if a watch uses a model",
  "annotate_catalog.create_triggers": "makes the triggers of a watch",
  "annotate_catalog.drop_triggers": "drops the triggers of a watch",
  "annotate_catalog.fill": "has the rows of a watched table labelled",
  "annotate_catalog.relabel_watch": "moves a watch to the current version of its model",
  "annotate_catalog.set_paused": "pauses or resumes the watches of a table",
  "annotate_catalog.forget_rows": "removes all that a watch records by key",
  "annotate_catalog.forget_watch": "removes a watch from the catalog",
  "annotate_catalog.remove_watch": "removes a watch and its triggers",
  "annotate_catalog.on_truncate": "forgets the rows of a truncated table",
  "annotate_catalog.on_drop": "the function of pg_annotate_on_drop",
  "annotate_catalog.on_alter": "the function of pg_annotate_on_alter",
  "annotate_catalog.on_new_version": "relabels the watches that follow a model, and names the rest",
  "annotate_catalog.is_idle": "whether a watch has no work left",
  "annotate_catalog.is_drained": "whether annotate.wait may return",
  "annotate_catalog.running_tasks": "the records behind the tasks of annotate.progress",

  "annotate_catalog.is_distributed": "whether Citus distributes a table",
  "annotate_catalog.check_node_has_models": "raises on a Citus node that lacks the models",
  "annotate_catalog.execute_here": "runs DDL that Citus must not pass on",
  "annotate_catalog.instructions": "what the watches of the shards should be",
  "annotate_catalog.ask_shards": "calls annotate.on_shard on every shard",
  "annotate_catalog.shards_signature": "changes with a watch, and when its shards move",
  "annotate_catalog.shards_are_instructed": "whether the shards know the present watch",
  "annotate_catalog.instruct_shards": "brings the watches of the shards up to date"
  }';
  member record;
BEGIN
  FOR member IN
    SELECT replace(o.type, 'composite ', '') AS kind, o.identity, coalesce(
      comments ->> (n.name || '()' || CASE WHEN o.type = 'function' THEN '' END),
      comments ->> n.name,
      'does the work of annotate.' || p.proname || CASE WHEN p.proargnames[1] = 'caller'
        AND comments ? ('annotate.' || p.proname) THEN ' for its caller' END,
      CASE o.type WHEN 'cast' THEN 'converts ' || replace(trim(o.identity, '()'), ' AS ', ' to ')
        WHEN 'operator class' THEN 'lets an index hold label vectors'
        WHEN 'operator family' THEN 'lets an index hold label vectors' END) AS comment
    FROM pg_extension e
    JOIN pg_depend d ON (d.refclassid, d.refobjid, d.deptype) = (e.tableoid, e.oid, 'e')
    CROSS JOIN pg_identify_object(d.classid, d.objid, 0) o
    -- An operator is described as its function is.
    LEFT JOIN pg_operator op ON (op.tableoid, op.oid) = (d.classid, d.objid)
    LEFT JOIN pg_proc p ON (p.tableoid, p.oid) = (d.classid, d.objid) OR p.oid = op.oprcode
    CROSS JOIN LATERAL (SELECT
      concat_ws('.', nullif(o.schema, e.extnamespace::regnamespace::text),
                coalesce(p.proname, trim(o.name, '"')))) AS n(name)
    WHERE e.extname = 'pg_annotate'
  LOOP
    EXECUTE format('COMMENT ON %s %s IS %L', member.kind, member.identity, member.comment);
  END LOOP;
END $$;
