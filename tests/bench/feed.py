"""SQL throughput into a zero-latency engine, against one backend that only reads the images."""

import contextlib
import os
import pwd
import shutil
import subprocess
from pathlib import Path

from bench.comparison import Comparison, time_call
from gpu.samples import load_samples, make_web_jpeg, repeat_samples
from support.paths import PREFIX
from support.queries import fetch_value
from support.server import Server

ROW_COUNT = 20_000


def start_server(server, **settings):
    """Starts `server` with shared buffers that hold the tables, and no parallel queries."""
    server.start().restart(
        shared_buffers="'6GB'",
        max_wal_size="'16GB'",
        wal_level="minimal",
        max_wal_senders=0,
        max_parallel_workers_per_gather=0,
        **settings,
    )


def time_reading(db, table):
    """get_byte() fetches the whole value, and does nothing else with it."""
    return time_call(lambda: db.execute(f"SELECT sum(get_byte(image, 0)) FROM {table}"))


def time_tagging(db, table, tag_rows):
    db.execute(f"UPDATE {table} SET tags = NULL")
    db.execute(f"VACUUM {table}")
    elapsed = time_call(tag_rows)
    assert fetch_value(db, f"SELECT count(*) FROM {table} WHERE tags IS NULL") == 0
    return elapsed


def time_update(db, table, model):
    update = f"UPDATE {table} SET tags = annotate_image(image, %s)"
    return time_tagging(db, table, lambda: db.execute(update, [model]))


def time_backfill(db, table, model):
    def fill_table():
        db.execute("SELECT annotate.watch(%s, model => %s)", [table, model])
        db.execute("SELECT annotate.wait(%s, '5 min')", [table])

    elapsed = time_tagging(db, table, fill_table)
    db.execute("SELECT annotate.unwatch(%s)", [table])
    return elapsed


@contextlib.contextmanager
def run_instant_engine(server):
    """Runs a copy as the server's user, who may lack access to the build directory."""
    built_program = Path(os.environ["BUILD"], "tests/gpu/instant_engine")
    program = PREFIX / "bin/instant_engine"
    if built_program.exists():
        shutil.copy(built_program, program)
    owner = pwd.getpwuid(server.directory.stat().st_uid)
    with subprocess.Popen(
        [program, PREFIX / "share/pg_annotate"],
        cwd=server.data_directory,
        user=owner.pw_uid,
        group=owner.pw_gid,
        stdout=subprocess.PIPE,
    ) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            yield
        finally:
            process.kill()


def main():
    with Server() as server:
        start_server(server)
        with server.connect() as db:
            load_samples(db, "samples", make_web_jpeg, 48)
            repeat_samples(server, "web", "samples", ROW_COUNT)
            db.execute("SELECT train_wrsvm('samples')")
            candidates = {
                "reading alone": lambda: time_reading(db, "web"),
                "UPDATE": lambda: time_update(db, "web", "default"),
                "backfill": lambda: time_backfill(db, "web", "default"),
            }
            with run_instant_engine(server):
                comparison = Comparison(candidates)
            size = fetch_value(db, "SELECT avg(octet_length(image)) / 1000 FROM web")
    print(f"{ROW_COUNT} JPEGs of {size:.0f} kB")
    for name in candidates:
        rate = ROW_COUNT / comparison.get_seconds(name)
        print(
            f"  {name:16}{rate:9.0f} images/s"
            f"{comparison.get_speedup(name, 'reading alone'):7.2f} of reading"
        )


if __name__ == "__main__":
    main()
