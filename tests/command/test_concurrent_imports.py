import json
import subprocess

import pytest
from command_runner import create_files, encode_solid_image
from support.polling import wait_until
from support.queries import fetch_value

LOCK_WAITER_COUNT_QUERY = """SELECT count(*) FROM pg_stat_activity
                   WHERE datname = current_database() AND wait_event_type = 'Lock'"""


@pytest.fixture
def import_concurrently(server, db, command):
    """Blocks an import for each argument list on `lock`, releases all, and returns the reports."""

    def run_imports(lock, *argument_lists):
        with server.connect(db.info.dbname) as blocker, blocker.transaction():
            blocker.execute(lock)
            processes = [
                subprocess.Popen(
                    command.build_argv("import", *arguments, "--json"), stdout=subprocess.PIPE
                )
                for arguments in argument_lists
            ]
            wait_until(lambda: fetch_value(db, LOCK_WAITER_COUNT_QUERY) >= len(processes))
        outputs = [process.communicate(timeout=60)[0] for process in processes]
        assert [process.returncode for process in processes] == [0] * len(processes)
        return [json.loads(output) for output in outputs]

    return run_imports


@pytest.mark.parametrize("has_extension", [True, False])
@pytest.mark.parametrize("isolation", ["read committed", "serializable"])
def test_concurrent_imports_create_table_and_extension_once(
    db, import_concurrently, tmp_path, has_extension, isolation
):
    db.execute(f"ALTER DATABASE {db.info.dbname} SET default_transaction_isolation = '{isolation}'")
    if not has_extension:
        db.execute("DROP EXTENSION pg_annotate")
    create_files(tmp_path, "red/a.png", "red/b.png")
    reports = import_concurrently(
        "LOCK pg_catalog.pg_depend IN SHARE MODE",  # Blocks every CREATE.
        [tmp_path, "-t", "photos", "--watch"],
        [tmp_path, "-t", "public.PHOTOS", "--watch", "--folder-labels"],
        [tmp_path, "-t", '"photos"'],
        [tmp_path, "-t", "other", "--watch"],
    )
    assert sum(report["imported"] for report in reports[:3]) == 2
    assert [report["imported"] + report["already_there"] for report in reports] == [2] * 4
    assert db.execute("SELECT count(*), count(labels) FROM photos").fetchone() == (2, 2)
    assert fetch_value(db, "SELECT count(*) FROM annotate.watches()") == 2


@pytest.mark.parametrize("table", ["photos", "photo_view"])
def test_a_table_without_a_unique_index_gets_no_duplicates(
    db, import_concurrently, tmp_path, table
):
    db.execute(
        """CREATE TABLE photos (path text, image bytea);
           CREATE VIEW photo_view AS SELECT * FROM photos"""
    )
    create_files(
        tmp_path, *(f"{n}.png" for n in range(30)), content=encode_solid_image() + bytes(1 << 20)
    )
    reports = import_concurrently("LOCK photos IN SHARE MODE", *[[tmp_path, "-t", table]] * 3)
    assert sum(report["imported"] for report in reports) == 30
    assert [report["imported"] + report["already_there"] for report in reports] == [30] * 3
    assert db.execute("SELECT count(*), count(DISTINCT path) FROM photos").fetchone() == (30, 30)
