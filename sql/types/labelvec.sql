-- labelvec: labels with their scores.

CREATE TYPE @extschema@.labelvec;

CREATE FUNCTION @extschema@.labelvec_in(cstring) RETURNS @extschema@.labelvec
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_in(cstring) IS 'text input';

CREATE FUNCTION @extschema@.labelvec_out(@extschema@.labelvec) RETURNS cstring
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_out(@extschema@.labelvec) IS 'text output';

CREATE FUNCTION @extschema@.labelvec_recv(internal) RETURNS @extschema@.labelvec
  LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_recv(internal) IS 'binary input';

CREATE FUNCTION @extschema@.labelvec_send(@extschema@.labelvec) RETURNS bytea
  LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_send(@extschema@.labelvec) IS 'binary output';

CREATE FUNCTION @extschema@.labelvec_analyze(internal) RETURNS boolean
  LANGUAGE c STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_analyze(internal)
  IS 'gathers statistics on labels and their pairs';

CREATE TYPE @extschema@.labelvec (
  INPUT = @extschema@.labelvec_in,
  OUTPUT = @extschema@.labelvec_out,
  RECEIVE = @extschema@.labelvec_recv,
  SEND = @extschema@.labelvec_send,
  ANALYZE = @extschema@.labelvec_analyze,
  STORAGE = extended
);
COMMENT ON TYPE @extschema@.labelvec IS 'labels with scores from 0 to 1';

CREATE FUNCTION @extschema@.labelvec_from_array(text[]) RETURNS @extschema@.labelvec
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_from_array(text[])
  IS 'these labels, each with the score 1';

CREATE FUNCTION @extschema@.labelvec_to_array(@extschema@.labelvec) RETURNS text[]
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_to_array(@extschema@.labelvec) IS 'the labels, best first';

CREATE FUNCTION @extschema@.labelvec_to_json(@extschema@.labelvec) RETURNS json
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_to_json(@extschema@.labelvec)
  IS 'the labels and scores as a JSON object';

CREATE CAST (text[] AS @extschema@.labelvec) WITH FUNCTION @extschema@.labelvec_from_array;
COMMENT ON CAST (text[] AS @extschema@.labelvec) IS 'converts text[] to labelvec';

CREATE CAST (@extschema@.labelvec AS text[]) WITH FUNCTION @extschema@.labelvec_to_array;
COMMENT ON CAST (@extschema@.labelvec AS text[]) IS 'converts labelvec to text[]';

CREATE CAST (jsonb AS @extschema@.labelvec) WITH INOUT;
COMMENT ON CAST (jsonb AS @extschema@.labelvec) IS 'converts jsonb to labelvec';

CREATE CAST (@extschema@.labelvec AS jsonb) WITH INOUT;
COMMENT ON CAST (@extschema@.labelvec AS jsonb) IS 'converts labelvec to jsonb';

CREATE CAST (json AS @extschema@.labelvec) WITH INOUT;
COMMENT ON CAST (json AS @extschema@.labelvec) IS 'converts json to labelvec';

-- to_json() and its relatives use only a cast that has a function.
CREATE CAST (@extschema@.labelvec AS json) WITH FUNCTION @extschema@.labelvec_to_json;
COMMENT ON CAST (@extschema@.labelvec AS json) IS 'converts labelvec to json';

CREATE FUNCTION @extschema@.unnest(@extschema@.labelvec) RETURNS TABLE (label text, score real)
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 10 AS 'MODULE_PATHNAME', 'labelvec_unnest';
COMMENT ON FUNCTION @extschema@.unnest(@extschema@.labelvec) IS 'labels and scores, best first';

CREATE FUNCTION annotate.score(tags @extschema@.labelvec, label text) RETURNS real
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'labelvec_score';
COMMENT ON FUNCTION annotate.score IS 'the score of one label, or 0 if it is absent';

CREATE FUNCTION @extschema@.labelvec_concat(@extschema@.labelvec, @extschema@.labelvec)
  RETURNS @extschema@.labelvec LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_concat(@extschema@.labelvec, @extschema@.labelvec)
  IS 'the labels of both, with the scores of the second where both have one';

CREATE OPERATOR @extschema@.|| (
  LEFTARG = @extschema@.labelvec, RIGHTARG = @extschema@.labelvec,
  FUNCTION = @extschema@.labelvec_concat
);
COMMENT ON OPERATOR @extschema@.|| (@extschema@.labelvec, @extschema@.labelvec)
  IS 'the labels of both, with the scores of the second where both have one';

CREATE FUNCTION @extschema@.labelvec_jaccard_distance(@extschema@.labelvec, @extschema@.labelvec)
  RETURNS float8 LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.labelvec_jaccard_distance(
    @extschema@.labelvec, @extschema@.labelvec) IS 'the weighted Jaccard distance, from 0 to 1';

CREATE OPERATOR @extschema@.<-> (
  LEFTARG = @extschema@.labelvec, RIGHTARG = @extschema@.labelvec,
  FUNCTION = @extschema@.labelvec_jaccard_distance, COMMUTATOR = OPERATOR(@extschema@.<->)
);
COMMENT ON OPERATOR @extschema@.<-> (@extschema@.labelvec, @extschema@.labelvec)
  IS 'the weighted Jaccard distance, from 0 to 1';
