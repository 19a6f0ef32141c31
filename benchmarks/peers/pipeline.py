"""Preparation and decoding around another runtime, as a careful user would write them.

The graph is clean, has a fixed shape and stops at its last convolutions. Thresholds are applied
to logits, and only the anchors that pass are decoded.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import cv2
import edgesight as es
import numpy as np
from edgesight.compiler.build import Compilation
from edgesight.compiler.heads.columns import Heads
from edgesight.compiler.onnx import graphs
from edgesight.compiler.source import SourceModel
from edgesight.zoo.catalog import find_manifest
from edgesight.zoo.graphs import open_source


class BaseJob(ABC):
    """One model's graph at a fixed size, and the work before and after it."""

    def __init__(self, source: SourceModel, size: tuple[int, int]) -> None:
        self.manifest, self.size = source.manifest, size
        self.outputs = [output.name for output in source.body.graph.output]
        self.graph = graphs.cut(source.body, self.outputs, size)
        self.input_name = source.input_name
        stated = self.manifest.input
        self.mean, self.std = stated.bgr(stated.mean), stated.bgr(stated.std)
        self.red_first = stated.channels == "rgb"
        self._planes = np.empty((3, size[1], size[0]), np.uint8)

    @abstractmethod
    def fitted(self, frame: Any) -> Any:
        """BGR bytes of the network's size."""

    @abstractmethod
    def decode(self, maps: Sequence[Any]) -> Any: ...

    def planar(self, frame: Any) -> Any:
        """Normalised floats, channels first. This is quicker than cv2.dnn.blobFromImage."""
        order = slice(None, None, -1 if self.red_first else 1)
        cv2.split(self.fitted(frame), list(self._planes[order]))
        planes = self._planes.astype(np.float32)
        if any(self.mean):
            planes -= np.array(self.mean[order], np.float32)[:, None, None]
        if self.std != [1, 1, 1]:
            planes *= 1 / np.array(self.std[order], np.float32)[:, None, None]
        return planes[None]


class EarJob(BaseJob):
    def __init__(self, name: str) -> None:
        source = open_source(find_manifest(name))
        super().__init__(source, source.fixed_size)

    def fitted(self, frame: Any) -> Any:
        height, width = frame.shape[:2]
        across, down = max(width // self.size[0], 1), max(height // self.size[1], 1)
        if across * down > 1:
            boxes = frame[height % down // 2 :, width % across // 2 :]
            boxes = boxes[: height - height % down, : width - width % across]
            frame = cv2.resize(
                boxes, (width // across, height // down), interpolation=cv2.INTER_AREA
            )
        return cv2.resize(frame, self.size)

    def decode(self, maps: Sequence[Any]) -> Any:
        embedding = maps[0].ravel()
        return embedding / math.sqrt(embedding @ embedding)


class Job(BaseJob):
    """A detector at one frame size."""

    def __init__(self, name: str, frame_size: tuple[int, int]) -> None:
        self.name, self.frame_size = name, frame_size
        source = open_source(find_manifest(name))
        heads = Compilation(source).description.reading
        assert isinstance(heads, Heads)
        self.heads = heads
        (only_pass,) = es.Detector(name, size="published").plan(*frame_size).passes
        super().__init__(source, only_pass.size)
        self.content = only_pass.content[2:]
        self._levels = [_Level(self, index) for index in range(len(self.heads.columns))]

    def fitted(self, frame: Any) -> Any:
        if self.content != self.frame_size:
            frame = cv2.resize(frame, self.content)
        if self.content != self.size:
            right, below = self.size[0] - self.content[0], self.size[1] - self.content[1]
            frame = cv2.copyMakeBorder(
                frame, 0, below, 0, right, cv2.BORDER_CONSTANT, value=self.mean
            )
        return frame

    def decode(self, maps: Sequence[Any]) -> Any:
        """Corners, from (1, channels, height, width) maps."""
        found = [x for level in self._levels if (x := level.survivors(maps)) is not None]
        if not found:
            return np.empty((0, 4))
        values, priors = (np.concatenate(x) for x in zip(*found, strict=True))
        count = self._levels[0].score_count
        if self.heads.score_squash == "softmax":
            scores = 1 - 1 / np.exp(values[:, :count] - values[:, :1]).sum(1)
        else:
            scores = 1 / (1 + np.exp(-values[:, 0]))
        if self.heads.columns[0][0]["quality"]:
            quality, count = values[:, count], count + 1
            squashed = self.heads.quality_squash == "sigmoid"
            scores = np.sqrt(
                scores * (1 / (1 + np.exp(-quality)) if squashed else quality.clip(0, 1))
            )
        centre_gain, size_gain = self.manifest.decoder.gains
        sizes = priors[:, 2:] * np.exp(size_gain * values[:, count + 2 : count + 4])
        centres = priors[:, :2] + centre_gain * values[:, count : count + 2] * priors[:, 2:]
        return self.suppress(centres - sizes / 2, sizes, scores)

    def suppress(self, corners: Any, sizes: Any, scores: Any) -> Any:
        limits = self.manifest.thresholds
        kept = list(cv2.dnn.NMSBoxes(np.hstack([corners, sizes]), scores, limits.score, limits.nms))
        scale = np.divide(self.frame_size, self.content)
        return np.hstack([corners[kept] * scale, (corners[kept] + sizes[kept]) * scale])


class _Level:
    def __init__(self, job: Job, index: int) -> None:
        anchors = job.heads.columns[index]
        self._job, self._index, self._priors = job, index, np.empty(0)
        self.score_count = len(anchors[0]["scores"])
        table = np.array([[x for field in a.values() for x in field] for a in anchors])
        self._maps, self._channels = table[0, :, 0], table[:, :, 1]
        self._by_map = [(m, np.flatnonzero(self._maps == m)) for m in np.unique(self._maps)]
        least = job.manifest.thresholds.score ** (2 if anchors[0]["quality"] else 1)
        self._floor = math.log(least / (1 - least) / max(self.score_count - 1, 1))

    def survivors(self, maps: Sequence[Any]) -> tuple[Any, Any] | None:
        logits = maps[self._maps[0]][0][self._channels[:, : self.score_count]]
        margins = logits[:, 1:].max(1) - logits[:, 0] if self.score_count > 1 else logits[:, 0]
        passed = np.flatnonzero(margins > self._floor)
        if not passed.size:
            return None
        if not self._priors.size:
            self._priors = self._make_priors(*margins.shape[1:])
        anchor, y, x = np.unravel_index(passed, margins.shape)
        values = np.empty((len(passed), len(self._maps)), np.float32)
        channels = self._channels[anchor]
        for index, columns in self._by_map:
            values[:, columns] = maps[index][0][channels[:, columns], y[:, None], x[:, None]]
        return values, self._priors[y, x, anchor]

    def _make_priors(self, rows: int, columns: int) -> Any:
        decoder, (width, height) = self._job.manifest.decoder, self._job.size
        stride = decoder.strides[self._index]
        steps = (width / columns, height / rows) if decoder.strides_from_grid else (stride, stride)
        priors = np.tile(np.array(decoder.anchors(self._index), np.float32), (rows, columns, 1, 1))
        priors[..., :2] += np.dstack(np.meshgrid(range(columns), range(rows)))[:, :, None]
        priors[..., :2] *= steps
        return priors
