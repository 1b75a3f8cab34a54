"""A role's actions on its own tables and models do not affect other roles."""

import json
import subprocess

import pytest
from psycopg import errors
from support.paths import PREFIX
from support.polling import wait_until
from support.queries import collect_notices, fetch_value
from support.watches import create_watch, fetch_tags, insert_images, wait_for_tags


def connect_new_role(server, db, prefix):
    """The role owns a schema of its name with a table photos."""
    name = f"{prefix}_{db.info.dbname}"
    db.execute(f"CREATE ROLE {name} LOGIN; CREATE SCHEMA AUTHORIZATION {name}")
    db.execute("SELECT annotate.grant_training(%s)", [name])
    connection = server.connect(db.info.dbname, name)
    connection.execute(
        "CREATE TABLE photos (id int PRIMARY KEY, image bytea, note text, tags labelvec)"
    )
    return connection


@pytest.fixture
def alice(server, db):
    with connect_new_role(server, db, "alice") as connection:
        yield connection


@pytest.fixture
def bob(server, db):
    with connect_new_role(server, db, "bob") as connection:
        yield connection


def add_trigger(db, body):
    db.execute(
        f"""CREATE FUNCTION on_update() RETURNS trigger LANGUAGE plpgsql
              AS $$ BEGIN {body}; RETURN NEW; END $$;
            CREATE TRIGGER on_update BEFORE UPDATE ON photos
              FOR EACH ROW EXECUTE FUNCTION on_update()"""
    )


def test_triggers_and_rules_keep_row_level_security(db, alice):
    alice.execute(
        """CREATE TABLE notes AS VALUES ('shared', 'hello'), ('other tenant', 'secret');
           CREATE TABLE audit (note text);
           ALTER TABLE notes ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
           ALTER TABLE photos ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
           CREATE POLICY p ON notes USING (column1 = 'shared');
           CREATE POLICY p ON photos USING (id < 3) WITH CHECK (true);
           CREATE RULE r AS ON UPDATE TO photos
             DO ALSO INSERT INTO audit SELECT max(column2) FROM notes"""
    )
    add_trigger(alice, "NEW.note := concat((SELECT max(column2) FROM notes), count(*)) FROM photos")
    insert_images(alice, "red", "blue", "green")
    create_watch(alice)
    wait_for_tags(alice)
    table = f"{alice.info.user}.photos"
    assert fetch_tags(db, table) == ["red", "blue", "green"]
    assert fetch_value(db, f"SELECT array_agg(DISTINCT note) FROM {table}") == ["hello2"]
    assert fetch_value(alice, "SELECT array_agg(DISTINCT note) FROM audit") == ["hello"]


def test_trigger_may_write_under_the_policy_of_another_owner(db, alice):
    db.execute(
        """CREATE TABLE audit (who name); GRANT INSERT ON audit TO PUBLIC;
           ALTER TABLE audit ENABLE ROW LEVEL SECURITY;
           CREATE POLICY p ON audit WITH CHECK (who = current_user)"""
    )
    add_trigger(alice, "INSERT INTO public.audit VALUES (current_user)")
    insert_images(alice, "red")
    create_watch(alice)
    assert wait_for_tags(alice) == ["red"]
    assert fetch_value(db, "SELECT who FROM audit") == alice.info.user


def test_watch_follows_another_roles_versions_only_for_an_explicit_model(db, alice, bob, models):
    db.execute("SELECT annotate.drop_model('default')")
    insert_images(alice, "red")
    alice.execute("SELECT annotate.make_searchable('photos')")
    built_in = wait_for_tags(alice)
    notices = collect_notices(bob)
    bob.execute("SELECT annotate.import_model(%b)", [models[0]])
    assert any("stay on another version" in notice for notice in notices)
    assert wait_for_tags(alice) == built_in
    db.execute("SELECT annotate.import_model(%b)", [models[1]])
    assert wait_for_tags(alice) == ["red!"]
    bob.execute("SELECT annotate.rollback_model()")
    assert wait_for_tags(alice) == ["red!"]

    bob.execute("SELECT annotate.import_model(%b, 'his')", [models[0]])
    bob.execute("SELECT annotate.grant_model('his', 'public')")
    alice.execute(
        """SELECT annotate.watch('photos', model => 'his', options => '{"follow": true}')"""
    )
    assert wait_for_tags(alice) == ["red"]
    bob.execute("SELECT annotate.import_model(%b, 'his')", [models[1]])
    assert wait_for_tags(alice) == ["red!"]


def test_first_version_of_default_rolls_back_to_the_built_in_model(db):
    insert_images(db, "red")
    create_watch(db, follow=True)
    assert wait_for_tags(db) == ["red"]
    assert fetch_value(db, "SELECT annotate.rollback_model()") == 0
    wait_for_tags(db)
    is_built_in = """SELECT tags = annotate_image(image, 'imagenet')
                       AND annotate_image(image, top_k => 3) = annotate_image(image, 'imagenet', 3)
                     FROM photos"""
    assert fetch_value(db, is_built_in)
    with pytest.raises(errors.ObjectNotInPrerequisiteState):
        db.execute("SELECT annotate.rollback_model()")
    db.execute("SELECT annotate.rollback_model(version => 1)")
    assert wait_for_tags(db) == ["red"]


@pytest.mark.parametrize(
    "statement",
    ["INSERT INTO photos VALUES (2, make_image('blue', 2))", "SELECT annotate.resume('photos')"],
)
def test_open_transaction_blocks_no_new_version(db, alice, models, statement):
    insert_images(alice, "red")
    create_watch(alice, mode="sync", follow=True)
    wait_for_tags(alice)
    db.execute("SET statement_timeout = '10s'")
    with alice.transaction():
        alice.execute(statement)
        db.execute("SELECT annotate.import_model(%b)", [models[1]])
        insert_images(alice, "green", first_id=3)
        assert fetch_tags(alice)[-1] == "green!"
    assert all(labels.endswith("!") for labels in wait_for_tags(alice))


def test_trainers_open_transaction_blocks_no_writer(db, alice, models):
    create_watch(alice, mode="sync", follow=True)
    alice.execute("SET statement_timeout = '10s'")
    with db.transaction():
        db.execute("SELECT annotate.import_model(%b)", [models[1]])
        insert_images(alice, "red")
        alice.execute("SELECT annotate.pause('photos'), annotate.resume('photos')")
        assert wait_for_tags(alice) == ["red"]
    assert wait_for_tags(alice) == ["red!"]


def wait_for_sleeping_trigger(db):
    sleeping_query = """SELECT count(*) FROM pg_stat_activity
                  WHERE wait_event = 'PgSleep' AND datname = current_database()"""
    wait_until(lambda: fetch_value(db, sleeping_query))


def assert_other_watch_proceeds(db, alice, bob):
    """Bob's row is labelled although the trigger on Alice's row sleeps."""
    create_watch(bob)
    insert_images(alice, "red")
    create_watch(alice)
    wait_for_sleeping_trigger(db)
    insert_images(bob, "blue")
    assert wait_for_tags(bob) == ["blue"]


def test_slow_trigger_fails_its_row_and_stops_nothing_else(db, alice, bob):
    add_trigger(alice, "PERFORM pg_sleep(600) WHERE NEW.id = 1")
    assert_other_watch_proceeds(db, alice, bob)
    insert_images(alice, "green", first_id=2)
    assert wait_for_tags(alice) == [None, "green"]
    assert "watch_timeout" in fetch_value(alice, "SELECT cause FROM annotate.failures")

    alice.execute("SELECT annotate.retry('photos'); SET statement_timeout = '2s'")
    wait_for_sleeping_trigger(db)
    alice.execute("SELECT annotate.pause('photos'); SET statement_timeout = '15s'")
    alice.execute("SELECT annotate.unwatch('photos')")


def test_trigger_that_ignores_cancellation_stops_only_its_own_watch(db, alice, bob):
    add_trigger(
        alice, "LOOP BEGIN PERFORM pg_sleep(600); EXCEPTION WHEN query_canceled THEN END; END LOOP"
    )
    assert_other_watch_proceeds(db, alice, bob)
    assert "ignored" in wait_until(
        lambda: fetch_value(alice, "SELECT error FROM annotate.progress")
    )
    alice.execute("SELECT annotate.unwatch('photos')")


def test_locked_fault_record_stops_no_other_watch(alice, bob):
    create_watch(alice)
    create_watch(bob)
    alice.execute("ALTER TABLE photos DROP CONSTRAINT photos_pkey")
    wait_until(lambda: fetch_value(alice, "SELECT error FROM annotate.progress"))
    with alice.transaction():
        alice.execute("SELECT annotate.report_fault(id, 'held') FROM annotate.active_watches() id")
        for key in (1, 2):
            insert_images(bob, "blue", first_id=key)
            assert wait_for_tags(bob) == ["blue"] * key


@pytest.mark.parametrize("mode", ["async", "sync"])
def test_watch_outlives_the_role_that_made_it(db, alice, bob, models, mode):
    name = alice.info.user
    alice.execute("SELECT annotate.import_model(%b, 'hers')", [models[1]])
    alice.execute("SELECT annotate.watch('photos', model => 'hers', mode => %s)", [mode])
    alice.close()
    db.execute(
        f"REASSIGN OWNED BY {name} TO {bob.info.user}; DROP OWNED BY {name}; DROP ROLE {name}"
    )
    bob.execute(f"INSERT INTO {name}.photos VALUES (1, make_image('red', 1))")
    assert wait_for_tags(bob, f"{name}.photos") == ["red!"]


@pytest.mark.parametrize(
    "setting",
    ["role = pg_monitor", "default_transaction_read_only = on", "exit_on_error = on"],
)
def test_databases_settings_do_not_stop_its_worker(db, setting):
    db.execute(f"ALTER DATABASE {db.info.dbname} SET {setting}")
    db.execute("ALTER TABLE photos ADD CHECK (NOT tags @@ 'green')")
    insert_images(db, "red", "green")
    create_watch(db)
    assert wait_for_tags(db) == ["red", None]


def test_monitor_sees_phases_and_counts_but_no_key_or_error(server, db, alice, bob):
    alice.execute("INSERT INTO photos VALUES (1, 'text')")
    create_watch(alice)
    wait_for_tags(alice)
    alice.execute("ALTER TABLE photos DROP CONSTRAINT photos_pkey")
    wait_until(lambda: fetch_value(alice, "SELECT error FROM annotate.progress"))
    progress_query = "SELECT phase, failed, error, model FROM annotate.progress"
    assert bob.execute(progress_query).fetchall() == []
    db.execute(f"GRANT pg_monitor TO {bob.info.user}")
    assert bob.execute(progress_query).fetchall() == [("stalled", 1, None, None)]
    assert fetch_value(bob, "SELECT count(*) FROM annotate.failures") == 0

    dsn = server.get_dsn(db.info.dbname, bob.info.user)
    doctor = subprocess.run(
        [PREFIX / "bin/pg_annotate", "doctor", "--json", "--dsn", dsn], capture_output=True
    )
    problems = [line["check"] for line in json.loads(doctor.stdout) if line["state"] == "problem"]
    assert problems == [f"watch on {alice.info.user}.photos"]
