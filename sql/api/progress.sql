-- The annotate.progress view: running tasks and watches.

CREATE FUNCTION annotate_catalog.running_tasks() RETURNS text AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION annotate_catalog.running_tasks
  IS 'the status files of running tasks as JSON, for annotate.progress';

CREATE VIEW annotate.progress WITH (security_barrier) AS
SELECT task, source, model, phase, done, waiting, rate,
  make_interval(secs => round(waiting / nullif(rate, 0))) AS time_left,
  started, pid, tags_column, failed, error
FROM (
  SELECT t.task, t.source::regclass, t.model, t.phase, t.done, t.total - t.done AS waiting, t.rate,
    to_timestamp(t.started) AS started, t.pid, NULL::name AS tags_column, NULL::bigint AS failed,
    NULL AS error
  FROM jsonb_to_recordset(annotate_catalog.running_tasks()::jsonb) AS t (
    task text, source oid, model text, phase text, done bigint, total bigint, rate float8,
    started float8, pid integer, role oid)
  WHERE pg_has_role(t.role, 'USAGE') OR pg_has_role('pg_read_all_stats', 'USAGE')
  UNION ALL
  SELECT 'watch', source, model, phase, done, waiting, rate, NULL, NULL, tags_column, failed, error
  FROM annotate.monitored_watches()
) AS tasks;
COMMENT ON VIEW annotate.progress IS 'your watches, and the tasks that are running';
COMMENT ON TYPE annotate.progress IS 'row type';
GRANT SELECT ON annotate.progress TO PUBLIC;
