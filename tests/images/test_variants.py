"""Every variant of every format decodes correctly, and corrupt files leak no memory contents."""

import random

import pytest
from decoders import compute_mean_error, decode_files, flatten_and_resize
from variants import FORMATS, get_variants

pytestmark = pytest.mark.parametrize("image_format", FORMATS)


def test_each_variant_decodes_to_its_image(image_format):
    files, images = get_variants(image_format)
    mean_errors = {
        name: compute_mean_error(o, flatten_and_resize(images[name]))
        for name, o in decode_files(files).items()
    }
    tolerances = {"LAB": 15}  # libtiff converts it for a display that is not quite sRGB.
    assert {
        name: levels for name, levels in mean_errors.items() if levels > tolerances.get(name, 2)
    } == {}


def test_truncated_file_is_rejected_unless_its_pixels_are_complete(image_format):
    files, _ = get_variants(image_format)
    complete_results = decode_files(files)
    truncated_files = {
        (name, fraction): file[: int(fraction * len(file))]
        for name, file in files.items()
        for fraction in (0.3, 0.6, 0.9)
    }
    results = decode_files(truncated_files)
    accepted = {key: o for key, o in results.items() if not o.error}
    assert [
        key
        for key, o in accepted.items()
        if compute_mean_error(o, complete_results[key[0]].pixels) > 0
    ] == []
    assert len(accepted) < len(truncated_files) / 4
    assert [o.error for o in results.values() if o.error and "truncated" not in o.error] == []


def corrupt_file(file, generator):
    start = generator.randrange(20, len(file))
    size = min(generator.choice([1, 1, 8, 300, len(file)]), len(file) - start)
    filler = generator.choice([bytes(size), b"\xff" * size, generator.randbytes(size)])
    return file[:start] + filler + file[start + size :]


def test_corrupt_file_never_exposes_uninitialized_memory(image_format):
    files, _ = get_variants(image_format)
    generator = random.Random(1)
    corrupt_files = {
        (name, n): corrupt_file(file, generator) for name, file in files.items() for n in range(6)
    }
    first, second = (decode_files(corrupt_files, malloc_fill) for malloc_fill in (0x11, 0xEE))
    assert [key for key in corrupt_files if (first[key].pixels != second[key].pixels).any()] == []
    assert any(result.error for result in first.values())
