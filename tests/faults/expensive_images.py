"""Small files that are cheap to generate and expensive to decode."""

import functools
import struct
import zlib


def make_png_chunk(chunk_type, content):
    checksum = zlib.crc32(chunk_type + content)
    return struct.pack(">I", len(content)) + chunk_type + content + struct.pack(">I", checksum)


@functools.cache
def make_slow_png():
    """2 GB of Paeth-filtered rows, which take several seconds and little memory to decode."""
    side, rows_per_block, paeth = 16384, 64, b"\4"
    rows = (paeth + bytes(8 * side)) * rows_per_block
    deflate = zlib.compressobj(wbits=-15)
    block = deflate.compress(rows) + deflate.flush(zlib.Z_FULL_FLUSH)
    checksum = 1
    for _ in range(side // rows_per_block):
        checksum = zlib.adler32(rows, checksum)
    stream = b"\x78\x9c" + block * (side // rows_per_block) + deflate.flush() + checksum.to_bytes(4)
    header = struct.pack(">IIBBBBB", side, side, 16, 6, 0, 0, 0)
    chunks = [(b"IHDR", header), (b"IDAT", stream), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(make_png_chunk(*chunk) for chunk in chunks)


def make_huge_bmp(gray_level):
    """200 run-length coded megapixels of `gray_level`, which must be decoded as a whole."""
    width, height, run_length = 16320, 12288, 255
    palette = b"".join(bytes([level] * 3 + [0]) for level in range(256))
    pixels = (bytes([run_length, gray_level]) * (width // run_length) + b"\0\0") * height + b"\0\1"
    info = struct.pack("<IiiHHIIiiII", 40, width, height, 1, 8, 1, len(pixels), 0, 0, 256, 0)
    offset = 14 + len(info) + len(palette)
    return b"BM" + struct.pack("<III", offset + len(pixels), 0, offset) + info + palette + pixels
