"""nano's layers: only operators that the int8 engine runs fast, in widths that 16 divides."""

from torch import Tensor, nn
from torch.nn import functional

STRIDES, WIDTHS = (8, 16, 32), (48, 80, 128)
# The channels of each level's output.
SCORE, BOX, LANDMARKS = 0, slice(1, 5), slice(5, 15)
OUTPUT_CHANNELS = LANDMARKS.stop


def dense(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding=int(kernel == 3), bias=False),
        nn.BatchNorm2d(outputs),
    )


def separable(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    depthwise = nn.Conv2d(inputs, inputs, 3, stride, padding=1, groups=inputs, bias=False)
    return nn.Sequential(depthwise, *dense(inputs, outputs))


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = separable(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return functional.relu(self.branch(features).add_(features), inplace=True)


def stage(entry: nn.Module, width: int, depth: int) -> nn.Sequential:
    return nn.Sequential(entry, nn.ReLU(inplace=True), *(Residual(width) for _ in range(depth)))


class TopDown(nn.Module):
    """Gives a level the context that the next coarser one sees."""

    def __init__(self, coarse_width: int, width: int, depth: int) -> None:
        super().__init__()
        self.narrow = stage(dense(coarse_width, width), width, depth=0)
        self.blocks = nn.Sequential(*(Residual(width) for _ in range(depth)))

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        context = functional.interpolate(self.narrow(coarse), fine.shape[2:])
        merged: Tensor = self.blocks(fine + context)
        return merged


def head(width: int) -> nn.Conv2d:
    """Starts out seeing no face, and guessing a box of about three cells."""
    layer = nn.Conv2d(width, OUTPUT_CHANNELS, 1)
    assert layer.bias is not None
    nn.init.normal_(layer.weight, std=0.01)
    nn.init.constant_(layer.bias, 0.5)
    nn.init.constant_(layer.bias[SCORE], -4.0)
    nn.init.constant_(layer.bias[BOX][2:], 1.0)
    return layer


class Nano(nn.Module):
    """BGR pixels of 0-255 in, one map per stride out. The stem's batch norm scales the pixels."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = stage(dense(3, 16, kernel=4, stride=4), 16, depth=0)
        self.stage_8 = stage(dense(16, 48, kernel=3, stride=2), 48, depth=2)
        self.stage_16 = stage(separable(48, 80, stride=2), 80, depth=4)
        self.stage_32 = stage(separable(80, 128, stride=2), 128, depth=4)
        self.top_down_16 = TopDown(128, 80, depth=1)
        self.top_down_8 = TopDown(80, 48, depth=2)
        self.heads = nn.ModuleList(head(width) for width in WIDTHS)

    def forward(self, images: Tensor) -> list[Tensor]:
        return self.predict(self.features(images))

    def features(self, images: Tensor) -> list[Tensor]:
        level_8 = self.stage_8(self.stem(images))
        level_16 = self.stage_16(level_8)
        level_32 = self.stage_32(level_16)
        level_16 = self.top_down_16(level_32, level_16)
        level_8 = self.top_down_8(level_16, level_8)
        return [level_8, level_16, level_32]

    def predict(self, features: list[Tensor]) -> list[Tensor]:
        return [layer(level) for layer, level in zip(self.heads, features, strict=True)]
