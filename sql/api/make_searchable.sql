-- One call that prepares a table for search.

CREATE FUNCTION annotate.make_searchable(source regclass, model text DEFAULT 'default')
  RETURNS void LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
  state annotate.watch_state;
BEGIN
  -- Serializes concurrent calls without blocking readers or writers.
  EXECUTE format('LOCK TABLE %s IN SHARE UPDATE EXCLUSIVE MODE', source);
  SELECT * INTO state FROM annotate.watches() s WHERE s.source = source
  ORDER BY s.tags_column <> 'tags', s.tags_column LIMIT 1;
  IF NOT FOUND THEN
    state.tags_column := 'tags';
    IF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = source AND attname = 'tags') THEN
      EXECUTE format('ALTER TABLE %s ADD tags %s', source, pg_typeof(NULL::@extschema@.labelvec));
    END IF;
    PERFORM annotate.watch(source, tags_column => 'tags', model => model,
                           options => '{"follow": true, "store_features": true}');
  ELSIF model NOT IN ('default', state.model, regexp_replace(state.model, '@[0-9]+$', '')) THEN
    RAISE duplicate_object
      USING MESSAGE = format('%s is already watched with model "%s"', source, state.model),
      HINT = 'annotate.watch() changes a watch''s model.';
  END IF;
  IF NOT EXISTS (
    SELECT FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am m ON m.oid = c.relam
    JOIN pg_attribute a ON a.attrelid = source AND a.attnum = i.indkey[0]
    WHERE i.indrelid = source AND i.indisvalid AND i.indpred IS NULL AND m.amname = 'gist'
      AND a.attname = state.tags_column
  ) THEN
    EXECUTE format('CREATE INDEX ON %s USING gist (%I)', source, state.tags_column);
  END IF;
END $$;
COMMENT ON FUNCTION annotate.make_searchable
  IS 'adds a tags column, its index and a watch to a table';
