import pytest
from command_runner import Command


@pytest.fixture
def command(server, db):
    """Runs pg_annotate against the test's database."""
    return Command(server.get_dsn(db.info.dbname))
