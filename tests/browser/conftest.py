from contextlib import ExitStack

import pytest
from support.fixtures import add_fixtures
from support.web import CHROMIUM, launch_chromium, run_web_server


@pytest.fixture
def start_site(server, db):
    """Starts `pg_annotate serve` on the test's database."""
    with ExitStack() as stack:

        def start_process(*options, user="postgres"):
            return stack.enter_context(
                run_web_server(server.get_dsn(db.info.dbname, user), *options)
            )

        yield start_process


@pytest.fixture(scope="session")
def color_model(server):
    with server.connect() as db, db.transaction(force_rollback=True):
        add_fixtures(db)
        db.execute("SELECT train('colors', 'default')")
        return db.execute("SELECT annotate.export_model()").fetchone()[0]


@pytest.fixture
def photos(db, color_model):
    """Twelve tagged images: 1 is green, 2 blue, 3 red, and so on. `default` predicts the color."""
    add_fixtures(db)
    db.execute("SELECT annotate.import_model(%b)", [color_model])
    db.execute(
        """CREATE TABLE photos (id int PRIMARY KEY, path text, image bytea);
           INSERT INTO photos SELECT n, 'album/' || color || n || '.bmp', make_image(color, 100 + n)
           FROM generate_series(1, 12) n,
             LATERAL (SELECT (ARRAY['red', 'green', 'blue'])[n % 3 + 1]) c(color);
           SELECT annotate.make_searchable('photos')"""
    )
    db.execute("SELECT annotate.wait('photos')")
    return db


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("Chromium is not installed")
    with launch_chromium() as instance:
        yield instance


@pytest.fixture
def open_page(browser):
    """Opens a view. Fails on a script error, a CSP violation or a request to another origin."""
    errors, contexts = [], []

    def record_console_error(message):
        if message.type == "error" and "responded with a status" not in message.text:
            errors.append(message.text)

    def open_view(site, view="", is_mobile=False):
        viewport = {"width": 360, "height": 740} if is_mobile else {"width": 1280, "height": 800}
        contexts.append(
            browser.new_context(viewport=viewport, is_mobile=is_mobile, has_touch=is_mobile)
        )
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", record_console_error)
        page.on("request", lambda r: r.url.startswith((site.url, "data:")) or errors.append(r.url))
        page.goto(site.url + view)
        return page

    yield open_view
    for context in contexts:
        context.close()
    assert errors == []
