"""Each method against its equivalent in scikit-learn, in CPU seconds on Corel-5k."""

import time
from dataclasses import dataclass

import numpy as np
from comparison import Comparison
from experiments import Experiment
from sklearn.base import BaseEstimator
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestCentroid
from sklearn.preprocessing import MultiLabelBinarizer, normalize
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

STORED_FEATURES_QUERY = """
    SELECT (SELECT f.features FROM annotate_catalog.feature f
              JOIN annotate_catalog.watch w ON w.id = f.watch
            WHERE w.model = %s AND f.digest = sha256(image) LIMIT 1), labels
    FROM corel5k_train"""


@dataclass
class Peer:
    description: str
    options: dict  # The options that give pg_annotate the same problem.
    estimator: BaseEstimator
    scores_held_out_rows: bool = False


PEERS = {
    "svm": Peer(
        "`LinearSVC`, one fit",
        {"regularization": 1},
        # With LIBLINEAR's own solver and loose tolerance.
        OneVsRestClassifier(LinearSVC(C=1, dual=True, tol=0.1)),
    ),
    "logistic": Peer(
        "`LogisticRegression`, one fit",
        {"regularization": 1},
        OneVsRestClassifier(LogisticRegression(C=25)),
    ),
    "kernel": Peer(
        "`KernelRidge`, five folds and a fit",
        {"regularization": 0.3, "gamma": 1},
        KernelRidge(kernel="rbf", alpha=0.3, gamma=1),
        scores_held_out_rows=True,
    ),
    "2pknn": Peer(
        "`KNeighborsClassifier`, five folds and a fit",
        {"neighbours": 4, "sharpness": 16},
        KNeighborsClassifier(8),
        scores_held_out_rows=True,
    ),
    "jec": Peer(
        "`KNeighborsClassifier`, five folds and a fit",
        {"neighbours": 8},
        KNeighborsClassifier(8),
        scores_held_out_rows=True,
    ),
    "mbrm": Peer(
        "`KNeighborsRegressor` over a whole fold, five folds and a fit",
        {"sharpness": 16},
        KNeighborsRegressor(3600, weights=lambda distances: np.exp(-8 * distances**2)),
        scores_held_out_rows=True,
    ),
    "mean_vector": Peer(
        "`NearestCentroid` for each label, one fit",
        {"sparse_coding": False},
        OneVsRestClassifier(NearestCentroid()),
    ),
}


def compare_with_peer(runner, method):
    peer = PEERS[method]
    experiment = Experiment("corel5k", "convnext-tiny", method, peer.options)
    runner.prepare_data(experiment)
    stored = runner.db.execute(
        STORED_FEATURES_QUERY, [f"{experiment.dataset} {experiment.backbone}"]
    )
    features, labels = zip(*stored, strict=True)
    features = np.array([np.frombuffer(row, np.float32) for row in features])
    features = normalize(features - features.mean(axis=0))
    targets = MultiLabelBinarizer().fit_transform(labels).astype(np.float32)

    def time_peer():
        start = time.process_time()
        # Idle threads would spin, and add to its CPU time.
        with threadpool_limits(1):
            if peer.scores_held_out_rows:
                cross_val_predict(peer.estimator, features, targets)
            peer.estimator.fit(features, targets)
        return time.process_time() - start

    comparison = Comparison(
        {"ours": lambda: runner.train_model(experiment), "theirs": time_peer}, round_count=3
    )
    return {name: comparison.get_seconds(name) for name in ("ours", "theirs")} | {
        "ratio": comparison.get_speedup("ours", "theirs")
    }
