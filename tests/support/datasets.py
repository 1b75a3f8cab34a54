"""Reads the shared evaluation data sets, and loads images into tables."""

import csv

from psycopg import sql

from support.paths import SHARED_DIRECTORY


def read_split(name, split):
    """Returns the (image path, labels) pairs of one split of a shared data set."""
    directory = SHARED_DIRECTORY / "data" / name
    with open(directory / f"{split}.tsv", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [(directory / r["path"], [x for x in r["labels"].split(",") if x]) for r in rows]


def load_table(db, table, rows):
    """Creates table (id, image, labels) from (image path, labels) pairs."""
    name = sql.Identifier(table)
    create = "CREATE TABLE {} (id bigint PRIMARY KEY, image bytea, labels text[])"
    db.execute(sql.SQL(create).format(name))
    with db.cursor().copy(sql.SQL("COPY {} FROM STDIN (FORMAT binary)").format(name)) as copy:
        copy.set_types(["int8", "bytea", "text[]"])
        for key, (path, labels) in enumerate(rows):
            copy.write_row((key, path.read_bytes(), labels))
