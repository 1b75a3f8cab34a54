"""Four writers insert, update and delete while engines, workers and the server are killed.

SOAK_ROWS=10000 SOAK_FAULTS=20 runs it at full size.
"""

import contextlib
import itertools
import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import psycopg
from support.paths import PREFIX
from support.polling import wait_until
from support.queries import fetch_engine_status, fetch_value
from support.watches import create_watch

ROW_COUNT = int(os.environ.get("SOAK_ROWS", 200))
FAULT_COUNT = int(os.environ.get("SOAK_FAULTS", 4))
WRITER_COUNT = 4
IMAGE_COUNT = 30
SECONDS_PER_ROW = 0.03  # Near the engine's rate, so that faults hit both writes and labelling.


def execute_with_retry(server, query, parameters=None):
    """Retries until the server is up, so `query` must be idempotent."""
    while True:
        with contextlib.suppress(psycopg.OperationalError), server.connect() as db:
            return db.execute(query, parameters)
        time.sleep(0.05)


def write_rows(server, writer_index):
    generator = random.Random(writer_index)
    image = "(SELECT image FROM pool WHERE id = %s)"

    def choose_image_id():
        return 0 if generator.random() < 0.01 else generator.randint(1, IMAGE_COUNT)

    for key in range(writer_index, ROW_COUNT, WRITER_COUNT):
        upsert = f"INSERT INTO photos VALUES (%s, {image}) ON CONFLICT DO NOTHING"
        execute_with_retry(server, upsert, [key, 0 if key == ROW_COUNT - 1 else choose_image_id()])
        # Mostly a recent row, which a worker may be labelling right now.
        other_key = max(0, key - int(generator.expovariate(1 / 20))) % (ROW_COUNT - 1)
        action = generator.random()
        if action < 0.2:
            execute_with_retry(
                server,
                f"UPDATE photos SET image = {image} WHERE id = %s",
                [choose_image_id(), other_key],
            )
        elif action < 0.3:
            execute_with_retry(server, "UPDATE photos SET note = 'seen' WHERE id = %s", [other_key])
        elif action < 0.35:
            execute_with_retry(server, "UPDATE photos SET tags = NULL WHERE id = %s", [other_key])
        elif action < 0.5:
            execute_with_retry(server, "DELETE FROM photos WHERE id = %s", [other_key])
        time.sleep(SECONDS_PER_ROW * WRITER_COUNT)


def test_every_row_ends_with_the_expected_tags(own_server, own_db):
    own_db.execute(
        f"""CREATE TABLE pool AS
            SELECT n AS id, make_image(('{{red,green,blue}}'::text[])[n % 3 + 1], n) AS image
            FROM generate_series(1, {IMAGE_COUNT}) n UNION ALL SELECT 0, 'not an image';
            ALTER TABLE pool ADD tags labelvec;
            UPDATE pool SET tags = annotate_image(image, top_k => 3, on_error => 'null')"""
    )
    assert fetch_value(own_db, "SELECT count(DISTINCT tags::text) FROM pool") == IMAGE_COUNT
    create_watch(own_db, top_k=3)

    def try_query(run_query):
        with contextlib.suppress(psycopg.OperationalError), own_server.connect() as db:
            return run_query(db)

    def start_remote():
        wait_until(lambda: try_query(lambda db: True))
        command = [PREFIX / "bin/pg_annotate", "worker", own_server.get_dsn(), "--threads", "1"]
        return subprocess.Popen(command, env=os.environ | {"TMPDIR": str(own_server.directory)})

    def kill_remote():
        remotes[0].kill()
        remotes.pop(0).wait()
        remotes.append(start_remote())

    def kill_engine():
        psutil.Process(
            wait_until(lambda: try_query(lambda db: fetch_engine_status(db, "pid")))
        ).kill()

    def kill_remote_engine():
        wait_until(lambda: [e for r in remotes for e in psutil.Process(r.pid).children()])[0].kill()

    def crash_server():
        checkpointer_pid = wait_until(
            lambda: try_query(lambda db: fetch_value(db, checkpointer_query))
        )
        psutil.Process(checkpointer_pid).kill()

    checkpointer_query = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'"
    remotes = [start_remote(), start_remote()]
    try:
        with ThreadPoolExecutor(WRITER_COUNT) as pool:
            writers = [
                pool.submit(write_rows, own_server, writer_index)
                for writer_index in range(WRITER_COUNT)
            ]
            faults = itertools.cycle([kill_engine, kill_remote_engine, kill_remote, crash_server])
            for fault in itertools.islice(faults, FAULT_COUNT):
                time.sleep(ROW_COUNT * SECONDS_PER_ROW / (FAULT_COUNT + 1))
                fault()
            for writer in writers:
                writer.result()
        wait_until(
            lambda: try_query(
                lambda db: fetch_value(db, "SELECT annotate.wait('photos', '10 min')")
            )
        )
    finally:
        for remote in remotes:
            remote.terminate()
    assert [remote.wait(30) for remote in remotes] == [0, 0]

    with own_server.connect() as db:
        rows = db.execute(
            "SELECT p.id, p.tags::text, pool.tags::text FROM photos p JOIN pool USING (image)"
        ).fetchall()
        failed = sorted(int(key) for (key,) in db.execute("SELECT key FROM annotate.failures"))
    print(f"{len(rows)} rows, {len(failed)} failed")
    assert len(rows) > 0.8 * ROW_COUNT
    assert [row for row in rows if row[1] != row[2]] == []
    assert failed == sorted(key for key, _, expected in rows if expected is None) != []
    assert own_server.read_log().count("reinitializing") == FAULT_COUNT // 4
