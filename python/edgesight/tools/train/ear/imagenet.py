"""Starts the narrow network from timm's `edgenext_xx_small.in1k` weights."""

import re
from pathlib import Path

import torch
from torch import Tensor

from edgesight.core.errors import ModelError, import_optional
from edgesight.tools.train.ear.network import EdgeEar, LoRaLin

MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
RENAMES = {
    r"^stem": "stages.0.entry",
    "downsample": "entry",
    "conv_dw": "depthwise",
    "convs": "filters",
    r"pos_embd\.token_projection": "position",
    r"(?<=\d)\.norm\.": ".mlp.norm.",
    "norm_xca": "attention.norm",
    "gamma_xca": "attention.scale",
    "gamma": "mlp.scale",
    r"xca\.proj": "attention.project",
    "xca": "attention",
    "fc1": "widen",
    "fc2": "narrow",
    r"head\.norm": "norm",
}


def renamed(name: str) -> str:
    for pattern, replacement in RENAMES.items():
        name = re.sub(pattern, replacement, name)
    return name


def factorise(matrix: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    """The (up, down) pair of that rank whose product is nearest."""
    left, values, right = torch.linalg.svd(matrix, full_matrices=False)
    roots = values[:rank].sqrt()
    return left[:, :rank] * roots, roots[:, None] * right[:rank]


def load_imagenet(network: EdgeEar, path: Path) -> None:
    """Fill every layer but the head."""
    safetensors = import_optional("safetensors.torch", "train")
    try:
        state = {renamed(name): value for name, value in safetensors.load_file(path).items()}
        stem = state["stages.0.entry.0.weight"] / torch.tensor(DEVIATION)[:, None, None]
        state["stages.0.entry.0.weight"] = stem / 2
        state["stages.0.entry.0.bias"] += stem.sum((2, 3)) @ (0.5 - torch.tensor(MEAN))
        for name, layer in network.stages.named_modules(prefix="stages"):
            if isinstance(layer, LoRaLin):
                up, down = factorise(state[f"{name}.weight"], layer.down.out_features)
                state[f"{name}.up.weight"], state[f"{name}.down.weight"] = up, down
                state[f"{name}.up.bias"] = state[f"{name}.bias"]
        for name, weight in network.state_dict().items():
            if not name.startswith("head"):
                weight.copy_(state[name].reshape(weight.shape))
    except Exception as error:  # safetensors' own errors have no narrower base
        raise ModelError(f"{path}: not timm's edgenext_xx_small weights ({error})") from error
