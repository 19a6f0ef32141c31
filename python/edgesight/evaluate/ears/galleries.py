"""How often random default galleries accept strangers, and miss their own people."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgesight import _core
from edgesight.evaluate.ears.pairs import by_person
from edgesight.tasks.gallery.rule import FALSE_MATCH_RATE, match_spec

if TYPE_CHECKING:
    from edgesight.tasks.recognizer import EarRecognizer

_ENROLMENTS = 600  # for each figure
_MOST_STRANGERS = 2000  # images that ask each gallery
_VERIFIED_TOGETHER = 50

Rows = NDArray[np.float32]
Indices = NDArray[np.intp]


class GalleryErrors(NamedTuple):
    people: int  # 1 is `verify`, and more are `identify`
    images: int
    strangers_accepted: float
    members_missed: float  # or given another's name


class Trials:
    """`people` labels each row, and a row of NaN stands for an image that was refused.

    `probes` are altered copies of the same images. With `bursts`, several near-identical copies of
    each image, a person enrols one burst. A refused probe is not accepted. Somebody whose
    enrolment is refused counts as missed, and then tries other images, for strangers to ask.
    """

    def __init__(
        self,
        recognizer: EarRecognizer,
        embeddings: ArrayLike,
        people: ArrayLike,
        probes: ArrayLike | None = None,
        bursts: ArrayLike | None = None,
    ) -> None:
        self._spec = match_spec(recognizer)
        _, order, bounds = by_person(people)
        self._images_of = np.split(order, bounds[1:-1])
        self._owners = np.unique(np.asarray(people), return_inverse=True)[1]
        rows = np.asarray(embeddings, np.float32)
        self._probes = rows if probes is None else np.asarray(probes, np.float32)
        self._bursts = rows[:, None] if bursts is None else np.asarray(bursts, np.float32)
        self.can_ask = self._usable(self._probes)
        self.can_enrol = np.asarray(
            np.all([self._usable(x) for x in self._bursts.swapaxes(0, 1)], 0)
        )

    def errors(self, people: int, images: int) -> GalleryErrors | None:
        """None if there are too few people with enough images, and a stranger besides."""
        rng, eligible = np.random.default_rng(0), self.with_more_than(images)
        if not people <= min(len(eligible), len(self._images_of) - 1):
            return None
        together = people if people > 1 else min(len(eligible), _VERIFIED_TOGETHER)
        counts = sum(
            self._trial(rng.permutation(eligible)[:together].tolist(), images, people > 1, rng)
            for _ in range(-(-_ENROLMENTS // together))
        )
        accepted, strangers, found, members = np.asarray(counts).tolist()
        return GalleryErrors(people, images, accepted / max(strangers, 1), 1 - found / members)

    def with_more_than(self, images: int) -> list[int]:
        return [person for person, own in enumerate(self._images_of) if len(own) > images]

    def _matcher(self) -> _core.Matcher:
        return _core.Matcher(self._spec, FALSE_MATCH_RATE, None)

    def _usable(self, rows: Rows) -> NDArray[np.bool_]:
        usable = np.asarray(np.isfinite(rows).all(1))
        usable[usable] = self._matcher().are_usable(rows[usable])
        return usable

    def _trial(
        self, members: Sequence[int], images: int, identifying: bool, rng: np.random.Generator
    ) -> Indices:
        """Strangers accepted, and their tries; members found, and their tries."""
        matcher, enrolled, tries = self._matcher(), [], 0
        returning = np.zeros(len(self._owners), bool)
        for person in members:
            own = rng.permutation(self._images_of[person])
            tries += len(own) - images
            returning[own[images:]] = self.can_enrol[own[:images]].all()
            if len(chosen := own[self.can_enrol[own]][:images]):
                rows = np.concatenate(self._bursts[chosen])
                matcher.add([person] * len(rows), rows)
                enrolled.append(person)
        if not enrolled:
            return np.array([0, 0, 0, tries])

        sampled = rng.permutation(len(returning)) < _MOST_STRANGERS
        asking = np.flatnonzero((sampled | returning) & self.can_ask)
        if identifying:
            named, *_, accepted = matcher.identify(self._probes[asking], 1)
            is_stranger = ~np.isin(self._owners, members)[:, None]
        else:
            named, *_, accepted = matcher.verify(enrolled, self._probes[asking])
            is_stranger = self._owners[:, None] != enrolled
        is_stranger &= sampled[:, None]
        found = accepted & (named == self._owners[asking, None]) & returning[asking, None]
        let_in = accepted & is_stranger[asking]
        return np.array([let_in.sum(), is_stranger.sum(), found.sum(), tries])


def default_galleries(
    recognizer: EarRecognizer, embeddings: ArrayLike, people: ArrayLike
) -> list[GalleryErrors]:
    """`verify`, and `identify` among ten, with five images each; or as many as the folder has."""
    trials = Trials(recognizer, embeddings, people)
    most = next((x for x in range(5, 1, -1) if len(trials.with_more_than(x)) > 1), 1)
    crowd = min(10, len(trials.with_more_than(most)), len(trials.with_more_than(0)) - 1)
    cases = dict.fromkeys([(1, most), (max(crowd, 1), most), (1, 1)])
    return [errors for case in cases if (errors := trials.errors(*case))]
