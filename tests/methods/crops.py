"""A small table on which solvers are compared with references."""

import io
import json

import numpy as np
from PIL import Image
from safetensors.numpy import load
from sklearn.preprocessing import normalize
from support.paths import PHOTO_DIRECTORY
from support.queries import fetch_value

PHOTO_NAMES = ["astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg"]
ROW_COUNT = 64


class Crops:
    """Crops of four photographs, labelled by their source. Some labels are wrong."""

    def __init__(self, db):
        self.db = db
        generator = np.random.default_rng(1)
        photos = [Image.open(PHOTO_DIRECTORY / name).convert("RGB") for name in PHOTO_NAMES]
        self.classes = np.where(generator.random(ROW_COUNT) < 0.2, 0, np.arange(ROW_COUNT) % 4)
        self.targets = np.eye(4)[self.classes]
        db.execute("CREATE TABLE crops (id int, image bytea, label text)")
        for row in range(ROW_COUNT):
            left, top = generator.integers(200, size=2).tolist()
            file = io.BytesIO()
            photos[row % 4].crop((left, top, left + 96, top + 96)).save(file, "BMP")
            label = PHOTO_NAMES[self.classes[row]]
            db.execute("INSERT INTO crops VALUES (%s, %b, %s)", [row, file.getvalue(), label])
        query = "SELECT annotate.features(image, 'resnet18') FROM crops ORDER BY id"
        features = np.array([row[0] for row in db.execute(query)])
        self.x = normalize(features - features.mean(axis=0))

    def train(self, method, **options):
        """Returns the tensors of the trained model."""
        self.db.execute(
            "SELECT annotate.train('crops', %s, 'image', %s, 'm', 'resnet18', %s)",
            [method, None if method == "weak" else "label", json.dumps(options)],
        )
        return load(fetch_value(self.db, "SELECT annotate.export_model('m')"))

    def train_linear(self, method, **options):
        tensors = self.train(method, **options)
        return tensors["head.0.weights"], tensors["head.0.biases"][0]


def compute_relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)
