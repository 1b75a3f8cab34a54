"""Accuracy on the shared data sets, through SQL with default settings, with its targets."""

import time
from collections import Counter

import numpy as np
from comparison import compute_cosines, create_extractor, format_target, has_peers
from support.datasets import load_table, read_split
from support.paths import CAMERA_PATHS
from support.queries import fetch_value
from support.server import Server

# The flickr classes that the built-in model is measured on, and its label for each.
CLASS_WORDS = {"plane": "airplane"} | {
    label: label.removesuffix("s")
    for label in ["bear", "birds", "boats", "cars", "cat", "computer", "dog", "fish", "flags"]
    + ["flowers", "horses", "rainbow", "tiger", "tower", "train", "whales", "zebra"]
}
TARGETS = {
    "corel5k": {"f1": 0.51, "image_f1": 0.62, "map": 0.62},
    "scenes": {"map": 0.97},
    "flickr": {"map": 0.92},
    "flowers": {"top_1": 0.99},
}


def print_metric(name, measured, target):
    print(f"{name:46} {measured:7.4f}  {format_target(measured, target)}", flush=True)


def measure_features(db):
    paths = [path for name in TARGETS for path, _ in read_split(name, "test")[::25]]
    images = [path.read_bytes() for path in paths + CAMERA_PATHS]
    actual = np.array([fetch_value(db, "SELECT annotate.features(%b)", image) for image in images])
    similarities = compute_cosines(actual, create_extractor("torch")(images))
    print_metric(
        f"features: mean cosine of {len(images)} (worst {similarities.min():.4f})",
        similarities.mean(),
        0.995,
    )


def measure_built_in_model(db):
    """Precision is over all test photos, so a label on another class is a false positive."""
    expected_count = predicted_count = correct_count = 0
    for labels, tags in db.execute(
        "SELECT labels, annotate_image(image, 'imagenet')::text[] FROM flickr_test"
    ):
        expected = {CLASS_WORDS[label] for label in labels if label in CLASS_WORDS}
        predicted = set(tags) & set(CLASS_WORDS.values())
        expected_count, predicted_count, correct_count = (
            expected_count + len(expected),
            predicted_count + len(predicted),
            correct_count + len(expected & predicted),
        )
    print_metric("untrained, flickr: recall", correct_count / expected_count, 0.75)
    print_metric("untrained, flickr: precision", correct_count / predicted_count, 0.85)


def measure_corel_details(db, report):
    counts = Counter(label for _, labels in read_split("corel5k", "train") for label in labels)
    rows = sorted(report["per_label"], key=lambda row: (counts[row["label"]], row["label"]))
    for metric, target in (("recall", 0.52), ("precision", 0.35)):
        mean = np.mean([row[metric] for row in rows[: len(rows) // 2]])
        print_metric(f"corel5k: {metric} of the rarer half", mean, target)
    confident_count, correct_count = db.execute(
        """SELECT count(*), count(*) FILTER (WHERE label = ANY (labels))
           FROM corel5k_test, unnest(annotate_image(image, 'corel5k', 260)) WHERE score >= 0.8"""
    ).fetchone()
    print_metric(
        "corel5k: true labels that score 0.8",
        correct_count / sum(row["support"] for row in rows),
        0.2,
    )
    print_metric("corel5k: scores of 0.8 that are correct", correct_count / confident_count, 0.8)


def train_and_evaluate(db, name):
    start = time.perf_counter()
    images = fetch_value(
        db, "SELECT images FROM train_wrsvm(%s, model => %s)", f"{name}_train", name
    )
    print(f"{name}: trained on {images} images in {time.perf_counter() - start:.0f} s")
    top_k = 1 if name == "flowers" else 5
    query = "SELECT to_jsonb(e) FROM annotate.evaluate(%s, %s, %s) e"
    report = fetch_value(db, query, f"{name}_test", name, top_k)
    report["top_1"] = report["image_precision"]
    for metric, target in TARGETS[name].items():
        print_metric(f"{name}: {metric}", report[metric], target)
    if name == "corel5k":
        print("corel5k: P {precision:.3f}, R {recall:.3f}, N+ {n_plus}".format(**report))
        measure_corel_details(db, report)
    return report


def compare_with_float32(server, default_report):
    print("with pg_annotate.precision = float32:")
    with server.restart(pg_annotate__precision="float32").connect() as db:
        float32_report = train_and_evaluate(db, "corel5k")
    for metric in ("f1", "map"):
        difference = abs(default_report[metric] - float32_report[metric])
        print(
            f"corel5k: {metric} differs by {difference:.4f}"
            f"  {format_target(difference, upper_bound=0.005)}"
        )


def main():
    with Server() as server:
        with server.start().connect() as db:
            for name in TARGETS:
                for split in ("train", "test"):
                    load_table(db, f"{name}_{split}", read_split(name, split))
            measure_features(db)
            measure_built_in_model(db)
            reports = {name: train_and_evaluate(db, name) for name in TARGETS}
        compare_with_float32(server, reports["corel5k"])


if __name__ == "__main__" and has_peers("accuracy"):
    main()
