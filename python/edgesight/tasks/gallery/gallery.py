"""The people whom a recogniser knows."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from edgesight import _core
from edgesight.core.errors import ArgumentError, GalleryError, ImageError, named_error
from edgesight.core.frames import is_batch
from edgesight.tasks.gallery.names import checked_name, visible
from edgesight.tasks.gallery.rule import FALSE_MATCH_RATE, match_spec

if TYPE_CHECKING:
    from pathlib import Path

    from numpy.typing import ArrayLike

    from edgesight.core.frames import ImageLike
    from edgesight.tasks.gallery.search import Index
    from edgesight.tasks.gallery.store import Store
    from edgesight.tasks.gallery.tables import Rows, Tables
    from edgesight.tasks.recognizer import EarRecognizer

_ENOUGH_IMAGES = 3


@dataclass(frozen=True)
class Match:
    """How an image compares with one person. It is true only if it is accepted."""

    name: str
    score: float  # its cosine with the mean of that person's images
    accepted: bool
    threshold: float

    def __bool__(self) -> bool:
        return self.accepted


class Gallery:
    """Names and ear embeddings in one private file, which threads and processes may share.

    Strangers are accepted at about `false_match_rate` or less, unless `threshold` fixes the score
    to exceed. The file appears with the first enrolment. Without a recogniser, an existing gallery
    can still list and remove people.
    Keyword options beside images, such as `pixel_format`, are those of `EarRecognizer.embed`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        recognizer: EarRecognizer | None = None,
        false_match_rate: float = FALSE_MATCH_RATE,
        threshold: float | None = None,
    ) -> None:
        from edgesight.tasks.gallery.store import Store  # not every Python is built with SQLite
        from edgesight.tasks.gallery.tables import Weights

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
        self._spec: _core.MatchSpec | None = None
        self._has_advised: bool = False
        self._open_store: Store | None = store
        self._index: Index | None = None
        self._index_lock = threading.Lock()

    def embed(self, images: ImageLike | Iterable[ImageLike], **options: Any) -> Rows:
        """The recogniser's `embed`, which also refuses an image that the gallery cannot judge."""
        sources: list[object] = []

        def noted(image: Any) -> Any:
            sources.append(image if isinstance(image, (str, os.PathLike)) else None)
            return image

        many: Any = images
        rows = self._ears.embed(map(noted, many) if is_batch(many) else noted(many), **options)
        matcher = self._new_matcher()
        for number, row in enumerate(np.atleast_2d(rows) if rows.size else ()):
            try:
                matcher.check_usable(row[None])
            except ImageError as error:
                place = f"image {number + 1} of {len(rows)}" if rows.ndim > 1 else None
                if source := sources[number] or place:
                    raise named_error(error, source) from None
                raise
        return rows

    def enroll(self, name: str, images: ImageLike | Iterable[ImageLike], **options: Any) -> None:
        """Adds images to a new or known person: all of them, or on any error none."""
        self.enroll_embeddings(checked_name(name), self.embed(images, **options))

    def enroll_embeddings(self, name: str, embeddings: ArrayLike) -> None:
        """`enroll`, for embeddings that this gallery's recogniser has made already."""
        name, rows = checked_name(name), np.atleast_2d(np.asarray(embeddings, np.float32))
        if not visible(name):
            raise ArgumentError(f"the name {name!r} has no visible character")
        if not rows.size:
            raise ArgumentError(f"there are no images to enrol for {name!r}")
        if rows.shape[1:] != (width := self._ears.embedding_length,):
            raise ArgumentError(f"embeddings are rows of {width}, not the shape {rows.shape}")
        self._new_matcher().check_usable(rows)
        with self._store.writing(adding=True) as tables:
            person = tables.add(name, rows / np.linalg.norm(rows, axis=1, keepdims=True))
            count = tables.image_count(person)
        if count < _ENOUGH_IMAGES and self._threshold is None and not self._has_advised:
            import logging  # slow to import

            self._has_advised = True
            logging.getLogger("edgesight").warning(
                f"{name!r} has only {'one image' if count == 1 else 'two images'}, so matching is "
                "strict and will often miss them. More images help: enrol five different ones."
            )

    def verify(self, name: str, image: ImageLike, **options: Any) -> Match:
        """Is this that person's ear?"""
        name, probe, matcher = checked_name(name), self._probe(image, options), self._new_matcher()
        with self._store.reading() as tables:
            person = tables.person(name)
            for batch in tables.embeddings_of(person, probe.size):
                matcher.add(batch.people, batch.embeddings)
            return _matches(matcher.verify([person], probe), tables)[0]

    def identify(self, image: ImageLike, k: int = 5, **options: Any) -> list[Match]:
        """The k likeliest people, best first. If none is accepted, the ear is unknown."""
        from edgesight.tasks.gallery.search import Index

        if not isinstance(k, Integral) or k < 1:
            raise ArgumentError(f"k must be a whole number from 1 up, not {k!r}")
        probe = self._probe(image, options)
        with self._index_lock, self._store.reading() as tables:
            index = self._index = self._index or Index(self._new_matcher(), probe.size)
            matcher = index.updated(tables)
            return _matches(matcher.identify(probe, min(k, len(matcher))), tables)

    def remove(self, name: str) -> None:
        """Overwrites the person's name and embeddings in the file."""
        with self._store.reading() as tables:
            tables.person(name := checked_name(name))  # there may be no file to write
        with self._store.writing() as tables:
            tables.erase(name)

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
            return bool(tables.find(checked_name(name)))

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
        if (probe := self.embed(image, **options)).ndim != 1:
            raise ArgumentError("verify and identify take one image at a time")
        return probe[None]

    def _new_matcher(self) -> _core.Matcher:
        self._spec = self._spec or match_spec(self._ears)
        return _core.Matcher(self._spec, self._rate, self._threshold)


def _matches(comparisons: _core.Comparisons, tables: Tables) -> list[Match]:
    """Those of the first probe."""
    return [
        Match(tables.name(person), score, accepted, threshold)
        for person, score, threshold, accepted in zip(
            *(column[0].tolist() for column in comparisons), strict=True
        )
    ]
