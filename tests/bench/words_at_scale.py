"""The kernel methods' time and memory on 100,000 rows, with training_at_scale.py's features.

METHODS may name some of them, separated by spaces.
"""

import json
import os

from support.server import Server
from training_at_scale import measure_training, store_features

ROW_COUNT = 100_000
CLASSES = [f"label {label}" for label in range(20)]
# Each method, with its number of rows per labelled row.
ROWS_PER_LABELLED_ROW = {"mkl": 1, "kernel": 1, "weak": 1}
ROWS_PER_LABELLED_ROW |= dict.fromkeys(["mkl_lsr", "mkl_svm", "co_training", "self_training"], 100)


def build_train_query(method):
    labels = "NULL" if method == "weak" else "'labels'"
    words = "NULL" if method == "kernel" else "'words'"
    options = json.dumps({"classes": CLASSES} if method == "weak" else {})
    return f"""SELECT images, labels, map FROM annotate.train(
                 %s, '{method}', NULL, {labels}, options => '{options}', words_column => {words})"""


def main(row_count=ROW_COUNT):
    with Server() as server, server.start().connect() as db:
        store_features(db, row_count)
        db.execute("CREATE TABLE classes AS SELECT unnest(%s::text[])", [CLASSES])
        for method in os.environ.get("METHODS", "").split() or ROWS_PER_LABELLED_ROW:
            # A row's words are two of its three labels, which are drawn from a thousand.
            db.execute(
                f"""CREATE VIEW {method} AS SELECT image, labels[:2] AS words,
                      CASE WHEN id % {ROWS_PER_LABELLED_ROW[method]} = 0
                           THEN ARRAY(SELECT unnest(labels) INTERSECT TABLE classes) END AS labels
                    FROM large"""
            )
            print(method, end=": ")
            measure_training(server, method, build_train_query(method))


if __name__ == "__main__":
    main()
