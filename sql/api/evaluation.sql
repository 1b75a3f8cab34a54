-- Evaluating a model on a labelled table.

CREATE TYPE annotate.evaluation AS (
  images bigint, skipped bigint, labels integer, "precision" float8, recall float8, f1 float8,
  n_plus integer, image_precision float8, image_recall float8, image_f1 float8, map float8,
  hamming_loss float8, one_error float8, coverage float8, ranking_loss float8,
  ranking_average_precision float8, per_label jsonb
);
COMMENT ON TYPE annotate.evaluation IS 'the result of annotate.evaluate';

CREATE FUNCTION annotate_catalog.evaluation(caller oid, report text, skipped bigint)
  RETURNS annotate.evaluation LANGUAGE sql STABLE
  RETURN jsonb_populate_record(NULL::annotate.evaluation,
                               report::jsonb || jsonb_build_object('skipped', skipped));
COMMENT ON FUNCTION annotate_catalog.evaluation IS 'converts the engine''s JSON report to a row';

CREATE FUNCTION annotate.evaluate(
  source regclass, model text DEFAULT 'default', top_k integer DEFAULT 5,
  image_column name DEFAULT NULL, labels_column name DEFAULT NULL
) RETURNS annotate.evaluation AS 'MODULE_PATHNAME', 'evaluate_model' LANGUAGE C;
COMMENT ON FUNCTION annotate.evaluate IS 'the accuracy metrics of a model on a table';

CREATE FUNCTION annotate.evaluate_labels(
  source regclass, model text DEFAULT 'default', top_k integer DEFAULT 5,
  image_column name DEFAULT NULL, labels_column name DEFAULT NULL
) RETURNS TABLE (
  label text, support bigint, predicted bigint, correct bigint, "precision" float8, recall float8,
  f1 float8, average_precision float8
) LANGUAGE sql
BEGIN ATOMIC
  SELECT l.*
  FROM annotate.evaluate(source, model, top_k, image_column, labels_column) AS e,
    jsonb_to_recordset(e.per_label) AS l (
      label text, support bigint, predicted bigint, correct bigint, "precision" float8,
      recall float8, f1 float8, average_precision float8);
END;
COMMENT ON FUNCTION annotate.evaluate_labels IS 'the per-label metrics of a model on a table';
