"""Images per second through each interface, against the Python sidecar on the same table."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from chart import draw_chart
from comparison import (
    Comparison,
    compute_cosines,
    create_extractor,
    format_target,
    has_peers,
    time_call,
    time_sidecar,
)
from PIL import Image
from support.datasets import load_table, read_split
from support.paths import CAMERA_PATHS, ROOT
from support.queries import fetch_value
from support.server import Server

TARGETS = {"openvino-bf16": 2, "openvino-int8": 1.5, "torch": 8}
TAGS_EXPRESSION = "annotate_image(image, top_k => 5)"
CLIENT_COUNT = 32


def train_260_labels(db):
    """Trains on few rows, since tagging time depends on the label count and not on accuracy."""
    paths = [path for path, _ in read_split("corel5k", "train")[:52]]
    labels = [[f"label {n}" for n in range(i % 13, 260, 13)] for i in range(len(paths))]
    load_table(db, "examples", zip(paths, labels, strict=True))
    assert fetch_value(db, "SELECT labels FROM train_wrsvm('examples')") == 260


def load_untagged(db, table, paths):
    load_table(db, table, [(path, []) for path in paths])
    db.execute(f"ALTER TABLE {table} ADD tags labelvec")


def time_first_statement(server, statement):
    with server.connect() as db:
        return time_call(lambda: db.execute(statement))


def time_update(server, table, tags=TAGS_EXPRESSION):
    return time_first_statement(server, f"UPDATE {table} SET tags = {tags}")


def time_backfill(db, table):
    db.execute(f"UPDATE {table} SET tags = NULL")
    elapsed = time_call(
        lambda: (
            db.execute("SELECT annotate.watch(%s, options => %s)", [table, '{"top_k": 5}']),
            db.execute("SELECT annotate.wait(%s)", [table]),
        )
    )
    db.execute("SELECT annotate.unwatch(%s)", [table])
    assert fetch_value(db, f"SELECT count(*) FROM {table} WHERE tags IS NULL") == 0
    return elapsed


def time_insert_select(server, db, target, tags):
    db.execute(f"TRUNCATE {target}")
    return time_first_statement(server, f"INSERT INTO {target} SELECT id, image, {tags} FROM web")


def time_concurrent_clients(server, row_count):
    """Each client tags one row per query."""
    connections = [server.connect() for _ in range(CLIENT_COUNT)]

    def run_client(client):
        for key in range(client, row_count, CLIENT_COUNT):
            fetch_value(
                connections[client], f"SELECT {TAGS_EXPRESSION} FROM web WHERE id = %s", key
            )

    with ThreadPoolExecutor(CLIENT_COUNT) as pool:
        elapsed = time_call(lambda: list(pool.map(run_client, range(CLIENT_COUNT))))
    for connection in connections:
        connection.close()
    return elapsed


def measure_web_photos(server, db, peers):
    paths = [path for path, _ in read_split("flickr", "test")]
    load_untagged(db, "web", paths)
    for table in ("copies", "watched"):
        db.execute(f"CREATE TABLE {table} (id bigint PRIMARY KEY, image bytea, tags labelvec)")
    db.execute("""SELECT annotate.watch('watched', mode => 'sync', options => '{"top_k": 5}')""")
    interfaces = {
        "UPDATE": partial(time_update, server, "web"),
        "SELECT": partial(time_first_statement, server, f"SELECT {TAGS_EXPRESSION} FROM web"),
        "INSERT ... SELECT": partial(time_insert_select, server, db, "copies", TAGS_EXPRESSION),
        "backfill": partial(time_backfill, db, "web"),
        "sync trigger": partial(time_insert_select, server, db, "watched", "NULL"),
        f"{CLIENT_COUNT} clients": partial(time_concurrent_clients, server, len(paths)),
        "built-in model": partial(
            time_update, server, "web", "annotate_image(image, 'imagenet', 5)"
        ),
        "annotate.features": partial(
            time_first_statement, server, "SELECT annotate.features(image) FROM web"
        ),
    }
    baselines = {name: partial(time_sidecar, server, "web", peers[name]) for name in peers}
    comparison = Comparison(baselines | interfaces)
    print(f"{len(paths)} web-sized JPEGs")
    for name in baselines:
        print(f"  {name:20} {len(paths) / comparison.get_seconds(name):6.1f} images/s")
    for name in interfaces:
        fraction = 1 if name == "UPDATE" else 0.8
        print(f"  {name:20} {len(paths) / comparison.get_seconds(name):6.1f} images/s")
        for peer, target in TARGETS.items():
            ratio = comparison.get_speedup(name, peer)
            print(
                f"    {ratio:5.2f} x {peer:14} {format_target(ratio, round(fraction * target, 1))}"
            )
    return {name: len(paths) / comparison.get_seconds(name) for name in ["UPDATE", *baselines]}


def measure_camera_photos(server, db, peers, kind):
    def is_progressive(path):
        return "progressive" in Image.open(path).info

    paths = [path for path in CAMERA_PATHS if is_progressive(path) == (kind == "progressive")]
    row_count = 60
    load_untagged(db, kind, (paths * row_count)[:row_count])
    tuned = [name for name in peers if name != "torch"]
    comparison = Comparison(
        {name: partial(time_sidecar, server, kind, peers[name]) for name in tuned}
        | {"UPDATE": partial(time_update, server, kind)}
    )
    fastest = min(tuned, key=comparison.get_seconds)
    ratio = comparison.get_speedup("UPDATE", fastest)
    images = [path.read_bytes() for path in paths]
    features = np.array(
        [fetch_value(db, "SELECT annotate.features(%b)", image) for image in images]
    )
    min_cosine = compute_cosines(features, peers["torch"](images)).min()
    print(
        f"{row_count} {kind} camera JPEGs:"
        f" {row_count / comparison.get_seconds('UPDATE'):.1f} images/s,"
        f" {fastest} {row_count / comparison.get_seconds(fastest):.1f}\n"
        f"    {ratio:5.2f} x {format_target(ratio, 1.5)}\n"
        f"    lowest cosine {min_cosine:.4f}  {format_target(min_cosine, 0.99)}"
    )


def main():
    peers = {name: create_extractor(name) for name in TARGETS}
    with Server() as server, server.start().connect() as db:
        train_260_labels(db)
        device = db.execute("SELECT device, threads, precision FROM annotate.engine").fetchone()
        print("tagging on {} with {} threads, in {}".format(*device))
        fetch_value(db, "SELECT annotate_image(image, 'imagenet') FROM examples LIMIT 1")
        draw_chart(measure_web_photos(server, db, peers), ROOT / "docs/images/throughput.svg")
        for kind in ("baseline", "progressive"):
            measure_camera_photos(server, db, peers, kind)


if __name__ == "__main__" and has_peers("tagging"):
    main()
