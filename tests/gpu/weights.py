"""Installs weights for the GPU bundle's backbones: those in $WEIGHTS, or else random ones."""

import json
import os
import shutil
from pathlib import Path

import timm
from reference import small_networks
from safetensors.torch import save_file
from support.paths import PREFIX

WEIGHTS_DIRECTORY = PREFIX / "share/pg_annotate"


def make_timm_tensors(name):
    return small_networks.randomize_weights(timm.create_model(name)).state_dict()


def make_siglip_tensors():
    shape = {"img_size": 224, "embed_dim": 768, "num_heads": 12, "depth": 12}
    return small_networks.build_siglip(shape)[1]


RANDOM_TENSORS = {
    "convnext-tiny": lambda: make_timm_tensors("convnext_tiny.fb_in22k"),
    "resnet18": lambda: make_timm_tensors("resnet18"),
    "siglip-base": make_siglip_tensors,
}


def main():
    for name, make_tensors in RANDOM_TENSORS.items():
        installed = WEIGHTS_DIRECTORY / f"{name}.safetensors"
        source_path = Path(os.environ.get("WEIGHTS") or WEIGHTS_DIRECTORY, installed.name)
        print(f"{name}: {source_path if source_path.exists() else 'random'}")
        if source_path.exists():
            shutil.copyfile(source_path, installed)
        else:
            save_file(make_tensors(), installed)
        installed.chmod(0o644)
        manifest = json.loads((WEIGHTS_DIRECTORY / f"{name}.json").read_text())
        unchecked_manifest = {
            key: value for key, value in manifest.items() if not key.endswith("sha256")
        }
        (WEIGHTS_DIRECTORY / f"{name}.json").write_text(json.dumps(unchecked_manifest))


if __name__ == "__main__":
    main()
