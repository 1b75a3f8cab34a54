-- The functions that create models.

CREATE FUNCTION @extschema@.train_wrsvm(
  source regclass, image_column name DEFAULT NULL, labels_column name DEFAULT NULL,
  model text DEFAULT 'default', backbone text DEFAULT NULL, options jsonb DEFAULT '{}'
) RETURNS annotate.stored_model AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION @extschema@.train_wrsvm(regclass, name, name, text, text, jsonb)
  IS 'trains a weighted-ranking SVM on a table';

CREATE FUNCTION annotate.train(
  source regclass, method text, image_column name DEFAULT NULL, labels_column name DEFAULT NULL,
  model text DEFAULT 'default', backbone text DEFAULT NULL, options jsonb DEFAULT '{}',
  words_column name DEFAULT NULL
) RETURNS annotate.stored_model AS 'MODULE_PATHNAME', 'train_by_method' LANGUAGE C;
COMMENT ON FUNCTION annotate.train IS 'trains a model on a table with the given method';

CREATE FUNCTION annotate.define(
  labels text[], model text DEFAULT 'default', descriptions text[] DEFAULT NULL,
  source regclass DEFAULT NULL, image_column name DEFAULT NULL, backbone text DEFAULT NULL,
  options jsonb DEFAULT '{}'
) RETURNS annotate.stored_model AS 'MODULE_PATHNAME', 'define_model' LANGUAGE C;
COMMENT ON FUNCTION annotate.define IS 'creates a zero-shot model from label names';
