-- The GiST operator class, for @@ and for ORDER BY <=> and <->.

CREATE TYPE @extschema@.labelvec_gist_key;

CREATE FUNCTION @extschema@.labelvec_gist_key_in(cstring) RETURNS @extschema@.labelvec_gist_key
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'labelvec_gist_key_io';
COMMENT ON FUNCTION @extschema@.labelvec_gist_key_in(cstring)
  IS 'raises an error: a GiST key has no text form';

CREATE FUNCTION @extschema@.labelvec_gist_key_out(@extschema@.labelvec_gist_key) RETURNS cstring
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'labelvec_gist_key_io';
COMMENT ON FUNCTION @extschema@.labelvec_gist_key_out(@extschema@.labelvec_gist_key)
  IS 'raises an error: a GiST key has no text form';

-- External storage gives short headers without compression, which every search would have to undo.
CREATE TYPE @extschema@.labelvec_gist_key (
  INPUT = @extschema@.labelvec_gist_key_in,
  OUTPUT = @extschema@.labelvec_gist_key_out,
  STORAGE = external
);
COMMENT ON TYPE @extschema@.labelvec_gist_key IS 'the GiST index key of label vectors';

CREATE FUNCTION @extschema@.labelvec_gist_consistent(
    internal, @extschema@.labelvec, smallint, oid, internal) RETURNS boolean
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_gist_consistent(
    internal, @extschema@.labelvec, smallint, oid, internal)
  IS 'GiST support: whether a subtree can match';

CREATE FUNCTION @extschema@.labelvec_gist_union(internal, internal)
  RETURNS @extschema@.labelvec_gist_key
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_gist_union(internal, internal)
  IS 'GiST support: a key that covers others';

CREATE FUNCTION @extschema@.labelvec_gist_compress(internal) RETURNS internal
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_gist_compress(internal)
  IS 'GiST support: the key of a label vector';

CREATE FUNCTION @extschema@.labelvec_gist_penalty(internal, internal, internal) RETURNS internal
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_gist_penalty(internal, internal, internal)
  IS 'GiST support: the cost of adding to a subtree';

CREATE FUNCTION @extschema@.labelvec_gist_picksplit(internal, internal) RETURNS internal
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_gist_picksplit(internal, internal)
  IS 'GiST support: splits a page';

CREATE FUNCTION @extschema@.labelvec_gist_same(
    @extschema@.labelvec_gist_key, @extschema@.labelvec_gist_key, internal) RETURNS internal
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_gist_same(
    @extschema@.labelvec_gist_key, @extschema@.labelvec_gist_key, internal)
  IS 'GiST support: whether two keys are equal';

CREATE FUNCTION @extschema@.labelvec_gist_distance(
    internal, @extschema@.labelvec, smallint, oid, internal) RETURNS float8
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_gist_distance(
    internal, @extschema@.labelvec, smallint, oid, internal)
  IS 'GiST support: the minimum distance in a subtree';

CREATE FUNCTION @extschema@.labelvec_gist_sortsupport(internal) RETURNS void
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_gist_sortsupport(internal)
  IS 'GiST support: the order of a sorted build';

CREATE OPERATOR CLASS @extschema@.labelvec_ops DEFAULT FOR TYPE @extschema@.labelvec USING gist AS
  OPERATOR 1 @extschema@.@@ (@extschema@.labelvec, @extschema@.labelquery),
  OPERATOR 2 @extschema@.<=> (@extschema@.labelvec, @extschema@.labelquery)
    FOR ORDER BY pg_catalog.float_ops,
  OPERATOR 3 @extschema@.<-> FOR ORDER BY pg_catalog.float_ops,
  FUNCTION 1 @extschema@.labelvec_gist_consistent,
  FUNCTION 2 @extschema@.labelvec_gist_union,
  FUNCTION 3 @extschema@.labelvec_gist_compress,
  FUNCTION 5 @extschema@.labelvec_gist_penalty,
  FUNCTION 6 @extschema@.labelvec_gist_picksplit,
  FUNCTION 7 @extschema@.labelvec_gist_same,
  FUNCTION 8 @extschema@.labelvec_gist_distance,
  FUNCTION 11 @extschema@.labelvec_gist_sortsupport,
  STORAGE @extschema@.labelvec_gist_key;
COMMENT ON OPERATOR CLASS @extschema@.labelvec_ops USING gist IS 'indexes label vectors';
COMMENT ON OPERATOR FAMILY @extschema@.labelvec_ops USING gist IS 'indexes label vectors';
