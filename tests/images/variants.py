"""A small file in every variant of every format, with the image that it should decode to."""

from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
from synthetic_images import (
    SWAPPED_PROFILE,
    UNDO_ORIENTATION,
    add_jp2_exif,
    add_jp2_profile,
    encode_avif,
    encode_bmp_v5,
    encode_image,
    encode_jpeg_xl,
    encode_padded_bmp,
    encode_rle_bmp,
    make_exif,
    make_gradient,
    run_tiffcp,
    swap_red_green,
)

RGB = make_gradient()
RGBA = make_gradient(alpha=True)
GRAY = RGB.convert("L")
GRAY_ALPHA = RGBA.convert("LA")
GRAY_16_BIT = Image.fromarray(np.array(GRAY, np.uint16) * 257)
BILEVEL = GRAY.convert("1")
PALETTE = RGB.quantize(100)
TRANSPARENT_PALETTE = PALETTE.copy()
TRANSPARENT_PALETTE.paste(100, (0, 0, 40, 40))
TRANSPARENT_PALETTE.putpalette(PALETTE.getpalette()[:300] + [0, 0, 0])
TRANSPARENT_PALETTE.info["transparency"] = 100
SWAPPED = swap_red_green(RGB)
PROFILE = {"icc_profile": SWAPPED_PROFILE}
SECOND_FRAME = {"save_all": True, "append_images": [SWAPPED]}


def generate_oriented_variants(image_format, **options):
    for orientation, undo in UNDO_ORIENTATION.items():
        file = encode_image(
            RGBA.transpose(undo), image_format, exif=make_exif(orientation), **options
        )
        yield f"alpha in orientation {orientation}", file, RGBA


def generate_jpeg():
    for name, options in {
        "baseline": {},
        "progressive": {"progressive": True},
        "full chroma": {"subsampling": 0},
        "RGB": {"keep_rgb": True},
        "restarts": {"restart_marker_blocks": 2},
        "invalid EXIF": {"exif": b"Exif\0\0MM\0*\xff\xff"},
        "invalid profile": {"icc_profile": b"x" * 70000},
    }.items():
        yield name, encode_image(RGB, "JPEG", quality=95, **options), RGB
    yield "gray", encode_image(GRAY, "JPEG"), GRAY
    yield "CMYK", encode_image(RGB.convert("CMYK"), "JPEG", quality=95), RGB
    yield "multi-image", encode_image(RGB, "MPO", quality=95, **SECOND_FRAME), RGB
    yield "profile", encode_image(SWAPPED, "JPEG", quality=95, **PROFILE), RGB


def generate_png():
    for image in (RGB, RGBA, GRAY, GRAY_ALPHA, BILEVEL, TRANSPARENT_PALETTE):
        yield image.mode, encode_image(image, "PNG"), image
    yield "16-bit", encode_image(GRAY_16_BIT, "PNG"), GRAY
    yield "animated", encode_image(RGB, "PNG", **SECOND_FRAME), RGB
    yield "profile", encode_image(SWAPPED, "PNG", **PROFILE), RGB
    yield from generate_oriented_variants("PNG")


def generate_webp():
    for name, options in {"lossy": {"quality": 95}, "lossless": {"lossless": True}}.items():
        yield name, encode_image(RGB, "WEBP", **options), RGB
        yield f"{name} alpha", encode_image(RGBA, "WEBP", **options), RGBA
        yield f"{name} animated", encode_image(RGB, "WEBP", **options, **SECOND_FRAME), RGB
    framed = RGBA.crop((-20, -20, 120, 90))
    frames = encode_image(
        framed, "WEBP", lossless=True, save_all=True, append_images=[framed.rotate(90)]
    )
    yield "first frame smaller than the canvas", frames, framed
    yield "profile", encode_image(SWAPPED, "WEBP", quality=95, **PROFILE), RGB
    yield from generate_oriented_variants("WEBP", lossless=True)


def generate_gif():
    yield "plain", encode_image(PALETTE, "GIF", interlace=False), PALETTE
    yield "interlaced", encode_image(PALETTE, "GIF", interlace=True), PALETTE
    yield "transparent", encode_image(TRANSPARENT_PALETTE, "GIF"), TRANSPARENT_PALETTE
    yield "animated", encode_image(PALETTE, "GIF", **SECOND_FRAME), PALETTE
    yield (
        "animated and transparent",
        encode_image(TRANSPARENT_PALETTE, "GIF", **SECOND_FRAME),
        TRANSPARENT_PALETTE,
    )


def generate_tiff():
    for image in (RGB, RGBA, GRAY, GRAY_ALPHA, BILEVEL, PALETTE):
        yield image.mode, encode_image(image, "TIFF"), image
    for mode in ("CMYK", "YCbCr", "LAB"):
        yield mode, encode_image(RGB.convert(mode), "TIFF"), RGB
    for options in ("lzw:2", "zip", "packbits", "zstd", "jpeg:95 -r 16", "jpeg:95 -t"):
        yield options, run_tiffcp(encode_image(RGB, "TIFF"), f"-c {options}"), RGB
    for name, options in {
        "tiled": "-t -w 64 -l 48",
        "planar": "-p separate -r 7",
        "planar tiles": "-p separate -t -w 64 -l 48",
        "BigTIFF": "-8",
    }.items():
        yield name, run_tiffcp(encode_image(RGBA, "TIFF"), options), RGBA
    for options in ("g3", "g4"):
        yield options, run_tiffcp(encode_image(BILEVEL, "TIFF"), f"-c {options}"), BILEVEL
    yield "16-bit", encode_image(GRAY_16_BIT, "TIFF"), GRAY
    yield (
        "16-bit big-endian tiles",
        run_tiffcp(encode_image(GRAY_16_BIT, "TIFF"), "-B -t -w 32"),
        GRAY,
    )
    yield "floats", encode_image(Image.fromarray(np.array(GRAY, np.float32) / 255), "TIFF"), GRAY
    yield "multi-page", encode_image(RGB, "TIFF", **SECOND_FRAME), RGB
    yield "profile", encode_image(SWAPPED, "TIFF", **PROFILE), RGB
    yield from generate_oriented_variants("TIFF")


def generate_bmp():
    for image in (RGB, GRAY, BILEVEL, PALETTE):
        yield image.mode, encode_image(image, "BMP"), image
    yield "unused fourth byte", encode_padded_bmp(RGB), RGB
    yield "alpha", encode_bmp_v5(RGBA), RGBA
    yield "run-length", encode_rle_bmp(GRAY), GRAY
    yield "profile", encode_bmp_v5(SWAPPED, SWAPPED_PROFILE), RGB


def generate_heic():
    expected = {"alpha": RGBA, "gray": GRAY, "grid": make_gradient(160, 100)}
    for path in sorted(Path(__file__).with_name("heic").glob("*.heic")):
        yield path.stem, path.read_bytes(), expected.get(path.stem, RGB)


def generate_avif():
    for pixel_format in ("yuv420p", "yuv444p", "gbrp", "yuv420p10le", "yuv422p12le"):
        yield pixel_format, encode_avif(encode_image(RGB, "PNG"), f"-pix_fmt {pixel_format}"), RGB
    yield "gray", encode_avif(encode_image(GRAY, "PNG")), GRAY
    with_alpha = "-filter_complex split[a][b];[a]format=yuv444p;[b]alphaextract"
    yield "alpha", encode_avif(encode_image(RGBA, "PNG"), with_alpha), RGBA
    yield "animated", encode_avif(encode_image(RGB, "PNG", **SECOND_FRAME), "-frames:v 2"), RGB


def generate_jpeg_2000():
    for image in (RGB, RGBA, GRAY, GRAY_ALPHA):
        yield image.mode, encode_image(image, "JPEG2000"), image
    for mode in ("CMYK", "YCbCr"):
        yield mode, encode_image(RGB.convert(mode), "JPEG2000"), RGB
    yield "16-bit", encode_image(GRAY_16_BIT, "JPEG2000"), GRAY
    yield "lossy", encode_image(RGB, "JPEG2000", irreversible=True, quality_layers=[8]), RGB
    yield "tiled", encode_image(RGB, "JPEG2000", tile_size=(40, 40)), RGB
    yield "bare codestream", encode_image(RGB, "JPEG2000", no_jp2=True), RGB
    yield "profile", add_jp2_profile(encode_image(SWAPPED, "JPEG2000"), SWAPPED_PROFILE), RGB
    for orientation, undo in UNDO_ORIENTATION.items():
        file = add_jp2_exif(encode_image(RGB.transpose(undo), "JPEG2000"), make_exif(orientation))
        yield f"orientation {orientation}", file, RGB


def generate_jpeg_xl():
    for name, options in {"lossy": "-distance 0.5", "lossless": "-distance 0"}.items():
        for image in (RGB, RGBA, GRAY):
            yield f"{name} {image.mode}", encode_jpeg_xl(encode_image(image, "PNG"), options), image
        yield f"{name} 16-bit", encode_jpeg_xl(encode_image(GRAY_16_BIT, "PNG"), options), GRAY
        yield (
            f"{name} profile",
            encode_jpeg_xl(encode_image(SWAPPED, "PNG", **PROFILE), options),
            RGB,
        )
    frames = encode_image(RGB, "PNG", **SECOND_FRAME)
    yield "animated", encode_jpeg_xl(frames, "-frames:v 2 -c:v libjxl_anim -f rawvideo"), RGB


FORMATS = (
    generate_jpeg,
    generate_png,
    generate_webp,
    generate_gif,
    generate_tiff,
    generate_bmp,
    generate_heic,
    generate_avif,
    generate_jpeg_2000,
    generate_jpeg_xl,
)


@cache
def get_variants(image_format):
    """Two dictionaries by name: the files, and the images."""
    rows = list(image_format())
    return {name: file for name, file, _ in rows}, {name: expected for name, _, expected in rows}
