"""GIN, GiST and a sequential scan all agree with search_model.py on seeded random data."""

import signal
import time

import psutil
import pytest
from search_model import Generator, compute_jaccard_distance
from support.queries import fetch_value

SCANS = {
    "sequential": ("seqscan", None, "Seq Scan"),
    "gin": ("bitmapscan", "gist", "Bitmap Index Scan"),
    "gist bitmap": ("bitmapscan", "gin", "Bitmap Index Scan"),
    "gist": ("indexscan", "gin", "Index Scan using"),
}


class PhotoTable:
    """A table, and its expected rows."""

    def __init__(self, db, vocabulary_size, partitioning=""):
        self.db = db
        self.generator = Generator(vocabulary_size)
        self.rows = {}
        self.next_id = 0
        db.execute(f"CREATE TABLE photos (id int, tags labelvec) {partitioning}")

    def create_indexes(self):
        for method in ("gin", "gist"):
            self.db.execute(f"CREATE INDEX photos_{method} ON photos USING {method} (tags)")

    def insert_rows(self, count, labelled=True):
        with self.db.cursor().copy("COPY photos FROM STDIN") as copy:
            for key in range(self.next_id, self.next_id + count):
                self.rows[key] = self.generator.generate_vector() if labelled else None
                copy.write_row((key, self.generator.format_vector(self.rows[key])))
        self.next_id += count

    def update_rows(self, stride):
        changed = {key: self.generator.generate_vector() for key in self.rows if key % stride == 0}
        self.db.execute(
            "UPDATE photos SET tags = new.tags::labelvec"
            " FROM unnest(%s::int[], %s::text[]) AS new (id, tags) WHERE photos.id = new.id",
            (list(changed), [self.generator.format_vector(vector) for vector in changed.values()]),
        )
        self.rows |= changed

    def delete_rows(self, stride):
        self.db.execute("DELETE FROM photos WHERE id %% %s = 0", (stride,))
        self.rows = {key: vector for key, vector in self.rows.items() if key % stride != 0}

    def check_queries(self, query_count=20):
        labelled = {key: vector for key, vector in self.rows.items() if vector is not None}
        cases = []
        for _ in range(query_count):
            condition, order = self.generator.generate_query(), self.generator.generate_query(2)
            matches = [
                key for key, v in labelled.items() if condition.compute_score(v, boolean=True)
            ]
            distances = {key: 1 - order.compute_score(vector) for key, vector in labelled.items()}
            cases.append((condition, order, matches, distances))
        assert any(0 < len(matches) < len(labelled) for _, _, matches, _ in cases)

        for scan, (enabled, dropped, node) in SCANS.items():
            with self.db.transaction(force_rollback=True):
                self._allow_only(enabled, dropped)
                for condition, order, matches, distances in cases:
                    actual = self._run_query(
                        f"SELECT id FROM photos WHERE tags @@ '{condition}'", node
                    )
                    assert sorted(key for (key,) in actual) == matches, (scan, str(condition))
                    if scan in ("sequential", "gist"):
                        self._check_order(condition, order, matches, distances, node)
                if scan == "gist":
                    self._check_neighbors(labelled)

    def _allow_only(self, enabled, dropped):
        self.db.execute("SET LOCAL jit = off")
        for scan_type in ("seqscan", "bitmapscan", "indexscan"):
            self.db.execute(f"SET LOCAL enable_{scan_type} = {scan_type == enabled}")
        if dropped:
            self.db.execute(f"DROP INDEX photos_{dropped}; SET LOCAL enable_sort = off")

    def _run_query(self, statement, node):
        assert node in str(self.db.execute(f"EXPLAIN {statement}").fetchall())
        return self.db.execute(statement).fetchall()

    def _check_order(self, condition, order, matches, distances, node):
        select = f"SELECT id, tags <=> '{order}' FROM photos"
        actual = self._run_query(f"{select} WHERE tags @@ '{condition}' ORDER BY 2 LIMIT 50", node)
        assert [d for _, d in actual] == sorted(distances[key] for key in matches)[:50], str(order)
        assert len(dict(actual)) == len(actual)
        assert all(key in matches and distances[key] == distance for key, distance in actual)

        all_rows = self._run_query(f"{select} ORDER BY 2", node)
        nulls = [None] * (len(self.rows) - len(distances))
        assert [d for _, d in all_rows] == sorted(distances.values()) + nulls, str(order)
        assert dict(all_rows) == {key: distances.get(key) for key in self.rows}

    def _check_neighbors(self, labelled):
        for target in [{}, *self.generator.random.sample(list(labelled.values()), 3)]:
            statement = f"SELECT tags <-> '{self.generator.format_vector(target)}' FROM photos"
            actual = self._run_query(f"{statement} ORDER BY 1 LIMIT 50", "Order By")
            expected = sorted(
                compute_jaccard_distance(target, vector) for vector in labelled.values()
            )
            assert [distance for (distance,) in actual] == pytest.approx(expected[:50], abs=1e-9)


@pytest.mark.parametrize("vocabulary_size", [5, 300, 20_000])
def test_indexes_built_on_a_full_table_and_then_changed(db, vocabulary_size):
    photos = PhotoTable(db, vocabulary_size)
    photos.insert_rows(3000)
    photos.create_indexes()
    photos.check_queries()
    photos.update_rows(stride=3)
    photos.delete_rows(stride=2)
    db.execute("VACUUM photos")
    photos.insert_rows(1000)
    photos.check_queries()


@pytest.mark.parametrize("vocabulary_size", [5, 20_000])
def test_indexes_created_empty_and_filled_by_update(db, vocabulary_size):
    photos = PhotoTable(db, vocabulary_size)
    photos.create_indexes()
    photos.insert_rows(3000, labelled=False)
    photos.update_rows(stride=1)
    photos.check_queries()


def test_partitioned_table(db):
    photos = PhotoTable(db, 300, "PARTITION BY HASH (id)")
    for part in range(3):
        db.execute(
            f"CREATE TABLE part_{part} PARTITION OF photos"
            f" FOR VALUES WITH (MODULUS 3, REMAINDER {part})"
        )
    photos.insert_rows(1500)
    photos.create_indexes()
    photos.insert_rows(1500)
    photos.check_queries()


def test_crash_recovery(own_server):
    with own_server.connect() as db:
        photos = PhotoTable(db, 2000)
        photos.insert_rows(1500)
        photos.create_indexes()
        photos.update_rows(stride=2)
        photos.delete_rows(stride=5)
        db.execute("VACUUM photos")
        photos.insert_rows(1500)
        postmaster = psutil.Process(fetch_value(db, "SELECT pg_backend_pid()")).parent()
    stop_without_checkpoint(own_server, postmaster)
    with own_server.start().connect() as photos.db:
        assert "automatic recovery in progress" in own_server.read_log()
        photos.check_queries()


def stop_without_checkpoint(server, postmaster):
    postmaster.send_signal(signal.SIGQUIT)
    deadline = time.monotonic() + 30
    while (server.data_directory / "postmaster.pid").exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)
