"""Rearranges a detector's last layers so that every cell pays only for its scores.

Heads that read the same map are joined. If their channels then fill more blocks than the scores
alone, boxes and landmarks move to a layer of their own, which runs only where a score passes.
"""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from edgesight.compiler.heads.columns import Column, Heads
from edgesight.compiler.ir.graph import Layer, Term, in_order, readers_of
from edgesight.compiler.ir.operators import Op, Trait

BLOCK = 16


def regroup_heads(outputs: list[Layer], heads: Heads) -> tuple[list[Layer], Heads]:
    readers = readers_of(in_order(outputs))
    scores = set(heads.columns_of("scores", "quality"))
    used = sorted(scores | set(heads.columns_of("boxes", "landmarks")))
    stacks = [_own_layers(output, readers, outputs) for output in outputs]
    families: dict[Any, list[Column]] = defaultdict(list)
    for column in used:
        stack = stacks[column.map]
        likeness = [(x.op, x.windows, x.activation, x.keeps_floats) for x in stack]
        families[(stack[0].input, *likeness) if stack else column.map].append(column)

    regrouped: list[Layer] = []
    places: dict[Column, Column] = {}
    for family in families.values():
        if not stacks[family[0].map]:
            places |= {column: Column(len(regrouped), column.channel) for column in family}
            regrouped.append(outputs[family[0].map])
            continue
        eager = [column for column in family if column in scores]
        fits = -(-len(family) // BLOCK) == -(-len(eager) // BLOCK)
        for group in [family] if fits else [eager, [x for x in family if x not in scores]]:
            if group:
                places |= {column: Column(len(regrouped), i) for i, column in enumerate(group)}
                regrouped.append(_gather([(stacks[x.map], x.channel) for x in group]))
    return regrouped, heads.moved(places.__getitem__)


def _own_layers(
    output: Layer, readers: dict[Layer, list[Layer]], outputs: list[Layer]
) -> list[Layer]:
    """The dense layer, and the depthwise one after it, that serve this output alone."""
    if readers[output] or len(output.terms) > 1:
        return []
    if output.op != Op.DEPTHWISE:
        return [output] if output.has(Trait.DENSE) else []
    before = output.input
    alone = before.op == Op.CONV and len(readers[before]) == 1 and before not in outputs
    return [before, output] if alone else []


def _gather(channels: list[tuple[list[Layer], int]]) -> Layer:
    source = channels[0][0][0].input
    for depth, first in enumerate(channels[0][0]):
        picked = [(stack[depth], channel) for stack, channel in channels]
        source = replace(
            first,
            parts=[[Term(source, np.stack([x.terms[0].weights[c] for x, c in picked]))]],
            bias=np.array([x.bias[c] for x, c in picked]),
            alpha=np.array([x.alpha[c] for x, c in picked if x.alpha.size]),
            statistics=np.hstack([x.statistics[:, c : c + 1] for x, c in picked]),
        )
    return source
