-- The triggers on the extension's own tables, and the event triggers.

CREATE TRIGGER merge_restored BEFORE INSERT ON annotate_catalog.watch
  FOR EACH ROW EXECUTE FUNCTION annotate_catalog.merge_restored_watch();
ALTER TABLE annotate_catalog.watch ENABLE ALWAYS TRIGGER merge_restored;

DO $$
DECLARE
  table_name text;
BEGIN
  FOREACH table_name IN ARRAY
    '{queue, scan, tally, fault, failure, feature, superseded_tags, pending_version}'::text[]
  LOOP
    EXECUTE format(
      'CREATE TRIGGER skip_replicated BEFORE INSERT OR UPDATE OR DELETE ON annotate_catalog.%1$I
         FOR EACH ROW EXECUTE FUNCTION annotate_catalog.skip_replicated_change();
       ALTER TABLE annotate_catalog.%1$I ENABLE REPLICA TRIGGER skip_replicated', table_name);
  END LOOP;
END $$;

CREATE EVENT TRIGGER pg_annotate_on_drop ON sql_drop EXECUTE FUNCTION annotate_catalog.on_drop();
COMMENT ON EVENT TRIGGER pg_annotate_on_drop IS 'removes the watch of a dropped table or column';
ALTER EVENT TRIGGER pg_annotate_on_drop ENABLE ALWAYS;

CREATE EVENT TRIGGER pg_annotate_on_alter ON ddl_command_end
  WHEN TAG IN ('ALTER TABLE', 'ALTER INDEX', 'ALTER TYPE', 'CREATE TRIGGER')
  EXECUTE FUNCTION annotate_catalog.on_alter();
COMMENT ON EVENT TRIGGER pg_annotate_on_alter
  IS 'wakes the worker when a table may have rows to scan';
ALTER EVENT TRIGGER pg_annotate_on_alter ENABLE ALWAYS;
