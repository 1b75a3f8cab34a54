"""annotate.suspects, annotate.suggest, the option absent and the method clicks, through SQL."""

import json

import pytest
from psycopg import errors
from support.fixtures import add_fixtures
from support.queries import fetch_engine_status, fetch_value

SUSPECTS_QUERY = (
    "SELECT key, label, problem FROM annotate.suspects(%s, backbone => 'resnet18', options => %s)"
)
TRAIN_QUERY = (
    "SELECT * FROM annotate.train(%s, %s, model => 'm', backbone => 'resnet18', options => %s)"
)


@pytest.fixture(scope="module")
def labelled_db(module_db):
    """The table labelled, of 30 images, and the model colors."""
    add_fixtures(module_db)
    module_db.execute(
        """CREATE TABLE labelled (id int PRIMARY KEY, image bytea, color text);
           INSERT INTO labelled SELECT n, make_image(color, n), color FROM generate_series(1, 30) n,
             LATERAL (SELECT (ARRAY['red', 'green', 'blue'])[n % 3 + 1]) c(color);
           SELECT train('colors', 'colors')"""
    )
    return module_db


@pytest.fixture
def db(labelled_db):
    with labelled_db.transaction(force_rollback=True):
        yield labelled_db


@pytest.fixture
def notices(db):
    messages = []

    def record_notice(notice):
        messages.append(f"{notice.message_primary} {notice.message_detail}")

    db.add_notice_handler(record_notice)
    yield messages
    db.remove_notice_handler(record_notice)


def fetch_suspects(db, source, **options):
    return db.execute(SUSPECTS_QUERY, [source, json.dumps(options)]).fetchall()


def fetch_suggestions(db, source, count, model="colors", **options):
    query = "SELECT key::int FROM annotate.suggest(%s, %s, %s, options => %s)"
    return [key for (key,) in db.execute(query, [source, count, model, json.dumps(options)])]


def train_model(db, source, method, **options):
    db.execute(TRAIN_QUERY, [source, method, json.dumps(options)])
    return fetch_value(db, "SELECT summary FROM annotate.models WHERE model = 'm' AND is_current")


def test_suspects_report_a_swapped_label_as_wrong_and_missing_in_a_read_only_transaction(db):
    db.execute("UPDATE labelled SET color = 'blue' WHERE id = 3; SET transaction_read_only = on")
    assert set(fetch_suspects(db, "labelled")[:2]) == {
        ("3", "blue", "wrong"),
        ("3", "red", "missing"),
    }


def test_suspects_report_a_false_negative_in_a_view_with_key_column(db):
    db.execute(
        """CREATE VIEW judged AS SELECT 'no. ' || id AS name, image,
             jsonb_build_object('red', (color = 'red' AND id <> 6)::int)::labelvec FROM labelled"""
    )
    with pytest.raises(errors.UndefinedColumn, match="key_column"), db.transaction():
        fetch_suspects(db, "judged")
    assert fetch_suspects(db, "judged", key_column="name", absent="unknown")[0] == (
        "no. 6",
        "red",
        "missing",
    )


def test_labels_with_too_few_examples_are_reported(db, notices):
    db.execute(
        """CREATE VIEW few AS SELECT id, image, '{"red": 1, "teal": 0}'::labelvec
           FROM labelled LIMIT 1"""
    )
    assert fetch_suspects(db, "few") == []
    assert notices == ['left out 2 labels with fewer than 2 examples "red", "teal"']
    for method in ("wrsvm", "clicks"):
        with pytest.raises(errors.InvalidParameterValue, match='"red"'), db.transaction():
            train_model(db, "few", method, absent="unknown")


@pytest.mark.parametrize(
    "call", ["suspects('labelled', NULL, NULL, 'resnet18'", "suggest('labelled', 1"]
)
def test_keys_and_rows_need_privileges(db, call):
    db.execute(
        """UPDATE labelled SET color = CASE WHEN id > 27 THEN NULL ELSE 'blue' END
           WHERE id IN (3, 28, 29);
           CREATE ROLE noise_reader; GRANT SELECT (image, color) ON labelled TO noise_reader;
           ALTER TABLE labelled ENABLE ROW LEVEL SECURITY;
           CREATE POLICY some_rows ON labelled USING (id NOT IN (3, 28));
           SET LOCAL ROLE noise_reader"""
    )
    query = f"SELECT array_agg(key) FROM annotate.{call}, options => %s)"
    with pytest.raises(errors.UndefinedColumn, match="no key that you may read"), db.transaction():
        fetch_value(db, query, "{}")
    with pytest.raises(errors.InsufficientPrivilege), db.transaction():
        fetch_value(db, query, '{"key_column": "id"}')
    db.execute("RESET ROLE; GRANT SELECT ON labelled TO noise_reader; SET LOCAL ROLE noise_reader")
    assert not {"3", "28"} & set(fetch_value(db, query, "{}") or [])


def test_suggestions_are_unlabelled_and_far_from_labelled_rows(db, notices):
    assert fetch_suggestions(db, "labelled", 5) == []
    assert 'whose column "color" is unlabelled' in notices[0]
    db.execute("UPDATE labelled SET color = NULL WHERE id > 20 OR color = 'blue'")
    keys = fetch_suggestions(db, "labelled", 100)
    assert sorted(keys) == [key for key in range(1, 31) if key > 20 or key % 3 == 2]
    assert keys[0] % 3 == 2


def test_suggestions_need_no_model_and_no_labels_column(db):
    db.execute(
        """CREATE TABLE plain (id int PRIMARY KEY, path text UNIQUE, image bytea);
           INSERT INTO plain SELECT id, id || '.bmp', image FROM colors"""
    )
    assert {key % 3 for key in fetch_suggestions(db, "plain", 3, "imagenet")} == {0, 1, 2}


def test_suggestions_come_from_a_bounded_sample(db):
    db.execute(
        """CREATE TABLE large AS SELECT n AS id, image
           FROM generate_series(1, 5000) n JOIN colors c ON c.id = n % 9 + 1"""
    )
    before = fetch_engine_status(db, "images")
    keys = fetch_suggestions(db, "large", 12, max_rows=12)
    assert fetch_engine_status(db, "images") - before <= 12
    assert len(set(keys)) == 12
    assert max(keys) > 2500
    assert keys != fetch_suggestions(db, "large", 12, max_rows=12, seed=1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("suggest('labelled', 0)", "at least 1"),
        ("suggest('labelled', 2001)", "max_rows, which is 2000"),
        ("""suggest('labelled', options => '{"top_k": 1}')""", "are: key_column, max_rows, seed"),
        ("""suspects('labelled', options => '{"absent": "maybe"}')""", '"no", "unknown"'),
        ("""train('labelled', 'jec', options => '{"absent": "unknown"}')""", '"jec" does not take'),
        (
            """train('labelled', 'clicks',
                     options => '{"absent": "unknown", "finish": "siamese"}')""",
            '"siamese" does not take',
        ),
    ],
)
def test_invalid_arguments_are_rejected(db, call, message):
    with pytest.raises(errors.InvalidParameterValue, match=message):
        db.execute(f"SELECT annotate.{call}")


@pytest.mark.parametrize(("method", "options"), [("auto", {}), ("wrsvm", {"fine_tune": True})])
def test_few_partial_labels_are_sufficient(db, method, options):
    db.execute(
        """CREATE VIEW judged AS SELECT image, jsonb_build_object(
             CASE WHEN id <= 6 THEN 'red' ELSE 'blue' END,
             (color = CASE WHEN id <= 6 THEN 'red' ELSE 'blue' END)::int)::labelvec
           FROM labelled WHERE id <= 12"""
    )
    assert "missing_share" in train_model(db, "judged", method, absent="unknown", **options)
    tags_query = "SELECT annotate_image(make_image(%s, 99), 'm')::text[]"
    assert [fetch_value(db, tags_query, color) for color in ("red", "green", "blue")] == [
        ["red"],
        [],
        ["blue"],
    ]


@pytest.mark.parametrize("finish", ["wrsvm", "siamese"])
def test_clicks_merge_queries_and_images_and_report_what_they_drop(db, notices, finish):
    db.execute(
        """CREATE TABLE log (id serial PRIMARY KEY, image bytea, query text, clicks bigint);
           INSERT INTO log (image, query, clicks)
           SELECT image, format(form, color), 3000000000 FROM labelled,
             unnest(ARRAY['%s paint', '%s paint', E' %s \\t\\u00a0PAINT']) form;
           INSERT INTO log VALUES (100, make_image('red', 3), 'Blue paint', 1),
             (101, make_image('red', 6), 'green paint', 0), (102, make_image('red', 77), 'rare', 5),
             (103, 'junk', 'red paint', 1), (104, 'junk', 'blue paint', 1)"""
    )
    before = fetch_engine_status(db, "images")
    summary = train_model(db, "log", "clicks", finish=finish)
    assert fetch_engine_status(db, "images") - before <= 32
    assert (summary["method"], summary["images"]) == ("clicks", 30)
    assert summary["clicks"] == {"pairs": 31, "dropped": 1}
    skipped, omitted, dropped = notices
    assert "skipped 2 unreadable images" in skipped
    assert '"rare"' in omitted
    assert '\n100: "blue paint", clicks: 1' in dropped
    assert [
        fetch_value(db, "SELECT predict_label('m', %s)", color) for color in ("red", "blue")
    ] == [
        "red paint",
        "blue paint",
    ]


def test_count_column_is_required_if_ambiguous(db):
    db.execute("CREATE VIEW log AS SELECT *, 2 AS shown, -1 AS clicks FROM labelled")
    with pytest.raises(errors.AmbiguousColumn, match='"shown", "clicks"'), db.transaction():
        train_model(db, "log", "clicks")
    with pytest.raises(errors.DataException, match="negative"), db.transaction():
        train_model(db, "log", "clicks", count_column="clicks")
    assert train_model(db, "log", "clicks", count_column="shown")["clicks"]["dropped"] == 0
