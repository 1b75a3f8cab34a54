"""train_wrsvm on up to a million rows whose features are stored: time, memory and cancelling.

A watch would take hours to store that many features, so synthetic ones are copied to where it keeps
them. Each row's image is a placeholder of eight bytes, which the network never sees.
"""

import contextlib
import hashlib
import re
import struct
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import psutil
from comparison import format_target
from psycopg import errors
from support.datasets import load_table
from support.paths import PHOTO_DIRECTORY
from support.queries import fetch_value
from support.server import Server

ROW_COUNTS = (250_000, 1_000_000)
LABEL_COUNT, FEATURE_COUNT = 1000, 768
# A label shifts a row's features by about four standard deviations of their noise.
SIGNAL = 0.15
CHUNK_SIZE = 2000
TRAIN_QUERY = "SELECT images, labels, map FROM train_wrsvm(%s, 'image', 'labels')"


def generate_rows(row_count):
    """A row has up to three labels, drawn by Zipf's law, and a direction in its noise for each."""
    generator = np.random.default_rng(1)
    directions = SIGNAL * generator.standard_normal((LABEL_COUNT, FEATURE_COUNT), np.float32)
    probabilities = 1 / np.arange(1, LABEL_COUNT + 1)
    for first in range(0, row_count, CHUNK_SIZE):
        labels = generator.choice(
            LABEL_COUNT,
            (min(CHUNK_SIZE, row_count - first), 3),
            p=probabilities / probabilities.sum(),
        )
        features = generator.standard_normal((len(labels), FEATURE_COUNT), np.float32)
        for column in labels.T:
            features += directions[column]
        yield from zip(labels.tolist(), features, strict=True)


def store_features(db, row_count):
    load_table(db, "watched", [(PHOTO_DIRECTORY / "coffee.png", [])])
    db.execute(
        """ALTER TABLE watched ADD tags labelvec;
           SELECT annotate.watch('watched', options => '{"store_features": true}')"""
    )
    db.execute("SELECT annotate.wait('watched')")
    watch, feature_spec = db.execute(
        "SELECT watch, recipe FROM annotate_catalog.feature"
    ).fetchone()
    rows = []
    with db.transaction():
        # Unlogged and frozen, so that no write from this set-up is left for the timed part.
        db.execute("ALTER TABLE annotate_catalog.feature SET UNLOGGED")
        db.execute("TRUNCATE annotate_catalog.feature")
        with db.cursor().copy(
            "COPY annotate_catalog.feature FROM STDIN (FORMAT binary, FREEZE)"
        ) as copy:
            copy.set_types(["text", "text[]", "bytea", "text", "bytea"])
            for key, (labels, features) in enumerate(generate_rows(row_count)):
                image = struct.pack("q", key)
                digest = hashlib.sha256(image).digest()
                copy.write_row((watch, [str(key)], digest, feature_spec, features.tobytes()))
                rows.append((key, image, [f"label {label}" for label in labels]))
    db.execute("CREATE UNLOGGED TABLE large (id bigint PRIMARY KEY, image bytea, labels text[])")
    with db.cursor().copy("COPY large FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(["int8", "bytea", "text[]"])
        for row in rows:
            copy.write_row(row)
    db.execute("VACUUM ANALYZE large")


def record_peak_memory(server, backend, peaks):
    """Records in `peaks` the peak resident bytes of the backend, the engine and the job."""
    postmaster = psutil.Process(
        int((server.data_directory / "postmaster.pid").read_text().split()[0])
    )
    for process in postmaster.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
            if process.pid == backend or process.name().startswith("pg_annotate"):
                status = Path(f"/proc/{process.pid}/status").read_text()
                for kilobytes in re.findall(r"VmHWM:\s*(\d+)", status):
                    peaks[process.pid] = 1024 * int(kilobytes)


def measure_training(server, table, query=TRAIN_QUERY):
    """Returns the seconds per row."""
    peaks = {}
    with server.connect() as db, ThreadPoolExecutor() as pool:
        backend, start = db.info.backend_pid, time.perf_counter()
        training = pool.submit(db.execute, query, [table])
        while wait([training], timeout=0.25).not_done:
            record_peak_memory(server, backend, peaks)
        seconds = time.perf_counter() - start
        rows, labels, held_out_map = training.result().fetchone()
    gigabytes = sum(peaks.values()) / 1e9
    print(
        f"stored features, {rows:9,} rows, {labels:,} labels: {seconds:4.0f} s,",
        f"held-out mAP {held_out_map:.3f}, peak {gigabytes:.2f} GB"
        f"  {format_target(gigabytes, upper_bound=4)}",
        flush=True,
    )
    return seconds / rows


def measure_cancel(server, admin, table):
    """Cancels during the fit, when the most memory must be released."""
    fitting_query = "SELECT count(*) FROM annotate.progress WHERE phase = 'fitting' AND done > 0"
    with server.connect() as db, ThreadPoolExecutor() as pool:
        training = pool.submit(db.execute, TRAIN_QUERY, [table])
        while not fetch_value(admin, fitting_query) and wait([training], timeout=0.25).not_done:
            pass
        start = time.perf_counter()
        db.cancel_safe()
        assert isinstance(training.exception(), errors.QueryCanceled)
        db.execute("SELECT")  # The error comes before the server has cleaned up.
        seconds = time.perf_counter() - start
    print(
        f"stored features, cancelling the largest: {seconds:.2f} s"
        f"  {format_target(seconds, upper_bound=1)}"
    )


def main(sizes=ROW_COUNTS):
    with Server() as server, server.start().connect() as db:
        store_features(db, sizes[-1])
        for size in sizes:
            db.execute(f"CREATE VIEW first_{size} AS SELECT * FROM large WHERE id < {size}")
        small, large = (measure_training(server, f"first_{size}") for size in sizes)
        growth = large / small
        print(
            f"time per row, large by small: {growth:.2f}  {format_target(growth, upper_bound=1.25)}"
        )
        measure_cancel(server, db, f"first_{sizes[-1]}")


if __name__ == "__main__":
    main()
