"""A role's objects never shadow the extension's, and its data is hidden from other roles."""

import pytest
from psycopg import errors
from support.queries import fetch_value
from support.watches import create_watch, insert_images, wait_for_tags


@pytest.fixture
def guest(server, db):
    """A connection of a role that may create objects in public, and has no other privilege."""
    name = f"guest_{db.info.dbname}"
    db.execute(f"CREATE ROLE {name} LOGIN; GRANT CREATE ON SCHEMA public TO {name}")
    with server.connect(db.info.dbname, name) as connection:
        yield connection


def test_internal_functions_are_not_executable_by_public(db):
    """PL/pgSQL caches the types that a function's names resolved to at its first call."""
    executable_query = """SELECT array_agg(proname::text ORDER BY proname) FROM pg_proc
                    WHERE pronamespace = 'annotate_catalog'::regnamespace
                      AND has_function_privilege('public', oid, 'EXECUTE')"""
    assert fetch_value(db, executable_query) == ["engine_status", "running_tasks"]


def test_temporary_type_does_not_shadow_a_catalog_type(db, guest):
    db.execute(f"GRANT pg_read_all_data TO {guest.info.user}")
    guest.execute("CREATE DOMAIN pg_temp.oid AS pg_catalog.oid CHECK (VALUE IS NULL)")
    with pytest.raises(errors.Error):
        guest.execute("""SELECT annotate_catalog.get_role_oid('postgres' COLLATE "default")""")
    with pytest.raises(errors.InsufficientPrivilege, match="must be owner of the database"):
        guest.execute("SELECT annotate.revoke_training('postgres')")


def test_user_operator_does_not_shadow_the_key_operator(db, guest):
    db.execute(
        """CREATE EXTENSION citext; CREATE DOMAIN code AS citext;
           CREATE TABLE coded (id code PRIMARY KEY, image bytea, tags labelvec);
           INSERT INTO coded SELECT n, CASE n WHEN 1 THEN make_image('red', 1) END
           FROM generate_series(1, 2001) n"""
    )
    guest.execute(
        """CREATE FUNCTION other(code, code) RETURNS boolean LANGUAGE plpgsql
             AS $$ BEGIN RAISE 'this is not the key''s operator'; END $$;
           CREATE OPERATOR = (LEFTARG = code, RIGHTARG = code, FUNCTION = other);
           CREATE OPERATOR > (LEFTARG = code, RIGHTARG = code, FUNCTION = other)"""
    )
    create_watch(db, "coded")
    assert wait_for_tags(db, "coded")[0] == "red"


def test_reading_all_data_shows_no_key_of_a_hidden_row(db, guest):
    db.execute(f"GRANT pg_read_all_data TO {guest.info.user}")
    db.execute("ALTER TABLE photos ENABLE ROW LEVEL SECURITY")
    insert_images(db, "red")
    db.execute("INSERT INTO photos VALUES (2, '')")
    create_watch(db, store_features=True)
    wait_for_tags(db)
    db.execute("SELECT annotate.pause('photos')")
    insert_images(db, "blue", first_id=3)
    db.execute("SELECT annotate.report_fault(id, 'a cause') FROM annotate.active_watches() id")
    for table in ("queue", "scan", "fault", "failure", "feature"):
        count_query = f"SELECT count(*) FROM annotate_catalog.{table}"
        assert (fetch_value(db, count_query), fetch_value(guest, count_query)) == (1, 0), table


def test_estimates_do_not_leak_hidden_rows(db, guest):
    db.execute(
        """INSERT INTO photos (id, tags) SELECT n, '{"secret": 1}' FROM generate_series(1, 2000) n;
           ANALYZE photos; GRANT SELECT ON photos TO PUBLIC"""
    )

    def estimate_rows(label):
        plan = fetch_value(
            guest, f"EXPLAIN (FORMAT json) SELECT FROM photos WHERE tags @@ '{label}'"
        )
        return plan[0]["Plan"]["Plan Rows"]

    assert estimate_rows("secret") > estimate_rows("other")
    db.execute(
        "ALTER TABLE photos ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON photos USING (id > 1000)"
    )
    assert estimate_rows("secret") == estimate_rows("other")


def test_training_reads_only_permitted_columns_and_names_no_hidden_key(db, guest):
    db.execute("SELECT annotate.grant_training(%s)", [guest.info.user])
    db.execute(
        """CREATE TABLE cases (patient text PRIMARY KEY, image bytea, labels text[], ward text);
           INSERT INTO cases SELECT 'name ' || id, image, labels FROM colors;
           INSERT INTO cases VALUES ('Smith', '', '{red}');
           GRANT SELECT (image) ON cases TO PUBLIC"""
    )
    for call in ("train('cases', 'm')", "annotate.evaluate('cases')"):
        with pytest.raises(errors.InsufficientPrivilege):
            guest.execute(f"SELECT {call}")
    db.execute("GRANT SELECT (labels) ON cases TO PUBLIC")
    with pytest.raises(errors.InsufficientPrivilege):
        guest.execute("""SELECT train('cases', 'm', '{"group_column": "ward"}')""")

    details = []
    guest.add_notice_handler(lambda notice: details.append(notice.message_detail))
    assert fetch_value(guest, "SELECT skipped FROM annotate.evaluate('cases')") == 1
    assert [detail.split(":")[0] for detail in details] == ["row 10"]
    db.execute(
        """ALTER TABLE cases ENABLE ROW LEVEL SECURITY;
           CREATE POLICY p ON cases USING (labels = '{blue}')"""
    )
    counts = guest.execute("SELECT images, skipped FROM annotate.evaluate('cases')").fetchone()
    assert counts == (3, 0)


def test_task_is_shown_only_to_its_role(db, guest):
    db.execute(
        """CREATE FUNCTION tasks_seen_by(role name) RETURNS bigint LANGUAGE plpgsql AS $$
           DECLARE
             seen bigint;
           BEGIN
             PERFORM set_config('role', role, true);
             seen := (SELECT count(*) FROM annotate.progress);
             RESET ROLE;
             RETURN seen;
           END $$"""
    )
    for role, task_count in ((guest.info.user, 0), ("postgres", 1), ("pg_read_all_stats", 1)):
        db.execute(
            f"""CREATE OR REPLACE VIEW checked AS SELECT image, labels FROM colors
                WHERE tasks_seen_by('{role}') = {task_count}"""
        )
        assert fetch_value(db, "SELECT images FROM annotate.evaluate('checked')") == 9


def test_deferred_trigger_never_runs_as_the_extensions_owner(db, guest):
    db.execute(f"ALTER TABLE photos OWNER TO {guest.info.user}")
    create_watch(guest)
    guest.execute(
        """CREATE TABLE audit (who name);
           CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql
             AS $$ BEGIN UPDATE public.audit SET who = current_user; RETURN NULL; END $$;
           CREATE CONSTRAINT TRIGGER audit AFTER INSERT ON audit DEFERRABLE INITIALLY DEFERRED
             FOR EACH ROW EXECUTE FUNCTION audit()"""
    )
    wait_for_tags(guest)
    with guest.transaction():
        guest.execute(
            """INSERT INTO audit VALUES (NULL);
               SELECT annotate.finish_work(id, 'default@1', 0, '', '[]')
               FROM annotate.active_watches() id"""
        )
        assert fetch_value(guest, "SELECT who FROM audit") == guest.info.user


def test_trigger_cannot_use_another_roles_watch(db, guest):
    db.execute("INSERT INTO photos VALUES (1, '')")
    create_watch(db)
    wait_for_tags(db)
    db.execute("SELECT annotate.pause('photos')")
    key = fetch_value(db, "SELECT annotate.active_watches()").split(".")[0]
    guest.execute(
        f"""CREATE TABLE own (id int PRIMARY KEY, image bytea, tags labelvec);
            CREATE TRIGGER a AFTER INSERT ON own
              FOR EACH ROW EXECUTE FUNCTION annotate.watch_trigger('{key}');
            CREATE TRIGGER b AFTER TRUNCATE ON own EXECUTE FUNCTION annotate.watch_trigger('{key}');
            TRUNCATE own; INSERT INTO own VALUES (2, make_image('red', 2))"""
    )
    assert db.execute("SELECT waiting, failed FROM annotate.progress").fetchall() == [(0, 1)]


def test_printed_plans_do_not_leak_another_roles_model(db, guest, models):
    db.execute("SELECT annotate.import_model(%b, 'private')", [models[1]])
    plans = []
    guest.add_notice_handler(lambda notice: plans.append(notice.message_detail or ""))
    guest.execute("SET client_min_messages = log; SET debug_print_plan = on")
    guest.execute("SELECT * FROM annotate.models WHERE model = 'own constant'")
    printed = " ".join(" ".join(plans).split())
    assert " ".join(map(str, b"own constant")) in printed
    assert " ".join(map(str, b"private")) not in printed
