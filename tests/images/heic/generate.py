"""Writes this directory's files. They are committed because the available HEVC encoders are GPL.

It needs pillow-heif, and tests/ and tests/images/ on PYTHONPATH.
"""

from pathlib import Path

import numpy as np
import pillow_heif
from synthetic_images import (
    SWAPPED_PROFILE,
    UNDO_ORIENTATION,
    encode_image,
    make_exif,
    make_gradient,
    swap_red_green,
)

pillow_heif.register_heif_opener()


def write_heic(name, image, **options):
    Path(__file__).with_name(f"{name}.heic").write_bytes(
        encode_image(image, "HEIF", quality=70, **options)
    )


write_heic("plain", make_gradient())
write_heic("alpha", make_gradient(alpha=True))
write_heic("gray", make_gradient().convert("L"))
write_heic("full-chroma", make_gradient(), chroma=444)
write_heic("grid", make_gradient(160, 100), tile_size=64)
write_heic(
    "two-images", make_gradient(), save_all=True, append_images=[swap_red_green(make_gradient())]
)
write_heic("profile", swap_red_green(make_gradient()), icc_profile=SWAPPED_PROFILE)
for orientation, undo in UNDO_ORIENTATION.items():
    write_heic(
        f"orientation-{orientation}", make_gradient().transpose(undo), exif=make_exif(orientation)
    )
samples_16_bit = (np.array(make_gradient(), np.uint16) * 257).tobytes()
pillow_heif.from_bytes("RGB;16", make_gradient().size, samples_16_bit).save(
    Path(__file__).with_name("10-bit.heic"), quality=70
)
