"""A small SigLIP text tower of timm's blocks with random weights, and a tokenizer for it."""

import string
import struct

import torch
from small_networks import HEAD_COUNT, randomize_weights, rename_tensors
from timm.layers import GELUTanh, LayerNorm
from timm.models.vision_transformer import Block

WIDTH = 64 * HEAD_COUNT
TOKEN_COUNT = 64
PIECES = ["<pad>", "</s>", "<unk>", "▁", "é", "▁photo", "▁red", *string.ascii_lowercase]
END_TOKEN = PIECES.index("</s>")


def build_tokenizer():
    """A SentencePiece model's protocol buffer: the pieces, each with its score and kind."""
    kinds = {"<pad>": 3, "</s>": 3, "<unk>": 2}
    model = b""
    for piece in PIECES:
        text = piece.encode()
        layout = f"<BB{len(text)}sBfBB"
        fields = struct.pack(layout, 0x0A, len(text), text, 0x15, -1, 0x18, kinds.get(piece, 1))
        model += bytes([0x0A, len(fields)]) + fields
    return model


class TextTower(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.token_embedding = torch.nn.Embedding(len(PIECES), WIDTH)
        self.position_embedding = torch.nn.Embedding(TOKEN_COUNT, WIDTH)
        kinds = {"qkv_bias": True, "act_layer": GELUTanh, "norm_layer": LayerNorm}
        self.blocks = torch.nn.Sequential(*(Block(WIDTH, HEAD_COUNT, **kinds) for _ in range(2)))
        self.final_layer_norm = LayerNorm(WIDTH)
        self.head = torch.nn.Linear(WIDTH, WIDTH)
        randomize_weights(self)

    def forward(self, pieces):
        tokens = torch.tensor(
            [PIECES.index(piece) for piece in pieces] + [END_TOKEN] * TOKEN_COUNT
        )[:TOKEN_COUNT]
        rows = self.token_embedding(tokens) + self.position_embedding.weight
        return self.head(self.final_layer_norm(self.blocks(rows[None]))[0, -1])

    def export_tensors(self):
        names = {
            "token_embedding": "embeddings.token_embedding",
            "position_embedding": "embeddings.position_embedding",
            "blocks": "encoder.layers",
            "attn.qkv": "self_attn.qkv",
            "attn.proj": "self_attn.out_proj",
            ".norm": ".layer_norm",
        }
        tensors = rename_tensors(self, names, ["q_proj", "k_proj", "v_proj"])
        return {f"text_model.{name}": tensor for name, tensor in tensors.items()}
