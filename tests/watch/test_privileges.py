"""A watch acts as its table's owner, and shows nothing to other roles."""

import pytest
from psycopg import errors
from support.polling import wait_until
from support.queries import collect_notices, fetch_value
from support.watches import create_watch, fetch_tags, insert_images, wait_for_tags


@pytest.fixture
def roles(server, db):
    """Connections of the table's owner, and of a role that may only insert into it."""
    owner, writer = (f"{role}_{db.info.dbname}" for role in ("owner", "writer"))
    db.execute(
        f"""CREATE ROLE {owner} LOGIN; CREATE ROLE {writer} LOGIN;
            GRANT CREATE ON SCHEMA public TO {owner};
            ALTER TABLE photos OWNER TO {owner}; GRANT INSERT ON photos TO {writer}"""
    )
    with (
        server.connect(db.info.dbname, owner) as owner_connection,
        server.connect(db.info.dbname, writer) as writer_connection,
    ):
        yield owner_connection, writer_connection


def test_only_the_owner_manages_and_sees_a_watch(db, roles):
    owner, writer = roles
    create_watch(owner)
    writer.execute("INSERT INTO photos VALUES (1, '')")
    assert fetch_value(writer, "SELECT annotate.wait('photos', '30 s')")
    key = fetch_value(owner, "SELECT annotate.active_watches()")
    calls = [
        f"{name}('photos')" for name in ("watch", "unwatch", "relabel", "pause", "resume", "retry")
    ]
    calls += [f"next_work('{key}', '')", f"claim_work('{key}', '(,)', '', 1, 1)"]
    calls += [f"finish_work('{key}', 'default@1', 0, '', '[]')", f"report_fault('{key}', 'x')"]
    for call in calls:
        with pytest.raises(errors.InsufficientPrivilege):
            writer.execute(f"SELECT annotate.{call}")
    for view in ("failures", "progress", "active_watches()"):
        counts = [fetch_value(role, f"SELECT count(*) FROM annotate.{view}") for role in roles]
        assert counts == [1, 0]


def test_replaced_trigger_cannot_point_the_watch_at_other_types(roles):
    owner, _ = roles
    create_watch(owner, mode="sync")
    key = fetch_value(owner, "SELECT annotate.active_watches()").split(".")[0]
    owner.execute(
        f"""CREATE OR REPLACE TRIGGER "~pg_annotate_{key}_columns" AFTER UPDATE OF id, note
            ON photos EXECUTE FUNCTION annotate.watch_trigger('{key}')"""
    )
    insert_images(owner, "red")
    assert owner.execute("SELECT note, tags FROM photos").fetchall() == [(None, None)]


def test_triggers_run_as_the_owner_and_see_the_labelling_setting(db, roles):
    owner, writer = roles
    owner.execute(
        """CREATE TABLE audit (who name, labelling text);
           CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             INSERT INTO audit
             VALUES (current_user, current_setting('pg_annotate.labelling', true));
             IF NEW.id = 2 THEN RESET ROLE; END IF;
             RETURN NEW;
           END $$;
           CREATE CONSTRAINT TRIGGER audit AFTER UPDATE ON photos DEFERRABLE INITIALLY DEFERRED
             FOR EACH ROW EXECUTE FUNCTION audit();
           ALTER TABLE photos ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
           CREATE POLICY only_insert ON photos FOR INSERT WITH CHECK (true)"""
    )
    notices = collect_notices(owner)
    create_watch(owner)
    assert notices == ["writing tags to public.photos will fire its triggers audit"]
    insert_images(writer, "red")
    assert wait_for_tags(db) == ["red"]
    assert db.execute("SELECT * FROM audit").fetchall() == [(owner.info.user, "on")]

    insert_images(writer, "blue", "green", first_id=2)
    assert wait_for_tags(db) == ["red", None, "green"]
    assert 'cannot set parameter "role"' in fetch_value(db, "SELECT cause FROM annotate.failures")


@pytest.mark.parametrize("mode", ["async", "sync"])
def test_model_privileges_are_checked_for_the_table_owner(db, roles, models, mode):
    owner, writer = roles
    db.execute("SELECT annotate.import_model(%b, 'private')", [models[1]])
    watch_statement = f"SELECT annotate.watch('photos', model => 'private', mode => '{mode}')"
    with pytest.raises(errors.InsufficientPrivilege):
        owner.execute(watch_statement)
    db.execute("SELECT annotate.grant_model('private', %s)", [owner.info.user])
    owner.execute(watch_statement)
    insert_images(writer, "red")
    assert wait_for_tags(db) == ["red!"]

    db.execute("SELECT annotate.revoke_model('private', %s)", [owner.info.user])
    if mode == "sync":
        with pytest.raises(errors.InsufficientPrivilege):
            insert_images(writer, "blue", first_id=2)
        return
    insert_images(writer, "blue", first_id=2)
    error = wait_until(lambda: fetch_value(db, "SELECT error FROM annotate.progress"))
    assert (error, fetch_tags(db)) == ('permission denied for model "private"', ["red!", None])
    db.execute("SELECT annotate.grant_model('private', 'public')")
    assert wait_for_tags(db) == ["red!", "blue!"]
    assert db.execute("SELECT failed, error FROM annotate.progress").fetchall() == [(0, None)]
