-- Citus support. The model tables become reference tables. See also watch/shards.sql.

CREATE FUNCTION annotate_catalog.is_distributed(source oid) RETURNS boolean
  LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
  IF to_regclass('pg_catalog.pg_dist_partition') IS NULL THEN
    RETURN false;
  END IF;
  RETURN EXISTS (SELECT FROM pg_dist_partition WHERE logicalrelid = source);
END $$;
COMMENT ON FUNCTION annotate_catalog.is_distributed IS 'whether Citus distributes a table';

-- Without this check, `default` would silently resolve to the built-in model on such a node.
CREATE FUNCTION annotate_catalog.check_node_has_models() RETURNS void
  LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
  IF to_regclass('pg_catalog.pg_dist_local_group') IS NULL THEN
    RETURN;
  ELSIF (SELECT groupid FROM pg_dist_local_group) <> 0
     AND NOT annotate_catalog.is_distributed('annotate_catalog.model'::regclass) THEN
    RAISE object_not_in_prerequisite_state USING MESSAGE = 'this Citus node has no models',
      HINT = 'Call annotate.distribute_models() on the coordinator, once.';
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.check_node_has_models
  IS 'raises on a Citus node that lacks the models';

CREATE FUNCTION annotate_catalog.distribute_models(caller oid) RETURNS void
  LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
  model_table regclass;
BEGIN
  IF NOT annotate_catalog.is_database_owner(caller) THEN
    RAISE insufficient_privilege
      USING MESSAGE = 'must be owner of the database to distribute models';
  ELSIF to_regclass('pg_catalog.pg_dist_partition') IS NULL THEN
    RAISE object_not_in_prerequisite_state USING MESSAGE = 'this database does not use Citus';
  END IF;
  FOREACH model_table IN ARRAY
    '{annotate_catalog.model, annotate_catalog.model_version,
      annotate_catalog.model_part}'::regclass[]
  LOOP
    CONTINUE WHEN annotate_catalog.is_distributed(model_table);
    PERFORM create_reference_table(model_table),
      truncate_local_data_after_distributing_table(model_table);
  END LOOP;
END $$;
COMMENT ON FUNCTION annotate_catalog.distribute_models IS 'implements annotate.distribute_models';

CREATE FUNCTION annotate.distribute_models() RETURNS void
  AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C;
COMMENT ON FUNCTION annotate.distribute_models
  IS 'copies the models to every Citus node, now and later';

CREATE FUNCTION annotate_catalog.execute_locally(statement text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  previous_value text := current_setting('citus.enable_ddl_propagation', true);
BEGIN
  PERFORM set_config('citus.enable_ddl_propagation', 'off', true) WHERE previous_value IS NOT NULL;
  EXECUTE statement;
  PERFORM set_config('citus.enable_ddl_propagation', previous_value, true)
  WHERE previous_value IS NOT NULL;
END $$;
COMMENT ON FUNCTION annotate_catalog.execute_locally IS 'runs DDL without Citus propagating it';
