"""Ordinary networks, written as researchers write them, for timing the engine on.

The engine was tuned on those in `TUNED`, and not on those in `UNTUNED`.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from hookecho import core, data


def pooled() -> nn.Module:
    """Three blocks of Conv3d, batch norm, ReLU and max-pool."""
    layers: list[nn.Module] = []
    for before, after in [(4, 16), (16, 32), (32, 64)]:
        convolution = nn.Conv3d(before, after, 3, padding=1)
        layers += [convolution, nn.BatchNorm3d(after), nn.ReLU(), nn.MaxPool3d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(1024, 64), nn.ReLU(), nn.Linear(64, 1))


def _normed(before: int, after: int, size: int = 3, stride: int = 1, groups: int = 1) -> nn.Module:
    convolution = nn.Conv2d(before, after, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after))


class _Residual(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.first = _normed(before, after, stride=after // before)
        self.second = _normed(after, after)
        self.shortcut = nn.Identity() if before == after else _normed(before, after, 1, 2)

    def forward(self, x: Tensor) -> Tensor:
        out = self.second(functional.relu(self.first(x), inplace=True))
        out += self.shortcut(x)
        return functional.relu(out)


def residual() -> nn.Module:
    """A small 2-D residual network, with heights as channels."""
    blocks = [_Residual(32, 32), _Residual(32, 32), _Residual(32, 64)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 1)]
    return nn.Sequential(_normed(48, 32), nn.ReLU(), *blocks, *head)


class UNet(nn.Module):
    """Two levels with skip connections. The logit is the greatest value of its map."""

    def __init__(self) -> None:
        super().__init__()
        sizes = [(48, 24), (24, 48), (48, 96), (96 + 48, 48), (48 + 24, 24)]
        self.blocks = nn.ModuleList(
            nn.Sequential(_normed(before, after), nn.ReLU(), _normed(after, after), nn.ReLU())
            for before, after in sizes
        )
        self.last = nn.Conv2d(24, 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for block in self.blocks[:2]:
            skips.append(block(x))
            x = functional.max_pool2d(skips[-1], 2)
        x = self.blocks[2](x)
        for block in self.blocks[3:]:
            x = block(torch.cat([functional.interpolate(x, scale_factor=2), skips.pop()], 1))
        return self.last(x).amax(dim=(2, 3))


class Excited(nn.Module):
    """Depthwise convolutions with group norm, GELU, squeeze-and-excitation and average pools."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(48, 64, 3, padding=1)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(64, 64, 5, padding=2, groups=64),
                nn.GroupNorm(8, 64),
                nn.Conv2d(64, 128, 1),
                nn.GELU(),
                nn.Conv2d(128, 64, 1),
            )
            for _ in range(3)
        )
        self.gate = nn.Sequential(nn.Linear(64, 16), nn.SiLU(), nn.Linear(16, 64), nn.Sigmoid())
        self.last = nn.Linear(64 * 4 * 4, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        for block in self.blocks:
            y = block(x)
            x = functional.avg_pool2d(x + y * self.gate(y.mean((2, 3)))[:, :, None, None], 2)
        return self.last(x.view(x.size(0), -1))


TUNED = {"Pooled Conv3d": pooled, "Residual": residual}
UNTUNED = {"U-Net": UNet, "Depthwise with gates": Excited}


def wrapped(build: Callable[[], nn.Module]) -> tuple[nn.Module, core.Model]:
    """Return a network with random weights, and its model over the teaching model's radar."""
    torch.manual_seed(0)
    network = build().eval()
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d | nn.BatchNorm3d):
            layer.running_mean.normal_(0, 0.1)
            layer.running_var.uniform_(0.2, 1)
    fields = [
        field.model_dump(include={"name", "units", "mean", "deviation"})
        for field in data.teaching_model().spec.radar.fields
    ]
    axes = ["field", "height"] if build is pooled else ["field*height"]
    radar = {"fields": fields, "axes": [*axes, "y", "x"]}
    return network, core.wrap(network, name=build.__name__, radar=radar, output={"kind": "logit"})
