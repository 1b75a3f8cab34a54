-- Granting and revoking the use of models and the right to train.

CREATE FUNCTION annotate_catalog.set_model_usage(
  caller oid, model text, role name, is_allowed boolean
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  grantees oid[] := (annotate_catalog.lock_managed_model(caller, model)).users::oid[];
  grantee oid;
BEGIN
  IF model = 'default' AND NOT is_allowed THEN
    RAISE invalid_grant_operation USING MESSAGE = 'model "default" serves every role',
      HINT = 'Drop it, and train a model of another name.';
  ELSIF role = 'public' THEN
    UPDATE annotate_catalog.model m SET is_public = is_allowed WHERE m.name = model;
  ELSE
    grantee := annotate_catalog.get_role_oid(role);
    UPDATE annotate_catalog.model m
    SET users = array_remove(grantees, grantee) || CASE WHEN is_allowed THEN ARRAY[grantee] END
    WHERE m.name = model;
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.set_model_usage IS 'grants or revokes the use of a model';

CREATE FUNCTION annotate_catalog.grant_model(caller oid, model text, role name) RETURNS void
  LANGUAGE sql RETURN annotate_catalog.set_model_usage(caller, model, role, true);
COMMENT ON FUNCTION annotate_catalog.grant_model IS 'implements annotate.grant_model';

CREATE FUNCTION annotate.grant_model(model text, role name) RETURNS void
  AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C;
COMMENT ON FUNCTION annotate.grant_model IS 'lets a role use a model';

CREATE FUNCTION annotate_catalog.revoke_model(caller oid, model text, role name) RETURNS void
  LANGUAGE sql RETURN annotate_catalog.set_model_usage(caller, model, role, false);
COMMENT ON FUNCTION annotate_catalog.revoke_model IS 'implements annotate.revoke_model';

CREATE FUNCTION annotate.revoke_model(model text, role name) RETURNS void
  AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C;
COMMENT ON FUNCTION annotate.revoke_model IS 'stops a role from using a model';

CREATE FUNCTION annotate_catalog.revoke_training(caller oid, role name) RETURNS void
  LANGUAGE plpgsql AS $$
DECLARE
  trainer_id oid := annotate_catalog.get_role_oid(role);
BEGIN
  IF NOT annotate_catalog.is_database_owner(caller) THEN
    RAISE insufficient_privilege
      USING MESSAGE = 'must be owner of the database to grant or revoke training';
  END IF;
  DELETE FROM annotate_catalog.trainer t WHERE t.role::oid = trainer_id;
END $$;
COMMENT ON FUNCTION annotate_catalog.revoke_training IS 'implements annotate.revoke_training';

CREATE FUNCTION annotate.revoke_training(role name) RETURNS void
  AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C;
COMMENT ON FUNCTION annotate.revoke_training IS 'stops a role from training and importing models';

CREATE FUNCTION annotate_catalog.grant_training(caller oid, role name) RETURNS void
  LANGUAGE plpgsql AS $$
BEGIN
  PERFORM annotate_catalog.revoke_training(caller, role);
  INSERT INTO annotate_catalog.trainer (role)
  VALUES (annotate_catalog.get_role_oid(grant_training.role));
END $$;
COMMENT ON FUNCTION annotate_catalog.grant_training IS 'implements annotate.grant_training';

CREATE FUNCTION annotate.grant_training(role name) RETURNS void
  AS 'MODULE_PATHNAME', 'forward_to_catalog' LANGUAGE C;
COMMENT ON FUNCTION annotate.grant_training IS 'lets a role train and import models';

CREATE VIEW annotate.trainers AS
SELECT DISTINCT r.rolname AS role
FROM annotate_catalog.trainer t JOIN pg_roles r ON r.oid = t.role::oid;
COMMENT ON VIEW annotate.trainers IS 'the roles that were allowed to train';
COMMENT ON TYPE annotate.trainers IS 'row type';
GRANT SELECT ON annotate.trainers TO PUBLIC;
