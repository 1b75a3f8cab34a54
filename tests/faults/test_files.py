"""Missing or corrupt weights and models, and the engine's sandbox."""

import io
import os
import random
import shutil
import socket
import stat
import zipfile
from pathlib import Path

import psutil
import psycopg
import pytest
from processes import (
    FEATURES_QUERY,
    SLOW_TRAINING_QUERY,
    apply_settings,
    get_postmaster,
    is_sandboxed,
    start_query,
    wait_for_engine,
    wait_for_training_job,
)
from psycopg import errors
from support.fixtures import add_fixtures, create_large_table
from support.paths import PREFIX
from support.polling import wait_until
from support.queries import fetch_engine_status, fetch_value

WEIGHTS_PATH = PREFIX / "share/pg_annotate/resnet18.safetensors"


def make_torchscript_file():
    """A ZIP archive with the layout of torch.jit.save."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("model/data.pkl", b"\x80\x02}.")
        archive.writestr("model/code/__torch__.py", "class Model(Module): pass")
    return file.getvalue()


def test_corrupt_weights_are_reported_and_valid_ones_load_without_restart(own_server, admin):
    expected = fetch_value(admin, FEATURES_QUERY, 1)
    directory = own_server.directory / "weights"
    directory.mkdir()
    apply_settings(admin, weights_directory=str(directory))
    with pytest.raises(errors.UndefinedFile, match=str(directory)):
        fetch_value(admin, FEATURES_QUERY, 1)
    intact = WEIGHTS_PATH.read_bytes()
    for damaged in (
        b"",
        intact[:-1],
        intact[:-1] + bytes([intact[-1] ^ 1]),
        make_torchscript_file(),
    ):
        (directory / WEIGHTS_PATH.name).write_bytes(damaged)
        with pytest.raises(errors.DataCorrupted, match="checksum"):
            fetch_value(admin, FEATURES_QUERY, 1)
    (directory / WEIGHTS_PATH.name).write_bytes(intact)
    assert fetch_value(admin, FEATURES_QUERY, 1) == expected


@pytest.mark.parametrize(
    "relative_path", ["weights", "."], ids=["a new directory", "the data directory"]
)
def test_symlinked_weights_installed_after_engine_start(own_server, admin, relative_path):
    directory = own_server.data_directory / relative_path
    apply_settings(admin, weights_directory=relative_path)
    with pytest.raises(errors.UndefinedFile):
        fetch_value(admin, FEATURES_QUERY, 1)
    first_pid = fetch_engine_status(admin, "pid")
    shutil.copy(WEIGHTS_PATH, own_server.directory / "blob")
    directory.mkdir(exist_ok=True)
    (directory / WEIGHTS_PATH.name).symlink_to(own_server.directory / "blob")
    wait_until(lambda: fetch_engine_status(admin, "pid") != first_pid)
    assert len(fetch_value(admin, FEATURES_QUERY, 1)) == 512


def test_corrupt_model_is_rejected_or_usable(db):
    add_fixtures(db)
    db.execute("SELECT train('colors', 'm')")
    intact = fetch_value(db, "SELECT annotate.export_model('m')")
    pid = fetch_engine_status(db, "pid")
    header_end = 8 + int.from_bytes(intact[:8], "little")
    nan_weights = intact[:header_end] + b"\xff" * (len(intact) - header_end)
    for damaged in (
        b"",
        intact[:7],
        intact[:header_end],
        intact[:-1],
        nan_weights,
        make_torchscript_file(),
    ):
        with pytest.raises(errors.InvalidBinaryRepresentation):
            db.execute("SELECT annotate.import_model(%b, 'damaged')", [damaged])
    assert fetch_value(db, "SELECT count(*) FROM annotate.models WHERE model = 'damaged'") == 0

    generator = random.Random(1)
    for _ in range(100):
        damaged = bytearray(intact)
        damaged[generator.randrange(header_end)] ^= 1 << generator.randrange(8)
        try:
            db.execute("SELECT annotate.import_model(%b, 'damaged')", [damaged])
        except psycopg.Error as error:
            assert error.sqlstate[:2] in ("22", "42", "55", "0A"), error
        else:
            assert fetch_value(db, "SELECT predict_label('damaged')")
    assert fetch_engine_status(db, "pid") == pid


def test_model_corrupt_in_the_catalog_is_not_used(shared_server, db):
    db.execute("SELECT train('colors', 'm')")
    db.execute("UPDATE annotate_catalog.model_part SET bytes = bytes || 'x'")
    db.execute("UPDATE annotate_catalog.model_version SET sha256 = reverse(sha256)")  # Not cached.
    with pytest.raises(errors.DataCorrupted, match="checksum"):
        db.execute("SELECT annotate_image(make_image('red', 1), 'm', on_error => 'null')")


def test_engine_and_job_are_sandboxed_and_inherit_no_server_resources(shared_server, db):
    create_large_table(db, 100)
    pid, _ = start_query(shared_server, SLOW_TRAINING_QUERY)
    job = wait_for_training_job(shared_server, db)
    job.suspend()
    assert "PGDATA" in get_postmaster(shared_server).environ()
    for process in (job, wait_for_engine(db)):
        assert is_sandboxed(process)
        paths = [Path(file.path) for file in process.open_files()]
        open_names = {path.name for path in paths if path.is_relative_to(shared_server.directory)}
        assert open_names <= {"log", "pg_annotate.status"}
        assert [m.path for m in process.memory_maps(grouped=False) if m.perms.endswith("s")] == []
        assert "PGDATA" not in process.environ()
    db.execute("SELECT pg_cancel_backend(%s)", [pid])
    assert fetch_engine_status(db, "sandbox") in ("seccomp, landlock", "seccomp")


def test_remote_workers_engine_is_sandboxed(own_server, admin, model):
    admin.execute("SELECT annotate.import_model(%b)", [model])
    apply_settings(admin, enabled="off")
    admin.execute("ALTER TABLE colors ADD tags labelvec; SELECT annotate.watch('colors')")
    command = [PREFIX / "bin/pg_annotate", "worker", own_server.get_dsn()]
    with psutil.Popen(command, env=os.environ | {"PGPASSWORD": "unused"}) as worker:
        try:
            assert fetch_value(admin, "SELECT annotate.wait('colors', '60 s')")
            [process] = worker.children()
            assert is_sandboxed(process)
            assert "PGPASSWORD" not in process.environ()
        finally:
            worker.terminate()


def test_engine_cannot_open_the_servers_files(own_server, admin):
    """This holds even when weights_directory is the data directory."""
    directory = own_server.data_directory
    apply_settings(admin, weights_directory=str(directory))
    with pytest.raises(errors.UndefinedFile):
        fetch_value(admin, FEATURES_QUERY, 1)
    if "landlock" not in fetch_engine_status(admin, "sandbox"):
        pytest.skip("this kernel has no Landlock")
    (directory / WEIGHTS_PATH.name).symlink_to(
        directory / "base"
    )  # A directory, so not a weights file.
    with pytest.raises(errors.UndefinedFile, match="Permission denied"):
        fetch_value(admin, FEATURES_QUERY, 1)


def test_only_the_servers_user_can_connect_to_the_sockets(own_server, admin):
    fetch_value(admin, FEATURES_QUERY, 1)
    directory = own_server.data_directory / "pg_stat_tmp"
    sockets = [directory / "pg_annotate.engine", directory / "pg_annotate.jobs"]
    for path in sockets:
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
    if os.geteuid() != 0:
        pytest.skip("only root can try as another user")

    def connect_as(path, user):
        with socket.socket(socket.AF_UNIX) as client:
            os.seteuid(user)
            try:
                client.connect(str(path))
            finally:
                os.seteuid(0)

    # More permissive than the server allows, so that only the sockets' modes deny access.
    for path in (own_server.directory, own_server.data_directory, directory):
        path.chmod(0o755)
    owner = directory.stat().st_uid
    for path in sockets:
        connect_as(path, owner)
        with pytest.raises(PermissionError):
            connect_as(path, owner - 1)
    own_server.data_directory.chmod(0o700)
