"""Tables of generated images, for the tests that are written in Python."""

from support.paths import ROOT


def add_fixtures(db):
    """Creates the table colors and the functions make_image(), predict_label() and train()."""
    db.execute((ROOT / "tests/sql/include/fixtures.psql").read_text())


def create_large_table(db, count):
    """Creates the table many, whose rows keep the engine busy while a test injects a fault."""
    db.execute(
        f"""CREATE TABLE many AS SELECT n AS id, image, labels
            FROM generate_series(1, {count}) n JOIN colors c ON c.id = n % 9 + 1"""
    )
