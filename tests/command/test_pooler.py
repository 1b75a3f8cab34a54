"""Every subcommand behind PgBouncer in transaction mode."""

import signal
import subprocess

import pytest
from command_runner import Command, create_files
from pooler import connect_to_every_session, run_pgbouncer
from support.fixtures import add_fixtures, create_large_table
from support.polling import wait_until
from support.queries import fetch_value
from support.web import run_web_server

POOL_SIZE = 3

# PgBouncer itself sets application_name for each client.
SESSION_STATE_QUERY = """
    SELECT name || ' = ' || setting FROM pg_settings
    WHERE source = 'session' AND name <> 'application_name'
    UNION ALL SELECT 'advisory lock' FROM pg_locks
    WHERE locktype = 'advisory' AND pid = pg_backend_pid()
    UNION ALL SELECT statement FROM pg_prepared_statements
    UNION ALL SELECT 'LISTEN ' || pg_listening_channels()
    UNION ALL SELECT relname::text FROM pg_class WHERE relnamespace = pg_my_temp_schema()"""


def read_session_state(dsn):
    with connect_to_every_session(dsn, POOL_SIZE) as clients:
        return [row[0] for client in clients for row in client.execute(SESSION_STATE_QUERY)]


@pytest.fixture
def pooled_dsn(server, db):
    with run_pgbouncer(server, db.info.dbname, POOL_SIZE) as dsn:
        yield dsn


def write_color_files(db, directory):
    add_fixtures(db)
    for key, image, (color,) in db.execute("SELECT * FROM colors"):
        create_files(directory, f"{color}/{key}.bmp", content=image)


def test_no_subcommand_leaves_session_state(db, pooled_dsn, tmp_path):
    write_color_files(db, tmp_path)
    for arguments in [
        ["import", tmp_path, "-t", "photos", "--folder-labels"],
        ["train", "-t", "photos", "--backbone", "resnet18"],
        ["import", tmp_path, "-t", "photos", "--watch"],
        ["worker", "--until-drained", "--threads", "1"],
        ["status", "--wait"],
        ["evaluate"],
        ["search", "red"],
        ["tag", tmp_path],
        ["export"],
        ["doctor"],
    ]:
        Command(pooled_dsn).run(*arguments)
        assert read_session_state(pooled_dsn) == [], arguments


def test_the_worker_configures_every_transaction(own_server, tmp_path):
    with own_server.restart(pg_annotate__enabled="off").connect() as db:
        write_color_files(db, tmp_path)
        db.execute(
            """ALTER DATABASE postgres SET bytea_output = escape;
               ALTER DATABASE postgres SET default_transaction_isolation = serializable"""
        )
        with run_pgbouncer(own_server, "postgres", POOL_SIZE) as dsn:
            Command(dsn).run("import", tmp_path, "-t", "photos", "--watch")
            Command(dsn).run("worker", "--until-drained", "--threads", "1")
            assert read_session_state(dsn) == []
        assert fetch_value(db, "SELECT count(tags) FROM photos") == 9


def test_serve_neither_leaves_nor_needs_session_state(server, db, tmp_path):
    db.execute(
        """DROP EXTENSION pg_annotate; CREATE SCHEMA hidden;
           CREATE EXTENSION pg_annotate SCHEMA hidden; SET search_path = public, hidden"""
    )
    write_color_files(db, tmp_path)
    with run_pgbouncer(server, db.info.dbname, POOL_SIZE) as dsn:
        Command(dsn).run("import", tmp_path, "-t", "photos", "--folder-labels", "--watch")
        with run_web_server(dsn) as site:
            for _ in range(POOL_SIZE):
                assert len(site.get("search", q="red")["rows"]) == 3
                assert site.call_api("GET", "row", key="not a number").status == 400
            site.post("start-training")
            wait_until(lambda: "is_running" not in site.get("training-status"))
            assert site.get("training-status")["model"]["labels"] == 3
            site.post("use-model", model="imagenet", version=1)
            assert read_session_state(dsn) == []


def test_retraining_reports_progress_and_can_be_cancelled(db, pooled_dsn):
    add_fixtures(db)
    create_large_table(db, 20_000)
    db.execute("ALTER TABLE many ALTER labels TYPE labelvec USING labels::labelvec")
    with run_web_server(pooled_dsn, "--table", "many") as site:
        site.post("start-training")
        assert wait_until(lambda: site.get("training-status")["task"])["phase"]
        site.post("cancel-training")
        wait_until(lambda: "stopped" in site.get("training-status"))


def test_train_shows_progress_and_sigint_cancels_it(db, pooled_dsn):
    add_fixtures(db)
    create_large_table(db, 20_000)
    command = Command(pooled_dsn)
    arguments = ["train", "-t", "many", "--backbone", "resnet18"]
    task_count_query = "SELECT count(*) FROM annotate.progress"
    with subprocess.Popen(command.build_argv(*arguments)) as process:
        wait_until(lambda: fetch_value(db, task_count_query))
        process.send_signal(signal.SIGINT)
    wait_until(lambda: not fetch_value(db, task_count_query))
    assert "left" in command.run_on_terminal(*arguments, stop_pattern="left")


def test_one_server_connection_is_enough(server, db, tmp_path):
    write_color_files(db, tmp_path)
    with run_pgbouncer(server, db.info.dbname, pool_size=1) as dsn:
        command = Command(dsn)
        argv = command.build_argv("import", tmp_path, "-t", "photos", "--folder-labels")
        with subprocess.Popen(argv) as first, subprocess.Popen(argv) as second:
            assert [first.wait(60), second.wait(60)] == [0, 0]
        assert "wrsvm" in command.run_on_terminal("train", "-t", "photos", "--backbone", "resnet18")
    assert fetch_value(db, "SELECT count(*) FROM photos") == 9
