"""Measures a network's ranges on sample images, and how far int8 then strays from fp32."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edgesight import _core
from edgesight.compiler.build import Compilation
from edgesight.compiler.description import Vector
from edgesight.compiler.ir.graph import Reals
from edgesight.compiler.quantize.ranges import Ranges
from edgesight.core.errors import ArgumentError, ImageError
from edgesight.core.geometry import box_overlaps
from edgesight.media.images import read_samples
from edgesight.media.inputs import read_frame
from edgesight.tasks.detector import Detector
from edgesight.tasks.recognizer import EarRecognizer

if TYPE_CHECKING:
    from edgesight.core.frames import ImageLike

_MOST_PIXELS = 1024 * 768
MOST_IMAGES = 200


def calibrate(
    network: Compilation,
    paths: Sequence[Path],
    show_progress: Callable[[Sequence[Path]], Iterable[Path]] = iter,
) -> tuple[Ranges, Drift | EmbeddingDrift]:
    """On evenly spaced images. The ranges say whether the drift is acceptable."""
    paths = paths[:: max(-(-len(paths) // MOST_IMAGES), 1)]
    ranges = measure_ranges(network, show_progress(paths))
    embeds = isinstance(network.description.reading, Vector)
    measure = measure_embedding_drift if embeds else measure_drift
    drift = measure(network.bundle(ranges), show_progress(paths))
    return replace(ranges, accurate=drift.acceptable), drift


def measure_ranges(network: Compilation, images: Iterable[ImageLike]) -> Ranges:
    observing = network.bundle(raw_outputs=network.layers[1:])  # all but the image
    evaluator = _core.Evaluator(_core.Model(observing, _core.Precision.FP32), 1, None)
    seen: list[list[Reals]] = [[] for _ in network.layers]
    normalization = network.normalization
    for image in images:
        frame = read_frame(image)
        maps = evaluator.run(frame, *_input_size(network, *frame.first.shape[::-1]))
        colours = np.array([[plane.min(), plane.max(), plane.mean()] for plane in frame[:3]]).T
        colours *= 255 / (2 ** (frame.wide_bits or 8) - 1)
        seen[0].append((colours - normalization.mean) / normalization.std)
        for samples, values in zip(seen[1:], maps, strict=True):
            lowest, highest, mean = values.min(0), values.max(0), values.mean(0, np.float64)
            samples.append(np.array([lowest.min(0), highest.max(0), mean.mean(0)]))
    if not seen[0]:
        raise ArgumentError("calibration needs at least one image")
    pairs = zip(network.layers, seen, strict=True)
    return Ranges({layer.names[-1]: _summarize(np.array(x)) for layer, x in pairs}, network.digest)


def _summarize(samples: Reals) -> Reals:
    """The extremes are mostly faces, so none is clipped. Rounded as the ranges file will be."""
    return np.array(
        [samples[:, 0].min(0), samples[:, 1].max(0), samples[:, 2].mean(0)], np.float32
    ).astype(np.float64)


def _input_size(network: Compilation, width: int, height: int) -> tuple[int, int]:
    stated = network.source.manifest.input
    if size := stated.size or network.source.fixed_size:
        return size
    scale = min(1, (_MOST_PIXELS / (width * height)) ** 0.5)
    return stated.padded(round(width * scale)), stated.padded(round(height * scale))


@dataclass(frozen=True)
class Drift:
    """int8 against fp32, on the faces that either finds at the operating threshold."""

    faces: int
    matched: float  # the share that the other finds too, at its evaluation threshold
    mean_iou: float
    mean_confidence_change: float

    @property
    def acceptable(self) -> bool:
        enough = self.faces >= 20 and self.matched >= 0.98
        return enough and self.mean_iou >= 0.9 and self.mean_confidence_change <= 0.03

    def __str__(self) -> str:
        return (
            f"int8 against fp32, on {self.faces} faces in the calibration images:\n"
            f"  found by both            {self.matched:.1%}\n"
            f"  mean IoU                 {self.mean_iou:.3f}\n"
            f"  mean confidence change   {self.mean_confidence_change:.4f}"
        )


def measure_drift(bundle: bytes, paths: Iterable[Path]) -> Drift:
    plain = [
        Detector(bundle, precision=precision, size="published") for precision in ("fp32", "int8")
    ]
    lenient = [x.replace(score_threshold=x.evaluation_thresholds[0]) for x in plain]
    overlaps, changes = [], []
    for samples in map(read_samples, paths):
        found = [detector.detect(samples, pixel_format="rgb") for detector in lenient]
        for faces, others in (found, found[::-1]):
            for face in faces[faces.confidence >= plain[0].score_threshold]:
                iou = box_overlaps(face.xyxy[None], others.xyxy)[0]
                overlaps.append(iou.max(initial=0))
                if overlaps[-1] >= 0.5:
                    changes.append(abs(face.confidence - others.confidence[iou.argmax()]))
    if not changes:
        return Drift(len(overlaps) // 2, 0.0, 0.0, 0.0)
    matched = [iou for iou in overlaps if iou >= 0.5]
    return Drift(
        len(overlaps) // 2,
        len(matched) / len(overlaps),
        float(np.mean(matched)),
        float(np.mean(changes)),
    )


@dataclass(frozen=True)
class EmbeddingDrift:
    """The cosines between int8's embeddings and fp32's."""

    crops: int
    mean: float
    lowest: float

    @property
    def acceptable(self) -> bool:
        return self.crops >= 20 and self.mean >= 0.995

    def __str__(self) -> str:
        return (
            f"int8 against fp32, on {self.crops} calibration crops:\n"
            f"  mean cosine     {self.mean:.4f}\n"
            f"  lowest cosine   {self.lowest:.4f}"
        )


def measure_embedding_drift(bundle: bytes, paths: Iterable[Path]) -> EmbeddingDrift:
    floats, integers = (EarRecognizer(bundle, precision=x) for x in ("fp32", "int8"))
    cosines = []
    for samples in map(read_samples, paths):
        with suppress(ImageError):  # a blank or tiny crop has no embedding to compare
            cosines.append(float(floats.embed(samples, "rgb") @ integers.embed(samples, "rgb")))
    return EmbeddingDrift(
        len(cosines), sum(cosines) / max(len(cosines), 1), min(cosines, default=0)
    )
