"""annotate.preview, against Pillow."""

import io

import numpy as np
import psycopg
import pytest
from PIL import Image, ImageOps
from support.paths import PHOTO_DIRECTORY
from support.queries import fetch_value
from variants import FORMATS, get_variants


def fetch_preview(db, file, side):
    image = Image.open(io.BytesIO(fetch_value(db, "SELECT annotate.preview(%b, %s)", file, side)))
    assert (image.format, dict(image.getexif())) == ("JPEG", {})
    return image


def compute_mean_error(image, expected):
    expected = expected.convert("RGB").resize(image.size, Image.Resampling.BICUBIC)
    return np.abs(np.array(image, int) - np.array(expected)).mean()


def test_preview_is_upright_and_keeps_its_aspect_ratio(db):
    for orientation in range(1, 9):
        exif, file = Image.Exif(), io.BytesIO()
        exif[0x0112] = orientation
        Image.open(PHOTO_DIRECTORY / "coffee.png").save(file, "JPEG", exif=exif)
        image = fetch_preview(db, file.getvalue(), 300)
        assert image.size == ((300, 200) if orientation < 5 else (200, 300))
        assert compute_mean_error(image, ImageOps.exif_transpose(Image.open(file))) < 4


def test_every_format_keeps_its_size_when_it_is_small_enough(db):
    for image_format in FORMATS:
        files, images = get_variants(image_format)
        sizes = {name: fetch_preview(db, file, 4096).size for name, file in files.items()}
        assert sizes == {name: images[name].size for name in files}


def test_invalid_input_is_rejected(db):
    coffee = (PHOTO_DIRECTORY / "coffee.png").read_bytes()
    assert fetch_preview(db, coffee, 1).size == (1, 1)
    with pytest.raises(psycopg.DataError, match="truncated"):
        fetch_preview(db, coffee[:9000], 100)
    for side in (0, 4097):
        with pytest.raises(psycopg.errors.InvalidParameterValue, match="from 1 to 4096"):
            fetch_preview(db, coffee, side)


def test_large_photo_is_decoded_at_reduced_scale_within_tolerance(db):
    photo, file = Image.open(PHOTO_DIRECTORY / "coffee.png").resize((2410, 1210)), io.BytesIO()
    photo.save(file, "JPEG", quality=90)
    for side, size in {200: (200, 100), 400: (400, 201), 800: (800, 402)}.items():
        image = fetch_preview(db, file.getvalue(), side)
        assert image.size == size
        assert compute_mean_error(image, photo) < 4
