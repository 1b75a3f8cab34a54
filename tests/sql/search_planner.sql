SELECT no_plan();
\ir include/explain.psql
SELECT setseed(0);

-- Every dachshund is a dog, no dog is at sea, and the sky is independent of both.
CREATE TABLE photos AS
SELECT id, id % 10 AS owner, NULL::labelvec AS human,
       CASE WHEN id % 20 > 0 THEN jsonb_strip_nulls(jsonb_build_object(
         'Sky', CASE WHEN random() < 0.8 THEN round(power(random(), 2)::numeric, 2) END,
         'dog', CASE WHEN animal < 0.1 THEN random() END,
         'dachshund', CASE WHEN animal < 0.02 THEN random() END,
         'sea', CASE WHEN animal > 0.6 THEN random() END,
         'yeti', CASE WHEN id % 3000 = 1 THEN 1 END))::labelvec END AS tags
FROM (SELECT id, random() AS animal FROM generate_series(1, 30000) AS id) AS drawn;
CREATE INDEX photos_gin ON photos USING gin (tags);
ANALYZE photos;

SELECT cmp_ok(abs((plan ->> 'Plan Rows')::numeric - actual), '<=', 3 + actual / 10, 'estimate of ' || query)
FROM unnest(ARRAY['sky', 'yeti', 'unicorn', '!dog', 'sky:0.5', 'sky:0.85', 'sky & dog', 'sky | dog',
                  'dog & dachshund', 'dachshund & !dog', 'dog & !dachshund', 'dog & sea', 'dog & dog',
                  'dachshund & (dog | sea) & sky']) AS query,
     explain_plan(format('SELECT FROM photos WHERE tags @@ %L', query)) AS plan,
     CAST(plan ->> 'Actual Rows' AS numeric) AS actual;
SELECT is(explain_plan($$SELECT FROM photos WHERE 'dog' @@ tags$$) -> 'Plan Rows',
          explain_plan($$SELECT FROM photos WHERE tags @@ 'dog'$$) -> 'Plan Rows', 'the commutator has the same estimate');
SELECT is(most_common_elems::text, '{dachshund,dog,sea,Sky,yeti}', 'pg_stats lists the labels')
FROM pg_stats WHERE tablename = 'photos' AND attname = 'tags';

SELECT matches(explain_plan($$SELECT * FROM photos WHERE tags @@ 'yeti'$$)::text, 'photos_gin',
               'a rare label uses the index');
SELECT is(explain_plan($$SELECT * FROM photos WHERE tags @@ 'sky'$$) ->> 'Node Type', 'Seq Scan',
          'a common label does not');

-- Nearest-neighbor order
CREATE INDEX photos_gist ON photos USING gist (tags);
CREATE TABLE incremental (id int, tags labelvec);
CREATE INDEX ON incremental USING gist (tags);
INSERT INTO incremental SELECT id FROM photos;
UPDATE incremental SET tags = photos.tags FROM photos WHERE photos.id = incremental.id;
ANALYZE incremental;
SELECT cmp_ok((plan ->> 'Shared Hit Blocks')::int + (plan ->> 'Shared Read Blocks')::int, '<', 40,
              format('the best 5 for %s read few pages of %s', query, source))
FROM unnest('{photos,incremental}'::text[]) AS source,
     unnest('{sky,dog & dachshund,sky & !sea,dog | sea}'::text[]) AS query,
     explain_plan(format('SELECT id FROM %I WHERE tags @@ %L ORDER BY tags <=> %2$L LIMIT 5', source, query)) AS plan;

-- The paging recipe of the manual, over scores with many ties
CREATE FUNCTION get_page_after(last_distance float8, last_id int) RETURNS TABLE (id int, distance float8)
LANGUAGE sql STABLE AS $$
  SELECT * FROM (
    SELECT id, tags <=> 'sky' AS distance FROM photos
    WHERE tags @@ 'sky & dachshund' AND (tags <=> 'sky', id) > (last_distance, last_id)
    ORDER BY distance FETCH FIRST 20 ROWS WITH TIES) AS page
  ORDER BY distance, id LIMIT 20
$$;
SELECT matches(explain_plan('SELECT * FROM get_page_after(-1, 0)')::text, '"Order By"', 'paging uses the index order');
SELECT results_eq($$
  WITH RECURSIVE pages (ids, distance) AS (
    SELECT ARRAY[0], -1::float8
    UNION ALL
    SELECT next.* FROM pages, LATERAL (
      SELECT array_agg(id ORDER BY page.distance, id), max(page.distance)
      FROM get_page_after(distance, ids[cardinality(ids)]) AS page HAVING count(*) > 0) AS next)
  SELECT unnest(ids) FROM pages OFFSET 1$$,
  $$SELECT id FROM photos WHERE tags @@ 'sky & dachshund' ORDER BY 0 + (tags <=> 'sky'), id$$,
  'pages neither repeat nor skip');

-- Merging human and predicted labels
UPDATE photos SET human = '{"yeti": 0}' WHERE id = 1;
UPDATE photos SET human = '{"yeti": 1}' WHERE id = 20;
CREATE INDEX photos_merged ON photos USING gist ((tags || human));
ANALYZE photos;
\set merged 'SELECT id FROM photos WHERE tags || human @@ ''yeti'' AND id < 4000 ORDER BY id'
SELECT matches(explain_plan(:'merged')::text, 'photos_merged', 'corrected labels can be indexed');
SELECT results_eq(:'merged', ARRAY[20, 3001], 'and the corrections apply');

-- Row-level security
ALTER TABLE photos ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON photos USING (owner = 1);
SET ROLE pg_read_all_data;
SELECT explain_plan($$SELECT id FROM photos WHERE tags @@ 'dog' ORDER BY tags <=> 'dog' LIMIT 5$$) AS plan \gset
RESET ROLE;
SELECT matches(:'plan'::jsonb #>> '{Plans,0}', 'Filter": "\(owner = 1.*Order By.*Index Cond',
               'a policy leaves the index in use');

SELECT * FROM finish();
