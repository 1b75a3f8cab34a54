"""Words in training, annotate_image, evaluation and watches."""

import json
import subprocess

import pytest
from psycopg import errors
from support.fixtures import add_fixtures
from support.paths import PG_BIN, PREFIX
from support.polling import wait_until
from support.queries import collect_notices, fetch_engine_status, fetch_value
from support.watches import create_watch, fetch_tags, wait_for_tags

# The images are nearly identical, so only the words predict the labels.
CREATE_ANIMALS = """
    CREATE TABLE animals AS
    SELECT n AS id, make_image('red', n) AS image, (ARRAY['cat', 'dog'])[n % 2 + 1] AS label,
      ARRAY[(ARRAY['Purring', 'good boy'])[n % 2 + 1], 'pet', NULL, n::text] AS words
    FROM generate_series(1, 20) n"""
TRAIN_QUERY = "SELECT * FROM annotate.train(%s, %s, NULL, NULL, 'default', 'resnet18', %s, %s)"


def train_model(db, source, method, words_column="words", **options):
    return db.execute(TRAIN_QUERY, [source, method, json.dumps(options), words_column]).fetchone()


@pytest.fixture(scope="module")
def model(module_db):
    add_fixtures(module_db)
    module_db.execute(CREATE_ANIMALS)
    train_model(module_db, "animals", "mkl")
    return fetch_value(module_db, "SELECT annotate.export_model()")


@pytest.fixture
def db(db, model):
    add_fixtures(db)
    db.execute(CREATE_ANIMALS)
    db.execute("SELECT annotate.import_model(%b)", [model])
    db.execute("CREATE TABLE photos (id int PRIMARY KEY, image bytea, words text[], tags labelvec)")
    return db


def fetch_scores(db, words):
    query = "SELECT annotate_image(make_image('red', 99), top_k => 2, words => %s::text[])::jsonb"
    return fetch_value(db, query, words)


def insert_row(db, key, words):
    db.execute("INSERT INTO photos VALUES (%s, make_image('red', %s), %s)", [key, 100 + key, words])


def test_annotate_image_normalizes_words_like_labels(db):
    cat, dog, image_only = (fetch_scores(db, words) for words in (["Purring"], ["good boy"], None))
    assert cat["cat"] > 0.8 > 0.2 > dog["cat"]
    assert 0.2 < image_only["cat"] < 0.8
    assert fetch_scores(db, [" GOOD BOY", None]) == dog
    assert fetch_scores(db, [["PURRING, and loudly!"], ["purring"]]) == cat
    assert (
        fetch_scores(db, [])
        == fetch_scores(db, [None])
        == fetch_scores(db, ["unheard of"])
        == image_only
    )
    assert fetch_value(
        db, "SELECT summary -> 'holds_examples' FROM annotate.models WHERE method = 'mkl'"
    )

    with pytest.raises(errors.DataException, match="exceed the limit"):
        fetch_scores(db, ["pet " * 300_000])
    too_long = "ARRAY[repeat('pet ', 300000)]"
    assert (
        fetch_value(
            db, f"SELECT annotate_image(make_image('red', 1), 'default', 1, 'null', {too_long})"
        )
        is None
    )


def test_each_row_of_a_scan_gets_its_own_words_and_one_pass_of_the_network(db):
    call = "annotate_image(image, top_k => 1, words => CASE WHEN id % 5 > 0 THEN words END)::text"
    expected = [fetch_value(db, f"SELECT {call} FROM animals WHERE id = {n}") for n in range(1, 21)]
    before = fetch_engine_status(db, "images")
    assert [
        row[0] for row in db.execute(f"SELECT {call} FROM animals WHERE {call} > ''")
    ] == expected
    # The engine counts each image, and each row's words.
    wait_until(lambda: fetch_engine_status(db, "images") == before + 20 + 16)


def test_evaluation_reads_the_column_that_the_model_was_trained_with(db):
    notices = collect_notices(db)
    db.execute("""
        CREATE VIEW unseen AS SELECT make_image('red', 50 + id) AS image, label, words FROM animals;
        CREATE VIEW wordless AS SELECT image, label FROM unseen""")
    assert fetch_value(db, "SELECT f1 FROM annotate.evaluate('unseen', top_k => NULL)") == 1
    assert not notices
    assert fetch_value(db, "SELECT f1 FROM annotate.evaluate('wordless', top_k => 1)") < 0.9
    assert notices == [
        'scoring the images without words: public.wordless has no words column "words"'
    ]


def test_free_text_and_an_array_of_its_words_give_the_same_model(db):
    db.execute("""
        CREATE VIEW captions AS
        SELECT image, CASE WHEN id < 7 THEN ARRAY[label] END AS labels,
          'A "' || label || '", #Pet.' AS words FROM animals;
        CREATE VIEW arrays AS
        SELECT image, labels, ARRAY['A', split_part(words, '"', 2), 'Pet']::name[] AS words
        FROM captions""")
    assert train_model(db, "captions", "mkl_lsr", None)[4] == 20
    train_model(db, "arrays", "mkl_lsr")
    assert (
        fetch_value(db, "SELECT count(DISTINCT sha256) FROM annotate.models WHERE version > 1") == 1
    )


def test_class_with_too_few_rows_is_reported(db):
    details = []
    db.add_notice_handler(lambda notice: details.append(notice.message_detail))
    train_model(db, "animals", "weak", classes=["purring", "7", "unicorn"])
    assert details[0] == '"7", "unicorn"'
    with pytest.raises(errors.InvalidParameterValue, match="unicorn"):
        train_model(db, "animals", "weak", classes=["unicorn"])


@pytest.mark.parametrize("mode", ["async", "sync"])
def test_watch_relabels_a_row_whose_words_change(db, mode):
    insert_row(db, 1, ["purring", None])
    create_watch(db, mode=mode, words_column="words", store_features=True)
    insert_row(db, 2, ["good boy"])
    db.execute("""INSERT INTO photos VALUES (3, NULL, '{pet}', '{"mine": 1}')""")
    assert wait_for_tags(db) == ["cat", "dog", "mine"]

    db.execute("ALTER TABLE photos RENAME words TO said")
    assert fetch_value(db, "SELECT options ->> 'words_column' FROM annotate.watches()") == "said"
    with db.transaction():
        db.execute("UPDATE photos SET said = '{good boy}'")
        assert fetch_tags(db) == ["dog" if mode == "sync" else None, "dog", "mine"]
    assert wait_for_tags(db) == ["dog", "dog", "mine"]
    db.execute("UPDATE photos SET said = NULL WHERE id = 2")
    wait_for_tags(db)
    assert fetch_value(
        db, "SELECT bool_and(tags = annotate_image(image, words => said)) FROM photos"
    )
    assert fetch_value(db, "SELECT count(*) FROM annotate_catalog.feature") == 2

    db.execute("ALTER TABLE photos DROP said CASCADE")
    assert fetch_value(db, "SELECT count(*) FROM annotate.watches()") == 0


def test_words_that_change_while_a_worker_scores_them_are_scored_again(db):
    insert_row(db, 1, ["purring"])
    create_watch(db, words_column="words")
    wait_for_tags(db)
    with db.transaction():
        db.execute("UPDATE photos SET tags = NULL")
        name = fetch_value(db, "SELECT annotate.active_watches()")
        position, model = db.execute(
            "SELECT position, model FROM annotate.next_work(%s, '')", [name]
        ).fetchone()
        ticket = fetch_value(
            db, "SELECT ticket::json FROM annotate.claim_work(%s, %s, '', 9, 9999)", name, position
        )
        db.execute("UPDATE photos SET words = '{good boy}'")
        results = json.dumps([ticket | {"tags": {"cat": 1}}])
        db.execute("SELECT annotate.finish_work(%s, %s, 0, '', %s)", [name, model, results])
        assert fetch_tags(db) == [None]
    assert wait_for_tags(db) == ["dog"]


def test_too_many_words_fail_their_own_row_until_they_change(db):
    create_watch(db, words_column="words")
    insert_row(db, 1, ["pet " * 300_000])
    insert_row(db, 2, ["purring"])
    assert wait_for_tags(db) == [None, "cat"]
    assert "exceed the limit" in fetch_value(db, "SELECT cause FROM annotate.failures")
    db.execute("UPDATE photos SET words = '{good boy}' WHERE id = 1")
    assert wait_for_tags(db) == ["dog", "cat"]
    assert fetch_value(db, "SELECT count(*) FROM annotate.failures") == 0


@pytest.mark.parametrize(
    ("column_type", "words"), [("name", "It is purring"), ("varchar[]", "{purring}")]
)
def test_sync_watch_on_partitions_without_a_key(db, column_type, words):
    db.execute(f"""
        CREATE TABLE parts (id int, image bytea, "Said" {column_type}, tags labelvec)
          PARTITION BY LIST (id);
        CREATE TABLE part (tags labelvec, "Said" {column_type}, image bytea, id int);
        ALTER TABLE parts ATTACH PARTITION part DEFAULT""")
    insert_query = f"INSERT INTO parts VALUES (1, make_image('red', 99), '{words}')"
    db.execute(insert_query)
    create_watch(db, "parts", "sync", words_column="Said", top_k=2)
    db.execute(insert_query)
    assert (
        db.execute("SELECT tags::jsonb FROM parts").fetchall()
        == [(fetch_scores(db, ["purring"]),)] * 2
    )


def test_restored_watch_has_its_words_and_a_remote_worker_reads_them(server, own_server, db):
    db.execute("ALTER TABLE photos DROP words, ADD words text")
    create_watch(db, words_column="words")
    dump = subprocess.check_output([PG_BIN / "pg_dump", server.get_dsn(db.info.dbname)])
    dsn = own_server.restart(pg_annotate__enabled="off").get_dsn()
    psql = [PG_BIN / "psql", dsn, "-Xq", "-v", "ON_ERROR_STOP=1"]
    subprocess.run(psql, input=dump, check=True, stdout=subprocess.DEVNULL)
    with own_server.connect() as restored:
        restored.execute(
            "INSERT INTO photos SELECT id, image, NULL, words[1] FROM animals WHERE id < 5"
        )
        worker = [PREFIX / "bin/pg_annotate", "worker", dsn, "--threads", "1", "--until-drained"]
        subprocess.run(worker, check=True, timeout=60)
        assert fetch_tags(restored) == ["dog", "cat"] * 2


@pytest.mark.parametrize(
    ("column", "error"),
    [
        ("none", errors.UndefinedColumn),
        ("id", errors.DatatypeMismatch),
        (3, errors.InvalidParameterValue),
        ("made", errors.FeatureNotSupported),
    ],
)
def test_watch_rejects_an_invalid_words_column(db, column, error):
    db.execute("ALTER TABLE photos ADD made text GENERATED ALWAYS AS (words[1]) STORED")
    with pytest.raises(error):
        create_watch(db, words_column=column)


def test_shard_uses_the_words_column_of_its_coordinator(db):
    """As on Citus, where the coordinator's settings reach each shard's node."""
    db.execute("CREATE TABLE shard (LIKE photos INCLUDING ALL)")
    db.execute("INSERT INTO shard VALUES (1, make_image('red', 99), '{purring}')")
    apply_settings = """
              SELECT annotate.on_shard('shard', 'obey', annotate_catalog.build_shard_settings(w))
              FROM annotate_catalog.watch w WHERE source::oid = 'photos'::regclass"""
    create_watch(db, words_column="words")
    db.execute(apply_settings)
    assert wait_for_tags(db, "shard") == ["cat"]
    create_watch(db)
    db.execute(apply_settings)
    assert not fetch_value(db, "SELECT bool_or(options ? 'words_column') FROM annotate.watches()")
