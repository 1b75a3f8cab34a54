"""Runs the code of docs/guide/recipes.md."""

import json
import os
import re
import subprocess
import sys
import threading
import types
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.parse import unquote

import pytest
from support.fixtures import add_fixtures
from support.paths import PG_BIN, ROOT
from support.polling import wait_until
from support.queries import fetch_value
from support.server import Server
from support.watches import wait_for_tags

PAGE = ROOT / "docs/guide/recipes.md"
SECTIONS = re.split(r"^##? (.*)\n", PAGE.read_text(), flags=re.MULTILINE)
SECTION_TEXT = dict(zip(SECTIONS[1::2], SECTIONS[2::2], strict=True))
SEARCH_TEXT = 'red or blue -"it\'s %s"; --'


def get_code_blocks(heading, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", SECTION_TEXT[heading], re.MULTILINE | re.DOTALL
    )


def load_recipe(heading, monkeypatch, name="recipe"):
    module = types.ModuleType(name)
    monkeypatch.setitem(sys.modules, name, module)
    exec(*get_code_blocks(heading, "python"), vars(module))
    return module


def create_image(db, color):
    return fetch_value(db, "SELECT make_image(%s, 100)", color)


def is_index_ordered(db, query, parameters):
    db.execute("SET enable_seqscan = off; SET enable_sort = off")
    return "Order By: (tags <=>" in str(db.execute(f"EXPLAIN {query}", parameters).fetchall())


@pytest.fixture(scope="module")
def model(server):
    with server.connect() as db, db.transaction(force_rollback=True):
        add_fixtures(db)
        db.execute("SELECT train('colors', 'm')")
        return fetch_value(db, "SELECT annotate.export_model('m')")


@pytest.fixture
def db(db, model, monkeypatch):
    """A database whose default model classifies colors, with the PG* variables set to it."""
    add_fixtures(db)
    db.execute("SELECT annotate.import_model(%b)", [model])
    info = db.info
    variables = {"HOST": info.host, "PORT": info.port, "USER": info.user, "DATABASE": info.dbname}
    for name, setting in variables.items():
        monkeypatch.setenv(f"PG{name}", str(setting))
    return db


@pytest.fixture
def photos(db):
    db.execute("CREATE TABLE photos (id bigserial PRIMARY KEY, image bytea)")
    db.execute("INSERT INTO photos (image) SELECT image FROM colors ORDER BY id")
    db.execute(*get_code_blocks("Recipes", "sql"))
    assert wait_for_tags(db) == ["green", "blue", "red"] * 3
    return db


def test_psycopg(photos, monkeypatch):
    recipe = load_recipe("psycopg", monkeypatch)
    with recipe.connect() as db:
        key = recipe.add(db, create_image(photos, "red"))
        wait_for_tags(photos)
        matches = dict(recipe.search(db, SEARCH_TEXT))
    assert set(matches) == {2, 3, 5, 6, 8, 9, key}
    assert list(matches[key]) == ["red"]
    scores = [max(tags.values()) for tags in matches.values()]
    assert scores == sorted(scores, reverse=True)


def test_sqlalchemy(db, monkeypatch):
    from sqlalchemy import NullPool, create_engine
    from sqlalchemy.orm import Session

    recipe = load_recipe("SQLAlchemy", monkeypatch)
    engine = create_engine("postgresql+psycopg://", poolclass=NullPool)
    recipe.Base.metadata.create_all(engine)
    with Session(engine) as session:
        session.add_all(recipe.Photo(image=create_image(db, color)) for color in ("green", "red"))
        session.add(recipe.Photo(image=b"", tags={"blue": 1}))
        session.commit()
        assert wait_for_tags(db) == ["green", "red", "blue"]
        matches = session.scalars(recipe.search(SEARCH_TEXT))
        assert [list(photo.tags) for photo in matches] == [["blue"], ["red"]]
    statement = recipe.search("red").compile(engine, compile_kwargs={"literal_binds": True})
    assert is_index_ordered(db, statement, None)


def test_django(db, monkeypatch):
    import django
    from django.conf import settings
    from django.db import connection

    app = types.ModuleType("library")
    app.__path__ = [str(ROOT / "docs")]
    monkeypatch.setitem(sys.modules, "library", app)
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": db.info.dbname}
    settings.configure(
        DATABASES={"default": database},
        INSTALLED_APPS=["django.contrib.postgres", "library"],
        TIME_ZONE=None,  # Otherwise Django sets TZ for the whole process.
    )
    django.setup()
    recipe = load_recipe("Django", monkeypatch, "library.models")
    with connection.schema_editor() as editor:
        editor.create_model(recipe.Photo)
    db.execute(re.search(r'RunSQL\("(.*?)"\)', SECTION_TEXT["Django"])[1])

    green, red = (recipe.Photo.objects.create(image=create_image(db, c)) for c in ("green", "red"))
    recipe.Photo.objects.create(image=b"", tags={"blue": 1})
    assert wait_for_tags(db) == ["green", "red", "blue"]
    assert [list(photo.tags) for photo in recipe.search(SEARCH_TEXT)] == [["blue"], ["red"]]
    assert is_index_ordered(db, *recipe.search("red").query.sql_with_params())

    red.save()  # The instance's tags are still None.
    green.refresh_from_db()
    green.image = red.image
    green.save()  # The instance has the previous image's tags.
    assert wait_for_tags(db) == ["red", "red", "blue"]
    connection.close()


def test_join_tables(photos):
    db = photos
    tables, view, trigger = get_code_blocks("Join tables", "sql")
    db.execute(tables)
    db.execute(
        """INSERT INTO tags (name) VALUES ('grass'), ('sky'), ('rose');
           INSERT INTO photo_tags SELECT id, (id - 1) % 3 + 1 FROM photos WHERE id <= 6"""
    )
    db.execute(view + trigger)

    def get_tag_rows(key):
        query = "SELECT name, score IS NULL FROM photo_tags JOIN tags ON id = tag_id"
        return dict(db.execute(f"{query} WHERE photo_id = %s", [key]).fetchall())

    assert get_tag_rows(1) == {"grass": True, "green": False}
    train, relabel = re.findall(r"`(SELECT .*?)`", SECTION_TEXT["Join tables"])
    db.execute(train)
    counts_query = (
        "SELECT images, labels FROM annotate.models WHERE model = 'default' AND is_current"
    )
    assert db.execute(counts_query).fetchone() == (6, 3)
    db.execute(relabel)
    assert wait_for_tags(db) == ["grass", "sky", "rose"] * 3
    assert (get_tag_rows(1), get_tag_rows(7)) == ({"grass": True}, {"grass": False})
    db.execute("UPDATE photos SET image = make_image('red', 1) WHERE id IN (1, 7)")
    wait_for_tags(db)
    assert (get_tag_rows(1), get_tag_rows(7)) == ({"grass": True, "rose": False}, {"rose": False})


def test_object_storage(db, monkeypatch):
    files = {
        "a/red #1?.bmp": create_image(db, "red"),
        "blü": create_image(db, "blue"),
        "text": b"text",
    }
    unavailable_keys = {"blü"}

    class BucketHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            key = unquote(self.path.removeprefix("/bucket/"))
            self.send_response(503 if key in unavailable_keys else 200 if key in files else 404)
            self.end_headers()
            self.wfile.write(files.get(key, b""))

    db.execute(*get_code_blocks("Object storage", "sql"))
    db.execute("INSERT INTO objects SELECT unnest(%s::text[])", [[*files, "gone"]])
    label_objects = load_recipe("Object storage", monkeypatch).label_objects
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), BucketHandler) as store:
        threading.Thread(target=store.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{store.server_port}/bucket"
        with pytest.raises(HTTPError, match="503"):
            label_objects(url)
        unavailable_keys.clear()
        label_objects(url)
        store.shutdown()
    outcome_query = "SELECT tags::text[], error IS NOT NULL FROM objects ORDER BY key"
    expected = [(["red"], False), (["blue"], False), (None, True), (None, True)]
    assert db.execute(outcome_query).fetchall() == expected


def test_managed_hosts(own_server, model):
    with Server() as host:
        for server in (host.start(), own_server):
            server.restart(wal_level="logical", wal_retrieve_retry_interval="'50ms'")
        with host.connect() as managed, own_server.connect() as replica:
            replica.execute("SELECT annotate.import_model(%b)", [model])
            add_fixtures(managed)
            managed.execute(
                """DROP EXTENSION pg_annotate CASCADE;
                   CREATE TABLE photos AS SELECT *, 'private' AS note FROM colors WHERE id <= 2;
                   ALTER TABLE photos ADD PRIMARY KEY (id)"""
            )
            variables = os.environ | {"MANAGED": host.get_dsn(), "REPLICA": own_server.get_dsn()}
            variables["PATH"] = f"{PG_BIN}:{variables['PATH']}"
            subscribe_script, publish_back_script = get_code_blocks("Managed hosts", "sh")
            subprocess.run(["sh", "-ec", subscribe_script], env=variables, check=True)
            wait_until(lambda: fetch_value(replica, "SELECT count(tags) FROM photos") == 2)
            subprocess.run(["sh", "-ec", publish_back_script], env=variables, check=True)

            def get_labels():
                rows = managed.execute("SELECT id, tags FROM photo_labels")
                return {key: list(tags) for key, tags in rows}

            wait_until(lambda: get_labels() == {1: ["green"], 2: ["blue"]})
            managed.execute(
                """DELETE FROM photos WHERE id = 1;
                   INSERT INTO photos VALUES (3, make_image('blue', 3));
                   UPDATE photos SET image = make_image('red', 2) WHERE id = 2"""
            )
            wait_until(lambda: get_labels() == {2: ["red"], 3: ["blue"]})


def test_removing_the_extension(photos):
    db = photos
    db.execute("""UPDATE photos SET tags = '{"dog": 0.25, "Été": 1}' WHERE id = 5""")
    expected_tags = [
        json.loads(row[0]) for row in db.execute("SELECT tags FROM photos ORDER BY id")
    ]
    db.execute("DROP FUNCTION predict_label, train")  # Created by add_fixtures.
    results = db.execute(*get_code_blocks("Removing the extension", "sql"))
    assert results.set_result(-1).fetchall() == [(5,)]
    assert fetch_value(db, "SELECT array_agg(tags ORDER BY id) FROM photos") == expected_tags
    assert fetch_value(db, "SELECT to_regnamespace('annotate')") is None
    db.execute("INSERT INTO photos (image) VALUES (make_image('red', 1))")
