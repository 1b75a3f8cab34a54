\echo Use "ALTER EXTENSION pg_annotate UPDATE" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

-- CREATE OR REPLACE cannot rename a function or a parameter, so the internal functions are dropped
-- and created again, except those on which a type or a view depends.
DROP EVENT TRIGGER pg_annotate_on_alter, pg_annotate_on_drop;
DO $$
BEGIN
  EXECUTE (
    SELECT 'DROP FUNCTION ' || string_agg(p.oid::regprocedure::text, ', ')
    FROM pg_proc p JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = (p.tableoid, p.oid, 'e')
    WHERE p.pronamespace = 'annotate_catalog'::regnamespace AND p.proname NOT IN (
      'role_in', 'role_out', 'relation_in', 'relation_out', 'engine_status', 'running_tasks'));
END $$;

ALTER TYPE annotate_catalog.place RENAME TO queue_offset;
ALTER TYPE annotate_catalog.position RENAME TO queue_position;
ALTER TYPE annotate_catalog.ticket RENAME ATTRIBUTE set_aside TO skip_reason;

ALTER TABLE annotate_catalog.watch ADD creator annotate_catalog.role;
UPDATE annotate_catalog.watch SET creator = (SELECT relowner FROM pg_class WHERE oid = source::oid);
-- The empty key_version has every table scanned again, for rows that 0.3.0 has missed.
ALTER TABLE annotate_catalog.scan ADD key_version text NOT NULL DEFAULT '',
  ADD requeues boolean NOT NULL DEFAULT true, ADD swept_to bytea;

CREATE TYPE annotate.watch_check AS (
  tags_column name, sampled_rows bigint, missed_rows bigint, compared_rows bigint,
  differing_rows bigint
);

-- cmake/join_sql.cmake expands these directives.
-- @comments schema.sql
-- @comments types/labelvec.sql
-- @comments types/labelvec_compare.sql
-- @comments types/labelquery.sql
-- @comments types/gin.sql
-- @comments types/gist.sql
-- @comments types/facets.sql
-- @comments catalog/oid_types.sql
-- @comments catalog/model_tables.sql
-- @replace_functions catalog/privileges.sql
-- @replace_functions catalog/models.sql
-- @replace_functions catalog/citus.sql
-- @comments watch/tables.sql
-- @include watch/history_tables.sql
-- @replace_functions watch/helpers.sql
-- @replace_functions watch/layout.sql
-- @replace_functions watch/model_version.sql
-- @replace_functions watch/trigger_support.sql
-- @replace_functions watch/stored_features.sql
-- @replace_functions watch/scan.sql
-- @replace_functions watch/next_work.sql
-- @replace_functions watch/claim_work.sql
-- @replace_functions watch/finish_work.sql
-- @replace_functions watch/create.sql
-- @replace_functions watch/control.sql
-- @replace_functions watch/status.sql
-- @replace_functions watch/check.sql
-- @replace_functions watch/shards.sql
-- @replace_functions watch/events.sql
-- @replace_functions watch/restore.sql
-- @comments api/annotate.sql
-- @comments api/engine.sql
-- @replace_functions api/models.sql
-- @replace_functions api/privileges.sql
-- @comments api/training.sql
-- @replace_functions api/evaluation.sql
-- @comments api/label_quality.sql
-- @replace_functions api/progress.sql
-- @replace_functions api/make_searchable.sql
-- @include watch/catalog_triggers.sql
-- @include catalog/function_privileges.sql

DO $$
DECLARE
  label_column record;
BEGIN
  -- The triggers now carry their watch's definition, for schema-only dumps.
  PERFORM annotate_catalog.create_triggers(w, l.image, l.tags, l.words)
  FROM annotate_catalog.watch w, annotate_catalog.get_layout(w) l
  WHERE l.tags IS NOT NULL AND w.mode <> 'off';
  PERFORM annotate_catalog.create_watches_from_triggers(tgrelid) FROM pg_trigger
  WHERE tgfoid = 'annotate.watch_trigger'::regproc AND tgname ~ '_columns$';

  -- A label with a dotted capital I now has the match key of one without the dot.
  FOR label_column IN
    SELECT r.oid, r.relnamespace::regnamespace AS schema, r.relname, a.attname,
      format('%s.%I', t.typnamespace::regnamespace, t.typname) AS type
    FROM pg_attribute a JOIN pg_class r ON r.oid = a.attrelid
    JOIN pg_type t ON t.oid = annotate_catalog.get_base_type(a.atttypid)
    WHERE r.relkind = 'r' AND r.relpersistence <> 't' AND a.attgenerated = '' AND a.attnum > 0
      AND NOT a.attisdropped AND '@extschema@.labelvec'::regtype IN (t.oid, t.typelem)
  LOOP
    BEGIN
      PERFORM FROM annotate_catalog.run_as_owner(label_column.oid, format(
        'UPDATE ONLY %1$s.%2$I SET %3$I = %3$I::pg_catalog.text::%4$s
         WHERE pg_catalog.record_image_ne(ROW(%3$I::%4$s), ROW(%3$I::pg_catalog.text::%4$s))
         RETURNING true',
        label_column.schema, label_column.relname, label_column.attname, label_column.type),
        '{}') AS (is_written boolean);
    EXCEPTION WHEN OTHERS THEN
      RAISE WARNING 'could not rewrite the labels in column "%" of %: %',
        label_column.attname, label_column.oid::regclass, SQLERRM
        USING HINT = 'Cast its values to text and back, so that a dotted capital I matches i.';
    END;
  END LOOP;
  PERFORM annotate_catalog.wake_worker() FROM annotate_catalog.watch;
END $$;
