-- labelquery: a condition on labels, and the operators that match and rank by one.

CREATE TYPE @extschema@.labelquery;

CREATE FUNCTION @extschema@.labelquery_in(cstring) RETURNS @extschema@.labelquery
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelquery_in(cstring) IS 'text input';

CREATE FUNCTION @extschema@.labelquery_out(@extschema@.labelquery) RETURNS cstring
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelquery_out(@extschema@.labelquery) IS 'text output';

CREATE FUNCTION @extschema@.labelquery_recv(internal) RETURNS @extschema@.labelquery
  LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelquery_recv(internal) IS 'binary input';

CREATE FUNCTION @extschema@.labelquery_send(@extschema@.labelquery) RETURNS bytea
  LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelquery_send(@extschema@.labelquery) IS 'binary output';

CREATE TYPE @extschema@.labelquery (
  INPUT = @extschema@.labelquery_in,
  OUTPUT = @extschema@.labelquery_out,
  RECEIVE = @extschema@.labelquery_recv,
  SEND = @extschema@.labelquery_send,
  STORAGE = extended
);
COMMENT ON TYPE @extschema@.labelquery IS 'a condition on labels, such as ''beach & !person''';

CREATE FUNCTION @extschema@.labelvec_matches(@extschema@.labelvec, @extschema@.labelquery)
  RETURNS boolean LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_matches(@extschema@.labelvec, @extschema@.labelquery)
  IS 'whether labels match a query';

CREATE FUNCTION @extschema@.labelquery_matches(@extschema@.labelquery, @extschema@.labelvec)
  RETURNS boolean LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelquery_matches(@extschema@.labelquery, @extschema@.labelvec)
  IS 'whether a query matches labels';

CREATE FUNCTION @extschema@.labelvec_query_distance(@extschema@.labelvec, @extschema@.labelquery)
  RETURNS float8 LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_query_distance(
    @extschema@.labelvec, @extschema@.labelquery) IS '1 minus the score of labels for a query';

CREATE FUNCTION @extschema@.labelvec_matches_selectivity(internal, oid, internal, integer)
  RETURNS float8 LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_matches_selectivity(internal, oid, internal, integer)
  IS 'restriction selectivity of labelvec @@ labelquery';

CREATE FUNCTION @extschema@.labelquery_matches_selectivity(internal, oid, internal, integer)
  RETURNS float8 LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelquery_matches_selectivity(internal, oid, internal, integer)
  IS 'restriction selectivity of labelquery @@ labelvec';

CREATE OPERATOR @extschema@.@@ (
  LEFTARG = @extschema@.labelvec, RIGHTARG = @extschema@.labelquery,
  FUNCTION = @extschema@.labelvec_matches, COMMUTATOR = OPERATOR(@extschema@.@@),
  RESTRICT = @extschema@.labelvec_matches_selectivity, JOIN = contjoinsel
);
COMMENT ON OPERATOR @extschema@.@@ (@extschema@.labelvec, @extschema@.labelquery)
  IS 'whether labels match a query';

CREATE OPERATOR @extschema@.@@ (
  LEFTARG = @extschema@.labelquery, RIGHTARG = @extschema@.labelvec,
  FUNCTION = @extschema@.labelquery_matches, COMMUTATOR = OPERATOR(@extschema@.@@),
  RESTRICT = @extschema@.labelquery_matches_selectivity, JOIN = contjoinsel
);
COMMENT ON OPERATOR @extschema@.@@ (@extschema@.labelquery, @extschema@.labelvec)
  IS 'whether a query matches labels';

CREATE OPERATOR @extschema@.<=> (
  LEFTARG = @extschema@.labelvec, RIGHTARG = @extschema@.labelquery,
  FUNCTION = @extschema@.labelvec_query_distance
);
COMMENT ON OPERATOR @extschema@.<=> (@extschema@.labelvec, @extschema@.labelquery)
  IS '1 minus the score of labels for a query';

CREATE FUNCTION annotate.websearch(search text) RETURNS @extschema@.labelquery
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'labelquery_websearch';
COMMENT ON FUNCTION annotate.websearch IS 'parses web search syntax into a query';

CREATE FUNCTION annotate.all_of(labels text[]) RETURNS @extschema@.labelquery
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'labelquery_all_of';
COMMENT ON FUNCTION annotate.all_of IS 'a query for all of these labels';

CREATE FUNCTION annotate.any_of(labels text[]) RETURNS @extschema@.labelquery
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'labelquery_any_of';
COMMENT ON FUNCTION annotate.any_of IS 'a query for any of these labels';

CREATE FUNCTION @extschema@.labelquery_and(@extschema@.labelquery, @extschema@.labelquery)
  RETURNS @extschema@.labelquery LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelquery_and(@extschema@.labelquery, @extschema@.labelquery)
  IS 'the conjunction of two queries';

CREATE FUNCTION @extschema@.labelquery_or(@extschema@.labelquery, @extschema@.labelquery)
  RETURNS @extschema@.labelquery LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelquery_or(@extschema@.labelquery, @extschema@.labelquery)
  IS 'the disjunction of two queries';

CREATE FUNCTION @extschema@.labelquery_not(@extschema@.labelquery) RETURNS @extschema@.labelquery
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelquery_not(@extschema@.labelquery) IS 'the negation of a query';

CREATE OPERATOR @extschema@.&& (
  LEFTARG = @extschema@.labelquery, RIGHTARG = @extschema@.labelquery,
  FUNCTION = @extschema@.labelquery_and
);
COMMENT ON OPERATOR @extschema@.&& (@extschema@.labelquery, @extschema@.labelquery)
  IS 'the conjunction of two queries';

CREATE OPERATOR @extschema@.|| (
  LEFTARG = @extschema@.labelquery, RIGHTARG = @extschema@.labelquery,
  FUNCTION = @extschema@.labelquery_or
);
COMMENT ON OPERATOR @extschema@.|| (@extschema@.labelquery, @extschema@.labelquery)
  IS 'the disjunction of two queries';

CREATE OPERATOR @extschema@.!! (
  RIGHTARG = @extschema@.labelquery, FUNCTION = @extschema@.labelquery_not
);
COMMENT ON OPERATOR @extschema@.!! (NONE, @extschema@.labelquery) IS 'the negation of a query';

CREATE FUNCTION @extschema@.labelquery_labels_except(@extschema@.labelquery, text[]) RETURNS text[]
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelquery_labels_except(@extschema@.labelquery, text[])
  IS 'the labels of a query that are not in a list';
