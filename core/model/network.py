"""The network of McGovern, Lagerquist and Gagne (2020), in plain PyTorch."""

import math
from collections.abc import Sequence

import torch
from torch import nn

from hookecho.core.model.spec import Spec

LEAK = 0.2
_LAYERS = {
    1: (nn.Conv1d, nn.BatchNorm1d, nn.MaxPool1d),
    2: (nn.Conv2d, nn.BatchNorm2d, nn.MaxPool2d),
    3: (nn.Conv3d, nn.BatchNorm3d, nn.MaxPool3d),
}


class Branch(nn.Sequential):
    """Blocks of convolution, leaky ReLU, batch norm and max-pool, over one input."""

    def __init__(self, shape: Sequence[int], widths: Sequence[int]) -> None:
        super().__init__()
        maps, *grid = shape
        convolution, norm, pool = _LAYERS[len(grid)]
        for width in widths:
            window = tuple(min(2, cells) for cells in grid)
            self.append(
                nn.Sequential(
                    convolution(maps, width, 3, padding=1),
                    nn.LeakyReLU(LEAK),
                    norm(width),
                    pool(window),
                )
            )
            maps = width
            grid = [cells // step for cells, step in zip(grid, window, strict=True)]
        self.features = maps * math.prod(grid)


class TornadoNet(nn.Module):
    """Takes z-scored fields and sounding, and gives one uncalibrated logit for each storm.

    The convolutions are two-dimensional if the fields have no vertical axis.
    """

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        sizes = spec.architecture
        widths = (sizes.radar_maps, sizes.sounding_maps)
        branches = [
            Branch(source.shape, maps) for source, maps in zip(spec.inputs, widths, strict=False)
        ]
        self.branches = nn.ModuleList(branches)
        self.head = nn.Sequential(
            nn.Linear(sum(branch.features for branch in branches), sizes.dense),
            nn.LeakyReLU(LEAK),
            nn.Dropout(sizes.dropout),
            nn.BatchNorm1d(sizes.dense),
            nn.Linear(sizes.dense, 1),
        )

    @classmethod
    def empty(cls, spec: Spec) -> "TornadoNet":
        """Return the layers without any weights, drawing no random numbers."""
        with torch.device("meta"):
            return cls(spec)

    @classmethod
    def initialised(cls, spec: Spec, generator: torch.Generator) -> "TornadoNet":
        """Return an untrained network with PyTorch's usual first weights, drawn from `generator`."""
        network = cls.empty(spec).to_empty(device="cpu")
        for layer in network.modules():
            if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d):
                layer.reset_parameters()
            elif isinstance(layer, nn.Conv1d | nn.Conv2d | nn.Conv3d | nn.Linear):
                nn.init.kaiming_uniform_(layer.weight, a=math.sqrt(5), generator=generator)
                bound = 1 / math.sqrt(layer.weight[0].numel())
                nn.init.uniform_(layer.get_parameter("bias"), -bound, bound, generator=generator)
        return network

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        features = [branch(x).flatten(1) for branch, x in zip(self.branches, inputs, strict=True)]
        return self.head(torch.cat(features, dim=1)).squeeze(1)
