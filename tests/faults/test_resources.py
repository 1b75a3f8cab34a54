"""Many callers and large models share the engine's descriptors and memory."""

import resource
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from support.fixtures import add_fixtures
from support.queries import fetch_value
from support.server import Server
from test_dumps import pad_model


def run_concurrently(server, count, task):
    barrier = threading.Barrier(count)

    def run_task(index):
        with server.connect() as db:
            db.execute("LOAD 'pg_annotate'; SET statement_timeout = '2min'")
            barrier.wait()
            return task(db, index)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run_task, range(count)))


@pytest.mark.parametrize("row_count", [1, 6])
def test_callers_wait_for_a_file_descriptor(row_count):
    """With several rows, a caller keeps a stream open as well."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with Server() as server:
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, limits[1]))
        try:
            server.start()
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        with server.connect() as db:
            add_fixtures(db)
        query = f"""SELECT count(annotate.features(image, 'resnet18')) FROM colors
                    WHERE id <= {row_count}"""
        assert (
            run_concurrently(server, 80, lambda db, _: fetch_value(db, query)) == [row_count] * 80
        )


def test_large_models_stay_loaded_and_are_read_once(own_server, admin, model):
    size = 90 << 20
    for index in range(3):
        admin.execute(
            "SELECT annotate.import_model(%b, %s)", [pad_model(model, size + index), f"m{index}"]
        )
    own_server.restart(shared_buffers="'16MB'", pg_annotate__max_memory="'4GB'")

    def tag_with_each_model(db, _):
        for index in [0, 1, 2] * 2:
            assert fetch_value(db, "SELECT predict_label(%s)", f"m{index}") == "red"
        return psutil.Process(db.info.backend_pid).io_counters().read_chars

    assert sum(run_concurrently(own_server, 4, tag_with_each_model)) < 4 * size
