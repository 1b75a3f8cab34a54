-- Looking up and storing model versions.

-- Queries on the model tables stay simple and pass no whole rows, since Citus may distribute them.
CREATE FUNCTION annotate_catalog.find_model(model text) RETURNS annotate_catalog.model
  LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  found_model annotate_catalog.model;
BEGIN
  SELECT * INTO found_model FROM annotate_catalog.model m WHERE m.name = $1;
  RETURN found_model;
END $$;
COMMENT ON FUNCTION annotate_catalog.find_model IS 'the catalog row of a model';

-- Returns NULL for the built-in model.
CREATE FUNCTION annotate_catalog.find_version(caller oid, model text)
  RETURNS annotate_catalog.model_version LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  pinned text[] := regexp_match(model, '^(.*)@([0-9]{1,9})$');
  found_model annotate_catalog.model := annotate_catalog.find_model(coalesce(pinned[1], model));
  found_version annotate_catalog.model_version;
BEGIN
  IF found_model.name IS NULL THEN
    IF model IN ('imagenet', 'imagenet@1') THEN
      RETURN NULL;
    END IF;
    PERFORM annotate_catalog.check_node_has_models();
    IF model = 'default' THEN
      RETURN NULL;
    END IF;
  ELSIF found_model.current_version = 0 AND pinned IS NULL THEN
    RETURN NULL;  -- `default` has been rolled back to the built-in model.
  ELSIF NOT annotate_catalog.can_use_model(caller, found_model) THEN
    RAISE insufficient_privilege
      USING MESSAGE = format('permission denied for model "%s"', found_model.name),
      HINT = 'Its owner can allow it with annotate.grant_model().';
  END IF;
  SELECT * INTO found_version FROM annotate_catalog.model_version v
  WHERE v.name = found_model.name
    AND v.version = coalesce(pinned[2]::integer, found_model.current_version);
  IF NOT FOUND THEN
    PERFORM annotate_catalog.raise_unknown_model(model);
  END IF;
  RETURN found_version;
END $$;
COMMENT ON FUNCTION annotate_catalog.find_version
  IS 'resolves name or name@version to a model version';

CREATE FUNCTION annotate_catalog.model_hash(caller oid, model text) RETURNS text
  LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
  RETURN coalesce((annotate_catalog.find_version(caller, model)).sha256, 'imagenet');
END $$;
COMMENT ON FUNCTION annotate_catalog.model_hash
  IS 'the SHA-256 that identifies a model to the engine';

CREATE FUNCTION annotate_catalog.model_bytes(caller oid, hash text) RETURNS bytea
  LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  version_row annotate_catalog.model_version;
BEGIN
  FOR version_row IN SELECT * FROM annotate_catalog.model_version WHERE sha256 = hash LOOP
    IF annotate_catalog.can_use_model(caller, annotate_catalog.find_model(version_row.name)) THEN
      RETURN (SELECT coalesce(string_agg(p.bytes, '' ORDER BY p.part), '')
              FROM annotate_catalog.model_part p
              WHERE p.name = version_row.name AND p.version = version_row.version);
    END IF;
  END LOOP;
  RETURN '';
END $$;
COMMENT ON FUNCTION annotate_catalog.model_bytes
  IS 'the model file with a SHA-256, if the caller may use it';

CREATE FUNCTION annotate_catalog.check_may_store(caller oid, model text) RETURNS void
  LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF current_setting('transaction_read_only')::boolean THEN
    RAISE read_only_sql_transaction
      USING MESSAGE = 'cannot store a model in a read-only transaction',
      HINT = 'Train on the primary server, in a transaction that may write.';
  END IF;
  IF NOT annotate_catalog.is_database_owner(caller) AND NOT EXISTS (
    SELECT FROM annotate_catalog.trainer t WHERE pg_has_role(caller, t.role::oid, 'USAGE')
  ) THEN
    RAISE insufficient_privilege USING MESSAGE = 'permission denied to train or import models',
      HINT = 'The database''s owner can allow it with annotate.grant_training().';
  END IF;
  IF octet_length(model) NOT BETWEEN 1 AND 200 OR model ~ '@[0-9]+$' THEN
    RAISE invalid_name USING MESSAGE = format('invalid model name "%s"', left(model, 200)),
      HINT = 'A name has 1 to 200 bytes, '
        'and does not end in @ and a number, which names a version.';
  END IF;
  PERFORM annotate_catalog.check_not_built_in(model);
  PERFORM annotate_catalog.check_can_manage_model(caller, m)
  FROM annotate_catalog.find_model(model) m WHERE m.name IS NOT NULL;
END $$;
COMMENT ON FUNCTION annotate_catalog.check_may_store
  IS 'raises unless the caller may store a model of this name';

-- The metrics come from training rows that were held out of the measured fit.
CREATE TYPE annotate.stored_model AS (
  model text, version integer, method text, backbone text, images bigint, labels integer,
  skipped bigint, held_out_images bigint, "precision" float8, recall float8, f1 float8,
  image_f1 float8, map float8
);
COMMENT ON TYPE annotate.stored_model IS 'a new model version, with its metrics on held-out rows';

CREATE FUNCTION annotate_catalog.parse_model_summary(summary jsonb) RETURNS annotate.stored_model
  LANGUAGE sql STABLE PARALLEL SAFE
  RETURN jsonb_populate_record(NULL::annotate.stored_model,
    coalesce(nullif(summary -> 'held_out', 'null'), '{}') || summary
      || jsonb_build_object('held_out_images', summary -> 'held_out' -> 'images'));
COMMENT ON FUNCTION annotate_catalog.parse_model_summary
  IS 'converts the JSON summary of a model to a row';

CREATE FUNCTION annotate_catalog.store_model(
  caller oid, model text, bytes bytea, summary text, skipped bigint
) RETURNS annotate.stored_model LANGUAGE plpgsql AS $$
DECLARE
  -- pg_dump fails on a value of several hundred megabytes.
  part_size CONSTANT integer := 8000000;
  model_row annotate_catalog.model;
  result annotate.stored_model := annotate_catalog.parse_model_summary(summary::jsonb);
BEGIN
  INSERT INTO annotate_catalog.model AS m (name, owner, current_version, last_version)
  VALUES (model, caller, 1, 1)
  ON CONFLICT (name) DO UPDATE
    SET current_version = m.last_version + 1, last_version = m.last_version + 1
  RETURNING * INTO model_row;
  -- Checked again, since another role may have created the name during training.
  PERFORM annotate_catalog.check_may_store(caller, model);

  INSERT INTO annotate_catalog.model_version
  VALUES (model, model_row.last_version, encode(sha256(bytes), 'hex'), length(bytes),
          summary::jsonb, clock_timestamp());
  INSERT INTO annotate_catalog.model_part
  SELECT model, model_row.last_version, part_index,
    substr(store_model.bytes, part_index * part_size + 1, part_size)
  FROM generate_series(0, (length(store_model.bytes) - 1) / part_size) AS part_index;

  IF model = 'default' THEN
    RAISE NOTICE 'model "default" now serves every role in this database'
      USING HINT = 'Any role can see its labels. A model of another name is private.';
  END IF;
  PERFORM annotate_catalog.on_new_version(caller, model);
  result.model := model;
  result.version := model_row.last_version;
  result.skipped := skipped;
  RETURN result;
END $$;
COMMENT ON FUNCTION annotate_catalog.store_model
  IS 'stores a model file and makes it the current version';

-- `expected_hash` identifies the version that is current in the snapshot of the caller's statement.
CREATE FUNCTION annotate_catalog.lock_to_extend(caller oid, model text, expected_hash text)
  RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  version_row annotate_catalog.model_version;
BEGIN
  PERFORM annotate_catalog.lock_managed_model(caller, model);
  version_row := annotate_catalog.find_version(caller, model);
  IF version_row.sha256 <> expected_hash THEN
    RAISE serialization_failure
      USING MESSAGE = format('model "%s" has changed since this statement began', model),
      HINT = 'Extend it again.';
  END IF;
  IF version_row.summary ->> 'method' IS DISTINCT FROM 'mean_vector' THEN
    RAISE wrong_object_type
      USING MESSAGE = format('model "%s" was not trained by mean_vector', model),
      HINT = 'No other method can be extended. Train it again on all rows.';
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.lock_to_extend
  IS 'locks a model before more examples are added to it';
