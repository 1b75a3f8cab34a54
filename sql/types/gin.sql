-- The GIN operator class, for @@.

CREATE FUNCTION @extschema@.labelvec_gin_extract_value(@extschema@.labelvec, internal, internal)
  RETURNS internal LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_gin_extract_value(@extschema@.labelvec, internal, internal)
  IS 'GIN support: the keys of a label vector';

CREATE FUNCTION @extschema@.labelvec_gin_extract_query(
    @extschema@.labelvec, internal, smallint, internal, internal, internal, internal)
  RETURNS internal LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_gin_extract_query(
    @extschema@.labelvec, internal, smallint, internal, internal, internal, internal)
  IS 'GIN support: the keys of a query';

CREATE FUNCTION @extschema@.labelvec_gin_triconsistent(
    internal, smallint, @extschema@.labelvec, integer, internal, internal, internal) RETURNS "char"
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_gin_triconsistent(
    internal, smallint, @extschema@.labelvec, integer, internal, internal, internal)
  IS 'GIN support: whether a row with these keys can match';

CREATE OPERATOR CLASS @extschema@.labelvec_ops DEFAULT FOR TYPE @extschema@.labelvec USING gin AS
  OPERATOR 1 @extschema@.@@ (@extschema@.labelvec, @extschema@.labelquery),
  FUNCTION 1 pg_catalog.byteacmp,
  FUNCTION 2 @extschema@.labelvec_gin_extract_value,
  FUNCTION 3 @extschema@.labelvec_gin_extract_query,
  FUNCTION 6 @extschema@.labelvec_gin_triconsistent,
  STORAGE bytea;
COMMENT ON OPERATOR CLASS @extschema@.labelvec_ops USING gin IS 'indexes label vectors';
COMMENT ON OPERATOR FAMILY @extschema@.labelvec_ops USING gin IS 'indexes label vectors';
