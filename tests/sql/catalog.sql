SELECT no_plan();
\ir include/fixtures.psql

CREATE VIEW german AS
SELECT image, CASE labels[1] WHEN 'red' THEN 'rot' WHEN 'green' THEN 'grün' ELSE 'blau' END AS label
FROM colors;
SELECT is((train('colors', 'm')).version, 1, 'first version');
SELECT is((train('german', 'm')).version, 2, 'second version');
SELECT is(predict_label('m', 'green'), 'grün', 'a name means the newest version');
SELECT is(predict_label('m@1'), 'red', 'an older version can be named');
SELECT is(annotate.rollback_model('m'), 1, 'roll back');
SELECT is(predict_label('m'), 'red', 'and it takes effect');
SELECT results_eq($$SELECT version, is_current FROM annotate.models WHERE model = 'm' ORDER BY 1$$,
  'VALUES (1, true), (2, false)', 'both versions are listed');
SELECT throws_ok($$SELECT annotate.rollback_model('m')$$, '55000', NULL, 'nothing earlier');
SELECT throws_ok($$SELECT annotate.rollback_model('m', 9)$$, '42704', NULL, 'no such version');
SELECT throws_ok($$SELECT annotate.drop_model('m', 1)$$, '55006', NULL, 'the current version stays');

SELECT annotate.export_model('m@1') AS english, annotate.export_model('m@2') AS german \gset
SELECT annotate.drop_model('m', 2);
SELECT throws_ok($$SELECT predict_label('m@2')$$, '42704', NULL, 'a dropped version does not exist');
SELECT is((annotate.import_model(:'german', 'm')).version, 3, 'its number is not used again');
SELECT is(predict_label('m'), 'rot', 'an imported model works');

CREATE FUNCTION switch_in_one_call() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  result text := '';
BEGIN
  FOR i IN 1..2 LOOP
    result := result || annotate_image(make_image('red', 1), 'm', 1)::text[]::text;
    PERFORM annotate.rollback_model('m', 1);
  END LOOP;
  RETURN result;
END $$;
SELECT is(switch_in_one_call(), '{rot}{red}', 'a change of version invalidates the cache');

BEGIN;
SELECT FROM annotate.import_model(:'english', 'rolled_back');
SELECT predict_label('rolled_back') AS inside \gset
ROLLBACK;
SELECT is(:'inside'::text, 'red', 'a model works inside its transaction');
SELECT throws_ok($$SELECT predict_label('rolled_back')$$, '42704', NULL, 'and is removed by the rollback');

SELECT throws_ok($$SELECT annotate.import_model('invalid bytes', 'x')$$, '22P03', NULL, 'not a model');
SELECT throws_ok(format('SELECT annotate.import_model(%L, %L)', :'english', name), state, NULL, name)
FROM (VALUES ('imagenet', '42939'), ('m@4', '42602'), ('', '42602')) AS invalid(name, state);
SELECT throws_ok($$SELECT annotate.drop_model('imagenet')$$, '42939', NULL, 'built in');
SELECT throws_ok($$SELECT annotate.export_model()$$, '42939', NULL, 'nothing to export');
SELECT model AS injection FROM annotate.import_model(:'english', $$'); DROP TABLE colors; --%s"$$) \gset
SELECT is(predict_label(:'injection'), 'red', 'a name is not interpreted as SQL');

SELECT FROM annotate.import_model(:'english');
SELECT is(predict_label('default'), 'red', 'default');
SELECT annotate.drop_model('default');
SELECT is(predict_label('default'), predict_label('imagenet'), 'dropping default restores the built-in model');

SELECT annotate.drop_model(model) FROM annotate.models WHERE is_current AND model <> 'imagenet';
SELECT is_empty('SELECT FROM annotate_catalog.model_part', 'dropping frees the bytes');

SELECT * FROM finish();
