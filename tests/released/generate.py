"""generate.py tests/released/VERSION: saves a cluster and a dump that this release wrote.

Run it with PREFIX set to an installation of it. tests/faults/test_released.py opens both.
"""

import json
import lzma
import subprocess
import sys
import tarfile
from pathlib import Path

from support.fixtures import add_fixtures
from support.paths import PG_BIN
from support.queries import fetch_value
from support.server import Server
from support.watches import create_watch, insert_images, wait_for_tags

SNAPSHOT_QUERY = """SELECT ARRAY(SELECT tags::text FROM photos ORDER BY id),
                (SELECT md5(string_agg(tags::text, '' ORDER BY id)) FROM places),
                md5(annotate.export_model())"""
# 0.3.0 gives the first two labels different match keys, and one row in 15 has both.
CREATE_PLACES = """
    CREATE TABLE places AS
    SELECT n AS id, array_remove(ARRAY[CASE WHEN n % 3 = 0 THEN 'İstanbul' END,
      CASE WHEN n % 5 = 0 THEN 'istanbul' END, 'label ' || n % 97, 'Été ' || n % 7], NULL)::labelvec
      AS tags
    FROM generate_series(1, 1500) n;
    CREATE INDEX places_gin ON places USING gin (tags);
    CREATE INDEX places_gist ON places USING gist (tags);
    CREATE INDEX places_hash ON places USING hash (tags)"""
# These contain the paths of the machine that wrote them.
EXCLUDED_FILES = {"postgresql.conf", "postmaster.opts"}


def populate_database(db):
    add_fixtures(db)
    db.execute("SELECT train('colors', 'default')")
    db.execute("CREATE TABLE photos (id int PRIMARY KEY, image bytea, tags labelvec)")
    db.execute(CREATE_PLACES)
    insert_images(db, "red", "green", "blue")
    db.execute("INSERT INTO photos VALUES (4, '')")
    create_watch(db, store_features=True)
    wait_for_tags(db)
    db.execute("SELECT annotate.pause('photos')")
    insert_images(db, "blue", "red", first_id=5)
    db.execute("VACUUM ANALYZE")


def filter_member(member):
    member.uname = member.gname = ""
    return None if Path(member.name).name in EXCLUDED_FILES else member


def main(output_directory):
    with Server() as server:
        with server.start().connect() as db:
            version = fetch_value(
                db, "SELECT extversion FROM pg_extension WHERE extname = 'pg_annotate'"
            )
            assert version == output_directory.name, f"the installed release is {version}"
            populate_database(db)
            snapshot = json.dumps(
                db.execute(SNAPSHOT_QUERY).fetchone(), ensure_ascii=False, indent=2
            )
        (output_directory / "snapshot.json").write_text(snapshot + "\n")
        dump = subprocess.check_output([PG_BIN / "pg_dump", server.get_dsn()])
        (output_directory / "dump.sql.xz").write_bytes(lzma.compress(dump))
        server.stop()
        server.run_command(PG_BIN / "pg_resetwal", "--wal-segsize=1", server.data_directory)
        with tarfile.open(output_directory / "cluster-18.tar.xz", "w:xz", preset=9) as archive:
            archive.add(server.data_directory, "data", filter=filter_member)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
