"""Teaches each level to predict the teacher's last features (FitNets; Romero et al., 2015).

A label says a few numbers about a face. Features say dozens about every cell, and without noise.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edgesight import _core
from edgesight.compiler.build import Compilation
from edgesight.compiler.quantize.ranges import stated_ranges
from edgesight.core.frames import to_frame
from edgesight.tools.train.detector.network import SCORE, STRIDES, WIDTHS
from edgesight.tools.train.pixels import Pixels
from edgesight.zoo.catalog import find_manifest
from edgesight.zoo.graphs import open_source

# For each stride: the loss's weight, and how many cells of an image it looks at. The finest level
# counts for less, since it must also learn faces that are too small for the teacher.
LEVELS = {8: (0.6, 384), 16: (1.0, 256), 32: (0.6, 96)}
# Narrower maps are the teacher's outputs, not its features.
LEAST_WIDTH = 32


class Hints(nn.Module):
    def __init__(self, teacher: str) -> None:
        super().__init__()
        network = Compilation(open_source(find_manifest(teacher, _core.Task.BOXES)))
        features = {
            network.source.probe_size[0] // layer.size[1]: layer
            for layer in network.layers
            if layer.channels >= LEAST_WIDTH
        }
        self._strides = [stride for stride in STRIDES if stride in features]
        layers = [features[stride] for stride in self._strides]
        self.projections = nn.ModuleList(
            nn.Linear(WIDTHS[STRIDES.index(stride)], features[stride].channels)
            for stride in self._strides
        )
        for weight in self.parameters():
            nn.init.zeros_(weight)
        ranges = stated_ranges(network.source.manifest)
        bundle = network.bundle(ranges, ["int8" if ranges else "fp32"], raw_outputs=layers)
        self._teacher = _core.Evaluator(_core.Model(bundle, _core.Precision.AUTO), 1, None)

    def forward(
        self, images: list[Pixels], features: list[Tensor], levels: list[Tensor], seed: list[int]
    ) -> Tensor:
        """The loss, mostly at cells that look like a face to the student."""
        rng = np.random.default_rng(seed)
        taught = [self._teacher.run(to_frame(image), *image.shape[1::-1]) for image in images]
        loss = features[0].new_zeros(())
        for n, (stride, projection) in enumerate(zip(self._strides, self.projections, strict=True)):
            level, (weight, count) = STRIDES.index(stride), LEVELS[stride]
            scores = levels[level].detach()[:, SCORE].sigmoid()
            interest = (scores + 0.3 * functional.max_pool2d(scores, 3, 1, 1) + 0.01).numpy(
                force=True
            )
            chances = interest.ravel().astype(float) / interest.sum(dtype=float)
            cells = rng.choice(len(chances), count * len(images), p=chances)
            image, y, x = np.unravel_index(cells, interest.shape)
            theirs = np.stack([maps[n] for maps in taught])
            # A teacher that pads its layers less has slightly smaller maps.
            wanted = theirs[image, y.clip(max=theirs.shape[1] - 1), x.clip(max=theirs.shape[2] - 1)]
            wanted = (wanted - wanted.mean(0)) / (wanted.std(0) + 0.2 * wanted.std() + 1e-6)
            own = features[level].permute(0, 2, 3, 1).flatten(0, 2)
            own = own.index_select(0, torch.as_tensor(cells, device=own.device))
            loss = loss + weight * functional.mse_loss(projection(own), own.new_tensor(wanted))
        return loss
