SELECT no_plan();

-- The text form
SELECT is(ARRAY[input, output]::labelquery[]::text[], ARRAY[output, output], 'parses ' || input)
FROM (VALUES ('beach&(sunset|"night sky")&!person&dog:0.8', 'beach & (sunset | "night sky") & !person & dog:0.8'),
             ('((a)) | (b & (c & "D"))', 'a | b & c & D'),
             ('! ( a & b ) | !!c | !(d|e)', '!(a & b) | !!c | !(d | e)'),
             ('a : .50 & b:0 & c:1 & d:1e-7', 'a:0.5 & b & c:1 & d:1e-07'),
             ('"a:b" | "x\"y\\" | "x""y" | o''clock | 猫', '"a:b" | "x\"y\\" | "x\"y" | o''clock | 猫'),
             ('!(|) & (a | (&))', '!(|) & (a | (&))')) AS forms (input, output);

SELECT throws_ok(format('SELECT %L::labelquery', input), '42601',
                 'syntax error in labelquery at position ' || problem, 'rejects ' || input)
FROM (VALUES ('', '1: expected a label'), ('été &', '6: expected a label'), ('()', '2: expected a label'),
             ('a && b', '4: expected a label'), ('night sky', '7: expected "&" or "|"'),
             ('a)', '2: expected "&" or "|"'), ('(a', '3: expected "&", "|" or ")"'),
             ('a & "b', '5: quoted label is not closed'), ('" "', '1: label is blank'),
             ('a:1.5', '3: expected a threshold between 0 and 1'),
             ('a:-0.1', '3: expected a threshold between 0 and 1'),
             ('a:nan', '3: expected a threshold between 0 and 1'),
             ('a:', '3: expected a threshold between 0 and 1')) AS invalid (input, problem);

-- Limits
SELECT is(query::labelquery::text, query, 'the largest query')
FROM (VALUES (repeat('a | b & (', 200) || 'c | d' || repeat(')', 200)), (repeat('!', 200) || 'a'),
             (repeat('a & ', 9999) || 'a')) AS largest (query);
SELECT throws_ok(format('SELECT (%s)::labelquery', input), '54000', 'labelquery cannot have more than ' || problem)
FROM (VALUES ($$repeat('(', 1000000)$$, '200 levels of nesting'),
             ($$repeat('!', 201) || 'a'$$, '200 levels of nesting'),
             ($$!! (repeat('!', 200) || 'a')::labelquery$$, '200 levels of nesting'),
             ($$repeat('a & ', 10000) || 'a'$$, '10000 labels'),
             ($$repeat('!(|) & ', 10001)$$, '10000 labels'),
             ($$annotate.any_of(array_fill('a'::text, '{10001}'))$$, '10000 labels'),
             ($$annotate.websearch(repeat('a ', 10001))$$, '10000 labels'),
             ($$repeat(repeat('a', 1000) || '|', 2000)$$, '1048576 bytes of labels'),
             ($$repeat(' ', 5000000)$$, '4194304 bytes of text')) AS invalid (input, problem);
SELECT throws_ok($$SELECT repeat('a', 1025)::labelquery$$, '54000');

-- Matching and ranking
SELECT is(ROW(tags @@ query, query @@ tags, tags <=> query), ROW(matches, matches, 1 - score), query::text)
FROM CAST('{"Dog": 0.75, "café": 0.25, "cat": 0}' AS labelvec) AS tags,
     (VALUES ('dog'::labelquery, true, 0.75::float8), ('" CAFÉ"', true, 0.25), ('bird', false, 0),
             ('cat', false, 0), ('cat:0', false, 0), ('!cat', true, 1), ('!café', false, 0.75),
             ('dog:0.75', true, 0.75), ('dog:0.76', false, 0), ('!dog:0.8', true, 1),
             ('dog & café', true, 0.25), ('bird | café | dog', true, 0.75),
             ('dog | café & bird', true, 0.75), ('(&)', true, 1), ('(|)', false, 0))
       AS cases (query, matches, score);
SELECT ok('{"a": 0.7}'::labelvec @@ 'a:0.7', 'a threshold is a real, like a score');
SELECT is(NULL::labelvec @@ '!a', NULL, 'NULL matches nothing');

-- Queries without syntax
SELECT is(annotate.websearch(typed)::text, query, 'websearch ' || typed)
FROM (VALUES ('beach "night sky" -people', 'beach & "night sky" & !people'),
             ('cat or dog', 'cat | dog'), ('a b OR c and d', 'a & b | c & d'),
             ('or cat or or -', 'cat'), ('"or" -or', 'or & !or'), ('-"night sky', '!"night sky"'),
             ('“night sky”, sea!', '"night sky" & sea'), ('(t-shirt & c++) !r&b', 't-shirt & c++ & !"r&b"'),
             ('', '(|)'), ('"" - ?! ()', '(|)')) AS searches (typed, query);
SELECT is(annotate.websearch('cat or ' || repeat('x', 2000))::text, 'cat', 'no row has a word that long');
SELECT setseed(0);
SELECT ok(bool_and(query::labelquery::text = query), 'any input gives a query that round-trips')
FROM (SELECT annotate.websearch(string_agg(substr(E'ab or"-!&|():\\,\n“é¨', 1 + (random() * 18)::int, 1), ''))::text
      FROM generate_series(1, 30000) AS n GROUP BY n % 2000) AS typed (query);

SELECT is(annotate.all_of(ARRAY['night sky', NULL, '!a'])::text, '"night sky" & "!a"', 'all_of');
SELECT is(annotate.any_of('{a,b}')::text, 'a | b', 'any_of');
SELECT is(ARRAY[annotate.all_of('{}'), annotate.any_of('{}')]::text, '{(&),(|)}', 'empty arrays');
SELECT is(((annotate.any_of('{a,b}') && !! annotate.all_of('{c,d}')) || 'e:0.5')::text,
          '(a | b) & !(c & d) | e:0.5', 'joining queries');

-- Facets
CREATE TABLE photos AS
SELECT n, (ARRAY['{"Sky": 1, "été": 0.5}', '{"sky": 0.1, "cat": 0}', '{"Sky": 0.4}', NULL])[1 + n % 4]::labelvec AS tags
FROM generate_series(1, 4000) AS n;
SELECT is(annotate.facets(tags), '{"Sky": 3000, "été": 1000}', 'facets merge spellings and omit rejections') FROM photos;
SELECT is(annotate.facets(tags), '{}', 'facets of no rows') FROM photos WHERE false;
SELECT results_eq('SELECT annotate.facets(tags) OVER (ORDER BY n) FROM photos ORDER BY n LIMIT 2',
                  $$VALUES ('{"sky": 1}'::jsonb), ('{"sky": 2}')$$, 'running facets');
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_tuple_cost = 0;
\ir include/explain.psql
SELECT matches(explain_plan('SELECT annotate.facets(tags) FROM photos')::text, '"Partial Mode": "Partial"',
               'facets run in parallel');
SELECT annotate.facets(tags) AS in_parallel FROM photos \gset
SELECT is(:'in_parallel'::jsonb, '{"Sky": 3000, "été": 1000}', 'with the same result');

SELECT * FROM finish();
