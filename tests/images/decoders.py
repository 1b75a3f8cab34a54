"""Runs pg_annotate's decoders and Pillow's, for comparison."""

import io
import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps
from support.paths import ROOT

SIDE = 224
BUILD_VARIANT = os.environ["STATE"].rpartition("-")[2]
PROGRAM = ROOT / "build" / BUILD_VARIANT / "tests/images/decode_files"
HEADER_MEMORY = 8 << 20


@dataclass
class DecodeResult:
    pixels: np.ndarray
    peak: int
    cpu_seconds: float
    estimate: int = HEADER_MEMORY  # The default applies if the header was rejected.
    error: str = ""
    sqlstate: str = ""


def decode_files(files, malloc_fill=0):
    """Returns a DecodeResult for each entry of `files`. `malloc_fill` sets MALLOC_PERTURB_.

    Whatever the file, nothing may be printed, and the memory must stay within its estimate.
    """
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"{n} {Path(str(name)).name}") for n, name in enumerate(files)]
        for path, data in zip(paths, files.values(), strict=True):
            path.write_bytes(data)
        environment = {"OMP_NUM_THREADS": "1", "MALLOC_PERTURB_": str(malloc_fill)}
        process = subprocess.run(
            [PROGRAM, *paths], capture_output=True, env=environment, check=True
        )
    assert not process.stderr, process.stderr.decode(errors="replace")
    output = io.BytesIO(process.stdout)
    results = {}
    for name in files:
        report = json.loads(output.readline())
        pixels = np.frombuffer(output.read(3 * SIDE * SIDE), np.uint8).reshape(SIDE, SIDE, 3)
        results[name] = DecodeResult(pixels, **report)
    assert output.read() == b""
    over_estimate = {
        name: (o.peak, o.estimate) for name, o in results.items() if o.peak > o.estimate
    }
    assert not over_estimate, over_estimate
    assert {o.sqlstate for o in results.values()} <= {"", "22000"}
    return results


def flatten_and_resize(image):
    """Composites `image` over white, and resizes it to the backbone's input size."""
    layer = image.copy().convert("RGBA")  # Converting alters the original's palette.
    flattened = Image.alpha_composite(Image.new("RGBA", image.size, "white"), layer)
    return flattened.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC)


def decode_with_pillow(data):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I;16"):  # Pillow would clip it.
        levels = np.array(image)
        gray = Image.fromarray(np.uint8(levels / 257 + 0.5))
        opaque = Image.fromarray(levels != image.info.get("transparency", -1))
        image = Image.merge("LA", [gray, opaque.convert("L")])
    if profile and image.mode in ("RGB", "RGBA", "CMYK"):
        srgb = ImageCms.createProfile("sRGB")
        mode = image.mode.replace("CMYK", "RGB")
        image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode=mode)
    return flatten_and_resize(image)


def compute_mean_error(result, expected):
    """The mean absolute error, in 8-bit levels."""
    assert not result.error, result.error
    return np.abs(result.pixels.astype(int) - np.array(expected)).mean()
