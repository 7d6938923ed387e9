"""Running a fused layer on the CPU, forwards and backwards.

Tensors are channels-last. They go straight to oneDNN, which PyTorch skips for a batch of one, with
weights that were put into oneDNN's own order once. Threads may share all that is here.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hookecho.core.model.fast.kernels import pool_and_activate
from hookecho.core.model.fast.layer import Layer
from hookecho.core.model.fast.scatter import Scatter, window_offsets

HAS_ONEDNN = torch.backends.mkldnn.is_available()
_SPARSE = 1 / 16
"""The share of a gradient that may be other than zero, for scattering it to be the faster way."""
_SAMPLE_STEP = 251
"""That share is judged from values this far apart. A prime falls on every map in turn."""
_LAYOUTS = {4: torch.channels_last, 5: torch.channels_last_3d}


def channels_last(x: Tensor) -> np.ndarray:
    """Return a (storm, field, *axes) tensor as a contiguous array of (storm, *axes, field)."""
    return x.detach().movedim(1, -1).contiguous().numpy()


class _Kernels:
    """A layer's convolution and leaky ReLU, without a backward pass."""

    def __init__(self, layer: Layer) -> None:
        self.leak = layer.leak
        self.bias = layer.bias.contiguous()
        # oneDNN has no channels-last profiles, so a sounding becomes an image of one row.
        self.is_profile = len(layer.grid) == 1
        row = [1] * self.is_profile
        padding = [0] * self.is_profile + layer.padding
        self.geometry = (padding, row + layer.stride, row + layer.dilation, layer.groups)
        weight = layer.weight.unsqueeze(2) if self.is_profile else layer.weight
        self.layout = _LAYOUTS[weight.ndim]
        self.weight = weight.contiguous(memory_format=self.layout)
        if HAS_ONEDNN:
            shape = [1, weight.shape[1] * layer.groups, *row, *layer.grid]
            reorder = torch.ops.mkldnn._reorder_convolution_weight
            self.weight = reorder(self.weight, *self.geometry, shape)

    def __call__(self, x: Tensor) -> Tensor:
        x = (x.unsqueeze(2) if self.is_profile else x).contiguous(memory_format=self.layout)
        if self.weight.is_mkldnn:
            convolve = torch.ops.mkldnn._convolution_pointwise.default
            maps = convolve(x, self.weight, self.bias, *self.geometry, "none", [], "")
        else:
            padding, stride, dilation, groups = self.geometry
            portable = functional.conv2d if x.ndim == 4 else functional.conv3d
            maps = portable(x, self.weight, self.bias, stride, padding, dilation, groups)
        if self.leak != 1:  # oneDNN could do this, but would turn NaN into zero.
            functional.leaky_relu_(maps, self.leak) if self.leak else maps.relu_()
        return maps.squeeze(2) if self.is_profile else maps


class _Step(torch.autograd.Function):
    """Joins a step's own `forward` and `backward` to autograd."""

    @staticmethod
    def forward(context: Any, x: Tensor, step: Any) -> Tensor:
        context.step = step
        output, kept = step.forward(x)
        context.save_for_backward(*kept)
        return output

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.step.backward(gradient, *context.saved_tensors), None


class Convolution:
    """A layer without a pool.

    Behind a spatial maximum, or one point of a map, only the winner's receptive field has a
    gradient. The backward pass notices that, and then visits no other cell.
    """

    def __init__(self, layer: Layer) -> None:
        self.layer = layer
        self.kernels = _Kernels(layer)
        axes = [1] * len(layer.grid)
        self.affine = [each.view(-1, *axes) for each in layer.affine or ()]

    def __call__(self, x: Tensor) -> Tensor:
        maps = _Step.apply(x, self) if x.requires_grad else self.kernels(x)
        return torch.addcmul(self.affine[1], maps, self.affine[0]) if self.affine else maps

    @cached_property
    def _scatter(self) -> Scatter:
        return Scatter(self.layer)

    @cached_property
    def _mirrored(self) -> _Kernels | None:
        """The convolution that is this one's backward pass, if there is one."""
        layer = self.layer
        reach = layer.weight.shape[2:]
        padding = (np.multiply(layer.dilation, np.subtract(reach, 1)) - layer.padding).tolist()
        if set(layer.stride) != {1}:
            return None
        weight = layer.weight.unflatten(0, (layer.groups, -1)).transpose(1, 2).flatten(0, 1)
        weight = weight.flip(list(range(2, weight.ndim)))
        changes = {"grid": layer.maps_grid, "padding": padding, "leak": 1.0}
        return _Kernels(replace(layer, weight=weight, bias=torch.zeros(len(weight)), **changes))

    def forward(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return the maps, and what `backward` needs."""
        maps = self.kernels(x)
        return maps, [maps]

    def backward(self, gradient: Tensor, maps: Tensor) -> Tensor:
        """Return the gradient of the input."""
        layer = self.layer
        if layer.leak != 1:
            gradient = torch.ops.aten.leaky_relu_backward.default(gradient, maps, layer.leak, True)
        values = channels_last(gradient)
        sample = values.ravel()[::_SAMPLE_STEP]
        if layer.is_plain and np.count_nonzero(sample) < _SPARSE * len(sample):
            amounts = values.reshape(len(values), -1, values.shape[-1])
            return self._scatter(amounts, np.zeros(amounts.shape, np.uint32))
        gradient = torch.from_numpy(values).movedim(-1, 1)
        if self._mirrored:
            return self._mirrored(gradient)
        like = gradient.new_empty(len(gradient), *layer.grid, layer.weight.shape[1] * layer.groups)
        geometry = (layer.stride, layer.padding, layer.dilation, False, [0], layer.groups)
        return torch.ops.aten.convolution_backward.default(
            gradient, like.movedim(-1, 1), layer.weight, None, *geometry, (True, False, False)
        )[0]


class PooledConvolution:
    """A layer that ends in a max-pool.

    The activation and batch norm are monotonic, so the pool comes first and they see only its
    winners. Where batch norm's scale is negative the pool must take the minimum, so that map's
    kernel is negated before the pool and its sign restored after. The backward pass visits only the
    winners that the activation let through.
    """

    def __init__(self, layer: Layer) -> None:
        maps = len(layer.weight)
        scale, shift = layer.affine or (torch.ones(maps), torch.zeros(maps))
        self.after_pool = (scale.numpy().copy(), shift.numpy().copy(), np.float32(layer.leak))
        self.layer = replace(layer.scaled(torch.where(scale < 0, -1.0, 1.0)), leak=1.0)
        self.kernels = _Kernels(self.layer)
        self.scatter = Scatter(self.layer)
        self.windows = window_offsets(layer, layer.maps_grid, maps, [1] * len(layer.grid))
        self.shape = (-1, *np.floor_divide(layer.maps_grid, layer.window or 1).tolist(), maps)

    def __call__(self, x: Tensor) -> Tensor:
        return _Step.apply(x, self) if x.requires_grad else self.forward(x)[0]

    def forward(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return the pooled maps, and the slopes and winners that `backward` needs."""
        maps = channels_last(self.kernels(x)).reshape(len(x), -1)
        output, *kept = pool_and_activate(maps, *self.windows, *self.after_pool)
        output = output.reshape(self.shape).transpose(0, -1, *range(1, x.ndim - 1))
        return torch.from_numpy(output), list(map(torch.from_numpy, kept))

    def backward(self, gradient: Tensor, slopes: Tensor, winners: Tensor) -> Tensor:
        """Return the gradient of the input."""
        amounts = slopes.numpy()
        cells = amounts.reshape(self.shape)
        cells *= gradient.numpy().transpose(0, *range(2, gradient.ndim), 1)
        return self.scatter(amounts, winners.numpy())
