import psycopg
import pytest
from support.fixtures import add_fixtures
from support.queries import fetch_value
from support.watches import wait_for_tags

GIST_INDEX_COUNT_QUERY = (
    "SELECT count(*) FROM pg_indexes WHERE tablename = 'colors' AND indexdef ~ 'USING gist'"
)
WATCHES_QUERY = "SELECT tags_column, model, options FROM annotate.watches()"


def test_make_searchable_is_idempotent_and_follows_new_model_versions(db):
    add_fixtures(db)
    db.execute("SELECT train('colors', 'default')")
    for _ in range(2):
        db.execute("SELECT annotate.make_searchable('colors')")
    assert fetch_value(db, GIST_INDEX_COUNT_QUERY) == 1
    assert wait_for_tags(db, "colors") == ["green", "blue", "red"] * 3
    db.execute("SELECT train('colors', 'default')")
    options = {"follow": True, "store_features": True}
    assert db.execute(WATCHES_QUERY).fetchall() == [("tags", "default@2", options)]


def test_make_searchable_preserves_existing_watch_and_values(db):
    add_fixtures(db)
    db.execute("SELECT train('colors', 'mine'); ALTER TABLE colors ADD tags labelvec")
    db.execute("UPDATE colors SET tags = labels::labelvec")
    with pytest.raises(psycopg.Error, match="already has values"):
        db.execute("SELECT annotate.make_searchable('colors')")
    db.execute("ALTER TABLE colors ADD machine labelvec")
    db.execute("SELECT annotate.watch('colors', tags_column => 'machine', model => 'mine')")
    initial_watches = db.execute(WATCHES_QUERY).fetchall()
    for model in ("default", "mine"):
        db.execute("SELECT annotate.make_searchable('colors', %s)", [model])
    with pytest.raises(psycopg.Error, match='already watched with model "mine@1"'):
        db.execute("SELECT annotate.make_searchable('colors', 'imagenet')")
    assert db.execute(WATCHES_QUERY).fetchall() == initial_watches
    assert fetch_value(db, GIST_INDEX_COUNT_QUERY + " AND indexdef ~ '(machine)'") == 1


def test_make_searchable_runs_with_the_callers_privileges(db):
    add_fixtures(db)
    db.execute("SET ROLE pg_write_all_data")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="must be owner"):
        db.execute("SELECT annotate.make_searchable('colors')")
