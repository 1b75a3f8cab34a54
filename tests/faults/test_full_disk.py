"""A full disk raises DiskFull, and work resumes once space is freed."""

import contextlib
import itertools
import subprocess

import pytest
from processes import FEATURES_QUERY
from psycopg import errors
from support.fixtures import create_large_table
from support.polling import wait_until
from support.queries import fetch_value


@contextlib.contextmanager
def mount_small_disk(server, directory):
    directory.mkdir(exist_ok=True)
    options = f"size=24m,nr_inodes=1000,mode=700,uid={server.data_directory.stat().st_uid}"
    mount = subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", directory])
    if mount.returncode != 0:
        pytest.skip("this user may not mount a small file system")
    try:
        yield directory
    finally:
        server.stop()
        subprocess.run(["umount", "--lazy", directory], check=True)


@contextlib.contextmanager
def fill_disk(directory, exhaust_inodes=False):
    with pytest.raises(OSError, match="No space left"):
        for number in itertools.count():
            (directory / f"filler{number}").write_bytes(bytes(0 if exhaust_inodes else 1 << 20))
    yield
    for filler in directory.glob("filler*"):
        filler.unlink()


@pytest.fixture
def disk(own_server, admin):
    """The directory of the tablespace small."""
    with mount_small_disk(own_server, own_server.directory / "disk") as directory:
        admin.execute(f"CREATE TABLESPACE small LOCATION '{directory}'")
        yield directory


@pytest.mark.parametrize(
    "statement",
    [
        "SET temp_tablespaces = small",
        "ALTER TABLE annotate_catalog.model_part SET TABLESPACE small",
    ],
    ids=["spool", "model"],
)
def test_training_on_a_full_disk(admin, disk, statement):
    create_large_table(admin, 20)
    admin.execute(statement)
    with fill_disk(disk), pytest.raises(errors.DiskFull):
        admin.execute("SELECT train('many', 'm')")
    assert fetch_value(admin, "SELECT count(*) FROM annotate.progress") == 0
    assert fetch_value(admin, "SELECT (train('many', 'm')).version") == 1
    assert fetch_value(admin, "SELECT predict_label('m')") == "red"


def test_watch_stalls_without_recording_row_failures(admin, disk):
    admin.execute("SELECT train('colors', 'default'); ALTER TABLE colors ADD tags labelvec")
    admin.execute("ALTER TABLE colors SET TABLESPACE small")
    with fill_disk(disk):
        admin.execute("SELECT annotate.watch('colors')")
        assert "No space" in wait_until(
            lambda: fetch_value(admin, "SELECT error FROM annotate.progress")
        )
    assert fetch_value(admin, "SELECT annotate.wait('colors', '60 s')")
    assert admin.execute("SELECT done, failed FROM annotate.progress").fetchall() == [(9, 0)]


def test_full_runtime_directory(own_server, admin):
    own_server.stop()
    with mount_small_disk(own_server, own_server.data_directory / "pg_stat_tmp") as directory:
        own_server.start()
        with own_server.connect() as db:
            with fill_disk(directory, exhaust_inodes=True), pytest.raises(errors.DiskFull):
                fetch_value(db, FEATURES_QUERY, 1)
            # Sockets need no blocks, and the status files behind the views are optional.
            with fill_disk(directory):
                assert fetch_value(db, "SELECT (train('colors', 'm')).images") == 9
            fetch_value(db, FEATURES_QUERY, 1)
            assert fetch_value(db, "SELECT state FROM annotate.engine") == "running"
