"""Queued work under drops, faults and other encodings."""

import subprocess

import pytest
from processes import apply_settings, find_processes, wait_for_engine
from psycopg import errors
from support.fixtures import add_fixtures
from support.paths import PREFIX
from support.polling import wait_until
from support.queries import fetch_engine_status, fetch_value
from support.watches import create_watch, insert_images, set_up_photos, wait_for_tags

WORKER_COUNT_QUERY = (
    "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'pg_annotate worker'"
)


def create_database(server, name, model, options=""):
    with server.connect() as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE template0 {options}")
    db = server.connect(name)
    db.execute("SET client_encoding = UTF8; CREATE EXTENSION pg_annotate")
    return set_up_photos(db, model)


def start_long_backfill(db):
    db.execute(
        "INSERT INTO photos SELECT n, image FROM colors, generate_series(1, 20000) n WHERE id = 1"
    )
    create_watch(db)
    wait_until(lambda: count_tagged_rows(db))


def count_tagged_rows(db):
    return fetch_value(db, "SELECT count(tags) FROM photos")


def test_busy_database_can_be_renamed_copied_and_dropped(own_server, admin, model):
    with create_database(own_server, "busy", model) as db:
        start_long_backfill(db)
    admin.execute("ALTER DATABASE busy RENAME TO renamed")
    wait_until(lambda: fetch_value(admin, WORKER_COUNT_QUERY + " AND datname = 'renamed'"))
    admin.execute("CREATE DATABASE copied TEMPLATE renamed")
    wait_until(lambda: fetch_value(admin, WORKER_COUNT_QUERY + " AND datname = 'renamed'"))
    admin.execute("DROP DATABASE renamed")
    wait_until(lambda: not list(own_server.data_directory.glob("pg_stat_tmp/pg_annotate.work.*")))
    wait_until(lambda: not find_processes(own_server, "pg_annotate worker"))


def test_drop_database_does_not_wait_for_the_engine(own_server, admin, model):
    with create_database(own_server, "busy", model) as db:
        start_long_backfill(db)
    process = wait_for_engine(admin)
    supervisor = process.parent()
    supervisor.suspend()  # Otherwise it would replace the engine.
    try:
        process.suspend()
        admin.execute("DROP DATABASE busy")
    finally:
        supervisor.resume()


def test_drop_extension(server, model):
    with create_database(server, "uninstalled", model) as db:
        log_offset = len(server.read_log())
        start_long_backfill(db)
        db.execute("DROP EXTENSION pg_annotate CASCADE")
        db.execute("TRUNCATE photos; INSERT INTO photos VALUES (1, make_image('red', 1))")
        wait_until(
            lambda: fetch_value(db, WORKER_COUNT_QUERY + " AND datname = current_database()") == 0
        )
        assert "ERROR" not in server.read_log()[log_offset:]
        db.execute("CREATE EXTENSION pg_annotate; ALTER TABLE photos ADD tags labelvec")
        db.execute("SELECT annotate.import_model(%b)", [model])
        create_watch(db)
        assert wait_for_tags(db) == ["red"]


def test_invalid_setting_records_no_row_failure(own_server, model):
    with create_database(own_server, "stalled", model) as db:
        apply_settings(db, weights_directory="/nonexistent")
        insert_images(db, "red", "blue")
        create_watch(db)
        progress_query = (
            "SELECT phase, waiting, failed FROM annotate.progress WHERE error ~ 'weights'"
        )
        assert wait_until(lambda: db.execute(progress_query).fetchone()) == ("stalled", 2, 0)
        assert not fetch_value(db, "SELECT annotate.wait('photos', '1 s')")
        assert own_server.read_log().count("could not label rows") == 1
        db.execute("ALTER SYSTEM RESET pg_annotate.weights_directory")
        db.execute("SELECT pg_reload_conf()")
        assert wait_for_tags(db) == ["red", "blue"]


def test_tables_are_scheduled_fairly(db, model):
    start_long_backfill(set_up_photos(db, model))
    db.execute("ALTER TABLE colors ADD tags labelvec")
    create_watch(db, "colors")
    assert wait_for_tags(db, "colors") == ["green", "blue", "red"] * 3
    assert count_tagged_rows(db) < 20000
    db.execute("DROP TABLE photos")


def test_rows_that_change_while_they_are_scored(server, model):
    with create_database(server, "changing", model) as db:
        fetch_value(db, "SELECT predict_label('default')")
        before = fetch_engine_status(db, "images")
        create_watch(db)
        # This lock blocks the worker between reading the images and writing their tags.
        with server.connect("changing") as holder, holder.transaction():
            holder.execute("SELECT FROM annotate_catalog.watch FOR SHARE")
            with db.transaction():
                insert_images(db, "red", "red", "red")
            wait_until(lambda: fetch_engine_status(db, "images") >= before + 3)
            db.execute("DELETE FROM photos WHERE id < 3")
            insert_images(db, "green", first_id=2)
            db.execute("UPDATE photos SET image = make_image('blue', 3) WHERE id = 3")
        assert wait_for_tags(db) == ["green", "blue"]


def test_model_that_changes_while_a_row_is_scored(server, model):
    with create_database(server, "retrained", model) as db:
        create_watch(db)
        db.execute("UPDATE colors SET labels = '{rose}' WHERE labels = '{red}'")
        db.execute("SELECT train('colors', 'default')")
        db.execute(
            """CREATE SEQUENCE stale_writes;
               ALTER TABLE photos ADD CHECK (CASE WHEN tags @@ 'red'
                                             THEN nextval('stale_writes') > 0 END)"""
        )
        before = fetch_engine_status(db, "images")
        with server.connect("retrained") as holder, holder.transaction():
            holder.execute("SELECT FROM annotate_catalog.watch FOR SHARE")
            insert_images(db, "red")
            wait_until(lambda: fetch_engine_status(db, "images") > before)
            holder.execute("SELECT annotate.relabel('photos')")
        assert wait_for_tags(db) == ["rose"]
        assert not fetch_value(db, "SELECT is_called FROM stale_writes")


def test_failures_survive_a_crash_and_are_not_retried(own_server, model):
    with create_database(own_server, "crashing", model) as db:
        create_watch(db)
        db.execute("INSERT INTO photos VALUES (1, 'text')")
        wait_for_tags(db)
    own_server.run_command(
        own_server.bin_directory / "pg_ctl", "stop", "-sD", "data", "-m", "immediate"
    )
    with own_server.start().connect("crashing") as db:
        insert_images(db, "red", first_id=2)
        assert wait_for_tags(db) == [None, "red"]
        assert db.execute("SELECT key, attempts FROM annotate.failures").fetchall() == [("1", 1)]
        assert fetch_engine_status(db, "images") == 1


def test_corrections_survive_relabelling_and_are_used_in_training(db, model):
    set_up_photos(db, model).execute("ALTER TABLE photos ADD human labelvec")
    insert_images(db, *["red", "green", "blue"] * 3)
    db.execute("SELECT annotate.watch('photos', tags_column => 'tags')")
    wait_for_tags(db)
    db.execute("""UPDATE photos SET human = '{"red": 0, "rose": 1}' WHERE tags @@ 'red'""")
    db.execute("CREATE VIEW corrected AS SELECT image, tags || human AS labels FROM photos")
    db.execute("SELECT train('corrected', 'default'); SELECT annotate.relabel('photos')")
    assert wait_for_tags(db) == ["rose", "green", "blue"] * 3
    assert fetch_value(db, "SELECT count(human) FROM photos") == 3


def test_empty_label_vector_is_a_valid_result(db):
    add_fixtures(db)
    db.execute("UPDATE colors SET labels = '{}' WHERE labels = '{blue}'")
    db.execute("SELECT train('colors', 'default')")
    assert fetch_value(db, "SELECT annotate_image(make_image('blue', 99))::text") == "{}"


@pytest.mark.parametrize("remote", [False, True], ids=["local", "remote"])
@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_other_encodings(request, model, encoding, remote):
    """In SQL_ASCII a key can hold bytes that are not UTF-8, such as these."""
    server = request.getfixturevalue("own_server" if remote else "server")
    with create_database(server, encoding.lower(), model, f"ENCODING {encoding} LOCALE 'C'") as db:
        db.execute("UPDATE colors SET labels[1] = labels[1] || 'é'")
        db.execute("SELECT train('colors', 'default'); ALTER TABLE photos ALTER id TYPE text")
        db.execute(
            r"INSERT INTO photos VALUES (E'a\xe9', make_image('red', 1)), (E'b\xe9', 'text')"
        )
        if remote:
            apply_settings(db, enabled="off")
        create_watch(db)
        if remote:
            command = [PREFIX / "bin/pg_annotate", "worker", server.get_dsn(encoding.lower())]
            subprocess.run([*command, "--until-drained"], check=True, timeout=60)
        assert wait_for_tags(db) == ["redé", None]
        assert fetch_value(db, r"SELECT count(*) FROM annotate.failures WHERE key = E'b\xe9'") == 1
        assert fetch_value(db, "SELECT count(*) FROM photos WHERE tags @@ 'REDÉ'") == 1


def test_model_with_untranslatable_labels_is_rejected(server, db, model):
    add_fixtures(db)
    db.execute("UPDATE colors SET labels[1] = labels[1] || '色'; SELECT train('colors', 'm')")
    foreign = fetch_value(db, "SELECT annotate.export_model('m')")
    with create_database(server, "western", model, "ENCODING LATIN1 LOCALE 'C'") as western:
        with pytest.raises(errors.UntranslatableCharacter):
            western.execute("SELECT annotate.import_model(%b)", [foreign])
        assert fetch_value(western, "SELECT count(*) FROM annotate.vocabulary('imagenet')") > 1000
