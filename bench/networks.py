"""Two published architectures that neither timm nor transformers has. zoo.py gives them seeded weights."""

import torch
from torch import Tensor, nn


def conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, activation: type = nn.SiLU) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs), activation()
    )


class CrossStage(nn.Module):
    """Half the channels go through a row of bottlenecks, and every stage on the way joins the result."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, residual: bool = False) -> None:
        super().__init__()
        half = outputs // 2
        self.enter = conv(inputs, outputs)
        self.stages = nn.ModuleList(nn.Sequential(conv(half, half, 3), conv(half, half, 3)) for _ in range(depth))
        self.leave = conv((2 + depth) * half, outputs)
        self.residual = residual

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.enter(x).chunk(2, 1))
        for stage in self.stages:
            parts.append(stage(parts[-1]) + parts[-1] if self.residual else stage(parts[-1]))
        return self.leave(torch.cat(parts, 1))


class PoolPyramid(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter = conv(channels, channels // 2)
        self.leave = conv(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.enter(x)]
        for _ in range(3):
            levels.append(nn.functional.max_pool2d(levels[-1], 5, 1, 2))
        return self.leave(torch.cat(levels, 1))


class Detector(nn.Module):
    """The layers of YOLOv8-n. For each cell of three grids it gives a box's four distances and 80 class scores."""

    BINS, CLASSES = 16, 80

    def __init__(self) -> None:
        super().__init__()

        def down(inputs: int, depth: int) -> nn.Module:
            return nn.Sequential(conv(inputs, 2 * inputs, 3, 2), CrossStage(2 * inputs, 2 * inputs, depth, True))

        def head(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(conv(inputs, outputs, 3), conv(outputs, outputs, 3), nn.Conv2d(outputs, outputs, 1))

        self.fine = nn.Sequential(conv(3, 16, 3, 2), down(16, 1), down(32, 2))
        self.middle = down(64, 2)
        self.coarse = nn.Sequential(down(128, 1), PoolPyramid(256))
        self.joins = nn.ModuleList(CrossStage(*sizes) for sizes in ((384, 128), (192, 64), (192, 128), (384, 256)))
        self.shrinks = nn.ModuleList(conv(channels, channels, 3, 2) for channels in (64, 128))
        self.boxes = nn.ModuleList(head(channels, 4 * self.BINS) for channels in (64, 128, 256))
        self.classes = nn.ModuleList(head(channels, self.CLASSES) for channels in (64, 128, 256))

    def forward(self, image: Tensor) -> Tensor:
        grow = nn.Upsample(scale_factor=2)
        fine = self.fine(image)
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        middle = self.joins[0](torch.cat([grow(coarse), middle], 1))
        fine = self.joins[1](torch.cat([grow(middle), fine], 1))
        middle = self.joins[2](torch.cat([self.shrinks[0](fine), middle], 1))
        coarse = self.joins[3](torch.cat([self.shrinks[1](middle), coarse], 1))
        grids = [
            torch.cat([boxes(x), classes(x)], 1).flatten(2)
            for x, boxes, classes in zip((fine, middle, coarse), self.boxes, self.classes, strict=True)
        ]
        bins, scores = torch.cat(grids, 2).split([4 * self.BINS, self.CLASSES], 1)
        shares = bins.unflatten(1, (4, self.BINS)).transpose(1, 2).softmax(1)
        distances = nn.functional.conv2d(shares, torch.arange(float(self.BINS)).view(1, -1, 1, 1))
        return torch.cat([distances.flatten(1, 2), scores.sigmoid()], 1)


class UNet(nn.Module):
    """Padded convolutions with batch norms, from 32 channels to 512."""

    def __init__(self) -> None:
        super().__init__()

        def pair(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(conv(inputs, outputs, 3, 1, nn.ReLU), conv(outputs, outputs, 3, 1, nn.ReLU))

        widths = [32, 64, 128, 256]
        self.downs = nn.ModuleList(pair(*sizes) for sizes in zip([3, *widths], widths, strict=False))
        self.bottom = pair(256, 512)
        self.grows = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in widths[::-1])
        self.ups = nn.ModuleList(pair(2 * width, width) for width in widths[::-1])
        self.classes = nn.Conv2d(32, 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down in self.downs:
            skips.append(down(x))
            x = nn.functional.max_pool2d(skips[-1], 2)
        x = self.bottom(x)
        for grow, up in zip(self.grows, self.ups, strict=True):
            x = up(torch.cat([grow(x), skips.pop()], 1))
        return self.classes(x)
