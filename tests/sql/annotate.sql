SELECT no_plan();
\ir include/fixtures.psql

CREATE TABLE photos AS
SELECT name, pg_read_binary_file(:'photos' || '/' || name) AS image
FROM unnest('{chelsea.png,astronaut.png,motorcycle_left.png}'::text[]) AS name;
CREATE TABLE tagged AS SELECT name, annotate_image(image) AS tags FROM photos;
CREATE FUNCTION get_cat_image() RETURNS bytea LANGUAGE sql
RETURN (SELECT image FROM photos WHERE name = 'chelsea.png');

SELECT ok(tags::text[] @> '{cat,animal}', 'a cat is a cat and an animal')
FROM tagged WHERE name = 'chelsea.png';
SELECT cmp_ok(annotate.score(tags, 'animal'), '>=', annotate.score(tags, 'cat'), 'a hypernym scores at least as high')
FROM tagged WHERE name = 'chelsea.png';
SELECT ok(tags::text[] @> '{motorcycle,vehicle}', 'a motorcycle is a vehicle')
FROM tagged WHERE name = 'motorcycle_left.png';
SELECT is_empty($$SELECT * FROM annotate.vocabulary('imagenet')
                  WHERE label IN ('entity', 'artifact', 'organism', 'woman', 'astronaut')$$,
  'no abstractions, and no kinds of person');
SELECT is(annotate_image(get_cat_image(), 'imagenet'), tags, 'default means imagenet before training')
FROM tagged WHERE name = 'chelsea.png';
SELECT is(cardinality(annotate_image(get_cat_image(), top_k => 30)::text[]), 30, 'top_k overrides the thresholds');

SELECT is(annotate_image(NULL), NULL, 'NULL image');
SELECT is(annotate_image(get_cat_image(), NULL), NULL, 'NULL model');
SELECT is(annotate.features(NULL), NULL, 'NULL features');
SELECT is(cardinality(annotate.features(get_cat_image())), 768, 'the default backbone');
SELECT is(cardinality(annotate.features(get_cat_image(), 'resnet18')), 512, 'another backbone');

SELECT throws_like($$SELECT annotate_image('')$$, '%empty%', 'empty bytes');
SELECT throws_ok($$SELECT annotate_image('just some words')$$, '22000', NULL, 'not an image');
SELECT throws_ok($$SELECT annotate.features(substr(get_cat_image(), 1, 5000))$$, '22000', NULL, 'truncated');
SELECT is(annotate_image('just some words', on_error => 'null'), NULL, 'on_error');
SELECT throws_ok($$SELECT annotate_image(get_cat_image(), on_error => 'skip')$$, '22023', NULL, 'invalid on_error');
SELECT throws_ok($$SELECT annotate_image(get_cat_image(), top_k => 0)$$, '22023', NULL, 'invalid top_k');
SELECT throws_ok($$SELECT annotate_image(get_cat_image(), 'nope', on_error => 'null')$$, '42704',
  'model "nope" does not exist', 'an unknown model is not the image''s fault');
SELECT throws_ok($$SELECT annotate.features(get_cat_image(), '../x')$$, '42704',
  'backbone "../x" does not exist', 'unknown backbone');

SELECT images AS initial_image_count FROM annotate.engine \gset
SELECT count(annotate_image(image)) FROM colors WHERE id = 1 AND annotate_image(image) IS NOT NULL \gset
SELECT is(images, :initial_image_count + 1::bigint, 'a repeated call runs the backbone once') FROM annotate.engine;
SELECT ok(state = 'running' AND pid > 0 AND (device = 'cuda') = (why_no_gpu IS NULL),
  'the engine shows its device, or why a GPU is unused') FROM annotate.engine;

SELECT set_config(name, 'on', false) FROM pg_settings
WHERE name IN ('force_parallel_mode', 'debug_parallel_query') \gset
SELECT annotate_image(image) AS in_worker FROM photos WHERE name = 'chelsea.png' \gset
SELECT is(:'in_worker', tags, 'a parallel worker gives the same labels')
FROM tagged WHERE name = 'chelsea.png';

BEGIN READ ONLY;
SELECT annotate_image(get_cat_image()) AS read_only \gset
COMMIT;
SELECT is(:'read_only', :'in_worker'::labelvec, 'tagging writes nothing');

SELECT * FROM finish();
