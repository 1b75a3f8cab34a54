-- Variants of regrole and regclass whose input accepts a missing name, so that a dump restores.

CREATE TYPE annotate_catalog.role;

CREATE FUNCTION annotate_catalog.role_in(cstring) RETURNS annotate_catalog.role
  AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION annotate_catalog.role_in IS 'text input';

CREATE FUNCTION annotate_catalog.role_out(annotate_catalog.role) RETURNS cstring
  AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION annotate_catalog.role_out IS 'text output';

CREATE TYPE annotate_catalog.role (
  INPUT = annotate_catalog.role_in, OUTPUT = annotate_catalog.role_out, LIKE = oid
);
COMMENT ON TYPE annotate_catalog.role
  IS 'a role: stored by OID, dumped by name, and OID 0 if it is missing';

CREATE CAST (annotate_catalog.role AS oid) WITHOUT FUNCTION;
COMMENT ON CAST (annotate_catalog.role AS oid) IS 'converts role to oid';

CREATE CAST (oid AS annotate_catalog.role) WITHOUT FUNCTION AS ASSIGNMENT;
COMMENT ON CAST (oid AS annotate_catalog.role) IS 'converts oid to role';

CREATE TYPE annotate_catalog.relation;

CREATE FUNCTION annotate_catalog.relation_in(cstring) RETURNS annotate_catalog.relation
  AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION annotate_catalog.relation_in IS 'text input';

CREATE FUNCTION annotate_catalog.relation_out(annotate_catalog.relation) RETURNS cstring
  AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION annotate_catalog.relation_out IS 'text output';

CREATE TYPE annotate_catalog.relation (
  INPUT = annotate_catalog.relation_in, OUTPUT = annotate_catalog.relation_out, LIKE = oid
);
COMMENT ON TYPE annotate_catalog.relation
  IS 'a table: stored by OID, dumped by name, and OID 0 if it is missing';

CREATE CAST (annotate_catalog.relation AS oid) WITHOUT FUNCTION;
COMMENT ON CAST (annotate_catalog.relation AS oid) IS 'converts relation to oid';

CREATE CAST (oid AS annotate_catalog.relation) WITHOUT FUNCTION AS ASSIGNMENT;
COMMENT ON CAST (oid AS annotate_catalog.relation) IS 'converts oid to relation';
