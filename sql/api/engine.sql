-- The annotate.engine view.

CREATE FUNCTION annotate_catalog.engine_status() RETURNS text AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION annotate_catalog.engine_status
  IS 'the engine''s status file as JSON, for annotate.engine';

CREATE VIEW annotate.engine AS
SELECT s.pid,
  CASE WHEN s.pid IS NOT NULL THEN 'running'
       WHEN current_setting('pg_annotate.enabled')::boolean THEN 'stopped'
       ELSE 'off' END AS state,
  s.device, s."precision", s.why_no_gpu, s.threads, s.max_memory,
  to_timestamp(s.started) AS started, s.images, s.batches, s.waiting, s.sandbox
FROM jsonb_to_record(coalesce(annotate_catalog.engine_status(), '{}')::jsonb) AS s (
  pid integer, device text, "precision" text, why_no_gpu text, threads integer, max_memory bigint,
  started float8, images bigint, batches bigint, waiting bigint, sandbox text);
COMMENT ON VIEW annotate.engine IS 'the status of the engine process';
COMMENT ON TYPE annotate.engine IS 'row type';
GRANT SELECT ON annotate.engine TO PUBLIC;
