"""Writes a trained network as ONNX, with the manifest that `EarRecognizer` loads."""

import copy
import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from edgesight.compiler.build import Compilation
from edgesight.core.files import write_whole
from edgesight.core.manifest import read_manifest
from edgesight.tools.calibrate import calibrate
from edgesight.tools.train.ear.network import INPUT_SIDE, EdgeEar
from edgesight.tools.train.onnx_file import trace
from edgesight.zoo.graphs import open_source

MANIFEST = """\
description = "An ear model made by edgesight train ear"

[weights]
file = {file}
sha256 = "{sha256}"
{ranges}
[input]
channels = "rgb"
mean = 127.5
std = 127.5
size = [{side}, {side}]

[embedding]
output = "embedding"
false_match_curve = [
{curve}]
"""


def to_onnx(network: EdgeEar) -> bytes:
    """For one image. Weights keep the names and shapes that they have in the state dict."""
    twin = copy.deepcopy(network)
    return trace(twin, INPUT_SIDE, ["embedding"], opset_version=17, do_constant_folding=False)


def export(
    network: EdgeEar,
    manifest: Path,
    false_match_curve: Iterable[tuple[float, float]],
    calibration: Sequence[Path] = (),
) -> None:
    """With `calibration`, paths of ear crops, the model gets ranges for int8 too."""
    content, onnx_path = to_onnx(network), manifest.with_suffix(".onnx")
    fields = {
        "file": json.dumps(onnx_path.name, ensure_ascii=False),
        "sha256": hashlib.sha256(content).hexdigest(),
        "side": INPUT_SIDE,
        "curve": "".join(f"  [{rate:.6g}, {score:.6g}],\n" for rate, score in false_match_curve),
    }
    write_whole(onnx_path, content)
    write_whole(manifest, MANIFEST.format(ranges="", **fields))
    described = read_manifest(manifest)  # it refuses a curve that makes no sense
    if calibration:
        ranges_path = manifest.with_suffix(".npz")
        calibrate(Compilation(open_source(described)), calibration)[0].save(ranges_path)
        line = f"ranges = {json.dumps(ranges_path.name, ensure_ascii=False)}\n"
        write_whole(manifest, MANIFEST.format(ranges=line, **fields))
