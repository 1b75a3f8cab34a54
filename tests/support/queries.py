"""Small queries on a psycopg connection."""

import psycopg


def fetch_value(db, query, *parameters):
    """Returns the first column of the first row."""
    return db.execute(query, parameters or None).fetchone()[0]


def fetch_method_names(db):
    """Returns the training methods that the error for an unknown method lists."""
    try:
        db.execute("SELECT annotate.train('pg_class', '', model => 'none')")
    except psycopg.errors.InvalidParameterValue as error:
        return error.diag.message_hint.split(": ")[1].rstrip(".").split(", ")
    raise AssertionError("an unknown method was accepted")


def fetch_engine_status(db, column):
    return fetch_value(db, f"SELECT {column} FROM annotate.engine")


def collect_notices(db):
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    return notices
