"""Scoring ear embeddings: the UERC 2023 protocol, and how often strangers match."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgesight.core.errors import DataError
from edgesight.media.images import find_images
from edgesight.tasks.gallery.thresholds import CURVE_IMAGES

FALSE_MATCH_RATES = np.arange(10_001) / 10_000  # where ROC curves are sampled
_CURVE_RATES = (0.1, 0.03, 0.01, 0.003, 0.001, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6)
_BLOCK_ROWS = 100 * CURVE_IMAGES
_BINS = 1 << 16

Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Figures:
    """What the mean of some people's ROC curves says."""

    people: int
    images: int
    eer: float
    auc: float
    rank1: float
    fnmr_at_1pct_fmr: float
    roc: Floats = field(repr=False, compare=False)  # true match rates at FALSE_MATCH_RATES


@dataclass(frozen=True)
class UercScores(Figures):
    pooled_eer: float  # over all pairs of images
    groups: dict[str, Figures]
    gini: float | None  # of the groups' EERs


def find_people(folder: str | os.PathLike[str]) -> dict[str, list[Path]]:
    """Each subfolder's name, with the images anywhere under it. Both are sorted."""
    people: dict[str, list[Path]] = {}
    for entry in sorted(Path(folder).iterdir()):
        wanted = entry.is_dir() and not entry.name.startswith((".", "__MACOSX"))
        if wanted and (paths := list(find_images([entry]))):
            people[entry.name] = paths
    if len(people) < 2:
        raise DataError(
            f"{folder} needs one subfolder of images for each of two or more people, "
            f"and has {len(people)}"
        )
    return people


def uerc_scores(
    embeddings: ArrayLike,
    people: ArrayLike,
    probes: ArrayLike | None = None,
    groups: Mapping[Any, str] | None = None,
) -> UercScores:
    """`people` labels each row. `probes` are altered copies of the same images, row for row.

    `groups` maps labels to groups. Somebody with one image serves only as a stranger.
    """
    labels, order, bounds = _by_person(people)
    enrolled = _unit_rows(embeddings, order)
    asking = enrolled if probes is None else _unit_rows(probes, order)
    all_pairs, same_person = np.zeros((2, _BINS))
    own, rival = np.full((2, len(order)), -np.inf, np.float32)
    rocs: dict[str | None, Floats] = {}  # summed over each group, and over all under None
    members: dict[str | None, list[int]] = {}
    for person, (start, stop, blocks) in enumerate(_runs(enrolled, asking, bounds)):
        best = np.full(len(order), -np.inf, np.float32)
        for first, scores in blocks:
            itself = np.diagonal(scores, first)
            diagonal = _histogram(itself)
            all_pairs += _histogram(scores) - diagonal
            same_person += _histogram(scores[:, start:stop]) - diagonal
            np.fill_diagonal(scores[:, first : first + len(scores)], -np.inf)
            np.maximum(best, scores.max(0), out=best)
        if stop - start > 1:
            roc = _roc(best, start, stop)
            for group in {None, (groups or {}).get(labels[person])}:
                rocs[group] = rocs.get(group, 0) + roc
                members.setdefault(group, []).append(person)
        own[start:stop], best[start:stop] = best[start:stop], -np.inf
        np.maximum(rival, best, out=rival)
    if not rocs:
        raise DataError("nobody has two images, so there is nothing to recognise")
    hits, counts = np.add.reduceat(own > rival, bounds[:-1], dtype=int), np.diff(bounds)

    def figures(group: str | None) -> Figures:
        who = members[group]
        roc, images = rocs[group] / len(who), int(counts[who].sum())
        eer, auc = _eer(FALSE_MATCH_RATES, roc), float((roc[1:] + roc[:-1]).mean() / 2)
        misses = 1 - float(np.interp(0.01, FALSE_MATCH_RATES, roc))
        return Figures(len(who), images, eer, auc, int(hits[who].sum()) / images, misses, roc)

    by_group = {name: figures(name) for name in sorted(x for x in rocs if x is not None)}
    return UercScores(
        **vars(figures(None)),
        pooled_eer=_eer(_share_above(all_pairs - same_person), _share_above(same_person)),
        groups=by_group,
        gini=_gini([x.eer for x in by_group.values()]) if by_group else None,
    )


def false_match_curve(embeddings: ArrayLike, people: ArrayLike) -> list[tuple[float, float]]:
    """(rate, score), rate falling: the best of five images that strangers exceed at that rate.

    The rates reach 1%, and beyond it only as far as there are people and images to tell.
    """
    _, order, bounds = _by_person(people)
    rows = _unit_rows(embeddings, order)
    shuffle = np.random.default_rng(0).permutation  # neighbouring files are often near copies
    counts = np.diff(bounds)
    rows = rows[np.concatenate([a + shuffle(b - a) for a, b in pairwise(bounds)])]
    shares = np.zeros(_BINS)
    for start, stop, blocks in _runs(rows, rows, bounds):
        size, found = min(CURVE_IMAGES, stop - start), np.zeros(_BINS)
        for _, scores in blocks:
            if sets := len(scores) // size:
                best = scores[: sets * size].reshape(sets, size, -1).max(1)
                found += _histogram(best) - _histogram(best[:, start:stop])
        if found.any():
            # Five images match a stranger at most five times as often as one does.
            shares += found / found.sum() * CURVE_IMAGES / size / len(counts)
    above = np.cumsum(shares[::-1])
    # A rate rests on enough trials, and on more than one pair of people who look alike.
    lowest = min(0.01, max(20 / len(rows), 0.2 / len(counts)) / (len(counts) - 1))
    return [
        (rate, round(1 - 2 * int(np.searchsorted(above, rate, "right")) / _BINS, 5))
        for rate in _CURVE_RATES
        if rate >= lowest
    ]


def _by_person(people: ArrayLike) -> tuple[list[Any], NDArray[np.intp], NDArray[np.intp]]:
    """The labels, the order that puts each one's rows together, and where those runs lie."""
    labels, index, counts = np.unique(np.asarray(people), return_inverse=True, return_counts=True)
    if len(labels) < 2:
        raise DataError(f"scoring needs two or more people, not {len(labels)}")
    return labels.tolist(), np.argsort(index, kind="stable"), np.append(0, np.cumsum(counts))


def _unit_rows(embeddings: ArrayLike, order: NDArray[np.intp]) -> Floats:
    rows = np.asarray(embeddings, np.float32)
    if rows.ndim != 2 or len(rows) != len(order):
        raise DataError(f"{len(order)} labels need as many embeddings, not the shape {rows.shape}")
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    if not (np.isfinite(lengths) & (lengths > 0)).all():
        raise DataError("some embeddings are zero or not finite")
    unit: Floats = (rows / lengths)[order]
    return unit


def _runs(
    enrolled: Floats, probes: Floats, bounds: NDArray[np.intp]
) -> Iterator[tuple[int, int, Iterator[tuple[int, Floats]]]]:
    """For each person's run of rows: its blocks of scores against all probes, by first row.

    People with few images share one product, and those with many take several.
    """
    held, held_from = enrolled[:0], 0

    def blocks(start: int, stop: int) -> Iterator[tuple[int, Floats]]:
        nonlocal held, held_from
        for first in range(start, stop, _BLOCK_ROWS):
            last = min(first + _BLOCK_ROWS, stop)
            if last > held_from + len(held):
                end = bounds[np.searchsorted(bounds, first + _BLOCK_ROWS, "right") - 1]
                held, held_from = enrolled[first : max(end, last)] @ probes.T, first
            yield first, held[first - held_from : last - held_from]

    for start, stop in pairwise(bounds.tolist()):
        yield start, stop, blocks(start, stop)


def _histogram(cosines: Floats) -> NDArray[np.intp]:
    bins = ((cosines + 1) * (_BINS / 2)).astype(np.int32).ravel()
    return np.bincount(bins.clip(0, _BINS - 1, out=bins), minlength=_BINS)


def _share_above(histogram: Floats) -> Floats:
    return np.append(0, np.cumsum(histogram[::-1]) / histogram.sum())


def _roc(scores: Floats, start: int, stop: int) -> Floats:
    """Scores from `start` to `stop` are the person's own. Equal scores make one slanted step."""
    order = np.argsort(-scores)
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
    true = np.append(0, np.cumsum((order >= start) & (order < stop))[ends])
    false = np.append(0, ends + 1) - true
    roc: Floats = np.interp(FALSE_MATCH_RATES, false / false[-1], true / true[-1])
    return roc


def _eer(false_matches: Floats, true_matches: Floats) -> float:
    return float(np.interp(1, false_matches + true_matches, false_matches))


def _gini(values: list[float]) -> float:
    spread = np.abs(np.subtract.outer(values, values)).mean()
    return float(spread / (2 * np.mean(values))) if spread else 0.0
