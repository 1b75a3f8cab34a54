"""A cluster and a dump that 0.3.0 itself wrote, with tests/released/generate.py."""

import json
import lzma
import subprocess
import tarfile

import pytest
from released.generate import SNAPSHOT_QUERY
from support.paths import PG_BIN, ROOT
from support.queries import fetch_engine_status, fetch_value
from support.server import Server
from support.watches import insert_images, wait_for_tags

RELEASE_DIRECTORY = ROOT / "tests/released/0.3.0"
EXPECTED_SNAPSHOT = tuple(json.loads((RELEASE_DIRECTORY / "snapshot.json").read_text()))
EXPECTED_TAGS = ["red", "green", "blue", None, "blue", "red"]
ISTANBUL_IDS = [n for n in range(1, 1501) if n % 3 == 0 or n % 5 == 0]


@pytest.fixture
def released_db():
    """The cluster under the current library, before ALTER EXTENSION UPDATE."""
    with Server() as server:
        server.start().stop()
        configuration = (server.data_directory / "postgresql.conf").read_text()
        server.run_command("rm", "-r", server.data_directory)
        with tarfile.open(RELEASE_DIRECTORY / "cluster-18.tar.xz") as archive:
            archive.extractall(server.directory, filter="tar")
        (server.data_directory / "postgresql.conf").write_text(configuration)
        subprocess.run(
            ["chown", "-R", f"--reference={server.directory}", server.data_directory], check=True
        )
        server.run_command(
            PG_BIN / "pg_ctl", "start", "--silent", "-D", server.data_directory, "-l", "log"
        )
        with server.connect() as db:
            assert (
                fetch_value(db, "SELECT extversion FROM pg_extension WHERE oid > 16383") == "0.3.0"
            )
            yield db


def search_with_index(db, condition, index):
    """The matching rows of places, through this index alone."""
    with db.transaction(force_rollback=True):
        others = {"places_gin", "places_gist", "places_hash"} - {index}
        db.execute(f"DROP INDEX {', '.join(others)}; SET LOCAL enable_seqscan = off")
        query = f"SELECT id FROM places WHERE {condition}"
        assert index in str(db.execute(f"EXPLAIN {query}").fetchall())
        return sorted(row[0] for row in db.execute(query))


def check_indexes(db, spellings=("istanbul", "İstanbul", "ISTANBUL")):
    for index in ("places_gin", "places_gist"):
        assert search_with_index(db, """tags @@ '"label 5"'""", index) == list(range(5, 1501, 97))
        assert search_with_index(db, """tags @@ '"ÉTÉ 2"'""", index) == list(range(2, 1501, 7))
        for spelling in spellings:
            assert search_with_index(db, f"tags @@ '{spelling}'", index) == ISTANBUL_IDS


def test_cluster_is_readable_before_the_update(released_db):
    assert released_db.execute(SNAPSHOT_QUERY).fetchone() == EXPECTED_SNAPSHOT
    check_indexes(released_db, ["İstanbul"])
    assert search_with_index(released_db, "tags @@ 'istanbul'", "places_gin") == list(
        range(5, 1501, 5)
    )


def test_indexes_features_and_queued_rows_survive_the_update(released_db):
    db = released_db
    features_query = (
        "SELECT key, features FROM annotate_catalog.feature WHERE key < '{4}' ORDER BY key"
    )
    stored_features = db.execute(features_query).fetchall()
    assert len(stored_features) == 3
    db.execute("ALTER EXTENSION pg_annotate UPDATE")

    tags, _, model = db.execute(SNAPSHOT_QUERY).fetchone()
    assert (tags, model) == (EXPECTED_SNAPSHOT[0], EXPECTED_SNAPSHOT[2])
    check_indexes(db)
    same_value = """tags = ARRAY['İstanbul', 'label 3', 'Été 3']::labelvec"""
    assert search_with_index(db, same_value, "places_hash") == [3]
    assert db.execute("SELECT waiting, failed FROM annotate.progress").fetchone() == (2, 1)
    db.execute("SELECT annotate.resume('photos')")
    assert wait_for_tags(db) == EXPECTED_TAGS

    db.execute("SELECT annotate.relabel('photos')")
    assert wait_for_tags(db) == EXPECTED_TAGS
    assert db.execute(features_query).fetchall() == stored_features

    image_count = fetch_engine_status(db, "images")
    db.execute("CREATE TABLE examples AS SELECT id, image, ARRAY['thing'] FROM photos WHERE id < 4")
    assert fetch_value(db, "SELECT (train('examples', 'again')).images") == 3
    assert fetch_engine_status(db, "images") == image_count, (
        "training did not use the stored features"
    )


def test_dump_is_restored(own_server):
    with own_server.connect() as admin:
        admin.execute("CREATE DATABASE restored")
    psql = [PG_BIN / "psql", own_server.get_dsn("restored"), "-Xq", "-vON_ERROR_STOP=1"]
    dump = lzma.decompress((RELEASE_DIRECTORY / "dump.sql.xz").read_bytes())
    subprocess.run(psql, input=dump, check=True, stdout=subprocess.DEVNULL)
    with own_server.connect("restored") as db:
        tags, _, model = db.execute(SNAPSHOT_QUERY).fetchone()
        assert (tags, model) == (EXPECTED_SNAPSHOT[0], EXPECTED_SNAPSHOT[2])
        check_indexes(db)

        db.execute("ALTER FUNCTION picture RENAME TO make_image")  # Its name in 0.3.0.
        db.execute("SELECT annotate.resume('photos')")
        insert_images(db, "green", first_id=7)
        assert wait_for_tags(db) == [*EXPECTED_TAGS, "green"]
