"""Synthetic images, and encoders for them."""

import io
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms
from support.paths import PREFIX

# The transform from an upright image to the stored pixels of each EXIF orientation.
UNDO_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}
# sRGB with two primaries exchanged, so that a decoder that ignores it is detected.
SWAPPED_PROFILE = (
    ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
    .tobytes()
    .replace(b"rXYZ", b"????")
    .replace(b"gXYZ", b"rXYZ")
    .replace(b"????", b"gXYZ")
)


def make_gradient(width=96, height=64, alpha=False, noise=0):
    """A gradient that differs in every corner, plus uniform noise of amplitude `noise`."""
    x, y = np.meshgrid(np.linspace(0, 1, width), np.linspace(0, 1, height))
    levels = 20 + 200 * np.dstack([x, y, (1 - x) * y])
    levels += np.random.default_rng(0).uniform(0, noise, levels.shape)
    return Image.fromarray(np.uint8(np.dstack([levels, 255 * y]) if alpha else levels))


def swap_red_green(image):
    """The samples that show `image` under SWAPPED_PROFILE."""
    red, green, blue = image.split()
    return Image.merge("RGB", [green, red, blue])


def make_exif(orientation):
    block = Image.Exif()
    block[274] = orientation
    return block.tobytes()


def encode_image(image, image_format, **options):
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return file.getvalue()


def run_converter(data, source, target, command):
    """Writes `data` to the file `source`, runs `command` from PREFIX/bin, and reads `target`."""
    program, *arguments = command.split()
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, source).write_bytes(data)
        subprocess.run(
            [PREFIX / "bin" / program, *arguments], cwd=directory, check=True, capture_output=True
        )
        return Path(directory, target).read_bytes()


def run_tiffcp(tiff, options):
    return run_converter(tiff, "in.tif", "out.tif", f"tiffcp {options} in.tif out.tif")


def encode_jpeg_xl(png, options=""):
    command = f"ffmpeg -i in.png -effort 2 {options} out.jxl"
    return run_converter(png, "in.png", "out.jxl", command)


def encode_avif(png, options=""):
    command = f"ffmpeg -i in.png -usage realtime -cpu-used 8 -crf 10 {options} out.avif"
    return run_converter(png, "in.png", "out.avif", command)


def make_box(box_type, contents):
    return struct.pack(">I", 8 + len(contents)) + box_type + contents


def add_jp2_profile(jp2, profile):
    start = jp2.index(b"jp2h") - 4
    color_box = jp2.index(b"colr") - 4  # The header's last box.
    header = jp2[start + 8 : color_box] + make_box(b"colr", b"\2\0\0" + profile)
    return jp2[:start] + make_box(b"jp2h", header) + jp2[jp2.index(b"jp2c") - 4 :]


def add_jp2_exif(jp2, block):
    stream = jp2.index(b"jp2c") - 4
    return jp2[:stream] + make_box(b"uuid", b"JpgTiffExif->JP2" + block[6:]) + jp2[stream:]


def encode_bmp_v5(image, profile=b""):
    """With alpha, and the top row first."""
    pixels = image.convert("RGBA").tobytes("raw", "BGRA")
    info = struct.pack("<3i2H2I16x", 124, image.width, -image.height, 1, 32, 3, len(pixels))
    info += struct.pack("<4I", 0xFF0000, 0xFF00, 0xFF, 0xFF000000)
    info += b"DEBM" if profile else b"BGRs"
    info += struct.pack("<52x2I4x", 124 + len(pixels), len(profile))
    rest = info + pixels + profile
    return b"BM" + struct.pack("<3I", 14 + len(rest), 0, 138) + rest


def encode_padded_bmp(image):
    """With a fourth byte of 0, and a BITMAPINFOHEADER, which has no alpha mask."""
    info = struct.pack("<3i2H24x", 40, image.width, -image.height, 1, 32)
    rest = info + image.tobytes("raw", "BGRX")
    return b"BM" + struct.pack("<3I", 14 + len(rest), 0, 54) + rest


def encode_rle_bmp(gray):
    rows = np.array(gray)[::-1]
    runs = b"".join(np.dstack([np.ones_like(row), row]).tobytes() + b"\0\0" for row in rows)
    plain = encode_image(gray, "BMP")
    start = int.from_bytes(plain[10:14], "little")
    return plain[:30] + b"\1" + plain[31:start] + runs + b"\0\1"
