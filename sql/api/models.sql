-- Listing, inspecting, importing, exporting, rolling back and dropping models.

CREATE FUNCTION annotate.import_model(bytes bytea, model text DEFAULT 'default')
  RETURNS annotate.stored_model AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION annotate.import_model IS 'stores a model file as a new version';

CREATE FUNCTION annotate_catalog.export_model(caller oid, model text) RETURNS bytea
  LANGUAGE plpgsql STABLE AS $$
DECLARE
  version_row annotate_catalog.model_version := annotate_catalog.find_version(caller, model);
  -- Summaries from before 0.3.0 lack holds_examples, and a dump can restore them at any time.
  holds_examples boolean := coalesce(
    version_row.summary -> 'holds_examples' <> 'false',
    version_row.summary ->> 'method'
      NOT IN ('autoencoder', 'logistic', 'mean_vector', 'siamese', 'svm', 'wrsvm'));
BEGIN
  PERFORM annotate_catalog.check_not_built_in(coalesce(version_row.name, 'imagenet'));
  -- Every role may use this name without a grant.
  IF version_row.name = 'default' AND holds_examples
    AND NOT annotate_catalog.can_manage_model(caller, annotate_catalog.find_model(version_row.name))
  THEN
    RAISE insufficient_privilege USING MESSAGE = 'permission denied to export model "default"',
      DETAIL = 'It holds the features and labels of individual training images.',
      HINT = 'Its owner can store it under another name, and grant that.';
  END IF;
  RETURN annotate_catalog.model_bytes(caller, version_row.sha256);
END $$;
COMMENT ON FUNCTION annotate_catalog.export_model IS 'implements annotate.export_model';

CREATE FUNCTION annotate.export_model(model text DEFAULT 'default') RETURNS bytea
  AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C STABLE STRICT;
COMMENT ON FUNCTION annotate.export_model IS 'the file of a model';

CREATE FUNCTION annotate_catalog.rollback_model(caller oid, model text, version integer)
  RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
  model_row annotate_catalog.model := annotate_catalog.lock_managed_model(caller, model);
  target_version integer := version;
BEGIN
  IF target_version IS NULL THEN
    SELECT max(v.version) INTO target_version FROM annotate_catalog.model_version v
    WHERE v.name = model AND v.version < model_row.current_version;
    IF model = 'default' AND model_row.current_version > 0 THEN
      target_version := coalesce(target_version, 0);  -- The built-in model.
    END IF;
  END IF;
  IF target_version IS NULL THEN
    RAISE object_not_in_prerequisite_state
      USING MESSAGE =
        format('model "%s" has no version before %s', model, model_row.current_version),
      HINT = 'To remove it, use annotate.drop_model().';
  END IF;
  IF (model, target_version) <> ('default', 0) THEN
    PERFORM annotate_catalog.find_version(caller, model || '@' || target_version);
  END IF;
  UPDATE annotate_catalog.model m SET current_version = target_version WHERE m.name = model;
  PERFORM annotate_catalog.on_new_version(caller, model);
  RETURN target_version;
END $$;
COMMENT ON FUNCTION annotate_catalog.rollback_model IS 'implements annotate.rollback_model';

CREATE FUNCTION annotate.rollback_model(model text DEFAULT 'default', version integer DEFAULT NULL)
  RETURNS integer AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C;
COMMENT ON FUNCTION annotate.rollback_model IS 'makes another version of a model the current one';

CREATE FUNCTION annotate_catalog.drop_model(caller oid, model text, version integer) RETURNS void
  LANGUAGE plpgsql AS $$
DECLARE
  model_row annotate_catalog.model := annotate_catalog.lock_managed_model(caller, model);
  target_version integer := version;
BEGIN
  PERFORM annotate_catalog.check_unwatched(model, target_version);
  IF target_version IS NULL THEN
    DELETE FROM annotate_catalog.model m WHERE m.name = model;
  ELSIF target_version = model_row.current_version THEN
    RAISE object_in_use
      USING MESSAGE = format('version %s is the current one of model "%s"', target_version, model),
      HINT = 'Roll back to another version first, or drop the whole model.';
  ELSE
    PERFORM annotate_catalog.find_version(caller, model || '@' || target_version);
  END IF;
  DELETE FROM annotate_catalog.model_version v
  WHERE v.name = model AND v.version = coalesce(target_version, v.version);
  DELETE FROM annotate_catalog.model_part p
  WHERE p.name = model AND p.version = coalesce(target_version, p.version);
END $$;
COMMENT ON FUNCTION annotate_catalog.drop_model IS 'implements annotate.drop_model';

CREATE FUNCTION annotate.drop_model(model text, version integer DEFAULT NULL) RETURNS void
  AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C;
COMMENT ON FUNCTION annotate.drop_model IS 'removes a model, or one version of it';

CREATE TYPE annotate.model_version AS (
  model text, version integer, is_current boolean, method text, backbone text, images bigint,
  labels integer, f1 float8, image_f1 float8, map float8, owner name, granted_to name[],
  created timestamptz, size bigint, sha256 text, summary jsonb
);
COMMENT ON TYPE annotate.model_version IS 'a row of annotate.models';

CREATE FUNCTION annotate_catalog.model_versions(caller oid) RETURNS SETOF annotate.model_version
  LANGUAGE plpgsql STABLE AS $$
DECLARE
  model_row annotate_catalog.model;
  version_row annotate_catalog.model_version;
BEGIN
  RETURN NEXT jsonb_populate_record(NULL::annotate.model_version,
    '{"model": "imagenet", "version": 1, "is_current": true, "method": "built in",
      "backbone": "convnext-tiny", "granted_to": ["public"]}');
  FOR version_row IN SELECT * FROM annotate_catalog.model_version ORDER BY name, version LOOP
    model_row := annotate_catalog.find_model(version_row.name);
    RETURN QUERY
    SELECT version_row.name, version_row.version, version_row.version = model_row.current_version,
      s.method, s.backbone, s.images, s.labels, s.f1, s.image_f1, s.map,
      coalesce((SELECT rolname FROM pg_roles WHERE oid = model_row.owner::oid),
               (SELECT pg_get_userbyid(datdba) FROM pg_database
                 WHERE datname = current_database())),
      CASE WHEN model_row.is_public OR model_row.name = 'default' THEN '{public}'::name[] END
        || ARRAY(SELECT rolname FROM pg_roles WHERE oid = ANY (model_row.users::oid[])
                 ORDER BY rolname),
      version_row.created, version_row.size, version_row.sha256, version_row.summary
    FROM annotate_catalog.parse_model_summary(version_row.summary) s
    WHERE annotate_catalog.can_use_model(caller, model_row);
  END LOOP;
END $$;
COMMENT ON FUNCTION annotate_catalog.model_versions IS 'implements annotate.model_versions';

CREATE FUNCTION annotate.model_versions() RETURNS SETOF annotate.model_version
  AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C STABLE;
COMMENT ON FUNCTION annotate.model_versions IS 'the rows of annotate.models';

CREATE VIEW annotate.models AS SELECT * FROM annotate.model_versions();
COMMENT ON VIEW annotate.models IS 'the model versions that you may use';
COMMENT ON TYPE annotate.models IS 'row type';
GRANT SELECT ON annotate.models TO PUBLIC;

CREATE FUNCTION annotate.vocabulary(model text DEFAULT 'default')
  RETURNS TABLE (label text, threshold real)
  AS 'MODULE_PATHNAME', 'model_vocabulary' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 100000;
COMMENT ON FUNCTION annotate.vocabulary IS 'the labels of a model, with their thresholds';

-- A SQL-standard body is resolved at creation, so it does not depend on the caller's search path.
CREATE FUNCTION annotate.unknown_labels(query @extschema@.labelquery, model text DEFAULT 'default')
  RETURNS text[] LANGUAGE sql STABLE STRICT PARALLEL SAFE COST 100000
  RETURN @extschema@.labelquery_labels_except(
    query, ARRAY(SELECT label FROM annotate.vocabulary(model)));
COMMENT ON FUNCTION annotate.unknown_labels
  IS 'the labels of a query that are not in the vocabulary of a model';
