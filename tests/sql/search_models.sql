SELECT no_plan();

SELECT is(annotate.unknown_labels('DOG & (Dogz | !xyzzy:0.5) & dogz'), '{Dogz,xyzzy}',
          'names each unknown label once, as it was written');
SELECT is(annotate.unknown_labels(annotate.websearch('cat or dog -person'), 'imagenet'), '{}',
          'names none of the known ones');
SELECT throws_ok($$SELECT annotate.unknown_labels('dog', 'no such model')$$, '42704');

SELECT * FROM finish();
