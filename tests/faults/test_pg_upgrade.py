"""pg_upgrade keeps models, privileges, indexes, watches and queued work."""

from pathlib import Path

import pytest
from support.fixtures import add_fixtures
from support.paths import PG_BIN, PREFIX
from support.queries import fetch_value
from support.server import Server
from support.watches import insert_images, wait_for_tags

DEBIAN_15 = Path("/usr/lib/postgresql/15/bin")
DEBIAN_15_SCRIPTS = Path("/usr/share/postgresql/15/extension")
SNAPSHOT_QUERIES = [
    "SELECT model, version, sha256, owner::text, granted_to::text FROM annotate.models",
    "SELECT annotate.export_model('hers')",
    "SELECT id, tags::text FROM photos WHERE tags @@ 'red & !blue' ORDER BY id",
    "SELECT id FROM photos WHERE tags IS NOT NULL ORDER BY tags <=> 'blue' LIMIT 1",
    "SELECT source::text, model, phase, done, waiting, failed FROM annotate.progress",
    "SELECT key, cause, attempts FROM annotate.failures",
]


def has_text(file, text):
    return file.exists() and str(text).encode() in file.read_bytes()


def fetch_snapshot(db):
    db.execute("SET enable_seqscan = off")
    return [db.execute(query).fetchall() for query in SNAPSHOT_QUERIES]


def populate_server(server):
    with server.connect() as db:
        add_fixtures(db)
        db.execute("CREATE ROLE alice LOGIN; CREATE ROLE bob LOGIN")
        db.execute(
            "GRANT CREATE ON SCHEMA public TO alice; SELECT annotate.grant_training('alice')"
        )
    with server.connect(user="alice") as db:
        db.execute("SELECT train('colors', 'hers'); SELECT annotate.grant_model('hers', 'bob')")
        db.execute(
            """CREATE TABLE photos (id int PRIMARY KEY, image bytea, tags labelvec);
               CREATE INDEX ON photos USING gin (tags); CREATE INDEX ON photos USING gist (tags);
               INSERT INTO photos VALUES (0, 'text')"""
        )
        insert_images(db, "red", "blue")
        db.execute("SELECT annotate.watch('photos', model => 'hers')")
        wait_for_tags(db)
        db.execute("SELECT annotate.pause('photos')")
        insert_images(db, "green", first_id=3)
        return fetch_snapshot(db)


@pytest.mark.parametrize("bin_directory", [PG_BIN, DEBIAN_15], ids=["same version", "from 15"])
def test_pg_upgrade(own_server, bin_directory):
    script = max(PREFIX.glob("share/extension/pg_annotate--?.?.?.sql"))
    if bin_directory != PG_BIN and not has_text(
        DEBIAN_15_SCRIPTS / script.name, script.read_text()
    ):
        pytest.skip("this version's .deb is not installed in Debian's PostgreSQL 15")
    if has_text(bin_directory / "postgres", "pg_attver") > has_text(
        PG_BIN / "postgres", "pg_attver"
    ):
        pytest.skip("the new server's minor release lacks the old one's column option pg_attver")
    with own_server.connect() as db:
        db.execute("DROP EXTENSION pg_annotate")
        new_checksums = fetch_value(db, "SHOW data_checksums")
    own_server.stop()
    with Server(bin_directory=bin_directory) as old:
        before = populate_server(old.start())
        with old.connect() as db:
            if fetch_value(db, "SHOW data_checksums") != new_checksums:
                own_server.run_command(PG_BIN / "pg_checksums", "--disable", "--no-sync", "data")
        old.stop()
        options = [
            "--no-sync",
            "-U",
            "postgres",
            "-b",
            bin_directory,
            "-d",
            old.data_directory,
            "-D",
            "data",
        ]
        try:
            own_server.run_command(PG_BIN / "pg_upgrade", *options)
        finally:  # It keeps its logs only when it fails.
            for log in own_server.data_directory.glob(
                "pg_upgrade_output.d/*/log/pg_upgrade_dump_*.log"
            ):
                print(log.read_text()[-2000:])

    with own_server.start().connect(user="alice") as db:
        assert fetch_snapshot(db) == before
        db.execute("SELECT annotate.resume('photos')")
        insert_images(db, "red", first_id=4)
        assert wait_for_tags(db) == [None, "red", "blue", "green", "red"]
        assert fetch_value(db, "SELECT (train('colors', 'hers')).version") == 2
    with own_server.connect(user="bob") as db:
        assert fetch_value(db, "SELECT predict_label('hers@1')") == "red"
