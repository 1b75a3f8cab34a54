"""The weights in each method's model, against scikit-learn's or PyTorch's on the same features."""

import numpy as np
import pytest
from calibration import compute_calibrated_logits
from crops import PHOTO_NAMES, ROW_COUNT, Crops, compute_relative_error
from scipy.special import logit
from sklearn.base import clone
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.svm import SVC, LinearSVC
from support.queries import fetch_value


@pytest.fixture(scope="module")
def crops(module_db):
    return Crops(module_db)


def compute_penalty(weights, biases):
    return ((weights**2).sum() + 4 * ((biases + 1) ** 2).sum()) / 2


@pytest.mark.parametrize(
    ("method", "options", "reference", "loss"),
    [
        (
            "svm",
            {},
            LinearSVC(C=1 / 0.5, dual=False, intercept_scaling=10),
            lambda margin: np.maximum(1 - margin, 0) ** 2,
        ),
        (
            "svm",
            {"squared": False},
            SVC(kernel="linear", C=1 / 0.5),
            lambda margin: np.maximum(1 - margin, 0),
        ),
        # A logit is five margins, so the reference's weights are five times ours.
        (
            "logistic",
            {},
            LogisticRegression(C=25 / 0.5),
            lambda margin: np.logaddexp(0, -5 * margin),
        ),
    ],
)
def test_linear_method_matches_scikit_learn(crops, method, options, reference, loss):
    """The references leave the bias free, so they end near our minimum rather than on it."""
    actual = crops.train_linear(method, regularization=0.5, **options)
    fits = [clone(reference).fit(crops.x, y) for y in crops.targets.T]
    scale = 5 if method == "logistic" else 1
    weights = np.vstack([fit.coef_ for fit in fits]) / scale
    biases = np.hstack([fit.intercept_ for fit in fits]) / scale

    def compute_objective(weights, biases):
        margins = (2 * crops.targets - 1) * (crops.x @ weights.T + biases)
        return 0.5 * compute_penalty(weights, biases) + loss(margins).sum()

    assert compute_objective(*actual) < 1.01 * compute_objective(weights, biases)
    assert compute_relative_error(actual[0], weights) < 0.1


def test_kernel_matches_scikit_learn_and_reports_leave_one_out_map(crops):
    tensors = crops.train("kernel", gamma=0.7, regularization=0.2)
    reference = KernelRidge(kernel="rbf", gamma=0.7, alpha=0.2)
    actual = rbf_kernel(crops.x, tensors["kernel.landmarks"], 0.7) @ tensors["kernel.coefficients"]
    assert (
        compute_relative_error(actual, reference.fit(crops.x, crops.targets).predict(crops.x))
        < 1e-3
    )

    leave_one_out = cross_val_predict(reference, crops.x, crops.targets, cv=LeaveOneOut())
    reported = fetch_value(
        crops.db, "SELECT map FROM annotate.models WHERE model = 'm' AND is_current"
    )
    # Calibration reorders a few rows. Rows that the fit had seen would score 1.
    assert reported == pytest.approx(
        average_precision_score(crops.targets, leave_one_out), abs=0.03
    )
    assert reported < 0.95


def test_kernel_at_low_rank_solves_nystroms_equations(crops):
    tensors = crops.train("kernel", gamma=0.7, regularization=0.2, rank=20)
    landmarks = tensors["kernel.landmarks"]
    assert len(landmarks) == 20
    cross_kernel = rbf_kernel(crops.x, landmarks, 0.7)
    landmark_kernel = rbf_kernel(landmarks, gamma=0.7) + 0.01 * np.eye(20)
    expected = np.linalg.solve(
        cross_kernel.T @ cross_kernel + 0.2 * landmark_kernel, cross_kernel.T @ crops.targets
    )
    assert compute_relative_error(tensors["kernel.coefficients"], expected) < 1e-3


def test_blend_weighs_the_logits_of_its_two_methods(crops):
    def predict_logits(method):
        tensors = crops.train(method)
        query = "SELECT annotate_image(image, 'm', 4)::jsonb FROM crops ORDER BY id"
        scores = [[row[label] for label in PHOTO_NAMES] for (row,) in crops.db.execute(query)]
        return logit(scores), tensors

    margins = (2 * predict_logits("kernel")[0] + predict_logits("wrsvm")[0]) / 3 / 5
    blended, tensors = predict_logits("blend")
    assert blended == pytest.approx(compute_calibrated_logits(margins, tensors), abs=0.01)


def test_siamese_matches_pytorch(crops):
    import torch  # Slow, so it is not imported during test collection.

    x, classes = torch.tensor(crops.x), torch.tensor(crops.classes)
    is_negative_pair = classes[:, None] != classes
    is_positive_pair = ~is_negative_pair & ~torch.eye(ROW_COUNT, dtype=torch.bool)

    def minimize_objective(pair_weight):
        weights = torch.zeros(4, x.shape[1], dtype=x.dtype, requires_grad=True)
        biases = torch.zeros(4, dtype=x.dtype, requires_grad=True)
        solver = torch.optim.LBFGS([weights, biases], max_iter=100, line_search_fn="strong_wolfe")

        def compute_objective():
            solver.zero_grad()
            logits = torch.nn.functional.pad(5 * (x @ weights.T + biases), (0, 1))
            distances = torch.cdist(logits.softmax(1), logits.softmax(1))
            pairs = (
                (distances - 0.1).relu() ** 2
                * is_positive_pair
                / is_positive_pair.sum(1, keepdim=True)
            )
            pairs += (
                (1.2 - distances).relu() ** 2
                * is_negative_pair
                / is_negative_pair.sum(1, keepdim=True)
            )
            entropy = torch.nn.functional.cross_entropy(logits, classes, reduction="sum")
            loss = 5 * compute_penalty(weights, biases) + entropy + pair_weight * pairs.sum()
            loss.backward()
            return loss

        solver.step(compute_objective)
        return weights.detach().numpy()

    options = {"pair_weight": 4, "same_margin": 0.1, "different_margin": 1.2}
    weights, _ = crops.train_linear("siamese", regularization=5, **options)
    assert compute_relative_error(weights, minimize_objective(4)) < 0.02
    assert compute_relative_error(weights, minimize_objective(0)) > 0.1
