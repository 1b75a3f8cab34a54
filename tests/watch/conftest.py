import pytest
from support.fixtures import add_fixtures
from support.queries import fetch_value
from support.watches import set_up_photos


@pytest.fixture(scope="session")
def models(server):
    """The files of two models that name the same colors "red" and "red!"."""
    with server.connect() as db, db.transaction(force_rollback=True):
        add_fixtures(db)
        db.execute("CREATE VIEW suffixed AS SELECT image, labels[1] || '!' AS label FROM colors")
        db.execute("SELECT train('colors', 'm'); SELECT train('suffixed', 'm')")
        return [
            fetch_value(db, "SELECT annotate.export_model(%s)", name) for name in ("m@1", "m@2")
        ]


@pytest.fixture
def db(db, models):
    return set_up_photos(db, models[0])


@pytest.fixture
def own_db(own_server, models):
    with own_server.connect() as connection:
        yield set_up_photos(connection, models[0])
