"""Tables on wrong labels, missing labels and active learning."""

import json
from functools import cache

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from experiments import Experiment
from markdown_tables import format_metrics, format_results, format_table
from matplotlib import pyplot, rc_context
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import normalize
from support.datasets import read_split
from support.paths import ROOT
from support.queries import fetch_value

BACKBONE = "convnext-tiny"
NOISE_RATE = 0.3
CLEANLAB_RANKINGS = ["self_confidence", "normalized_margin", "confidence_weighted_entropy"]
LABEL_BUDGETS = {"flickr": [25, 50, 100, 200], "corel5k": [50, 100, 200, 400]}
STRATEGY_COLORS = {"suggest": "#336791", "random": "#8a939e"}
PLOT_PATH = ROOT / "docs/images/active-learning.svg"


def average_seeds(runner, name, dataset, run_seed):
    def prepare_and_run(seed):
        runner.prepare_data(Experiment(dataset, BACKBONE, ""))
        return run_seed(seed)

    return runner.average_seeds(f"noise {name}", prepare_and_run)


def create_relabelled_view(runner, dataset, labels_by_id):
    """Creates the view relabelled: the training rows in `labels_by_id`, with those labels."""
    runner.db.execute(
        f"""CREATE TEMP TABLE IF NOT EXISTS new_labels (id bigint PRIMARY KEY, labels text[]);
            TRUNCATE new_labels;
            CREATE OR REPLACE TEMP VIEW relabelled AS
            SELECT id, image, new_labels.labels FROM new_labels JOIN {dataset}_train USING (id)"""
    )
    runner.db.cursor().executemany("INSERT INTO new_labels VALUES (%s, %s)", labels_by_id.items())


def train_and_evaluate(runner, dataset, method, **options):
    """Trains on the view relabelled, and returns the test metrics at the model's thresholds."""
    runner.db.execute(
        "SELECT annotate.drop_model(model) FROM annotate.models WHERE model = 'noise'"
    )
    query = "SELECT annotate.train('relabelled', %s, model => 'noise', options => %s)"
    runner.db.execute(query, [method, json.dumps(options)])
    query = "SELECT to_jsonb(e) - 'per_label' FROM annotate.evaluate(%s, 'noise', NULL) e"
    return fetch_value(runner.db, query, f"{dataset}_test")


@cache
def load_flowers(runner, split):
    """The embeddings that the server has stored, and each row's class name."""
    features, labels = zip(
        *runner.db.execute(
            f"""SELECT (SELECT f.features FROM annotate_catalog.feature f
                          JOIN annotate_catalog.watch w ON w.id = f.watch
                        WHERE w.model = 'flowers {BACKBONE}' AND f.digest = sha256(image) LIMIT 1),
                  labels[1]
                FROM flowers_{split} ORDER BY id"""
        ),
        strict=True,
    )
    return np.array([np.frombuffer(row, np.float32) for row in features]), np.array(labels)


def add_label_noise(features, true_classes, noise_type, seed):
    """Gives NOISE_RATE of the rows a "random" wrong class, or the most "similar" one."""
    class_count, row_count = true_classes.max() + 1, len(true_classes)
    generator = np.random.default_rng(seed)
    if noise_type == "similar":
        means = normalize(
            [features[true_classes == index].mean(axis=0) for index in range(class_count)]
        )
        wrong_classes = (means @ means.T - 2 * np.eye(class_count)).argmax(axis=1)[true_classes]
    else:
        wrong_classes = (true_classes + generator.integers(1, class_count, row_count)) % class_count
    is_noisy = generator.permutation(row_count) < NOISE_RATE * row_count
    return np.where(is_noisy, wrong_classes, true_classes)


def tune_logistic_regression(features, classes, seed):
    """Returns the out-of-fold probabilities with the lowest log loss, and their estimator."""
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    trials = [
        (cross_val_predict(model, features, classes, cv=folds, method="predict_proba"), model)
        for model in (LogisticRegression(C=strength, max_iter=300) for strength in (3, 10, 30))
    ]
    return min(trials, key=lambda trial: log_loss(classes, trial[0]))


def measure_wrong_labels(runner, noise_type, seed):
    raw_features, labels = load_flowers(runner, "train")
    raw_test_features, test_labels = load_flowers(runner, "test")
    features, test_features = (
        normalize(rows - raw_features.mean(axis=0)) for rows in (raw_features, raw_test_features)
    )
    class_names, true_classes = np.unique(labels, return_inverse=True)
    noisy_classes = add_label_noise(features, true_classes, noise_type, seed)
    is_wrong = noisy_classes != true_classes
    labels_by_id = {key: [str(class_names[index])] for key, index in enumerate(noisy_classes)}
    create_relabelled_view(runner, "flowers", labels_by_id)

    def compute_r_precision(ranked_rows):
        return float(is_wrong[ranked_rows[: is_wrong.sum()]].sum() / is_wrong.sum())

    query = """SELECT key::int FROM annotate.suspects('relabelled', options => %s)
               WHERE problem = 'wrong'"""
    suspect_rows = [key for (key,) in runner.db.execute(query, [json.dumps({"seed": seed})])]
    probabilities, regression = tune_logistic_regression(features, noisy_classes, seed)
    is_kept = ~find_label_issues(noisy_classes, probabilities, n_jobs=1)
    regression.fit(features[is_kept], noisy_classes[is_kept])
    result = {
        "suspects": compute_r_precision(suspect_rows),
        "pruned": float((class_names[regression.predict(test_features)] == test_labels).mean()),
    }
    for ranking in CLEANLAB_RANKINGS:
        scores = get_label_quality_scores(noisy_classes, probabilities, method=ranking)
        result[ranking] = compute_r_precision(scores.argsort())
    for name, method, options in [
        ("wrsvm", "wrsvm", {}),
        ("clicks", "clicks", {}),
        ("siamese", "clicks", {"finish": "siamese"}),
    ]:
        metrics = train_and_evaluate(runner, "flowers", method, seed=seed, **options)
        result[name] = 1 - metrics["one_error"]
    return result


def build_wrong_labels_table(runner):
    noise_types = ("random", "similar")
    results = [
        average_seeds(
            runner,
            f"flowers {noise_type}",
            "flowers",
            lambda seed, noise_type=noise_type: measure_wrong_labels(runner, noise_type, seed),
        )
        for noise_type in noise_types
    ]
    for result in filter(None, results):
        result["cleanlab"] = max(result[ranking] for ranking in CLEANLAB_RANKINGS)
    titles = {
        "suspects": "detection, `annotate.suspects`",
        "cleanlab": "detection, cleanlab",
        "wrsvm": "top-1, `wrsvm`",
        "clicks": "top-1, `clicks`",
        "siamese": "top-1, `clicks` with `siamese`",
        "pruned": "top-1, cleanlab and logistic regression",
    }
    rows = [
        [title, *(format_metrics(result, metric) for result in results)]
        for metric, title in titles.items()
    ]
    return format_table(["measure", *noise_types], rows)


def measure_missing_labels(runner, removal_rate, absent, seed):
    generator = np.random.default_rng(seed)
    labels_by_id = {
        key: [label for label in labels if generator.random() >= removal_rate]
        for key, (_, labels) in enumerate(read_split("corel5k", "train"))
    }
    create_relabelled_view(runner, "corel5k", labels_by_id)
    metrics = train_and_evaluate(runner, "corel5k", "wrsvm", seed=seed, absent=absent)
    query = "SELECT summary -> 'missing_share' FROM annotate.models WHERE model = 'noise'"
    return metrics | {"missing": fetch_value(runner.db, query) or 0}


def build_missing_labels_table(runner):
    results = {
        f"{removed}, `{absent}`": average_seeds(
            runner,
            f"corel5k {removed} {absent}",
            "corel5k",
            lambda seed, trial=(removal_rate, absent): measure_missing_labels(runner, *trial, seed),
        )
        for removed, removal_rate in (("half", 0.5), ("none", 0))
        for absent in ("no", "unknown")
    }
    columns = {"precision": "P", "recall": "R", "f1": "F1", "map": "mAP"}
    columns["missing"] = "`missing_share`"
    return format_results("removed, `absent`", results, columns)


def measure_learning_curve(runner, dataset, strategy, seed):
    """The test mAP at each label budget, with rows selected by "suggest" or at "random"."""
    true_labels = [labels for _, labels in read_split(dataset, "train")]
    row_count, budgets = len(true_labels), LABEL_BUDGETS[dataset]
    pool = np.random.default_rng(seed).permutation(row_count)[: row_count * 4 // 5].tolist()
    labels_by_id, model, curve = dict.fromkeys(pool), "imagenet", {}
    create_relabelled_view(runner, dataset, labels_by_id)
    for previous_budget, budget in zip([0, *budgets], budgets, strict=False):
        keys = pool[previous_budget:budget]
        if strategy == "suggest":
            query = "SELECT key::int FROM annotate.suggest('relabelled', %s, %s)"
            keys = [key for (key,) in runner.db.execute(query, [budget - previous_budget, model])]
        labels_by_id |= {key: true_labels[key] for key in keys}
        create_relabelled_view(runner, dataset, labels_by_id)
        metrics = train_and_evaluate(runner, dataset, "wrsvm", seed=seed, min_examples=1)
        curve[str(budget)] = metrics["map"]
        model = "noise"
    return curve


def plot_curves(curves):
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 11}):
        figure, panels = pyplot.subplots(
            1, len(LABEL_BUDGETS), figsize=(7, 2.8), layout="constrained"
        )
        for axes, (dataset, budgets) in zip(panels, LABEL_BUDGETS.items(), strict=True):
            for strategy, color in STRATEGY_COLORS.items():
                map_values = list(curves[dataset, strategy].values())
                axes.plot(budgets, map_values, "o-", color=color, label=strategy)
            axes.set(title=dataset, xlabel="rows labelled", ylabel="mAP", xticks=budgets)
            axes.spines[["top", "right"]].set_visible(False)
            axes.legend(frameon=False, loc="lower right")
        figure.savefig(PLOT_PATH, metadata={"Date": None, "Creator": None})


def build_active_learning_table(runner):
    curves = {
        (dataset, strategy): average_seeds(
            runner,
            f"{dataset} {strategy}",
            dataset,
            lambda seed, trial=(dataset, strategy): measure_learning_curve(runner, *trial, seed),
        )
        for dataset in LABEL_BUDGETS
        for strategy in STRATEGY_COLORS
    }
    if None not in curves.values():
        plot_curves(curves)
    rows = []
    for dataset, title in {"flickr": "Flickr", "corel5k": "Corel-5k"}.items():
        budgets = [str(budget) for budget in LABEL_BUDGETS[dataset]]
        cells = [
            format_metrics(curves[dataset, strategy], *budgets) for strategy in STRATEGY_COLORS
        ]
        rows.append([title, "/".join(budgets), *cells])
    return format_table(["data set", "labelled rows", "mAP, `suggest`", "mAP, random"], rows)


def build_tables(runner):
    return {
        "wrong_labels": build_wrong_labels_table(runner),
        "missing_labels": build_missing_labels_table(runner),
        "active_learning": build_active_learning_table(runner),
    }
