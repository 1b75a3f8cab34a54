"""Indexes and estimates on tables and operators that are set up in unusual ways."""

import pytest
from support.queries import fetch_value

INSERT_ROWS = """INSERT INTO photos
          SELECT n, v, v, v, v, md5(n::text) FROM generate_series(1, %s) n, LATERAL (
            SELECT array_agg(DISTINCT 'label' || hashint4(n * 5 + i) %% 500)::labelvec
            FROM generate_series(1, 4) i) AS labels(v)"""


def create_photos(db):
    db.execute(
        """CREATE EXTENSION btree_gist; SET statement_timeout = '30s';
           CREATE TABLE photos (
             id int, a labelvec, b labelvec, c labelvec, d labelvec, tenant text)"""
    )


def assert_index_agrees(db, column):
    queries = [
        f"SELECT count(*) FROM photos WHERE {column} @@ 'label7 | label8 & !label9'",
        f"""SELECT array_agg(distance) FROM (SELECT {column} <=> 'label7 & label8' AS distance
                                             FROM photos ORDER BY 1 LIMIT 5) best""",
    ]
    results = []
    for disabled in ("indexscan", "seqscan"):
        with db.transaction(force_rollback=True):
            db.execute(f"SET LOCAL enable_{disabled} = off; SET LOCAL enable_bitmapscan = off")
            results.append([fetch_value(db, query) for query in queries])
    assert results[0] == results[1]
    assert results[0][0] > 0


@pytest.mark.parametrize("storage", ["MAIN", "EXTENDED", "PLAIN"])
def test_gist_keys_may_be_stored_in_any_way(db, storage):
    create_photos(db)
    db.execute(
        f"CREATE INDEX ON photos USING gist (a); ALTER TABLE photos ALTER a SET STORAGE {storage}"
    )
    db.execute(INSERT_ROWS, [10_000])
    assert_index_agrees(db, "a")
    db.execute("REINDEX TABLE photos")
    assert_index_agrees(db, "a")


@pytest.mark.parametrize("columns", ["a, b, c", "a, b, c, d", "tenant, a, c", "id, a, c"])
def test_gist_takes_several_labelvec_columns(db, columns):
    create_photos(db)
    db.execute(INSERT_ROWS, [4000])
    db.execute(f"CREATE INDEX ON photos USING gist ({columns})")
    db.execute(INSERT_ROWS, [2000])
    for column in "ac":
        assert_index_agrees(db, column)


def test_estimator_reads_no_value_of_another_type(db):
    db.execute(
        """CREATE TABLE numbers AS SELECT ARRAY[n % 5] AS list, n, '{a}'::text[]::labelvec AS tags
           FROM generate_series(1, 100) n;
           ANALYZE numbers;
           CREATE FUNCTION f(labelvec, int) RETURNS boolean LANGUAGE plpgsql
             AS 'BEGIN RETURN true; END';
           CREATE FUNCTION f(int[], labelquery) RETURNS boolean LANGUAGE plpgsql
             AS 'BEGIN RETURN true; END'"""
    )
    for left, right, condition in [
        ("labelvec", "int", "tags ### 7"),
        ("int[]", "labelquery", "list ### 'a'"),
    ]:
        db.execute(
            f"""CREATE OPERATOR ### (LEFTARG = {left}, RIGHTARG = {right}, FUNCTION = f,
                                     RESTRICT = labelvec_matches_selectivity)"""
        )
        assert fetch_value(db, f"SELECT count(*) FROM numbers WHERE {condition}") == 100


def test_dotted_capital_i_matches_i(db):
    spellings = ["İstanbul", "istanbul", "ISTANBUL", "İSTANBUL", "I\u0307stanbul"]
    for label in spellings:
        for query in spellings:
            checks = """SELECT v @@ annotate.all_of(ARRAY[%(query)s])
                          AND v = ARRAY[%(query)s]::labelvec
                          AND annotate.score(v, %(query)s) = 1 AND v::text[] = ARRAY[%(label)s]
                        FROM (SELECT ARRAY[%(label)s]::labelvec) AS t(v)"""
            assert db.execute(checks, {"label": label, "query": query}).fetchone() == (True,)
    assert fetch_value(db, """SELECT '{"İzmir": 0.5}'::labelvec <=> '!İZMİR | İzmir:0.6'""") == 0.5
    assert not fetch_value(db, "SELECT ARRAY['ż']::labelvec @@ 'z'")
