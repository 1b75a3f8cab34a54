import copy

import pytest
from support.fixtures import add_fixtures
from support.queries import fetch_value


@pytest.fixture
def admin(own_server):
    """A superuser's connection to a server of this test's own, which must never crash."""
    with own_server.connect() as connection:
        add_fixtures(connection)
        yield connection
    assert "reinitializing" not in own_server.read_log()


@pytest.fixture
def shared_server(server, db):
    """The shared server, with a warm engine. It connects to `db`, which has the fixtures."""
    add_fixtures(db)
    server_copy = copy.copy(server)
    server_copy.dbname = db.info.dbname
    return server_copy


@pytest.fixture(scope="session")
def model(server):
    """The exported file of a color classifier."""
    with server.connect() as db, db.transaction(force_rollback=True):
        add_fixtures(db)
        db.execute("SELECT train('colors', 'm')")
        return fetch_value(db, "SELECT annotate.export_model('m')")
