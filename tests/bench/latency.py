"""Single-image latency when idle and under load, cold-start latency, and memory use."""

import itertools
import re
import threading
import time
from functools import partial
from pathlib import Path
from statistics import median, quantiles

import numpy as np
from comparison import (
    NETWORK,
    Comparison,
    create_extractor,
    format_target,
    has_peers,
    import_sidecar,
    time_call,
)
from support.datasets import load_table, read_split
from support.queries import fetch_value
from support.server import Server
from tagging import TAGS_EXPRESSION, load_untagged, train_260_labels

TAG_QUERY = "SELECT annotate_image(%b, top_k => 5)"


def create_latency_peer():
    """The sidecar's network and decoding, with every core on one image and no database."""
    create_extractor("openvino-bf16")  # Converts the network.
    import openvino

    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "bf16"}
    path = import_sidecar().CACHE / f"{NETWORK}-float.xml"
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    head = np.random.default_rng(0).standard_normal((768, 260), np.float32)
    return lambda image: np.argsort(-request.infer([import_sidecar().decode(image)])[0][0] @ head)[
        :5
    ]


def measure_idle_latency(db, images):
    def measure_median(tag):
        return median(time_call(partial(tag, image)) for image in images)

    comparison = Comparison(
        {
            "ours": partial(measure_median, partial(fetch_value, db, TAG_QUERY)),
            "peer": partial(measure_median, create_latency_peer()),
        }
    )
    ratio = comparison.get_speedup("ours", "peer")
    print(
        f"one image: {comparison.get_seconds('ours') * 1e3:.1f} ms, OpenVINO bf16"
        f" {comparison.get_seconds('peer') * 1e3:.1f} ms: {ratio:.2f} x"
        f"  {format_target(ratio, 1.5)}"
    )


def measure_latency_under_load(server, db, images, name, statement):
    """Makes about twenty calls per second while `statement` runs."""
    times = []
    with server.connect() as other:
        load = threading.Thread(target=other.execute, args=[statement])
        load.start()
        for image in itertools.takewhile(lambda _: load.is_alive(), itertools.cycle(images)):
            times.append(1e3 * time_call(partial(fetch_value, db, TAG_QUERY, image)))
            time.sleep(0.04)
    p99 = quantiles(times, n=100, method="inclusive")[-1]
    print(
        f"{len(times)} calls during {name}: median {median(times):.0f} ms,"
        f" 99th percentile {p99:.0f} ms  {format_target(p99, upper_bound=100)}"
    )


def measure_first_call(server, image, model):
    def time_after_restart():
        with server.restart().connect() as db:
            return time_call(
                partial(fetch_value, db, "SELECT annotate_image(%b, %s)", image, model)
            )

    elapsed = Comparison({model: time_after_restart}).get_seconds(model)
    print(
        f"first call after a start, {model}: {elapsed:.2f} s"
        f"  {format_target(elapsed, upper_bound=1.5)}"
    )


def read_megabytes(pid, field):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1024


def measure_memory(server):
    """Measures an engine and a connection that have tagged a table with both models."""
    with server.restart().connect() as db, server.connect() as idle:
        idle.execute("SELECT 1")
        for tags in (TAGS_EXPRESSION, "annotate_image(image, 'imagenet')"):
            db.execute(f"SELECT {tags} FROM web WHERE id < 500")
        extra_megabytes = read_megabytes(db.info.backend_pid, "RssAnon")
        extra_megabytes -= read_megabytes(idle.info.backend_pid, "RssAnon")
        peak = read_megabytes(fetch_value(db, "SELECT pid FROM annotate.engine"), "VmHWM")
    print(f"engine's peak resident memory: {peak:.0f} MB  {format_target(peak, upper_bound=700)}")
    print(
        f"private memory beyond an idle connection's: {extra_megabytes:.1f} MB"
        f"  {format_target(extra_megabytes, upper_bound=10)}"
    )


def main():
    paths = [path for path, _ in read_split("flickr", "test")]
    images = [path.read_bytes() for path in paths[::5]]
    with Server() as server:
        with server.start().connect() as db:
            train_260_labels(db)
            load_untagged(db, "web", paths * 3)
            load_table(db, "corel", read_split("corel5k", "train"))
            measure_idle_latency(db, images)
            backfill = "SELECT annotate.watch('web'); COMMIT; SELECT annotate.wait('web')"
            measure_latency_under_load(server, db, images, "a backfill", backfill)
            measure_latency_under_load(
                server, db, images, "training", "SELECT train_wrsvm('corel', model => 'c')"
            )
        for model in ("default", "imagenet"):
            measure_first_call(server, images[0], model)
        measure_memory(server)


if __name__ == "__main__" and has_peers("latency"):
    main()
