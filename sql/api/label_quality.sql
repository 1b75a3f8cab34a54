-- Label error detection and active learning.

CREATE FUNCTION annotate.suspects(
  source regclass, image_column name DEFAULT NULL, labels_column name DEFAULT NULL,
  backbone text DEFAULT NULL, options jsonb DEFAULT '{}'
) RETURNS TABLE (key text, label text, problem text, score real)
  AS 'MODULE_PATHNAME', 'find_suspects' LANGUAGE C;
COMMENT ON FUNCTION annotate.suspects
  IS 'the labels of a table that are likely to be wrong or missing';

CREATE FUNCTION annotate.suggest(
  source regclass, count integer DEFAULT 20, model text DEFAULT 'default',
  image_column name DEFAULT NULL, labels_column name DEFAULT NULL, options jsonb DEFAULT '{}'
) RETURNS TABLE (key text, score real) AS 'MODULE_PATHNAME', 'suggest_rows' LANGUAGE C;
COMMENT ON FUNCTION annotate.suggest IS 'the unlabelled rows to label next, for active learning';
