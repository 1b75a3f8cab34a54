"""The models of the methods with words, against SciPy's minima of the same objectives."""

import json

import numpy as np
import pytest
from crops import PHOTO_NAMES, ROW_COUNT, Crops, compute_relative_error
from scipy.optimize import minimize, minimize_scalar
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize
from support.queries import fetch_value

WORDS = [*PHOTO_NAMES, "w", "x", "y", "z"]
GAMMA, PENALTY = 0.7, 0.4
IS_LABELLED = np.arange(ROW_COUNT) < 24


class TaggedCrops(Crops):
    """A row's words include its class's name with probability 0.7, and random others."""

    def __init__(self, db):
        super().__init__(db)
        probabilities = np.hstack([0.1 + 0.6 * self.targets, np.full((ROW_COUNT, 4), 0.4)])
        self.has_word = np.random.default_rng(2).random(probabilities.shape) < probabilities
        self.has_word[:, -1] |= ~self.has_word.any(axis=1)
        db.execute("ALTER TABLE crops ADD words text[]")
        for row, has_word in enumerate(self.has_word):
            words = np.array(WORDS)[has_word].tolist()
            db.execute("UPDATE crops SET words = %s WHERE id = %s", [words, row])
        # The Nystrom approximation of the kernel when every row is a landmark.
        exact = rbf_kernel(self.x, gamma=GAMMA)
        self.kernel = exact @ np.linalg.solve(exact + 0.01 * np.eye(ROW_COUNT), exact)

    def predict_scores(self, method, part="kernel", **options):
        self.tensors = self.train(method, gamma=GAMMA, regularization=PENALTY, **options)
        kernel_values = rbf_kernel(self.x, self.tensors["kernel.landmarks"], GAMMA)
        return kernel_values @ self.tensors[f"{part}.coefficients"]

    def solve_svm(self, kernel, targets, rows):
        """Returns the maximum of the dual objective, and every row's decision value."""
        gram = kernel[np.ix_(rows, rows)] + PENALTY * np.eye(rows.sum())
        solution = minimize(
            lambda a: (a @ gram @ a / 2 - a @ targets[rows], gram @ a - targets[rows]),
            np.zeros(rows.sum()),
            jac=True,
            bounds=[(0, None) if positive else (None, 0) for positive in targets[rows]],
        )
        return -solution.fun, kernel[:, rows] @ solution.x

    def solve_mkl(self, targets, rows, hidden=()):
        words = normalize(np.delete(self.has_word, list(hidden), axis=1).astype(float))

        def solve_at_angle(angle):
            return self.solve_svm(
                np.cos(angle) * self.kernel + np.sin(angle) * words @ words.T, targets, rows
            )

        return solve_at_angle(
            minimize_scalar(lambda angle: solve_at_angle(angle)[0], bounds=(0, np.pi / 2)).x
        )[1]

    def solve_regression(self, scores, is_listed):
        values, vectors = np.linalg.eigh(self.kernel)
        is_kept = values >= 0.5
        assert 4 < is_kept.sum() < ROW_COUNT / 2
        smoother = vectors * (is_kept * values / (values + 1)) @ vectors.T
        return smoother @ np.where(is_listed, 1, np.clip(scores, 0, 1))


@pytest.fixture(scope="module")
def crops(module_db):
    return TaggedCrops(module_db)


def test_mkl_finds_the_best_weights_of_the_kernels(crops):
    all_rows = np.full(ROW_COUNT, True)
    actual = crops.predict_scores("mkl", "words")
    file = fetch_value(crops.db, "SELECT annotate.export_model('m')")
    header = json.loads(file[8 : 8 + int.from_bytes(file[:8], "little")])
    order = [WORDS.index(word) for word in json.loads(header["__metadata__"]["words"])]
    actual += normalize(crops.has_word[:, order].astype(float)) @ crops.tensors["words.weights"]
    assert (
        compute_relative_error(
            actual.T, [crops.solve_mkl(targets, all_rows) for targets in crops.targets.T]
        )
        < 0.01
    )

    image_only = [
        crops.solve_svm(crops.kernel, targets, all_rows)[1] for targets in crops.targets.T
    ]
    assert compute_relative_error(crops.predict_scores("mkl").T, image_only) < 0.01
    assert compute_relative_error(actual.T, image_only) > 0.1


def test_mkl_lsr_regresses_the_scores_of_all_rows(crops):
    with crops.db.transaction(force_rollback=True):
        crops.db.execute("UPDATE crops SET label = NULL WHERE id >= %s", [int(IS_LABELLED.sum())])
        actual = crops.predict_scores("mkl_lsr")
    expected = [
        crops.solve_regression(crops.solve_mkl(y, IS_LABELLED), y * IS_LABELLED)
        for y in crops.targets.T
    ]
    assert compute_relative_error(actual.T, expected) < 0.01


def test_weak_drops_the_likeliest_rows_that_lack_the_word(crops):
    def compute_expected(word, drop):
        has_word, is_kept = crops.has_word[:, word], np.full(ROW_COUNT, True)
        initial_scores = crops.solve_mkl(has_word * 1.0, is_kept, [word])
        is_kept[
            np.argsort(np.where(has_word, np.inf, -initial_scores))[: int(drop * has_word.sum())]
        ] = False
        return crops.solve_regression(crops.solve_mkl(has_word * 1.0, is_kept, [word]), has_word)

    actual = crops.predict_scores("weak", classes=PHOTO_NAMES, drop=0.25).T
    assert (
        compute_relative_error(actual, [compute_expected(word, 0.25) for word in range(4)]) < 0.01
    )
    assert compute_relative_error(actual, [compute_expected(word, 0) for word in range(4)]) > 0.05
