import itertools
import signal

import pytest
from support.server import Server

# A shell's background job ignores SIGINT, and so would the programs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

_database_names = (f"test_{number}" for number in itertools.count())


@pytest.fixture(scope="session")
def server():
    """A server that tests share. Those that stop or reconfigure one use own_server."""
    with Server() as shared_server:
        with shared_server.start().connect() as admin:
            admin.execute("ALTER SYSTEM SET fsync = off")  # Each new database has a thousand files.
            admin.execute("SELECT pg_reload_conf()")
        yield shared_server
        assert "reinitializing" not in shared_server.read_log(), "a test crashed the server"


@pytest.fixture
def own_server():
    with Server() as private_server:
        yield private_server.start()


@pytest.fixture
def db(server):
    """A superuser's connection to a new database that has the extension."""
    name = next(_database_names)
    with server.connect() as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE template0")
    with server.connect(name) as connection:
        connection.execute("CREATE EXTENSION pg_annotate")
        yield connection
