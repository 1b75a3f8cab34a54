"""32 clients tag, search, train and cancel while the engine is killed every few seconds."""

import collections
import contextlib
import itertools
import os
import random
import statistics
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import psycopg
from processes import find_processes
from support.fixtures import add_fixtures
from support.paths import PHOTO_DIRECTORY
from support.queries import fetch_engine_status, fetch_value
from support.server import Server

CLIENT_COUNT = 32
ROWS_PER_CLIENT = 6
TRAINER_COUNT = 2  # Fits are serialized, so more trainers would only reduce the tagging load.
ENGINE_LIFETIME = (1, 3)  # Seconds from its first response, so that a slow machine makes progress.
REAL_PHOTOS = ["rocket.jpg", "chelsea.png", "camera.png", "logo.png", "retina.jpg"]
# For each process: the statistic of its memory samples in each third of the run, and the MB by
# which the last third may exceed the others. Engines are short-lived, so their peak is used.
MEMORY_GROWTH_LIMITS = {
    "backend": (statistics.median, 2),
    "supervisor": (statistics.median, 0.5),
    "engine": (max, 150),
}
SEARCH_QUERY = """SELECT
              array(SELECT id FROM photos WHERE tags @@ %(query)s::labelquery ORDER BY id),
              array(SELECT tags <=> %(query)s::labelquery FROM photos WHERE tags IS NOT NULL
                    ORDER BY 1 LIMIT 10)"""
LABEL_QUERIES = ["red:0.5", "green:0.5 | blue:0.5", "blue:0.1 & !red:0.5"]


def create_tables(db):
    """Creates the image table `pool`, and `photos`, in which each client updates its own rows."""
    add_fixtures(db)
    db.execute(
        """SELECT train('colors', 'small');
           CREATE TABLE pool (id serial PRIMARY KEY, image bytea, is_good boolean);
           INSERT INTO pool (image, is_good)
           SELECT make_image(labels[1], id + n), true
           FROM colors, generate_series(100, 300, 100) n"""
    )
    valid_files = [(PHOTO_DIRECTORY / name).read_bytes() for name in REAL_PHOTOS]
    invalid_files = [
        b"",
        b"text",
        b"%PDF-1.7",
        *(file[: len(file) // 2] for file in valid_files[:3]),
    ]
    for file in valid_files + invalid_files:
        db.execute("INSERT INTO pool (image, is_good) VALUES (%b, %s)", [file, file in valid_files])
    db.execute(
        f"""ALTER TABLE pool ADD tags labelvec;
            UPDATE pool SET tags = annotate_image(image, 'small', 3) WHERE is_good;
            CREATE TABLE photos AS
            SELECT n AS id, n / {ROWS_PER_CLIENT} AS client, p.id AS image_id, image, tags
            FROM generate_series(0, {CLIENT_COUNT * ROWS_PER_CLIENT - 1}) n
              JOIN pool p ON p.id = n * 7 % (SELECT count(*) FROM pool) + 1;
            CREATE INDEX ON photos USING gist (tags)"""
    )


class ExpectedResults:
    """The results of a single client when no engine is killed."""

    def __init__(self, db, models):
        self.valid_ids = [key for (key,) in db.execute("SELECT id FROM pool WHERE is_good")]
        # A statement for each, so that no row is read ahead.
        tag = "SELECT annotate_image(image, %s, 3)::text FROM pool WHERE id = %s"
        self.tags = {
            m: {key: fetch_value(db, tag, m, key) for key in self.valid_ids} for m in models
        }
        for tags in self.tags.values():
            assert len(set(tags.values())) == len(tags), (
                "tags must be distinct to detect swapped rows"
            )
        self.invalid_ids = [key for (key,) in db.execute("SELECT id FROM pool WHERE NOT is_good")]
        self.search_results = {
            q: db.execute(SEARCH_QUERY, {"query": q}).fetchone() for q in LABEL_QUERIES
        }


class Client:
    def __init__(self, server, index, expected):
        self.db = server.connect()
        self.db.execute("SET enable_seqscan = off; SET jit = off")
        self.process = psutil.Process(self.db.info.backend_pid)
        self.index = index
        self.expected = expected
        self.generator = random.Random(index)
        self.counts = collections.Counter()
        self.failures = []

    def check_equal(self, description, actual, expected):
        if actual != expected:
            self.failures.append(f"{description}: expected {expected}, got {actual}")

    def check_rows(self, rows, model, count):
        self.check_equal("rows", len(rows), count)
        for image_id, tags in rows:
            self.check_equal(f"image {image_id}", tags, self.expected.tags[model].get(image_id))
            self.counts["good images" if tags else "bad images"] += 1

    def tag_images(self, image_ids, on_error):
        model = self.generator.choice(list(self.expected.tags))
        query = "SELECT id, annotate_image(image, %s, 3, %s)::text FROM pool WHERE id = ANY (%s)"
        rows = self.db.execute(query, [model, on_error, image_ids]).fetchall()
        self.check_rows(rows, model, len(image_ids))

    def tag_one_image(self):
        self.tag_images([self.generator.choice(self.expected.valid_ids)], "error")

    def tag_many_images(self):
        self.tag_images(
            self.generator.sample(
                self.expected.valid_ids + self.expected.invalid_ids, ROWS_PER_CLIENT
            ),
            "null",
        )

    def tag_invalid_image(self):
        others = self.generator.sample(self.expected.valid_ids, self.generator.choice([0, 2]))
        try:
            self.tag_images([self.generator.choice(self.expected.invalid_ids), *others], "error")
        except psycopg.DataError:  # Class 22.
            self.counts["bad images"] += 1
        else:
            self.failures.append("a bad image raised no error")

    def update_rows(self):
        query = """UPDATE photos SET tags = annotate_image(image, 'small', 3, 'null')
                   WHERE client = %s RETURNING image_id, tags::text"""
        self.check_rows(self.db.execute(query, [self.index]).fetchall(), "small", ROWS_PER_CLIENT)

    def scan_rows(self):
        """Reaches the maximum read-ahead depth, and is stopped by a LIMIT."""
        query = """SELECT image_id, annotate_image(image, 'small', 3, 'null')::text FROM photos
                   WHERE client >= %s LIMIT %s"""
        rows = self.db.execute(query, [self.index // 2, 4 * ROWS_PER_CLIENT]).fetchall()
        self.check_rows(rows, "small", 4 * ROWS_PER_CLIENT)

    def search_tags(self):
        query = self.generator.choice(LABEL_QUERIES)
        found = self.db.execute(SEARCH_QUERY, {"query": query}).fetchone()
        self.check_equal(query, found, self.expected.search_results[query])
        self.counts["searches"] += 1

    def train_model(self):
        with self.db.transaction(force_rollback=True):
            name = f"client {self.index}"
            images = fetch_value(self.db, "SELECT (train('colors', %s)).images", name)
            self.check_equal(
                "training",
                (images, fetch_value(self.db, "SELECT predict_label(%s)", name)),
                (9, "red"),
            )
        self.counts["trainings"] += 1

    def cancel_statement(self):
        statements = [
            "SELECT count(annotate_image(image, 'small', 3, 'null')) FROM photos",
            f"SELECT train('colors', 'cancelled {self.index}')",
        ]
        timer = threading.Timer(self.generator.uniform(0, 0.5), self.db.cancel_safe)
        timer.start()
        try:
            self.db.execute(self.generator.choice(statements))
        except psycopg.errors.QueryCanceled:
            self.counts["cancels"] += 1
        timer.join()

    def run(self, stop):
        actions = [
            self.train_model if self.index < TRAINER_COUNT else self.cancel_statement,
            self.search_tags,
            self.tag_invalid_image,
        ]
        actions += [self.tag_many_images, self.update_rows, self.scan_rows] + [
            self.tag_one_image
        ] * 3
        # Rotating the first action makes even a short run cover every action.
        first = actions[self.index % len(actions)]
        drawn = (self.generator.choice(actions) for _ in itertools.count())
        for action in itertools.chain([first], drawn):
            if stop.is_set() or self.db.closed:
                return
            try:
                action()
            except psycopg.Error as error:
                self.failures.append(f"{error.sqlstate}: {error}")


def get_private_megabytes(process):
    memory = process.memory_info()
    return (memory.rss - memory.shared) / 1e6


def kill_engines(server, db, clients, seconds):
    """Kills engines for `seconds`. Returns the kill count, and memory samples for each third."""
    [supervisor] = find_processes(server, "pg_annotate supervisor")
    generator = random.Random(0)
    samples = {name: ([], [], []) for name in MEMORY_GROWTH_LIMITS}
    start = time.monotonic()
    kill_count, deadlines = 0, {}
    while (elapsed := time.monotonic() - start) < seconds:
        third = int(3 * elapsed / seconds)
        backends = [get_private_megabytes(client.process) for client in clients]
        samples["backend"][third].append(statistics.mean(backends))
        samples["supervisor"][third].append(get_private_megabytes(supervisor))
        with contextlib.suppress(psutil.NoSuchProcess):
            if pid := fetch_engine_status(db, "CASE WHEN images > 0 THEN pid END"):
                process = psutil.Process(pid)
                samples["engine"][third].append(get_private_megabytes(process))
                if elapsed > deadlines.setdefault(
                    process, elapsed + generator.uniform(*ENGINE_LIFETIME)
                ):
                    process.kill()
                    kill_count += 1
        time.sleep(0.2)
    return kill_count, samples


def run_soak(server, seconds, models):
    """Prints a summary, and returns the failures."""
    with server.connect() as db, ThreadPoolExecutor(CLIENT_COUNT) as threads:
        create_tables(db)
        expected = ExpectedResults(db, models)
        clients = [Client(server, index, expected) for index in range(CLIENT_COUNT)]
        stop = threading.Event()
        futures = [threads.submit(client.run, stop) for client in clients]
        try:
            kill_count, samples = kill_engines(server, db, clients, seconds)
        finally:
            stop.set()
        for client, future in zip(clients, futures, strict=True):
            future.result()
            client.db.close()

    failures = [fault for client in clients for fault in client.failures]
    counts = sum((client.counts for client in clients), collections.Counter(kills=kill_count))
    counter_names = ["kills", "good images", "bad images", "searches", "trainings", "cancels"]
    print(
        f"{seconds} s, {CLIENT_COUNT} clients:",
        ", ".join(f"{counts[k]} {k}" for k in counter_names),
    )
    failures += [
        f"there were no {counter_name}"
        for counter_name in counter_names
        if not counts[counter_name]
    ]
    for name, (summarize, tolerance) in MEMORY_GROWTH_LIMITS.items():
        first, second, last = (summarize(third or [0]) for third in samples[name])
        print(f"{name} memory by third: {first:.1f}, {second:.1f}, {last:.1f} MB")
        if last > max(first, second) + tolerance:
            failures.append(f"{name} memory grew")
    if "reinitializing" in server.read_log():
        failures.append("the server restarted")
    # Retries would hide an engine that also crashes by itself.
    exits = [line for line in server.read_log().splitlines() if "LOG:  pg_annotate " in line]
    return failures + [line for line in exits if not line.endswith("ended by signal 9")]


if __name__ == "__main__":
    with Server() as private_server:
        results = run_soak(
            private_server.start(), int(os.environ.get("SOAK_SECONDS", 900)), ["small", "imagenet"]
        )
    print(f"{len(results)} failures", *results[:20], sep="\n")
    sys.exit(bool(results))
