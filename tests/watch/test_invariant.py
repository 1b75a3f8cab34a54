"""Seeded random sequences of DML, DDL and crashes keep one invariant.

When annotate.wait() returns true, every row has the tags of its current image, tags that its writer
supplied, or a listed failure; and every listed failure is that of an unreadable image.
"""

import contextlib
import random

import psutil
import pytest
from psycopg import errors
from support.queries import fetch_engine_status, fetch_value
from support.watches import wait_for_tags

COLORS = ["red", "green", "blue"]
# A row's note names its image. A writer supplies the tags "mine".
VIOLATIONS_QUERY = """
    SELECT id, note, tags::text, f.cause FROM photos
    FULL JOIN annotate.failures f ON f.key = id::text
    WHERE NOT coalesce(CASE
      WHEN tags @@ 'mine' THEN true
      WHEN note = 'unreadable' THEN tags IS NULL AND f.key IS NOT NULL
      WHEN note = 'none' THEN tags IS NULL AND f.key IS NULL
      ELSE tags::text[] = ARRAY[note || %s] AND f.key IS NULL END, false)"""


class Scenario:
    """Each method that starts with do_ is one possible step."""

    def __init__(self, server, seed, models):
        self.server, self.random, self.models = server, random.Random(seed), models
        self.db = server.connect()
        self.version = 0
        self.db.execute(
            """DROP TABLE photos;
               CREATE TABLE photos (id int PRIMARY KEY, note text, image bytea, tags labelvec,
                                    CHECK (id >= 0)) PARTITION BY RANGE (id);
               CREATE TABLE low PARTITION OF photos FOR VALUES FROM (0) TO (10);
               CREATE TABLE high PARTITION OF photos FOR VALUES FROM (10) TO (20);
               SELECT annotate.make_searchable('photos')"""
        )

    def choose_image(self):
        """The SQL of a note and its image."""
        note = self.random.choice([*COLORS, *COLORS, "unreadable", "none"])
        image = {"unreadable": "'text'::bytea", "none": "NULL::bytea"}.get(
            note, f"make_image('{note}', {self.random.randrange(3)})"
        )
        return f"'{note}', {image}"

    def choose_key(self):
        return self.random.randrange(20)

    def do_upsert(self):
        for _ in range(3):
            self.db.execute(
                f"""INSERT INTO photos VALUES ({self.choose_key()}, {self.choose_image()})
                    ON CONFLICT (id) DO UPDATE SET note = excluded.note, image = excluded.image"""
            )

    def do_supply_tags(self):
        self.db.execute(
            f"""UPDATE photos SET tags = '{{"mine": 1}}' WHERE id = {self.choose_key()}"""
        )

    def do_clear_tags(self):
        self.db.execute(f"UPDATE photos SET tags = NULL WHERE id % 5 = {self.choose_key() % 5}")

    def do_delete(self):
        self.db.execute(f"DELETE FROM photos WHERE id = {self.choose_key()}")

    def do_change_key(self):
        with contextlib.suppress(errors.UniqueViolation):
            self.db.execute(
                f"UPDATE photos SET id = {self.choose_key()} WHERE id = {self.choose_key()}"
            )

    def do_save_twice(self):
        query = "SELECT id, tags::text FROM photos WHERE id >= %s ORDER BY id LIMIT 1"
        for key, tags in self.db.execute(query, [self.choose_key()]).fetchall():
            save = (
                f"UPDATE photos SET (note, image, tags) = ({self.choose_image()}, %s) WHERE id = %s"
            )
            for _ in range(2):
                self.db.execute(save, [tags, key])

    def do_write_with_disabled_triggers(self):
        self.db.execute("ALTER TABLE photos DISABLE TRIGGER ALL")
        self.do_upsert()
        self.db.execute("ALTER TABLE photos ENABLE TRIGGER ALL")

    def do_write_without_key(self):
        self.db.execute("ALTER TABLE photos DROP CONSTRAINT photos_pkey")
        self.db.execute(
            f"UPDATE photos SET (note, image) = ({self.choose_image()}) WHERE id % 3 = 1"
        )
        self.do_delete()
        self.db.execute("ALTER TABLE photos ADD PRIMARY KEY (id)")

    def do_truncate_partition(self):
        self.db.execute("TRUNCATE low")

    def do_replace_partition(self):
        self.db.execute(
            f"""DROP TABLE high; CREATE TABLE high (LIKE photos INCLUDING ALL);
                INSERT INTO high SELECT n, {self.choose_image()} FROM generate_series(10, 14) n;
                ALTER TABLE photos ATTACH PARTITION high FOR VALUES FROM (10) TO (20)"""
        )

    def do_add_version(self):
        self.version = 1 - self.version
        self.db.execute("SELECT annotate.import_model(%b)", [self.models[self.version]])

    def do_kill_engine(self):
        if pid := fetch_engine_status(self.db, "pid"):
            with contextlib.suppress(psutil.NoSuchProcess):
                psutil.Process(pid).kill()

    def do_terminate_worker(self):
        self.db.execute(
            """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
               WHERE backend_type = 'pg_annotate worker'"""
        )

    def do_crash_server(self):
        self.server.run_command(
            self.server.bin_directory / "pg_ctl", "stop", "-sD", "data", "-m", "immediate"
        )
        self.db.close()
        self.db = self.server.start().connect()

    def run_steps(self, count):
        steps = [name for name in dir(self) if name.startswith("do_")] + ["do_upsert"] * 4
        chosen = self.random.choices(steps, k=count)
        for name in chosen:
            getattr(self, name)()
        return chosen


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_every_row_has_its_tags_or_a_failure(own_server, own_db, models, seed):
    scenario = Scenario(own_server, seed, models)
    history = []
    for _ in range(12):
        history += scenario.run_steps(4)
        wait_for_tags(scenario.db)
        suffix = "!" * scenario.version
        assert scenario.db.execute(VIOLATIONS_QUERY, [suffix]).fetchall() == [], history
    assert fetch_value(scenario.db, "SELECT missed_rows FROM annotate.check_watch('photos')") == 0
    scenario.db.close()
