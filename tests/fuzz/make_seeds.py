"""Writes the corpus's seeds: tiny models that between them use every operator and decoder."""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))

import numpy as np
import toy_ears as ears
import toy_models as toys
from edgesight.compiler.build import Compilation
from edgesight.tools.calibrate import measure_ranges
from edgesight.zoo.catalog import find_manifest
from edgesight.zoo.graphs import open_source

DISTANCES = """
[outputs]
scores = "score"
quality = "quality"
boxes = "box"
landmarks = "points"
[decoder]
kind = "distances"
strides = [4]
"""
# In place of the checksum, target.cpp's choices: the fastest kernels, 40x24, one thread.
CHOICES = bytes([0, 39, 23, 0])


def priors(folder):
    g = toys.Graph()
    x = g.op("Relu", g.conv("image", 4, strides=[2, 2]))
    x = g.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1)
    fine = g.op("LeakyRelu", g.conv(g.conv(x, 5, (1, 1)), 5, group=5, strides=[2, 2]))
    coarse = g.op("Relu", g.conv(fine, 5, (1, 3), strides=[2, 2]))
    fine = g.op("Add", fine, g.op("Resize", coarse, "", [1.0, 1.0, 2.0, 2.0]))
    levels = [g.op("Relu", g.conv(x, 2, (1, 1))) for x in (fine, coarse)]
    return toys.save(folder, toys.ssd(g, levels))


def distances(folder):
    g = toys.Graph()
    x = g.op("Relu", g.conv("image", 3, (2, 2), strides=[4, 4], pads=[0] * 4))
    wide = g.op("Relu", g.conv(g.conv(x, 18, (1, 1)), 18, group=18))
    dilated = g.op("Relu", g.conv(x, 2, dilations=[2, 2], pads=[2] * 4))
    x = g.op("Relu", g.conv(g.op("Concat", wide, dilated, axis=1, channels=20), 4, (1, 1)))
    for name in ("score", "quality"):
        g.op("Sigmoid", g.rows(g.op("Add", g.conv(x, 1, (1, 1)), 1.0), 1), name=name)
    g.rows(g.op("Add", g.conv(x, 4, (1, 1)), 2.0), 4, "box")
    g.rows(g.conv(x, 10, (1, 1)), 10, "points")
    model = g.model("score", "quality", "box", "points", size=(32, 32))
    return toys.save(folder, model, DISTANCES)


def ear_stem(g):
    x = g.conv("image", 4, (2, 2), strides=[4, 4], pads=[0] * 4)
    return g.norm(g.op("Transpose", x, perm=[0, 2, 3, 1]))


def ear_mixer(folder):
    g = ears.EarGraph()
    x = ear_stem(g)
    x = g.mlp(g.filtered(x, 4, 5, group=4), x)
    left, right = (g.op("Slice", x, [a], [b], [3], channels=b - a) for a, b in ((0, 3), (3, 4)))
    x = g.op("Concat", g.filtered(left, 3, 3, group=3), right, axis=-1, channels=4)
    x = g.op("Add", x, g.random.normal(0, 0.3, (8, 12, 4)))
    return ears.save(folder, g.finished(g.filtered(g.norm(x), 5, 3, strides=[2, 2])))


def ear_attention(folder):
    g = ears.EarGraph()
    x = g.attention(g.linear(ear_stem(g), 18), 2, (8, 12))
    return ears.save(folder, g.finished(g.linear(g.gelu(g.linear(x, 3)), 3)))


def transformer(folder):
    return toys.save(folder, ears.transformer_detector())


if __name__ == "__main__":
    images = ears.crops(4) + list(np.random.default_rng(0).integers(0, 256, (2, 32, 48, 3), "u1"))
    for make in (priors, distances, ear_mixer, ear_attention, transformer):
        with tempfile.TemporaryDirectory() as folder:
            network = Compilation(open_source(find_manifest(make(Path(folder)))))
            ranges = measure_ranges(network, images)
            for form in ("fp32", "int8"):
                bundle = network.bundle(ranges, [form])
                path = Path(__file__).parent / f"corpus/seed-{make.__name__}-{form}.esb"
                path.write_bytes(bundle[:16] + CHOICES + bundle[20:])
