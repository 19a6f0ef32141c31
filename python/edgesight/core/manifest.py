"""A model's description. docs/models.md explains each key."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Literal

from edgesight._core import Task
from edgesight.core.anchors import Anchor, cell_anchors
from edgesight.core.errors import ModelError
from edgesight.core.toml_fields import FieldError, read_table

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def _need(condition: object, rule: str) -> None:
    if not condition:
        raise FieldError(rule)


# Each method that a dataclass generates adds to the start-up time, so these have the fewest.
@dataclass(frozen=True, repr=False)
class Weights:
    file: str
    sha256: str | None = None
    url: str | None = None
    licence: str = ""
    format: Literal["onnx", "faceboxes-pytorch"] = "onnx"
    ranges: str | None = None

    def __post_init__(self) -> None:
        _need(self.sha256 or not self.url, "weights.url needs weights.sha256")
        _need(
            self.sha256 is None or re.fullmatch("[0-9a-fA-F]{64}", self.sha256),
            "weights.sha256 must be 64 hexadecimal digits",
        )


@dataclass(frozen=True, repr=False)
class Input:
    channels: Literal["bgr", "rgb"]
    mean: float | tuple[float, float, float] = 0.0
    std: float | tuple[float, float, float] = 1.0
    align: int = 1
    min_side: int = 32
    size: tuple[int, int] | None = None
    any_size: bool = False

    def __post_init__(self) -> None:
        _need(1 <= self.align <= 256, "input.align must be from 1 to 256")
        _need(1 <= self.min_side <= 1024, "input.min_side must be from 1 to 1024")
        _need(all(0 <= x <= 255 for x in self.bgr(self.mean)), "input.mean must be from 0 to 255")
        _need(all(x >= 0.001 for x in self.bgr(self.std)), "input.std must be positive")
        _need(all(1 <= x <= 8192 for x in self.size or ()), "input.size must be from 1 to 8192")

    def padded(self, side: int) -> int:
        return -(-max(side, self.min_side) // self.align) * self.align

    def bgr(self, values: float | tuple[float, float, float]) -> list[float]:
        listed = [values] * 3 if isinstance(values, (int, float)) else list(values)
        return listed if self.channels == "bgr" else listed[::-1]


@dataclass(frozen=True, repr=False)
class Outputs:
    scores: str | list[str]
    boxes: str | list[str]
    quality: str | list[str] | None = None
    landmarks: str | list[str] | None = None
    score_activation: Literal["none", "sigmoid", "softmax"] = "none"
    quality_activation: Literal["none", "sigmoid"] = "none"

    def selectors(self) -> dict[str, list[str]]:
        named = {x: getattr(self, x) or [] for x in ("scores", "quality", "boxes", "landmarks")}
        return {key: [x] if isinstance(x, str) else x for key, x in named.items()}


@dataclass(frozen=True, repr=False)
class Decoder:
    kind: Literal["priors", "centre", "distances"]
    strides: list[float]
    sides: list[list[float | tuple[float, float]]] | None = None
    densities: list[list[int]] | None = None
    anchors_per_cell: int = 1
    offset: float | list[float] | None = None
    variances: tuple[float, float] | None = None
    strides_from_grid: bool = False
    classes: list[str] | None = None

    def __post_init__(self) -> None:
        _need(self.sides or self.kind != "priors", "decoder.sides is missing")
        _need(
            self.strides == sorted(set(self.strides)) and self.strides[0] > 0,
            "decoder.strides must be positive and rising",
        )
        _need(1 <= self.anchors_per_cell <= 64, "decoder.anchors_per_cell must be from 1 to 64")
        for key in ("sides", "densities", "offset"):
            given = getattr(self, key)
            _need(
                not isinstance(given, list) or len(given) == len(self.strides),
                f"decoder.{key} needs one entry for each stride",
            )
        if self.densities:
            _need(
                list(map(len, self.densities)) == list(map(len, self.sides or []))
                and all(1 <= x <= 8 for level in self.densities for x in level),
                "decoder.densities needs a number from 1 to 8 for each side",
            )

    def anchors(self, level: int) -> list[Anchor]:
        sides = self.sides[level] if self.sides else [self.strides[level]] * self.anchors_per_cell
        offset = self.offset[level] if isinstance(self.offset, list) else self.offset
        if offset is None:
            offset = 0.5 if self.kind == "priors" else 0.0
        return cell_anchors(sides, self.densities[level] if self.densities else None, offset)

    @property
    def gains(self) -> tuple[float, float]:
        return self.variances or ((0.1, 0.2) if self.kind == "priors" else (1.0, 1.0))


@dataclass(frozen=True, repr=False)
class Thresholds:
    score: float = 0.5
    nms: float = 0.3
    eval_score: float = 0.02
    eval_nms: float = 0.4

    def __post_init__(self) -> None:
        _need(all(0 <= x <= 1 for x in vars(self).values()), "thresholds must be from 0 to 1")


@dataclass(frozen=True, repr=False)
class FaceSizes:
    smallest: float = 20
    largest: float = 300
    max_pixels: int = 1920 * 1088
    coarse_side: int = 96
    second_look: float | None = None

    def __post_init__(self) -> None:
        _need(
            4 <= 4 * self.smallest <= self.largest <= 8192,
            "faces.largest must be at least four times faces.smallest, and at most 8192",
        )
        _need(1024 <= self.max_pixels <= 64e6, "faces.max_pixels must be from 1024 to 64 million")
        _need(16 <= self.coarse_side <= 1024, "faces.coarse_side must be from 16 to 1024")
        _need(
            self.second_look is None or 8 <= self.second_look <= 256,
            "faces.second_look must be from 8 to 256",
        )


@dataclass(frozen=True, repr=False)
class Matching:
    likeness: tuple[float, float]
    doubt: tuple[float, float] = (1, 0)
    offset: float = 0
    nuisance: list[str] = field(default_factory=list)
    decoys: list[str] = field(default_factory=list)
    decoy_limits: list[float] = field(default_factory=list)
    blur: tuple[float, float] = (1, 0)
    blur_decoys: int = 0

    def __post_init__(self) -> None:
        ramps = self.likeness, self.doubt, self.blur
        _need(
            all(-1 <= start <= 1 and 0 <= gain <= 10 for start, gain in ramps),
            "embedding.matching.likeness, doubt and blur are a start from -1 to 1 and a gain to 10",
        )
        _need(
            0 <= self.blur_decoys <= len(self.decoys),
            "embedding.matching.blur_decoys must be from 0 to the number of decoys",
        )
        _need(-1 <= self.offset <= 1, "embedding.matching.offset must be from -1 to 1")
        _need(
            len(self.decoy_limits) == len(self.decoys)
            and all(0.01 <= x <= 1 for x in self.decoy_limits),
            "embedding.matching.decoy_limits needs a cosine from 0.01 to 1 for each decoy",
        )
        _need(
            all(
                len(x) % 4 == 0 and re.fullmatch("[A-Za-z0-9+/]+={0,2}", x)
                for x in (*self.nuisance, *self.decoys)
            ),
            "embedding.matching.nuisance and decoys must be in base64",
        )


@dataclass(frozen=True, repr=False)
class Embedding:
    output: str
    false_match_curve: list[tuple[float, float]] = field(default_factory=list)
    matching: Matching | None = None

    def __post_init__(self) -> None:
        points = [(1, -1), *self.false_match_curve, (0, 1)]
        _need(
            len(self.false_match_curve) <= 64
            and all(a[0] > b[0] and a[1] <= b[1] for a, b in pairwise(points)),
            "embedding.false_match_curve needs at most 64 [rate, score] pairs: rates between 1 "
            "and 0, falling, and scores from -1 to 1 that never fall",
        )


@dataclass(frozen=True, repr=False)
class Tflite:
    """The same network, as its authors published it for LiteRT."""

    weights: Weights
    outputs: Outputs


@dataclass(frozen=True, repr=False, eq=False)
class _DetectorKeys:
    weights: Weights
    input: Input
    outputs: Outputs
    decoder: Decoder
    thresholds: Thresholds = Thresholds()
    faces: FaceSizes = FaceSizes()
    description: str = ""
    published_ap: tuple[float, float, float] | None = None
    tflite: Tflite | None = None


@dataclass(frozen=True, repr=False, eq=False)
class _EmbeddingKeys:
    weights: Weights
    input: Input
    embedding: Embedding
    description: str = ""


@dataclass(frozen=True, repr=False, eq=False)
class _Stored:
    path: Path = Path()

    @property
    def name(self) -> str:
        return self.path.stem


@dataclass(frozen=True, repr=False)
class DetectorManifest(_Stored, _DetectorKeys):
    task = Task.BOXES


@dataclass(frozen=True, repr=False)
class EmbeddingManifest(_Stored, _EmbeddingKeys):
    task = Task.EMBEDDING


Manifest = DetectorManifest | EmbeddingManifest


@contextmanager
def naming(manifest: Manifest) -> Iterator[None]:
    """Says which model an error is about."""
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{manifest.name} ({manifest.weights.file}): {error}") from error


def read_manifest(path: Path) -> Manifest:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
        if "embedding" in table:
            return EmbeddingManifest(**vars(read_table(_EmbeddingKeys, table)), path=path)
        return DetectorManifest(**vars(read_table(_DetectorKeys, table)), path=path)
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ModelError(f"{path}: a manifest must be saved as UTF-8") from error
    except (tomllib.TOMLDecodeError, FieldError) as error:
        raise ModelError(f"{path}: {error}") from error
