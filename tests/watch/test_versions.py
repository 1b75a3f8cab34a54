"""Options, existing values, model versions and stored features."""

import time

import pytest
from psycopg import errors
from support.queries import collect_notices, fetch_engine_status, fetch_value
from support.watches import create_watch, insert_images, wait_for_tags


def import_new_version(db, models):
    db.execute("SELECT annotate.import_model(%b)", [models[1]])


def test_existing_values_are_overwritten_only_on_request(db):
    insert_images(db, "red", "blue")
    db.execute("UPDATE photos SET tags = '{\"mine\": 1}' WHERE id = 1")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="already has values"):
        create_watch(db)
    create_watch(db, existing="keep", store_features=True)
    db.execute("UPDATE photos SET id = 0 WHERE id = 1")
    assert wait_for_tags(db) == ["mine", "blue"]
    create_watch(db, existing="replace", top_k=2)
    assert [row.split(",")[0] for row in wait_for_tags(db)] == ["red", "blue"]
    assert all("," in row for row in wait_for_tags(db))


@pytest.mark.parametrize("mode", ["async", "sync"])
def test_watch_stays_on_its_version_until_relabel(db, models, mode):
    insert_images(db, "red")
    create_watch(db, mode=mode)
    notices = collect_notices(db)
    import_new_version(db, models)
    assert (
        'these watched tables stay on another version of model "default": public.photos' in notices
    )
    insert_images(db, "blue", first_id=2)
    assert wait_for_tags(db) == ["red", "blue"]
    with pytest.raises(errors.ObjectInUse):
        db.execute("SELECT annotate.drop_model('default', 1)")
    db.execute("SELECT annotate.relabel('photos')")
    assert wait_for_tags(db) == ["red!", "blue!"]

    row_versions_query = "SELECT array_agg(xmin::text ORDER BY id) FROM photos"
    before = fetch_value(db, row_versions_query)
    db.execute("SELECT annotate.relabel('photos')")
    wait_for_tags(db)
    assert fetch_value(db, row_versions_query) == before


def test_follow_and_stored_features_skip_the_network(db, models):
    insert_images(db, "red", "red", "blue", "blue")
    create_watch(db, follow=True, store_features=True)
    wait_for_tags(db)
    # Features of another image prove that the stored ones are what is used.
    db.execute(
        """UPDATE annotate_catalog.feature
           SET features = (SELECT features FROM annotate_catalog.feature WHERE key = '{3}')
           WHERE key = '{1}'"""
    )
    import_new_version(db, models)
    assert wait_for_tags(db) == ["blue!", "red!", "blue!", "blue!"]
    db.execute("UPDATE photos SET image = make_image('green', 1) WHERE id = 1")
    assert wait_for_tags(db)[0] == "green!"

    image_count = fetch_engine_status(db, "images")
    db.execute("ALTER TABLE photos ADD labels text[] DEFAULT '{thing}'")
    assert fetch_value(db, "SELECT (train('photos', 'again')).images") == 4
    assert fetch_engine_status(db, "images") == image_count
    db.execute("DELETE FROM photos WHERE id > 1")
    wait_for_tags(db)
    assert fetch_value(db, "SELECT count(*) FROM annotate_catalog.feature") == 1


def test_training_mixes_stored_new_and_unreadable_images_over_many_batches(db):
    insert_images(db, "red", "blue")
    create_watch(db, store_features=True)
    wait_for_tags(db)
    db.execute(
        """CREATE TABLE mixed AS
           SELECT n AS id, ARRAY[color] AS labels,
             CASE WHEN n % 25 = 0 THEN 'no image'::bytea
                  WHEN color = 'green' THEN make_image(color, n)
                  ELSE make_image(color, n % 3) END AS image
           FROM generate_series(1, 100) n,
             LATERAL (SELECT (ARRAY['green', 'red', 'blue'])[n % 3 + 1]) c(color)"""
    )
    image_count = fetch_engine_status(db, "images")
    assert db.execute("SELECT images, skipped FROM train('mixed', 'mixed')").fetchone() == (96, 4)
    assert (
        fetch_engine_status(db, "images") - image_count == 32 + 4
    )  # The green and the unreadable ones.
    assert fetch_value(db, "SELECT f1 FROM annotate.evaluate('mixed', 'mixed', 1)") == 1


def test_rate_limit_applies_and_new_rows_have_priority(db):
    insert_images(db, *["red"] * 8)
    start = time.monotonic()
    create_watch(db, max_rate=4)
    insert_images(db, "blue", first_id=9)
    assert wait_for_tags(db) == ["red"] * 8 + ["blue"]
    assert time.monotonic() - start > 7 / 4
    assert fetch_value(db, "SELECT id FROM photos ORDER BY xmin::text::bigint DESC LIMIT 1") != 9
    progress_query = "SELECT task, phase, done, waiting, failed, rate > 0 FROM annotate.progress"
    assert db.execute(progress_query).fetchall() == [("watch", "idle", 9, 0, 0, True)]


def test_invalid_calls_are_rejected(db):
    db.execute("CREATE VIEW a_view AS SELECT * FROM photos")
    db.execute(
        "CREATE TABLE defaulted (id int PRIMARY KEY, image bytea, tags labelvec DEFAULT '{}')"
    )
    for statement, error in [
        ("watch('photos', mode => 'later')", errors.InvalidParameterValue),
        ("""watch('photos', options => '{"topk": 1}')""", errors.InvalidParameterValue),
        ("""watch('photos', options => '{"top_k": 1.5}')""", errors.InvalidParameterValue),
        ("""watch('photos', options => '{"max_rate": "1"}')""", errors.InvalidParameterValue),
        ("watch('photos', model => 'nope')", errors.UndefinedObject),
        ("watch('photos', tags_column => 'note')", errors.DatatypeMismatch),
        ("watch('colors')", errors.UndefinedColumn),
        ("watch('a_view')", errors.WrongObjectType),
        ("watch('defaulted')", errors.ObjectNotInPrerequisiteState),
        ("wait('photos')", errors.ObjectNotInPrerequisiteState),
        ("unwatch('photos')", errors.ObjectNotInPrerequisiteState),
    ]:
        with pytest.raises(error):
            db.execute(f"SELECT annotate.{statement}")
