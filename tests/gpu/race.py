"""Times tagging through SQL against peer.py on the same tables, and each stage alone."""

import os
import subprocess
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
from bench.comparison import Comparison, compute_cosines, time_call
from bench.feed import start_server, time_backfill, time_reading, time_update
from gpu.peer import BATCH_SIZE, Peer, parse_options
from gpu.samples import HAS_GPU, load_samples, make_large_jpeg, make_web_jpeg, repeat_samples
from support.paths import PREFIX
from support.queries import fetch_engine_status, fetch_value
from support.server import Server

# For each size of image: how to make one, the distinct images, and the rows.
TABLES = {
    "web": (make_web_jpeg, 384, 30_000) if HAS_GPU else (make_web_jpeg, 18, 8),
    "large": (make_large_jpeg, 16, 640) if HAS_GPU else (make_large_jpeg, 1, 2),
}
ROUNDS = 3 if HAS_GPU else 1


def print_stage_rates(db, backbone, table):
    with tempfile.TemporaryDirectory() as directory:
        files = []
        for key, image in db.execute(f"SELECT id, image FROM {table}_samples", binary=True):
            files.append(Path(directory, f"{key}.jpg"))
            files[-1].write_bytes(image)
        weights = PREFIX / "share/pg_annotate"
        subprocess.run([PREFIX / "bin/stage_rates", weights, backbone, *files], check=True)


def compare_on_table(server, db, peer, backbone, table):
    row_count = TABLES[table][2]
    size = fetch_value(db, f"SELECT avg(octet_length(image)) / 1000 FROM {table}")
    print(f"{backbone}, {row_count} JPEGs of {size:.0f} kB")
    print_stage_rates(db, backbone, table)
    candidates = {
        "reading alone": lambda: time_reading(db, table),
        "UPDATE": lambda: time_update(db, table, backbone),
        "backfill": lambda: time_backfill(db, table, backbone),
    }
    if peer:
        # Large images arrive in smaller batches, so that reading and decoding overlap sooner.
        rows_per_read = BATCH_SIZE if table == "web" else min(BATCH_SIZE, 32)
        candidates["PyTorch"] = lambda: time_call(
            lambda: peer.tag_table(server, table, row_count, rows_per_read)
        )
    if HAS_GPU:
        Comparison(candidates, 1)  # Both sides capture their graphs.
    comparison = Comparison(candidates, ROUNDS)
    for name in candidates:
        ratio = f"{comparison.get_speedup(name, 'PyTorch'):7.2f} x PyTorch" if peer else ""
        print(f"  {name:44}{row_count / comparison.get_seconds(name):9.0f} images/s{ratio}")


def print_latency(db):
    images = [row[0] for row in db.execute("SELECT image FROM web_samples", binary=True)]
    query = "SELECT annotate_image(%b, 'convnext-tiny')"
    times = [time_call(lambda image=image: db.execute(query, [image])) for image in images]
    print(f"one image, warm: median {median(times) * 1000:.2f} ms")


def read_features(db, backbones):
    count = 48 if HAS_GPU else 1
    query = "SELECT annotate.features(image, %s) FROM web_samples WHERE id < %s ORDER BY id"
    return {
        name: np.array([row[0] for row in db.execute(query, [name, count])]) for name in backbones
    }


def main():
    options = parse_options()
    backbones = {"convnext-tiny": ["web", "large"], "siglip-base": ["web"]}
    with Server() as server:
        start_server(server, pg_annotate__device=os.environ.get("TEST_DEVICE", "auto"))
        with server.connect() as db:
            for table, (make_jpeg, sample_count, row_count) in TABLES.items():
                load_samples(db, f"{table}_samples", make_jpeg, sample_count)
                repeat_samples(server, table, f"{table}_samples", row_count)
            for backbone, tables in backbones.items():
                train_query = "SELECT train_wrsvm('web_samples', model => %s, backbone => %s)"
                db.execute(train_query, [backbone, backbone])
                peer = None if options.no_peer else Peer(backbone, options.mode)
                for table in tables:
                    compare_on_table(server, db, peer, backbone, table)
            print_latency(db)
            features = read_features(db, backbones)
            print(
                "engine:",
                *(fetch_engine_status(db, name) for name in ("device", "precision", "sandbox")),
            )
        server.restart(pg_annotate__device="cpu", pg_annotate__precision="float32")
        with server.connect() as db:
            for backbone, expected in read_features(db, backbones).items():
                similarities = compute_cosines(features[backbone], expected)
                print(
                    f"{backbone}: cosine to 32-bit floats on the CPU:"
                    f" mean {similarities.mean():.5f}, worst {similarities.min():.5f}"
                )


if __name__ == "__main__":
    main()
