from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgesight.core.frames import Frame

_Floats = NDArray[np.float32]
_Infer = Callable[[_Floats], Sequence[_Floats]]
_Rect = tuple[int, int, int, int]

VERSION: str

class Task(Enum):
    BOXES = ...
    EMBEDDING = ...
    OUTPUTS = ...

class Precision(Enum):
    AUTO = ...
    FP32 = ...
    INT8 = ...

class SizeMode(Enum):
    AUTO = ...
    PUBLISHED = ...
    GIVEN = ...

def check_image_size(width: int, height: int, /) -> None: ...
def split_channels(
    array: NDArray[Any], pixel_format: int, height: int, /
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]: ...
def to_bgr(frame: Frame, /) -> NDArray[np.uint8]: ...
def warp(frame: Frame, origin: complex, step: complex, size: int, /) -> NDArray[np.uint8]: ...
def has_fast_integers() -> bool: ...
def instruction_sets() -> list[str]: ...
def hard_nms(
    boxes: _Floats, scores: _Floats, labels: NDArray[np.int32] | None, iou: float, floor: float, /
) -> NDArray[np.int64]: ...
def soft_nms(
    boxes: _Floats,
    scores: _Floats,
    labels: NDArray[np.int32] | None,
    gaussian: bool,
    iou: float,
    sigma: float,
    floor: float,
    /,
) -> tuple[NDArray[np.int64], _Floats]: ...
def decode_boxes(deltas: _Floats, priors: _Floats, centre: float, size: float, /) -> _Floats: ...
def decode_landmarks(deltas: _Floats, priors: _Floats, points: int, gain: float, /) -> _Floats: ...

class LowRankLinear:
    def __init__(
        self,
        down: NDArray[np.float32 | np.int8],
        down_scales: _Floats | None,
        up: NDArray[np.float32 | np.int8],
        up_scales: _Floats | None,
        bias: _Floats | None,
        run: int,
        /,
    ) -> None: ...
    def apply(self, x: _Floats, /) -> _Floats: ...

class Model:
    name: str
    classes: list[str]
    precision: Precision
    isa: str
    task: Task
    embedding: tuple[int, bytes, list[tuple[float, float]]]
    smallest_face: float
    operating_thresholds: tuple[float, float]
    evaluation_thresholds: tuple[float, float]
    def __init__(self, bundle: bytes, precision: Precision, /) -> None: ...
    @staticmethod
    def described_by(sections: dict[bytes, bytes], /) -> Model: ...
    def layers(self) -> list[tuple[int, int, int, int, int, int, int]]: ...
    def plan(
        self, options: DetectorOptions, width: int, height: int, /
    ) -> tuple[list[tuple[_Rect, tuple[int, int], _Rect, bool, float]], float]: ...
    def burn(self, input_type: int, rounds: int, /) -> float: ...

class DetectorOptions:
    def __init__(
        self,
        model: Model,
        mode: SizeMode,
        width: int,
        height: int,
        min_face: float,
        max_pixels: float,
        scales: list[float],
        flip: bool,
        score: float,
        nms: float,
        threads: int,
        /,
    ) -> None: ...

class Profile:
    network: float
    decoding: float
    nms: float
    layers: list[tuple[float, float]]

class Detector:
    def __init__(self, model: Model, options: DetectorOptions, infer: _Infer | None, /) -> None: ...
    def detect(
        self, frame: Frame, rotation: int, mirror: bool, profile: Profile | None, /
    ) -> tuple[_Floats, _Floats, _Floats | None, NDArray[np.int32]]: ...
    def detect_near(
        self, frame: Frame, boxes: Sequence[Sequence[float]], /
    ) -> tuple[_Floats, _Floats, _Floats | None, NDArray[np.int32]]: ...
    def detect_reduced(
        self, frame: Frame, rotation: int, mirror: bool, width: int, height: int, /
    ) -> tuple[_Floats, _Floats, _Floats | None, NDArray[np.int32]]: ...
    def merge(
        self, left_out: Sequence[int], /
    ) -> tuple[_Floats, _Floats, _Floats | None, NDArray[np.int32]]: ...

class Embedder:
    def __init__(self, model: Model, threads: int, infer: _Infer | None, /) -> None: ...
    def embed(
        self, frame: Frame, rotation: int, mirror: bool, profile: Profile | None, /
    ) -> _Floats: ...

class Evaluator:
    def __init__(self, model: Model, threads: int, infer: _Infer | None, /) -> None: ...
    def run(self, frame: Frame, width: int, height: int, /) -> list[_Floats]: ...
