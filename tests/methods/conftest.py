import pytest


@pytest.fixture(scope="module")
def module_db(server, request):
    """Like db, but shared by the tests of a module."""
    name = request.module.__name__
    with server.connect() as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE template0")
    with server.connect(name) as connection:
        connection.execute("CREATE EXTENSION pg_annotate")
        yield connection
