"""Reading ahead keeps the engine busy, and has no other visible effect."""

import os
import signal

import pytest
from psycopg import errors
from support.fixtures import add_fixtures
from support.polling import wait_until
from support.queries import collect_notices, fetch_engine_status, fetch_value

ROW_COUNT = 24
FEATURES = "annotate.features(image, 'resnet18')"


@pytest.fixture(scope="module")
def photos(server):
    """Each row's features, by id. Odd rows store their image out of line, and even ones inline."""
    with server.connect() as admin:
        admin.execute("CREATE DATABASE read_ahead TEMPLATE template0")
        admin.execute("CREATE ROLE viewer LOGIN")
    with server.connect("read_ahead") as db:
        db.execute("CREATE EXTENSION pg_annotate")
        add_fixtures(db)
        db.execute(f"""
            CREATE TABLE photos (id int PRIMARY KEY, name text, image bytea, f real[]);
            ALTER TABLE photos ALTER image SET STORAGE external;
            INSERT INTO photos
            SELECT n, md5(n::text), make_image('red', n) || repeat(' ', n % 2 * 5000)::bytea
            FROM generate_series(1, {ROW_COUNT}) n;
            GRANT SELECT ON photos TO viewer;

            -- Blocks a statement at its tenth row, until the engine has processed later rows.
            CREATE SEQUENCE row_number;
            CREATE FUNCTION await_ahead() RETURNS text LANGUAGE plpgsql AS $$
            BEGIN
              IF nextval('row_number') <> 10 THEN RETURN ''; END IF;
              FOR attempt IN 1..1000 LOOP
                IF (SELECT images FROM annotate.engine) > 11 THEN RETURN ''; END IF;
                PERFORM pg_sleep(0.01);
              END LOOP;
              RAISE 'nothing was read ahead';
            END $$""")
        # One statement each, so that nothing is read ahead.
        yield {
            n: fetch_value(db, f"SELECT {FEATURES} FROM photos WHERE id = {n}")
            for n in range(1, ROW_COUNT + 1)
        }


@pytest.fixture
def db(server, photos):
    """A new connection, whose changes are rolled back."""
    with server.connect("read_ahead") as connection, connection.transaction(force_rollback=True):
        notices = collect_notices(connection)
        yield connection
    assert not notices


@pytest.fixture
def new_engine(server, photos):
    """Restarts the engine, so that its image count is 0."""
    with server.connect("read_ahead") as other:
        other.execute("ALTER SEQUENCE row_number RESTART")
        if pid := fetch_engine_status(other, "pid"):
            os.kill(pid, signal.SIGKILL)
            wait_until(lambda: fetch_engine_status(other, "pid") != pid)


def fetch_features(db, query):
    return [row[:2] for row in db.execute(query)]


@pytest.mark.parametrize(
    ("setting", "statement"),
    [
        ("", f"SELECT id, {FEATURES}, await_ahead() FROM photos"),
        ("", f"UPDATE photos SET f = {FEATURES}, name = await_ahead() RETURNING id, f"),
        (
            "",
            f"INSERT INTO photos SELECT -id, await_ahead(), NULL, {FEATURES} FROM photos"
            " RETURNING -id, f",
        ),
        ("", f"SELECT id, {FEATURES}, await_ahead() FROM photos ORDER BY name"),
        ("", f"SELECT id, {FEATURES}, await_ahead() FROM photos WHERE {FEATURES} IS NOT NULL"),
        (
            "",
            "SELECT id, x.f, await_ahead() FROM photos, (VALUES (1)) v,"
            f" coalesce({FEATURES}) x (f)",
        ),
        (
            "",
            f"SELECT id, {FEATURES}, await_ahead() FROM photos WHERE name > (SELECT trim(' '))",
        ),
        ("enable_seqscan", f"SELECT id, {FEATURES}, await_ahead() FROM photos ORDER BY id DESC"),
        (
            "enable_seqscan enable_indexscan",
            f"SELECT id, {FEATURES}, await_ahead() FROM photos WHERE id > 0 AND name LIKE '%_'",
        ),
    ],
)
def test_first_statement_reads_ahead_and_processes_each_image_once(
    new_engine, db, photos, setting, statement
):
    for name in setting.split():
        db.execute(f"SET {name} = off")
    assert dict(fetch_features(db, statement)) == photos
    wait_until(lambda: fetch_engine_status(db, "images") == ROW_COUNT)


def test_sync_trigger_reads_ahead_of_the_statement_that_fires_it(db):
    db.execute("""
        SELECT train('colors', 'm');
        UPDATE photos SET image = image || repeat(' ', 5000)::bytea;
        CREATE TABLE copies (id int PRIMARY KEY, image bytea, tags labelvec);
        SELECT annotate.watch('copies', model => 'm', mode => 'sync');
        ALTER SEQUENCE row_number RESTART""")
    pid = fetch_engine_status(db, "pid")
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: fetch_engine_status(db, "pid") != pid)
    db.execute("INSERT INTO copies SELECT id + length(await_ahead()), image FROM photos")
    assert (
        fetch_value(db, "SELECT count(*) FROM copies WHERE tags = annotate_image(image, 'm')")
        == ROW_COUNT
    )


@pytest.mark.parametrize("order", ["id", "id DESC", "name"])
def test_order_and_limit_are_preserved(db, photos, order):
    clauses = f"FROM photos ORDER BY {order} LIMIT 7 OFFSET 2"
    expected = [(n, photos[n]) for (n,) in db.execute(f"SELECT id {clauses}")]
    assert fetch_features(db, f"SELECT id, {FEATURES} {clauses}") == expected


def test_rows_that_are_never_consumed_raise_nothing(db, photos):
    db.execute("SET enable_seqscan = off")
    first_five = [(n, photos[n]) for n in range(1, 6)]
    query = f"SELECT id, {FEATURES} FROM photos WHERE 1 / (id - 7) < 9 ORDER BY id LIMIT "
    assert fetch_features(db, query + "5") == first_five
    with pytest.raises(errors.DivisionByZero), db.transaction():
        db.execute(query + "7")

    db.execute("UPDATE photos SET image = 'no image' WHERE id = 6")
    assert fetch_features(db, query + "5") == first_five
    with pytest.raises(errors.DataException), db.transaction():
        db.execute(query + "6")


def test_rows_hidden_by_a_policy_reach_no_engine_and_no_condition(new_engine, db, photos):
    db.execute("""
        ALTER TABLE photos ENABLE ROW LEVEL SECURITY;
        CREATE POLICY some_rows ON photos USING (id % 3 = 0);
        CREATE FUNCTION log_leak(id int) RETURNS boolean STABLE COST 0.01 LANGUAGE plpgsql AS $$
        BEGIN
          IF id % 3 <> 0 THEN RAISE INFO 'saw %', id; END IF;
          RETURN true;
        END $$;
        SET ROLE viewer""")
    visible = [(n, photos[n]) for n in range(3, ROW_COUNT + 1, 3)]
    assert fetch_features(db, f"SELECT id, {FEATURES} FROM photos WHERE log_leak(id)") == visible
    wait_until(lambda: fetch_engine_status(db, "(images, waiting)::text") == f"({len(visible)},0)")


def test_callers_condition_never_runs_with_a_definers_rights(db, photos):
    db.execute(f"""
        CREATE FUNCTION embed_image(image bytea) RETURNS real[] SECURITY DEFINER STABLE
          LANGUAGE plpgsql AS $$ BEGIN RETURN {FEATURES}; END $$;
        CREATE FUNCTION log_leak(id int) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
        BEGIN
          IF current_user <> 'viewer' THEN RAISE INFO 'ran as %', current_user; END IF;
          RETURN true;
        END $$;
        SET ROLE viewer""")
    assert (
        dict(fetch_features(db, "SELECT id, embed_image(image) FROM photos WHERE log_leak(id)"))
        == photos
    )


def test_volatile_condition_runs_once_per_row(db, photos):
    db.execute("CREATE SEQUENCE calls")
    assert (
        dict(fetch_features(db, f"SELECT id, {FEATURES} FROM photos WHERE nextval('calls') > 0"))
        == photos
    )
    assert fetch_value(db, "SELECT last_value FROM calls") == ROW_COUNT


def test_wrapper_may_catch_errors_row_by_row(db, photos):
    db.execute(f"""
        UPDATE photos SET image = 'no image' WHERE id % 5 = 0;
        CREATE FUNCTION try_embed(image bytea) RETURNS real[] STABLE LANGUAGE plpgsql AS $$
        BEGIN RETURN {FEATURES}; EXCEPTION WHEN OTHERS THEN RETURN NULL; END $$""")
    expected = {n: f for n, f in photos.items() if n % 5}
    query = "SELECT id, try_embed(image) FROM photos WHERE try_embed(image) IS NOT NULL"
    assert dict(fetch_features(db, query)) == expected


def test_cursors_scroll_back_survive_savepoints_and_release_the_table(db, photos):
    db.execute(f"DECLARE c SCROLL CURSOR FOR SELECT id, {FEATURES} FROM photos")
    rows = fetch_features(db, "FETCH 5 FROM c")
    with db.transaction(force_rollback=True):
        rows += fetch_features(db, "FETCH 5 FROM c")
    rows += fetch_features(db, "FETCH BACKWARD 3 FROM c") + fetch_features(db, "FETCH 8 FROM c")
    assert rows == [(n, photos[n]) for n in (*range(1, 11), 9, 8, 7, *range(8, 16))]
    db.execute("CLOSE c")
    db.execute("TRUNCATE photos")


def test_reading_ahead_stops_after_mispredictions(new_engine, db, photos):
    query = f"SELECT id, CASE WHEN id % 2 = 0 THEN {FEATURES} END FROM photos"
    assert dict(fetch_features(db, query)) == {n: None if n % 2 else f for n, f in photos.items()}
    assert fetch_engine_status(db, "images + waiting") <= ROW_COUNT / 2 + 8


@pytest.mark.parametrize(
    ("disabled_scans", "clauses"),
    [
        ("", "WHERE name > (SELECT min(name) FROM photos) ORDER BY name"),
        ("indexscan bitmapscan", "WHERE id < 9 OR name > (SELECT min(name) FROM photos)"),
        ("seqscan bitmapscan", "WHERE id > (5 IN (SELECT id FROM colors))::int"),
        ("seqscan indexscan", "WHERE id > (5 IN (SELECT id FROM colors))::int OR id < -1"),
        ("", "WHERE name IN (SELECT md5(c.id::text) FROM colors c WHERE c.id >= photos.id)"),
        ("seqscan", "JOIN colors c (n, other) ON id BETWEEN n AND n + 1"),
        ("", "WHERE id > 12 FOR UPDATE"),
    ],
)
def test_subqueries_joins_and_locks(db, photos, disabled_scans, clauses):
    for name in disabled_scans.split():
        db.execute(f"SET enable_{name} = off")
    expected = [(n, photos[n]) for (n,) in db.execute(f"SELECT id FROM photos {clauses}")]
    assert len(expected) > 5
    assert sorted(fetch_features(db, f"SELECT id, {FEATURES} FROM photos {clauses}")) == sorted(
        expected
    )


def test_more_partitions_than_readers(db, photos):
    db.execute("CREATE TABLE parts (LIKE photos) PARTITION BY RANGE (id)")
    for n in range(1, ROW_COUNT, 4):
        db.execute(f"CREATE TABLE p{n} PARTITION OF parts FOR VALUES FROM ({n}) TO ({n + 4})")
    db.execute("INSERT INTO parts SELECT * FROM photos; SET max_parallel_workers_per_gather = 0")
    query = (
        f"SELECT id, {FEATURES} FROM parts WHERE id > current_setting('block_size')::int / 8192 * 4"
    )
    assert fetch_features(db, query) == list(photos.items())[4:]


def test_corrupt_row_that_is_never_consumed_raises_nothing(db, photos):
    db.execute("""
        CREATE TABLE damaged (LIKE photos INCLUDING STORAGE);
        INSERT INTO damaged SELECT * FROM photos""")
    toast = fetch_value(
        db, "SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'damaged'"
    )
    # A stray chunk for the third value that is out of line, which is the fifth row's.
    db.execute(f"""
        UPDATE pg_class SET relkind = 'r' WHERE oid = '{toast}'::regclass;
        INSERT INTO {toast} SELECT DISTINCT chunk_id, 99, ''::bytea FROM {toast}
        ORDER BY chunk_id OFFSET 2 LIMIT 1;
        UPDATE pg_class SET relkind = 't' WHERE oid = '{toast}'::regclass""")
    assert (
        fetch_features(db, f"SELECT id, {FEATURES} FROM damaged LIMIT 4")
        == list(photos.items())[:4]
    )
    with pytest.raises(errors.DataCorrupted), db.transaction():
        db.execute(f"SELECT id, {FEATURES} FROM damaged LIMIT 5")


def test_stable_condition_has_side_effects_once_per_consumed_row(server, photos):
    with server.connect("read_ahead") as db, db.transaction(force_rollback=True):
        notices = collect_notices(db)
        db.execute("""
            CREATE TABLE visits (id int);
            CREATE FUNCTION record(id int) RETURNS void LANGUAGE sql
              AS 'INSERT INTO visits VALUES (id)';
            CREATE FUNCTION log_visit(id int) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
            BEGIN RAISE NOTICE '%', id; PERFORM record(id); RETURN true; END $$""")
        db.execute(f"SELECT {FEATURES} FROM photos WHERE log_visit(id) LIMIT 4")
        assert notices == ["1", "2", "3", "4"]
        assert fetch_value(db, "SELECT array_agg(id) FROM visits") == [1, 2, 3, 4]


def test_policy_that_tags_and_catches_errors_still_hides_its_rows(db, photos):
    db.execute(f"""
        CREATE FUNCTION is_flagged(id int, image bytea) RETURNS boolean STABLE
          LANGUAGE plpgsql AS $$
        BEGIN
          RETURN {FEATURES} IS NOT NULL AND id % 3 = 0;
        EXCEPTION WHEN OTHERS THEN RETURN false;
        END $$;
        ALTER TABLE photos ENABLE ROW LEVEL SECURITY;
        CREATE POLICY unflagged ON photos USING (NOT is_flagged(id, image));
        CREATE FUNCTION log_leak(id int) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
        BEGIN
          IF id % 3 = 0 THEN RAISE INFO 'saw %', id; END IF;
          RETURN true;
        END $$;
        SET ROLE viewer""")
    visible = {n: f for n, f in photos.items() if n % 3}
    assert (
        dict(fetch_features(db, f"SELECT id, {FEATURES} FROM photos WHERE log_leak(id)")) == visible
    )


@pytest.mark.parametrize(
    "clauses",
    [
        "WHERE id % 3 = 0",
        "JOIN generate_series(3, 99, 3) id USING (id)",
        "WHERE id % 3 = 0 LIMIT 99",
    ],
)
def test_security_barrier_hides_rows_from_conditions(db, photos, clauses):
    db.execute(f"""
        CREATE VIEW some_photos WITH (security_barrier) AS SELECT id, image FROM photos {clauses};
        GRANT SELECT ON some_photos TO viewer;
        REVOKE SELECT ON photos FROM viewer;
        CREATE FUNCTION log_leak(id int) RETURNS boolean STABLE COST 0.01 LANGUAGE plpgsql AS $$
        BEGIN
          IF id % 3 <> 0 THEN RAISE INFO 'saw %', id; END IF;
          RETURN true;
        END $$;
        SET ROLE viewer""")
    visible = {n: f for n, f in photos.items() if n % 3 == 0}
    assert (
        dict(fetch_features(db, f"SELECT id, {FEATURES} FROM some_photos WHERE log_leak(id)"))
        == visible
    )


def test_matching_an_unreadable_column_has_no_visible_effect(server, photos):
    with server.connect("read_ahead") as db, db.transaction(force_rollback=True):
        calls = collect_notices(db)
        db.execute("""
            CREATE TABLE guesses AS SELECT id, name::bytea AS guess FROM photos;
            GRANT SELECT ON guesses TO viewer;
            REVOKE SELECT ON photos FROM viewer;
            GRANT SELECT (id) ON photos TO viewer;
            SELECT train('colors', 'default');
            CREATE FUNCTION log_call(id int) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
            BEGIN RAISE INFO 'called'; RETURN true; END $$;
            SET ROLE viewer""")
        db.execute("""
            SELECT annotate_image((SELECT guess FROM guesses g WHERE g.id = p.id),
                                  on_error => 'null')
            FROM photos p WHERE log_call(id)""")
        assert calls.count("called") == ROW_COUNT


def test_explain_analyze_counts_the_querys_own_rows(db):
    query = f"EXPLAIN (ANALYZE, FORMAT json) SELECT {FEATURES} FROM photos WHERE id % 2 = 0 LIMIT 5"
    (scan,) = fetch_value(db, query)[0]["Plan"]["Plans"]
    assert (scan["Actual Rows"], scan["Actual Loops"], scan["Rows Removed by Filter"]) == (5, 1, 5)


def test_serializable_transaction_reads_only_what_it_consumes(server, photos):
    with server.connect("read_ahead") as db:
        db.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SET enable_seqscan = off")
        db.execute(f"SELECT {FEATURES} FROM photos ORDER BY id LIMIT 2")
        locks_query = """SELECT array_agg(locktype) FROM pg_locks WHERE mode = 'SIReadLock'
                   AND relation = 'photos'::regclass AND pid = pg_backend_pid()"""
        assert fetch_value(db, locks_query) == ["tuple", "tuple"]


def test_cancel_while_reading_ahead_ends_the_statement(db, photos):
    db.execute("""
        CREATE FUNCTION cancel_self(id int) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
        BEGIN
          IF id = 3 THEN PERFORM pg_cancel_backend(pg_backend_pid()), pg_sleep(30); END IF;
          RETURN true;
        END $$""")
    with pytest.raises(errors.QueryCanceled), db.transaction():
        db.execute(f"SELECT {FEATURES} FROM photos WHERE cancel_self(id) LIMIT 2")
    assert dict(fetch_features(db, f"SELECT id, {FEATURES} FROM photos")) == photos


def test_failed_cursors_do_not_affect_later_queries(db, photos):
    for number in range(6):
        db.execute(f"DECLARE c{number} CURSOR FOR SELECT {FEATURES}, 1 / (id - 4) FROM photos")
        with pytest.raises(errors.DivisionByZero), db.transaction():
            db.execute(f"FETCH 4 FROM c{number}")
    assert dict(fetch_features(db, f"SELECT id, {FEATURES} FROM photos")) == photos


def test_queries_outlive_commits(server, photos):
    with server.connect("read_ahead") as db:
        notices = collect_notices(db)
        with db.transaction():
            db.execute(f"DECLARE c CURSOR WITH HOLD FOR SELECT id, {FEATURES} FROM photos")
            rows = fetch_features(db, "FETCH 3 FROM c")
        assert dict(rows + fetch_features(db, "FETCH ALL FROM c")) == photos
        db.execute("CREATE TEMP TABLE results (id int, f real[])")
        db.execute(f"""
            DO $$ DECLARE r record; BEGIN
              FOR r IN SELECT id, {FEATURES} AS f FROM photos LOOP
                INSERT INTO results VALUES (r.id, r.f);
                IF r.id = 1 THEN ROLLBACK; ELSE COMMIT; END IF;
              END LOOP;
            END $$""")
        assert fetch_features(db, "TABLE results") == list(photos.items())[1:]
        assert not notices


def test_limit_does_not_evaluate_an_expensive_condition_on_other_rows(db):
    db.execute(
        """CREATE TABLE many AS
           SELECT n AS id, image || int4send(n) AS image FROM colors, generate_series(1, 20000) n
           WHERE id = 1 ORDER BY n;
           CREATE FUNCTION is_selected(id int) RETURNS boolean STABLE LANGUAGE plpgsql
             AS 'BEGIN PERFORM pg_sleep(0.002); RETURN id <= 3; END';
           SET track_functions = 'pl'"""
    )
    db.execute("SELECT annotate.features(image, 'resnet18') FROM many LIMIT 1")
    with db.transaction():
        db.execute(
            "SELECT annotate.features(image, 'resnet18') FROM many WHERE is_selected(id) LIMIT 3"
        )
        assert (
            fetch_value(db, "SELECT pg_stat_get_xact_function_calls('is_selected'::regproc)") < 1000
        )
