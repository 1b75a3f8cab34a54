"""Rewrites the marked tables of docs/accuracy.md and docs/speed.md.

It runs the experiments whose names match the regular expression in CELLS, and caches their results.
"""

import os
from statistics import mean

import methods_label_noise
import methods_semi_supervised
import methods_zero_shot
from experiments import CACHE_DIRECTORY, Experiment, ExperimentRunner, PersistentServer
from markdown_tables import NOT_RUN, format_difference, format_metrics, format_table, update_page
from methods_speed import PEERS, compare_with_peer
from support.paths import ROOT, SHARED_DIRECTORY

MACRO_F1 = {"optimize": "macro_f1"}
BACKBONES = ["resnet18", "resnet50", "convnext-tiny", "dinov2-small", "siglip-base"]
METHODS = ["auto", "blend", "kernel", "wrsvm", "logistic", "svm", "siamese"]
METHODS += ["2pknn", "jec", "mbrm", "mean_vector"]


def get_grid_result(runner, dataset, backbone, method):
    options = MACRO_F1 if dataset == "corel5k" else {}
    if method == "mean_vector":
        options = options | {"sparse_coding": False}
    return runner.get_result(Experiment(dataset, backbone, method, options))


def build_grid_table(runner, metrics_by_dataset):
    def format_cell(backbone, method):
        return "/".join(
            format_metrics(get_grid_result(runner, dataset, backbone, method), *metrics)
            for dataset, metrics in metrics_by_dataset.items()
        )

    rows = [
        [f"`{method}`", *(format_cell(backbone, method) for backbone in BACKBONES)]
        for method in METHODS
    ]
    return format_table(["method", *(f"`{backbone}`" for backbone in BACKBONES)], rows)


def build_published_f1_rows(runner):
    best = runner.get_result(
        Experiment("corel5k", "siglip-base", "blend", MACRO_F1 | {"balance": 4})
    )
    return [
        [
            "Corel-5k F1 is 0.45 for 2PKNN-ML (Verma and Jawahar), 0.51 for CNN-WRSVM (Chen, Li"
            " and Chen 2020) and 0.52 for a fine-tuned TResNet (Salar 2024).",
            "our best F1: `siglip-base`, `blend`, `macro_f1`, `balance` 4",
            format_metrics(best, "f1"),
        ]
    ]


def build_rare_label_rows(runner):
    def format_comparison(rule_options):
        results = {
            name: runner.get_result(
                Experiment("corel5k", "convnext-tiny", method, rule_options | options)
            )
            for name, method, options in [
                ("`wrsvm`", "wrsvm", {}),
                ("`svm`", "svm", {}),
                ("plain hinge", "svm", {"squared": False}),
            ]
        }
        return ", ".join(
            f"{name} {format_metrics(result, 'rare_precision', 'rare_recall')}"
            for name, result in results.items()
        )

    return [
        [
            "WRSVM beats an SVM on rare labels.",
            "P/R of Corel-5k's 130 rarest labels, `balance` 0",
            format_comparison({"balance": 0}),
        ],
        ["", "the same with `macro_f1`", format_comparison(MACRO_F1)],
    ]


def build_mean_vector_rows(runner):
    sparse = runner.get_result(
        Experiment("corel5k", "convnext-tiny", "mean_vector", MACRO_F1, is_pooled=False)
    )
    pooled, *neighbors = (
        get_grid_result(runner, "corel5k", "convnext-tiny", method)
        for method in ("mean_vector", "2pknn", "jec", "mbrm")
    )
    return [
        [
            "Mean vectors beat nearest neighbors (Chen et al. 2020).",
            "Corel-5k F1, minus the best neighbor method's",
            f"{format_difference('f1', sparse, *neighbors)} with sparse coding,"
            f" {format_difference('f1', pooled, *neighbors)} without",
        ],
        [
            "Sparse coding improves mean vectors.",
            "the change in Corel-5k F1",
            format_difference("f1", sparse, pooled),
        ],
    ]


def build_autoencoder_rows(runner):
    def format_result(activation, dropout):
        options = {"activation": activation, "dropout": dropout}
        result = runner.get_result(Experiment("scenes", "pixels", "autoencoder", options))
        return format_metrics(result, "ranking_average_precision", "map")

    return [
        [
            claim,
            setting,
            f"ReLU {format_result('relu', dropout)}, sigmoid {format_result('sigmoid', dropout)}",
        ]
        for claim, setting, dropout in [
            ("ReLU improves the autoencoder.", "Scenes ranking average precision/mAP", 0),
            ("Dropout improves it.", "the same with `dropout` 0.5", 0.5),
        ]
    ]


def build_contrastive_loss_rows(runner):
    def format_mean_top_1(shot_count, method, options):
        results = [
            runner.get_result(
                Experiment("flowers", "resnet18", method, options, (shot_count, draw))
            )
            for draw in range(10 // shot_count)
        ]
        if None in results:
            return NOT_RUN
        return f"{mean(result['top_1'] for result in results):.3f}"

    comparison = ", ".join(
        f"{name} " + "/".join(format_mean_top_1(count, method, options) for count in (2, 5))
        for name, method, options in [
            ("`siamese`", "siamese", {}),
            ("without pairs", "siamese", {"pair_weight": 0}),
            ("`logistic`", "logistic", {}),
        ]
    )
    return [
        [
            "A contrastive loss helps with few examples.",
            "Flowers-102 top-1 with `resnet18`, over disjoint draws of 2/5 images a class",
            comparison,
        ]
    ]


def build_claims_table(runner):
    rows = [
        *build_published_f1_rows(runner),
        *build_rare_label_rows(runner),
        *build_mean_vector_rows(runner),
        *build_autoencoder_rows(runner),
        *build_contrastive_loss_rows(runner),
    ]
    return format_table(["claim", "measure", "measured here"], rows)


def build_training_time_table(runner):
    def format_baseline(method):
        if method not in PEERS:
            return ["", "", ""]
        result = runner.run_cached(f"speed {method}", lambda: compare_with_peer(runner, method))
        if result is None:
            return [NOT_RUN] * 3
        return [f"{result['ours']:.1f}", PEERS[method].description, f"{result['ratio']:.1f}"]

    rows = []
    for method in METHODS:
        result = get_grid_result(runner, "corel5k", "convnext-tiny", method)
        seconds = f"{result['seconds']:.1f}" if result else NOT_RUN
        rows.append([f"`{method}`", seconds, *format_baseline(method)])
    return format_table(["method", "default, s", "fixed, s", "scikit-learn", "speedup"], rows)


def build_tables(runner):
    return {
        "corel5k": build_grid_table(runner, {"corel5k": ["f1", "image_f1", "map"]}),
        "other_datasets": build_grid_table(
            runner, {"scenes": ["map"], "flickr": ["map"], "flowers": ["top_1"]}
        ),
        "claims": build_claims_table(runner),
        "training_time": build_training_time_table(runner),
        **methods_zero_shot.build_tables(runner),
        **methods_semi_supervised.build_tables(runner),
        **methods_label_noise.build_tables(runner),
    }


def main():
    if not (SHARED_DIRECTORY / "data").is_dir():
        print(f"methods: skipped, since the evaluation data is not in {SHARED_DIRECTORY}")
        return
    CACHE_DIRECTORY.mkdir(exist_ok=True)
    with PersistentServer() as server, server.start().connect() as db:
        tables = build_tables(ExperimentRunner(server, db, os.environ.get("CELLS", "")))
    for page in ("accuracy.md", "speed.md"):
        update_page(ROOT / "docs" / page, tables)
    print(
        f"methods: updated docs/accuracy.md and docs/speed.md;"
        f" delete {CACHE_DIRECTORY} to measure again"
    )


if __name__ == "__main__":
    main()
