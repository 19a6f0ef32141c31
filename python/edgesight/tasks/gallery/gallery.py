"""The people whom a recogniser knows."""

from __future__ import annotations

import os
import threading
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from edgesight.core.errors import ArgumentError, GalleryError
from edgesight.tasks.gallery.thresholds import FALSE_MATCH_RATE, chances, score_at

if TYPE_CHECKING:
    from pathlib import Path

    from numpy.typing import ArrayLike

    from edgesight.core.frames import ImageLike
    from edgesight.tasks.gallery.search import Index
    from edgesight.tasks.gallery.store import Rows, Store
    from edgesight.tasks.recognizer import EarRecognizer

_LONGEST_NAME = 1000


@dataclass(frozen=True)
class Match:
    """How an image compares with one person. It is true only if it is accepted."""

    name: str
    score: float  # the best cosine among that person's images
    accepted: bool
    threshold: float

    def __bool__(self) -> bool:
        return self.accepted


class Gallery:
    """Names and ear embeddings in one private file, which threads and processes may share.

    Strangers are accepted at about `false_match_rate` or less, unless `threshold` fixes the score
    to exceed. Without a recogniser, an existing gallery can still list and remove people.
    Keyword options beside images, such as `pixel_format`, are those of `EarRecognizer.embed`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        recognizer: EarRecognizer | None = None,
        false_match_rate: float = FALSE_MATCH_RATE,
        threshold: float | None = None,
    ) -> None:
        from edgesight.tasks.gallery.store import (  # not every Python is built with SQLite
            Store,
            Weights,
        )

        if not (isinstance(false_match_rate, Real) and 0 < false_match_rate <= 0.1):
            raise ArgumentError(
                f"false_match_rate must be above 0 and at most 0.1, not {false_match_rate!r}"
            )
        if threshold is not None and not (isinstance(threshold, Real) and -1 <= threshold <= 1):
            raise ArgumentError(f"threshold must be a cosine, from -1 to 1, not {threshold!r}")
        if recognizer is not None and not hasattr(recognizer, "weights_id"):
            raise ArgumentError(f"a gallery needs an EarRecognizer, not {recognizer!r}")
        if os.fspath(path) == ":memory:":
            raise ArgumentError("a gallery is always a file; give it a path")
        weights = None if recognizer is None else Weights(recognizer.name, recognizer.weights_id)
        store = Store(path, weights)
        self.path: Path = store.path
        self.model: str = store.weights.name
        self._recognizer: EarRecognizer | None = recognizer
        self._rate: float = false_match_rate
        self._threshold: float | None = threshold
        self._open_store: Store | None = store
        self._index: Index | None = None
        self._index_lock = threading.Lock()

    def enroll(self, name: str, images: ImageLike | Iterable[ImageLike], **options: Any) -> None:
        """Adds images to a new or known person: all of them, or on any error none."""
        self.enroll_embeddings(_checked_name(name), self._ears.embed(images, **options))

    def enroll_embeddings(self, name: str, embeddings: ArrayLike) -> None:
        """`enroll`, for embeddings that this gallery's recogniser has made already."""
        name, rows = _checked_name(name), np.atleast_2d(np.asarray(embeddings, np.float32))
        if not rows.size:
            raise ArgumentError(f"there are no images to enrol for {name!r}")
        if rows.shape[1:] != (width := self._ears.embedding_length,):
            raise ArgumentError(f"embeddings are rows of {width}, not the shape {rows.shape}")
        rows = _unit_length(rows)
        with self._store.writing(adding=True) as tables:
            tables.add(name, rows)

    def verify(self, name: str, image: ImageLike, **options: Any) -> Match:
        """Is this that person's ear?"""
        name, probe = _checked_name(name), self._probe(image, options)
        with self._store.reading() as tables:
            batches = tables.embeddings_of(tables.person(name), len(probe))
            scores = np.concatenate([batch.embeddings @ probe for batch in batches])
        return _match(name, float(scores.max()), self._threshold_for(chances(len(scores))))

    def identify(self, image: ImageLike, k: int = 5, **options: Any) -> list[Match]:
        """The k likeliest people, best first. If none is accepted, the ear is unknown."""
        from edgesight.tasks.gallery.search import Index

        if not isinstance(k, Integral) or k < 1:
            raise ArgumentError(f"k must be a whole number from 1 up, not {k!r}")
        probe = self._probe(image, options)
        with self._index_lock, self._store.reading() as tables:
            index = self._index = self._index or Index(len(probe))
            index.update(tables)
            threshold = self._threshold_for(max(index.chances, 1))
            nearest = index.nearest(probe, k)
            return [_match(tables.name(person), score, threshold) for person, score in nearest]

    def remove(self, name: str) -> None:
        """Overwrites the person's name and embeddings in the file."""
        with self._store.writing() as tables:
            tables.erase(_checked_name(name))

    def people(self) -> dict[str, int]:
        """Each name, in order, with the number of images enrolled."""
        with self._store.reading() as tables:
            return tables.image_counts()

    def close(self) -> None:
        """Frees the memory that `identify` took. Every change is in the file already."""
        self._open_store = self._index = None

    def __enter__(self) -> Gallery:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[str]:
        return iter(self.people())

    def __len__(self) -> int:
        with self._store.reading() as tables:
            return tables.head_count()

    def __contains__(self, name: str) -> bool:
        with self._store.reading() as tables:
            return bool(tables.find(_checked_name(name)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Gallery, (self.path, self._recognizer, self._rate, self._threshold)

    def __repr__(self) -> str:
        return f"<Gallery {self.path}: {self.model}>"

    @property
    def _store(self) -> Store:
        if self._open_store is None:
            raise GalleryError(f"{self.path}: the gallery is closed")
        return self._open_store

    @property
    def _ears(self) -> EarRecognizer:
        if self._recognizer is None:
            raise ArgumentError("to enrol or match ears, open the gallery with an EarRecognizer")
        return self._recognizer

    def _probe(self, image: ImageLike, options: dict[str, Any]) -> Rows:
        if (probe := _unit_length(self._ears.embed(image, **options))).ndim != 1:
            raise ArgumentError("verify and identify take one image at a time")
        return probe

    def _threshold_for(self, chances: float) -> float:
        if self._threshold is not None:
            return float(self._threshold)
        return score_at(self._ears.false_match_curve, self._rate / chances)


def _match(name: str, score: float, threshold: float) -> Match:
    score = min(max(score, -1.0), 1.0)  # rounding can pass the ends
    return Match(name, score, score > threshold, threshold)


def _unit_length(rows: Rows) -> Rows:
    lengths = np.linalg.norm(rows, axis=-1, keepdims=True)
    if not (np.isfinite(lengths) & (lengths > 0)).all():
        raise ArgumentError("an embedding is zero or not finite")
    unit: Rows = rows / lengths
    return unit


def _checked_name(name: str) -> str:
    """Names that look the same are the same, whichever keyboard or file system gave them."""
    if not isinstance(name, str):
        raise ArgumentError(f"a name is a string, not {type(name).__name__}")
    if not 0 < len(name := name.strip()) <= _LONGEST_NAME:
        raise ArgumentError(f"a name has 1 to {_LONGEST_NAME:,} characters, not {len(name):,}")
    if any(unicodedata.category(x) in ("Cc", "Cs") for x in name):
        raise ArgumentError(f"the name {name!r} has control characters, or is not valid text")
    return unicodedata.normalize("NFC", name)
