ALTER TABLE demo_photos ADD tags labelvec;

UPDATE demo_photos SET tags = annotate_image(image, 'imagenet', on_error => 'null');

SELECT regexp_replace(path, '.*/', '') AS file_name,
  (SELECT string_agg(label || ' ' || round(score::numeric, 2), ', ') FROM unnest(tags)) AS tags
FROM demo_photos ORDER BY path LIMIT 50;

CREATE INDEX ON demo_photos USING gist (tags);

SELECT regexp_replace(path, '.*/', '') AS file_name FROM demo_photos
WHERE tags @@ '(animal | vehicle) & !person' ORDER BY tags <=> 'animal | vehicle' LIMIT 10;

SELECT pid, device, precision, why_no_gpu FROM annotate.engine;
