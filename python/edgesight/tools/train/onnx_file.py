"""A torch network as ONNX."""

import io
import warnings
from typing import Any

import torch
from torch import nn


def trace(network: nn.Module, side: int, outputs: list[str], **options: Any) -> bytes:
    """Its input, "image", is one square of this side. The options are `torch.onnx.export`'s."""
    content = io.BytesIO()
    with warnings.catch_warnings():
        # The exporter that replaces this one would add onnxscript to the dependencies.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            network.cpu().float().eval(),
            (torch.zeros(1, 3, side, side),),
            content,  # type: ignore[arg-type]
            input_names=["image"],
            output_names=outputs,
            dynamo=False,
            **options,
        )
    return content.getvalue()
