"""Scores embeddings by the UERC 2023 protocol."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edgesight.core.errors import DataError
from edgesight.evaluate.ears.pairs import (
    BINS,
    Floats,
    by_person,
    histogram,
    score_blocks,
    unit_rows,
)

FALSE_MATCH_RATES = np.arange(10_001) / 10_000  # where ROC curves are sampled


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


def uerc_scores(
    embeddings: ArrayLike,
    people: ArrayLike,
    probes: ArrayLike | None = None,
    groups: Mapping[Any, str] | None = None,
) -> UercScores:
    """`people` labels each row. `probes` are altered copies of the same images, row for row.

    `groups` maps labels to groups. Somebody with one image serves only as a stranger.
    """
    labels, order, bounds = by_person(people)
    enrolled = unit_rows(embeddings, order)
    asking = enrolled if probes is None else unit_rows(probes, order)
    all_pairs, same_person = np.zeros((2, BINS))
    own, rival = np.full((2, len(order)), -np.inf, np.float32)
    rocs: dict[str | None, Floats] = {}  # summed over each group, and over all under None
    members: dict[str | None, list[int]] = {}
    for person, (start, stop, blocks) in enumerate(score_blocks(enrolled, asking, bounds)):
        best = np.full(len(order), -np.inf, np.float32)
        for first, scores in blocks:
            itself = np.diagonal(scores, first)
            diagonal = histogram(itself)
            all_pairs += histogram(scores) - diagonal
            same_person += histogram(scores[:, start:stop]) - diagonal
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


def _share_above(counts: Floats) -> Floats:
    return np.append(0, np.cumsum(counts[::-1]) / counts.sum())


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
