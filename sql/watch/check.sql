-- annotate.check_watch(): verifies a sample of a watched table.

CREATE FUNCTION annotate_catalog.has_failed(watch_id text, key text[]) RETURNS boolean
  LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off AS $$
BEGIN
  RETURN EXISTS (SELECT FROM annotate_catalog.failure f WHERE f.watch = watch_id AND f.key = $2);
END $$;
COMMENT ON FUNCTION annotate_catalog.has_failed IS 'whether a row has failed';

CREATE TYPE annotate.watch_check AS (
  tags_column name, sampled_rows bigint, missed_rows bigint, compared_rows bigint,
  differing_rows bigint
);
COMMENT ON TYPE annotate.watch_check IS 'a row of annotate.check_watch';

-- Counts the sampled rows that have an image and no tags, and are neither queued nor failed. Each
-- is read again after the queue, since a worker may have labelled it in between.
CREATE FUNCTION annotate_catalog.count_missed_rows(
  watch_row annotate_catalog.watch, layout annotate_catalog.layout, sample_sql text
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  tickets annotate_catalog.ticket[];
BEGIN
  IF layout.keys IS NULL OR NOT annotate_catalog.is_scanned(watch_row, layout) THEN
    RETURN 0;
  END IF;
  tickets := ARRAY(
    SELECT jsonb_populate_record(NULL::annotate_catalog.ticket, jsonb_build_object('key', r.key))
    FROM annotate_catalog.run_as_owner(watch_row.source::oid, format(
      'SELECT ARRAY[%s] %s AND t.%I IS NULL',
      (SELECT string_agg(format('annotate.key_text(t.%I)', k), ', ') FROM unnest(layout.keys) k),
      sample_sql, layout.tags), '{}') AS r(key text[]));
  tickets := ARRAY(
    SELECT t FROM unnest(tickets) t WHERE NOT annotate_catalog.has_failed(watch_row.id, t.key)
      AND t.key NOT IN (SELECT q.key FROM annotate_catalog.queue q WHERE q.watch = watch_row.id));
  RETURN (
    SELECT count(*) FROM annotate_catalog.read_rows(watch_row.source::oid, layout, tickets, false) r
    WHERE r.image IS NOT NULL AND r.tags IS NULL
      AND NOT annotate_catalog.has_failed(watch_row.id, tickets[r.n].key));
END $$;
COMMENT ON FUNCTION annotate_catalog.count_missed_rows
  IS 'the sampled rows that a watch has missed';

CREATE FUNCTION annotate_catalog.check_watch(caller oid, source oid)
  RETURNS SETOF annotate.watch_check LANGUAGE plpgsql AS $$
DECLARE
  sample_size CONSTANT integer := 2000;
  comparison_size CONSTANT integer := 20;
  watch_row annotate_catalog.watch;
  layout annotate_catalog.layout;
  sample_sql text;
  result annotate.watch_check;
BEGIN
  PERFORM annotate_catalog.check_owns_table(caller, source);
  FOR watch_row IN SELECT * FROM annotate_catalog.list_table_watches(source) LOOP
    layout := annotate_catalog.get_layout(watch_row);
    CONTINUE WHEN layout.tags IS NULL OR annotate_catalog.is_distributed(source);
    sample_sql := format(
      'FROM %s TABLESAMPLE pg_catalog.system(%s) REPEATABLE (%s) WHERE t.%I IS NOT NULL',
      layout.relation,
      100 * sample_size / greatest(annotate_catalog.estimate_row_count(source), sample_size),
      random(), layout.image);
    result := ROW(
      layout.tags, 0, annotate_catalog.count_missed_rows(watch_row, layout, sample_sql), 0, 0);
    SELECT * INTO result.sampled_rows FROM annotate_catalog.run_as_owner(source,
      'SELECT pg_catalog.count(*) ' || sample_sql, '{}') AS (row_count bigint);
    IF layout.words IS NULL AND annotate_catalog.is_idle(watch_row)
      AND current_setting('pg_annotate.enabled')::boolean
      AND annotate_catalog.can_use_model(annotate_catalog.get_table_owner(source),
                                         annotate_catalog.find_model(watch_row.model)) IS NOT FALSE
      AND watch_row.version IS DISTINCT FROM 0 THEN
      -- The margin allows for labels near their threshold, which depend on the precision.
      SELECT count(*), count(*) FILTER (WHERE distance > 0.5)
      INTO result.compared_rows, result.differing_rows
      FROM annotate_catalog.run_as_owner(source, format(
        'SELECT tags::%1$s.labelvec OPERATOR(%1$s.<->) %1$s.annotate_image(image::pg_catalog.bytea,
           %2$L::pg_catalog.text, %3$L::integer, ''null''::pg_catalog.text, NULL::pg_catalog.text[])
         FROM (SELECT t.%4$I, t.%5$I %6$s AND t.%4$I IS NOT NULL
               ORDER BY pg_catalog.random() LIMIT %7$s) AS r(tags, image)',
        annotate_catalog.get_extension_schema(), annotate_catalog.get_model_name(watch_row),
        nullif(watch_row.top_k, 0), layout.tags, layout.image, sample_sql, comparison_size),
        '{}') AS (distance float8);
    END IF;
    RETURN NEXT result;
  END LOOP;
END $$;
COMMENT ON FUNCTION annotate_catalog.check_watch IS 'implements annotate.check_watch';

CREATE FUNCTION annotate.check_watch(source regclass) RETURNS SETOF annotate.watch_check
  AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C STRICT;
COMMENT ON FUNCTION annotate.check_watch IS 'checks a sample of the rows of a watched table';
