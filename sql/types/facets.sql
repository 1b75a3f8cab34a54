-- The aggregate that counts the labels of a result set.

CREATE FUNCTION annotate.facets_add(internal, @extschema@.labelvec) RETURNS internal
  LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION annotate.facets_add IS 'transition function of annotate.facets';

CREATE FUNCTION annotate.facets_combine(internal, internal) RETURNS internal
  LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION annotate.facets_combine IS 'combine function of annotate.facets';

CREATE FUNCTION annotate.facets_serialize(internal) RETURNS bytea
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION annotate.facets_serialize IS 'serialization function of annotate.facets';

CREATE FUNCTION annotate.facets_deserialize(bytea, internal) RETURNS internal
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION annotate.facets_deserialize IS 'deserialization function of annotate.facets';

CREATE FUNCTION annotate.facets_finish(internal) RETURNS jsonb
  LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION annotate.facets_finish IS 'final function of annotate.facets';

CREATE AGGREGATE annotate.facets(tags @extschema@.labelvec) (
  STYPE = internal,
  SFUNC = annotate.facets_add,
  COMBINEFUNC = annotate.facets_combine,
  SERIALFUNC = annotate.facets_serialize,
  DESERIALFUNC = annotate.facets_deserialize,
  FINALFUNC = annotate.facets_finish,
  PARALLEL = SAFE
);
COMMENT ON AGGREGATE annotate.facets(@extschema@.labelvec) IS 'the row count of each label';
