"""The neighbor methods, mean_vector and autoencoder in SQL, against their definitions."""

import io

import numpy as np
import pytest
import safetensors.numpy
from calibration import compute_calibrated_logits
from PIL import Image
from psycopg.types.json import Jsonb
from scipy.special import expit, logit
from sklearn.linear_model import orthogonal_mp
from sklearn.neighbors import KNeighborsRegressor, NearestCentroid, NearestNeighbors
from sklearn.preprocessing import normalize
from support.datasets import load_table
from support.paths import PHOTO_DIRECTORY
from support.queries import fetch_value

VOCABULARY = np.array(list("abcde"))
TRAINING, TEST = slice(0, 20), slice(20, 24)
TARGETS = np.random.default_rng(3).random((24, 5)) < 0.3
TARGETS[range(10), np.arange(10) % 5] = True
TARGETS[19] = False


@pytest.fixture
def photos(db, tmp_path):
    """Corners of six photographs, with arbitrary labels."""
    paths = []
    for corner in range(4):
        for name in ("chelsea.png", "coffee.png", "rocket.jpg", "brick.png", "ihc.png", "moon.png"):
            left, top = corner % 2 * 100, corner // 2 * 100
            paths.append(tmp_path / f"{len(paths)}.bmp")
            crop = (
                Image.open(PHOTO_DIRECTORY / name)
                .convert("RGB")
                .crop((left, top, left + 200, top + 200))
            )
            crop.resize((64, 64)).save(paths[-1])
    load_table(db, "photos", zip(paths, [VOCABULARY[row].tolist() for row in TARGETS], strict=True))
    db.execute(f"CREATE VIEW training AS SELECT * FROM photos WHERE id < {TRAINING.stop}")
    return db


def fetch_features(db, backbone):
    query = "SELECT annotate.features(image, %s) FROM photos ORDER BY id"
    return np.array([row for (row,) in db.cursor(binary=True).execute(query, [backbone])])


def center_and_normalize(rows):
    return normalize(rows - rows[TRAINING].mean(axis=0))


class TrainedModel:
    def __init__(self, db, method, backbone="resnet18", **options):
        self.db = db
        query = "SELECT annotate.train('training', %s, model => 'm', backbone => %s, options => %s)"
        db.execute(query, [method, backbone, Jsonb(options)])
        self.tensors = safetensors.numpy.load(fetch_value(db, "SELECT annotate.export_model('m')"))

    def assert_margins(self, margins, tolerance=0.005):
        """The test rows' scores are these margins, calibrated as the manual says."""
        query = "SELECT annotate_image(image, 'm', 5)::jsonb FROM photos WHERE id >= %s ORDER BY id"
        results = self.db.execute(query, [TEST.start])
        scores = np.array([[row[label] for label in VOCABULARY] for (row,) in results])
        expected = expit(compute_calibrated_logits(margins, self.tensors))
        assert scores == pytest.approx(expected, rel=tolerance)
        assert scores.std(axis=0).min() > 1e-3 * scores.mean()

    def assert_vote_fractions(self, fractions):
        self.assert_margins(logit((fractions + 1e-5) / (1 + 2e-5)) / 5)


def compute_2pknn_fractions(rows):
    fractions = []
    groups = [
        np.flatnonzero(has_label)
        for has_label in (*TARGETS[TRAINING].T, ~TARGETS[TRAINING].any(axis=1))
    ]
    for cosines in rows[TEST] @ rows[TRAINING].T:
        voters = np.unique(np.concatenate([g[np.argsort(-cosines[g])[:2]] for g in groups]))
        fractions.append(np.average(TARGETS[voters], axis=0, weights=np.exp(5 * cosines[voters])))
    return np.array(fractions)


def compute_jec_fractions(rows):
    targets, fractions = TARGETS[TRAINING].astype(float), []
    cooccurrence = targets.T @ targets
    for first, *others in NearestNeighbors().fit(rows[TRAINING]).kneighbors(rows[TEST], 4)[1]:
        nearest_labels = targets[first]
        affinity = (1 + nearest_labels @ cooccurrence) / (1 + nearest_labels @ targets.sum(axis=0))
        other_fractions = targets[others].sum(axis=0) / 4 * affinity / 2
        fractions.append(np.where(nearest_labels, 0.5 + targets.mean(axis=0) / 4, other_fractions))
    return np.array(fractions)


def compute_mbrm_fractions(rows):
    smoothed = 0.9 * TARGETS[TRAINING] + 0.1 * TARGETS[TRAINING].mean(axis=0)
    regressor = KNeighborsRegressor(TRAINING.stop, weights=lambda d: np.exp(-5 * d**2 / 2))
    return regressor.fit(rows[TRAINING], smoothed).predict(rows[TEST])


def test_neighbor_methods(photos):
    rows = center_and_normalize(fetch_features(photos, "resnet18"))
    TrainedModel(photos, "2pknn", neighbours=2, sharpness=5).assert_vote_fractions(
        compute_2pknn_fractions(rows)
    )
    TrainedModel(photos, "jec", neighbours=4).assert_vote_fractions(compute_jec_fractions(rows))
    TrainedModel(photos, "mbrm", sharpness=5, smoothing=0.1).assert_vote_fractions(
        compute_mbrm_fractions(rows)
    )


def compute_centroid_margins(rows):
    rows = center_and_normalize(rows)
    means = [
        NearestCentroid().fit(rows[TRAINING], has_label).centroids_[1]
        for has_label in TARGETS[TRAINING].T
    ]
    return 2 * rows[TEST] @ normalize(means).T - 1


@pytest.mark.filterwarnings("ignore:self.within_class_std_dev_")
def test_mean_vector(photos):
    plain = TrainedModel(photos, "mean_vector", sparse_coding=False)
    plain.assert_margins(compute_centroid_margins(fetch_features(photos, "resnet18")))

    model = TrainedModel(photos, "mean_vector", atoms=32, sparsity=3)
    descriptors = fetch_features(photos, "resnet18:stage4/map").reshape(-1, 512)
    descriptors = normalize(descriptors - model.tensors["dictionary.centre"])
    codes = orthogonal_mp(model.tensors["dictionary.atoms"].T, descriptors.T, n_nonzero_coefs=3)
    roots = np.sign(codes.T) * np.sqrt(np.abs(codes.T))
    # Some atoms' correlations differ by under 1e-4, so rounding can change which one is chosen.
    model.assert_margins(
        compute_centroid_margins(roots.reshape(24, 49, 32).sum(axis=1)), tolerance=0.015
    )


@pytest.mark.parametrize("activation", ["relu", "sigmoid"])
def test_autoencoder(photos, activation):
    import torch  # Slow, so it is not imported during test collection.

    model = TrainedModel(photos, "autoencoder", None, activation=activation, kernels=64, patch=4)
    weights = {name: torch.tensor(tensor) for name, tensor in model.tensors.items()}
    files = photos.execute("SELECT image FROM photos ORDER BY id")
    pixels = np.float32([Image.open(io.BytesIO(file)) for (file,) in files]) / 255
    responses = torch.nn.functional.conv2d(
        torch.tensor(pixels).permute(0, 3, 1, 2),
        weights["convolution.kernels"].view(-1, 4, 4, 3).permute(0, 3, 1, 2),
        weights["convolution.biases"][0],
        stride=2,
    )
    pooled = torch.nn.functional.adaptive_avg_pool2d(getattr(torch, activation)(responses), 3)
    rows = center_and_normalize(pooled.sqrt().flatten(1).numpy())[TEST]
    model.assert_margins(rows @ model.tensors["head.0.weights"].T + model.tensors["head.0.biases"])
