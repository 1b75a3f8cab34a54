"""Data from released versions keeps working, before and after ALTER EXTENSION UPDATE."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.fixtures import add_fixtures
from support.paths import PREFIX, ROOT
from support.queries import fetch_value
from support.watches import create_watch, insert_images, wait_for_tags

RELEASE_DIRECTORY = ROOT / "tests/released/0.1.0"

MEMBERS_QUERY = """
    WITH member AS (
      SELECT classid, objid FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
      WHERE refclassid = 'pg_extension'::regclass AND extname = 'pg_annotate' AND deptype = 'e'),
    tables AS (SELECT * FROM pg_class WHERE oid IN (SELECT objid FROM member)
                                         OR reltype IN (SELECT objid FROM member))
    SELECT concat_ws(' ', pg_describe_object(classid, objid, 0), obj_description(objid))
    FROM member
    UNION ALL
    SELECT concat_ws(' ', oid::regprocedure, proacl,
                     CASE prokind WHEN 'f' THEN pg_get_functiondef(oid) END)
    FROM pg_proc WHERE oid IN (SELECT objid FROM member)
    UNION ALL
    SELECT concat_ws(' ', oid::regclass, relacl, reloptions, relrowsecurity, relreplident,
                     pg_get_viewdef(oid))
    FROM tables
    UNION ALL
    SELECT concat_ws(' ', attrelid::regclass, attnum, attname, format_type(atttypid, atttypmod),
                     attnotnull, attstorage, attcollation, attacl, pg_get_expr(adbin, adrelid))
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid IN (SELECT oid FROM tables)
    UNION ALL
    SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid IN (SELECT oid FROM tables)
    UNION ALL
    SELECT concat_ws(' ', nspname, nspacl) FROM pg_namespace WHERE oid IN (SELECT objid FROM member)
    UNION ALL
    SELECT concat_ws(' ', extversion, extconfig::regclass[], extcondition)
    FROM pg_extension WHERE extname = 'pg_annotate'"""


def run_git(*arguments):
    return subprocess.run(["git", "-C", ROOT, *arguments], capture_output=True, text=True).stdout


@pytest.fixture(params=["0.1.0", "0.2.0", "0.3.0"])
def old_db(server, db, request):
    """A database with a released install script, and the current library."""
    version = request.param
    # The last commit that changes this text is the one that raised the version.
    successor = run_git(
        "log", "-1", "--format=%H", f"-SVERSION {version}", "CMakeLists.txt"
    ).strip()
    paths = run_git("ls-tree", "--name-only", f"{successor}^", "sql/").split()
    parts = [part for part in paths if part.endswith(".sql")]
    if not parts:
        pytest.skip(f"the install script of {version} is in git's history, which this copy lacks")
    name = f"old_{db.info.dbname}"
    db.execute(f"CREATE DATABASE {name} TEMPLATE template0")
    with tempfile.TemporaryDirectory(dir=server.directory) as share, server.connect(name) as old:
        Path(share).chmod(0o755)
        scripts = Path(share, "extension")
        scripts.mkdir()
        shutil.copy(PREFIX / "share/extension/pg_annotate.control", scripts)
        script = run_git("show", *(f"{successor}^:{part}" for part in parts))
        (scripts / f"pg_annotate--{version}.sql").write_text(script)
        old.execute(f"SET extension_control_path = '{share}'")
        old.execute(f"CREATE EXTENSION pg_annotate VERSION '{version}'")
        old.execute("RESET extension_control_path")
        yield old


def test_updated_catalog_equals_a_fresh_install(old_db, db):
    fresh = set(db.execute(MEMBERS_QUERY))
    assert set(old_db.execute(MEMBERS_QUERY)) != fresh
    old_db.execute("ALTER EXTENSION pg_annotate UPDATE")
    assert set(old_db.execute(MEMBERS_QUERY)) ^ fresh == set()


def test_tags_indexes_models_and_queued_work_survive_the_update(old_db):
    db = old_db
    add_fixtures(db)
    db.execute(
        """SELECT train('colors', 'default');
           CREATE TABLE photos (id int PRIMARY KEY, image bytea, tags labelvec);
           CREATE INDEX ON photos USING gin (tags); CREATE INDEX ON photos USING gist (tags);
           CREATE VIEW reds AS SELECT id FROM photos WHERE tags @@ 'red & !blue';
           CREATE VIEW users_own AS SELECT * FROM annotate.engine, annotate.failures"""
    )
    insert_images(db, "red", "green")
    db.execute("INSERT INTO photos VALUES (3, '')")
    create_watch(db, store_features=True)
    assert wait_for_tags(db) == ["red", "green", None]
    db.execute("SELECT annotate.pause('photos')")
    insert_images(db, "blue", "red", first_id=4)
    stored = """SELECT ARRAY(SELECT tags::text FROM photos ORDER BY id), annotate.export_model(),
                  annotate_image(make_image('red', 9))::text, waiting, failed
                FROM annotate.progress"""
    before = db.execute(stored).fetchone()
    assert before[-2:] == (2, 1)

    db.execute("ALTER EXTENSION pg_annotate UPDATE")
    assert db.execute(stored).fetchone() == before
    assert fetch_value(db, "SELECT key FROM users_own") == "3"
    db.execute("SELECT annotate.resume('photos')")
    assert wait_for_tags(db) == ["red", "green", None, "blue", "red"]
    db.execute("SET enable_seqscan = off")
    for index in ("photos_tags_idx", "photos_tags_idx1"):
        with db.transaction(force_rollback=True):
            db.execute(f"DROP INDEX {index}")
            assert sorted(db.execute("SELECT * FROM reds")) == [(1,), (5,)]
    assert fetch_value(db, "SELECT id FROM photos ORDER BY tags <=> 'blue' LIMIT 1") == 4
    assert fetch_value(db, "SELECT (train('colors', 'default')).version") == 2
    db.execute("SELECT annotate.relabel('photos')")
    assert wait_for_tags(db) == ["red", "green", None, "blue", "red"]


def test_released_values_round_trip(db):
    """Tables store their bytes, and hash partitions and indexes depend on their hashes."""
    db.execute("CREATE EXTENSION pageinspect")
    for released in json.loads((RELEASE_DIRECTORY / "values.json").read_text()):
        type_name, text, stored = released["type"], released["text"], released["stored"]
        with db.transaction(force_rollback=True):
            db.execute(
                f"""CREATE CAST (bytea AS {type_name}) WITHOUT FUNCTION;
                    CREATE CAST ({type_name} AS bytea) WITHOUT FUNCTION;
                    CREATE TABLE t AS SELECT '\\x{stored}'::bytea::{type_name} AS v"""
            )
            assert fetch_value(db, "SELECT v::text FROM t") == text
            assert fetch_value(db, f"SELECT %s::{type_name}::bytea", text).hex() == stored
            if type_name == "labelvec":
                db.execute("CREATE INDEX i ON t USING gist (v)")
                key = "SELECT substr(key_data, 9) FROM gist_page_items_bytea(get_raw_page('i', 0))"
                assert fetch_value(db, key).hex() == released["gist_key"]
                assert (
                    fetch_value(db, "SELECT labelvec_hash_extended(v, 1) FROM t")
                    == released["hash"]
                )


def test_released_models_are_imported_and_predict_the_same_labels(db):
    """Only labels are compared, as scores depend on precision. The unit tests check scores."""
    add_fixtures(db)
    for file in RELEASE_DIRECTORY.parent.glob("*/*.model"):
        if file.stem.startswith("tuned_"):  # Their backbones do not exist.
            continue
        db.execute("SELECT annotate.import_model(%b)", [file.read_bytes()])
        for color in ("red", "green", "blue"):
            actual = fetch_value(db, "SELECT annotate_image(make_image(%s, 1000))::text[]", color)
            assert actual == [color], file
