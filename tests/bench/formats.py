"""Images per second in other formats than JPEG, by one plain UPDATE, against the Python sidecar.

The sidecar reads HEIC through pillow-heif. Cosines are to its reference, which decodes in full and
ignores color profiles.
"""

import io
from functools import partial

import numpy as np
import pillow_heif
from comparison import Comparison, compute_cosines, create_extractor, has_peers, time_sidecar
from PIL import Image
from support.paths import CAMERA_PATHS, SHARED_DIRECTORY
from support.queries import fetch_value
from support.server import Server
from tagging import load_untagged, time_update, train_260_labels

PEERS = ("openvino-bf16", "openvino-int8")
ENCODINGS = {
    "PNG": {"format": "PNG"},
    "WebP": {"format": "WEBP"},
    "HEIC": {"format": "HEIF", "enc_params": {"preset": "fast"}},
    "TIFF, LZW": {"format": "TIFF", "compression": "tiff_lzw"},
}


def encode_image(pixels, options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, **options)
    return file.getvalue()


def generate_workloads():
    """Each table's name, files and number of rows."""
    photos = [np.array(Image.open(path).resize((1024, 768))) for path in CAMERA_PATHS]
    for name, options in ENCODINGS.items():
        yield f"{name}, 1024 x 768", [encode_image(photo, options) for photo in photos], 60
    # The sidecar decodes only this file's small thumbnail, as its cosine shows.
    yield (
        "HEIC, 12 megapixels",
        [(SHARED_DIRECTORY / "data/formats/phone/IMG_2682.heic").read_bytes()],
        16,
    )


def load_distinct_rows(db, files, row_count):
    """Appends zeros, which decoders ignore, so that no row reuses the previous row's result."""
    db.execute("DROP TABLE IF EXISTS images")
    load_untagged(db, "images", [])
    for key in range(row_count):
        db.execute(
            "INSERT INTO images VALUES (%s, %b)", [key, files[key % len(files)] + bytes(key)]
        )


def main():
    pillow_heif.register_heif_opener()
    peers = {name: create_extractor(name) for name in PEERS}
    reference = create_extractor("torch")
    with Server() as server, server.start().connect() as db:
        train_260_labels(db)
        for name, files, row_count in generate_workloads():
            load_distinct_rows(db, files, row_count)
            comparison = Comparison(
                {peer: partial(time_sidecar, server, "images", peers[peer]) for peer in PEERS}
                | {"UPDATE": partial(time_update, server, "images")}
            )
            fastest = min(PEERS, key=comparison.get_seconds)
            features = np.array([fetch_value(db, "SELECT annotate.features(%b)", f) for f in files])
            expected = reference(files)
            print(f"{name}: {comparison.get_speedup('UPDATE', fastest):.2f} x the fastest sidecar")
            for candidate, actual in (("UPDATE", features), (fastest, peers[fastest](files))):
                rate, cosine = (
                    row_count / comparison.get_seconds(candidate),
                    compute_cosines(actual, expected).mean(),
                )
                print(f"    {candidate:14} {rate:6.1f} images/s, cosine {cosine:.4f}", flush=True)


if __name__ == "__main__" and has_peers("formats"):
    main()
