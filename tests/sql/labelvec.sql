SELECT no_plan();

-- The text form
SELECT is('{"b":0.5, "Dog" : 0.93,"a":0.50,"no":-0.0}'::labelvec::text,
          '{"Dog": 0.93, "a": 0.5, "b": 0.5, "no": 0}', 'best first, and ties by label');
SELECT is(' { } '::labelvec::text, '{}', 'no labels');
SELECT is('{" Caf\u00e9 \"x\"\\\n":1}'::labelvec::text, '{" Café \"x\"\\\n": 1}', 'spelling is kept');
SELECT setseed(0);
SELECT ok(bool_and(annotate.score(format('{"a": %s}', score)::labelvec::jsonb::labelvec, 'a') = score),
          'scores round-trip exactly')
FROM (SELECT power(random(), 1 + n % 8)::real FROM generate_series(1, 2000) AS n
      UNION ALL VALUES ('1e-45'::real), (1)) AS scores (score);

SELECT throws_ok(format('SELECT %L::labelvec', input), state, NULL, 'rejects ' || input)
FROM (VALUES ('', '22P02'), ('dog', '22P02'), ('["dog"]', '22P02'), ('{"a": 1', '22P02'),
             ('{"a": 1,}', '22P02'), ('{"a": 1} x', '22P02'), ('{"a": "1"}', '22P02'),
             ('{"a": null}', '22P02'), ('{"a": {}}', '22P02'), ('{"a": NaN}', '22P02'),
             ('{"a": 1 "b": 1}', '22P02'), ('{"a\u0000": 1}', '22P02'), ('{"a": 1.01}', '22003'),
             ('{"a": -0.1}', '22003'), ('{"a": 1e99}', '22003'), ('{" ": 1}', '22023'),
             ('{"a": 1, "a": 1}', '22023'), ('{"É": 1, "e\u0301 ": 0}', '22023')) AS invalid (input, state);
SELECT throws_ok($$SELECT '{"dog": 1, "Dog": 1}'::labelvec$$, 'label "Dog" is repeated');

-- Limits
CREATE FUNCTION make_labels(count int) RETURNS text[] LANGUAGE sql
  RETURN ARRAY(SELECT generate_series(1, count)::text);
SELECT is(cardinality(make_labels(65535)::labelvec::text::labelvec::text[]), 65535, 'the maximum label count');
SELECT throws_ok('SELECT make_labels(65536)::labelvec', '54000', 'labelvec cannot hold more than 65535 labels');
SELECT throws_ok($$SELECT make_labels(65535)::labelvec || '{"x": 1}'$$, '54000');
SELECT is(length((ARRAY[repeat('é', 512)]::labelvec::text[])[1]), 512, 'the longest label');
SELECT throws_ok($$SELECT ARRAY[repeat('é', 513)]::labelvec$$, '54000');

-- Casts
SELECT is('{"a": 0.2, "b": 0.9, "no": 0}'::labelvec::text[], '{b,a}', 'an array omits rejections');
SELECT is(ARRAY['b', NULL, 'A']::labelvec::text, '{"A": 1, "b": 1}', 'from an array');
SELECT throws_ok($$SELECT ARRAY['a', 'A']::labelvec$$, '22023');
SELECT is('{"a": 0.2, "no": 0}'::labelvec::jsonb, '{"a": 0.2, "no": 0}', 'to jsonb');
SELECT is('{"a": 0.2}'::jsonb::labelvec::text, '{"a": 0.2}', 'from jsonb');
SELECT is(to_jsonb(ROW('{"a": 0.2}'::labelvec)), '{"f1": {"a": 0.2}}', 'an object in a JSON row');
SELECT is_empty($$SELECT FROM pg_cast WHERE 'labelvec'::regtype IN (castsource, casttarget)
                  AND castcontext <> 'e'$$, 'every cast is explicit');

-- Accessors
SELECT results_eq($$SELECT label, score FROM unnest('{"a": 0.2, "B": 0.9, "no": 0}'::labelvec)$$,
                  $$VALUES ('B', 0.9::real), ('a', 0.2), ('no', 0)$$, 'unnest');
SELECT is((SELECT count(*) FROM (SELECT unnest('{"a": 1, "b": 1}'::labelvec)) AS labels), 2::bigint,
          'unnest in a select list');
SELECT is(annotate.score('{"Café": 0.25}', U&' CAFE\0301'), 0.25::real, 'the score of a label');
SELECT is(annotate.score('{"Café": 0.25}', 'caf'), 0::real, 'the score of an absent label');

-- Merging human and predicted labels
SELECT is(('{"cat": 0.9, "dog": 0.8, "sofa": 0.5}'::labelvec || '{"Cat": 0, "dog": 0.3, "Rex": 1}')::text,
          '{"Rex": 1, "sofa": 0.5, "dog": 0.3, "Cat": 0}', 'the right operand overrides');
SELECT is('{"a": 1}'::labelvec || NULL, '{"a": 1}', 'NULL on the right adds nothing');
SELECT is(NULL || '{"a": 1}'::labelvec, '{"a": 1}', 'NULL on the left adds nothing');
SELECT is(NULL::labelvec || NULL, NULL, 'two NULLs give NULL');

SELECT is('{"a": 1, "b": 0.5}'::labelvec <-> '{"A": 0.5, "c": 0.5}', 0.75::float8, 'distance');
SELECT is('{}'::labelvec <-> '{"a": 0}', 0::float8, 'distance between empty vectors');

-- Equality and order
SELECT ok('{"É": 1, "b": 0}'::labelvec = '{"B": -0, "é ": 1}', 'equality ignores spelling');
SELECT results_eq($$SELECT a < b, a <= b, a = b, a <> b, a >= b, a > b
                    FROM CAST('{"a": 0.5}' AS labelvec) AS a,
                         unnest(ARRAY['{}', '{"A": 0.5}', '{"a": 0.6}']::labelvec[]) AS b$$,
                  $$VALUES (false, false, false, true, true, true), (false, true, true, false, true, false),
                           (true, true, false, true, false, false)$$, 'comparisons');
CREATE TABLE spellings AS
SELECT format('{"%s": %s}', label, n % 3 / 2.0)::labelvec AS tags
FROM unnest('{é,É," é",e,E,ee}'::text[]) AS label, generate_series(1, 6) AS n;
SET enable_sort = off;
SELECT is(count(*), 9::bigint, 'grouping by hash') FROM (SELECT DISTINCT tags FROM spellings) AS groups;
RESET enable_sort;
SELECT is(count(DISTINCT tags), 9::bigint, 'grouping by sort') FROM spellings;
SELECT ok(bool_and(labelvec_hash(tags)::bit(32) = labelvec_hash_extended(tags, 0)::bit(32)
                   AND labelvec_hash_extended(tags, 0) <> labelvec_hash_extended(tags, 1)),
          'the seeded hash extends the plain one') FROM spellings;
SELECT results_eq($$SELECT count(*), bool_and(amvalidate(oid)) FROM pg_opclass WHERE opcname = 'labelvec_ops'$$,
                  'VALUES (4::bigint, true)', 'the operator classes are valid');

SELECT cmp_ok(pg_column_size(tags::labelvec), '<', pg_column_size(tags::jsonb), 'smaller than jsonb: ' || tags)
FROM (VALUES ('{}'), ('{"Golden Retriever": 1}'), ('{"dog": 0.93, "café": 0.54}')) AS samples (tags);

SELECT * FROM finish();
