-- Equality and order of label vectors, for DISTINCT, GROUP BY, joins and unique indexes.

CREATE FUNCTION @extschema@.labelvec_eq(@extschema@.labelvec, @extschema@.labelvec)
  RETURNS boolean LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_eq(@extschema@.labelvec, @extschema@.labelvec) IS 'equal';

CREATE FUNCTION @extschema@.labelvec_ne(@extschema@.labelvec, @extschema@.labelvec)
  RETURNS boolean LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_ne(@extschema@.labelvec, @extschema@.labelvec)
  IS 'not equal';

CREATE FUNCTION @extschema@.labelvec_lt(@extschema@.labelvec, @extschema@.labelvec)
  RETURNS boolean LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_lt(@extschema@.labelvec, @extschema@.labelvec)
  IS 'less than';

CREATE FUNCTION @extschema@.labelvec_le(@extschema@.labelvec, @extschema@.labelvec)
  RETURNS boolean LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_le(@extschema@.labelvec, @extschema@.labelvec)
  IS 'less than or equal';

CREATE FUNCTION @extschema@.labelvec_gt(@extschema@.labelvec, @extschema@.labelvec)
  RETURNS boolean LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_gt(@extschema@.labelvec, @extschema@.labelvec)
  IS 'greater than';

CREATE FUNCTION @extschema@.labelvec_ge(@extschema@.labelvec, @extschema@.labelvec)
  RETURNS boolean LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_ge(@extschema@.labelvec, @extschema@.labelvec)
  IS 'greater than or equal';

CREATE FUNCTION @extschema@.labelvec_cmp(@extschema@.labelvec, @extschema@.labelvec)
  RETURNS integer LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_cmp(@extschema@.labelvec, @extschema@.labelvec)
  IS 'B-tree support: comparison';

CREATE FUNCTION @extschema@.labelvec_hash(@extschema@.labelvec) RETURNS integer
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_hash(@extschema@.labelvec) IS 'hash support';

CREATE FUNCTION @extschema@.labelvec_hash_extended(@extschema@.labelvec, bigint) RETURNS bigint
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_hash_extended(@extschema@.labelvec, bigint)
  IS 'hash support, with a seed';

CREATE OPERATOR @extschema@.= (
  LEFTARG = @extschema@.labelvec, RIGHTARG = @extschema@.labelvec,
  FUNCTION = @extschema@.labelvec_eq, RESTRICT = eqsel, JOIN = eqjoinsel,
  COMMUTATOR = OPERATOR(@extschema@.=), NEGATOR = OPERATOR(@extschema@.<>), HASHES, MERGES
);
COMMENT ON OPERATOR @extschema@.= (@extschema@.labelvec, @extschema@.labelvec) IS 'equal';

CREATE OPERATOR @extschema@.<> (
  LEFTARG = @extschema@.labelvec, RIGHTARG = @extschema@.labelvec,
  FUNCTION = @extschema@.labelvec_ne, RESTRICT = neqsel, JOIN = neqjoinsel,
  COMMUTATOR = OPERATOR(@extschema@.<>), NEGATOR = OPERATOR(@extschema@.=)
);
COMMENT ON OPERATOR @extschema@.<> (@extschema@.labelvec, @extschema@.labelvec) IS 'not equal';

CREATE OPERATOR @extschema@.< (
  LEFTARG = @extschema@.labelvec, RIGHTARG = @extschema@.labelvec,
  FUNCTION = @extschema@.labelvec_lt, RESTRICT = scalarltsel, JOIN = scalarltjoinsel,
  COMMUTATOR = OPERATOR(@extschema@.>), NEGATOR = OPERATOR(@extschema@.>=)
);
COMMENT ON OPERATOR @extschema@.< (@extschema@.labelvec, @extschema@.labelvec) IS 'less than';

CREATE OPERATOR @extschema@.<= (
  LEFTARG = @extschema@.labelvec, RIGHTARG = @extschema@.labelvec,
  FUNCTION = @extschema@.labelvec_le, RESTRICT = scalarlesel, JOIN = scalarlejoinsel,
  COMMUTATOR = OPERATOR(@extschema@.>=), NEGATOR = OPERATOR(@extschema@.>)
);
COMMENT ON OPERATOR @extschema@.<= (@extschema@.labelvec, @extschema@.labelvec)
  IS 'less than or equal';

CREATE OPERATOR @extschema@.> (
  LEFTARG = @extschema@.labelvec, RIGHTARG = @extschema@.labelvec,
  FUNCTION = @extschema@.labelvec_gt, RESTRICT = scalargtsel, JOIN = scalargtjoinsel,
  COMMUTATOR = OPERATOR(@extschema@.<), NEGATOR = OPERATOR(@extschema@.<=)
);
COMMENT ON OPERATOR @extschema@.> (@extschema@.labelvec, @extschema@.labelvec) IS 'greater than';

CREATE OPERATOR @extschema@.>= (
  LEFTARG = @extschema@.labelvec, RIGHTARG = @extschema@.labelvec,
  FUNCTION = @extschema@.labelvec_ge, RESTRICT = scalargesel, JOIN = scalargejoinsel,
  COMMUTATOR = OPERATOR(@extschema@.<=), NEGATOR = OPERATOR(@extschema@.<)
);
COMMENT ON OPERATOR @extschema@.>= (@extschema@.labelvec, @extschema@.labelvec)
  IS 'greater than or equal';

CREATE OPERATOR CLASS @extschema@.labelvec_ops DEFAULT FOR TYPE @extschema@.labelvec USING btree AS
  OPERATOR 1 @extschema@.<,
  OPERATOR 2 @extschema@.<=,
  OPERATOR 3 @extschema@.=,
  OPERATOR 4 @extschema@.>=,
  OPERATOR 5 @extschema@.>,
  FUNCTION 1 @extschema@.labelvec_cmp;
COMMENT ON OPERATOR CLASS @extschema@.labelvec_ops USING btree IS 'indexes label vectors';
COMMENT ON OPERATOR FAMILY @extschema@.labelvec_ops USING btree IS 'indexes label vectors';

CREATE OPERATOR CLASS @extschema@.labelvec_ops DEFAULT FOR TYPE @extschema@.labelvec USING hash AS
  OPERATOR 1 @extschema@.=,
  FUNCTION 1 @extschema@.labelvec_hash,
  FUNCTION 2 @extschema@.labelvec_hash_extended;
COMMENT ON OPERATOR CLASS @extschema@.labelvec_ops USING hash IS 'indexes label vectors';
COMMENT ON OPERATOR FAMILY @extschema@.labelvec_ops USING hash IS 'indexes label vectors';
