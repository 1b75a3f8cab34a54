"""Architectures, layers, joins and users' own manifests, against timm and torchvision."""

import json

import numpy as np
import pytest
from PIL import Image
from psycopg import errors
from support.fixtures import add_fixtures
from support.paths import PHOTO_DIRECTORY, PREFIX
from support.queries import fetch_value
from support.server import Server

PHOTO = PHOTO_DIRECTORY / "coffee.png"
INSTALLED_DIRECTORY = PREFIX / "share/pg_annotate"


class WeightsDirectory:
    """A server's pg_annotate.weights_directory."""

    def __init__(self, path):
        self.path = path
        self.models = {}

    def add_backbone(self, name, tensors, **fields):
        from safetensors.torch import save_file  # Slow, like the other local imports.

        save_file(tensors, self.path / f"{name}.safetensors")
        (self.path / f"{name}.safetensors").chmod(0o644)
        self.write_manifest(name, **fields)

    def write_manifest(self, name, **fields):
        defaults = {"input_size": 64, "mean": [0.5] * 3, "std": [0.25] * 3, "heads": 2}
        (self.path / f"{name}.json").write_text(json.dumps(defaults | fields))


@pytest.fixture(scope="module")
def weights_directory(server):
    import small_networks

    weights_directory = WeightsDirectory(server.directory / "weights")
    weights_directory.path.mkdir()
    for file in INSTALLED_DIRECTORY.glob("*.safetensors"):
        if file.stem != "alexnet":
            (weights_directory.path / file.name).symlink_to(file)
    for name in ("resnet", "dinov2", "siglip"):
        weights_directory.models[name], tensors = getattr(small_networks, f"build_{name}")()
        weights_directory.add_backbone(name, tensors, architecture=name)
    server.restart(pg_annotate__weights_directory=f"'{weights_directory.path}'")
    return weights_directory


@pytest.fixture(scope="module")
def server():
    with Server() as private_server:
        yield private_server.start()


@pytest.fixture(scope="module")
def db(server, weights_directory):
    with server.connect() as connection:
        add_fixtures(connection)
        yield connection


def fetch_features(db, backbone):
    return np.array(
        fetch_value(db, "SELECT annotate.features(%b, %s)", PHOTO.read_bytes(), backbone)
    )


def load_pixels(size):
    import torch

    return torch.tensor(np.array(Image.open(PHOTO).resize((size, size), Image.BICUBIC)))[None]


def make_small_input():
    return ((load_pixels(64) / 255 - 0.5) / 0.25).permute(0, 3, 1, 2)


def assert_close(actual, expected, tolerance=0.06):
    expected = expected.detach().flatten().numpy()
    assert actual.shape == expected.shape
    assert np.linalg.norm(actual - expected) < tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize("name", ["resnet", "dinov2", "siglip"])
def test_architecture_and_its_layers_match_timm(db, weights_directory, name):
    model = weights_directory.models[name]
    assert_close(fetch_features(db, name), model(make_small_input()))
    stages = model.forward_intermediates(make_small_input(), intermediates_only=True)[-4:]
    for number, stage in enumerate(stages, 1):
        assert_close(fetch_features(db, f"{name}:stage{number}"), stage.mean((2, 3)))
        assert_close(fetch_features(db, f"{name}:stage{number}/map"), stage.permute(0, 2, 3, 1))


def test_alexnet_matches_torchvision(db, weights_directory):
    from support.reference_models import ReferenceModel, save_random_alexnet

    with pytest.raises(errors.UndefinedFile, match="docs/reference/backbones.md"):
        fetch_features(db, "alexnet")
    save_random_alexnet(weights_directory.path / "alexnet.safetensors")
    assert_close(
        fetch_features(db, "alexnet"),
        ReferenceModel("alexnet", weights_directory.path)(load_pixels(224)),
    )


@pytest.mark.parametrize("name", ["resnet50", "dinov2-small", "siglip-base"])
def test_real_weights_match_the_publishers_model(db, name):
    if not (INSTALLED_DIRECTORY / f"{name}.safetensors").exists():
        pytest.skip(f"{name} is not installed")
    if name != "resnet50":
        pytest.importorskip("transformers")
    from support.reference_models import ReferenceModel

    assert_close(
        fetch_features(db, name), ReferenceModel(name)(load_pixels(224)), 0.1
    )  # A cosine of 0.995.


def test_pixels_and_joins(db):
    assert_close(fetch_features(db, "pixels"), load_pixels(64) / 255, 0.01)
    parts = [fetch_features(db, name) for name in ("dinov2", "resnet:stage2", "pixels")]
    expected = np.concatenate([part / np.linalg.norm(part) for part in parts])
    assert fetch_features(db, "dinov2+resnet:stage2+pixels") == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("backbone", ["siglip+resnet:stage3", "dinov2:stage4/map"])
def test_model_stores_its_feature_spec(db, backbone):
    train_query = "SELECT backbone FROM train_wrsvm('colors', model => 'm', backbone => %s)"
    assert fetch_value(db, train_query, backbone.replace("+", ":pooled+")) == backbone
    db.execute("SELECT annotate.import_model(annotate.export_model('m'), 'copy')")
    assert fetch_value(db, "SELECT predict_label('copy', 'green')") == "green"
    assert fetch_value(db, "SELECT f1 FROM annotate.evaluate('colors', 'copy', 1)") == 1


def test_same_weights_with_another_input_are_another_backbone(db, weights_directory):
    (weights_directory.path / "twin.safetensors").hardlink_to(
        weights_directory.path / "resnet.safetensors"
    )
    weights_directory.write_manifest("twin", architecture="resnet")
    assert list(fetch_features(db, "twin")) == list(fetch_features(db, "resnet"))
    db.execute("SELECT train_wrsvm('colors', model => 'twin', backbone => 'twin')")
    assert fetch_value(db, "SELECT predict_label('twin')") == "red"

    weights_directory.write_manifest("twin", architecture="resnet", std=[0.5] * 3)
    assert_close(
        fetch_features(db, "twin"), weights_directory.models["resnet"](make_small_input() / 2)
    )
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="other weights or preprocessing"):
        fetch_value(db, "SELECT predict_label('twin', 'blue')")


@pytest.mark.parametrize(
    ("backbone", "error", "message"),
    [
        ("vgg", errors.UndefinedObject, '"dinov2", "dinov2-small", "pixels"'),
        ("resnet+", errors.UndefinedObject, "NAME:LAYER/map"),
        ("resnet/map", errors.UndefinedObject, "NAME:LAYER/map"),
        ("resnet:pooled/map", errors.UndefinedObject, "NAME:LAYER/map"),
        ("resnet:stage5", errors.UndefinedObject, '"stage4", "trunk"'),
        ("pixels:stage1", errors.UndefinedObject, "has no layer"),
        ("resnet+resnet18", errors.FeatureNotSupported, "64 and 224 pixels"),
        ("a+b+c+d+e", errors.ProgramLimitExceeded, "at most 4"),
    ],
)
def test_invalid_backbone_argument_is_reported(db, backbone, error, message):
    with pytest.raises(error, match=message):
        fetch_features(db, backbone)


@pytest.mark.parametrize(
    ("fields", "extra", "error", "message"),
    [
        ({"architecture": "vgg"}, {}, errors.FeatureNotSupported, '"resnet", "siglip"'),
        ({"architecture": "resnet"}, {}, errors.ObjectNotInPrerequisiteState, "no tensor"),
        ({"heads": 4}, {}, errors.ObjectNotInPrerequisiteState, "heads"),
        ({"input_size": 128}, {}, errors.ObjectNotInPrerequisiteState, "does not fit"),
        ({"std": [0, 0, 0]}, {}, errors.ObjectNotInPrerequisiteState, 'invalid "std"'),
        ({"mean": "gray"}, {}, errors.ObjectNotInPrerequisiteState, 'invalid "mean"'),
        ({"sha256": "0" * 64}, {}, errors.DataCorrupted, "checksum"),
        ({}, {"registers": 1.0}, errors.ObjectNotInPrerequisiteState, "unexpected tensor"),
    ],
)
def test_invalid_manifest_is_reported(db, weights_directory, fields, extra, error, message):
    import torch
    from safetensors.torch import load_file

    tensors = load_file(weights_directory.path / "siglip.safetensors")
    tensors |= {name: torch.tensor([number]) for name, number in extra.items()}
    weights_directory.add_backbone("bad", tensors, **{"architecture": "siglip"} | fields)
    with pytest.raises(error, match=message):
        fetch_features(db, "bad")


def fine_tune(db, backbone, **options):
    query = "SELECT backbone FROM train_wrsvm('colors', NULL, NULL, 'tuned', %s, %s)"
    return fetch_value(db, query, backbone, json.dumps({"fine_tune": True} | options))


@pytest.mark.parametrize("name", ["resnet", "dinov2", "siglip", "convnext-tiny"])
def test_fine_tuned_block_is_stored_in_its_model(db, name):
    scores_query = "SELECT annotate_image(make_image('red', 77), %s, 3)::jsonb"
    query = "SELECT train_wrsvm('colors', model => 'plain', backbone => %s)"
    db.execute(query, [name])
    fine_tune(db, name, passes=0)
    initial_scores = fetch_value(db, scores_query, "tuned")
    assert initial_scores == pytest.approx(fetch_value(db, scores_query, "plain"), abs=0.02)

    assert fine_tune(db, name, passes=2) == f"{name}:trunk/map"
    db.execute("SELECT annotate.import_model(annotate.export_model('tuned'), 'copy')")
    assert (
        fetch_value(db, scores_query, "copy")
        == fetch_value(db, scores_query, "tuned")
        != initial_scores
    )
    assert fetch_value(db, "SELECT f1 FROM annotate.evaluate('colors', 'copy', 1)") == 1


def test_fine_tuning_alexnet_learns_its_last_fully_connected_layer(db, weights_directory):
    from safetensors import safe_open
    from safetensors.numpy import load
    from support.reference_models import save_random_alexnet

    file = weights_directory.path / "alexnet.safetensors"
    if not file.exists():
        save_random_alexnet(file)
    assert fine_tune(db, "alexnet", passes=1, regularization=5) == "alexnet:trunk/map"
    model = load(db.execute("SELECT annotate.export_model('tuned')", binary=True).fetchone()[0])
    assert {"tuned.0", "tuned.1", "tuned.layout"} == {name for name in model if "tuned" in name}
    original_weights = safe_open(file, "numpy").get_tensor("classifier.4.weight").ravel()
    assert (
        0
        < np.linalg.norm(model["tuned.0"][0] - original_weights) / np.linalg.norm(original_weights)
        < 0.01
    )
    assert fetch_value(db, "SELECT f1 FROM annotate.evaluate('colors', 'tuned', 1)") == 1


@pytest.mark.parametrize("backbone", ["pixels", "resnet+dinov2", "resnet:stage2"])
def test_fine_tuning_needs_one_whole_network(db, backbone):
    with pytest.raises(errors.InvalidParameterValue, match="last block of one network"):
        fine_tune(db, backbone)
