"""Tagging, training and a watch through SQL on the best device, against the CPU in 32-bit floats.

TEST_DEVICE=cuda requires that device to be a GPU.
"""

import os

import numpy as np
import pytest
from gpu.samples import HAS_GPU, NAMES, encode_image, read_photo
from PIL import Image
from support.queries import fetch_engine_status, fetch_value
from support.server import Server
from support.watches import wait_for_tags

CLASSES = NAMES[:4]
VIEW_COUNT = 40 if HAS_GPU else 5  # Of each photograph. On a GPU, more than one batch together.
RESULTS_QUERY = """SELECT annotate.features(image), annotate_image(image, 'imagenet', 5)::jsonb
             FROM photos ORDER BY id"""


def make_view(name, number):
    """A crop. Some are for the GPU's decoder, and some for the CPU's."""
    photo = read_photo(name).convert("L" if number == 4 else "RGB")
    photo = photo.crop((2 * number, number, photo.width - number, photo.height - number))
    exif = Image.Exif()
    if number == 3:
        photo, exif[274] = photo.rotate(90, expand=True), 6
    image_format = "PNG" if number == 1 else "JPEG"
    return encode_image(
        photo, image_format, quality=90, subsampling=number % 3, progressive=number == 2, exif=exif
    )


def fill_photos(server, **settings):
    db = server.start().restart(**settings).connect()
    db.execute("CREATE TABLE photos (id serial PRIMARY KEY, image bytea, label text)")
    rows = [(make_view(name, number), name) for number in range(VIEW_COUNT) for name in CLASSES]
    db.cursor().executemany("INSERT INTO photos (image, label) VALUES (%b, %s)", rows)
    return db


def assert_close(actual, expected, min_cosine, score_tolerance):
    (features, tags), (expected_features, expected_tags) = actual, expected
    norms = np.linalg.norm(features) * np.linalg.norm(expected_features)
    assert np.dot(features, expected_features) / norms > min_cosine
    best = max(expected_tags, key=expected_tags.get)
    assert tags.get(best, 0) == pytest.approx(expected_tags[best], abs=score_tolerance)


@pytest.fixture(scope="module")
def cpu_results():
    settings = {"pg_annotate__device": "cpu", "pg_annotate__precision": "float32"}
    with Server() as private_server, fill_photos(private_server, **settings) as db:
        return db.execute(RESULTS_QUERY).fetchall()


@pytest.fixture(scope="module", params=["auto", "float32"] if HAS_GPU else ["auto"])
def db(request):
    device = os.environ.get("TEST_DEVICE", "auto")
    settings = {"pg_annotate__device": device, "pg_annotate__precision": request.param}
    with (
        Server() as private_server,
        fill_photos(private_server, pg_annotate__max_memory="'8GB'", **settings) as db,
    ):
        yield db
        assert "seccomp" in fetch_engine_status(db, "sandbox")
        assert fetch_engine_status(db, "max_memory") == 8 << 30
        assert "pg_annotate engine:" not in private_server.read_log(), "the engine died"
        if HAS_GPU:
            assert fetch_engine_status(db, "precision") == {"auto": "float16"}.get(
                request.param, "float32"
            )


def test_features_and_scores_are_those_of_the_cpu(db, cpu_results):
    for actual, expected in zip(db.execute(RESULTS_QUERY), cpu_results, strict=True):
        assert_close(actual, expected, 0.998 if HAS_GPU else 0.98, 0.1)


def test_result_depends_on_its_batch_only_within_the_tolerance(db):
    single_row_query = RESULTS_QUERY.replace("ORDER BY id", "WHERE id = %s")
    for key, batched_result in enumerate(db.execute(RESULTS_QUERY).fetchall(), 1):
        assert_close(db.execute(single_row_query, [key]).fetchone(), batched_result, 0.9999, 0.01)


def test_truncated_jpeg_fails_alone(db):
    db.execute(
        """CREATE TEMP TABLE damaged AS SELECT id,
             CASE id WHEN 15 THEN substr(image, 1, 3000) || '\\xffd9' ELSE image END FROM photos"""
    )
    null_ids_query = """
        SELECT array_agg(id) FILTER (WHERE annotate_image(image, on_error => 'null') IS NULL)
        FROM damaged"""
    assert fetch_value(db, null_ids_query) == [15]


def test_model_is_trained_and_a_watch_uses_it(db):
    db.execute("SELECT train_wrsvm('photos', model => 'views', backbone => 'resnet18')")
    db.execute("CREATE TABLE album AS SELECT id, image, NULL::labelvec AS tags FROM photos")
    db.execute("ALTER TABLE album ADD PRIMARY KEY (id)")
    db.execute(
        """SELECT annotate.watch('album', model => 'views',
                                 options => '{"top_k": 1, "store_features": true}')"""
    )
    db.execute("INSERT INTO album VALUES (1000, %b)", [make_view(CLASSES[2], VIEW_COUNT)])
    assert wait_for_tags(db, "album") == CLASSES * VIEW_COUNT + [CLASSES[2]]
    db.execute("UPDATE album SET tags = NULL")  # These come from the stored features.
    assert wait_for_tags(db, "album") == CLASSES * VIEW_COUNT + [CLASSES[2]]


def test_gpu_is_chosen_by_its_index(own_server):
    query = "SELECT annotate.features(%b, 'resnet18')"
    image = make_view(CLASSES[0], 0)
    with (
        own_server.restart(pg_annotate__device="'cuda:99'").connect() as db,
        pytest.raises(Exception, match="pg_annotate.device is cuda:99, but"),
    ):
        db.execute(query, [image])
    with own_server.connect() as db, pytest.raises(Exception, match="invalid value for parameter"):
        db.execute("LOAD 'pg_annotate'")
        db.execute("ALTER SYSTEM SET pg_annotate.device = 'cuda:x'")
    if HAS_GPU:
        with own_server.restart(pg_annotate__device="'cuda:0'").connect() as db:
            db.execute(query, [image])
            assert fetch_engine_status(db, "device") == "cuda:0"
