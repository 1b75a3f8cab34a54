"""Files written by third-party programs and cameras."""

import re

import numpy as np
import pytest
from decoders import compute_mean_error, decode_files, decode_with_pillow
from support.paths import CAMERA_PATHS, SHARED_DIRECTORY
from support.queries import fetch_value
from synthetic_images import run_converter

SAMPLE_DIRECTORY = SHARED_DIRECTORY / "data/formats"
PATHS = [p for p in sorted(SAMPLE_DIRECTORY.glob("*/*.*")) if "README" not in p.name]
pytestmark = pytest.mark.skipif(not PATHS, reason=f"needs the sample files in {SAMPLE_DIRECTORY}")


def decode_with_reference(path):
    """Pillow needs plug-ins for these formats, so FFmpeg converts them to PNG."""
    data = path.read_bytes()
    if path.suffix in (".avif", ".jxl"):
        data = run_converter(data, "in", "out.png", "ffmpeg -i in -compression_level 0 out.png")
    return decode_with_pillow(data)


def test_pixels_match_pillow():
    results = decode_files({path: path.read_bytes() for path in PATHS + CAMERA_PATHS})
    assert {path.name: o.error for path, o in results.items() if o.error} == {}
    mean_errors = {
        path.name: compute_mean_error(result, decode_with_reference(path))
        for path, result in results.items()
        if path.suffix != ".heic"  # The formats benchmark compares it with pillow-heif.
    }
    assert {name: levels for name, levels in mean_errors.items() if levels > 0.7} == {}


# Lossy copies differ by their artifacts, and the orientation set draws a number on each image.
MIN_COSINES = [
    (r"video-001(-16bit|-strip-64|-tile-64x64|-uncompressed)?\.(png|bmp|tiff)", 0.999),
    (r"blue-purple-pink\.(png|lossless|lzw)", 0.999),
    (r"colormap\.", 0.999),
    (r"tux\.", 0.999),
    (r"blue-purple-pink-large\.", 0.95),
    (r"yellow_rose\.", 0.95),
    (r"Landscape_", 0.9),
    (r"Portrait_", 0.9),
]


def test_files_of_one_image_get_nearly_the_same_features(db):
    for pattern, min_cosine in MIN_COSINES:
        files = [path.read_bytes() for path in PATHS if re.match(pattern, path.name)]
        features = np.array(
            [fetch_value(db, "SELECT annotate.features(%b)", file) for file in files]
        )
        features /= np.linalg.norm(features, axis=1, keepdims=True)
        assert len(files) > 1 and (features @ features.T).min() > min_cosine, pattern


def test_every_file_is_tagged_without_log_output(db, server):
    fetch_value(db, "SELECT annotate.features(%s, 'resnet18')", PATHS[0].read_bytes())
    log = server.read_log()
    query = "SELECT count(annotate.features(image, 'resnet18')) FROM unnest(%b::bytea[]) image"
    assert fetch_value(db, query, [path.read_bytes() for path in PATHS]) == len(PATHS)
    assert [line for line in server.read_log()[len(log) :].splitlines() if "LOG:" not in line] == []
