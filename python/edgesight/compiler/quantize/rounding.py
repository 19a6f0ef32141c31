"""Rounds a dense convolution's weights to bytes whose products can be summed in 16 bits.

Without a dot-product instruction, a 16-bit lane adds up two bytes of each word of a run. On x86
they are one half of the word, and unsigned: the lane's positive weights, and its negative ones,
may each add up to 128. On ARM they are the even or the odd bytes, and signed: the magnitudes of
its weights may add up to 255.
"""

from typing import Any

import numpy as np

from edgesight.compiler.ir.graph import Layer, Reals

ONE = 32768  # of 16-bit fractions


def choose_run(tap_values: int, all_values: int) -> int:
    """The run, in words, that takes the fewest multiplies: one a word, and one to widen."""
    words = -(-tap_values // 4)
    # Longer runs cost weight precision, which matters less in a long sum.
    runs = [1, 2, 3, 4] + [8] * (all_values >= 128)
    return min(runs, key=lambda run: -(-words // run) * (run + 1))


def _load(weights: Any, tap_values: int, run: int) -> Any:
    """For each output channel, the fullest lane's share of what it may hold."""
    taps = weights.reshape(len(weights), -1, tap_values)
    padded = np.pad(taps, ((0, 0), (0, 0), (0, -tap_values % (4 * run))))
    lanes = padded.reshape(len(weights), -1, run, 2, 2)
    sums = [np.maximum(sign * lanes, 0).sum((2, 4)).max((1, 2)) for sign in (1, -1)]
    parities = np.abs(lanes).sum((2, 3)).max((1, 2))
    return np.max([np.maximum(*sums) / 128, parities / 255, np.abs(taps).max((1, 2)) / 127], axis=0)


def _round_keeping_sums(weights: Reals) -> Reals:
    """Neighbouring pixels are alike, so errors that cancel over a kernel's area mostly vanish."""
    taps = weights.reshape(len(weights), -1, weights.shape[-1])
    if taps.shape[1] == 1:
        return np.rint(weights)
    floors = np.floor(taps)
    ranks = np.argsort(np.argsort(floors - taps, axis=1, kind="stable"), axis=1)
    raised = np.rint((taps - floors).sum(axis=1, keepdims=True))
    return np.asarray(floors + (ranks < raised)).reshape(weights.shape)


def round_weights(
    weights: Reals, tap_values: int, run: int, least_step: Any
) -> tuple[Reals, Reals]:
    """Whole numbers shaped like `weights` (out, height, width, in), and each channel's step."""
    step = np.maximum(_load(weights, tap_values, run), least_step)
    whole, left = np.empty_like(weights), np.arange(len(weights))
    while left.size:
        whole[left] = _round_keeping_sums(weights[left] / step[left, None, None, None])
        left = left[_load(whole[left], tap_values, run) > 1]
        step[left] *= 1.008
    return whole, step


def round_dense(layer: Layer, tap_values: int, run: int, least_step: Any) -> tuple[Reals, ...]:
    """Its weights, their step, the sum that cancels its input's zero points, and its bias."""
    source = layer.input.encoding
    weights = layer.terms[0].weights * source.scale
    least_step = np.maximum(np.abs(layer.bias) / 2**28, least_step)
    whole, step = round_weights(weights, tap_values, run, least_step)
    # On a typical input, the bias makes up for what rounding did to the weights.
    lost = (weights - whole * step[:, None, None, None]).sum((1, 2))
    bias = layer.bias + lost @ (layer.input.statistics[2] / source.scale)
    return whole, step, -whole.sum((1, 2)) @ source.zero, bias
