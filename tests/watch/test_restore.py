"""Watches in databases that are made from a schema dump, or kept by logical replication."""

import subprocess

import pytest
from support.paths import PG_BIN
from support.polling import wait_until
from support.queries import fetch_value
from support.server import Server
from support.watches import create_watch, fetch_tags, insert_images, wait_for_tags

TRIGGERS_QUERY = "SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgname ~ '^~' ORDER BY tgname"
WATCHES_QUERY = "SELECT image_column, tags_column, mode, options FROM annotate.watches()"


def restore_dump(source_dsn, target_dsn, *options):
    dump = subprocess.check_output([PG_BIN / "pg_dump", *options, source_dsn])
    psql = [PG_BIN / "psql", target_dsn, "-Xq", "-v", "ON_ERROR_STOP=1"]
    subprocess.run(psql, input=dump, check=True, stdout=subprocess.DEVNULL)


@pytest.fixture
def target_db(server, db):
    name = f"{db.info.dbname}_copy"
    db.execute(f"CREATE DATABASE {name} TEMPLATE template0")
    with server.connect(name) as connection:
        yield connection


def test_watch_on_the_built_in_model_works_at_once(db, target_db):
    db.execute("SELECT annotate.drop_model('default')")
    create_watch(db, top_k=2, store_features=True)
    restore_dump(db.info.dsn, target_db.info.dsn, "--schema-only")
    assert target_db.execute(WATCHES_QUERY).fetchall() == db.execute(WATCHES_QUERY).fetchall()
    insert_images(target_db, "red")
    assert wait_for_tags(target_db)[0].count(",") == 1


@pytest.mark.parametrize("mode", ["async", "sync"])
def test_watch_without_its_model_stalls_until_there_is_one(db, target_db, models, mode):
    create_watch(db, mode=mode)
    restore_dump(db.info.dsn, target_db.info.dsn, "--schema-only")
    insert_images(target_db, "red")
    phase, error = target_db.execute("SELECT phase, error FROM annotate.progress").fetchone()
    assert (phase, error.split(":")[0]) == ("stalled", 'model "default" does not exist')
    assert not fetch_value(target_db, "SELECT annotate.wait('photos', '200 ms')")
    target_db.execute("SELECT annotate.import_model(%b)", [models[1]])
    assert wait_for_tags(target_db) == ["red!"]


def test_data_is_restored_after_the_schema(db, target_db, models):
    insert_images(db, "red")
    create_watch(db)
    wait_for_tags(db)
    db.execute("SELECT annotate.import_model(%b), annotate.pause('photos')", [models[1]])
    insert_images(db, "blue", first_id=2)
    restore_dump(db.info.dsn, target_db.info.dsn, "--schema-only")
    restore_dump(db.info.dsn, target_db.info.dsn, "--data-only", "--disable-triggers")
    assert target_db.execute("SELECT model, phase FROM annotate.progress").fetchall() == [
        ("default@1", "paused")
    ]
    target_db.execute("SELECT annotate.resume('photos')")
    assert wait_for_tags(target_db) == ["red", "blue"]


def test_triggers_are_the_same_in_every_database(db, target_db):
    restore_dump(db.info.dsn, target_db.info.dsn)
    for connection in (db, target_db):
        create_watch(connection)
    assert (
        db.execute(TRIGGERS_QUERY).fetchall() == target_db.execute(TRIGGERS_QUERY).fetchall() != []
    )


def test_publication_of_all_tables_does_not_replicate_the_queue(own_server, own_db):
    create_watch(own_db, store_features=True)
    own_db.execute("INSERT INTO photos VALUES (9, 'text')")
    wait_for_tags(own_db)
    own_server.restart(wal_level="logical")
    with Server() as other, other.start().connect() as subscriber, own_server.connect() as db:
        restore_dump(own_server.get_dsn(), other.get_dsn())
        subscriber.execute("UPDATE photos SET tags = NULL, image = 'other text'")
        wait_for_tags(subscriber)
        db.execute("CREATE PUBLICATION p FOR ALL TABLES")
        subscriber.execute(
            f"""CREATE SUBSCRIPTION s CONNECTION '{own_server.get_dsn()}' PUBLICATION p
                WITH (copy_data = false)"""
        )
        for key in (1, 2, 3):
            insert_images(db, "red", first_id=key)
            wait_for_tags(db)
            wait_until(lambda key=key: fetch_tags(subscriber) == ["red"] * key + [None])
            insert_images(subscriber, "blue", first_id=5)
            assert wait_for_tags(subscriber) == ["red"] * key + ["blue", None]
            subscriber.execute("DELETE FROM photos WHERE id = 5")
        wait_for_tags(subscriber)
        assert fetch_value(subscriber, "SELECT count(*) FROM annotate.failures") == 1
        assert fetch_value(subscriber, "SELECT count(*) FROM annotate_catalog.feature") == 3
        assert "ERROR" not in other.read_log()
        subscriber.execute("DROP SUBSCRIPTION s")
