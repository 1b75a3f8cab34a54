-- The features that watches store with the option store_features.

-- Returns the features, or NULL, for each of `digests`. It reads only watches on tables that have
-- the same owner as `source`, since that role could equally change the images.
CREATE FUNCTION annotate_catalog.features_by_digest(
  caller oid, source oid, recipe text, digests text[]
) RETURNS bytea[] LANGUAGE plpgsql STABLE
  SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
  SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_variable
DECLARE
  watch_ids text[] := ARRAY(
    SELECT w.id FROM annotate_catalog.watch w
    WHERE annotate_catalog.get_table_owner(w.source::oid)
      = annotate_catalog.get_table_owner(source));
BEGIN
  RETURN ARRAY(
    SELECT (SELECT f.features FROM annotate_catalog.feature f
            WHERE f.digest = decode(requested.hex, 'hex') AND f.recipe = recipe
              AND f.watch = ANY (watch_ids) LIMIT 1)
    FROM unnest(digests) WITH ORDINALITY AS requested(hex, n) ORDER BY requested.n);
END $$;
COMMENT ON FUNCTION annotate_catalog.features_by_digest
  IS 'the stored features of images, where there are any';

-- Queues the keys of the next page of stored features, so that a worker removes the features of
-- deleted rows.
CREATE FUNCTION annotate_catalog.sweep_features(watch_id text, INOUT swept_to bytea)
  LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
  page_end bytea := (
    SELECT digest FROM (SELECT f.digest FROM annotate_catalog.feature f WHERE f.digest > swept_to
                        ORDER BY f.digest LIMIT 1000) page ORDER BY digest DESC LIMIT 1);
BEGIN
  INSERT INTO annotate_catalog.queue (watch, lane, key, replace)
  SELECT watch_id, 1, f.key, false FROM annotate_catalog.feature f
  WHERE f.digest > swept_to AND f.digest <= page_end AND f.watch = watch_id;
  swept_to := page_end;
END $$;
COMMENT ON FUNCTION annotate_catalog.sweep_features IS 'queues the keys of stored features';

-- The feature and failure tables can grow faster than their statistics are updated, so the planner
-- settings force an index scan.
CREATE FUNCTION annotate_catalog.has_features(watch_id text, key text[]) RETURNS boolean
  LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off AS $$
BEGIN
  RETURN EXISTS (SELECT FROM annotate_catalog.feature f WHERE f.watch = watch_id AND f.key = $2);
END $$;
COMMENT ON FUNCTION annotate_catalog.has_features IS 'whether a row has stored features';
