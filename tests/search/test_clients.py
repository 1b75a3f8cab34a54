"""Input and output other than SQL text: binary forms, other encodings and soft errors."""

import struct

import psycopg
import pytest
from support.queries import fetch_value

COPY_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)


def receive_binary(db, type_name, data):
    """The text form of a value that arrives in binary."""
    with db.transaction(force_rollback=True):
        db.execute(f"CREATE TABLE received (item {type_name})")
        with db.cursor().copy("COPY received FROM STDIN (FORMAT binary)") as copy:
            copy.write(COPY_HEADER + struct.pack("!hi", 1, len(data)) + data + b"\xff\xff")
        return fetch_value(db, "SELECT item::text FROM received")


def encode_binary_vector(*entries, version=1, count=None):
    header = struct.pack("!bI", version, len(entries) if count is None else count)
    return header + b"".join(struct.pack(f"!i{len(x)}sf", len(x), x, s) for x, s in entries)


@pytest.mark.parametrize(
    ("type_name", "text", "binary"),
    [
        (
            "labelvec",
            '{"Été": 1, "a": 0.5}',
            encode_binary_vector(("Été".encode(), 1), (b"a", 0.5)),
        ),
        ("labelvec", "{}", encode_binary_vector()),
        ("labelquery", 'Été & !"a b":0.5', '\1Été & !"a b":0.5'.encode()),
    ],
    ids=["vector", "empty", "query"],
)
def test_binary_forms(db, type_name, text, binary):
    assert fetch_value(db, f"SELECT {type_name}_send(%s)", text) == binary
    assert receive_binary(db, type_name, binary) == text


def test_invalid_binary_forms_are_rejected(db):
    for type_name, binary, sqlstate in [
        ("labelvec", encode_binary_vector(version=2), "22P03"),
        ("labelvec", encode_binary_vector(count=2**32 - 1), "54000"),
        ("labelvec", encode_binary_vector((b"a", 1), count=2), "08P01"),
        ("labelvec", encode_binary_vector(count=1) + struct.pack("!i", -1), "08P01"),
        ("labelvec", encode_binary_vector((b"a", float("nan"))), "22003"),
        ("labelvec", encode_binary_vector((b"a", 1), (b"A", 1)), "22023"),
        ("labelvec", encode_binary_vector((b"a\0b", 1)), "22021"),
        ("labelvec", encode_binary_vector((b"\xff", 1)), "22021"),
        ("labelvec", encode_binary_vector() + b"x", "22P03"),
        ("labelquery", b"\2a", "22P03"),
        ("labelquery", b"\1a &", "42601"),
    ]:
        with pytest.raises(psycopg.Error) as raised:
            receive_binary(db, type_name, binary)
        assert raised.value.sqlstate == sqlstate, binary


def test_database_that_is_not_utf8_with_the_extension_off_the_search_path(server):
    with server.connect() as admin:
        admin.execute("CREATE DATABASE labels_latin1 ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    with server.connect("labels_latin1") as db:
        # The shared server's log must stay UTF-8.
        db.execute("SET client_encoding = UTF8; SET log_min_messages = fatal")
        db.execute("CREATE SCHEMA tagging; CREATE EXTENSION pg_annotate SCHEMA tagging")
        # The key of µ is a Greek letter, which LATIN1 lacks.
        tags = '{"CAFÉ": 0.9, "µ": 0.5}'
        db.execute(
            f"CREATE TABLE t AS SELECT '{tags}'::tagging.labelvec FROM generate_series(1, 9)"
        )
        db.execute("CREATE INDEX ON t USING gin (labelvec); ANALYZE t; SET enable_seqscan = off")
        matching = "FROM t WHERE labelvec OPERATOR(tagging.@@) 'café & µ'"
        assert fetch_value(db, f"SELECT labelvec::text {matching}") == tags
        assert fetch_value(db, f"SELECT labelvec::text[] {matching}") == ["CAFÉ", "µ"]
        assert fetch_value(db, f"SELECT annotate.facets(labelvec) {matching}") == {
            "CAFÉ": 9,
            "µ": 9,
        }
        assert (
            fetch_value(db, "SELECT annotate.websearch('«été indien» -µ')::text")
            == '"été indien" & !µ'
        )
        with pytest.raises(psycopg.errors.SyntaxError, match="position 5"):
            db.execute("SELECT 'été été'::tagging.labelquery")


def test_soft_input_errors(db):
    if db.info.server_version < 160000:
        pytest.skip("PostgreSQL 15 has no soft errors")
    error_code_query = "SELECT sql_error_code FROM pg_input_error_info(%s, %s)"
    assert fetch_value(db, error_code_query, '{"a": 1}', "labelvec") is None
    assert fetch_value(db, error_code_query, '{"a": x}', "labelvec") == "22P02"
    assert fetch_value(db, error_code_query, '{"a": 2}', "labelvec") == "22003"
    assert fetch_value(db, error_code_query, "a &", "labelquery") == "42601"
