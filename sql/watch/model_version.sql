-- Which model version a watch uses, and with whose privileges.

CREATE FUNCTION annotate_catalog.has_pending_version(watch_id text) RETURNS boolean
  LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN EXISTS (SELECT FROM annotate_catalog.pending_version p WHERE p.watch = watch_id);
END $$;
COMMENT ON FUNCTION annotate_catalog.has_pending_version IS 'whether a watch has a pending version';

-- The target version is the one that a worker will switch the watch to.
CREATE FUNCTION annotate_catalog.resolve_target_version(INOUT watch_row annotate_catalog.watch)
  LANGUAGE plpgsql STABLE AS $$
DECLARE
  pending annotate_catalog.pending_version;
BEGIN
  IF watch_row.version = 0 THEN
    watch_row.version :=
      coalesce((annotate_catalog.find_model(watch_row.model)).current_version, 0);
  ELSIF watch_row.follow THEN
    SELECT * INTO pending FROM annotate_catalog.pending_version p
    WHERE p.watch = watch_row.id AND p.model = watch_row.model ORDER BY p.serial DESC LIMIT 1;
    watch_row.version := CASE WHEN FOUND THEN pending.version ELSE watch_row.version END;
  END IF;
END $$;
COMMENT ON FUNCTION annotate_catalog.resolve_target_version
  IS 'a copy of a watch with its target version';

-- Returns the table's owner if it may use the model, or else the owner that created the watch:
-- REASSIGN OWNED transfers a table, but cannot transfer a model.
CREATE FUNCTION annotate_catalog.get_model_user(watch_row annotate_catalog.watch) RETURNS oid
  LANGUAGE plpgsql STABLE AS $$
DECLARE
  owner oid := annotate_catalog.get_table_owner(watch_row.source::oid);
BEGIN
  RETURN CASE
    WHEN NOT annotate_catalog.can_use_model(owner, annotate_catalog.find_model(watch_row.model))
    THEN coalesce(watch_row.creator::oid, owner) ELSE owner END;
END $$;
COMMENT ON FUNCTION annotate_catalog.get_model_user
  IS 'the role with whose privileges a watch uses its model';

CREATE FUNCTION annotate_catalog.describe_missing_model(watch_row annotate_catalog.watch)
  RETURNS text LANGUAGE sql STABLE
  RETURN CASE WHEN (watch_row).version IS DISTINCT FROM 0 THEN NULL
    WHEN (watch_row).model = '' THEN 'the restored triggers name no model: call annotate.watch()'
    ELSE format('model "%s" does not exist: import or train it', (watch_row).model) END;
COMMENT ON FUNCTION annotate_catalog.describe_missing_model IS 'why a restored watch has no model';

-- The caller has set lock_timeout.
CREATE FUNCTION annotate_catalog.move_to_target_version(INOUT watch_row annotate_catalog.watch)
  LANGUAGE plpgsql AS $$
DECLARE
  is_following boolean;
BEGIN
  watch_row := annotate_catalog.lock_watch(watch_row.id, true);
  -- One statement, so that it reads and deletes the pending versions under one snapshot.
  WITH deleted AS (
    DELETE FROM annotate_catalog.pending_version p WHERE p.watch = watch_row.id RETURNING p.model)
  SELECT (annotate_catalog.resolve_target_version(watch_row)).version,
    watch_row.follow AND EXISTS (SELECT FROM deleted WHERE model = watch_row.model)
  INTO watch_row.version, is_following;
  UPDATE annotate_catalog.watch SET version = watch_row.version WHERE id = watch_row.id;
  IF is_following AND (annotate_catalog.get_layout(watch_row)).keys IS NOT NULL THEN
    PERFORM annotate_catalog.label_rows(watch_row, true);
  END IF;
  watch_row := annotate_catalog.lock_watch(watch_row.id, true);
END $$;
COMMENT ON FUNCTION annotate_catalog.move_to_target_version
  IS 'switches a watch to its target version, and relabels';

CREATE FUNCTION annotate_catalog.needs_version_change(watch_row annotate_catalog.watch)
  RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN annotate_catalog.has_pending_version(watch_row.id) OR
    watch_row.version IS DISTINCT FROM (annotate_catalog.resolve_target_version(watch_row)).version;
END $$;
COMMENT ON FUNCTION annotate_catalog.needs_version_change
  IS 'whether a watch has yet to switch to its target version';
