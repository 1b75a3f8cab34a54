"""Small networks of timm's with random weights, and their tensors under the publishers' names."""

import timm
import torch
from timm.layers import resample_abs_pos_embed
from timm.models.vision_transformer import VisionTransformer

INPUT_SIZE = 64
HEAD_COUNT = 2
SHAPE = {"img_size": INPUT_SIZE, "embed_dim": 64 * HEAD_COUNT, "num_heads": HEAD_COUNT, "depth": 4}


def randomize_weights(model):
    """Randomizes every tensor, so that no norm, bias or scale is an identity."""
    torch.manual_seed(0)
    for name, tensor in model.state_dict().items():
        if name.endswith(("running_var", "gamma")) or (tensor.dim() == 1 and "weight" in name):
            tensor.uniform_(0.5, 1.5)
        elif tensor.dim() in (2, 4):
            tensor.normal_(0, tensor[0].numel() ** -0.5)
        elif tensor.is_floating_point():
            tensor.normal_(0, 0.3)
    return model.eval()


def rename_tensors(model, names, qkv_names):
    tensors = {}
    for name, tensor in model.state_dict().items():
        for old, new in names.items():
            name = name.replace(old, new)
        parts = qkv_names if ".qkv." in name else ["qkv"]
        for part, values in zip(parts, tensor.chunk(len(parts)), strict=True):
            tensors[name.replace("qkv", part)] = values.clone()
    return tensors


def build_resnet():
    shape = {"layers": (1, 2, 1, 2), "channels": (16, 32, 32, 48)}
    model = randomize_weights(timm.create_model("resnet50", num_classes=0, **shape))
    return model, model.state_dict()


def build_dinov2():
    """Its positions are stored for a larger image, as the real ones are."""
    model = randomize_weights(
        VisionTransformer(patch_size=8, init_values=1, num_classes=0, **SHAPE)
    )
    names = {
        "cls_token": "embeddings.cls_token",
        "pos_embed": "embeddings.position_embeddings",
        "patch_embed.proj": "embeddings.patch_embeddings.projection",
        "blocks": "encoder.layer",
        "attn.qkv": "attention.attention.qkv",
        "attn.proj": "attention.output.dense",
        ".ls": ".layer_scale",
        "gamma": "lambda1",
        "norm.": "layernorm.",
    }
    tensors = rename_tensors(model, names, ["query", "key", "value"])
    positions = tensors[names["pos_embed"]] = torch.randn(1, 1 + 13 * 13, model.embed_dim)
    model.pos_embed.data = resample_abs_pos_embed(positions, (8, 8), antialias=False)

    def extract_features(pixels):
        tokens = model.forward_features(pixels)
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)

    model.forward = extract_features
    return model, tensors


def build_siglip(shape=SHAPE):
    shape = shape | {"class_token": False, "global_pool": "map", "act_layer": "gelu_tanh"}
    model = randomize_weights(VisionTransformer(patch_size=16, num_classes=0, **shape))
    names = {
        "pos_embed": "embeddings.position_embedding.weight",
        "patch_embed.proj": "embeddings.patch_embedding",
        "attn_pool.latent": "head.probe",
        "attn_pool.proj": "head.attention.out_proj",
        "attn_pool.norm.": "head.LN.",
        "attn_pool": "head",
        "blocks": "encoder.layers",
        "attn.qkv": "self_attn.qkv",
        "attn.proj": "self_attn.out_proj",
        "norm.": "post_layernorm.",
        ".norm": ".layer_norm",
        ".LN.": ".layernorm.",
    }
    tensors = rename_tensors(model, names, ["q_proj", "k_proj", "v_proj"])
    tensors[names["pos_embed"]].squeeze_(0)
    for part in ("weight", "bias"):
        halves = [tensors.pop(f"head.{half}.{part}") for half in ("q", "kv")]
        tensors[f"head.attention.in_proj_{part}"] = torch.cat(halves)
    vision = {f"vision_model.{name}": tensor for name, tensor in tensors.items()}
    return model, vision | {"text_model.head.bias": torch.zeros(3)}
