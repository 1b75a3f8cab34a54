\echo Use "ALTER EXTENSION pg_annotate UPDATE" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE OR REPLACE VIEW annotate.engine AS
SELECT s.pid,
  CASE WHEN s.pid IS NOT NULL THEN 'running'
       WHEN current_setting('pg_annotate.enabled')::boolean THEN 'stopped'
       ELSE 'off' END AS state,
  s.device, s."precision", s.why_no_gpu, s.threads, s.max_memory,
  to_timestamp(s.started) AS started, s.images, s.batches, s.waiting, s.sandbox
FROM jsonb_to_record(coalesce(annotate_catalog.engine_status(), '{}')::jsonb) AS s (
  pid integer, device text, "precision" text, why_no_gpu text, threads integer, max_memory bigint,
  started float8, images bigint, batches bigint, waiting bigint, sandbox text);

CREATE OR REPLACE FUNCTION annotate_catalog.key_of(source oid)
  RETURNS TABLE (n bigint, name name, type text, equal text, greater text)
    LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN QUERY
  WITH chosen AS (
    SELECT i.indkey::int2[], i.indclass::oid[], i.indnkeyatts
    FROM pg_constraint c JOIN pg_index i ON i.indexrelid = c.conindid
    WHERE c.conrelid = source AND c.contype IN ('p', 'u') AND i.indisvalid AND NOT i.indisexclusion
      AND NOT EXISTS (SELECT FROM pg_attribute a
                      WHERE a.attrelid = source AND a.attnum = ANY (c.conkey) AND NOT a.attnotnull)
    ORDER BY c.contype, c.oid LIMIT 1
  )
  SELECT k.n, a.attname, format('%s.%I%s', t.typnamespace::regnamespace, t.typname, o.exact),
    concat(o.exact, ' ', o.names[1]), concat(o.exact, ' ', o.names[2])
  FROM chosen, unnest(indkey, indclass) WITH ORDINALITY AS k(attnum, class, n)
  JOIN pg_attribute a ON a.attrelid = source AND a.attnum = k.attnum
  JOIN pg_type t ON t.oid = a.atttypid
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

CREATE OR REPLACE FUNCTION annotate_catalog.scan_query(
  source oid, l annotate_catalog.layout, from_start boolean, count integer
) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
  columns text;
  aliases text;
  texts text;
  ranges text[];
  prefix text := '';
  k record;
BEGIN
  FOR k IN SELECT *, format('(SELECT key[%s]::%s FROM c)', n, type) AS bound
           FROM annotate_catalog.key_of(source) LOOP
    columns := concat_ws(', ', columns, format('t.%I', k.name));
    aliases := concat_ws(', ', aliases, 'k' || k.n);
    texts := concat_ws(', ', texts, format('annotate.key_text(k%s)', k.n));
    ranges := format('%s t.%I %s %s', prefix, k.name, k.greater, k.bound) || ranges;
    prefix := format('%s t.%I %s %s AND', prefix, k.name, k.equal, k.bound);
  END LOOP;
  RETURN format(
    'WITH c AS (SELECT * FROM pg_catalog.jsonb_to_record($1) AS c(key pg_catalog.text[]))
     SELECT ARRAY[%1$s], has_image, has_tags FROM (%2$s) AS page(has_image, has_tags, %3$s)
     ORDER BY %3$s LIMIT %4$s',
    texts,
    (SELECT string_agg(format(
       '(SELECT t.%I IS NOT NULL, t.%I IS NOT NULL, %s FROM %s WHERE %s ORDER BY %3$s LIMIT %6$s)',
       l.image, l.tags, columns, l.relation, range, count), ' UNION ALL ')
     FROM unnest(CASE WHEN from_start THEN '{true}' ELSE ranges END) AS range),
    aliases, count);
END $$;

CREATE OR REPLACE FUNCTION annotate_catalog.ask_shards(w annotate_catalog.watch, question text)
  RETURNS SETOF jsonb LANGUAGE plpgsql AS $$
DECLARE
  instructions jsonb := annotate_catalog.instructions(w);
  query text;
  r record;
BEGIN
  SELECT format('SELECT success, result FROM pg_catalog.master_run_on_worker(%L, %L, %L, true)',
    array_agg(p.nodename), array_agg(p.nodeport),
    array_agg(format('SELECT annotate.on_shard(%L, %L, %L)', p.name, question, instructions)))
  INTO query
  FROM (SELECT nodename, nodeport, shard_name(logicalrelid, shardid) AS name
        FROM pg_dist_shard JOIN pg_dist_shard_placement USING (shardid)
        WHERE logicalrelid = w.source::oid AND shardstate = 1 ORDER BY shardid) p;
  FOR r IN SELECT * FROM annotate_catalog.run_as_owner(w.source::oid, query, '{}')
    AS (success boolean, result text)
  LOOP
    IF NOT r.success THEN
      RAISE connection_failure USING MESSAGE = format('on a shard of %s: %s',
        w.source::oid::regclass, r.result);
    END IF;
    RETURN NEXT nullif(r.result, '')::jsonb;
  END LOOP;
END $$;

ALTER FUNCTION annotate_catalog.active_watch RENAME TO owned_watch;
ALTER TYPE annotate_catalog.ticket ADD ATTRIBUTE set_aside text;

CREATE OR REPLACE FUNCTION annotate_catalog.next_work(caller oid, watch text, "position" text)
  RETURNS SETOF annotate.work_plan LANGUAGE plpgsql SET lock_timeout = '500ms' AS $$
DECLARE
  w annotate_catalog.watch := annotate_catalog.owned_watch(caller, watch);
  l annotate_catalog.layout := annotate_catalog.layout_of(w);
  a record := annotate_catalog.advance(watch,
    coalesce(nullif("position", ''), '(,)')::annotate_catalog.position);
  scanning boolean;
BEGIN
  IF l.tags IS NOT NULL AND annotate_catalog.is_distributed(w.source::oid) THEN
    PERFORM annotate_catalog.instruct_shards(w);
    RETURN;
  ELSIF l.tags IS NULL OR w.paused THEN
    RETURN;
  ELSIF l.keys IS NULL AND w.mode = 'async' THEN
    PERFORM annotate_catalog.report_fault(caller, watch, 'the table has no key');
    RETURN;
  END IF;

  scanning := NOT annotate_catalog.is_scanned(w, l);
  IF scanning AND (NOT a.scan_is_ahead
    OR (annotate_catalog.last_scan(watch)).key_shape <> l.key_shape) THEN
    w := annotate_catalog.lock_watch(watch, false);
    IF w.id IS NULL THEN
      w := annotate_catalog.owned_watch(caller, watch);
      a.found_rows := true;  -- Whoever has the lock is at work, and is worth a wait.
    ELSIF NOT annotate_catalog.is_scanned(w, l) THEN
      PERFORM annotate_catalog.scan_step(w, l);
    END IF;
  ELSIF NOT scanning AND NOT a.found_rows THEN
    DELETE FROM annotate_catalog.fault f WHERE f.watch = w.id;
    IF w.relabelling THEN
      w := annotate_catalog.lock_watch(watch, true);
      UPDATE annotate_catalog.watch SET relabelling = false
      WHERE id = w.id AND annotate_catalog.is_scanned(w, l)
        AND NOT annotate_catalog.has_queue(w.id);
    END IF;
  END IF;
  RETURN NEXT ROW(a.new::text, a.found_rows, scanning, annotate_catalog.model_of(w),
                  CASE WHEN a.found_rows THEN annotate_catalog.watch_model_hash(caller, watch) END,
                  w.top_k, w.store_features)::annotate.work_plan;
END $$;

CREATE OR REPLACE FUNCTION annotate_catalog.report_fault(caller oid, watch text, message text) RETURNS void
  LANGUAGE sql
BEGIN ATOMIC
  INSERT INTO annotate_catalog.fault AS f
  SELECT id, message FROM annotate_catalog.owned_watch(caller, watch) WHERE id IS NOT NULL
  ON CONFLICT (watch) DO UPDATE SET message = excluded.message WHERE f.message <> excluded.message;
END;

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
                 NULL, NULL, NULL, NULL, NULL, NULL, NULL)::annotate_catalog.ticket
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
                                   AND f.digest = t.digest) THEN
      t.set_aside := 'repeated';
      item.size := NULL;
    ELSIF t.digest IS NOT NULL THEN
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

CREATE OR REPLACE FUNCTION annotate_catalog.write_tags(
  source oid, l annotate_catalog.layout, tickets annotate_catalog.ticket[]
) RETURNS annotate_catalog.ticket[] LANGUAGE plpgsql AS $$
DECLARE
  written integer[];
  n integer;
  half integer := cardinality(tickets) / 2;
BEGIN
  IF tickets = '{}' THEN
    RETURN tickets;
  END IF;
  written := ARRAY(SELECT w.number FROM annotate_catalog.run_as_owner(source, format(
    'UPDATE %s SET %I = c.tags::%s.labelvec
     FROM pg_catalog.jsonb_to_recordset($1) AS c(n integer, key pg_catalog.text[],
       tags pg_catalog.text)
     WHERE %s RETURNING CASE WHEN t.%2$I IS NOT NULL THEN c.n END',
    l.relation, l.tags, annotate_catalog.extension_schema(), l.matches),
    (SELECT jsonb_agg(jsonb_build_object('n', t.ordinality, 'key', t.key, 'tags', t.tags))
     FROM unnest(tickets) WITH ORDINALITY t)) AS w(number integer) WHERE w.number IS NOT NULL);
  FOR n IN SELECT generate_subscripts(tickets, 1) EXCEPT SELECT unnest(written) LOOP
    tickets[n].sqlstate := '27000';
    tickets[n].cause := 'a trigger on the table discarded the tags';
  END LOOP;
  RETURN tickets;
EXCEPTION WHEN OTHERS THEN
  -- These classes are faults of the system or of the table's definition, and no row's. A trigger
  -- may deny permission for one row, though.
  IF left(SQLSTATE, 2) IN ('08', '25', '42', '53', '57', '58', 'XX') AND SQLSTATE <> '42501' THEN
    RAISE;
  ELSIF half > 0 AND SQLSTATE NOT IN ('55P03', '40P01') THEN
    RETURN annotate_catalog.write_tags(source, l, tickets[:half])
      || annotate_catalog.write_tags(source, l, tickets[half + 1:]);
  END IF;
  FOR n IN SELECT generate_subscripts(tickets, 1) LOOP
    tickets[n].set_aside := CASE WHEN SQLSTATE IN ('55P03', '40P01') THEN 'postponed' END;
    tickets[n].sqlstate := SQLSTATE;
    tickets[n].cause := SQLERRM;
  END LOOP;
  RETURN tickets;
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
      VALUES (w.id, t.key, t.digest, t.sqlstate, t.cause,
              CASE WHEN earlier.digest = t.digest THEN earlier.attempts + 1 ELSE 1 END,
                clock_timestamp());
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
    IF r.version IS DISTINCT FROM t.version AND (sha256(r.image) = t.digest) IS NOT TRUE THEN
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

ALTER TABLE annotate_catalog.queue ENABLE ROW LEVEL SECURITY;
ALTER TABLE annotate_catalog.scan ENABLE ROW LEVEL SECURITY;
ALTER TABLE annotate_catalog.fault ENABLE ROW LEVEL SECURITY;
ALTER TABLE annotate_catalog.failure ENABLE ROW LEVEL SECURITY;
ALTER TABLE annotate_catalog.feature ENABLE ROW LEVEL SECURITY;

DROP FUNCTION annotate_catalog.stored_features;
CREATE FUNCTION annotate_catalog.features_by_digest(
  caller oid, source oid, recipe text, digests text[]
) RETURNS bytea[] LANGUAGE plpgsql STABLE
  SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
  SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_variable
DECLARE
  watches text[] := ARRAY(
    SELECT w.id FROM annotate_catalog.watch w
    WHERE annotate_catalog.owner_of(w.source::oid) = annotate_catalog.owner_of(source));
BEGIN
  RETURN ARRAY(
    SELECT (SELECT f.features FROM annotate_catalog.feature f
            WHERE f.digest = decode(wanted.hex, 'hex') AND f.recipe = recipe
              AND f.watch = ANY (watches) LIMIT 1)
    FROM unnest(digests) WITH ORDINALITY AS wanted(hex, n) ORDER BY wanted.n);
END $$;

-- `seen` is the hash of the version that the caller's statement takes for the current one.
CREATE FUNCTION annotate_catalog.lock_to_extend(caller oid, model text, seen text) RETURNS void
  LANGUAGE plpgsql AS $$
DECLARE
  v annotate_catalog.model_version;
BEGIN
  PERFORM annotate_catalog.managed_model(caller, model);
  v := annotate_catalog.find_version(caller, model);
  IF v.sha256 <> seen THEN
    RAISE serialization_failure
      USING MESSAGE = format('model "%s" has changed since this statement began', model),
      HINT = 'Extend it again.';
  END IF;
  IF v.summary ->> 'method' <> 'mean_vector' THEN
    RAISE wrong_object_type
      USING MESSAGE = format('model "%s" was not trained by mean_vector', model),
      HINT = 'No other method can be extended. Train it again on all rows.';
  END IF;
END $$;

CREATE OR REPLACE FUNCTION annotate_catalog.export_model(caller oid, model text) RETURNS bytea
  LANGUAGE plpgsql STABLE AS $$
DECLARE
  v annotate_catalog.model_version := annotate_catalog.find_version(caller, model);
BEGIN
  PERFORM annotate_catalog.refuse_built_in(coalesce(v.name, 'imagenet'));
  -- Every role may use this name, without anybody having granted that.
  IF v.name = 'default' AND v.summary ->> 'method' IN ('2pknn', 'jec', 'kernel', 'mbrm')
    AND NOT annotate_catalog.may_manage(caller, annotate_catalog.model_named(v.name))
  THEN
    RAISE insufficient_privilege USING MESSAGE = 'permission denied to export model "default"',
      DETAIL = 'It holds the features and labels of single training pictures.',
      HINT = 'Its owner can store it under another name, and grant that.';
  END IF;
  RETURN annotate_catalog.model_bytes(caller, v.sha256);
END $$;

CREATE OR REPLACE FUNCTION annotate_catalog.watch_model_bytes(caller oid, watch text) RETURNS bytea
  LANGUAGE sql STABLE
  RETURN (SELECT annotate_catalog.model_bytes(
            owner, annotate_catalog.model_hash(owner, annotate_catalog.model_of(w)))
          FROM annotate_catalog.watch w, annotate_catalog.owner_of(w.source::oid) AS owner
          WHERE w.id = watch);

REVOKE ALL ON ALL FUNCTIONS IN SCHEMA annotate_catalog FROM PUBLIC;
GRANT EXECUTE ON FUNCTION annotate_catalog.engine_status, annotate_catalog.running_tasks TO PUBLIC;

CREATE FUNCTION annotate.train(
  source regclass, method text, image_column name DEFAULT NULL, labels_column name DEFAULT NULL,
  model text DEFAULT 'default', backbone text DEFAULT NULL, options jsonb DEFAULT '{}',
  words_column name DEFAULT NULL
) RETURNS annotate.stored_model AS 'MODULE_PATHNAME', 'train_by_method' LANGUAGE C;
