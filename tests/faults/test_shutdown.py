"""No process outlives the server, even during a call, a fit and a watch."""

import ctypes
import signal
import subprocess

import psycopg
import pytest
from processes import (
    ENDLESS_QUERY,
    FEATURES_QUERY,
    SLOW_TRAINING_QUERY,
    find_processes,
    get_postmaster,
    has_exited,
    start_query,
    wait_for_engine,
    wait_for_training_job,
)
from support.fixtures import add_fixtures, create_large_table
from support.polling import wait_until
from support.queries import fetch_value


@pytest.fixture
def workload(own_server, model):
    """The calls in flight, and the server's processes."""
    with own_server.connect() as db:
        add_fixtures(db)
        create_large_table(db, 100)
        db.execute("SELECT annotate.import_model(%b)", [model])
        db.execute("ALTER TABLE colors ADD tags labelvec")
        futures = [start_query(own_server, SLOW_TRAINING_QUERY)]
        wait_for_training_job(own_server, db).suspend()  # So that it uses no CPU.
        futures.append(start_query(own_server, ENDLESS_QUERY))
        db.execute("""SELECT annotate.watch('colors', options => '{"max_rate": 0.1}')""")
        wait_until(lambda: find_processes(own_server, "pg_annotate worker"))
    return futures, get_postmaster(own_server).children(recursive=True)


def assert_all_exit(futures, processes):
    for _, future in futures:
        assert isinstance(future.exception(60), psycopg.OperationalError)
    wait_until(lambda: all(map(has_exited, processes)))


def test_smart_shutdown_serves_the_remaining_sessions(own_server, workload):
    with own_server.connect() as db:
        get_postmaster(own_server).send_signal(signal.SIGTERM)
        wait_for_engine(db).kill()
        assert len(fetch_value(db, FEATURES_QUERY, 1)) == 512
        for pid, _ in workload[0]:
            db.execute("SELECT pg_cancel_backend(%s)", [pid])
    assert_all_exit(*workload)
    wait_until(lambda: not (own_server.data_directory / "postmaster.pid").exists())


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGQUIT", "SIGKILL"])
def test_fast_shutdown_immediate_shutdown_and_sigkill(own_server, workload, signal_name):
    postmaster = get_postmaster(own_server)
    postmaster.send_signal(signal.Signals[signal_name])
    assert_all_exit(*workload)
    wait_until(lambda: has_exited(postmaster))
    (own_server.data_directory / "postmaster.pid").unlink(missing_ok=True)
    for lock in own_server.directory.glob(".s.PGSQL.*.lock"):
        lock.unlink()
    with own_server.start().connect() as db:
        assert len(fetch_value(db, FEATURES_QUERY, 1)) == 512


def test_killed_supervisor(own_server, workload):
    """PostgreSQL restarts after any background worker is killed."""
    find_processes(own_server, "pg_annotate supervisor")[0].kill()
    assert_all_exit(*workload)
    wait_until(lambda: own_server.read_log().count("ready to accept connections") == 2)
    with own_server.connect() as db:
        assert len(fetch_value(db, FEATURES_QUERY, 1)) == 512


def test_subreaper_postmaster_inherits_no_orphan(own_server):
    """As PID 1 of a container, it would mistake a killed orphan for a crashed backend."""
    own_server.stop()
    set_child_subreaper = 36
    with subprocess.Popen(
        [own_server.bin_directory / "postgres", "-D", own_server.data_directory],
        user=own_server.data_directory.stat().st_uid,
        cwd="/",
        stderr=subprocess.PIPE,
        preexec_fn=lambda: ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0),
    ) as postmaster:
        try:
            assert any(b"ready to accept" in line for line in postmaster.stderr)
            with own_server.connect() as db:
                add_fixtures(db)
                fetch_value(db, FEATURES_QUERY, 1)
                process = wait_for_engine(db)
                process.parent().terminate()
                wait_until(lambda: not process.is_running())
                assert len(fetch_value(db, FEATURES_QUERY, 2)) == 512
        finally:
            postmaster.send_signal(signal.SIGINT)
        assert b"terminated by signal" not in postmaster.stderr.read()
