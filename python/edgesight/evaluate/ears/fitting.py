"""Measures a model's `[embedding.matching]` table. docs/matching.md explains its keys."""

from __future__ import annotations

import json
from base64 import b64encode
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edgesight.core.errors import DataError, ImageError
from edgesight.core.manifest import Matching
from edgesight.evaluate.ears.poor_images import Camera, Pixels, wall
from edgesight.media.images import read_image

if TYPE_CHECKING:
    from edgesight.tasks.recognizer import EarRecognizer

# Chosen for edgeear-earvn, as its card tells.
_LIKENESS, _DOUBT, _BLUR, _OFFSET = (0.35, 1.12), (0.56, 1.55), (0.59, 2.4), -0.055

_NUISANCE_DIRECTIONS = 13
_DEVIATIONS_TO_REFUSAL = 5
_LONGEST_SIDE = 360
_WALLS = 200

_GRAY = Camera(gray=True)
_TOO_DARK = (Camera(0.12, 6), Camera(0.25, 9))
_TOO_BLURRED = (Camera(defocus=0.055), Camera(defocus=0.08))
_POOR = (
    *(Camera(*light) for light in ((0.15, 0), (0.2, 1), (0.25, 0), (0.25, 4), (0.4, 5), (1, 25))),
    *(Camera(defocus=share) for share in (0.02, 0.03, 0.04)),
    Camera(shake=0.2),
    Camera(red=True),
    Camera(gamma=2.2),
    Camera(0.33, haze=120),
    Camera(side=16),
    Camera(0.3, 3, 0.025, gray=True),
)

Rows = NDArray[np.float32]


def open_small(path: Path) -> Image.Image:
    picture = Image.fromarray(read_image(path))
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return picture


def embed_each(recognizer: EarRecognizer, pictures: Iterable[Pixels]) -> Rows:
    """A picture that is refused gives a row of NaN."""
    rows = []
    for pixels in pictures:
        rows.append(np.full(recognizer.embedding_length, np.nan, np.float32))
        with suppress(ImageError):
            rows[-1] = recognizer.embed(pixels, "rgb")
    return np.array(rows)


def fit_matching(
    recognizer: EarRecognizer,
    crops: Sequence[Image.Image],
    others: Sequence[tuple[int, Iterable[Pixels]]] = (),
) -> Matching:
    """`crops` are good images of people whom the model never saw.

    `others` has each kind of picture that is to be refused, after the number of decoys to make of
    it. Dark and blurred crops and walls are always among them.
    """
    rng = np.random.default_rng(0)
    plain = embed_each(recognizer, map(np.asarray, crops))
    seen = {
        camera: embed_each(recognizer, (camera(crop, rng) for crop in crops))
        for camera in (_GRAY, *_TOO_DARK, *_TOO_BLURRED, *_POOR)
    }
    # What a poor camera adds to an embedding is the part that the good image's lacks.
    added = _finite(x - plain * (x * plain).sum(1, keepdims=True) for x in seen.values())
    count = min(_NUISANCE_DIRECTIONS, recognizer.embedding_length // 10)
    nuisance = np.linalg.eigh(added.T @ added)[1].T[::-1][:count]

    blurred = _cluster_centres(_finite(seen[x] for x in _TOO_BLURRED), 2, rng)
    kinds = [(2, _finite(seen[x] for x in _TOO_DARK))]
    for clusters, pictures in ((1, (wall(rng) for _ in range(_WALLS))), *others):
        kinds.append((clusters, _finite([embed_each(recognizer, pictures)])))
    decoys = np.concatenate([blurred, *(_cluster_centres(rows, n, rng) for n, rows in kinds)])
    cosines = _finite([plain, seen[_GRAY]]) @ decoys.T
    limits = (cosines.mean(0) + _DEVIATIONS_TO_REFUSAL * cosines.std(0)).clip(0.01, 1)
    rounded = [round(x, 3) for x in limits.tolist()]
    return Matching(
        _LIKENESS,
        _DOUBT,
        _OFFSET,
        _encoded(nuisance),
        _encoded(decoys),
        rounded,
        _BLUR,
        len(blurred),
    )


def matching_toml(matching: Matching) -> str:
    lines = ["[embedding.matching]"]
    for key, values in vars(matching).items():
        if values:
            indent = 2 if key in ("nuisance", "decoys") else None
            lines.append(f"{key} = {json.dumps(values, indent=indent)}")
    return "\n".join(lines) + "\n"


def _finite(parts: Iterable[Rows]) -> Rows:
    rows = np.concatenate(list(parts))
    if not len(kept := rows[np.isfinite(rows).all(-1)]):
        raise DataError("one kind of picture has none that can be embedded")
    return np.asarray(kept)


def _cluster_centres(rows: Rows, count: int, rng: np.random.Generator) -> Rows:
    """Spherical k-means. A cluster that empties is dropped."""
    centres: Rows = rng.permutation(rows)[:count]
    for _ in range(12):
        nearest = (rows @ centres.T).argmax(1)
        sums = np.array([rows[nearest == x].sum(0) for x in np.unique(nearest)])
        centres = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    return centres


def _encoded(directions: Rows) -> list[str]:
    return [
        b64encode(np.rint(x * 127 / abs(x).max()).astype(np.int8).tobytes()).decode()
        for x in directions
    ]
