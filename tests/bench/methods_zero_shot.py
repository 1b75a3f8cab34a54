"""Tables on zero-shot classification, and on label names as a prior in training."""

import json
from statistics import median

from experiments import Experiment
from markdown_tables import NOT_RUN, format_metrics, format_results, format_table
from support.datasets import read_split
from support.queries import fetch_value

BACKBONE = "siglip-base"
TIMED_IMAGE_COUNT = 40


def read_vocabulary(dataset):
    return sorted({label for _, labels in read_split(dataset, "train") for label in labels})


def prepare_experiment(runner, dataset):
    runner.prepare_data(Experiment(dataset, BACKBONE, ""))
    runner.db.execute(
        "SELECT annotate.drop_model(model) FROM annotate.models WHERE model = 'names'"
    )


def evaluate_model(runner, source, top_k):
    query = "SELECT to_jsonb(e) - 'per_label' FROM annotate.evaluate(%s, 'names', %s) e"
    return fetch_value(runner.db, query, source, top_k)


def measure_zero_shot(runner, dataset, source=None, **options):
    prepare_experiment(runner, dataset)
    query = "SELECT annotate.define(%s, 'names', source => %s, options => %s)"
    runner.db.execute(query, [read_vocabulary(dataset), source, json.dumps(options)])
    return evaluate_model(runner, f"{dataset}_test", None)


def measure_tagging_speedup(runner):
    """The CPU time of tagging with a trained model, divided by that with a zero-shot model."""
    measure_zero_shot(runner, "flickr")
    runner.train_model(Experiment("flickr", BACKBONE, "wrsvm", {"names": False}))

    def measure_seconds(model):
        start = runner.server.get_cpu_seconds()
        query = "SELECT count(annotate_image(image, %s)) FROM flickr_test WHERE id < %s"
        runner.db.execute(query, [model, TIMED_IMAGE_COUNT])
        return runner.server.get_cpu_seconds() - start

    measure_seconds("cell")  # Loads the backbone.
    return {"ratio": median(measure_seconds("cell") / measure_seconds("names") for _ in range(5))}


def build_zero_shot_table(runner):
    results = {}
    for dataset, title in {"corel5k": "Corel-5k", "flickr": "Flickr"}.items():
        results[f"{title}, default"] = runner.run_cached(
            f"names alone {dataset}", lambda dataset=dataset: measure_zero_shot(runner, dataset)
        )
        results[f"{title}, fitted"] = runner.average_seeds(
            f"names fitted {dataset}",
            lambda seed, dataset=dataset: measure_zero_shot(
                runner, dataset, f"{dataset}_train", seed=seed
            ),
        )
    columns = {"map": "mAP", "precision": "P", "recall": "R", "f1": "F1"}
    return format_results("data set, thresholds", results, columns)


def build_speed_table(runner):
    result = runner.run_cached("names speed", lambda: measure_tagging_speedup(runner))
    speedup = f"{result['ratio']:.2f}" if result else NOT_RUN
    return format_table(["model", "speedup over `wrsvm`"], [["zero-shot", speedup]])


def measure_name_prior(runner, dataset, shot_count, method, naming, seed):
    """Trains on `shot_count` random rows of each label set, or on all rows if it is None."""
    prepare_experiment(runner, dataset)
    spelling = "'class_' || abs(hashtext(label))" if naming == "meaningless" else "label"
    for split in ("train", "test"):
        runner.db.execute(
            f"""CREATE OR REPLACE TEMP VIEW named_{split} AS
                SELECT id, image, ARRAY(SELECT {spelling} FROM unnest(labels) label) AS labels
                FROM (SELECT *, row_number() OVER (PARTITION BY labels
                                                   ORDER BY hashint8extended(id, {seed})) AS n
                      FROM {dataset}_{split}) numbered
                WHERE {f"n <= {shot_count}" if shot_count and split == "train" else "true"}"""
        )
    options = json.dumps({"names": naming != "none", "optimize": "macro_f1", "seed": seed})
    query = "SELECT annotate.train('named_train', %s, NULL, NULL, 'names', %s, %s)"
    runner.db.execute(query, [method, BACKBONE, options])
    return evaluate_model(runner, "named_test", 5)


def build_name_prior_table(runner):
    def get_result(dataset, shot_count, method, naming):
        def run_seed(seed):
            return measure_name_prior(runner, dataset, shot_count, method, naming, seed)

        name = f"names prior {dataset} {shot_count} {method} {naming}"
        if shot_count:
            return runner.average_seeds(name, run_seed)
        return runner.run_cached(name, lambda: run_seed(0))

    experiments = {
        "Flickr, 2 a class, `wrsvm`": ("flickr", 2, "wrsvm"),
        "Flickr, 10 a class, `wrsvm`": ("flickr", 10, "wrsvm"),
        "Corel-5k, all, `kernel`": ("corel5k", None, "kernel"),
    }
    namings = {"none": "no prior", "true": "real names", "meaningless": "meaningless names"}
    rows = [
        [title, *(format_metrics(get_result(*experiment, naming), "map") for naming in namings)]
        for title, experiment in experiments.items()
    ]
    return format_table(["training rows, method", *namings.values()], rows)


def build_tables(runner):
    return {
        "zero_shot": build_zero_shot_table(runner),
        "zero_shot_speed": build_speed_table(runner),
        "name_prior": build_name_prior_table(runner),
    }
