"""Every method's model supports the same operations."""

import json
import subprocess

import pytest
from psycopg import errors
from support.fixtures import add_fixtures
from support.paths import PG_BIN
from support.queries import fetch_method_names, fetch_value

# Each method, with the backbone and the options that keep it quick.
METHODS = {
    "2pknn": ("resnet18", {}),
    "auto": ("resnet18", {}),
    "autoencoder": (None, {"kernels": 16, "patch": 2}),
    "blend": ("resnet18", {}),
    "clicks": ("resnet18", {}),
    "co_training": ("resnet18", {}),
    "jec": ("resnet18", {}),
    "kernel": ("resnet18", {}),
    "logistic": ("resnet18", {}),
    "mbrm": ("resnet18", {}),
    "mean_vector": ("resnet18", {"atoms": 32}),
    "mkl": ("resnet18", {}),
    "mkl_lsr": ("resnet18", {}),
    "mkl_svm": ("resnet18", {}),
    "self_training": ("resnet18", {}),
    "siamese": ("resnet18", {}),
    "svm": ("resnet18", {}),
    "weak": ("resnet18", {"classes": ["red", "green", "blue"]}),
    "wrsvm": ("resnet18", {}),
}
SCORES_QUERY = "SELECT annotate_image(make_image('green', 50), %s, 3)::text"


@pytest.fixture(scope="module")
def trained_db(module_db):
    """A database with a model named after each method."""
    add_fixtures(module_db)
    module_db.execute(
        "ALTER TABLE colors ADD caption text; UPDATE colors SET caption = 'so ' || labels[1]"
    )
    for method, (backbone, options) in METHODS.items():
        module_db.execute(
            "SELECT annotate.train('colors', %s, NULL, NULL, %s, %s, %s, %s)",
            [
                method,
                method,
                backbone,
                json.dumps(options | {"optimize": "macro_f1", "top_k": 1}),
                "caption" if method == "weak" else None,
            ],
        )
    return module_db


@pytest.fixture(scope="module")
def restored_db(server, trained_db):
    dump = subprocess.check_output([PG_BIN / "pg_dump", server.get_dsn(trained_db.info.dbname)])
    trained_db.execute("CREATE DATABASE restored_methods TEMPLATE template0")
    psql = [PG_BIN / "psql", server.get_dsn("restored_methods"), "-Xq", "-v", "ON_ERROR_STOP=1"]
    subprocess.run(psql, input=dump, check=True, stdout=subprocess.DEVNULL)
    with server.connect("restored_methods") as connection:
        yield connection


def test_every_method_is_tested(trained_db):
    assert fetch_method_names(trained_db) == sorted(METHODS)


@pytest.mark.parametrize("method", METHODS)
def test_model_annotates_evaluates_and_is_watched_exported_and_dumped(
    trained_db, restored_db, method
):
    db, colors = trained_db, ["red", "green", "blue"]
    assert [
        fetch_value(db, "SELECT predict_label(%s, %s)", method, color) for color in colors
    ] == colors
    assert fetch_value(db, "SELECT f1 FROM annotate.evaluate('colors', %s, 1)", method) == 1

    table = f"photos_{method}"
    db.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, image bytea, tags labelvec)")
    db.execute(
        """SELECT annotate.watch(%s, model => %s, options => '{"top_k": 3}')""", [table, method]
    )
    db.execute(f"INSERT INTO {table} VALUES (1, make_image('green', 50))")
    assert fetch_value(db, "SELECT annotate.wait(%s, '20 s')", table)
    scores = fetch_value(db, SCORES_QUERY, method)
    assert fetch_value(db, f"SELECT tags::text FROM {table}") == scores
    db.execute(f"DROP TABLE {table}")

    db.execute("SELECT annotate.import_model(annotate.export_model(%s), 'copy')", [method])
    assert fetch_value(db, SCORES_QUERY, "copy") == scores
    assert fetch_value(restored_db, SCORES_QUERY, method) == scores


def test_method_wrsvm_equals_train_wrsvm(trained_db):
    trained_db.execute(
        """SELECT train('colors', 'direct', '{"optimize": "macro_f1", "top_k": 1}')"""
    )
    query = "SELECT count(DISTINCT sha256), count(*) FROM annotate.models WHERE model = ANY (%s)"
    assert trained_db.execute(query, [["wrsvm", "direct"]]).fetchone() == (1, 2)


def test_auto_shows_its_comparison(server, trained_db):
    with server.connect(trained_db.info.dbname) as db:
        notices = []
        db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        selected_method = fetch_value(
            db, "SELECT method FROM annotate.train('colors', 'auto', NULL, NULL, 'a', 'resnet18')"
        )
        comparison = fetch_value(
            db, "SELECT summary -> 'comparison' FROM annotate.models WHERE model = 'a'"
        )
    assert comparison[0]["method"] == selected_method
    assert {"wrsvm", "logistic", "kernel", "siamese", "blend"} <= {
        entry["method"] for entry in comparison
    }
    assert [line.split(":")[0] for line in notices[0].splitlines()[1:]] == [
        entry["method"] for entry in comparison
    ]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ("'forest'", errors.InvalidParameterValue, "The methods are: .*kernel, logistic"),
        ("NULL", errors.NullValueNotAllowed, "method must not be null"),
        (
            """'svm', options => '{"gamma": 1}'""",
            errors.InvalidParameterValue,
            "options of svm are: absent, balance, group_column, key_column, min_examples",
        ),
        (
            """'kernel', options => '{"optimize": "f1"}'""",
            errors.InvalidParameterValue,
            'one of "balanced", "macro_f1"',
        ),
        ("""'kernel', options => '{"rank": 1e6}'""", errors.InvalidParameterValue, "1 to 12000"),
        ("'svm', words_column => 'labels'", errors.FeatureNotSupported, "does not read words"),
        ("'mkl'", errors.UndefinedColumn, "has no words column"),
        ("'mkl', words_column => 'image'", errors.DatatypeMismatch, "not text"),
        ("'weak'", errors.InvalidParameterValue, 'needs the option "classes"'),
        ("""'weak', options => '{"classes": "a"}'""", errors.InvalidParameterValue, "an array"),
        ("""'weak', options => '{"classes": [" "]}'""", errors.InvalidParameterValue, "blank"),
        (
            """'weak', NULL, 'labels', options => '{"classes": ["a"]}'""",
            errors.InvalidParameterValue,
            "does not read labels",
        ),
        ("'svm'", errors.DivisionByZero, "division"),
    ],
)
def test_invalid_method_or_option_is_rejected_before_any_row_is_read(
    trained_db, arguments, error, message
):
    trained_db.execute(
        """CREATE OR REPLACE VIEW unreadable AS
           SELECT image, labels FROM colors WHERE 1 / (id - id) = 0"""
    )
    with pytest.raises(error, match=message):
        trained_db.execute(f"SELECT annotate.train('unreadable', {arguments}, model => 'm')")
