SELECT no_plan();
\ir include/fixtures.psql

CREATE ROLE db_admin;
CREATE ROLE alice;
CREATE ROLE bob;
CREATE ROLE team ROLE bob;
ALTER DATABASE :"DBNAME" OWNER TO db_admin;
GRANT CREATE ON SCHEMA public TO PUBLIC;
-- Reading an image from this view raises a division by zero.
CREATE VIEW failing_images AS SELECT int4send(1 / (id - id)) AS image, labels FROM colors;
GRANT SELECT ON failing_images TO PUBLIC;

SET ROLE alice;
SELECT throws_ok($$SELECT train('failing_images', 'alice_model')$$, '42501', NULL, 'denied before any image is read');
SELECT throws_ok($$SELECT annotate.import_model('', 'alice_model')$$, '42501', NULL, 'importing is denied');
SELECT throws_ok($$SELECT annotate.grant_training('alice')$$, '42501', NULL, 'granting training to oneself is denied');
SET ROLE db_admin;
SELECT is((train('colors', 'default')).version, 1, 'the database''s owner may train');
SELECT annotate.grant_training('alice');
SELECT results_eq('SELECT role::text COLLATE "default" FROM annotate.trainers', $$VALUES ('alice')$$, 'and grant training');
SELECT throws_ok($$SELECT annotate_catalog.drop_model(10, 'default', NULL)$$, '42501', NULL,
  'an internal function is not executable');

RESET ROLE;
CREATE TABLE restricted AS SELECT * FROM colors;
ALTER TABLE restricted ENABLE ROW LEVEL SECURITY;
CREATE POLICY no_blue ON restricted USING (labels <> '{blue}');
GRANT SELECT (image, labels) ON restricted TO alice;

SET ROLE alice;
SELECT is((train('restricted', 'alice_model')).labels, 2, 'training sees only the caller''s rows');
SELECT throws_ok($$SELECT train('failing_images', 'default')$$, '42501',
  'must be owner of model "default"', 'a role cannot replace another''s model');
SELECT is(predict_label('alice_model'), 'red', 'a role uses its own model');

SET ROLE bob;
SELECT throws_ok(statement, '42501', NULL, statement) FROM unnest(ARRAY[
  $$SELECT predict_label('alice_model')$$, $$SELECT predict_label('alice_model@1')$$, $$SELECT annotate.vocabulary('alice_model')$$,
  $$SELECT annotate.export_model('alice_model')$$, $$SELECT annotate.evaluate('failing_images', 'alice_model')$$,
  $$SELECT annotate.drop_model('alice_model')$$, $$SELECT annotate.rollback_model('alice_model', 1)$$,
  $$SELECT annotate.grant_model('alice_model', 'bob')$$, $$SELECT annotate.evaluate('restricted')$$,
  $$SELECT * FROM annotate_catalog.model_part$$]) AS statement;
SELECT set_eq('SELECT model FROM annotate.models', '{default,imagenet}'::text[], 'the private model is unlisted');
SELECT is(predict_label('default'), 'red', 'default serves every role');

CREATE FUNCTION public.regexp_match(text, text) RETURNS text[] LANGUAGE sql RETURN '{alice_model,1}'::text[];
CREATE TEMP TABLE pg_roles AS SELECT 10::oid AS oid, 'bob'::name AS rolname;
SET search_path = public, pg_catalog;
SELECT is(predict_label('default', 'blue'), 'blue', 'objects on the search path do not shadow the catalog''s');
SELECT is(count(*), 2::bigint, 'nor in views') FROM annotate.models;
RESET search_path;
DROP TABLE pg_temp.pg_roles;
DROP FUNCTION public.regexp_match;

SET ROLE alice;
SELECT annotate.grant_model('alice_model', 'team');
SET ROLE bob;
SELECT is(predict_label('alice_model'), 'red', 'a grant reaches a role''s members');
SELECT throws_ok($$SELECT annotate.drop_model('alice_model')$$, '42501', NULL, 'but only to use it');
SET ROLE alice;
SELECT annotate.revoke_model('alice_model', 'team');
SET ROLE bob;
SELECT throws_ok($$SELECT predict_label('alice_model')$$, '42501', NULL, 'a revocation invalidates the cache');
SET ROLE alice;
SELECT annotate.grant_model('alice_model', 'public');
SET ROLE bob;
SELECT is(predict_label('alice_model'), 'red', 'granted to all');
RESET ROLE;
SELECT annotate.revoke_model('alice_model', 'public');

ALTER ROLE alice RENAME TO alicia;
SELECT is(owner, 'alicia', 'ownership follows a rename') FROM annotate.models WHERE model = 'alice_model';
DROP OWNED BY alicia;
DROP ROLE alicia;
CREATE ROLE alicia;
SELECT is(owner, 'db_admin', 'and passes to the database''s owner')
FROM annotate.models WHERE model = 'alice_model';
SET ROLE alicia;
SELECT throws_ok($$SELECT predict_label('alice_model')$$, '42501', NULL, 'a new role of the same name inherits no model');
SELECT throws_ok($$SELECT train('failing_images', 'new')$$, '42501', NULL, 'and no right to train');
RESET ROLE;

SELECT * FROM finish();
