"""JPEGs for the GPU's tests and benchmarks, cut from scikit-image's public-domain photographs.

samples.py DIRECTORY writes the photographs there, for the GPU bundle.
"""

import functools
import io
import itertools
import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image
from support.paths import PHOTO_DIRECTORY

NAMES = ["astronaut", "chelsea", "coffee", "rocket", "motorcycle_left", "ihc"]
HAS_GPU = os.environ.get("TEST_DEVICE") == "cuda"


@functools.cache
def read_photo(name):
    return Image.open(next(PHOTO_DIRECTORY.glob(f"{name}.*"))).convert("RGB")


def encode_image(image, image_format="JPEG", **options):
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return file.getvalue()


def crop_photo(name, size, generator):
    photo = read_photo(name)
    left, top, right, bottom = (generator.uniform(0, 0.1) * side for side in photo.size * 2)
    return photo.resize(size, box=(left, top, photo.width - right, photo.height - bottom))


def make_web_jpeg(index):
    """About 560 x 390 pixels and 50 kB. Returns the file and its photograph's name."""
    generator = random.Random(index)
    name = NAMES[index % len(NAMES)]
    size = (generator.randint(480, 640), generator.randint(320, 464))
    image = crop_photo(name, size[::-1] if index % 4 == 0 else size, generator)
    return encode_image(image, quality=85, optimize=index % 2 == 0), name


def make_large_jpeg(index):
    """A mosaic of 4,000 x 3,000 pixels, with the bit rate of a phone's photograph."""
    generator = random.Random(index)
    image = Image.new("RGB", (4000, 3000))
    for corner in itertools.product(range(0, 4000, 500), range(0, 3000, 375)):
        image.paste(crop_photo(generator.choice(NAMES), (500, 375), generator), corner)
    return encode_image(image, quality=85), NAMES[index % len(NAMES)]


def load_samples(db, table, make_jpeg, count):
    """Creates table (id, image, label) with `count` distinct images."""
    db.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, image bytea, label text)")
    with (
        ThreadPoolExecutor() as pool,
        db.cursor().copy(f"COPY {table} FROM STDIN (FORMAT binary)") as copy,
    ):
        copy.set_types(["int4", "bytea", "text"])
        for index, row in enumerate(pool.map(make_jpeg, range(count))):
            copy.write_row((index, *row))


def repeat_samples(server, table, samples, row_count):
    """Creates table (id, image, tags), whose rows each store their own copy of a sample."""

    def insert_rows(first):
        with server.connect() as db:
            db.execute(
                f"""INSERT INTO {table} SELECT n, (SELECT image FROM {samples}
                      WHERE id = n % (SELECT count(*) FROM {samples}))
                    FROM generate_series({first}, {min(first + step, row_count) - 1}) n"""
            )

    step = row_count // 4 + 1
    with server.connect() as db, ThreadPoolExecutor() as pool:
        db.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, image bytea, tags labelvec)")
        list(pool.map(insert_rows, range(0, row_count, step)))
        db.execute(f"VACUUM ANALYZE {table}")
        db.execute("CHECKPOINT")


if __name__ == "__main__":
    for photo_name in NAMES:
        read_photo(photo_name).save(Path(sys.argv[1], f"{photo_name}.jpg"), quality=98)
