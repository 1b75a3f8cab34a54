"""Training and evaluation against LIBLINEAR and scikit-learn."""

import json
import multiprocessing
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse
from comparison import Comparison, create_extractor, format_target, has_peers, time_call
from liblinear import liblinearutil
from sklearn import metrics
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer, Normalizer, StandardScaler, normalize
from sklearn.svm import LinearSVC
from support.datasets import load_table, read_split
from support.queries import fetch_value
from support.server import Server

DRIVER = Path(os.environ["BUILD"]) / "tests/bench/training_driver"
# The dual solver, LIBLINEAR's own loose tolerance, and the C of the default lambda.
COST, TOLERANCE = 0.2, 0.1

# What LIBLINEAR's forked workers inherit, so that all labels share one copy of the rows.
worker_state = {}


def print_result(comparison, task, key, peer, target):
    ratio = comparison.get_speedup(key, peer)
    print(
        f"{task:42} {comparison.get_seconds(key):6.2f} s"
        f"  {peer:24} {comparison.get_seconds(peer):6.2f} s",
        f" {ratio:5.1f} x  {format_target(ratio, target)}",
        flush=True,
    )


def fit_liblinear_label(targets):
    problem = worker_state["problem"]
    np.ctypeslib.as_array(problem.y, targets.shape)[:] = targets
    liblinearutil.train(problem, liblinearutil.parameter(f"-s 1 -c {COST} -e {TOLERANCE} -B 1 -q"))


def fit_one_vs_rest(targets):
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        pool.map(fit_liblinear_label, targets.T, chunksize=2)


def load_corel_features(db):
    load_table(db, "corel", read_split("corel5k", "train"))
    rows = db.cursor(binary=True).execute("SELECT annotate.features(image), labels FROM corel")
    features, labels = zip(*rows, strict=True)
    return np.float32(features), labels


def compare_on_features(features, labels):
    """LIBLINEAR's time excludes scaling the rows and converting them; ours includes both."""
    targets = MultiLabelBinarizer().fit_transform(labels)
    scaled = scipy.sparse.csr_matrix(normalize(features - features.mean(axis=0)), dtype=np.float64)
    worker_state["problem"] = liblinearutil.problem(np.zeros(len(labels)), scaled, bias=1)
    with tempfile.TemporaryDirectory() as directory:
        files = Path(directory, "features"), Path(directory, "labels")
        features.tofile(files[0])
        files[1].write_text(json.dumps(labels))

        def time_driver(phase):
            return json.loads(subprocess.check_output([DRIVER, *files]))[phase]

        comparison = Comparison(
            {phase: partial(time_driver, phase) for phase in ("fit", "train")}
            | {"LIBLINEAR": partial(time_call, partial(fit_one_vs_rest, targets))}
        )
    print_result(comparison, "corel5k features: one fit", "fit", "LIBLINEAR", 10)
    print_result(comparison, "corel5k features: selection, calibration", "train", "LIBLINEAR", 2)


class PythonPeer:
    """The sidecar's features and scikit-learn. It fits once, with no selection or calibration."""

    def __init__(self, db):
        self.db = db
        self.extract = create_extractor("openvino-bf16")
        self.binarizer = MultiLabelBinarizer()
        self.model = make_pipeline(
            StandardScaler(with_std=False),
            Normalizer(),
            OneVsRestClassifier(LinearSVC(dual=True, C=COST, tol=TOLERANCE)),
        )

    def read_table(self, table):
        labels = []

        def images():
            query = f"SELECT image, labels FROM {table}"
            for image, row_labels in self.db.cursor(binary=True).stream(query):
                labels.append(row_labels)
                yield image

        return self.extract(images()), labels

    def train(self, table):
        features, labels = self.read_table(table)
        self.model.fit(features, self.binarizer.fit_transform(labels))

    def evaluate(self, table):
        """The metrics of annotate.evaluate, at five labels per image."""
        features, labels = self.read_table(table)
        targets, scores = self.binarizer.transform(labels), self.model.decision_function(features)
        row_labels = np.zeros_like(targets)
        np.put_along_axis(row_labels, np.argpartition(-scores, 5)[:, :5], 1, axis=1)
        counts = partial(
            metrics.precision_recall_fscore_support, targets, row_labels, zero_division=0
        )
        return [
            counts(),
            counts(average="samples"),
            metrics.average_precision_score(targets, scores, average=None),
            metrics.hamming_loss(targets, row_labels),
            1 - np.take_along_axis(targets, scores.argmax(axis=1, keepdims=True), axis=1).mean(),
            metrics.coverage_error(targets, scores),
            metrics.label_ranking_loss(targets, scores),
            metrics.label_ranking_average_precision_score(targets, scores),
        ]


def compare_on_images(db):
    training, test = read_split("flickr", "train")[::3], read_split("flickr", "test")[::2]
    load_table(db, "training", training)
    load_table(db, "test", test)
    peer = PythonPeer(db)
    candidates = {
        "train": partial(fetch_value, db, "SELECT images FROM train_wrsvm('training')"),
        "sidecar + LinearSVC": partial(peer.train, "training"),
        "evaluate": partial(fetch_value, db, "SELECT images FROM annotate.evaluate('test')"),
        "sidecar + metrics": partial(peer.evaluate, "test"),
    }
    comparison = Comparison({name: partial(time_call, task) for name, task in candidates.items()})
    print_result(
        comparison, f"train_wrsvm, {len(training)} photos", "train", "sidecar + LinearSVC", 1
    )
    print_result(
        comparison, f"annotate.evaluate, {len(test)} photos", "evaluate", "sidecar + metrics", 1
    )


def main():
    with Server() as server, server.start().connect() as db:
        compare_on_features(*load_corel_features(db))
        compare_on_images(db)


if __name__ == "__main__" and has_peers("training"):
    main()
