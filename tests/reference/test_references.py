"""SQL results, against independent implementations."""

import filecmp
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics
from support.datasets import load_table
from support.fixtures import add_fixtures
from support.paths import PHOTO_DIRECTORY, ROOT
from support.queries import fetch_value

PHOTO_NAMES = ["chelsea.png", "rocket.jpg", "retina.jpg", "camera.png"]
# This bounds the scale too, and implies a cosine above 0.998. Without VNNI the weights are rounded
# more coarsely, and the manual's 0.995 applies.
MAX_ERROR = 0.06 if "vnni" in Path("/proc/cpuinfo").read_text() else 0.1


@pytest.mark.parametrize("backbone", ["convnext-tiny", "resnet18"])
def test_features_match_the_publishers_model(db, backbone):
    from support.reference_models import (
        ReferenceModel,  # Slow, so it is not imported during test collection.
    )

    model = ReferenceModel(backbone)
    for name in PHOTO_NAMES:
        expected = model.extract_features((PHOTO_DIRECTORY / name).read_bytes())
        query = "SELECT annotate.features(%s, %s)"
        actual = np.array(fetch_value(db, query, (PHOTO_DIRECTORY / name).read_bytes(), backbone))
        assert np.linalg.norm(actual - expected) < MAX_ERROR * np.linalg.norm(expected), name


def test_metrics_match_scikit_learn(db):
    add_fixtures(db)
    vocabulary = np.array(list("abcdef"))
    targets = np.random.default_rng(1).random((2, 14, 6)) < 0.4
    targets[:, range(14), np.arange(14) % 6] = True
    photos = sorted(PHOTO_DIRECTORY.glob("*.png"))[:14]
    for table, rows in zip(("learn", "test"), targets, strict=True):
        load_table(db, table, zip(photos, [vocabulary[row].tolist() for row in rows], strict=True))
    db.execute("SELECT train('learn', 'm')")
    query = """SELECT annotate_image(image, 'm', 6)::jsonb, annotate_image(image, 'm', 2)::text[]
               FROM test ORDER BY id"""
    results = db.execute(query).fetchall()
    scores = np.array([[all_scores[label] for label in vocabulary] for all_scores, _ in results])
    predicted = np.array([np.isin(vocabulary, top_labels) for _, top_labels in results])

    targets = targets[1]
    expected = {
        "map": metrics.average_precision_score(targets, scores),
        "n_plus": (targets & predicted).any(axis=0).sum(),
        "hamming_loss": metrics.hamming_loss(targets, predicted),
        "one_error": 1 - targets[range(14), scores.argmax(axis=1)].mean(),
        "coverage": metrics.coverage_error(targets, scores),
        "ranking_loss": metrics.label_ranking_loss(targets, scores),
        "ranking_average_precision": metrics.label_ranking_average_precision_score(targets, scores),
    }
    for prefix, average in (("", "macro"), ("image_", "samples")):
        p, r, _, _ = metrics.precision_recall_fscore_support(
            targets, predicted, average=average, zero_division=0
        )
        expected |= {
            f"{prefix}precision": p,
            f"{prefix}recall": r,
            f"{prefix}f1": 2 * p * r / (p + r),
        }
    report = fetch_value(db, "SELECT to_jsonb(e) FROM annotate.evaluate('test', 'm', 2) e")
    assert {name: report[name] for name in expected} == pytest.approx(expected)


def test_built_in_vocabulary_matches_its_generator(tmp_path):
    if not Path("/usr/share/wordnet/data.noun").exists():
        pytest.skip("Debian's wordnet-base is not installed")
    script = ROOT / "tools/imagenet_table.py"
    subprocess.run([sys.executable, script, "--output", tmp_path / "table"], check=True)
    assert filecmp.cmp(tmp_path / "table", ROOT / "models/imagenet.tsv", shallow=False)
