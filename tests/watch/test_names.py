"""Names of schemas, tables, columns, labels and models are always quoted correctly."""

import pytest
from psycopg.sql import SQL, Identifier, Literal
from support.queries import fetch_value

NAMES = ["a\"b'c;-- %s %1$I %% $1 $$ \\ é.ü,{x}\n@y", "select"]


def execute_formatted(db, statement, **names):
    db.execute(SQL(statement).format(**names))


@pytest.mark.parametrize("name", NAMES)
def test_training_and_watching(db, name):
    table = Identifier(name, name)
    key, image, labels, tags = (Identifier(name + suffix) for suffix in ("", "i", "l", "t"))
    execute_formatted(
        db,
        """CREATE SCHEMA {schema}; CREATE DOMAIN {type} AS text;
           CREATE TABLE {table} ({key} {type} PRIMARY KEY, {image} bytea, {labels} text[],
                                 {tags} labelvec);
           INSERT INTO {table} SELECT id || {name}, image, ARRAY[labels[1] || {name}] FROM colors;
           CREATE TABLE keyless AS SELECT {image}, {tags} FROM {table} LIMIT 1""",
        schema=Identifier(name),
        type=Identifier(name, name + "d"),
        table=table,
        key=key,
        image=image,
        labels=labels,
        tags=tags,
        name=Literal(name),
    )
    source = table.as_string(db)
    db.execute(
        """SELECT train_wrsvm(%(source)s, labels_column => %(name)s || 'l', model => %(name)s,
             backbone => 'resnet18',
             options => jsonb_build_object('group_column', %(name)s::text))""",
        {"source": source, "name": name},
    )
    db.execute("SELECT annotate.watch(%s, model => %s)", [source, name])
    db.execute("SELECT annotate.watch('keyless', model => %s, mode => 'sync')", [name])
    execute_formatted(
        db, "INSERT INTO {table} VALUES ({name}, '')", table=table, name=Literal(name)
    )
    assert fetch_value(db, "SELECT annotate.wait(%s, '20 s')", source)

    match_query = SQL("SELECT count(*) FROM {} WHERE {} @@ annotate.all_of({})")
    assert fetch_value(db, match_query.format(table, tags, labels)) == 9
    assert fetch_value(db, SQL("SELECT {}::text[] FROM keyless").format(tags)) == ["green" + name]
    assert fetch_value(db, "SELECT key FROM annotate.failures") == name
    assert fetch_value(db, "SELECT f1 FROM annotate.evaluate(%s, %s, 1)", source, name) == 1
    db.execute("SELECT annotate.unwatch(%s), annotate.unwatch('keyless')", [source])
    db.execute("SELECT annotate.drop_model(%s)", [name])


def test_columns_named_like_those_of_our_queries(db):
    db.execute(
        """CREATE TABLE c (n int, "image?" int, "tags?" int, key int, k1 int, t bytea, c labelvec,
                           PRIMARY KEY (n, "image?", "tags?", key, k1));
           INSERT INTO c SELECT 1, 1, 1, 1, n, CASE n WHEN 2001 THEN make_image('red', 1) END
           FROM generate_series(1, 2001) n;
           SELECT annotate.watch('c')"""
    )
    assert fetch_value(db, "SELECT annotate.wait('c', '20 s')")
    assert db.execute("SELECT k1, c::text[] FROM c WHERE c IS NOT NULL").fetchall() == [
        (2001, ["red"])
    ]
