"""Timing for the benchmarks: candidates alternate, and a speedup is the median over rounds."""

import importlib
import sys
import time
from statistics import median

import numpy as np
from support.paths import SHARED_DIRECTORY

ROUND_COUNT = 5
NETWORK = "convnext_tiny.fb_in22k"


def time_call(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


class Comparison:
    """`candidates` maps a name to a function that returns its elapsed seconds."""

    def __init__(self, candidates, round_count=ROUND_COUNT):
        self.rounds = [
            {name: run() for name, run in candidates.items()} for _ in range(round_count)
        ]

    def get_seconds(self, name):
        return median(times[name] for times in self.rounds)

    def get_speedup(self, name, peer):
        """The speedup of `name` over `peer`."""
        return median(times[peer] / times[name] for times in self.rounds)


def format_target(measured, lower_bound=None, upper_bound=None):
    is_met = measured >= lower_bound if upper_bound is None else measured < upper_bound
    target = lower_bound if upper_bound is None else f"under {upper_bound}"
    return f"target {target}  {'met' if is_met else 'MISSED'}"


def compute_cosines(actual, reference):
    norms = np.linalg.norm(actual, axis=1) * np.linalg.norm(reference, axis=1)
    return (actual * reference).sum(axis=1) / norms


def has_peers(benchmark):
    is_available = (SHARED_DIRECTORY / "peers/sidecar.py").exists()
    if not is_available:
        print(f"{benchmark}: skipped, since the peer and the data are not in {SHARED_DIRECTORY}")
    return is_available


def import_sidecar():
    sys.path.insert(0, str(SHARED_DIRECTORY / "peers"))
    return importlib.import_module("sidecar")


def create_extractor(runtime, network=NETWORK):
    """Returns a warmed-up feature extractor, configured as the sidecar's command does."""
    photos = [
        path.read_bytes() for path in sorted(SHARED_DIRECTORY.glob("data/flickr/images/*"))[::10]
    ]
    if runtime == "torch":
        extract = import_sidecar().torch_extractor(network)
    else:
        extract = import_sidecar().openvino_extractor(network, runtime.split("-")[1], photos)
    extract(photos[:16])
    return extract


def time_sidecar(server, table, extract):
    """Times the same steps as the sidecar's command."""
    with server.connect() as db:
        db.autocommit = False
        return time_call(
            lambda: import_sidecar().tag_table(db, import_sidecar().sql.Identifier(table), extract)
        )
