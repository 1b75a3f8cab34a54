-- annotate.claim_work(): locks a batch of queue entries and reads their images.

CREATE FUNCTION annotate_catalog.get_last_tally(watch_id text) RETURNS annotate_catalog.tally
  LANGUAGE plpgsql STABLE SET enable_sort = off SET jit = off AS $$
BEGIN
  RETURN (SELECT t FROM annotate_catalog.tally t WHERE t.watch = watch_id
          ORDER BY t.step DESC LIMIT 1);
END $$;
COMMENT ON FUNCTION annotate_catalog.get_last_tally IS 'the latest batch of a watch';

-- The worker fills in tags and features, or sqlstate and cause.
CREATE TYPE annotate_catalog.ticket AS (
  key text[], lane integer, replace boolean, tries integer, entries tid[],
  version text,  -- Identifies the image as it was read. NULL if the row does not exist.
  digest bytea,  -- Of the image, where a failure, stored features or a retry need it.
  tags text, features bytea, sqlstate text, cause text,
  -- Why the row gets no result. 'postponed': it is locked or changed, and is queued again.
  -- 'repeated': the same input has already failed. 'unchanged': tags and features are current.
  skip_reason text,
  words_digest bytea  -- Empty without words.
);
COMMENT ON TYPE annotate_catalog.ticket IS 'the state of a claimed row';

-- An image that is stored out of line is identified by its TOAST pointer.
CREATE FUNCTION annotate_catalog.identify_image(image bytea) RETURNS text
  AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION annotate_catalog.identify_image IS 'identifies an image without reading it';

CREATE FUNCTION annotate_catalog.lock_entries(
  watch_id text, heads annotate_catalog.queue_offset[], row_limit integer
) RETURNS annotate_catalog.ticket[]
  LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
  head annotate_catalog.queue_offset;
  tickets annotate_catalog.ticket[];
BEGIN
  -- A batch comes from one lane, so that a written row does not wait for scanned ones.
  FOR lane IN 0..1 LOOP
    head := heads[lane + 1];
    tickets := ARRAY(
      SELECT ROW(e.key, lane, bool_or(e.replace), max(e.tries), array_agg(e.ctid),
                 NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)::annotate_catalog.ticket
      FROM (SELECT q.ctid, q.* FROM annotate_catalog.queue q
            WHERE q.watch = watch_id AND q.lane = lane
              AND (q.xid, q.serial) >= (head.xid, head.serial)
              AND (q.due <= now()) IS NOT FALSE
            ORDER BY q.xid, q.serial LIMIT row_limit FOR UPDATE SKIP LOCKED) e
      GROUP BY e.key ORDER BY min(e.serial));
    EXIT WHEN tickets <> '{}';
  END LOOP;
  RETURN tickets;
END $$;
COMMENT ON FUNCTION annotate_catalog.lock_entries IS 'locks the next entries of a queue';

CREATE FUNCTION annotate_catalog.hash_words(words text) RETURNS bytea LANGUAGE sql STABLE
  RETURN coalesce(sha256(convert_to(words, getdatabaseencoding())), '');
COMMENT ON FUNCTION annotate_catalog.hash_words IS 'the SHA-256 of the words of a row';

-- Runs as the table's owner, and returns one row for each ticket, in order, with the words as JSON.
-- With `lock_rows`, a row that another transaction has locked is returned like a deleted one.
CREATE FUNCTION annotate_catalog.read_rows(
  source oid, layout annotate_catalog.layout, tickets annotate_catalog.ticket[], lock_rows boolean
) RETURNS TABLE (n integer, version text, image bytea, tags text, words text) LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY
  SELECT r.number::integer,
    CASE WHEN r.is_found THEN coalesce(annotate_catalog.identify_image(r.bytes), '') END,
    r.bytes, r.tags_text, r.words_json
  FROM annotate_catalog.run_with_timeout(source, format(
    'SELECT c.ordinality, r.* FROM pg_catalog.unnest($1) WITH ORDINALITY c LEFT JOIN
     LATERAL (SELECT true, t.%I::pg_catalog.bytea, t.%I::pg_catalog.text, %s::pg_catalog.text
              FROM %s WHERE %s LIMIT 1 %s) r ON true ORDER BY c.ordinality',
    layout.image, layout.tags,
    coalesce('pg_catalog.to_json(t.' || quote_ident(layout.words) || ')', 'NULL'),
    layout.relation, layout.matches, CASE WHEN lock_rows THEN 'FOR NO KEY UPDATE SKIP LOCKED' END),
    tickets, clock_timestamp()
  ) AS r(number bigint, is_found boolean, bytes bytea, tags_text text, words_json text);
END $$;
COMMENT ON FUNCTION annotate_catalog.read_rows IS 'looks up the rows of tickets';

-- Returns the indexes of the postponed tickets whose rows are still locked, so that the engine does
-- not score them again.
CREATE FUNCTION annotate_catalog.find_locked_rows(
  source oid, layout annotate_catalog.layout, tickets annotate_catalog.ticket[],
  OUT locked_indexes integer[]
) LANGUAGE plpgsql AS $$
BEGIN
  locked_indexes := ARRAY(
    SELECT t.ordinality FROM unnest(tickets) WITH ORDINALITY t WHERE t.tries > 0);
  IF locked_indexes <> '{}' THEN
    BEGIN
      locked_indexes := ARRAY(
        SELECT unnest(locked_indexes)
        EXCEPT SELECT n FROM annotate_catalog.read_rows(source, layout, tickets, true)
        WHERE version IS NOT NULL);
      RAISE SQLSTATE 'P0PGA';  -- Releases the locks.
    EXCEPTION WHEN SQLSTATE 'P0PGA' THEN
    END;
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.find_locked_rows IS 'the postponed rows that are still locked';

-- Deletes the entries, failures and features whose keys do not fit the table's key. A scan then
-- finds the rows that were written under such keys.
CREATE FUNCTION annotate_catalog.discard_invalid_keys(
  watch_row annotate_catalog.watch, layout annotate_catalog.layout,
  tickets annotate_catalog.ticket[], OUT has_invalid_keys boolean
) LANGUAGE plpgsql AS $$
DECLARE
  ticket annotate_catalog.ticket;
BEGIN
  has_invalid_keys := false;
  FOREACH ticket IN ARRAY tickets LOOP
    BEGIN
      PERFORM annotate_catalog.read_rows(watch_row.source::oid, layout, ARRAY[ticket], false);
      CONTINUE WHEN cardinality(ticket.key) = cardinality(layout.keys);
    EXCEPTION WHEN data_exception THEN
    END;
    has_invalid_keys := true;
    PERFORM annotate_catalog.lock_watch(watch_row.id, true);
    DELETE FROM annotate_catalog.queue q WHERE q.ctid = ANY (ticket.entries);
    DELETE FROM annotate_catalog.failure f WHERE f.key = ticket.key AND f.watch = watch_row.id;
    DELETE FROM annotate_catalog.feature f WHERE f.key = ticket.key AND f.watch = watch_row.id;
    UPDATE annotate_catalog.scan s SET key_version = ''
    WHERE s.watch = watch_row.id AND ticket.lane = 0;
  END LOOP;
END $$;
COMMENT ON FUNCTION annotate_catalog.discard_invalid_keys
  IS 'removes the queued keys that no longer fit the table''s key';

-- A row that needs labels has a size, and its image or its stored features. An image above
-- max_bytes is omitted. No row of the user's table is locked until finish_work().
CREATE TYPE annotate.work_item AS (
  ticket text, size bigint, image bytea, features bytea, words text
);
COMMENT ON TYPE annotate.work_item IS 'a row of annotate.claim_work';

CREATE FUNCTION annotate_catalog.claim_work(
  caller oid, watch_id text, "position" text, recipe text, max_rows integer, max_bytes bigint
) RETURNS SETOF annotate.work_item
  LANGUAGE plpgsql SET lock_timeout = '500ms' SET enable_seqscan = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
  watch_row annotate_catalog.watch := annotate_catalog.get_owned_watch(caller, watch_id);
  layout annotate_catalog.layout := annotate_catalog.get_layout(watch_row);
  remaining_bytes bigint := 64 * 1024 * 1024;
  tickets annotate_catalog.ticket[];
  locked_indexes integer[];
  ticket annotate_catalog.ticket;
  source_row record;
  item annotate.work_item;
BEGIN
  IF watch_row.paused OR layout.keys IS NULL
    OR (annotate_catalog.get_last_scan(watch_id)).key_shape <> layout.key_shape THEN
    RETURN;
  END IF;
  IF watch_row.max_rate IS NOT NULL THEN
    -- The watch's lock serializes the workers, and each batch delays the next by size / max_rate.
    max_rows := least(max_rows, greatest(1, watch_row.max_rate / 2));
    IF (annotate_catalog.lock_watch(watch_id, false)).id IS NULL OR (
      SELECT extract(epoch FROM now() - began) * watch_row.max_rate < batch
      FROM annotate_catalog.get_last_tally(watch_id)
    ) THEN
      RETURN;
    END IF;
  END IF;

  tickets := annotate_catalog.lock_entries(
    watch_id, ("position"::annotate_catalog.queue_position).heads, max_rows);
  IF tickets = '{}' THEN
    RETURN;
  ELSIF EXISTS (
    SELECT FROM unnest(tickets) u WHERE cardinality(u.key) <> cardinality(layout.keys)
  ) THEN
    RAISE data_exception;
  END IF;
  locked_indexes := annotate_catalog.find_locked_rows(watch_row.source::oid, layout, tickets);
  FOR source_row IN
    SELECT *, (SELECT f.digest FROM annotate_catalog.failure f
               WHERE f.key = u.key AND f.watch = watch_id LIMIT 1) AS failed_digest
    FROM ROWS FROM (
      annotate_catalog.read_rows(watch_row.source::oid, layout, tickets, false), unnest(tickets)
    ) AS u(n, row_version, image, row_tags, words)
  LOOP
    ticket := tickets[source_row.n];
    ticket.version := source_row.row_version;
    ticket.words_digest := annotate_catalog.hash_words(source_row.words);
    ticket.replace := ticket.replace OR watch_row.relabelling;
    item := NULL;
    IF source_row.n <> ALL (locked_indexes)
      AND (source_row.row_tags IS NULL OR ticket.replace OR watch_row.store_features) THEN
      item.size := octet_length(source_row.image);
    END IF;
    IF ticket.lane = 1 AND watch_row.store_features AND NOT ticket.replace
      AND source_row.row_tags IS NOT NULL AND source_row.failed_digest IS NULL
      AND annotate_catalog.has_features(watch_id, ticket.key) THEN
      ticket.skip_reason := 'unchanged';
      item.size := NULL;
    END IF;
    -- Hashing an image costs more than reading it. An image that is too large is not read at all.
    IF item.size > max_bytes THEN
      ticket.digest := sha256(source_row.row_version::bytea);
    ELSIF item.size IS NOT NULL AND (
      watch_row.store_features OR ticket.tries > 0 OR source_row.failed_digest IS NOT NULL
    ) THEN
      ticket.digest := sha256(source_row.image);
    END IF;
    IF NOT ticket.replace AND source_row.failed_digest = ticket.digest || ticket.words_digest THEN
      ticket.skip_reason := 'repeated';
      item.size := NULL;
    ELSIF item.size <= max_bytes THEN
      item.words := source_row.words;
      IF watch_row.store_features THEN
        item.features := (
          SELECT f.features FROM annotate_catalog.feature f
          WHERE f.key = ticket.key AND f.watch = watch_id AND f.recipe = recipe
            AND f.digest || '' = ticket.digest);  -- By key: rows may share an image.
      END IF;
      item.image := CASE WHEN item.features IS NULL THEN source_row.image END;
      remaining_bytes := remaining_bytes - coalesce(octet_length(item.image), 0)
        - coalesce(octet_length(source_row.words), 0);
    END IF;
    item.ticket := jsonb_strip_nulls(to_jsonb(ticket));
    RETURN NEXT item;
    EXIT WHEN remaining_bytes <= 0;
  END LOOP;
EXCEPTION WHEN data_exception THEN
  -- The rollback has released the entries.
  IF NOT annotate_catalog.discard_invalid_keys(watch_row, layout, annotate_catalog.lock_entries(
    watch_id, ("position"::annotate_catalog.queue_position).heads, max_rows)
  ) AND SQLSTATE <> '22000' THEN
    RAISE;
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.claim_work IS 'implements annotate.claim_work';

CREATE FUNCTION annotate.claim_work(
  watch text, "position" text, recipe text, max_rows integer, max_bytes bigint
) RETURNS SETOF annotate.work_item AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C STRICT;
COMMENT ON FUNCTION annotate.claim_work IS 'for workers: claims a batch of queued rows';
