\echo Use "CREATE EXTENSION pg_annotate" to load this file. \quit

-- Views and SQL function bodies resolve their names at creation, so an object that a user has
-- put in the extension's schema must not shadow PostgreSQL's own.
SET LOCAL search_path = pg_catalog, pg_temp;

CREATE SCHEMA annotate;
COMMENT ON SCHEMA annotate IS 'functions and views of pg_annotate';
GRANT USAGE ON SCHEMA annotate TO PUBLIC;

-- A function here whose first parameter is `caller` is run by the library as the extension's owner,
-- with search_path = pg_catalog, pg_temp. The library calls it by name, also on an older catalog
-- before ALTER EXTENSION UPDATE, so its released name must not change.
--
-- Users access this schema only through views and functions. The database's owner may read it,
-- which pg_dump requires. Row-level security on a dumped table would abort the dump.
CREATE SCHEMA annotate_catalog;
COMMENT ON SCHEMA annotate_catalog IS 'tables and internal functions of pg_annotate';
GRANT USAGE ON SCHEMA annotate_catalog TO pg_database_owner;
