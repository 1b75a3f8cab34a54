-- On Citus, each shard has an ordinary watch on its own node, and the coordinator's watch only
-- holds their settings. Its worker sends those after the commit: the user's transaction may hold
-- locks on the shards, or have created a model that they cannot see yet.

CREATE FUNCTION annotate_catalog.build_shard_settings(watch_row annotate_catalog.watch)
  RETURNS jsonb LANGUAGE sql STABLE
  RETURN (SELECT to_jsonb(watch_row) - 'source' - 'creator' || jsonb_build_object(
            'image', l.image, 'tags', l.tags,
            'options', annotate_catalog.get_options(watch_row) - 'follow')
          FROM annotate_catalog.get_layout(watch_row) l);
COMMENT ON FUNCTION annotate_catalog.build_shard_settings
  IS 'the settings that the watches of the shards must have';

-- Calls annotate.on_shard() for every placement of every shard, and returns the responses. Any
-- reader of the table can cause this call, so it avoids run_command_on_placements(): that is
-- PL/pgSQL, and the reader's temporary objects could shadow those of Citus.
CREATE FUNCTION annotate_catalog.call_shards(watch_row annotate_catalog.watch, request text)
  RETURNS SETOF jsonb LANGUAGE plpgsql AS $$
DECLARE
  settings jsonb := annotate_catalog.build_shard_settings(watch_row);
  query text;
  response record;
BEGIN
  SELECT format('SELECT success, result FROM pg_catalog.master_run_on_worker(%L, %L, %L, true)',
    array_agg(p.nodename), array_agg(p.nodeport),
    array_agg(format('SELECT annotate.on_shard(%L, %L, %L)', p.name, request, settings)))
  INTO query
  FROM (SELECT nodename, nodeport, shard_name(logicalrelid, shardid) AS name
        FROM pg_dist_shard JOIN pg_dist_shard_placement USING (shardid)
        WHERE logicalrelid = watch_row.source::oid AND shardstate = 1 ORDER BY shardid) p;
  FOR response IN SELECT * FROM annotate_catalog.run_as_owner(watch_row.source::oid, query, '{}')
    AS (success boolean, result text)
  LOOP
    IF NOT response.success THEN
      RAISE connection_failure USING MESSAGE = format('on a shard of %s: %s',
        watch_row.source::oid::regclass, response.result);
    END IF;
    RETURN NEXT nullif(response.result, '')::jsonb;
  END LOOP;
END $$;
COMMENT ON FUNCTION annotate_catalog.call_shards IS 'calls annotate.on_shard on every shard';

CREATE FUNCTION annotate_catalog.get_shards_signature(watch_row annotate_catalog.watch) RETURNS text
  LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (SELECT concat(annotate_catalog.build_shard_settings(watch_row), count(*), ' ',
                        sum(hashint8extended(p.shardid, p.groupid)))
          FROM pg_dist_shard s JOIN pg_dist_placement p USING (shardid)
          WHERE s.logicalrelid = watch_row.source::oid);
END $$;
COMMENT ON FUNCTION annotate_catalog.get_shards_signature
  IS 'a value that changes with a watch, and when its shards move';

CREATE FUNCTION annotate_catalog.are_shards_synchronized(watch_row annotate_catalog.watch)
  RETURNS boolean LANGUAGE sql STABLE
  RETURN (annotate_catalog.get_last_scan((watch_row).id)).partitions
    IS NOT DISTINCT FROM annotate_catalog.get_shards_signature(watch_row);
COMMENT ON FUNCTION annotate_catalog.are_shards_synchronized
  IS 'whether the shards have the current settings of a watch';

CREATE FUNCTION annotate_catalog.synchronize_shards(watch_row annotate_catalog.watch) RETURNS void
  LANGUAGE plpgsql AS $$
DECLARE
  signature text;
BEGIN
  IF annotate_catalog.are_shards_synchronized(watch_row) THEN
    RETURN;
  END IF;
  watch_row := annotate_catalog.lock_watch(watch_row.id, true);
  signature := annotate_catalog.get_shards_signature(watch_row);
  PERFORM annotate_catalog.call_shards(watch_row, 'obey');
  DELETE FROM annotate_catalog.fault WHERE watch = watch_row.id;
  DELETE FROM annotate_catalog.scan WHERE watch = watch_row.id;
  INSERT INTO annotate_catalog.scan VALUES (watch_row.id, 0, '', signature, NULL, 0, true);
  IF watch_row.mode = 'off' THEN
    PERFORM annotate_catalog.remove_watch(watch_row);
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.synchronize_shards
  IS 'sends the settings of a watch to its shards';

-- `request` is 'obey' (apply `settings`), or one of the queries 'idle', 'state' and 'failures'.
CREATE FUNCTION annotate_catalog.on_shard(caller oid, shard oid, request text, settings jsonb)
  RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  requested annotate_catalog.watch := jsonb_populate_record(NULL::annotate_catalog.watch, settings);
  watch_row annotate_catalog.watch := annotate_catalog.find_watch(shard, settings ->> 'tags');
BEGIN
  PERFORM annotate_catalog.check_owns_table(caller, shard);
  IF request <> 'obey' THEN
    RETURN CASE WHEN watch_row.id IS NULL THEN NULL
      WHEN request = 'idle' THEN to_jsonb(annotate_catalog.is_idle(watch_row))
      WHEN request = 'state' THEN to_jsonb(annotate_catalog.get_state(watch_row)) - 'source'
      ELSE (SELECT jsonb_agg(to_jsonb(f) - 'source')
        FROM annotate_catalog.list_failures(watch_row) f) END;
  ELSIF requested.mode = 'off' THEN
    PERFORM annotate_catalog.remove_watch(annotate_catalog.lock_watch(watch_row.id, true));
    RETURN NULL;
  END IF;

  -- A shard that is new to this node may have moved here with tags that are out of date.
  IF watch_row.id IS NULL OR requested.relabels > watch_row.relabels OR
     (annotate_catalog.get_model_name(watch_row), watch_row.mode,
       annotate_catalog.get_options(watch_row) - 'follow') <>
     (annotate_catalog.get_model_name(requested), requested.mode, settings -> 'options') THEN
    PERFORM annotate_catalog.watch(caller, shard, settings ->> 'image', settings ->> 'tags',
      annotate_catalog.get_model_name(requested), requested.mode,
      settings -> 'options' || jsonb_build_object('existing',
        CASE WHEN requested.relabels > coalesce(watch_row.relabels, 0) THEN 'replace'
          ELSE 'keep' END));
  END IF;
  IF requested.retries > watch_row.retries THEN
    PERFORM annotate_catalog.retry(caller, shard);
  END IF;
  watch_row := annotate_catalog.find_watch(shard, settings ->> 'tags');
  UPDATE annotate_catalog.watch
  SET (paused, relabels, retries) = (requested.paused, requested.relabels, requested.retries)
  WHERE id = watch_row.id;
  PERFORM annotate_catalog.wake_worker();
  RETURN NULL;
END $$;
COMMENT ON FUNCTION annotate_catalog.on_shard IS 'implements annotate.on_shard';

CREATE FUNCTION annotate.on_shard(shard regclass, question text, instructions jsonb) RETURNS jsonb
  AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C STRICT;
COMMENT ON FUNCTION annotate.on_shard
  IS 'for a Citus coordinator: configures or queries the watch of a shard';
