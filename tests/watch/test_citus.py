"""A Citus coordinator with two workers. Citus must be installed in the PostgreSQL under test."""

import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from psycopg import errors
from support.fixtures import add_fixtures
from support.paths import PG_BIN
from support.polling import wait_until
from support.queries import fetch_value
from support.server import Server
from support.watches import count_watch_rows, create_watch, fetch_tags, insert_images, wait_for_tags

COLORS = ["red", "green", "blue"] * 4


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def nodes():
    library_directory = subprocess.check_output(
        [PG_BIN / "pg_config", "--pkglibdir"], text=True
    ).strip()
    if not Path(library_directory, "citus.so").exists():
        pytest.skip(f"Citus is not installed in {library_directory}")
    with ExitStack() as stack:
        connections = []
        for _ in range(3):
            server = stack.enter_context(Server(port=find_free_port())).start()
            server.restart(
                shared_preload_libraries="citus",
                listen_addresses="'127.0.0.1'",
                wal_level="logical",
                fsync="off",
            )
            db = stack.enter_context(server.connect())
            db.execute("DROP EXTENSION pg_annotate; CREATE EXTENSION citus")
            connections.append((server.port, db))
        (port, coordinator), *workers = connections
        coordinator.execute("SELECT citus_set_coordinator_host('127.0.0.1', %s)", [port])
        for port, _ in workers:
            coordinator.execute("SELECT citus_add_node('127.0.0.1', %s)", [port])
        coordinator.execute("CREATE EXTENSION pg_annotate")
        yield [db for _, db in connections]


def test_distributed_table(nodes, models):
    db, *workers = nodes
    add_fixtures(db)
    db.execute("CREATE TABLE photos (id int PRIMARY KEY, image bytea, note text, tags labelvec)")
    db.execute("SELECT create_distributed_table('photos', 'id', shard_count => 4)")
    insert_images(db, *COLORS)
    for key, color in enumerate(COLORS, 1):
        db.execute("UPDATE photos SET note = %s WHERE id = %s", [color, key])
    train_query = "SELECT images FROM train_wrsvm('photos', NULL, 'note', backbone => 'resnet18')"
    assert fetch_value(db, train_query) == 12

    annotate_query = "SELECT (annotate_image(image)::text[])[1] FROM photos ORDER BY id"
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="no models"):
        db.execute(annotate_query)
    db.execute("SELECT annotate.distribute_models()")
    assert [row[0] for row in db.execute(annotate_query)] == COLORS
    assert sum(fetch_value(node, "SELECT images FROM annotate.engine") for node in workers) == 12

    with pytest.raises(errors.FeatureNotSupported):
        db.execute("UPDATE photos SET tags = annotate_image(image)")
    create_watch(db, follow=True)
    db.execute("INSERT INTO photos VALUES (13, 'text')")
    assert wait_for_tags(db) == [*COLORS, None]
    assert db.execute("SELECT source::text, key FROM annotate.failures").fetchall() == [
        ("photos", "13")
    ]
    assert db.execute("SELECT done, waiting, failed FROM annotate.progress").fetchall() == [
        (13, 0, 1)
    ]
    assert fetch_value(db, "SELECT annotate.retry('photos')") == 1
    wait_for_tags(db)
    assert fetch_value(db, "SELECT attempts FROM annotate.failures") == 2
    db.execute("DELETE FROM photos WHERE id = 13")

    db.execute("CREATE INDEX ON photos USING gist (tags)")
    search_query = "SELECT id FROM photos WHERE tags @@ 'blue' ORDER BY tags <=> 'blue' LIMIT 9"
    assert sorted(row[0] for row in db.execute(search_query)) == [3, 6, 9, 12]
    assert (
        "@@"
        in fetch_value(db, f"EXPLAIN (VERBOSE, FORMAT YAML) {search_query}").split("Task Count")[1]
    )

    db.execute("SELECT annotate.import_model(%b)", [models[1]])
    assert wait_for_tags(db) == [f"{color}!" for color in COLORS]
    assert fetch_value(db, "SELECT max(version) FROM annotate.models") == 2

    db.execute(
        """SELECT citus_move_shard_placement(
             shardid, p.nodename, p.nodeport, n.nodename, n.nodeport)
           FROM pg_dist_shard_placement p, pg_dist_node n
           WHERE shardid = get_shard_id_for_distribution_column('photos', 1)
             AND n.groupid > 0 AND n.nodeport <> p.nodeport"""
    )
    db.execute("UPDATE photos SET image = (SELECT make_image('blue', 1)) WHERE id = 1")
    wait_until(lambda: fetch_tags(db)[0] == "blue!")

    db.execute("SELECT annotate.unwatch('photos')")
    db.execute("CALL citus_cleanup_orphaned_resources()")
    wait_until(lambda: sum(map(count_watch_rows, nodes)) == 0)
