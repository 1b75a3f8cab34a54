"""The engine's lifecycle: startup, limits, cancellation, crashes and shutdown."""

import os
import re
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from expensive_images import make_huge_bmp
from processes import (
    FEATURES_QUERY,
    SLOW_TRAINING_QUERY,
    apply_settings,
    find_engines,
    find_processes,
    start_query,
    wait_for_engine,
    wait_for_training_job,
)
from psycopg import errors
from support.fixtures import add_fixtures, create_large_table
from support.paths import ROOT
from support.polling import wait_until
from support.queries import fetch_engine_status, fetch_value

TRAINING_QUERY = "SELECT (train('many', 'm')).images"


def test_concurrent_first_calls_start_one_engine_and_are_batched(own_server, admin):
    assert fetch_engine_status(admin, "state") == "stopped"
    futures = [start_query(own_server, FEATURES_QUERY, seed)[1] for seed in range(24)]
    concurrent_results = [future.result() for future in futures]
    assert [process.pid for process in find_engines(own_server)] == [
        fetch_engine_status(admin, "pid")
    ]
    assert fetch_engine_status(admin, "images") == 24
    if fetch_engine_status(admin, "threads") <= 4:
        assert fetch_engine_status(admin, "batches") < 24
    if fetch_engine_status(admin, "device") == "cpu":
        assert concurrent_results == [
            fetch_value(admin, FEATURES_QUERY, seed) for seed in range(24)
        ]


def test_engine_has_low_priority_and_backends_do_not_load_its_libraries(admin):
    fetch_value(admin, FEATURES_QUERY, 1)
    pid, backend = fetch_engine_status(admin, "pid"), admin.info.backend_pid
    assert os.getpriority(os.PRIO_PROCESS, pid) > os.getpriority(os.PRIO_PROCESS, backend)
    assert Path(f"/proc/{pid}/oom_score_adj").read_text() == "1000\n"
    # Loads the server's LLVM, which would conflict with a second copy.
    admin.execute("SET jit_above_cost = 0")
    assert fetch_value(admin, "SELECT count(annotate.features(image, 'resnet18')) FROM colors") == 9
    # The supervisor forks, so it must never initialize CUDA.
    for process in (backend, psutil.Process(pid).ppid()):
        mappings = Path(f"/proc/{process}/maps").read_text()
        assert "pg_annotate.so" in mappings
        assert not any(name in mappings for name in ("libtorch", "libopencv", "libdnnl", "libcuda"))


def test_calls_are_retried_after_the_engine_is_killed(own_server, admin):
    create_large_table(admin, 100)
    features_query = (
        "SELECT array_agg(annotate.features(image, 'resnet18')::text ORDER BY id) FROM many"
    )
    expected = fetch_value(admin, features_query)
    futures = [start_query(own_server, query)[1] for query in (features_query, TRAINING_QUERY)]
    wait_until(lambda: fetch_engine_status(admin, "images") > 110)
    for number in (signal.SIGKILL, signal.SIGSEGV, signal.SIGTERM):
        fetch_value(
            admin, FEATURES_QUERY, int(number)
        )  # Starts an engine if the queries have finished.
        process = wait_for_engine(admin)
        process.send_signal(number)
        process.wait(30)
    assert [future.result() for future in futures] == [expected, 100]


def test_stopped_processes_are_replaced_only_after_a_timeout(shared_server, db):
    create_large_table(db, 100)
    expected = fetch_value(db, FEATURES_QUERY, 1)
    process = wait_for_engine(db)
    process.suspend()
    time.sleep(0.6)
    process.resume()
    fetch_value(db, FEATURES_QUERY, 2)
    assert fetch_engine_status(db, "pid") == process.pid

    pid, training = start_query(shared_server, SLOW_TRAINING_QUERY)
    job = wait_for_training_job(shared_server, db)
    job.suspend()
    process.suspend()
    assert start_query(shared_server, FEATURES_QUERY, 1)[1].result(60) == expected
    assert not process.is_running()
    wait_until(lambda: not job.is_running())
    assert wait_for_training_job(shared_server, db) != job
    db.execute("SELECT pg_cancel_backend(%s)", [pid])
    assert isinstance(training.exception(60), errors.QueryCanceled)


def limit_memory(server, process, headroom_megabytes):
    limit = process.memory_info().data + (headroom_megabytes << 20)
    server.run_command("prlimit", "--pid", str(process.pid), f"--data={limit}:")


def test_engine_out_of_memory_is_not_reported_as_a_bad_image(own_server, admin):
    fetch_value(admin, FEATURES_QUERY, 1)
    process = wait_for_engine(admin)
    limit_memory(own_server, process, 100)
    with pytest.raises(errors.OutOfMemory, match="max_memory"):
        admin.execute("SELECT annotate.features(%b, 'resnet18')", [make_huge_bmp(0)])
    assert len(fetch_value(admin, FEATURES_QUERY, 2)) == 512
    assert fetch_engine_status(admin, "pid") == process.pid


def test_backend_out_of_memory_fails_only_its_statement(shared_server, db):
    fetch_value(db, FEATURES_QUERY, 1)
    db.execute("CREATE TABLE large AS SELECT convert_to(repeat('x', 40000000), 'UTF8') AS bytes")
    # Enough for the server's copy of the value, and not for the library's.
    limit_memory(shared_server, psutil.Process(db.info.backend_pid), 60)
    with pytest.raises(errors.OutOfMemory) as raised:
        db.execute("SELECT annotate.import_model(bytes) FROM large")
    assert raised.value.diag.source_file == "guard.cpp"
    assert len(fetch_value(db, FEATURES_QUERY, 2)) == 512


def test_terminated_supervisor_is_replaced(admin):
    fetch_value(admin, FEATURES_QUERY, 1)
    process = psutil.Process(fetch_engine_status(admin, "pid"))
    process.parent().terminate()
    wait_until(lambda: not process.is_running())
    assert len(fetch_value(admin, FEATURES_QUERY, 2)) == 512


def test_statement_timeout_cancels_the_wait_and_the_work(admin):
    create_large_table(admin, 5000)
    fetch_value(admin, FEATURES_QUERY, 1)
    set_timeout = "SET LOCAL statement_timeout = 300; "
    with pytest.raises(errors.QueryCanceled):
        admin.execute(set_timeout + TRAINING_QUERY)
    wait_until(lambda: fetch_engine_status(admin, "waiting") == 0)
    assert fetch_value(admin, "SELECT count(*) FROM annotate.progress") == 0

    process = psutil.Process(fetch_engine_status(admin, "pid"))
    process.suspend()
    with pytest.raises(errors.QueryCanceled):
        admin.execute(set_timeout + FEATURES_QUERY % 2)
    process.resume()
    assert len(fetch_value(admin, FEATURES_QUERY, 3)) == 512


def test_progress_is_live_private_and_cancel_ends_the_fit(own_server, admin):
    create_large_table(admin, 100)
    admin.execute("CREATE ROLE other_role LOGIN")
    pid, training = start_query(own_server, SLOW_TRAINING_QUERY)
    progress_query = "SELECT task, source::text, model, done + waiting, pid FROM annotate.progress"
    row = wait_until(
        lambda: admin.execute(progress_query + " WHERE done > 0 AND rate > 0").fetchone()
    )
    assert row == ("train", "many", "m", 100, pid)
    with own_server.connect(user="other_role") as other_role:
        assert other_role.execute(progress_query).fetchall() == []

    first = wait_for_training_job(own_server, admin)
    assert first.nice() == 19
    first.kill()
    wait_until(lambda: not first.is_running())
    second = wait_for_training_job(own_server, admin)
    admin.execute("SELECT pg_cancel_backend(%s)", [pid])
    with pytest.raises(errors.QueryCanceled):
        training.result()
    wait_until(lambda: not second.is_running())
    assert fetch_engine_status(admin, "images") == 100
    assert fetch_value(admin, "SELECT count(*) FROM annotate.models WHERE model = 'm'") == 0


def test_settings_take_effect_on_reload(admin):
    fetch_value(admin, FEATURES_QUERY, 1)
    apply_settings(admin, threads="1", device="cpu")
    fetch_value(admin, FEATURES_QUERY, 1)
    assert fetch_engine_status(admin, "threads") == 1
    assert fetch_engine_status(admin, "why_no_gpu") == "pg_annotate.device is cpu"
    # The main thread, the watchdog, and at most one worker for each lane.
    wait_until(lambda: psutil.Process(fetch_engine_status(admin, "pid")).num_threads() in (3, 4))

    apply_settings(admin, enabled="off")
    assert fetch_engine_status(admin, "state") == "off"
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="turned off"):
        fetch_value(admin, FEATURES_QUERY, 1)
    apply_settings(admin, enabled="on")
    assert len(fetch_value(admin, FEATURES_QUERY, 1)) == 512


def test_cuda_never_falls_back(admin):
    fetch_value(admin, FEATURES_QUERY, 1)
    reason = fetch_engine_status(admin, "why_no_gpu")
    apply_settings(admin, device="cuda")
    if reason is None:
        fetch_value(admin, FEATURES_QUERY, 1)
        assert fetch_engine_status(admin, "device") == "cuda"
    else:
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match=reason):
            admin.execute("SELECT annotate_image(make_image('red', 1), on_error => 'null')")


@pytest.mark.parametrize(
    ("name", "setting", "error"),
    [
        ("max_memory", "150MB", errors.OutOfMemory),
        ("max_memory", "1MB", errors.SystemError),
        ("weights_directory", "/nonexistent", errors.UndefinedFile),
    ],
)
def test_invalid_setting_raises_even_with_on_error_null(admin, name, setting, error):
    apply_settings(admin, **{name: setting})
    with pytest.raises(error, match="max_memory|backbones download"):
        admin.execute("SELECT annotate_image(make_image('red', 1), on_error => 'null')")


def test_no_free_worker_slot(own_server):
    own_server.restart(max_worker_processes=0)
    with own_server.connect() as db, pytest.raises(errors.ConfigurationLimitExceeded):
        db.execute("SELECT annotate_image('x')")


def test_watch_waits_for_a_free_worker_slot(own_server):
    own_server.restart(max_worker_processes=2, max_logical_replication_workers=0)
    with own_server.connect() as db:
        add_fixtures(db)
        db.execute("SELECT train('colors', 'default'); ALTER TABLE colors ADD tags labelvec")
        db.execute("SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0")
        db.execute("SET parallel_tuple_cost = 0; SET parallel_leader_participation = off")
        wait_until(lambda: not find_processes(own_server, "pg_annotate worker"))
        sleeper = ThreadPoolExecutor(1).submit(db.execute, "SELECT pg_sleep(60) FROM colors")
        wait_until(lambda: find_processes(own_server, "parallel worker"))
        with own_server.connect() as other:
            other.execute("SELECT annotate.watch('colors')")
            assert not fetch_value(other, "SELECT annotate.wait('colors', '1 s')")
            db.cancel()
            assert isinstance(sleeper.exception(), errors.QueryCanceled)
            assert fetch_value(other, "SELECT annotate.wait('colors', '60 s')")


def test_protocol_version_mismatch_is_rejected_by_both_sides(own_server, admin):
    fetch_value(admin, FEATURES_QUERY, 1)
    path = str(own_server.data_directory / "pg_stat_tmp/pg_annotate.engine")
    foreign_header = b"\xff" * 24
    with socket.socket(socket.AF_UNIX) as library:
        library.connect(path)
        library.sendall(foreign_header)
        assert b"different versions" in library.makefile("rb").read()

    os.unlink(path)
    with socket.socket(socket.AF_UNIX) as foreign_engine:
        foreign_engine.bind(path)
        os.chmod(path, 0o666)
        foreign_engine.listen()
        future = start_query(own_server, "SELECT annotate_image('x', on_error => 'null')")[1]
        with foreign_engine.accept()[0] as connection:
            connection.sendall(foreign_header)
            with pytest.raises(errors.ObjectNotInPrerequisiteState, match="Restart the server"):
                future.result(30)
    with own_server.restart().connect() as db:
        assert len(fetch_value(db, FEATURES_QUERY, 1)) == 512


def test_two_clusters_share_nothing(own_server, admin, db):
    add_fixtures(db)
    assert fetch_value(db, FEATURES_QUERY, 1) == fetch_value(admin, FEATURES_QUERY, 1)
    shared_engine_pid = fetch_engine_status(db, "pid")
    assert shared_engine_pid != fetch_engine_status(admin, "pid")
    assert fetch_engine_status(admin, "images") == 1
    own_server.stop()
    assert len(fetch_value(db, FEATURES_QUERY, 2)) == 512
    assert fetch_engine_status(db, "pid") == shared_engine_pid


def test_build_uses_no_host_specific_instruction_flags():
    commands = [path.read_text() for path in ROOT.glob("build/*/compile_commands.json")]
    assert commands
    assert not any(re.search(r"-m(arch|cpu)=native|-mavx", text) for text in commands)
