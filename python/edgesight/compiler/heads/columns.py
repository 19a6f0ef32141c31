"""Works out which channel of which map holds each number of each anchor."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from edgesight.core.errors import ModelError
from edgesight.core.manifest import DetectorManifest

SQUASHES = ("none", "sigmoid", "softmax")
_MAY_END_IN = {"scores": SQUASHES, "quality": ("none", "sigmoid")}


class Origins(NamedTuple):
    """For each element of an output, in order."""

    map: Any
    channel: Any
    cell: Any
    squash: Any  # an index into SQUASHES
    softmax_group: Any
    softmax_size: Any
    channels_first: bool


class Column(NamedTuple):
    map: int
    channel: int


@dataclass(frozen=True)
class Heads:
    columns: list[list[dict[str, list[Column]]]]  # by level, anchor and field
    score_squash: str
    quality_squash: str
    classes: list[str]

    def columns_of(self, *fields: str) -> list[Column]:
        anchors = [anchor for level in self.columns for anchor in level]
        return [column for anchor in anchors for field in fields for column in anchor[field]]

    def moved(self, move: Callable[[Column], Column]) -> Heads:
        columns = [
            [{field: list(map(move, x)) for field, x in anchor.items()} for anchor in level]
            for level in self.columns
        ]
        return replace(self, columns=columns)


def parse_selector(selector: str) -> tuple[str, slice]:
    """ "loc[4:14]" picks columns of each anchor; "loc[4]" picks one, and "loc" all."""
    match = re.fullmatch(r"(.+)\[(\d*)(:?)(\d*)\]", selector)
    if not match:
        return selector, slice(None)
    name, start, colon, stop = match.groups()
    first = int(start or 0)
    return name, slice(first, (int(stop) if stop else None) if colon else first + 1)


def output_names(manifest: DetectorManifest) -> list[str]:
    listed = [x for selectors in manifest.outputs.selectors().values() for x in selectors]
    return list(dict.fromkeys(parse_selector(x)[0] for x in listed))


def find_heads(
    manifest: DetectorManifest,
    origins: dict[str, Origins],
    shapes: Sequence[Sequence[int]],
    size: tuple[int, int],
) -> Heads:
    decoder, outputs = manifest.decoder, manifest.outputs
    grids = [(shape[3], shape[2]) for shape in shapes]
    levels = sorted({grids[m] for x in origins.values() for m in np.unique(x.map)}, reverse=True)
    found = [max(size[0] / columns, size[1] / rows) for columns, rows in levels]
    if len(found) != len(decoder.strides) or any(
        abs(math.log2(real / stated)) > 0.6
        for real, stated in zip(found, decoder.strides, strict=True)
    ):
        raise ModelError(
            f"the outputs {', '.join(origins)} have strides of about "
            f"{[round(x) for x in found]}, but the manifest says {decoder.strides}"
        )

    selectors = outputs.selectors()
    columns = []
    tables: dict[str, list[Any]] = {field: [] for field in selectors}
    for index, grid in enumerate(levels):
        anchors = len(decoder.anchors(index))
        on_level = np.array([x == grid for x in grids])
        for field, listed in selectors.items():
            pieces = [_select(x, origins, on_level, math.prod(grid), anchors) for x in listed]
            tables[field].append(np.concatenate([np.zeros((anchors, 0, 5), int), *pieces], axis=1))
        columns.append(
            [
                {f: [Column(int(m), int(c)) for m, c, *_ in t[-1][a]] for f, t in tables.items()}
                for a in range(anchors)
            ]
        )

    endings = {"scores": outputs.score_activation, "quality": outputs.quality_activation}
    squash = {field: _squash(field, tables[field], endings.get(field, "none")) for field in tables}
    classes = decoder.classes or ["face"]
    wanted = {
        "scores": len(classes) + (squash["scores"] == "softmax"),
        "quality": len(selectors["quality"][:1]),
        "boxes": 4,
        "landmarks": 10 if selectors["landmarks"] else 0,
    }
    for field, count in wanted.items():
        named = f"outputs.{field} ({', '.join(selectors[field])})"
        for stride, table in zip(decoder.strides, tables[field], strict=True):
            if table.shape[1] != count:
                raise ModelError(
                    f"{named} gives {table.shape[1]} values for each of the {len(table)} anchors "
                    f"at stride {stride}, not {count}"
                )
        if squash[field] not in _MAY_END_IN.get(field, ("none",)):
            raise ModelError(f"{named} ends in a {squash[field]}")
    return Heads(columns, squash["scores"], squash["quality"], classes)


def _select(
    selector: str, origins: dict[str, Origins], on_level: Any, cells: int, anchors: int
) -> Any:
    """(anchors, columns, 5): map, channel, squash, softmax group and size, for one level."""
    name, picked = parse_selector(selector)
    origin = origins[name]
    here = on_level[origin.map]
    fields = (origin.map, origin.channel, origin.squash, origin.softmax_group, origin.softmax_size)
    cell, table = origin.cell[here], np.stack(fields, axis=1)[here]
    if not cell.size:
        return np.zeros((anchors, 0, 5), int)
    if np.ptp(np.bincount(cell, minlength=cells)) or cell.size % (cells * anchors):
        raise ModelError(
            f"output {name!r} has {cell.size / cells:g} values for each cell, "
            f"which do not divide among the manifest's {anchors} anchors"
        )
    per_cell = table[np.argsort(cell, kind="stable")].reshape(cells, anchors, -1, 5)
    rows = cell.reshape(-1, per_cell.shape[2])
    by_anchor = anchors == 1 or origin.channels_first or not np.ptp(rows, axis=1).any()
    if not by_anchor or np.ptp(per_cell[..., :3], axis=0).any():
        raise ModelError(f"output {name!r} does not list its values anchor by anchor")
    return per_cell[0][:, picked]


def _squash(field: str, tables: list[Any], stated: str) -> str:
    """What turns raw values into this field: the graph's own ending, or the manifest's."""
    found = {SQUASHES[code] for table in tables for code in table[..., 2].ravel()} or {"none"}
    if len(found) > 1:
        raise ModelError(f"outputs.{field} mixes {' and '.join(sorted(found))} values")
    squash = found.pop()
    if squash == "softmax" and any(
        np.ptp(table[..., 3], axis=1).any() or (table[..., 4] != table.shape[1]).any()
        for table in tables
        if table.size
    ):
        raise ModelError(
            f"outputs.{field} must take all the columns of one anchor's softmax, background first"
        )
    if squash != "none" and stated not in ("none", squash):
        raise ModelError(f"outputs.{field} ends in a {squash}, but the manifest says {stated}")
    return stated if squash == "none" else squash
