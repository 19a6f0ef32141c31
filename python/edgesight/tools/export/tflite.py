"""Makes a .tflite file of a model, and proves that it computes what the original does."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from edgesight.backends.interpreters import TfliteNetwork, import_litert
from edgesight.backends.loading import Runtime
from edgesight.compiler.emit.wire import seal
from edgesight.compiler.source import SourceModel
from edgesight.core.errors import ArgumentError, ModelError
from edgesight.core.manifest import Input, Manifest, naming
from edgesight.media.images import SAMPLE_PHOTO
from edgesight.tools.export.converter import convert, find_converter
from edgesight.zoo.graphs import open_source
from edgesight.zoo.tflite import write_export

TOLERANCE = 2e-4  # of an output's largest value
_LONGEST_SIDE = 8192
# Odd and even sides at every level, where the model's alignment allows them.
_CHECKED_SIZES = ((640, 512), (321, 449), (154, 70), (1, 1))


def export_tflite(manifest: Manifest, size: tuple[int, int] | None) -> tuple[bytes, float]:
    """The file, and its outputs' largest relative difference from onnxruntime's."""
    import_litert()
    original = Runtime(manifest.path, None, "onnxruntime").infer
    assert original
    source = open_source(manifest)
    size = _checked_size(source, size)
    width, height = source.probe_size
    shapes = [x.shape for x in original(np.zeros((1, 3, height, width), np.float32))]
    description = _describe(source, shapes, size)
    program, digest = find_converter(), hashlib.sha256(source.weights).hexdigest()

    samples = list(_samples(manifest.input, size))
    expected = list(map(original, samples))
    with naming(manifest):
        network = convert(program, source.body, size)
        outputs = TfliteNetwork("the converted network", network, "cpu", 1)(samples[0])
        if len(outputs) != len(shapes):
            raise ModelError(f"onnx2tf gave it {len(outputs)} outputs, not {len(shapes)}")
        layout = list(map(_has_channels_last, outputs, expected[0]))
        content = write_export(network, description, layout, digest)
        exported = Runtime(content, None, "litert").infer
        assert exported
        differences = []
        for planes, wanted in zip(samples, expected, strict=True):
            differences.append(max(map(_difference, exported(planes), wanted)))
            if differences[-1] > TOLERANCE:
                raise ModelError(
                    f"the converted network does not match the original at {planes.shape[3]}x"
                    f"{planes.shape[2]} (a difference of {differences[-1]:.2g}, over {TOLERANCE}), "
                    "so nothing was written" + ("" if size else "; a fixed --size may convert")
                )
    return content, max(differences)


def _checked_size(source: SourceModel, size: tuple[int, int] | None) -> tuple[int, int] | None:
    name, stated, fixed = source.manifest.name, source.manifest.input, source.fixed_size
    if fixed and size and size != fixed:
        raise ArgumentError(f"{name} runs only at {fixed[0]}x{fixed[1]}")
    if size and not fixed and any(x != stated.padded(x) or x > _LONGEST_SIDE for x in size):
        raise ArgumentError(
            f"{name} needs sides that are multiples of {stated.align}, from {stated.min_side} to "
            f"{_LONGEST_SIDE}"
        )
    return fixed or size


def _describe(
    source: SourceModel, shapes: Sequence[Sequence[int]], size: tuple[int, int] | None
) -> bytes:
    manifest = source.manifest
    if size and manifest.input.size:  # its authors stretch images, now to this size
        manifest = replace(manifest, input=replace(manifest.input, size=size))
    description = replace(source.describe(shapes), manifest=manifest, fixed_size=size)
    return seal(description.sections(), description.version)


def _samples(stated: Input, size: tuple[int, int] | None) -> Iterator[Any]:
    """The sample photo, then noise, which shows a wrong border or a shift by one pixel best."""
    sizes = (
        [size] * 2 if size else [(stated.padded(w), stated.padded(h)) for w, h in _CHECKED_SIZES]
    )
    with Image.open(SAMPLE_PHOTO) as photo:
        images = [np.asarray(photo.resize(sizes[0]))[..., ::-1]]
    random = np.random.default_rng(0)
    images += [random.integers(0, 256, (h, w, 3), np.uint8) for w, h in sizes[1:]]
    for bgr in images:
        normalised = (bgr - np.array(stated.bgr(stated.mean))) / stated.bgr(stated.std)
        planes = normalised.transpose(2, 0, 1)[None, :: -1 if stated.channels == "rgb" else 1]
        yield np.ascontiguousarray(planes, np.float32)


def _has_channels_last(found: Any, expected: Any) -> bool:
    """onnx2tf chooses for each output, and the shape alone may fit either way."""
    if found.ndim != 4:
        return False
    return _difference(found.transpose(0, 3, 1, 2), expected) < _difference(found, expected)


def _difference(found: Any, expected: Any) -> float:
    if found.shape != expected.shape:
        return np.inf
    ratio = np.abs(found - expected).max() / max(np.abs(expected).max(), 1e-6)
    return float(ratio) if np.isfinite(ratio) else np.inf
