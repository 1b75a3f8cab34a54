-- annotate.finish_work(): writes the results of a batch.

-- Returns the tickets, with the cause of each failure. A batch that fails is bisected to find the
-- rows at fault. After a lock timeout, a deadlock or a watch timeout its tickets are postponed.
CREATE FUNCTION annotate_catalog.write_tags(
  source oid, layout annotate_catalog.layout, tickets annotate_catalog.ticket[]
) RETURNS annotate_catalog.ticket[] LANGUAGE plpgsql AS $$
DECLARE
  written_indexes integer[];
  i integer;
  midpoint integer := cardinality(tickets) / 2;
BEGIN
  IF tickets = '{}' THEN
    RETURN tickets;
  END IF;
  written_indexes := ARRAY(SELECT w.number FROM annotate_catalog.run_with_timeout(source, format(
    'UPDATE %s SET %I = c.tags::%s.labelvec FROM pg_catalog.unnest($1) WITH ORDINALITY c
     WHERE %s RETURNING CASE WHEN t.%2$I IS NOT NULL THEN c.ordinality END',
    layout.relation, layout.tags, annotate_catalog.get_extension_schema(), layout.matches),
    tickets, statement_timestamp())
    AS w(number bigint) WHERE w.number IS NOT NULL);
  FOR i IN SELECT generate_subscripts(tickets, 1) EXCEPT SELECT unnest(written_indexes) LOOP
    tickets[i].sqlstate := '27000';
    tickets[i].cause := 'a trigger on the table discarded the tags';
  END LOOP;
  RETURN tickets;
EXCEPTION WHEN OTHERS THEN
  -- These classes are errors of the system or of the table's definition, not of a row. A trigger
  -- may deny permission for one row, though.
  IF left(SQLSTATE, 2) IN ('08', '25', '42', '53', '57', '58', 'XX') AND SQLSTATE <> '42501' THEN
    RAISE;
  ELSIF midpoint > 0 AND SQLSTATE NOT IN ('55P03', '40P01', '54PGA') THEN
    RETURN annotate_catalog.write_tags(source, layout, tickets[:midpoint])
      || annotate_catalog.write_tags(source, layout, tickets[midpoint + 1:]);
  END IF;
  FOR i IN SELECT generate_subscripts(tickets, 1) LOOP
    tickets[i].skip_reason :=
      CASE WHEN SQLSTATE IN ('55P03', '40P01', '54PGA') THEN 'postponed' END;
    tickets[i].sqlstate := SQLSTATE;
    tickets[i].cause := SQLERRM;
  END LOOP;
  RETURN tickets;
END $$;
COMMENT ON FUNCTION annotate_catalog.write_tags
  IS 'writes the tags of tickets, and marks those that fail';

-- The caller has locked the tickets' rows.
CREATE FUNCTION annotate_catalog.add_digests(
  source oid, layout annotate_catalog.layout, INOUT tickets annotate_catalog.ticket[]
) LANGUAGE plpgsql AS $$
DECLARE
  failed_indexes integer[] := ARRAY(
    SELECT t.ordinality FROM unnest(tickets) WITH ORDINALITY t
    WHERE t.sqlstate IS NOT NULL AND t.skip_reason IS NULL AND t.digest IS NULL);
  source_row record;
BEGIN
  IF failed_indexes <> '{}' THEN
    FOR source_row IN SELECT * FROM annotate_catalog.read_rows(
      source, layout, ARRAY(SELECT tickets[n] FROM unnest(failed_indexes) n), false)
    LOOP
      tickets[failed_indexes[source_row.n]].digest := sha256(source_row.image);
    END LOOP;
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.add_digests IS 'adds the image digests to failed tickets';

-- The caller holds the lock on the watch's row.
CREATE FUNCTION annotate_catalog.record_results(
  watch_row annotate_catalog.watch, recipe text, tickets annotate_catalog.ticket[]
) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
  ticket annotate_catalog.ticket;
  previous_failure annotate_catalog.failure;
  last_tally annotate_catalog.tally := annotate_catalog.get_last_tally(watch_row.id);
  done integer := (SELECT count(*) FROM unnest(tickets) u
                   WHERE u.skip_reason IS NULL AND num_nonnulls(u.tags, u.sqlstate) > 0);
BEGIN
  DELETE FROM annotate_catalog.queue q
  WHERE q.ctid = ANY (ARRAY(SELECT unnest(entries) FROM unnest(tickets)))
    AND q.watch || '' = watch_row.id;
  FOR ticket IN SELECT * FROM unnest(tickets) u
    WHERE watch_row.store_features OR num_nonnulls(u.skip_reason, u.sqlstate) > 0
      OR (SELECT true FROM annotate_catalog.failure f
          WHERE f.key = u.key AND f.watch = watch_row.id LIMIT 1)
  LOOP
    IF ticket.skip_reason = 'postponed' THEN
      INSERT INTO annotate_catalog.queue (watch, lane, key, replace, tries, due)
      VALUES (watch_row.id, ticket.lane, ticket.key, ticket.replace, ticket.tries + 1,
              clock_timestamp() + interval '50 ms' * 2 ^ least(ticket.tries, 6));
    END IF;
    CONTINUE WHEN ticket.skip_reason IS NOT NULL;
    DELETE FROM annotate_catalog.failure f WHERE f.key = ticket.key AND f.watch = watch_row.id
    RETURNING * INTO previous_failure;
    IF ticket.sqlstate IS NOT NULL THEN
      INSERT INTO annotate_catalog.failure
      VALUES (
        watch_row.id, ticket.key, ticket.digest || ticket.words_digest, ticket.sqlstate,
        ticket.cause,
        CASE WHEN previous_failure.digest = ticket.digest || ticket.words_digest
          THEN previous_failure.attempts + 1 ELSE 1 END,
        clock_timestamp());
    END IF;
    -- Stored features are kept only if this row's tags were just computed from them.
    IF watch_row.store_features AND (ticket.features IS NOT NULL OR ticket.tags IS NULL) THEN
      DELETE FROM annotate_catalog.feature f WHERE f.key = ticket.key AND f.watch = watch_row.id;
      INSERT INTO annotate_catalog.feature
      SELECT watch_row.id, ticket.key, ticket.digest, recipe, ticket.features
      WHERE ticket.features IS NOT NULL AND ticket.digest IS NOT NULL;
    END IF;
  END LOOP;

  DELETE FROM annotate_catalog.fault f WHERE f.watch = watch_row.id;
  IF done > 0 THEN
    DELETE FROM annotate_catalog.tally t
    WHERE t.watch = watch_row.id AND t.step = last_tally.step - 32;
    INSERT INTO annotate_catalog.tally
    VALUES (watch_row.id, coalesce(last_tally.step, 0) + 1, now(), done,
      coalesce(last_tally.done, 0) + done);
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.record_results
  IS 'dequeues tickets, and records their failures and features';

-- Writes a row only if its image and words are still the ones that were scored. Returns the tickets
-- in their final state.
CREATE FUNCTION annotate_catalog.apply_tickets(
  source oid, layout annotate_catalog.layout, tickets annotate_catalog.ticket[]
) RETURNS annotate_catalog.ticket[] LANGUAGE plpgsql AS $$
DECLARE
  writable_tickets annotate_catalog.ticket[] := '{}';
  other_tickets annotate_catalog.ticket[] := '{}';
  ticket annotate_catalog.ticket;
  source_row record;
BEGIN
  FOR source_row IN SELECT * FROM annotate_catalog.read_rows(source, layout, tickets, true) LOOP
    ticket := tickets[source_row.n];
    IF source_row.version IS DISTINCT FROM ticket.version
         AND (ticket.digest IS NULL OR (sha256(source_row.image) = ticket.digest) IS NOT TRUE)
       OR annotate_catalog.hash_words(source_row.words) <> ticket.words_digest THEN
      ticket.skip_reason := 'postponed';  -- Locked, or changed since it was read.
    ELSIF coalesce(ticket.tags, ticket.sqlstate, ticket.skip_reason) IS NULL
      AND source_row.image IS NOT NULL AND (source_row.tags IS NULL OR ticket.replace) THEN
      ticket.skip_reason := 'postponed';  -- It was locked when it was claimed.
    END IF;
    IF coalesce(ticket.sqlstate, ticket.skip_reason) IS NULL AND ticket.tags IS NOT NULL
      AND (source_row.tags IS NULL
           OR ticket.replace AND ticket.tags::@extschema@.labelvec::text <> source_row.tags) THEN
      writable_tickets := writable_tickets || ticket;
    ELSE
      other_tickets := other_tickets || ticket;
    END IF;
  END LOOP;
  writable_tickets := annotate_catalog.write_tags(source, layout, writable_tickets);
  -- A timeout is charged to a row only if it was written alone. The worker reduces its batch size.
  IF cardinality(writable_tickets) = 1 AND writable_tickets[1].sqlstate = '54PGA' THEN
    writable_tickets[1].skip_reason := NULL;
  END IF;
  RETURN annotate_catalog.add_digests(source, layout, other_tickets || writable_tickets);
END $$;
COMMENT ON FUNCTION annotate_catalog.apply_tickets
  IS 'locks the rows of tickets, and writes their tags';

CREATE FUNCTION annotate_catalog.accepts_results(
  watch_row annotate_catalog.watch, model text, top_k integer
) RETURNS boolean LANGUAGE sql IMMUTABLE
  RETURN coalesce(NOT (watch_row).paused AND annotate_catalog.get_model_name(watch_row) = model
    AND (watch_row).top_k = top_k, false);
COMMENT ON FUNCTION annotate_catalog.accepts_results
  IS 'whether a watch still accepts tags of this model and top_k';

-- `results` is a JSON array of the claimed tickets. If the watch has been paused or has changed its
-- model, nothing is written and the entries stay queued. The watch's row is not locked during the
-- write, so that workers write concurrently and none blocks annotate.pause().
CREATE FUNCTION annotate_catalog.finish_work(
  caller oid, watch_id text, model text, top_k integer, recipe text, results text
) RETURNS void LANGUAGE plpgsql SET lock_timeout = '500ms' SET jit = off AS $$
DECLARE
  watch_row annotate_catalog.watch := annotate_catalog.get_owned_watch(caller, watch_id);
  layout annotate_catalog.layout;
  tickets annotate_catalog.ticket[];
BEGIN
  -- Waits for a concurrent change of the watch before any of the user's rows is locked.
  BEGIN
    watch_row := annotate_catalog.lock_watch(watch_row.id, true);
    RAISE SQLSTATE 'P0PGA';  -- Releases the lock.
  EXCEPTION WHEN SQLSTATE 'P0PGA' THEN
  END;
  layout := annotate_catalog.get_layout(watch_row);
  IF layout.keys IS NULL OR NOT annotate_catalog.accepts_results(watch_row, model, top_k) THEN
    RETURN;
  END IF;
  -- A security-restricted operation cannot defer triggers to the commit. Those that the caller
  -- has deferred fire now, and before PostgreSQL 18 they run as whichever role is current.
  PERFORM FROM annotate_catalog.run_as_owner(watch_row.source::oid,
    'SET CONSTRAINTS ALL IMMEDIATE; SELECT true', '{}') AS (done boolean);
  BEGIN
    tickets := annotate_catalog.apply_tickets(watch_row.source::oid, layout, ARRAY(
      SELECT ticket
      FROM json_populate_recordset(NULL::annotate_catalog.ticket, results::json) ticket));
    watch_row := annotate_catalog.lock_watch(watch_id, true);
    IF NOT annotate_catalog.accepts_results(watch_row, model, top_k) THEN
      RAISE SQLSTATE 'P0PGA';
    END IF;
  EXCEPTION WHEN SQLSTATE 'P0PGA' THEN
    RETURN;
  END;
  PERFORM annotate_catalog.record_results(watch_row, recipe, tickets);
END $$;
COMMENT ON FUNCTION annotate_catalog.finish_work IS 'implements annotate.finish_work';

CREATE FUNCTION annotate.finish_work(
  watch text, model text, top_k integer, recipe text, results text
) RETURNS void AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C STRICT;
COMMENT ON FUNCTION annotate.finish_work IS 'for workers: writes the results of a batch';
