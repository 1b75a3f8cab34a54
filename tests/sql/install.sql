SELECT no_plan();

DROP EXTENSION pg_annotate;
CREATE FUNCTION public.unnest(oid[]) RETURNS SETOF oid LANGUAGE sql RETURN 10::oid;
CREATE EXTENSION pg_annotate;
SELECT is(current_setting('search_path'), '"$user", public', 'installing keeps the search path');
SELECT lives_ok('DROP FUNCTION public.unnest(oid[])', 'and binds to no function created on it');
SELECT is_empty($$
  SELECT (pg_identify_object(classid, objid, 0)).identity
  FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
  WHERE extname = 'pg_annotate' AND (pg_identify_object(classid, objid, 0)).schema = 'pg_catalog'$$,
  'and puts nothing in pg_catalog');

SELECT * FROM finish();
