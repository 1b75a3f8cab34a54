"""Two sessions that add rows to one model."""

from processes import start_query
from psycopg import errors
from support.polling import wait_until
from support.queries import fetch_value

TRAIN_QUERY = "SELECT images FROM annotate.train('colors', 'mean_vector', model => 'grown', {})"
EXTEND_QUERY = TRAIN_QUERY.format("""options => '{"extend": true}'""")


def test_concurrent_extension_fails_instead_of_losing_rows(shared_server, db):
    fetch_value(
        db, TRAIN_QUERY.format("""backbone => 'resnet18', options => '{"sparse_coding": false}'""")
    )
    with db.transaction():
        assert fetch_value(db, EXTEND_QUERY) == 18
        pid, second = start_query(shared_server, EXTEND_QUERY)
        wait_until(lambda: fetch_value(db, "SELECT pg_blocking_pids(%s)", pid))
    assert isinstance(second.exception(60), errors.SerializationFailure)
    assert fetch_value(db, EXTEND_QUERY) == 27
