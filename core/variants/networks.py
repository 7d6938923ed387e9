"""The second paper's networks. Each gives one number a sample."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from hookecho.core.variants.pooling import PooledReLU


def cnn1(shape: Sequence[int]) -> nn.Module:
    """Two convolutions, each with a ReLU and a max-pool, and one dense layer."""
    levels, rows, columns = shape
    layers: list[nn.Module] = []
    for before, after in ((levels, 16), (16, 32)):
        layers += [nn.Conv2d(before, after, 3, padding=1), PooledReLU()]
    features = 32 * math.ceil(rows / 4) * math.ceil(columns / 4)
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(features, 1), nn.Flatten(0))


def _normed(before: int, after: int, size: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(before, after, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after))


class _Residual(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.shortcut = nn.Identity() if before == after else _normed(before, after, 1, 2)
        first = _normed(before, after, 3, after // before)
        self.path = nn.Sequential(first, nn.ReLU(), _normed(after, after, 3))

    def forward(self, x: Tensor) -> Tensor:
        return (self.path(x) + self.shortcut(x)).relu()


def resnet18(shape: Sequence[int]) -> nn.Module:
    """The 18-layer residual network of He et al. (2016), with one output."""
    widths = (64, 64, 64, 128, 128, 256, 256, 512, 512)
    stem = [_normed(shape[0], 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1), nn.Flatten(0)]
    return nn.Sequential(*stem, *map(_Residual, widths, widths[1:]), *head)


def mlp(shape: Sequence[int]) -> nn.Module:
    """Two hidden layers of 64."""
    hidden = [nn.Linear(shape[0], 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU()]
    return nn.Sequential(*hidden, nn.Linear(64, 1), nn.Flatten(0))


NETWORKS = {"cnn1": cnn1, "resnet18": resnet18, "mlp": mlp}


def initialised(name: str, shape: Sequence[int], seed: int) -> nn.Module:
    """One of `NETWORKS`, with PyTorch's usual first weights drawn from a generator of its own.

    PyTorch's global generator is shared by all threads, so it is neither read nor advanced.
    """
    with torch.device("meta"):
        network = NETWORKS[name](shape)
    generator = torch.Generator().manual_seed(seed)
    for layer in network.to_empty(device="cpu").modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.reset_parameters()
        elif isinstance(layer, nn.Conv2d | nn.Linear):
            bound = layer.weight[0].numel() ** -0.5
            for parameter in layer.parameters():
                nn.init.uniform_(parameter, -bound, bound, generator)
    return network
