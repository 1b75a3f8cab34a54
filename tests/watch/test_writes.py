"""Every way to write a row leaves it with the tags of its image."""

import pytest
from psycopg import errors
from support.polling import wait_until
from support.queries import fetch_engine_status, fetch_value
from support.watches import count_watch_rows, create_watch, fetch_tags, insert_images, wait_for_tags

both_modes = pytest.mark.parametrize("mode", ["async", "sync"])


def test_rows_are_labelled_with_no_further_call(db):
    insert_images(db, "red")
    create_watch(db)
    insert_images(db, "blue", first_id=2)
    wait_until(lambda: fetch_tags(db) == ["red", "blue"])
    assert fetch_value(db, "SELECT bool_and(tags::text = annotate_image(image)::text) FROM photos")


@both_modes
def test_copy_upsert_and_merge(db, mode):
    create_watch(db, mode=mode)
    red = fetch_value(db, "SELECT make_image('red', 1)")
    with db.cursor().copy("COPY photos (id, image) FROM STDIN") as copy:
        for key in (1, 2, 3):
            copy.write_row((key, red))
        copy.write_row((4, None))
    assert wait_for_tags(db) == ["red", "red", "red", None]
    db.execute(
        """INSERT INTO photos (id, image)
           VALUES (1, make_image('blue', 1)), (5, make_image('blue', 5))
           ON CONFLICT (id) DO UPDATE SET image = excluded.image"""
    )
    db.execute(
        """MERGE INTO photos p USING (VALUES (2), (6)) s(id) ON p.id = s.id
           WHEN MATCHED THEN UPDATE SET image = make_image('green', 2)
           WHEN NOT MATCHED THEN INSERT (id, image) VALUES (s.id, make_image('green', 6))"""
    )
    expected = ["blue", "green", "red", None, "blue", "green"]
    assert (fetch_tags(db) if mode == "sync" else wait_for_tags(db)) == expected


def test_only_a_changed_image_or_cleared_tags_queue_a_row(db):
    insert_images(db, "red", "red", "red", "red")
    create_watch(db)
    wait_for_tags(db)
    db.execute("SELECT annotate.pause('photos')")
    db.execute("UPDATE photos SET note = 'x', image = make_image('red', id)")
    assert fetch_value(db, "SELECT waiting FROM annotate.progress") == 0
    db.execute("UPDATE photos SET image = make_image('blue', 1), tags = tags WHERE id = 1")
    db.execute("UPDATE photos SET tags = NULL WHERE id = 2")
    db.execute("UPDATE photos SET image = NULL WHERE id = 3")
    db.execute("UPDATE photos SET note = 'y'")
    assert fetch_tags(db) == [None, None, None, "red"]
    assert db.execute("SELECT phase, waiting FROM annotate.progress").fetchall() == [("paused", 2)]
    db.execute("UPDATE photos SET id = 0 WHERE id = 1")
    db.execute("SELECT annotate.resume('photos')")
    assert wait_for_tags(db) == ["blue", "red", None, "red"]


@both_modes
@pytest.mark.parametrize("name", ["swap", "über"])  # They sort before and after ours.
def test_image_changed_by_another_trigger(db, mode, name):
    insert_images(db, "red")
    create_watch(db, mode=mode)
    wait_for_tags(db)
    db.execute(
        f"""CREATE FUNCTION swap() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN NEW.image := make_image(NEW.note, 1); RETURN NEW; END';
            CREATE TRIGGER {name} BEFORE UPDATE OF note ON photos
            FOR EACH ROW EXECUTE FUNCTION swap()"""
    )
    db.execute("UPDATE photos SET note = 'green'")
    assert wait_for_tags(db) == ["green"]


def test_partitions_with_a_composite_key_and_other_column_numbers(db):
    db.execute(
        """CREATE TABLE parts (day timestamptz, id uuid, image bytea, tags labelvec,
                               PRIMARY KEY (day, id)) PARTITION BY RANGE (day);
           CREATE TABLE old PARTITION OF parts FOR VALUES FROM (MINVALUE) TO ('2020-01-01');
           CREATE TABLE new (tags labelvec, image bytea, id uuid NOT NULL,
                             day timestamptz NOT NULL);
           INSERT INTO new VALUES (NULL, make_image('blue', 1), gen_random_uuid(), '2021-03-04')"""
    )
    create_watch(db, "parts")
    db.execute("SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Kolkata'")
    db.execute("INSERT INTO parts VALUES ('2019-03-04', gen_random_uuid(), make_image('red', 1))")
    assert wait_for_tags(db, "parts") == ["red"]
    db.execute("ALTER TABLE parts ATTACH PARTITION new DEFAULT")
    assert wait_for_tags(db, "parts") == ["red", "blue"]
    db.execute(
        "UPDATE parts SET day = '2022-01-01', image = make_image('green', 1)"
        " WHERE day < '2020-01-01'"
    )
    db.execute(
        "INSERT INTO new VALUES (NULL, make_image('red', 2), gen_random_uuid(), '2023-01-01')"
    )
    assert wait_for_tags(db, "parts") == ["blue", "green", "red"]
    with pytest.raises(errors.DuplicateObject):
        create_watch(db, "new")


def test_scan_covers_a_composite_key_of_several_steps(db):
    db.execute(
        """CREATE EXTENSION citext;
           CREATE TABLE "wide ""x" (a citext, "b b" int, image bytea, tags labelvec,
                                    UNIQUE (a, "b b"));
           ALTER TABLE "wide ""x" ALTER a SET NOT NULL, ALTER "b b" SET NOT NULL;
           INSERT INTO "wide ""x"
           SELECT a, b, CASE WHEN b IN (1, 600, 601, 1400) THEN make_image('red', b) END
           FROM unnest('{a,B,"c'',{"}'::text[]) a, generate_series(1, 1400) b"""
    )
    create_watch(db, '"wide ""x"')
    assert wait_for_tags(db, '"wide ""x"').count("red") == 12


def test_bad_image_fails_only_its_row_and_can_be_retried(db):
    create_watch(db)
    db.execute("ALTER TABLE photos ADD CHECK (NOT tags @@ 'green')")
    with db.transaction():
        insert_images(db, "red", "green", "blue")
        db.execute("INSERT INTO photos VALUES (4, ''), (5, 'text')")
    assert wait_for_tags(db) == ["red", None, "blue", None, None]
    failures_query = "SELECT key, sqlstate, attempts FROM annotate.failures ORDER BY key"
    assert db.execute(failures_query).fetchall() == [
        ("2", "23514", 1),
        ("4", "22000", 1),
        ("5", "22000", 1),
    ]
    assert "empty" in fetch_value(db, "SELECT cause FROM annotate.failures WHERE key = '4'")

    db.execute("ALTER TABLE photos DROP CONSTRAINT photos_tags_check")
    assert fetch_value(db, "SELECT annotate.retry('photos')") == 3
    wait_for_tags(db)
    assert db.execute(failures_query).fetchall() == [("4", "22000", 2), ("5", "22000", 2)]
    db.execute("DELETE FROM photos WHERE id = 4; UPDATE photos SET image = NULL WHERE id = 5")
    assert wait_for_tags(db) == ["red", "green", "blue", None]
    assert db.execute(failures_query).fetchall() == []


def test_sync_needs_no_key_and_fails_a_bad_statement(db):
    db.execute("ALTER TABLE photos DROP CONSTRAINT photos_pkey")
    insert_images(db, "red")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="no key"):
        create_watch(db)
    create_watch(db, mode="sync")
    query = "INSERT INTO photos VALUES (2, make_image('blue', 2)) RETURNING tags::text[]"
    assert fetch_value(db, query) == ["blue"]
    with pytest.raises(errors.DataException):
        db.execute("INSERT INTO photos VALUES (3, 'text')")
    assert wait_for_tags(db) == ["red", "blue"]


def test_locked_row_blocks_no_other_and_gets_the_tags_of_its_final_image(server, db):
    create_watch(db)
    db.execute("SELECT annotate.pause('photos')")
    insert_images(db, "red", "red")
    with server.connect(db.info.dbname) as writer, writer.transaction():
        writer.execute("UPDATE photos SET image = make_image('green', 1) WHERE id = 1")
        db.execute("SELECT annotate.resume('photos')")
        wait_until(lambda: fetch_tags(db) == [None, "red"])
        wait_until(lambda: fetch_value(db, "SELECT min(tries) > 0 FROM annotate_catalog.queue"))
        image_count = fetch_engine_status(db, "images")
        assert not fetch_value(db, "SELECT annotate.wait('photos', '500 ms')")
        assert fetch_engine_status(db, "images") == image_count
    assert wait_for_tags(db) == ["green", "red"]


def test_transactions_that_are_old_or_slow_lose_no_row(server, db):
    with server.connect(db.info.dbname) as slow, slow.transaction():
        slow.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT txid_current()")
        create_watch(db)
        insert_images(slow, "red")
        insert_images(db, "blue", "blue", first_id=2)
        assert wait_for_tags(db) == ["blue", "blue"]
        with pytest.raises(errors.ActiveSqlTransaction), slow.transaction():
            slow.execute("SELECT annotate.wait('photos')")
    assert wait_for_tags(db) == ["red", "blue", "blue"]


def test_renames_a_new_key_and_drops(db):
    create_watch(db)
    db.execute(
        """ALTER TABLE photos RENAME image TO "Bild"; ALTER TABLE photos RENAME id TO n;
           CREATE SCHEMA s; ALTER TABLE photos SET SCHEMA s; ALTER TABLE s.photos RENAME TO p;
           INSERT INTO s.p VALUES (1, make_image('red', 1), 'a'), (2, '', 'b')"""
    )
    assert wait_for_tags(db, "s.p") == ["red", None]
    db.execute("ALTER TABLE s.p DROP CONSTRAINT photos_pkey")
    db.execute("INSERT INTO s.p VALUES (3, make_image('blue', 1), 'c')")
    db.execute("ALTER TABLE s.p ADD PRIMARY KEY (note)")
    assert wait_for_tags(db, "s.p") == ["red", None, "blue"]
    assert db.execute("SELECT key FROM annotate.failures").fetchall() == [("b",)]
    db.execute("TRUNCATE s.p")
    assert db.execute("SELECT key FROM annotate.failures").fetchall() == []

    trigger_count_query = (
        "SELECT count(*) FROM pg_trigger WHERE tgfoid = 'annotate.watch_trigger'::regproc"
    )
    for undo in (
        "SELECT annotate.unwatch('s.p')",
        "ALTER TABLE s.p DROP tags CASCADE",
        "DROP TABLE s.p",
    ):
        db.execute("ALTER TABLE s.p ADD IF NOT EXISTS tags labelvec")
        create_watch(db, "s.p", store_features=True, existing="keep")
        db.execute("INSERT INTO s.p VALUES (1, make_image('red', 1), gen_random_uuid())")
        wait_for_tags(db, "s.p")
        db.execute(undo)
        assert (count_watch_rows(db), fetch_value(db, trigger_count_query)) == (0, 0)
