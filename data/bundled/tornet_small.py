"""The layers of the sample network `tornet-small`. Their names are those of its checkpoint."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Block(nn.Module):
    """A convolution over some maps and the two coordinates, with ReLU."""

    def __init__(self, maps: int, width: int) -> None:
        super().__init__()
        convolution = nn.Conv2d(maps + 2, width, 3, padding=1)
        self.conv_block = nn.ModuleList([nn.ModuleDict({"conv": convolution})])

    def forward(self, x: Tensor, coordinates: Tensor) -> Tensor:
        convolution = self.get_submodule("conv_block.0.conv")
        return convolution(torch.cat([x, coordinates], dim=1)).relu()


class Network(nn.Module):
    """Takes channels over (azimuth, range), and gives a logit for each 4 rays by 4 gates.

    `radar` has six scaled fields at two tilts, `range_folded` has a mask at each tilt, and
    `coordinates` has the range and its reciprocal.
    """

    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.ModuleList([Block(14, 64), Block(64, 128)])
        self.head = nn.Sequential(
            nn.Conv2d(128, 512, 1), nn.ReLU(), nn.Conv2d(512, 256, 1), nn.ReLU()
        )
        self.conv_out = nn.Conv2d(256, 1, 1)

    def forward(self, radar: Tensor, range_folded: Tensor, coordinates: Tensor) -> Tensor:
        x = torch.cat([radar, range_folded], dim=1)
        for block in self.blocks:
            x = functional.max_pool2d(block(x, coordinates), 2)
            coordinates = functional.max_pool2d(coordinates, 2)
        return self.conv_out(self.head(x))
