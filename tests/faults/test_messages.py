"""Training's notices, and databases with another encoding or schema."""

from support.fixtures import add_fixtures
from support.queries import fetch_value


def test_training_reports_skipped_images_and_omitted_labels(db):
    add_fixtures(db)
    db.execute("INSERT INTO colors VALUES (41, '', '{red}'), (42, 'text', '{red}')")
    db.execute("UPDATE colors SET labels = labels || ('only ' || id) WHERE id < 3")
    notices = []
    db.add_notice_handler(
        lambda n: notices.append((n.severity, n.message_primary, n.message_detail))
    )
    assert fetch_value(db, "SELECT (train('colors', 'default')).skipped") == 2
    images, labels, default = notices
    assert images[:2] == ("WARNING", "skipped 2 unreadable images in public.colors")
    assert [line.split(":")[0] for line in images[2].splitlines()] == ["id = 41", "id = 42"]
    assert labels == (
        "WARNING",
        "left out 2 labels with fewer than 2 examples",
        '"only 1", "only 2"',
    )
    assert default[:2] == ("NOTICE", 'model "default" now serves every role in this database')


def test_latin1_and_a_schema_of_the_users_choice(server, db):
    db.execute("CREATE DATABASE latin ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    with server.connect("latin") as latin:
        latin.execute('CREATE SCHEMA "Ext Schema"; SET search_path = public, "Ext Schema"')
        latin.execute('CREATE EXTENSION pg_annotate SCHEMA "Ext Schema"')
        add_fixtures(latin)
        latin.execute(
            """CREATE VIEW "Färben" AS SELECT image AS "Bäld", labels[1] || 'é' FROM colors"""
        )
        latin.execute("""SELECT train('"Färben"', 'modèle')""")
        assert fetch_value(latin, "SELECT predict_label('modèle')") == "redé"
