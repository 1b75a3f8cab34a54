"""Models give the same labels after a dump and restore, and on a standby."""

import subprocess

import pytest
from psycopg import errors
from support.fixtures import add_fixtures
from support.paths import PG_BIN
from support.queries import fetch_value
from support.server import Server

LABELS_QUERY = "SELECT annotate_image(make_image('green', 5), 'hers', 3)::text"
MODELS_QUERY = """SELECT model, version, is_current, sha256, owner::text, granted_to::text[]
            FROM annotate.models WHERE model = 'hers' ORDER BY version"""


def pad_model(model, padding_size):
    """The same model in a larger file: a safetensors header may end in spaces."""
    size = int.from_bytes(model[:8], "little")
    header = model[8 : 8 + size] + b" " * padding_size
    return len(header).to_bytes(8, "little") + header + model[8 + size :]


@pytest.fixture(scope="module")
def source():
    """A database of boss, where alice trained a model and shared it with bob."""
    with Server() as server:
        with server.start().connect() as db:
            for role in ("boss", "alice", "bob", "backup"):
                db.execute(f"CREATE ROLE {role} LOGIN")
            db.execute("GRANT pg_read_all_data TO backup")
            db.execute("ALTER DATABASE postgres OWNER TO boss")
        with server.connect(user="boss") as db:
            add_fixtures(db)
            db.execute("SELECT annotate.grant_training('alice')")
        with server.connect(user="alice") as db:
            db.execute("SELECT train('colors', 'hers')")
            large = pad_model(fetch_value(db, "SELECT annotate.export_model('hers')"), 9_000_000)
            db.execute("SELECT annotate.import_model(%b, 'hers')", [large])
            db.execute("SELECT annotate.grant_model('hers', 'bob')")
        yield server


def restore_dump(source, role, target):
    dump = subprocess.run(
        [PG_BIN / "pg_dump", "--no-owner", source.get_dsn(user=role)],
        capture_output=True,
        check=True,
    )
    psql = [PG_BIN / "psql", target, "-Xq", "-v", "ON_ERROR_STOP=1"]
    subprocess.run(psql, input=dump.stdout, check=True, stdout=subprocess.DEVNULL)


def test_large_model_is_stored_in_parts(source):
    with source.connect() as db:
        sizes_query = (
            "SELECT array_agg(length(bytes)) FROM annotate_catalog.model_part WHERE version = 2"
        )
        assert len(fetch_value(db, sizes_query)) > 1
        assert max(fetch_value(db, sizes_query)) <= 8_000_000


@pytest.mark.parametrize("role", ["boss", "backup"])
def test_restore_keeps_models_and_privileges(source, role):
    with source.connect() as db:
        db.execute(f"CREATE DATABASE by_{role} OWNER boss TEMPLATE template0")
        expected = fetch_value(db, LABELS_QUERY), db.execute(MODELS_QUERY).fetchall()
    restore_dump(source, role, source.get_dsn(f"by_{role}"))
    with source.connect(f"by_{role}", "bob") as db:
        assert (fetch_value(db, LABELS_QUERY), db.execute(MODELS_QUERY).fetchall()) == expected
    with source.connect(f"by_{role}", "alice") as db:
        assert fetch_value(db, "SELECT (train('colors', 'hers')).version") == 3


def test_restore_into_a_cluster_without_the_roles(source, own_server):
    restore_dump(source, "boss", own_server.get_dsn())
    with source.connect() as before, own_server.connect() as after:
        assert fetch_value(after, LABELS_QUERY) == fetch_value(before, LABELS_QUERY)
        assert [row[4:] for row in after.execute(MODELS_QUERY)] == [("postgres", [])] * 2
        after.execute("CREATE ROLE alice LOGIN")
    with own_server.connect(user="alice") as db, pytest.raises(errors.InsufficientPrivilege):
        db.execute(LABELS_QUERY)


def test_standby_gives_the_same_labels(source):
    with Server() as standby:
        backup = [PG_BIN / "pg_basebackup", "-d", source.get_dsn(), "-D", standby.data_directory]
        result = subprocess.run(
            [*backup, "-R", "-N", "-c", "fast"], capture_output=True, check=True
        )
        assert result.stderr == b""
        with open(standby.data_directory / "postgresql.auto.conf", "a") as settings:
            settings.write(f"unix_socket_directories = '{standby.directory}'\n")
        with source.connect() as primary, standby.start().connect() as db:
            assert fetch_value(db, "SELECT pg_is_in_recovery()")
            assert fetch_value(db, LABELS_QUERY) == fetch_value(primary, LABELS_QUERY)
            assert fetch_value(db, "SELECT f1 FROM annotate.evaluate('colors', 'hers', 1)") == 1
            with pytest.raises(errors.ReadOnlySqlTransaction):
                db.execute("SELECT train('colors', 'new')")
