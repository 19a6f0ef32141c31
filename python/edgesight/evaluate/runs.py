"""Running detectors over a data set, with what each scale finds and costs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgesight.core.errors import ImageError, named_error
from edgesight.core.references import ModelReference
from edgesight.core.workers import map_in_order
from edgesight.evaluate.listings import NOTHING, Scored
from edgesight.media.images import read_samples
from edgesight.tasks.detector import Detector, Pass

Size = tuple[int, int]


class Trial:
    """A detector as it is evaluated. Each stage adds a scale, and the last may add the flips.

    The arguments are `Detector`'s, but thresholds default to the model's evaluation thresholds.
    """

    def __init__(
        self,
        model: str,
        scales: Sequence[float] = (1,),
        flip: bool = False,
        score_threshold: float | None = None,
        nms_threshold: float | None = None,
        **options: Any,
    ) -> None:
        self.model, self.scales, self.flip = model, list(dict.fromkeys(scales)), flip
        self.stages = [f"x{scale:g}" for scale in self.scales] + ["flip"] * flip
        self.operating = Detector(model, scales=scales, flip=flip, **options)
        least, overlap = self.operating.evaluation_thresholds
        self.detector = self.operating.replace(
            score_threshold=least if score_threshold is None else score_threshold,
            nms_threshold=overlap if nms_threshold is None else nms_threshold,
        )

    def _staged_passes(self, size: Size) -> list[tuple[int, Pass]]:
        """Coarse passes belong to the first stage. A scale's tiles begin at the image's corner."""
        staged, scale = [], -1
        for x in self.detector.plan(*size).passes:
            scale += x.source[:2] == (0, 0) and not x.flipped
            staged.append((len(self.scales) if x.flipped else 0 if x.keeps_from else scale, x))
        return staged

    def detect(self, rgb: NDArray[Any]) -> list[Scored]:
        """What is found up to each stage."""
        passes = self._staged_passes((rgb.shape[1], rgb.shape[0]))
        omissions = [
            [index for index, (stage, _) in enumerate(passes) if stage > last]
            for last in range(len(self.stages) - 1)
        ]
        found = self.detector.detect_without(rgb, omissions, "rgb")
        return [Scored(faces.xyxy, faces.confidence) for faces in found]

    def flops(self, sizes: Iterable[Size]) -> list[dict[str, Any]] | None:
        """The mean and largest FLOPs an image, up to each stage. They need an ONNX graph.

        Every second look that an image may take is counted.
        """
        images = Counter(sizes)
        if (
            ModelReference.of(self.model).is_packed
            or self.detector.backend == "litert"
            or not images
        ):
            return None
        from edgesight.zoo.graphs import open_costs

        costs, uncounted = open_costs(self.model), set[str]()

        @cache
        def of_pass(size: Size) -> int:
            count = costs.count(size)
            uncounted.update(operator for operator, _ in count.uncounted())
            return count.totals()["flops"]

        added = np.zeros((len(images), len(self.stages)), np.int64)
        for row, size in zip(added, images, strict=True):
            for stage, one in self._staged_passes(size):
                row[stage] += of_pass(one.size)
            row[0] += sum(map(of_pass, self.detector.second_looks(*size)))
        return [
            {
                "mean": round(np.average(column, weights=list(images.values()))),
                "largest": int(column.max()),
                "uncounted": sorted(uncounted),
            }
            for column in added.cumsum(1).T
        ]


class ImageOutcome(NamedTuple):
    """One image's. If it failed, nothing was found in it."""

    size: Size | None
    found: list[list[Scored]]  # for each trial and stage
    error: str | None = None


def detect_images(
    trials: Sequence[Trial], paths: Iterable[Path], threads: int
) -> Iterator[ImageOutcome]:
    """Each image is decoded once for all trials."""

    def run(path: Path) -> ImageOutcome:
        try:
            rgb = read_samples(path)
            return ImageOutcome(
                (rgb.shape[1], rgb.shape[0]), [trial.detect(rgb) for trial in trials]
            )
        except ImageError as error:
            message = str(named_error(error, path))
            return ImageOutcome(None, [[NOTHING] * len(trial.stages) for trial in trials], message)

    return map_in_order(run, paths, threads)
