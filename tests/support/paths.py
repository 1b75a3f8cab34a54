"""Locations of the repository, the installation and the test data."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PREFIX = Path(os.environ["PREFIX"])
PG_BIN = Path(os.environ.get("PG_BIN", PREFIX / "bin"))
SHARED_DIRECTORY = Path(os.environ.get("PG_ANNOTATE_SHARED", ROOT.parent / "shared"))
CAMERA_PATHS = sorted(SHARED_DIRECTORY.glob("data/camera/*.jpg", case_sensitive=False))
PHOTO_DIRECTORY = next(PREFIX.glob("lib/python3*/site-packages/skimage/data"))
