"""The network of McGovern, Lagerquist and Gagne (2020), in plain PyTorch."""

import math
from collections.abc import Sequence

import torch
from torch import nn

from hookecho.core.model.spec import Spec

LEAK = 0.2
_LAYERS = {
    1: (nn.Conv1d, nn.BatchNorm1d, nn.MaxPool1d),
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
            maps, grid = width, [cells // step for cells, step in zip(grid, window, strict=True)]
        self.features = maps * math.prod(grid)


class TornadoNet(nn.Module):
    """Takes z-scored radar and sounding, and gives one uncalibrated logit a storm."""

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

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        features = [branch(x).flatten(1) for branch, x in zip(self.branches, inputs, strict=True)]
        return self.head(torch.cat(features, dim=1)).squeeze(1)
