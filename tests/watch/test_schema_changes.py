"""No change to a table, its key or its partitions leaves a row without the tags of its image."""

import subprocess

import pytest
from psycopg import errors
from support.paths import PREFIX
from support.polling import wait_until
from support.queries import collect_notices, fetch_engine_status, fetch_value
from support.watches import create_watch, fetch_tags, insert_images, wait_for_tags

CREATE_PARTITIONED_TABLE = """DROP TABLE photos;
    CREATE TABLE photos (id int PRIMARY KEY, image bytea, tags labelvec) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF photos FOR VALUES FROM (0) TO (100);
    CREATE TABLE high PARTITION OF photos FOR VALUES FROM (100) TO (200)"""


@pytest.mark.parametrize("table", ["photos", "low"])
def test_disabling_all_triggers_leaves_those_of_the_watch(db, table):
    db.execute(CREATE_PARTITIONED_TABLE)
    insert_images(db, "red")
    create_watch(db)
    wait_for_tags(db)
    notices = collect_notices(db)
    db.execute(f"ALTER TABLE {table} DISABLE TRIGGER ALL")
    assert "stay enabled" in notices[0]
    insert_images(db, "blue", first_id=2)
    db.execute("UPDATE photos SET image = make_image('green', 1) WHERE id = 1")
    db.execute(f"ALTER TABLE {table} ENABLE TRIGGER ALL; SET session_replication_role = replica")
    insert_images(db, "red", first_id=3)
    assert wait_for_tags(db) == ["green", "blue", "red"]


def test_dropping_one_trigger_ends_the_watch_of_that_table_alone(db):
    db.execute("CREATE TABLE other (LIKE photos INCLUDING ALL)")
    create_watch(db)
    create_watch(db, "other")
    name = fetch_value(db, "SELECT min(tgname::text) FROM pg_trigger WHERE tgname ~ '_after$'")
    db.execute(f'DROP TRIGGER "{name}" ON photos')
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="not watched"):
        wait_for_tags(db)
    assert wait_for_tags(db, "other") == []


def test_rewritten_key_loses_no_row_and_keeps_no_old_failure(db):
    create_watch(db, store_features=True)
    insert_images(db, "red")
    db.execute("INSERT INTO photos VALUES (2, 'text')")
    wait_for_tags(db)
    db.execute("SELECT annotate.pause('photos')")
    insert_images(db, "blue", first_id=3)
    db.execute(
        "ALTER TABLE photos ALTER id TYPE int USING id - 1; SELECT annotate.resume('photos')"
    )
    assert wait_for_tags(db) == ["red", None, "blue"]
    assert db.execute("SELECT key FROM annotate.failures").fetchall() == [("1",)]
    assert fetch_value(
        db, "SELECT array_agg(key[1] ORDER BY key) FROM annotate_catalog.feature"
    ) == [
        "0",
        "2",
    ]


@pytest.mark.parametrize(
    ("key_type", "keys", "change"),
    [
        ("side", ["front", "back"], "ALTER TYPE side RENAME VALUE 'front' TO 'recto'"),
        ("side[]", ["{front}", "{back}"], "ALTER TYPE side RENAME VALUE 'front' TO 'recto'"),
        ("code", ["-1", "2"], "ALTER DOMAIN code ADD CHECK (VALUE > 0) NOT VALID"),
    ],
)
def test_queued_key_that_no_longer_parses(db, key_type, keys, change):
    db.execute(
        f"""CREATE TYPE side AS ENUM ('front', 'back'); CREATE DOMAIN code AS int;
            CREATE TABLE scans (id {key_type} PRIMARY KEY, image bytea, tags labelvec)"""
    )
    create_watch(db, "scans")
    wait_for_tags(db, "scans")
    insert_query = f"INSERT INTO scans VALUES (%s::text::{key_type}, make_image('red', 1))"
    with db.transaction():
        db.execute(insert_query, [keys[0]])
        db.execute(change)
    db.execute(insert_query, [keys[1]])
    assert wait_for_tags(db, "scans") == ["red", "red"]


def test_queued_key_that_never_parses_is_discarded(db):
    create_watch(db)
    wait_for_tags(db)
    with db.transaction():
        db.execute(
            """INSERT INTO annotate_catalog.queue (watch, lane, key, replace)
               SELECT id, lane, '{x}', true
               FROM annotate_catalog.watch, generate_series(0, 1) lane"""
        )
        insert_images(db, "red")
    assert wait_for_tags(db) == ["red"]


def test_key_that_is_replaced_online(server, db):
    db.execute(CREATE_PARTITIONED_TABLE)
    create_watch(db)
    wait_for_tags(db)
    db.execute(
        """ALTER TABLE photos DROP CONSTRAINT photos_pkey;
           ALTER TABLE ONLY photos ADD CONSTRAINT k PRIMARY KEY (id);
           ALTER TABLE low ADD CONSTRAINT k1 PRIMARY KEY (id); ALTER INDEX k ATTACH PARTITION k1"""
    )
    with server.connect(db.info.dbname) as application:
        with application.transaction():
            insert_images(application, "red")
            db.execute("ALTER TABLE high ADD CONSTRAINT k2 PRIMARY KEY (id)")
            db.execute("ALTER INDEX k ATTACH PARTITION k2")
            assert wait_for_tags(db) == []
        assert wait_for_tags(db) == ["red"]
        insert_images(application, "blue", first_id=2)
        assert wait_for_tags(db) == ["red", "blue"]


@pytest.mark.parametrize(
    "removal", ["DROP TABLE low", "TRUNCATE low", "ALTER TABLE photos DETACH PARTITION low"]
)
def test_removed_partition_leaves_no_failure_or_feature(db, removal):
    db.execute(CREATE_PARTITIONED_TABLE)
    create_watch(db, store_features=True)
    db.execute("INSERT INTO photos VALUES (1, 'text')")
    insert_images(db, "red", first_id=2)
    insert_images(db, "blue", first_id=100)
    assert wait_for_tags(db) == [None, "red", "blue"]
    image_count = fetch_engine_status(db, "images")
    db.execute(removal)
    assert wait_for_tags(db) == ["blue"]
    assert fetch_value(db, "SELECT count(*) FROM annotate.failures") == 0
    assert fetch_value(db, "SELECT array_agg(key[1]) FROM annotate_catalog.feature") == ["100"]
    assert fetch_engine_status(db, "images") == image_count


def test_attached_row_is_not_hidden_by_a_dropped_rows_failure(db):
    db.execute(CREATE_PARTITIONED_TABLE)
    create_watch(db)
    db.execute("INSERT INTO photos VALUES (1, 'text')")
    wait_for_tags(db)
    db.execute(
        """DROP TABLE low; CREATE TABLE low (LIKE photos INCLUDING ALL);
           INSERT INTO low VALUES (1, make_image('red', 1));
           ALTER TABLE photos ATTACH PARTITION low FOR VALUES FROM (0) TO (100)"""
    )
    assert wait_for_tags(db) == ["red"]


def test_new_partition_does_not_restart_a_relabel(db):
    db.execute(CREATE_PARTITIONED_TABLE)
    insert_images(db, *["red"] * 8)
    create_watch(db, max_rate=4)
    wait_for_tags(db)
    image_count = fetch_engine_status(db, "images")
    db.execute("SELECT annotate.relabel('photos')")
    wait_until(lambda: fetch_engine_status(db, "images") > image_count)
    db.execute("CREATE TABLE later PARTITION OF photos FOR VALUES FROM (200) TO (300)")
    wait_for_tags(db)
    assert fetch_engine_status(db, "images") == image_count + 8


@pytest.mark.parametrize("mode", ["async", "sync"])
def test_orm_never_writes_back_the_tags_of_an_earlier_image(db, mode):
    create_watch(db, mode=mode)
    insert_images(db, "red")
    wait_for_tags(db)
    loaded_tags = fetch_value(db, "SELECT tags::text FROM photos")
    update_query = "UPDATE photos SET image = make_image(%s, 1), note = 'saved', tags = %s"
    for color in ("blue", "blue", "green", "green"):
        db.execute(update_query, [color, loaded_tags])
        assert wait_for_tags(db) == [color]
    db.execute(update_query, ["green", '{"mine": 1}'])
    assert wait_for_tags(db) == ["mine"]
    db.execute("UPDATE photos SET tags = %s", [loaded_tags])
    assert wait_for_tags(db) == ["red"]


def test_doctor_finds_missed_rows_and_stale_tags(server, db):
    def run_doctor():
        command = [PREFIX / "bin/pg_annotate", "doctor", "--dsn", server.get_dsn(db.info.dbname)]
        return subprocess.run(command, capture_output=True, text=True).stdout

    insert_images(db, "red", "blue")
    db.execute("INSERT INTO photos VALUES (3, 'text')")
    create_watch(db)
    wait_for_tags(db)
    assert "sampled rows" not in run_doctor()
    db.execute("UPDATE pg_trigger SET tgenabled = 'D' WHERE tgrelid = 'photos'::regclass")
    with server.connect(db.info.dbname) as unwatched:
        insert_images(unwatched, "green", first_id=4)
        unwatched.execute("UPDATE photos SET image = make_image('green', 1) WHERE id = 1")
    assert fetch_tags(db) == ["red", "blue", None, None]
    findings = run_doctor()
    assert "1 of 4 sampled rows have no tags" in findings
    assert "1 of 2 sampled rows have other tags" in findings
