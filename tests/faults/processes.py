"""Finds and monitors a private server's processes, and starts queries in the background."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from support.polling import wait_until
from support.queries import fetch_engine_status, fetch_value

FEATURES_QUERY = "SELECT annotate.features(make_image('red', %s), 'resnet18')"
# Outlasts any test. Consecutive rows differ, so no result is reused.
ENDLESS_QUERY = """SELECT count(annotate.features(image || int4send(n), 'resnet18'))
             FROM colors, generate_series(1, 100000) n WHERE id = 1"""
# The hidden layer is large enough to make a fit on nine distinct images slow.
SLOW_TRAINING_QUERY = """SELECT (train('many', 'm', '{"hidden": 8192}')).images"""


def apply_settings(db, **settings):
    """Values must be spelled as SHOW prints them. Waits for the previous engine to exit."""
    db.execute("LOAD 'pg_annotate'")
    for name, setting in settings.items():
        db.execute(f"ALTER SYSTEM SET pg_annotate.{name} = '{setting}'")
    db.execute("SELECT pg_reload_conf()")
    wait_until(
        lambda: all(fetch_value(db, f"SHOW pg_annotate.{n}") == s for n, s in settings.items())
    )
    wait_until(lambda: fetch_engine_status(db, "pid") is None)


def get_postmaster(server):
    return psutil.Process(int((server.data_directory / "postmaster.pid").read_text().split()[0]))


def find_processes(server, substring):
    """Returns the server's processes whose command line contains `substring`."""
    matches = []
    for process in get_postmaster(server).children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            if substring in " ".join(process.cmdline()):
                matches.append(process)
    return matches


def find_engines(server, mode=""):
    return find_processes(server, f"pg_annotate_engine {mode}")


def wait_for_engine(db):
    return psutil.Process(
        wait_until(lambda: fetch_engine_status(db, "CASE WHEN images > 0 THEN pid END"))
    )


def wait_for_training_job(server, db):
    wait_until(
        lambda: fetch_value(db, "SELECT count(*) FROM annotate.progress WHERE phase = 'fitting'"),
        120,
    )
    return wait_until(lambda: find_engines(server, "job"))[0]


def is_sandboxed(process):
    """This covers its threads: the seccomp filter applies to all of them, and is inherited."""
    return "NoNewPrivs:\t1\nSeccomp:\t2" in Path(f"/proc/{process.pid}/status").read_text()


def has_exited(process):
    """An orphan stays a zombie where process 1 reaps nothing, as in many containers."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def get_cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def wait_for_cpu_use(process):
    """Waits until `process` has used more CPU time than a small image needs."""
    before = get_cpu_seconds(process)
    wait_until(lambda: get_cpu_seconds(process) > before + 0.25, 60)


def is_idle(process):
    before = get_cpu_seconds(process)
    time.sleep(0.3)
    return get_cpu_seconds(process) == before


def start_query(server, query, *parameters):
    connection = server.connect()

    def run_query():
        with connection:
            return fetch_value(connection, query, *parameters)

    return connection.info.backend_pid, ThreadPoolExecutor(1).submit(run_query)
