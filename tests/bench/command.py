"""pg_annotate import and tag, against the fastest plain Python that does the same.

The command's start is timed. Python's start, and the loading of its network, are not.
"""

import io
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from comparison import ROUND_COUNT, Comparison, create_extractor, has_peers, time_call
from PIL import ExifTags, Image, ImageOps
from support.datasets import read_split
from support.paths import CAMERA_PATHS, PREFIX, SHARED_DIRECTORY
from support.queries import fetch_value
from support.server import Server
from tagging import train_260_labels

PROGRAM = PREFIX / "bin/pg_annotate"
MAX_SIDE = 512
CORE_COUNT = len(os.sched_getaffinity(0))


def run_program(*arguments):
    subprocess.run([PROGRAM, *arguments], check=True, stdout=subprocess.DEVNULL)


def make_pillow_preview(path):
    image = Image.open(path)
    scale = MAX_SIDE / max(image.size)
    image.draft("RGB", (round(scale * image.width), round(scale * image.height)))
    image.thumbnail((MAX_SIDE, MAX_SIDE), reducing_gap=None)
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    file = io.BytesIO()
    image.convert("RGB").save(file, "JPEG", quality=90)
    return file.getvalue()


def import_with_python(server, directory, use_previews):
    paths = sorted(directory.iterdir())
    with server.connect() as db, ThreadPoolExecutor(CORE_COUNT) as pool:
        images = (
            pool.map(make_pillow_preview, paths) if use_previews else map(Path.read_bytes, paths)
        )
        with db.cursor().copy("COPY photos (path, image) FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(["text", "bytea"])
            for path, image in zip(paths, images, strict=True):
                copy.write_row((str(path), image))


def compare_imports(server, db, title, directory, round_count):
    count = len(list(directory.iterdir()))

    def time_import(function, *arguments):
        db.execute("TRUNCATE photos")
        db.execute("CHECKPOINT")
        elapsed = time_call(partial(function, *arguments))
        assert fetch_value(db, "SELECT count(*) FROM photos") == count
        return elapsed

    ours = ["import", directory, "--table", "photos", "--dsn", server.get_dsn()]
    for options in ([], ["--max-side", str(MAX_SIDE)]):
        candidates = {
            "ours": partial(time_import, run_program, *ours, *options),
            "Python": partial(time_import, import_with_python, server, directory, bool(options)),
        }
        print_results(
            " ".join([f"{count} {title}: import", *options]),
            count,
            Comparison(candidates, round_count),
        )


def compare_tagging(server, db, paths, round_count):
    train_260_labels(db)

    def tag_with_python(extract):
        features = extract(map(Path.read_bytes, paths))
        head = np.random.default_rng(0).standard_normal((features.shape[1], 260), np.float32)
        return np.argsort(-features @ head)[:, :5]

    ours = partial(run_program, "tag", *paths, "--top-k", "5", "--dsn", server.get_dsn())
    candidates = {"ours": partial(time_call, ours)} | {
        name: partial(time_call, partial(tag_with_python, create_extractor(name)))
        for name in ("openvino-bf16", "openvino-int8")
    }
    print_results(
        f"{len(paths)} web-sized JPEGs: tag", len(paths), Comparison(candidates, round_count)
    )


def print_results(title, count, comparison):
    print(
        f"{title}\n  {'ours':14} {count / comparison.get_seconds('ours'):7.1f} files/s", flush=True
    )
    for peer in list(comparison.rounds[0])[1:]:
        rate, ratio = count / comparison.get_seconds(peer), comparison.get_speedup("ours", peer)
        print(f"  {peer:14} {rate:7.1f} files/s; ours is {ratio:.2f} x as fast", flush=True)


def copy_files(directory, paths, count):
    directory.mkdir()
    for number in range(count):
        shutil.copy(paths[number % len(paths)], directory / f"{number:05}.jpg")
    return directory


def main(fraction=1.0):
    """A `fraction` below 1 shortens the run."""
    round_count = max(1, round(fraction * ROUND_COUNT))
    startup = Comparison({"start": partial(time_call, partial(run_program, "--version"))}, 50)
    print(f"pg_annotate --version: {1000 * startup.get_seconds('start'):.1f} ms")
    web_paths = sorted(SHARED_DIRECTORY.glob("data/flickr/images/*"))
    with (
        Server() as server,
        server.start().connect() as db,
        tempfile.TemporaryDirectory() as temporary_directory,
    ):
        # Both sides fill the table that the command makes.
        run_program("import", temporary_directory, "--table", "photos", "--dsn", server.get_dsn())
        for title, paths, count in [
            ("web-sized JPEGs", web_paths, 5000),
            ("camera JPEGs", CAMERA_PATHS, 200),
        ]:
            directory = copy_files(Path(temporary_directory, title), paths, round(fraction * count))
            compare_imports(server, db, title, directory, round_count)
        test_paths = [path for path, _ in read_split("flickr", "test")]
        compare_tagging(server, db, test_paths[: round(fraction * len(test_paths))], round_count)


if __name__ == "__main__" and has_peers("command"):
    main(*map(float, sys.argv[1:]))
