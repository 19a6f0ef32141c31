"""Small detectors with random weights, for tests that need no published files."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Graph:
    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants, self.channels = [], [], {"image": 3}

    def op(self, kind, *inputs, name=None, channels=None, **attributes):
        names = []
        for value in inputs:
            if not isinstance(value, str):
                array = np.asarray(value)
                array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
                self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        name = name or f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], **attributes))
        self.channels[name] = channels or next(
            self.channels[x] for x in names if x in self.channels
        )
        return name

    def conv(self, x, channels, kernel=(3, 3), group=1, gain=1.0, **attributes):
        shape = (channels, self.channels[x] // group, *kernel)
        weights = self.random.normal(0, gain / np.sqrt(np.prod(shape[1:])), shape)
        if "auto_pad" not in attributes:
            attributes.setdefault("pads", [side // 2 for side in kernel] * 2)
        bias = self.random.normal(0, 0.2 * gain, channels)
        return self.op("Conv", x, weights, bias, channels=channels, group=group, **attributes)

    def pyramid(self):
        """Maps at strides 8 and 16."""
        x = self.op("Relu", self.conv("image", 8, (4, 4), strides=[4, 4], pads=[0] * 4))
        fine = self.op("Relu", self.conv(x, 12, strides=[2, 2]))
        return fine, self.op("Relu", self.conv(fine, 20, strides=[2, 2]))

    def channels_last(self, x):
        return self.op("Transpose", x, perm=[0, 2, 3, 1])

    def channels_first(self, x):
        return self.op("Transpose", x, perm=[0, 3, 1, 2])

    def rows(self, x, columns, name=None):
        return self.op("Reshape", self.channels_last(x), [1, -1, columns], name=name)

    def model(self, *outputs, size=("width", "height"), opset=13):
        graph = helper.make_graph(
            self.nodes,
            "toy",
            [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, *size[::-1]])],
            [helper.make_tensor_value_info(x, TensorProto.FLOAT, None) for x in outputs],
            self.constants,
        )
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8
        )


INPUT = '[input]\nchannels = "rgb"\nmean = 127.5\nstd = 64\nalign = 16\n'
SSD = """
[outputs]
scores = "conf"
boxes = "loc"
[decoder]
kind = "priors"
strides = [8, 16]
sides = [[12, 20], [40]]
"""


def normalized(bgr):
    return (bgr[..., ::-1] - 127.5) / 64


def ssd(graph=None, levels=None, **options):
    graph = graph or Graph()
    levels = levels or graph.pyramid()
    for name, columns in (("loc", 4), ("logits", 2)):
        heads = [graph.conv(x, n * columns) for x, n in zip(levels, (2, 1), strict=True)]
        graph.op("Concat", *(graph.rows(x, columns) for x in heads), axis=1, name=name)
    graph.op("Softmax", "logits", axis=2, name="conf")
    return graph.model("loc", "conf", **options)


def save(folder, model, body=SSD, weights="", name="toy"):
    """Returns the manifest's path."""
    onnx.save(model, folder / f"{name}.onnx")
    path = folder / f"{name}.toml"
    path.write_text(f'[weights]\nfile = "{name}.onnx"\n{weights}\n{INPUT}{body}')
    return path
