"""The publishers' implementations of the backbones, as references."""

import io
import json

import numpy as np
import timm
import torch
import torchvision
from PIL import Image, ImageCms, ImageOps
from safetensors.torch import load_file, save_file

from support.paths import PREFIX, ROOT

WEIGHTS_DIRECTORY = PREFIX / "share/pg_annotate"


def read_manifest(backbone):
    return json.loads((ROOT / f"models/{backbone}.json").read_text())


def convert_to_srgb(image):
    if image.mode != "RGB" or "icc_profile" not in image.info:
        return image.convert("RGB")
    profile = io.BytesIO(image.info["icc_profile"])
    return ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"))


def save_random_alexnet(file):
    """Scales the weights up: with torchvision's initialization, the biases dominate the output."""
    torch.manual_seed(0)
    model = torchvision.models.alexnet()
    for weights in model.parameters():
        if weights.dim() > 1:
            weights.data *= 6**0.5
    save_file(model.state_dict(), file)
    file.chmod(0o644)


class ReferenceModel(torch.nn.Module):
    """Maps uint8 pixels of shape (n, height, width, 3) to the publisher's pooled features."""

    def __init__(self, backbone, directory=WEIGHTS_DIRECTORY):
        super().__init__()
        manifest = read_manifest(backbone)
        self.architecture = manifest["architecture"]
        self.mean, self.std = (255 * torch.tensor(manifest[key]) for key in ("mean", "std"))
        file = directory / f"{backbone}.safetensors"
        if self.architecture == "alexnet":
            self.body = torchvision.models.alexnet()
            self.body.load_state_dict(load_file(file))
            self.body.classifier[6] = torch.nn.Identity()
        elif self.architecture in ("dinov2", "siglip"):
            import transformers  # Only the benchmarks install it.

            dinov2 = self.architecture == "dinov2"
            model_class = transformers.Dinov2Model if dinov2 else transformers.SiglipVisionModel
            size = {"hidden_size": 384, "num_attention_heads": 6, "image_size": 518}
            config = model_class.config_class(**size if dinov2 else {})
            self.body, loading_info = model_class.from_pretrained(
                None, config=config, state_dict=load_file(file), output_loading_info=True
            )
            assert not loading_info["missing_keys"]
        else:
            name = manifest["repository"].removeprefix("timm/")
            self.body = timm.create_model(name, checkpoint_path=file)
            self.body.reset_classifier(0)
        self.eval()

    @torch.inference_mode()
    def extract_features(self, file):
        """Decodes the bytes in `file` at full size, oriented and in sRGB, and embeds them."""
        image = convert_to_srgb(ImageOps.exif_transpose(Image.open(io.BytesIO(file))))
        pixels = np.array(image.resize((224, 224), Image.BICUBIC))
        return self(torch.tensor(pixels)[None])[0].numpy()

    def forward(self, pixels):
        output = self.body(((pixels.float() - self.mean) / self.std).permute(0, 3, 1, 2))
        if self.architecture == "dinov2":
            tokens = output.last_hidden_state
            return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)
        return output.pooler_output if self.architecture == "siglip" else output
