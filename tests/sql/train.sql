SELECT no_plan();
\ir include/fixtures.psql

SELECT results_eq($$SELECT model, version, method, backbone, images, labels, skipped
                    FROM train('colors', 'm')$$,
  $$VALUES ('m', 1, 'wrsvm', 'resnet18', 9::bigint, 3, 0::bigint)$$, 'training reports its sizes');
SELECT is(predict_label('m', c), c, 'it learns ' || c) FROM unnest('{red,green,blue}'::text[]) AS c;
SELECT is(annotate_image(make_image('blue', 77), 'm')::text[], '{blue}', 'thresholds pick one label');
SELECT results_eq($$SELECT images, labels, f1, image_f1, map, n_plus, one_error
                    FROM annotate.evaluate('colors', 'm', 1)$$,
  $$VALUES (9::bigint, 3, 1::float8, 1::float8, 1::float8, 3, 0::float8)$$, 'evaluation');
SELECT results_eq($$SELECT label, support, predicted, correct
                    FROM annotate.evaluate_labels('colors', 'm', 3) ORDER BY 1$$,
  $$SELECT l, 3::bigint, 9::bigint, 3::bigint FROM unnest('{blue,green,red}'::text[]) l$$,
  'evaluation by label');

-- Every way to write the same labels gives the same model, byte for byte.
CREATE TABLE photo_tags AS SELECT id, unnest(labels)::varchar(20) AS tag FROM colors;
INSERT INTO colors VALUES (10, 'never read', NULL), (11, 'never read', '{NULL}'), (12, NULL, '{red}');
CREATE VIEW joined AS
SELECT image, array_agg(tag) AS tags FROM colors LEFT JOIN photo_tags USING (id)
GROUP BY id ORDER BY id DESC;
CREATE VIEW "one ""string""; --" AS SELECT image AS "Image, too", labels[1] AS "select" FROM colors;
CREATE VIEW vectors AS
SELECT image, 'a caption'::text AS caption, labels::labelvec || '{"other": 0}' AS tags
FROM colors WHERE id < 10;
SELECT is((train(source::regclass, 'same')).skipped, 0::bigint, source || ' trains')
FROM unnest(ARRAY['joined', '"one ""string""; --"', 'vectors']) AS source;
SELECT is(count(DISTINCT sha256), 1::bigint, 'the models are identical') FROM annotate.models;
DELETE FROM colors WHERE id > 9;

CREATE VIEW noisy AS
SELECT id, image, CASE id WHEN 1 THEN '{" GREEN ",rare}' WHEN 2 THEN '{}' ELSE labels END AS labels
FROM colors
UNION ALL SELECT 20, 'corrupt', '{red}';
SELECT results_eq($$SELECT images, labels, skipped FROM train('noisy', 'noisy')$$,
  $$VALUES (9::bigint, 3, 1::bigint)$$, 'a corrupt image and a rare label are omitted');
SELECT set_eq($$SELECT label FROM annotate.vocabulary('noisy')$$, '{red,green,blue}'::text[],
  'spellings merge under the most frequent');

CREATE VIEW grouped AS SELECT image, labels[1] AS label, (id / 2)::text AS album FROM colors;
SELECT is((train('grouped', 'g', '{"group_column": "album", "hidden": 16}')).labels, 3,
  'a group column is no candidate for the labels');
SELECT is(predict_label('g'), 'red', 'a hidden layer');

CREATE VIEW keyed AS SELECT image, labels[1] AS label, 'no. ' || id AS code FROM colors;
SELECT is((train('keyed', 'k', '{"key_column": "code"}')).labels, 3, 'nor is a key column');

CREATE TABLE two_images (a bytea, b bytea, labels text[]);
CREATE TABLE two_labels (image bytea, a text[], b labelvec, c text);
CREATE TABLE no_labels (image bytea, n integer[]);
CREATE VIEW unlabelled AS SELECT image, NULL::text[] AS labels FROM colors;
CREATE VIEW nothing_applies AS SELECT image, '{}'::text[] AS labels FROM colors;
CREATE VIEW all_corrupt AS SELECT 'x'::bytea AS image, labels FROM colors;
SELECT throws_ok($$SELECT train('two_images', 'm')$$, '42702',
  'public.two_images has several possible image columns: "a", "b"', 'ambiguous image');
SELECT throws_ok($$SELECT train('two_labels', 'm')$$, '42702',
  'public.two_labels has several possible labels columns: "a", "b"', 'ambiguous labels');
SELECT throws_ok($$SELECT train('no_labels', 'm')$$, '42703', 'public.no_labels has no labels column', 'no labels column');
SELECT throws_ok($$SELECT train_wrsvm('colors', 'photo')$$, '42703', NULL, 'missing column');
SELECT throws_ok($$SELECT train_wrsvm('colors', 'id')$$, '42804', NULL, 'wrong type');
SELECT throws_ok($$SELECT train('colors', 'm', '{"group_column": "x"}')$$, '42703', NULL, 'group');
SELECT throws_ok($$SELECT train_wrsvm('colors_pkey')$$, '42703', NULL, 'an index');
SELECT throws_ok($$SELECT train_wrsvm(NULL)$$, '22004', NULL, 'no source');
SELECT throws_ok($$SELECT train_wrsvm(1)$$, '42P01', NULL, 'no such relation');
SELECT throws_ok($$SELECT train('unlabelled', 'm')$$, '22000',
  'public.unlabelled has no labelled images', 'no labelled rows');
SELECT throws_like($$SELECT train('nothing_applies', 'm')$$, '%label%', 'no labels');
SELECT throws_like($$SELECT train('all_corrupt', 'm')$$, 'none of the labelled images%', 'no images');
SELECT throws_ok($$SELECT train('colors', 'm', '{"sede": 1}')$$, '22023', NULL, 'unknown option');
SELECT throws_ok($$SELECT train_wrsvm('colors', backbone => 'vgg')$$, '42704', NULL, 'backbone');
SELECT throws_ok($$SELECT annotate.evaluate('colors', 'nope')$$, '42704', NULL, 'unknown model');
SELECT results_eq($$SELECT version, predict_label('m') FROM annotate.models WHERE model = 'm'$$,
  $$VALUES (1, 'red')$$, 'failed training leaves the model in place');
SELECT is_empty('SELECT * FROM annotate.progress', 'and nothing in progress');

SELECT * FROM finish();
