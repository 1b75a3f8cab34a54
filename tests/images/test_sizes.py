"""Sizes from one pixel to over the limit. decode_files() checks memory against the estimate."""

import struct
import zlib

import numpy as np
import pytest
from decoders import HEADER_MEMORY, compute_mean_error, decode_files, flatten_and_resize
from PIL import Image
from synthetic_images import encode_avif, encode_image, encode_jpeg_xl, make_gradient, run_tiffcp
from variants import generate_avif, generate_heic, get_variants

ENCODERS = {
    "JPEG": lambda p: encode_image(p, "JPEG", quality=95),
    "progressive JPEG": lambda p: encode_image(
        p, "JPEG", quality=95, progressive=True, subsampling=0
    ),
    "PNG": lambda p: encode_image(p, "PNG", compress_level=1),
    "WebP": lambda p: encode_image(p, "WEBP", quality=95, method=0),
    "lossless WebP": lambda p: encode_image(p, "WEBP", lossless=True, quality=0, method=0),
    "GIF": lambda p: encode_image(p.quantize(method=Image.Quantize.FASTOCTREE), "GIF"),
    "TIFF": lambda p: encode_image(p, "TIFF"),
    "BMP": lambda p: encode_image(p, "BMP"),
    "AVIF": lambda p: encode_avif(ENCODERS["PNG"](p)),
    "JPEG 2000": lambda p: encode_image(p, "JPEG2000"),
    "JPEG XL": lambda p: encode_jpeg_xl(ENCODERS["PNG"](p)),
    "lossless JPEG XL": lambda p: encode_jpeg_xl(ENCODERS["PNG"](p), "-distance 0"),
}


@pytest.mark.parametrize("image_format", ENCODERS)
def test_pixels_panoramas_and_photos(image_format):
    images = {
        size: make_gradient(*size) for size in [(1, 1), (16000, 40), (64, 8000), (2000, 1801)]
    }
    for size, result in decode_files(
        {size: ENCODERS[image_format](p) for size, p in images.items()}
    ).items():
        assert compute_mean_error(result, flatten_and_resize(images[size])) < (
            6 if image_format == "GIF" else 2.5
        ), size


def test_most_expensive_variants_stay_within_their_estimates():
    rgba = make_gradient(1600, 1200, alpha=True, noise=30)
    rgb = rgba.convert("RGB")
    png, tiff = ENCODERS["PNG"](rgba), encode_image(rgb, "TIFF")
    with_alpha = "-filter_complex split[a][b];[a]format=yuv444p10le;[b]alphaextract,format=gray10le"
    files = {
        "CMYK JPEG": ENCODERS["progressive JPEG"](rgb.convert("CMYK")),
        "JPEG of metadata": encode_image(make_gradient(), "JPEG", icc_profile=bytes(12 << 20)),
        "PNG": png,
        "WebP": ENCODERS["WebP"](rgba),
        "lossless WebP": ENCODERS["lossless WebP"](rgba),
        "blank GIF": encode_image(Image.new("P", (3000, 3000)), "GIF"),
        "YCbCr TIFF": encode_image(rgb.convert("YCbCr"), "TIFF"),
        "AVIF": encode_avif(png, with_alpha),
        "JPEG 2000": encode_image(
            make_gradient(1600, 1200, alpha=True), "JPEG2000", precinct_size=(32, 32)
        ),
        "tiled JPEG 2000": encode_image(make_gradient(1600, 1200), "JPEG2000", tile_size=(64, 64)),
        "JPEG XL": encode_jpeg_xl(png, "-effort 3"),
        "lossless JPEG XL": encode_jpeg_xl(png, "-distance 0"),
        "lossy modular JPEG XL": encode_jpeg_xl(png, "-modular 1 -distance 1"),
    }
    for options in ("-c zip -p separate", "-c jpeg", "-c zstd", "-c lzw -t -w 2048 -l 2048"):
        files[f"TIFF {options}"] = run_tiffcp(tiff, f"-r 1200 {options}")
    assert {name: o.error for name, o in decode_files(files).items() if o.error} == {}


def test_200_megapixels():
    small = make_gradient(1020, 765).convert("L")
    huge = small.resize((16320, 12240), Image.Resampling.NEAREST)
    files = {
        image_format: ENCODERS[image_format](huge)
        for image_format in ("JPEG", "progressive JPEG", "PNG", "TIFF")
    }
    for image_format, result in decode_files(files).items():
        assert compute_mean_error(result, flatten_and_resize(small)) < 1, image_format
        assert result.peak < 64 << 20, image_format


def patch_bytes(file, marker, offset, layout, *values):
    """Returns `file` with `values` packed at `offset` bytes from the first `marker`."""
    changed = bytearray(file)
    struct.pack_into(layout, changed, file.index(marker) + offset, *values)
    return bytes(changed)


def make_files_with_declared_size(side):
    """A small file in each format whose header says side x side."""
    plain = {
        image_format: encode(make_gradient())
        for image_format, encode in ENCODERS.items()
        if "XL" not in image_format
    }
    png = patch_bytes(plain["PNG"], b"IHDR", 4, ">2I", side, side)
    tiff = plain["TIFF"]
    for tag in (256, 257, 278):
        tiff = patch_bytes(tiff, struct.pack("<2HI", tag, 4, 1), 8, "<I", side)
    less_one = (side - 1).to_bytes(3, "little")
    webp = encode_image(make_gradient(), "WEBP", xmp=b"makes it an extended file")
    # From the lowest bit: a height of 30 bits, a ratio of 1:1, and every other field's default.
    jxl_header = 0b110 | (side - 1) << 3 | 0b11001 << 33
    return {
        "JPEG": patch_bytes(plain["JPEG"], b"\xff\xc0", 5, ">2H", side, side),
        "progressive": patch_bytes(plain["progressive JPEG"], b"\xff\xc2", 5, ">2H", side, side),
        "PNG": patch_bytes(png, b"IHDR", 17, ">I", zlib.crc32(png[12:29])),
        "WebP": patch_bytes(webp, b"VP8X", 12, "6s", 2 * less_one),
        "GIF": patch_bytes(plain["GIF"], b"GIF", 6, "<2H", side, side),
        "TIFF": tiff,
        "BMP": patch_bytes(plain["BMP"], b"BM", 18, "<2I", side, side),
        "HEIC": patch_bytes(get_variants(generate_heic)[0]["plain"], b"ispe", 8, ">2I", side, side),
        "AVIF": patch_bytes(
            get_variants(generate_avif)[0]["yuv420p"], b"ispe", 8, ">2I", side, side
        ),
        "JPEG 2000": patch_bytes(plain["JPEG 2000"], b"\xff\x4f\xff\x51", 8, ">2I", side, side),
        "JPEG XL": b"\xff\x0a" + jxl_header.to_bytes(100, "little"),
    }


@pytest.mark.parametrize("side", [16385, 65535])
def test_header_over_the_limit_is_rejected_before_decoding(side):
    for image_format, result in decode_files(make_files_with_declared_size(side)).items():
        assert "exceeds the limit of 268 megapixels" in result.error, image_format
        assert result.peak < HEADER_MEMORY and result.cpu_seconds < 0.1, image_format


def test_small_file_with_a_large_declared_size_decodes_quickly():
    files = make_files_with_declared_size(16000)
    del files["GIF"]  # It is valid: a frame need not fill the canvas.
    for image_format, result in decode_files(files).items():
        assert result.cpu_seconds < 0.1, image_format


def test_image_larger_than_its_container_declares_is_rejected():
    large = encode_avif(encode_image(Image.fromarray(np.zeros((2000, 2000), np.uint8)), "PNG"))
    grid = get_variants(generate_heic)[0]["grid"]
    files = {
        "AVIF": patch_bytes(large, b"ispe", 8, ">2I", 64, 64),
        "grid": patch_bytes(grid, struct.pack(">2H", 160, 100), 0, ">2H", 16000, 16000),
    }
    assert all(result.error for result in decode_files(files).values())
