"""Training experiments on the shared data sets. Results and features are cached between runs."""

import json
import os
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean

import psutil
from psycopg import errors, sql
from support.datasets import load_table, read_split
from support.queries import fetch_value
from support.server import Server

CACHE_DIRECTORY = Path(os.environ["STATE"]).parent / "methods-bench"


@dataclass
class Experiment:
    dataset: str
    backbone: str
    method: str
    options: dict = field(default_factory=dict)
    # With (n, draw), each class trains on its rows from n * draw to n * (draw + 1).
    few_shot: tuple = ()
    # False for a method that reads a map, which is too large to store.
    is_pooled: bool = True

    def __str__(self):
        options = [
            f"{name}={json.dumps(setting)}" for name, setting in sorted(self.options.items())
        ]
        few_shot = ["{}-shot.{}".format(*self.few_shot)] if self.few_shot else []
        return " ".join([self.dataset, self.backbone, self.method, *options, *few_shot])


class PersistentServer(Server):
    def __init__(self):
        super().__init__(directory=Path(os.environ["STATE"]) / "methods-bench")

    def __exit__(self, *_):
        self.stop()

    def get_cpu_seconds(self):
        """The total of all its processes, running or reaped."""
        postmaster = psutil.Process(
            int((self.data_directory / "postmaster.pid").read_text().split()[0])
        )
        while True:
            with suppress(psutil.NoSuchProcess):
                return sum(
                    sum(process.cpu_times()[:4])
                    for process in [postmaster, *postmaster.children(True)]
                )


class ExperimentRunner:
    """Runs the experiments whose names match `name_pattern`, unless their results are cached."""

    def __init__(self, server, db, name_pattern):
        self.server, self.db, self.name_pattern = server, db, re.compile(name_pattern)

    def run_cached(self, name, run):
        """Returns the result of run(), or None if it is neither cached nor selected."""
        file = CACHE_DIRECTORY / f"{name}.json"
        if not file.exists() and self.name_pattern.search(name):
            try:
                result = run()
            except errors.UndefinedFile as error:
                print(f"{name}: {error.diag.message_primary}", flush=True)
                return None
            file.write_text(json.dumps(result))
            print(f"{name}: {json.dumps(result)}", flush=True)
        return json.loads(file.read_text()) if file.exists() else None

    def average_seeds(self, name, run):
        """Averages each metric of run(seed) over five seeds. None unless all have been run."""
        results = [
            self.run_cached(f"{name} {seed}", lambda seed=seed: run(seed)) for seed in range(5)
        ]
        if None in results:
            return None
        return {key: mean(result[key] for result in results) for key in results[0]}

    def get_result(self, experiment):
        return self.run_cached(str(experiment), lambda: self._run_experiment(experiment))

    def _is_table_missing(self, table):
        return fetch_value(self.db, "SELECT to_regclass(quote_ident(%s)) IS NULL", table)

    def prepare_data(self, experiment):
        for split in ("train", "test"):
            if self._is_table_missing(f"{experiment.dataset}_{split}"):
                with self.db.transaction():
                    load_table(
                        self.db,
                        f"{experiment.dataset}_{split}",
                        read_split(experiment.dataset, split),
                    )
        if experiment.is_pooled and self._is_table_missing(
            f"{experiment.dataset} {experiment.backbone}"
        ):
            self._store_features(experiment.dataset, experiment.backbone)
        # Also waits for the watches of an interrupted run, which would count as training time.
        for (table,) in self.db.execute("SELECT source::text FROM annotate.progress").fetchall():
            self.db.execute("SELECT annotate.wait(%s)", [table])

    def _store_features(self, dataset, backbone):
        """A watch with any model stores the features, and training finds them by image digest."""
        name = f"{dataset} {backbone}"
        statements = """
            CREATE OR REPLACE VIEW two AS SELECT image, 'any' AS label FROM {train} LIMIT 2;
            SELECT annotate.train('two', 'kernel', model => {name}, backbone => {backbone});
            CREATE TABLE {table} (id serial PRIMARY KEY, image bytea, tags labelvec);
            INSERT INTO {table} (image)
              SELECT image FROM {train} UNION ALL SELECT image FROM {test};
            SELECT annotate.watch(quote_ident({name}), model => {name}, options => {options})"""
        tables = {split: sql.Identifier(f"{dataset}_{split}") for split in ("train", "test")}
        self.db.execute(
            sql.SQL(statements).format(
                name=name,
                backbone=backbone,
                table=sql.Identifier(name),
                options='{"store_features": true}',
                **tables,
            )
        )

    def train_model(self, experiment):
        """Trains the model named 'cell', and returns the CPU seconds used."""
        source = "few" if experiment.few_shot else f"{experiment.dataset}_train"
        if experiment.few_shot:
            count, draw = experiment.few_shot
            self.db.execute(
                f"""CREATE OR REPLACE VIEW few AS SELECT image, labels
                    FROM (SELECT *, row_number() OVER (PARTITION BY labels ORDER BY id) - 1 AS n
                          FROM {experiment.dataset}_train) numbered
                    WHERE n / {count} = {draw}"""
            )
        self.db.execute(
            "SELECT annotate.drop_model(model) FROM annotate.models WHERE model = 'cell'"
        )
        before = self.server.get_cpu_seconds()
        self.db.execute(
            "SELECT annotate.train(%s, %s, model => 'cell', backbone => %s, options => %s)",
            [source, experiment.method, experiment.backbone, json.dumps(experiment.options)],
        )
        return self.server.get_cpu_seconds() - before

    def _run_experiment(self, experiment):
        self.prepare_data(experiment)
        seconds = self.train_model(experiment)
        query = "SELECT to_jsonb(e) FROM annotate.evaluate(%s, 'cell') e"
        report = fetch_value(self.db, query, f"{experiment.dataset}_test")
        counts = Counter(
            label for _, labels in read_split(experiment.dataset, "train") for label in labels
        )
        labels = sorted(
            report.pop("per_label"), key=lambda row: (counts[row["label"]], row["label"])
        )
        rare_labels = labels[: len(labels) // 2]
        return report | {
            "top_1": 1 - report["one_error"],
            "rare_precision": mean(row["precision"] for row in rare_labels),
            "rare_recall": mean(row["recall"] for row in rare_labels),
            "seconds": seconds,
            "summary": fetch_value(
                self.db, "SELECT summary FROM annotate.models WHERE model = 'cell'"
            ),
        }
