"""The overhead of a watch for writers, and its labelling throughput."""

import itertools
import random
import re
import subprocess
import time
from statistics import median

from comparison import time_call
from support.datasets import load_table, read_split
from support.paths import PG_BIN, SHARED_DIRECTORY
from support.queries import fetch_value
from support.server import Server
from tagging import train_260_labels


def wait_for_watch(db, table):
    db.execute("SELECT annotate.wait(%s)", [table])


def measure_insert_cost(db, image):
    """Alternating single-row transactions. A paused watch queues rows, but uses no CPU."""
    keys = itertools.count()
    for table in ("plain", "watched"):
        db.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, image bytea, tags labelvec)")
    db.execute("SELECT annotate.watch('watched')")

    def time_insert(table):
        query = f"INSERT INTO {table} VALUES (%s, %b)"
        return time_call(lambda: db.execute(query, [next(keys), image], prepare=True))

    latencies = []
    for _ in range(6):
        time.sleep(3)  # Until the worker has exited.
        time_insert("watched")
        start = time.perf_counter()
        while fetch_value(db, "SELECT count(*) FROM watched WHERE tags IS NULL"):
            time.sleep(0.002)
        latencies.append(time.perf_counter() - start)
    print(
        f"idle system, commit to tags: median {median(latencies) * 1e3:.0f} ms,"
        f" worst {max(latencies) * 1e3:.0f} ms"
    )

    for state in ("resume", "pause"):
        db.execute(f"SELECT annotate.{state}('watched')")
        pairs = [(time_insert("plain"), time_insert("watched")) for _ in range(1000)]
        plain, watched = (median(times) for times in zip(*pairs, strict=True))
        print(
            f"INSERT of {len(image)} bytes after {state}: {plain * 1e3:.2f} ms,"
            f" watched {watched / plain - 1:+.1%}"
        )
    db.execute("DROP TABLE plain, watched")


def measure_pgbench_latency(server):
    command = [PG_BIN / "pgbench", "-n", "-T", "5", "-R", "200", server.get_dsn()]
    return float(
        re.search(r"latency average = ([\d.]+)", subprocess.check_output(command, text=True))[1]
    )


def measure_backfill(server, db, rows):
    load_table(db, "old", rows)
    db.execute("ALTER TABLE old ADD tags labelvec")

    wal = fetch_value(db, "SELECT pg_current_wal_insert_lsn()")
    rate = len(rows) / time_call(
        lambda: (
            db.execute("""SELECT annotate.watch('old', options => '{"top_k": 5}')"""),
            wait_for_watch(db, "old"),
        )
    )
    wal_bytes = fetch_value(db, "SELECT pg_current_wal_insert_lsn() - %s::pg_lsn", wal)
    db.execute("SELECT annotate.unwatch('old')")
    print(f"backfill: {wal_bytes / len(rows):.0f} bytes of WAL per row")

    subprocess.run(
        [PG_BIN / "pgbench", "-i", "-q", server.get_dsn()], check=True, capture_output=True
    )
    idle_latency = measure_pgbench_latency(server)
    options = '{"top_k": 5, "store_features": true, "existing": "replace"}'
    db.execute("SELECT annotate.watch('old', options => %s)", [options])
    print(
        f"pgbench at 200 tps: {idle_latency:.2f} ms alone,"
        f" {measure_pgbench_latency(server):.2f} ms during a backfill"
    )
    wait_for_watch(db, "old")

    # Copies of the same images, with their features, so that the timing is long enough.
    db.execute(
        f"""SELECT annotate.pause('old');
            INSERT INTO old SELECT id + n * {len(rows)}, image, labels, tags
            FROM old, generate_series(1, 9) n;
            INSERT INTO annotate_catalog.feature
            SELECT watch, ARRAY[(key[1]::int + n * {len(rows)})::text], digest, recipe, features
            FROM annotate_catalog.feature, generate_series(1, 9) n;
            SELECT annotate.resume('old')"""
    )
    wait_for_watch(db, "old")
    db.execute("""SELECT train_wrsvm('examples', options => '{"regularization": 50}')""")
    elapsed = time_call(
        lambda: (db.execute("SELECT annotate.relabel('old')"), wait_for_watch(db, "old"))
    )
    relabel_rate = 10 * len(rows) / elapsed
    print(
        f"relabel from stored features: {relabel_rate:.0f} rows/s,"
        f" {relabel_rate / rate:.0f} times as fast as from pixels"
    )
    db.execute("DROP TABLE old")


def measure_claim_cost(server):
    """Times the SQL for a batch of 32 entries, inserted directly into the queue, with no engine."""
    with server.restart(pg_annotate__enabled="off").connect() as db, server.connect() as old:
        db.execute("CREATE TABLE big (id int PRIMARY KEY, image bytea, tags labelvec)")
        db.execute("INSERT INTO big SELECT n, '', '{}' FROM generate_series(0, 9999) n")
        db.execute("""SELECT annotate.watch('big', options => '{"existing": "keep"}')""")
        watch = fetch_value(db, "SELECT annotate.active_watches()")
        position = ""

        def process_batch():
            nonlocal position
            position, model = db.execute(
                "SELECT position, model FROM annotate.next_work(%s, %s)", [watch, position]
            ).fetchone()
            query = """SELECT
                         annotate.finish_work(%s, %s, 0, '', jsonb_agg(ticket::jsonb)::text),
                         count(*)
                       FROM annotate.claim_work(%s, %s, '', 32, 1000)"""
            assert db.execute(query, [watch, model, watch, position]).fetchone()[1] == 32

        def measure_batches(label):
            print(
                f"claim and finish, {label}:"
                f" {median(time_call(process_batch) for _ in range(100)) * 1e3:.2f} ms"
            )

        for queue_length in (10_000, 10_000_000):
            db.execute(
                """INSERT INTO annotate_catalog.queue (watch, lane, key, replace)
                   SELECT %s, 0, ARRAY[mod(n, 10000)::text], false FROM generate_series(1, %s) n""",
                [watch, queue_length],
            )
            db.execute("CHECKPOINT")
            measure_batches(f"{queue_length:,} waiting")
        with old.transaction():
            old.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT txid_current()")
            db.execute("DELETE FROM annotate_catalog.queue WHERE serial < 1000000")
            measure_batches("9,000,000 waiting behind 1,000,000 that an old snapshot keeps")


def main():
    if not (SHARED_DIRECTORY / "data").is_dir():
        print(f"watch: skipped, since the images are not in {SHARED_DIRECTORY}")
        return
    rows = read_split("flickr", "test")
    # A JPEG may have any bytes after its end.
    largest = max((path.read_bytes() for path, _ in rows), key=len)
    image = largest + random.Random(0).randbytes(max(0, 100_000 - len(largest)))
    with Server() as server:
        with server.start().connect() as db:
            train_260_labels(db)
            measure_insert_cost(db, image)
            measure_backfill(server, db, rows * 2)
        measure_claim_cost(server)


if __name__ == "__main__":
    main()
