"""The text tower against timm and transformers, zero-shot models and the name prior."""

import hashlib
import io
import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from psycopg import errors
from support.datasets import load_table
from support.fixtures import add_fixtures
from support.paths import PHOTO_DIRECTORY
from support.polling import wait_until
from support.queries import fetch_engine_status, fetch_value
from support.server import Server
from test_backbones import INSTALLED_DIRECTORY, WeightsDirectory, assert_close

IMAGE_NAMES = ["chelsea.png", "astronaut.png", "coffee.png", "rocket.jpg", "motorcycle_left.png"]
LABEL_NAMES = ["red", "blue", "green", "zebra", "quick", "jam"]

needs_real_weights = pytest.mark.skipif(
    not (INSTALLED_DIRECTORY / "siglip-base.spiece.model").exists(),
    reason="siglip-base is not installed",
)


@pytest.fixture(scope="module")
def server():
    with Server() as private_server:
        yield private_server.start()


@pytest.fixture(scope="module")
def weights_directory(server):
    """The backbone "small" reads text, and "old" is the same without its tokenizer's file."""
    import small_networks
    import small_text_tower

    weights_directory = WeightsDirectory(server.directory / "weights")
    weights_directory.path.mkdir()
    for file in [
        *INSTALLED_DIRECTORY.glob("*.safetensors"),
        *INSTALLED_DIRECTORY.glob("*.spiece.model"),
    ]:
        (weights_directory.path / file.name).symlink_to(file)
    weights_directory.models["text"] = small_text_tower.TextTower()
    tensors = small_networks.build_siglip()[1] | weights_directory.models["text"].export_tensors()
    tokenizer = small_text_tower.build_tokenizer()
    checksum = hashlib.sha256(tokenizer).hexdigest()
    weights_directory.add_backbone(
        "small", tensors, architecture="siglip", tokenizer_sha256=checksum
    )
    (weights_directory.path / "small.spiece.model").write_bytes(tokenizer)
    weights_directory.add_backbone("old", tensors, architecture="siglip", tokenizer_sha256="0" * 64)
    server.restart(pg_annotate__weights_directory=f"'{weights_directory.path}'")
    return weights_directory


@pytest.fixture(scope="module")
def db(server, weights_directory):
    with server.connect() as connection:
        add_fixtures(connection)
        load_table(connection, "photos", [(PHOTO_DIRECTORY / name, []) for name in IMAGE_NAMES])
        yield connection


def fetch_text_features(db, text, backbone="small"):
    return np.array(fetch_value(db, "SELECT annotate.text_features(%s, %s)", text, backbone))


def fetch_summary(db, model):
    return fetch_value(
        db, "SELECT summary FROM annotate.models WHERE model = %s AND is_current", model
    )


@pytest.mark.parametrize(
    ("text", "pieces"),
    [
        ("red photo", ["▁red", "▁photo"]),
        (" RED,\u00a0\t(Photo)!\n", ["▁red", "▁photo"]),
        ("CAFÉ_x 猫", [*"▁caféx▁", "<unk>"]),
        ("", []),
        ("red " * 100, ["▁red"] * 63),
    ],
)
def test_text_features_match_timm(db, weights_directory, text, pieces):
    assert_close(fetch_text_features(db, text), weights_directory.models["text"](pieces), 0.03)
    same_tokens = "".join(pieces).replace("▁", " ").replace("<unk>", "犬")
    assert list(fetch_text_features(db, text)) == list(fetch_text_features(db, same_tokens))
    assert list(fetch_text_features(db, text)) != list(fetch_text_features(db, "x " + text))


@needs_real_weights
def test_real_text_features_match_transformers(db):
    transformers = pytest.importorskip("transformers")
    from safetensors.torch import load_file

    model_class = transformers.SiglipTextModel
    state = load_file(INSTALLED_DIRECTORY / "siglip-base.safetensors")
    model = model_class.from_pretrained(None, config=model_class.config_class(), state_dict=state)
    tokenizer = transformers.SiglipTokenizer(str(INSTALLED_DIRECTORY / "siglip-base.spiece.model"))
    texts = [
        "A photo of a cat.",
        "",
        " Crème BRÛLÉE,\tclose-up_2 ",
        "猫 — “Ｆ-16” ☕",
        "a dog " * 40,
    ]
    for text in texts:
        tokens = tokenizer([text], padding="max_length", truncation=True, return_tensors="pt")
        expected = model(tokens.input_ids).pooler_output
        assert_close(fetch_text_features(db, text, None), expected, 0.1)  # A cosine of 0.995.


@needs_real_weights
def test_text_search_with_pgvector(db):
    if not fetch_value(db, "SELECT count(*) FROM pg_available_extensions WHERE name = 'vector'"):
        pytest.skip("this PostgreSQL has no pgvector")
    db.execute(
        """CREATE EXTENSION vector;
           CREATE TABLE embedded AS
           SELECT id, annotate.features(image, 'siglip-base')::vector(768) AS features FROM photos;
           CREATE INDEX ON embedded USING hnsw (features vector_cosine_ops);
           SET enable_seqscan = off"""
    )
    search_query = (
        "SELECT id FROM embedded ORDER BY features <=> annotate.text_features(%s)::vector"
    )
    assert "embedded_features_idx" in fetch_value(db, "EXPLAIN " + search_query, "a cat")
    texts = ["a cat", "a woman in a space suit", "an espresso", "lift-off", "a red motorbike"]
    assert [fetch_value(db, search_query, text) for text in texts] == list(range(len(IMAGE_NAMES)))
    db.execute("RESET enable_seqscan")


def test_texts_are_not_counted_as_images(db):
    fetch_text_features(db, "one")
    before = fetch_engine_status(db, "images")
    fetch_text_features(db, "two")
    assert fetch_engine_status(db, "images") == before
    assert fetch_value(db, "SELECT annotate.text_features(NULL)") is None
    with pytest.raises(errors.ProgramLimitExceeded, match="64 kB"):
        fetch_text_features(db, "a" * 70_000)


@pytest.mark.parametrize("backbone", ["resnet18", "small:stage2", "small+small"])
def test_backbone_without_a_text_tower_is_rejected(db, backbone):
    with pytest.raises(errors.FeatureNotSupported, match="does not read text"):
        fetch_text_features(db, "red", backbone)


def test_all_but_text_works_without_the_tokenizer(db, weights_directory):
    with pytest.raises(errors.UndefinedFile, match=r"old\.spiece\.model"):
        fetch_text_features(db, "red", "old")
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    db.execute("SELECT train_wrsvm('colors', model => 'old', backbone => 'old')")
    assert fetch_value(db, "SELECT predict_label('old', 'green')") == "green"
    assert len(notices) == 1
    assert "old.spiece.model" in notices[0]
    options = json.dumps({"names": False})
    db.execute("SELECT train_wrsvm('colors', NULL, NULL, 'old', 'old', %s)", [options])
    assert len(notices) == 1

    (weights_directory.path / "old.spiece.model").write_bytes(b"another")
    with pytest.raises(errors.DataCorrupted, match="checksum"):
        fetch_text_features(db, "red", "old")
    (weights_directory.path / "old.spiece.model").unlink()


def define_model(db, labels, model="defined", backbone="small", **arguments):
    named_arguments = "".join(f", {name} => %({name})s" for name in arguments)
    query = f"""SELECT to_jsonb(d) FROM annotate.define(
                  %(labels)s::text[], %(model)s, backbone => %(backbone)s{named_arguments}) d"""
    parameters = {"labels": labels, "model": model, "backbone": backbone} | arguments
    return db.execute(query, parameters).fetchone()[0]


def fetch_scores(db, model, table="photos"):
    query = f"SELECT annotate_image(image, %s, 1000)::jsonb FROM {table} ORDER BY id"
    return [row for (row,) in db.execute(query, [model])]


def fetch_thresholds(db, model):
    return dict(db.execute("SELECT * FROM annotate.vocabulary(%s)", [model]).fetchall())


@pytest.fixture(scope="module")
def patterns(db):
    """The table patterns, where a label applies if its name has one of the highest scores."""
    generator = np.random.default_rng(0)
    db.execute("CREATE TABLE patterns (id serial PRIMARY KEY, image bytea, labels text[])")
    for _ in range(200):
        file = io.BytesIO()
        Image.fromarray(generator.integers(0, 256, (2, 2, 3), np.uint8)).save(file, "PNG")
        db.execute("INSERT INTO patterns (image, labels) VALUES (%s, '{}')", [file.getvalue()])
    for name in LABEL_NAMES:
        define_model(db, [name], "one")
        db.execute(
            """UPDATE patterns SET labels = labels || %(name)s::text WHERE id IN (
                 SELECT id FROM patterns, unnest(annotate_image(image, 'one', 1))
                 ORDER BY score DESC LIMIT 30)""",
            {"name": name},
        )


def test_defined_model_is_exported_imported_and_evaluated(db):
    stored = define_model(db, [" Red ", "sea_side", "é"])
    assert (stored["method"], stored["labels"], stored["images"]) == ("names", 3, 0)
    assert fetch_thresholds(db, "defined") == {"Red": 0.5, "sea_side": 0.5, "é": 0.5}
    db.execute("SELECT annotate.import_model(annotate.export_model('defined'), 'copy')")
    assert fetch_scores(db, "copy") == fetch_scores(db, "defined")
    assert fetch_value(db, "SELECT images FROM annotate.evaluate('colors', 'defined')") == 9
    assert not fetch_summary(db, "defined")["holds_examples"]


def test_description_is_embedded_instead_of_its_label(db):
    define_model(db, ["red_photo", "cat", "dog"], "plain")
    define_model(db, ["猫", "cat", "dog"], descriptions=["red photo", None, " "])
    for plain, described in zip(
        fetch_scores(db, "plain"), fetch_scores(db, "defined"), strict=True
    ):
        plain["猫"] = plain.pop("red_photo")
        assert described == plain


def test_thresholds_are_fitted_to_a_sample_and_scores_are_unchanged(db, patterns):
    define_model(db, LABEL_NAMES, "plain")
    assert (
        define_model(db, LABEL_NAMES, source="patterns", options='{"max_rows": 50}')["images"] == 50
    )
    assert fetch_scores(db, "defined") == fetch_scores(db, "plain")
    fitted = fetch_thresholds(db, "defined").values()
    assert 0.5 <= min(fitted) < max(fitted) < 0.96


@pytest.mark.parametrize(
    ("labels", "arguments", "error", "message"),
    [
        (None, {}, errors.NullValueNotAllowed, "labels must not be null"),
        ([], {}, errors.InvalidParameterValue, "must not be empty"),
        (["a", None], {}, errors.NullValueNotAllowed, "a label must not be null"),
        (["a", " "], {}, errors.InvalidParameterValue, "blank"),
        (["Cat", "cat "], {}, errors.InvalidParameterValue, '"cat " is repeated'),
        (["a" * 1025], {}, errors.ProgramLimitExceeded, "too long"),
        (list(map(str, range(10_001))), {}, errors.ProgramLimitExceeded, "10000 labels"),
        (["a", "猫"], {}, errors.InvalidParameterValue, 'no word of label "猫"'),
        (["a", "???"], {}, errors.InvalidParameterValue, "no word of label"),
        (["a", "b"], {"descriptions": ["c"]}, errors.InvalidParameterValue, "1 description for 2"),
        (["a"], {"descriptions": ["c" * 1025]}, errors.ProgramLimitExceeded, 'label "a"'),
        (["a"], {"image_column": "image"}, errors.InvalidParameterValue, "needs a source"),
        (["a"], {"options": '{"rank": 1}'}, errors.InvalidParameterValue, "unknown option"),
        (["a"], {"backbone": "resnet18"}, errors.FeatureNotSupported, "does not read text"),
        (["a"], {"backbone": "old"}, errors.UndefinedFile, r"old\.spiece\.model"),
    ],
)
def test_invalid_definition_is_reported(db, labels, arguments, error, message):
    with pytest.raises(error, match=message):
        define_model(db, labels, "bad", **arguments)


def test_defining_needs_the_privileges_of_training(db, server):
    db.execute("CREATE ROLE ann LOGIN")
    with server.connect(user="ann") as ann:
        assert len(fetch_text_features(ann, "red")) == 128
        with pytest.raises(errors.InsufficientPrivilege, match="to train"):
            define_model(ann, ["red"], "hers")
        db.execute("SELECT annotate.grant_training('ann')")
        with pytest.raises(errors.InsufficientPrivilege, match="photos"):
            define_model(ann, ["red"], "hers", source="photos")
        assert define_model(ann, ["red"], "hers")["version"] == 1


def test_defining_shows_its_progress_and_can_be_cancelled(db, server):
    labels = ["".join(letters) for letters in itertools.product("abcdefghij", repeat=4)]
    progress_query = """SELECT count(*) FROM annotate.progress
                 WHERE task = 'define' AND phase = 'reading names' AND source IS NULL"""
    with server.connect() as other, ThreadPoolExecutor() as pool:
        future = pool.submit(define_model, other, labels, "cancelled")
        wait_until(lambda: fetch_value(db, progress_query))
        other.cancel()
        assert isinstance(future.exception(), errors.QueryCanceled)
    assert fetch_value(db, "SELECT count(*) FROM annotate.models WHERE model = 'cancelled'") == 0
    assert define_model(db, ["red"], "cancelled")["version"] == 1


@needs_real_weights
def test_real_names_tag_ordinary_images(db):
    subjects = ["cat", "astronaut", "coffee", "rocket", "motorcycle"]
    absent = ["sunset", "receipt", "forklift", "dog", "beach"]
    define_model(db, subjects + absent, backbone=None)
    query = "SELECT annotate_image(image, 'defined')::text[] FROM photos ORDER BY id"
    tags = [row for (row,) in db.execute(query)]
    assert [row[0] for row in tags] == subjects
    assert not set(absent) & set(itertools.chain(*tags))
    with pytest.raises(errors.InvalidParameterValue, match="no word of label"):
        define_model(db, ["猫"], backbone=None)
    define_model(db, absent, backbone=None, source="photos")
    assert [row for (row,) in db.execute(query)] == [[]] * len(IMAGE_NAMES)


def measure_few_shot_map(db, method, names, spelling="label"):
    """Trains on 30 rows of patterns, and returns the mAP on the rest. `spelling` maps labels."""
    for view, rows in (("few", "id <= 30"), ("rest", "id > 30")):
        db.execute(
            f"""CREATE OR REPLACE VIEW {view} AS
                SELECT id, image, ARRAY(SELECT {spelling} FROM unnest(labels) label) AS labels
                FROM patterns WHERE {rows}"""
        )
    query = "SELECT annotate.train('few', %s, model => 'few', backbone => 'small', options => %s)"
    db.execute(query, [method, json.dumps({"names": names})])
    return fetch_value(db, "SELECT map FROM annotate.evaluate('rest', 'few')")


@pytest.mark.parametrize("method", ["wrsvm", "kernel", "2pknn"])
def test_names_help_labels_with_few_examples(db, patterns, method):
    baseline = measure_few_shot_map(db, method, False)
    assert "name_strength" not in fetch_summary(db, "few")
    assert measure_few_shot_map(db, method, True) > baseline + 0.05
    assert fetch_summary(db, "few")["name_strength"] > 0
    db.execute("SELECT annotate.import_model(annotate.export_model('few'), 'copy')")
    assert fetch_scores(db, "copy") == fetch_scores(db, "few")


@pytest.mark.parametrize("spelling", ["'class_' || md5(label)", "chr(20000 + ascii(label))"])
def test_meaningless_names_do_not_reduce_map(db, patterns, spelling):
    baseline = measure_few_shot_map(db, "kernel", False, spelling)
    assert measure_few_shot_map(db, "kernel", True, spelling) > baseline - 0.01
