"""Running fused layers on the CPU, forwards and backwards.

Channels-last arrays go straight to oneDNN, which PyTorch skips for a batch of one, with weights that
were put into oneDNN's own order once. Threads may share all that is here.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from hookecho.core.model.fast.arrays import as_array, as_tensor, packed, rectify, through_rectifier
from hookecho.core.model.fast.kernels import pool_and_activate
from hookecho.core.model.fast.layer import Layer
from hookecho.core.model.fast.scatter import Scatter, window_offsets

HAS_ONEDNN = torch.backends.mkldnn.is_available()
_SPARSE = 1 / 16
"""The share of a gradient that may be other than zero, for scattering it to be the faster way."""
_SAMPLE_STEP = 251
"""That share is judged from values this far apart. A prime falls on every map in turn."""


class _Kernels:
    """A layer's convolution alone."""

    def __init__(self, layer: Layer) -> None:
        self.bias = layer.bias.contiguous()
        # oneDNN has no channels-last profiles, so a sounding becomes an image of one row.
        self.is_profile = len(layer.grid) == 1
        row = [1] * self.is_profile
        padding = [0] * self.is_profile + layer.padding
        self.geometry = (padding, row + layer.stride, row + layer.dilation, layer.groups)
        weight = layer.weight.unsqueeze(2) if self.is_profile else layer.weight
        self.weight = as_tensor(packed(as_array(weight)))
        if HAS_ONEDNN:
            shape = [1, weight.shape[1] * layer.groups, *row, *layer.grid]
            reorder = torch.ops.mkldnn._reorder_convolution_weight
            self.weight = reorder(self.weight, *self.geometry, shape)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        x = as_tensor(packed(values[:, None] if self.is_profile else values))
        if self.weight.is_mkldnn:
            # oneDNN could do a ReLU too, but would turn NaN into zero.
            convolve = torch.ops.mkldnn._convolution_pointwise.default
            result = convolve(x, self.weight, self.bias, *self.geometry, "none", [], "")
        else:
            padding, stride, dilation, groups = self.geometry
            portable = functional.conv2d if x.ndim == 4 else functional.conv3d
            result = portable(x, self.weight, self.bias, stride, padding, dilation, groups)
        maps = packed(as_array(result))
        return maps[:, 0] if self.is_profile else maps


class Convolution:
    """A layer without a pool.

    Behind a spatial maximum, or one point of a map, only the winner's receptive field has a
    gradient. The backward pass notices that, and then visits no other cell.
    """

    def __init__(self, layer: Layer) -> None:
        self.layer = replace(layer, weight=as_tensor(packed(as_array(layer.weight))))
        self.kernels = _Kernels(layer)

    @cached_property
    def _scatter(self) -> Scatter:
        return Scatter(self.layer)

    @cached_property
    def _mirrored(self) -> _Kernels:
        """The convolution that is this one's backward pass, if its stride is 1."""
        layer = self.layer
        reach = layer.weight.shape[2:]
        padding = (np.multiply(layer.dilation, np.subtract(reach, 1)) - layer.padding).tolist()
        weight = layer.weight.unflatten(0, (layer.groups, -1)).transpose(1, 2).flatten(0, 1)
        weight = weight.flip(list(range(2, weight.ndim)))
        bias = torch.zeros(len(weight))
        return _Kernels(
            replace(layer, weight=weight, bias=bias, grid=layer.maps_grid, padding=padding)
        )

    def forward(self, x: np.ndarray) -> tuple[np.ndarray, Any]:
        """Return the output, and what `backward` needs."""
        layer = self.layer
        maps = rectify(self.kernels(x), layer.leak)
        if not layer.affine:
            return maps, maps
        scale, shift = layer.affine
        return torch.addcmul(shift, torch.from_numpy(maps), scale).numpy(), maps

    def backward(self, gradient: np.ndarray, maps: np.ndarray) -> np.ndarray:
        """Return the gradient of the input."""
        layer = self.layer
        gradient = gradient * layer.affine[0].numpy() if layer.affine else gradient
        gradient = through_rectifier(gradient, maps, layer.leak)
        sample = gradient.ravel()[::_SAMPLE_STEP]
        if layer.is_plain and np.count_nonzero(sample) < _SPARSE * len(sample):
            return self._scatter(gradient, np.zeros(gradient.shape, np.uint32))
        if max(layer.stride) == 1:
            return self._mirrored(gradient)
        shape = (len(gradient), *layer.grid, layer.weight.shape[1] * layer.groups)
        like = as_tensor(np.empty(shape, np.float32))
        geometry = (layer.stride, layer.padding, layer.dilation, False, [0], layer.groups)
        below, _, _ = torch.ops.aten.convolution_backward.default(
            as_tensor(gradient), like, layer.weight, None, *geometry, (True, False, False)
        )
        return as_array(below)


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
        layer = layer.scaled(torch.where(scale < 0, -1.0, 1.0))
        self.kernels = _Kernels(layer)
        self.scatter = Scatter(layer)
        self.windows = window_offsets(layer, layer.maps_grid, maps, [1] * len(layer.grid))
        self.shape = (-1, *layer.pooled_grid, maps)

    def forward(self, x: np.ndarray) -> tuple[np.ndarray, Any]:
        """Return the output, and what `backward` needs."""
        maps = self.kernels(x).reshape(len(x), -1)
        output, slopes, winners = pool_and_activate(maps, *self.windows, *self.after_pool)
        return output.reshape(self.shape), (slopes.reshape(self.shape), winners)

    def backward(self, gradient: np.ndarray, kept: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """Return the gradient of the input."""
        slopes, winners = kept
        slopes *= gradient
        return self.scatter(slopes, winners)
