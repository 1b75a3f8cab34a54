"""Restarts, dumps, replication, remote workers and shards behind postgres_fdw."""

import subprocess

import pytest
from support.fixtures import add_fixtures
from support.paths import PG_BIN, PREFIX
from support.polling import wait_until
from support.queries import fetch_value
from support.server import Server
from support.watches import create_watch, fetch_tags, insert_images, set_up_photos, wait_for_tags


def count_untagged_rows(db):
    """Reads no labelvec, which would load the library."""
    return fetch_value(db, "SELECT count(*) FROM photos WHERE tags IS NULL")


@pytest.mark.parametrize("is_preloaded", [False, True])
def test_queued_work_resumes_after_a_restart(own_server, own_db, is_preloaded):
    create_watch(own_db)
    own_server.restart(pg_annotate__enabled="off")
    with own_server.connect() as db:
        insert_images(db, "red", "blue")
        assert not fetch_value(db, "SELECT annotate.wait('photos', '200 ms')")
    preload = {"shared_preload_libraries": "pg_annotate"} if is_preloaded else {}
    own_server.restart(pg_annotate__enabled="on", **preload)
    with own_server.connect() as db:
        if not is_preloaded:
            db.execute("SELECT '{}'::labelvec")
        wait_until(lambda: count_untagged_rows(db) == 0)
        assert fetch_tags(db) == ["red", "blue"]


def test_prepared_transactions_and_a_terminated_worker(own_server, own_db):
    create_watch(own_db)
    own_server.restart(max_prepared_transactions=1)
    with own_server.connect() as db:
        db.execute(
            "BEGIN; INSERT INTO photos VALUES (1, make_image('red', 1)); PREPARE TRANSACTION 'x'"
        )
        workers = "FROM pg_stat_activity WHERE backend_type = 'pg_annotate worker'"
        wait_until(
            lambda: db.execute(f"SELECT pg_terminate_backend(pid, 5000) {workers}").fetchone()
        )
        db.execute("COMMIT PREPARED 'x'")
        wait_until(lambda: count_untagged_rows(db) == 0)
        wait_until(lambda: fetch_value(db, f"SELECT count(*) {workers}") == 0)


def test_remote_workers_serve_a_server_without_an_engine(own_server, own_db):
    own_db.execute("CREATE ROLE remote LOGIN; ALTER TABLE photos OWNER TO remote")
    own_server.restart(pg_annotate__enabled="off")
    with own_server.connect() as db:
        insert_images(db, *["red", "blue"] * 10)
        db.execute("INSERT INTO photos VALUES (99, 'text')")
        create_watch(db, store_features=True)
        command = [
            PREFIX / "bin/pg_annotate",
            "worker",
            own_server.get_dsn(user="remote"),
            "--threads",
            "1",
        ]
        db.execute(f"ALTER DATABASE {db.info.dbname} SET default_transaction_read_only = on")
        workers = [subprocess.Popen([*command, "--until-drained"]) for _ in range(2)]
        assert [worker.wait(60) for worker in workers] == [0, 0]
        assert fetch_tags(db) == ["red", "blue"] * 10 + [None]
        assert db.execute("SELECT done, failed FROM annotate.progress").fetchall() == [(21, 1)]
        assert fetch_value(db, "SELECT pid FROM annotate.engine") is None


@pytest.mark.parametrize("dump_options", [[], ["-t", "photos"], ["-T", "photos"]], ids=str)
def test_dumps_whole_and_partial(server, db, dump_options):
    db.execute("ALTER TABLE photos DROP note, DROP tags, ADD tags labelvec")
    create_watch(db)
    db.execute("SELECT annotate.pause('photos')")
    insert_images(db, "red")
    copy_name = f"{db.info.dbname}_copy"
    db.execute(f"CREATE DATABASE {copy_name} TEMPLATE template0")
    dump = subprocess.check_output(
        [PG_BIN / "pg_dump", *dump_options, server.get_dsn(db.info.dbname)]
    )
    with server.connect(copy_name) as restored:
        if "-t" in dump_options:
            restored.execute("CREATE EXTENSION pg_annotate")
            add_fixtures(restored)
        psql = [PG_BIN / "psql", server.get_dsn(copy_name), "-Xq", "-v", "ON_ERROR_STOP=1"]
        subprocess.run(psql, input=dump, check=True, stdout=subprocess.DEVNULL)
        if "-T" not in dump_options:
            insert_images(restored, "blue", first_id=2)
            restored.execute("UPDATE photos SET id = 3 WHERE id = 2")
        if "-T" in dump_options:
            assert fetch_value(restored, "SELECT count(*) FROM annotate.progress") == 0
        elif dump_options:
            assert fetch_value(restored, "SELECT phase FROM annotate.progress") == "stalled"
        else:
            restored.execute("SELECT annotate.resume('photos')")
            assert wait_for_tags(restored) == ["red", "blue"]


def test_rows_that_arrive_by_logical_replication(own_server, db):
    own_server.restart(wal_level="logical")
    create_watch(db)
    with own_server.connect() as publisher:
        add_fixtures(publisher)
        publisher.execute("CREATE TABLE photos (id int PRIMARY KEY, image bytea)")
        publisher.execute("CREATE PUBLICATION p FOR TABLE photos")
        insert_images(publisher, "red")
        db.execute(f"CREATE SUBSCRIPTION s CONNECTION '{own_server.get_dsn()}' PUBLICATION p")
        try:
            wait_until(lambda: fetch_tags(db) == ["red"])
            insert_images(publisher, "blue", first_id=2)
            publisher.execute("UPDATE photos SET image = make_image('green', 1) WHERE id = 1")
            wait_until(lambda: fetch_tags(db) == ["green", "blue"])
        finally:
            db.execute("DROP SUBSCRIPTION s")


def test_shards_behind_postgres_fdw(server, db, models):
    db.execute("CREATE EXTENSION postgres_fdw; DROP TABLE photos")
    db.execute(
        "CREATE TABLE photos (id int, image bytea, note text, tags labelvec) PARTITION BY HASH (id)"
    )
    with Server() as first, Server() as second:
        for number, shard in enumerate((first, second)):
            with shard.start().connect() as node:
                create_watch(set_up_photos(node, models[0]))
            db.execute(
                f"""CREATE SERVER s{number} FOREIGN DATA WRAPPER postgres_fdw
                      OPTIONS (host '{shard.directory}', dbname 'postgres',
                               extensions 'pg_annotate');
                    CREATE USER MAPPING FOR postgres SERVER s{number} OPTIONS (user 'postgres');
                    CREATE FOREIGN TABLE photos{number} PARTITION OF photos
                      FOR VALUES WITH (MODULUS 2, REMAINDER {number})
                      SERVER s{number} OPTIONS (table_name 'photos')"""
            )
        colors = ["red", "blue"] * 3
        insert_images(db, *colors)
        wait_until(lambda: fetch_tags(db) == colors)
        assert fetch_value(db, "SELECT count(DISTINCT tableoid) FROM photos") == 2

        search_query = "SELECT id FROM photos WHERE tags @@ 'blue' ORDER BY tags <=> 'blue' LIMIT 5"
        assert sorted(row[0] for row in db.execute(search_query)) == [2, 4, 6]
        plan = [
            row[0]
            for row in db.execute(f"EXPLAIN VERBOSE {search_query}")
            if "Remote SQL" in row[0]
        ]
        assert len(plan) == 2
        assert all("@@" in line for line in plan)
        assert fetch_value(db, "SELECT (train('photos', 'from_shards')).images") == 6
