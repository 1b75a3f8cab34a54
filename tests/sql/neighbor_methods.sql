SELECT no_plan();
\ir include/fixtures.psql

CREATE FUNCTION train_with_method(source regclass, method text, model text, backbone text, options jsonb)
  RETURNS annotate.stored_model LANGUAGE sql
RETURN annotate.train(source, method, model => model, backbone => backbone, options => options);

SELECT is((train_with_method('colors', method, name, backbone_argument, options::jsonb)).backbone, expected_backbone,
          name || ' reads ' || expected_backbone)
FROM (VALUES ('plain', 'mean_vector', 'resnet18', '{"sparse_coding": false}', 'resnet18'),
             ('sparse', 'mean_vector', 'resnet18', '{"atoms": 32}', 'resnet18:stage4/map'),
             ('early', 'mean_vector', 'resnet18:stage2', '{"atoms": 32}', 'resnet18:stage2/map'),
             ('shallow', 'autoencoder', NULL, '{"kernels": 16, "patch": 2}', 'pixels'))
  AS t(name, method, backbone_argument, options, expected_backbone);
SELECT is(annotate_image(make_image('blue', 77), model)::text[], '{blue}', model || ' annotates')
FROM unnest('{plain,sparse,early,shallow}'::text[]) AS model;

SELECT throws_ok($$SELECT train_with_method('colors', 'autoencoder', 'm', 'resnet18', '{}')$$,
                 '22023', 'method "autoencoder" learns from pixels alone');
SELECT throws_ok(format($$SELECT train_with_method('colors', 'mean_vector', 'm', %L, '{}')$$, backbone),
                 '22023', 'sparse coding reads a layer of one network')
FROM unnest('{pixels,resnet18+resnet18}'::text[]) AS backbone;
SELECT throws_ok($$SELECT train_with_method('colors', 'mean_vector', 'm', NULL, '{"extend": "sparse"}')$$,
                 '22023', 'invalid value for option "extend": "sparse"');

CREATE VIEW dark AS SELECT make_image('dark', n) AS image, 'dark' AS label FROM generate_series(1, 3) n;
CREATE FUNCTION extend_model(model text, backbone text DEFAULT NULL, options jsonb DEFAULT '{}')
  RETURNS annotate.stored_model LANGUAGE sql
RETURN train_with_method('dark', 'mean_vector', model, backbone, options || '{"extend": true}');

SELECT results_eq(format('SELECT version, images, labels, f1 FROM extend_model(%L)', model),
                  'VALUES (2, 12::bigint, 4, NULL::float8)', model || ' is extended')
FROM unnest('{plain,sparse}'::text[]) AS model;
SELECT is(predict_label(model, color), color, model || ' predicts ' || color)
FROM unnest('{plain,sparse}'::text[]) AS model, unnest('{dark,red,green,blue}'::text[]) AS color;
SELECT is(annotate_image(make_image('dark', 77), 'plain')::text[], '{dark}', 'a new label has a threshold');
SELECT isnt(predict_label('sparse@1', 'dark'), 'dark', 'the earlier version is unchanged');
SELECT throws_ok($$SELECT extend_model('shallow')$$, '42809', 'model "shallow" was not trained by mean_vector');
SELECT throws_ok($$SELECT extend_model('none')$$, '42704', 'model "none" does not exist');
SELECT throws_ok($$SELECT extend_model('default')$$, '42704', 'model "default" does not exist');
SELECT throws_ok($$SELECT extend_model('plain', 'resnet18')$$, '22023',
                 'a model keeps its backbone when it is extended');
SELECT throws_ok($$SELECT extend_model('plain', options => '{"top_k": 3}')$$, '22023',
                 'option "top_k" cannot be used with "extend"');

SELECT FROM train_with_method('colors', 'jec', 'default', 'resnet18', '{}');
SELECT ok(length(annotate.export_model()) > 0, 'the owner exports a model that holds its examples');
CREATE ROLE neighbor_methods_other_role;
SELECT annotate.grant_training('neighbor_methods_other_role'),
       annotate.grant_model('plain', 'neighbor_methods_other_role');
CREATE TABLE other_photos (id integer PRIMARY KEY, image bytea, tags labelvec);
ALTER TABLE other_photos OWNER TO neighbor_methods_other_role;
SET ROLE neighbor_methods_other_role;
SELECT is(predict_label('default'), 'red', 'any role annotates with it');
SELECT annotate.watch('other_photos', mode => 'sync');
INSERT INTO other_photos VALUES (1, make_image('green', 77));
SELECT is(tags::text[], '{green}', 'also in a watch') FROM other_photos;
SELECT throws_ok('SELECT annotate.export_model()', '42501',
                 'permission denied to export model "default"');
SELECT throws_ok($$SELECT extend_model('plain')$$, '42501', 'must be owner of model "plain"');
RESET ROLE;

CREATE FUNCTION can_other_role_export() RETURNS boolean LANGUAGE plpgsql
  SET role = neighbor_methods_other_role AS $$
BEGIN
  RETURN length(annotate.export_model()) > 0;
EXCEPTION WHEN insufficient_privilege THEN
  RETURN false;
END $$;
SELECT is((annotate.import_model(overlay(bytes PLACING 'svm' FROM position('jec\\",' IN bytes)))).method,
          'svm', 'a file can claim another method')
FROM annotate.export_model() AS bytes;
SELECT ok(NOT can_other_role_export(), 'but its weights decide who may export it');
SELECT FROM train('colors', 'default');
SELECT ok(can_other_role_export(), 'any role exports a model that holds no examples');
UPDATE annotate_catalog.model_version SET summary = summary - 'holds_examples';
SELECT ok(can_other_role_export(), 'also from a dump of 0.2.0');
SELECT annotate.rollback_model(version => 1);
SELECT ok(NOT can_other_role_export(), 'whose other models stay private');

SELECT * FROM finish();
