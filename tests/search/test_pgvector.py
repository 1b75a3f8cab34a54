"""Runs the recipe for similar images exactly as docs/guide/search.md gives it."""

import io
import re

import pytest
from PIL import Image
from support.datasets import load_table
from support.paths import PHOTO_DIRECTORY, ROOT
from support.queries import fetch_value

IMAGE_NAMES = ["chelsea.png", "astronaut.png", "coffee.png", "rocket.jpg", "camera.png"]


def test_recipe_finds_a_cropped_copy(db):
    if not fetch_value(db, "SELECT count(*) FROM pg_available_extensions WHERE name = 'vector'"):
        pytest.skip("this PostgreSQL has no pgvector")
    load_table(db, "photos", [(PHOTO_DIRECTORY / name, []) for name in IMAGE_NAMES])
    cropped = io.BytesIO()
    Image.open(PHOTO_DIRECTORY / IMAGE_NAMES[1]).crop((40, 20, 480, 470)).save(cropped, "JPEG")
    db.execute("INSERT INTO photos VALUES (42, %s)", (cropped.getvalue(),))

    page_text = (ROOT / "docs/guide/search.md").read_text()
    recipe = re.search(
        r"```sql\n(CREATE EXTENSION vector;.*?)\n\n(SELECT.*?)```", page_text, re.DOTALL
    )
    setup_sql, search_sql = recipe.groups()
    db.execute(setup_sql)
    db.execute("SET enable_seqscan = off")
    assert "photos_features_idx" in str(db.execute(f"EXPLAIN {search_sql}").fetchall())
    assert [key for (key,) in db.execute(search_sql)][:2] == [42, 1]
