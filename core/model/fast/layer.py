"""A convolution and the steps after it that can be done with it, as plain data."""

import math
from dataclasses import dataclass, replace

from torch import Tensor

from hookecho.core.model.fast.kernels import PLACES


@dataclass(frozen=True)
class Layer:
    """A convolution over a `grid`, then a leaky ReLU, a scale and shift, and a max-pool.

    A `leak` of 1 means no activation. Each `then_` method returns the layer that does one more
    step, or None if no layer of this form can.
    """

    grid: list[int]
    weight: Tensor
    bias: Tensor
    stride: list[int]
    padding: list[int]
    dilation: list[int]
    groups: int
    leak: float = 1.0
    affine: tuple[Tensor, Tensor] | None = None
    window: list[int] | None = None

    @property
    def maps_grid(self) -> list[int]:
        """The grid of the convolution's output."""
        axes = (self.grid, self.weight.shape[2:], self.stride, self.padding, self.dilation)
        return [
            (cells + 2 * padding - dilation * (reach - 1) - 1) // stride + 1
            for cells, reach, stride, padding, dilation in zip(*axes, strict=True)
        ]

    @property
    def pooled_grid(self) -> list[int]:
        """The grid of the layer's output."""
        window = self.window or [1] * len(self.grid)
        return [cells // size for cells, size in zip(self.maps_grid, window, strict=True)]

    @property
    def is_plain(self) -> bool:
        """Whether each kernel covers every channel of a solid block of cells."""
        return self.groups == 1 and set(self.dilation) == {1}

    def scaled(self, scale: Tensor, shift: Tensor | float = 0.0) -> "Layer":
        """Return the layer with each map of its convolution scaled and shifted."""
        weight = (self.weight.flatten(1) * scale[:, None]).view(self.weight.shape)
        return replace(self, weight=weight, bias=self.bias * scale + shift)

    def then_affine(self, scale: Tensor, shift: Tensor) -> "Layer | None":
        """Fold in a batch norm: into the weights if it comes before the activation."""
        if self.window and (scale < 0).any():
            return None
        if self.leak == 1:
            return self.scaled(scale, shift)
        if self.affine:
            return replace(self, affine=(self.affine[0] * scale, self.affine[1] * scale + shift))
        return replace(self, affine=(scale, shift))

    def then_rectified(self, leak: float) -> "Layer | None":
        """Take in a ReLU, which gives the same before a max-pool as after it."""
        return replace(self, leak=leak) if self.leak == 1 else None

    def then_pooled(self, window: list[int]) -> "Layer | None":
        """Take in a max-pool."""
        fits = self.is_plain and not self.window and math.prod(window) <= PLACES
        return replace(self, window=window) if fits else None
