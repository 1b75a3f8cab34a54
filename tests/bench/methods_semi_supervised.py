"""Tables on semi-supervised, multimodal and weakly supervised learning from Flickr's tags."""

import csv
import json
import random
from statistics import mean

from experiments import Experiment
from markdown_tables import format_metrics, format_results, format_table
from matplotlib import pyplot, rc_context
from support.datasets import read_split
from support.paths import ROOT, SHARED_DIRECTORY

SEEDS = range(5)
SHOT_COUNTS = (2, 4, 8)
METHODS = ("mkl_lsr", "mkl_svm", "co_training", "self_training", "mkl", "svm")
HELD_OUT_FRACTION = 0.25
PLOT_PATH = ROOT / "docs/images/semi-supervised.svg"


class FlickrExperiments:
    """Flickr's training rows with their words. Each seed chooses the labelled and held-out rows."""

    def __init__(self, runner):
        self.runner, self.db = runner, runner.db
        self.labels = [labels for _, labels in read_split("flickr", "train")]
        self.classes = sorted({label for labels in self.labels for label in labels})
        with open(SHARED_DIRECTORY / "data/flickr/train.tsv", newline="") as file:
            rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
            self.words = [row["words"].split() for row in rows]

    def split_rows(self, seed, shot_count, held_out_fraction=0):
        """Creates the views training_rows and held_out_rows.

        In training_rows, `shot_count` rows per class keep their labels, or all if it is None.
        """
        self.runner.prepare_data(Experiment("flickr", "convnext-tiny", ""))
        order = random.Random(seed).sample(range(len(self.labels)), len(self.labels))
        held_out_count = int(held_out_fraction * len(order))
        training_order = order[held_out_count:]
        labelled_rows = {
            row
            for label in self.classes
            for row in [row for row in training_order if label in self.labels[row]][:shot_count]
        }
        self.db.execute(
            """DROP TABLE IF EXISTS split CASCADE;
               CREATE TEMP TABLE split (id int, words text[], is_labelled bool, is_held_out bool);
               CREATE TEMP VIEW training_rows AS
                 SELECT image, CASE WHEN is_labelled THEN labels END AS labels, words
                 FROM flickr_train JOIN split USING (id) WHERE NOT is_held_out;
               CREATE TEMP VIEW held_out_rows AS SELECT image, labels, words
                 FROM flickr_train JOIN split USING (id) WHERE is_held_out"""
        )
        with self.db.cursor().copy("COPY split FROM STDIN") as copy:
            for index, row in enumerate(order):
                copy.write_row((row, self.words[row], row in labelled_rows, index < held_out_count))

    def train_and_evaluate(self, method, options, source="training_rows", test="flickr_test"):
        words_column = None if method in ("svm", "kernel") else "words"
        labels_column = None if method == "weak" else "labels"
        self.db.execute(
            "SELECT annotate.train(%s, %s, NULL, %s, 'words', NULL, %s, %s)",
            [source, method, labels_column, json.dumps(options), words_column],
        )
        query = "SELECT map, f1 FROM annotate.evaluate(%s, 'words', NULL, NULL, 'labels')"
        result = self.db.execute(query, [test]).fetchone()
        self.db.execute("SELECT annotate.drop_model('words')")
        return result

    def average_seeds(self, name, run_seed):
        def run_all_seeds():
            map_values, f1_values = zip(*map(run_seed, SEEDS), strict=True)
            return {"map": mean(map_values), "f1": mean(f1_values)}

        return self.runner.run_cached(f"words {name}", run_all_seeds)

    def measure_few_shot(self, method, shot_count):
        def run_seed(seed):
            self.split_rows(seed, shot_count)
            return self.train_and_evaluate(method, {"seed": seed})

        return self.average_seeds(f"{method} {shot_count}", run_seed)

    def measure_modality(self, modality, shot_count):
        """`mkl` on words, images or both. For words alone, every row has the same image."""
        constant_image = "(SELECT image FROM flickr_train WHERE id = 0) AS image"
        columns = {"words": f"{constant_image}, words", "image": "image", "both": "image, words"}

        def run_seed(seed):
            self.split_rows(seed, shot_count, HELD_OUT_FRACTION)
            for view in ("training_rows", "held_out_rows"):
                self.db.execute(
                    f"""CREATE TEMP VIEW masked_{view} AS
                        SELECT {columns[modality]}, labels FROM {view}"""
                )
            source = "masked_training_rows" if modality == "words" else "training_rows"
            return self.train_and_evaluate("mkl", {"seed": seed}, source, "masked_held_out_rows")

        return self.average_seeds(f"modality {modality} {shot_count or 'all'}", run_seed)

    def measure_weak(self, **options):
        def run_seed(seed):
            self.split_rows(seed, 0)
            return self.train_and_evaluate(
                "weak", {"seed": seed, "classes": self.classes} | options
            )

        return self.average_seeds(f"weak {json.dumps(options)}", run_seed)

    def measure_words_as_labels(self):
        def run_seed(seed):
            self.split_rows(seed, 0)
            self.db.execute("""CREATE TEMP VIEW word_labels AS SELECT image, ARRAY(
                     SELECT unnest(words) INTERSECT SELECT unnest(t.labels) FROM flickr_train t
                   ) AS labels FROM training_rows""")
            return self.train_and_evaluate("kernel", {"seed": seed}, "word_labels")

        return self.average_seeds("raw", run_seed)


def plot_curves(curves):
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 11}):
        figure, axes = pyplot.subplots(figsize=(6, 3.6), layout="constrained")
        for method, results in curves.items():
            style = "o--" if method in ("svm", "mkl") else "o-"
            axes.plot(SHOT_COUNTS, [result["map"] for result in results], style, label=method)
        axes.set(
            xticks=SHOT_COUNTS,
            xlabel="labelled images per class",
            ylabel="mAP on Flickr's test images",
        )
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
        figure.savefig(PLOT_PATH, metadata={"Date": None, "Creator": None})


def build_semi_supervised_table(experiments):
    curves = {
        method: [experiments.measure_few_shot(method, count) for count in SHOT_COUNTS]
        for method in METHODS
    }
    if all(all(results) for results in curves.values()):
        plot_curves(curves)
    rows = [
        [f"`{method}`", *(format_metrics(result, "map") for result in results)]
        for method, results in curves.items()
    ]
    return format_table(["labelled images per class", *map(str, SHOT_COUNTS)], rows)


def build_multimodal_table(experiments):
    modalities = ("words", "image", "both")
    rows = []
    for shot_count in (2, None):
        results = [experiments.measure_modality(modality, shot_count) for modality in modalities]
        rows.append(
            [str(shot_count or "all"), *(format_metrics(result, "map") for result in results)]
        )
    return format_table(["labelled images per class", *modalities], rows)


def build_weak_supervision_table(experiments):
    results = {
        "`weak`": experiments.measure_weak(),
        "`weak`, `drop` 0": experiments.measure_weak(drop=0),
        "`kernel`, with the words as labels": experiments.measure_words_as_labels(),
    }
    return format_results("method", results, {"map": "mAP", "f1": "F1 at the thresholds"})


def build_tables(runner):
    experiments = FlickrExperiments(runner)
    return {
        "semi_supervised": build_semi_supervised_table(experiments),
        "multimodal": build_multimodal_table(experiments),
        "weak_supervision": build_weak_supervision_table(experiments),
    }
