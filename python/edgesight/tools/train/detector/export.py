"""Writes a trained network as ONNX, with the manifest that `Detector` loads."""

import copy
import hashlib
import json
import math
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from edgesight.core.files import write_whole
from edgesight.tools.train.detector.network import BOX, LANDMARKS, SCORE, STRIDES, Nano
from edgesight.tools.train.onnx_file import trace

OUTPUTS = [f"level_{stride}" for stride in STRIDES]
SIZE_SLOPE, NEUTRAL_SIZE = 0.6, 32
MANIFEST = """\
description = "A face detector made by edgesight train detector"

[weights]
file = {file}
sha256 = "{sha256}"

[input]
channels = "bgr"
align = 16
min_side = 64

[outputs]
{outputs}
score_activation = "sigmoid"

[decoder]
kind = "centre"
strides = {strides}

[thresholds]
score = 0.35
nms = 0.3
eval_score = 0.03
eval_nms = 0.45

[faces]
smallest = 18
largest = 240
second_look = 40
"""


def doubting_small_faces(network: Nano) -> Nano:
    """A copy whose finest score logits rise with the logarithm of the box's size.

    Most false faces are tiny, and larger faces matter more.
    A head's log sizes are as linear as its logit, so this costs nothing at run time.
    """
    twin = copy.deepcopy(network)
    finest = twin.heads[0].state_dict()
    for values in finest.values():
        values[SCORE] += SIZE_SLOPE * values[BOX][2:].mean(0)
    finest["bias"][SCORE] += SIZE_SLOPE * math.log(STRIDES[0] / NEUTRAL_SIZE)
    return twin


def to_onnx(network: Nano) -> bytes:
    """Batch norm is folded. Height and width are free."""
    axes = {name: {2: f"{name}_height", 3: f"{name}_width"} for name in ["image", *OUTPUTS]}
    model = onnx.load_from_string(trace(network, 64, OUTPUTS, dynamic_axes=axes, opset_version=13))
    for tensor in model.graph.initializer:
        # Half precision loses no accuracy, and the file then compresses a third better.
        weights = numpy_helper.to_array(tensor)
        rounded = weights.astype(np.float16).astype(weights.dtype)
        tensor.CopyFrom(numpy_helper.from_array(rounded, tensor.name))
    return bytes(model.SerializeToString())


def export(network: Nano, manifest: Path, with_landmarks: bool = True) -> None:
    content, onnx_path = to_onnx(doubting_small_faces(network)), manifest.with_suffix(".onnx")
    channels = {"scores": slice(SCORE, SCORE + 1), "boxes": BOX}
    if with_landmarks:
        channels["landmarks"] = LANDMARKS
    outputs = (
        f"{field} = {json.dumps([f'{name}[{span.start}:{span.stop}]' for name in OUTPUTS])}"
        for field, span in channels.items()
    )
    text = MANIFEST.format(
        file=json.dumps(onnx_path.name, ensure_ascii=False),
        sha256=hashlib.sha256(content).hexdigest(),
        outputs="\n".join(outputs),
        strides=list(STRIDES),
    )
    write_whole(onnx_path, content)
    write_whole(manifest, text)
