"""Helpers for the tests of watches."""

import json

from support.fixtures import add_fixtures
from support.queries import fetch_value


def set_up_photos(db, model):
    """Adds the fixtures, the model `default` and an empty table photos."""
    add_fixtures(db)
    db.execute("SELECT annotate.import_model(%b)", [model])
    db.execute("CREATE TABLE photos (id int PRIMARY KEY, image bytea, note text, tags labelvec)")
    return db


def create_watch(db, table="photos", mode="async", **options):
    db.execute(
        "SELECT annotate.watch(%s, mode => %s, options => %s)", [table, mode, json.dumps(options)]
    )


def insert_images(db, *colors, first_id=1):
    for key, color in enumerate(colors, first_id):
        db.execute(
            "INSERT INTO photos (id, image) VALUES (%s, make_image(%s, %s))", [key, color, key]
        )


def fetch_tags(db, table="photos"):
    """Returns each row's labels joined by commas, ordered by the table's leading columns."""
    query = f"SELECT array_to_string(tags::text[], ',') FROM {table} t ORDER BY t"
    return [row[0] for row in db.execute(query)]


def wait_for_tags(db, table="photos"):
    is_drained = fetch_value(db, "SELECT annotate.wait(%s, '20 s')", table)
    assert is_drained, db.execute("SELECT * FROM annotate.progress").fetchall()
    return fetch_tags(db, table)


def count_watch_rows(db):
    """The number of rows that watches have in the catalog."""
    tables = ["watch", "queue", "scan", "tally", "fault", "failure", "feature"]
    return sum(
        fetch_value(db, f"SELECT count(*) FROM annotate_catalog.{table}") for table in tables
    )
