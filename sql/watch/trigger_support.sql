-- The functions that the row triggers call (extension/watch/trigger.cpp).

-- Returns is_sync, store_features and top_k, then the attribute numbers of the image, tags and key
-- columns in `relation`, which is the watched table or one of its partitions.
CREATE FUNCTION annotate_catalog.trigger_facts(caller oid, watch_id text, relation oid)
  RETURNS integer[] LANGUAGE sql STABLE
  RETURN (
    SELECT ARRAY[(w.mode = 'sync')::integer, w.store_features::integer, w.top_k] || ARRAY(
      SELECT a.attnum::integer
      FROM unnest(ARRAY[l.image, l.tags] || l.keys) WITH ORDINALITY AS c(name, n)
      JOIN pg_attribute a ON a.attrelid = trigger_facts.relation AND a.attname = c.name
        ORDER BY c.n)
    FROM annotate_catalog.watch w, annotate_catalog.get_layout(w) l
    WHERE w.id = watch_id AND l.tags IS NOT NULL
      AND (w.source::oid = trigger_facts.relation
           OR w.source::oid IN (SELECT pg_partition_ancestors(trigger_facts.relation)::oid)));
COMMENT ON FUNCTION annotate_catalog.trigger_facts
  IS 'the settings and column numbers for the triggers of a watch';

-- Returns NULL if the watch has none. `relation` is as for trigger_facts().
CREATE FUNCTION annotate_catalog.words_number(caller oid, watch_id text, relation oid)
  RETURNS integer LANGUAGE sql STABLE
  RETURN (SELECT a.attnum FROM annotate_catalog.watch w, annotate_catalog.get_layout(w) l
          JOIN pg_attribute a ON a.attrelid = words_number.relation AND a.attname = l.words
          WHERE w.id = watch_id);
COMMENT ON FUNCTION annotate_catalog.words_number
  IS 'the attribute number of the words column of a watch';

-- Returns NULL while the model is missing.
CREATE FUNCTION annotate_catalog.watch_model_hash(caller oid, watch_id text) RETURNS text
  LANGUAGE plpgsql STABLE AS $$
DECLARE
  watch_row annotate_catalog.watch := annotate_catalog.resolve_target_version(
    (SELECT x FROM annotate_catalog.watch x WHERE x.id = watch_id));
BEGIN
  RETURN CASE WHEN watch_row.version IS DISTINCT FROM 0 THEN annotate_catalog.model_hash(
    annotate_catalog.get_model_user(watch_row), annotate_catalog.get_model_name(watch_row)) END;
END $$;
COMMENT ON FUNCTION annotate_catalog.watch_model_hash IS 'the SHA-256 of the model of a watch';

CREATE FUNCTION annotate_catalog.watch_model_bytes(caller oid, watch_id text) RETURNS bytea
  LANGUAGE sql STABLE
  RETURN (SELECT annotate_catalog.model_bytes(annotate_catalog.get_model_user(w),
                                              annotate_catalog.watch_model_hash(caller, watch_id))
          FROM annotate_catalog.watch w WHERE w.id = watch_id);
COMMENT ON FUNCTION annotate_catalog.watch_model_bytes IS 'the file of the model of a watch';

CREATE FUNCTION annotate_catalog.record_superseded_tags(caller oid, watch_id text, digest bytea)
  RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO annotate_catalog.superseded_tags (watch, digest, superseded_at)
  VALUES (watch_id, digest, now());
END $$;
COMMENT ON FUNCTION annotate_catalog.record_superseded_tags
  IS 'records the tags of a replaced image';

CREATE FUNCTION annotate_catalog.are_tags_superseded(caller oid, watch_id text, digest bytea)
  RETURNS boolean LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off AS $$
BEGIN
  RETURN EXISTS (
    SELECT FROM annotate_catalog.superseded_tags s WHERE s.digest = $3 AND s.watch = watch_id);
END $$;
COMMENT ON FUNCTION annotate_catalog.are_tags_superseded
  IS 'whether tags are those of a replaced image';
