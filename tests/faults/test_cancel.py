"""A cancel takes effect within a second, and abandoned work stops."""

import subprocess
import time

import psutil
import pytest
from expensive_images import make_slow_png
from processes import (
    ENDLESS_QUERY,
    FEATURES_QUERY,
    SLOW_TRAINING_QUERY,
    is_idle,
    start_query,
    wait_for_cpu_use,
    wait_for_engine,
    wait_for_training_job,
)
from psycopg import errors
from support.fixtures import create_large_table
from support.paths import PG_BIN
from support.polling import wait_until
from support.queries import fetch_engine_status, fetch_value


def assert_cancels_quickly(server, db, query, wait_until_running):
    """Allows three attempts, since the machine may be busy."""
    for _ in range(3):
        pid, future = start_query(server, query)
        wait_until_running()
        start = time.monotonic()
        db.execute("SELECT pg_cancel_backend(%s)", [pid])
        assert isinstance(future.exception(60), errors.QueryCanceled)
        if time.monotonic() - start < 1:
            return
    pytest.fail("no cancel returned within a second")


def test_cancel_during_decoding(shared_server, db):
    db.execute("UPDATE colors SET image = %b WHERE id = 1", [make_slow_png()])
    fetch_value(db, FEATURES_QUERY, 1)
    process = wait_for_engine(db)
    query = "SELECT annotate.features(image, 'resnet18') FROM colors WHERE id = 1"
    assert_cancels_quickly(shared_server, db, query, lambda: wait_for_cpu_use(process))
    process.kill()  # Otherwise that decode would slow down later tests.
    assert len(fetch_value(db, FEATURES_QUERY, 2)) == 512


def test_cancel_during_inference(shared_server, db):
    create_large_table(db, 5000)
    fetch_value(db, FEATURES_QUERY, 1)
    process = wait_for_engine(db)
    query = "SELECT count(annotate.features(image, 'resnet18')) FROM many"
    assert_cancels_quickly(shared_server, db, query, lambda: wait_for_cpu_use(process))
    wait_until(lambda: is_idle(process))
    assert fetch_engine_status(db, "waiting") == 0


@pytest.mark.parametrize(("phase", "row_count"), [("reading images", 5000), ("fitting", 100)])
def test_cancel_during_training(shared_server, db, phase, row_count):
    create_large_table(db, row_count)
    progress_query = "SELECT count(*) FROM annotate.progress WHERE phase = %s"
    assert_cancels_quickly(
        shared_server,
        db,
        SLOW_TRAINING_QUERY,
        lambda: wait_until(lambda: fetch_value(db, progress_query, phase), 60),
    )
    assert list(shared_server.data_directory.glob("base/pgsql_tmp/*")) == []


@pytest.mark.parametrize(
    ("task", "arguments"), [("suspects", "backbone => 'resnet18'"), ("suggest", "model => 'm'")]
)
def test_cancel_during_suspects_and_suggest(shared_server, db, task, arguments):
    create_large_table(db, 5000)
    db.execute("SELECT train('colors', 'm')")
    progress_query = "SELECT count(*) FROM annotate.progress WHERE task = %s AND done > 0"
    query = f"SELECT annotate.{task}('many', {arguments})"
    assert_cancels_quickly(
        shared_server,
        db,
        query,
        lambda: wait_until(lambda: fetch_value(db, progress_query, task), 60),
    )


@pytest.mark.parametrize("query", [ENDLESS_QUERY, SLOW_TRAINING_QUERY], ids=["tagging", "training"])
def test_client_disconnect_stops_the_work(shared_server, db, query):
    """As with any statement, detection requires client_connection_check_interval."""
    create_large_table(db, 100)
    dsn = (
        shared_server.get_dsn()
        + " application_name=killed_client options=-cclient_connection_check_interval=100"
    )
    pid_query = "SELECT pid FROM pg_stat_activity WHERE application_name = 'killed_client'"
    with subprocess.Popen([PG_BIN / "psql", dsn, "-Xc", query]) as client:
        try:
            wait_until(lambda: fetch_value(db, f"SELECT ({pid_query} AND state = 'active')"))
            worker = (
                wait_for_training_job(shared_server, db)
                if query == SLOW_TRAINING_QUERY
                else wait_for_engine(db)
            )
            backend = psutil.Process(fetch_value(db, pid_query))
        finally:
            client.kill()
    wait_until(lambda: not backend.is_running())
    wait_until(lambda: not worker.is_running() if query == SLOW_TRAINING_QUERY else is_idle(worker))
    assert fetch_value(db, "SELECT count(*) FROM annotate.progress") == 0
    assert fetch_value(db, "SELECT count(*) FROM annotate.models WHERE model = 'm'") == 0
