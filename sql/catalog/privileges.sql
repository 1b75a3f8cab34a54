-- Privilege checks on models.

CREATE FUNCTION annotate_catalog.is_database_owner(caller oid) RETURNS boolean
  LANGUAGE sql STABLE PARALLEL SAFE
  RETURN pg_has_role(caller, 'pg_database_owner', 'USAGE');
COMMENT ON FUNCTION annotate_catalog.is_database_owner IS 'whether the caller owns this database';

CREATE FUNCTION annotate_catalog.can_manage_model(caller oid, model annotate_catalog.model)
  RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE
  RETURN annotate_catalog.is_database_owner(caller)
    OR pg_has_role(caller, (model).owner::oid, 'USAGE');
COMMENT ON FUNCTION annotate_catalog.can_manage_model IS 'whether the caller may change a model';

CREATE FUNCTION annotate_catalog.can_use_model(caller oid, model annotate_catalog.model)
  RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE
  RETURN (model).name = 'default' OR (model).is_public
    OR annotate_catalog.can_manage_model(caller, model)
    OR EXISTS (SELECT FROM unnest((model).users::oid[]) AS r WHERE pg_has_role(caller, r, 'USAGE'));
COMMENT ON FUNCTION annotate_catalog.can_use_model IS 'whether the caller may label with a model';

CREATE FUNCTION annotate_catalog.get_role_oid(role name) RETURNS oid LANGUAGE plpgsql STABLE AS $$
DECLARE
  role_oid oid := (SELECT oid FROM pg_roles WHERE rolname = role);
BEGIN
  IF role_oid IS NULL THEN
    RAISE undefined_object USING MESSAGE = format('role "%s" does not exist', role);
  END IF;
  RETURN role_oid;
END $$;
COMMENT ON FUNCTION annotate_catalog.get_role_oid IS 'the OID of a role, which must exist';

CREATE FUNCTION annotate_catalog.raise_unknown_model(model text) RETURNS void
  LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
  RAISE undefined_object USING MESSAGE = format('model "%s" does not exist', model),
    HINT = 'See annotate.models, or train it with train_wrsvm().';
END $$;
COMMENT ON FUNCTION annotate_catalog.raise_unknown_model IS 'raises the error for a missing model';

CREATE FUNCTION annotate_catalog.check_can_manage_model(caller oid, model annotate_catalog.model)
  RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF NOT annotate_catalog.can_manage_model(caller, model) THEN
    RAISE insufficient_privilege USING MESSAGE = format('must be owner of model "%s"', model.name),
      HINT = 'Ask its owner or the database''s owner, or train a model of another name.';
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.check_can_manage_model
  IS 'raises unless the caller may change a model';

CREATE FUNCTION annotate_catalog.check_not_built_in(model text) RETURNS void
  LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
  IF model = 'imagenet' THEN
    RAISE reserved_name USING MESSAGE = 'model "imagenet" is built in',
      HINT = 'Only trained and imported models can be changed or exported. Use another name.';
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.check_not_built_in IS 'raises if a model is built in';

CREATE FUNCTION annotate_catalog.lock_managed_model(caller oid, model text)
  RETURNS annotate_catalog.model LANGUAGE plpgsql AS $$
DECLARE
  found_model annotate_catalog.model;
BEGIN
  PERFORM annotate_catalog.check_not_built_in(model);
  SELECT * INTO found_model FROM annotate_catalog.model m WHERE m.name = model FOR UPDATE;
  IF NOT FOUND THEN
    PERFORM annotate_catalog.raise_unknown_model(model);
  END IF;
  PERFORM annotate_catalog.check_can_manage_model(caller, found_model);
  RETURN found_model;
END $$;
COMMENT ON FUNCTION annotate_catalog.lock_managed_model
  IS 'locks and returns a model that the caller may change';
