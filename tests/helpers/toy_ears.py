"""Small ear models with random weights, for tests that need neither torch nor trained weights."""

import cv2
import numpy as np
import onnx
from edgesight.backends.onnxruntime import import_onnxruntime
from toy_models import Graph

SIZE = (48, 32)
CURVE = ((0.1, 0.25), (0.01, 0.4), (0.001, 0.4))
MANIFEST = """
[weights]
file = "{name}.onnx"

[input]
channels = "rgb"
mean = 127.5
std = 127.5

[embedding]
output = "embedding"
false_match_curve = {curve}
"""


class EarGraph(Graph):
    """These methods take and give channels last."""

    def linear(self, x, channels):
        weights = self.random.normal(0, self.channels[x] ** -0.5, (self.channels[x], channels))
        x = self.op("MatMul", x, weights, channels=channels)
        return self.op("Add", self.random.normal(0, 0.2, channels), x)

    def norm(self, x):
        gain, bias = self.random.normal([[1], [0]], 0.2, (2, self.channels[x]))
        return self.op("LayerNormalization", x, gain, bias)

    def gelu(self, x):
        erf = self.op("Add", self.op("Erf", self.op("Div", x, 2**0.5)), 1.0)
        return self.op("Mul", self.op("Mul", x, erf), 0.5)

    def filtered(self, x, channels, size, **options):
        planes = self.conv(self.channels_first(x), channels, (size, size), **options)
        return self.channels_last(planes)

    def mlp(self, x, shortcut):
        channels = self.channels[x]
        x = self.linear(self.gelu(self.linear(self.linear(self.norm(x), 7), 40)), channels)
        return self.op("Add", shortcut, self.op("Mul", x, self.random.uniform(0.2, 0.6, channels)))

    def attended(self, x, heads, shape=None):
        """Without a shape, it runs at any size."""
        channels = self.channels[x]
        qkv = self.linear(self.norm(x), 3 * channels)
        qkv = self.op("Reshape", qkv, [1, -1, 3, heads, channels // heads])
        qkv = self.op("Transpose", qkv, perm=[2, 0, 3, 4, 1])
        q, k, v = (self.op("Gather", qkv, i) for i in range(3))
        q, k = (
            self.op("Div", y, self.op("Clip", self.op("ReduceL2", y, axes=[-1]), 1e-12))
            for y in (q, k)
        )
        cosines = self.op("MatMul", q, self.op("Transpose", k, perm=[0, 1, 3, 2]))
        logits = self.op("Mul", cosines, self.random.uniform(1, 5, (heads, 1, 1)))
        mixed = self.op("MatMul", self.op("Softmax", logits), v)
        mixed = self.op("Transpose", mixed, perm=[0, 3, 1, 2])
        shape = [1, *shape, channels] if shape else self.op("Shape", x)
        return self.op("Reshape", mixed, shape, channels=channels)

    def attention(self, x, heads, shape=None):
        return self.op("Add", x, self.linear(self.attended(x, heads, shape), self.channels[x]))

    def stem(self):
        x = self.conv("image", 18, (4, 4), strides=[4, 4], pads=[0] * 4)
        return self.norm(self.channels_last(x))

    def finished(self, x):
        x = self.norm(self.op("ReduceMean", x, axes=[1, 2], keepdims=0))
        weights = self.random.normal(0, 0.3, (24, self.channels[x]))
        return self.ending(self.op("Gemm", x, weights, np.zeros(24), transB=1))

    def ending(self, x):
        return self.model(self.op("Identity", x, name="embedding"), size=SIZE, opset=17)


def hybrid(seed=0):
    """Each of EdgeEar's operators, with channels and maps that fill no vector or span."""
    g = EarGraph(seed)
    x = g.stem()
    x = g.mlp(g.filtered(x, 18, 5, group=18), x)
    left, right = (g.op("Slice", x, [a], [b], [3], channels=b - a) for a, b in ((0, 7), (7, 18)))
    joined = g.op("Concat", g.filtered(left, 7, 3, group=7), right, axis=-1, channels=18)
    joined = g.op("Add", joined, g.random.normal(0, 0.3, (8, 12, 18)))
    x = g.mlp(g.attention(joined, 2, (8, 12)), x)
    x = g.filtered(g.norm(x), 20, 3, strides=[2, 2])
    return g.finished(g.mlp(g.filtered(x, 20, 3, group=20), x))


def convolutional(seed=0):
    """A plain network with channels first."""
    g = EarGraph(seed)
    x = g.op("Relu", g.conv("image", 8, strides=[2, 2]))
    x = g.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = g.op("Relu", g.op("Add", x, g.conv(g.op("Relu", g.conv(x, 20, (1, 1))), 8)))
    x = g.op("Add", x, g.conv(x, 8, (1, 1)))
    x = g.op("Flatten", g.op("GlobalAveragePool", g.op("Relu", g.conv(x, 30))))
    return g.ending(g.linear(x, 24))


def bottlenecks(seed=0):
    """As MobileFaceNet: PReLUs, inverted residuals, and a last window that covers the map."""
    g = EarGraph(seed)

    def rectified(x, channels, *kernel, **options):
        slopes = g.random.uniform(-0.3, 0.6, (channels, 1, 1))
        return g.op("PRelu", g.conv(x, channels, *kernel, **options), slopes)

    def bottleneck(x, stride):
        wide = rectified(rectified(x, 32, (1, 1)), 32, group=32, strides=[stride] * 2)
        return g.conv(wide, 16, (1, 1))

    x = rectified("image", 16, strides=[2, 2])
    for _ in range(2):
        x = bottleneck(x, 2)
        x = g.op("Add", x, bottleneck(x, 1))
    x = g.conv(rectified(x, 48, (1, 1)), 48, (4, 6), group=48, pads=[0] * 4)
    return g.ending(g.op("Flatten", g.conv(x, 24, (1, 1))))


def transformer_detector(seed=0):
    """A detector of any size from the same operators. Its heads are linear layers."""
    g = EarGraph(seed)
    x = g.filtered(g.stem(), 8, 3, strides=[2, 2])
    x = g.mlp(g.filtered(x, 8, 3, group=8), x)
    fine = g.norm(x)
    x = g.op("Relu", g.filtered(fine, 16, 3, strides=[2, 2]))
    x = g.norm(g.attention(x, 1))
    for name, columns in (("loc", 4), ("logits", 2)):
        heads = [g.channels_first(g.linear(y, n * columns)) for y, n in ((fine, 2), (x, 1))]
        g.op("Concat", *(g.rows(y, columns) for y in heads), axis=1, name=name)
    return g.model("loc", g.op("Softmax", "logits", axis=2, name="conf"), opset=17)


def save(folder, model, name="toy-ear"):
    onnx.save(model, folder / f"{name}.onnx")
    path = folder / f"{name}.toml"
    path.write_text(MANIFEST.format(name=name, curve=[list(point) for point in CURVE]))
    return path


def crops(count, seed=0, size=SIZE):
    """Smooth, colourful BGR images."""
    coarse = np.random.default_rng(seed).integers(0, 256, (count, 4, 3, 3), np.uint8)
    return [cv2.resize(image, size, interpolation=cv2.INTER_CUBIC) for image in coarse]


def plain_embeddings(model, images):
    """The file as it is, in onnxruntime, on images of the network's size."""
    session = import_onnxruntime().InferenceSession(model.SerializeToString())
    planes = np.float32(images)[..., ::-1].transpose(0, 3, 1, 2) / 127.5 - 1
    rows = np.vstack([session.run(None, {"image": x[None]})[0] for x in planes])
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
