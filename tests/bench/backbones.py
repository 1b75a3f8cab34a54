"""Each backbone's cosine to its publisher's model, and its speed against OpenVINO in bfloat16."""

import os
import subprocess
from functools import partial

import numpy as np
from comparison import (
    Comparison,
    compute_cosines,
    format_target,
    has_peers,
    import_sidecar,
    time_call,
    time_sidecar,
)
from support.datasets import load_table, read_split
from support.paths import ROOT
from support.queries import fetch_value
from support.reference_models import WEIGHTS_DIRECTORY, ReferenceModel, save_random_alexnet
from support.server import Server

SPEED_TARGETS = {
    "convnext-tiny": 1,
    "resnet18": 1,
    "resnet50": 1,
    "alexnet": 1,
    "dinov2-small": 1.5,
    "siglip-base": 1.5,
}
TIMED_IMAGE_COUNT = int(os.environ.get("IMAGES", 80))
COMPARED_IMAGE_COUNT = 20


def install_weights(directory, backbones):
    directory.mkdir()
    for backbone in backbones:
        file = directory / f"{backbone}.safetensors"
        if backbone == "alexnet":
            save_random_alexnet(file)
        else:
            subprocess.run([ROOT / "scripts/backbone.sh", backbone], check=True)
            file.symlink_to(WEIGHTS_DIRECTORY / file.name)


def measure_backbone(server, db, directory, backbone, images):
    model = ReferenceModel(backbone, directory)
    import_sidecar().Network = lambda _: model
    query = "SELECT annotate.features(%b, %s)"
    actual = np.array([fetch_value(db, query, image, backbone) for image in images])
    similarities = compute_cosines(
        actual, np.array([model.extract_features(image) for image in images])
    )

    peer = import_sidecar().openvino_extractor(backbone, "bf16", images)
    peer(images[:4])
    statement = "SELECT count(annotate.features(image, %s)) FROM web"
    comparison = Comparison(
        {
            "peer": partial(time_sidecar, server, "web", peer),
            "ours": partial(time_call, partial(db.execute, statement, [backbone])),
        }
    )
    ratio = comparison.get_speedup("ours", "peer")
    print(
        f"{backbone}: {TIMED_IMAGE_COUNT / comparison.get_seconds('ours'):.1f} images/s,"
        f" openvino-bf16 {TIMED_IMAGE_COUNT / comparison.get_seconds('peer'):.1f}\n"
        f"    {ratio:5.2f} x {format_target(ratio, SPEED_TARGETS[backbone])}\n"
        f"    cosine {similarities.mean():.4f}, lowest {similarities.min():.4f}"
        f"  {format_target(similarities.min(), 0.995)}",
        flush=True,
    )


def main():
    backbones = os.environ.get("BACKBONES", "").split() or SPEED_TARGETS
    rows = read_split("flickr", "test")
    rows = rows[:: len(rows) // TIMED_IMAGE_COUNT][:TIMED_IMAGE_COUNT]
    images = [path.read_bytes() for path, _ in rows[:: TIMED_IMAGE_COUNT // COMPARED_IMAGE_COUNT]]
    with Server() as server:
        directory = server.directory / "weights"
        install_weights(directory, backbones)
        with (
            server.start().restart(pg_annotate__weights_directory=f"'{directory}'").connect() as db
        ):
            load_table(db, "web", rows)
            for backbone in backbones:
                measure_backbone(server, db, directory, backbone, images)


if __name__ == "__main__" and has_peers("backbones"):
    main()
