-- PL/pgSQL caches the types that a function's names resolved to when a session first called or
-- validated it. So only the library may do either, with its own search path. The views need
-- engine_status() and running_tasks().
REVOKE ALL ON ALL FUNCTIONS IN SCHEMA annotate_catalog FROM PUBLIC;
GRANT EXECUTE ON FUNCTION annotate_catalog.engine_status, annotate_catalog.running_tasks TO PUBLIC;
