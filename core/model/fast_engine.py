"""A trained network rearranged for fast forecasts and input gradients on the CPU.

The function is the same; only the order of the work differs:

- Leaky ReLU and batch norm are monotonic, so pooling comes first and they see an eighth of the
  values. Where batch norm's scale is negative the pool must take the minimum, so that map's
  kernel is negated before the pool and its sign restored after.
- Tensors are channels-last, and go straight to oneDNN, which PyTorch skips for a batch of one.
- The backward pass is written out, and visits only the winner of each pooling window.

Nothing here changes after construction, so any number of threads may share one.
"""

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hookecho.core.model.engine import Calibrated
from hookecho.core.model.kernels import LANES, PIECES, PLACES, pool_and_activate, scatter_back
from hookecho.core.model.network import LEAK, TornadoNet
from hookecho.core.model.spec import Spec

_LAYOUT = torch.channels_last_3d
_convolve = torch.mkldnn_convolution if torch.backends.mkldnn.is_available() else None

Trace = tuple[np.ndarray, np.ndarray]
"""What a block's backward pass needs of its forward pass: slopes and winners."""


def _volume(sizes: Sequence[int]) -> tuple[int, ...]:
    """Return three sizes. An image is a volume one cell deep, and a sounding is one cell wide too."""
    return (1, 1, *sizes)[-3:]


def channels_last(x: Tensor) -> np.ndarray:
    """Return a (storm, field, *axes) tensor as a contiguous array of (storm, *axes, field)."""
    return x.detach().movedim(1, -1).contiguous().numpy()


def _affine(norm: Any) -> tuple[Tensor, Tensor]:
    """Return a trained batch norm as a scale and a shift."""
    scale = norm.weight / torch.sqrt(norm.running_var + norm.eps)
    return scale, norm.bias - scale * norm.running_mean


def _offsets(points: np.ndarray, grid: Sequence[int], channels: int) -> np.ndarray:
    """Return where the (axis, ...) `points` of a grid start in its flat, channels-last array."""
    return (np.ravel_multi_index(tuple(points), grid).ravel() * channels).astype(np.uint64)


class _Block:
    """One convolution with its activation, batch norm and pool, on a grid of known size."""

    def __init__(self, block: Any, grid: tuple[int, ...]) -> None:
        convolution, _, norm, pool = block
        scale, shift = _affine(norm)
        self.scale = scale.numpy()
        self.shift = shift.numpy()
        sign = torch.where(scale < 0, -1.0, 1.0)
        maps, self.channels, *reach = convolution.weight.shape
        kernel = (convolution.weight.flatten(1) * sign[:, None]).view(maps, -1, *_volume(reach))
        self.kernel = kernel.contiguous(memory_format=_LAYOUT)
        self.bias = convolution.bias * sign
        self.padding = [size // 2 for size in _volume(reach)]

        window = _volume(pool.kernel_size)
        self.grid = grid
        self.pooled = tuple(np.floor_divide(grid, window).tolist())
        self.padded = tuple(np.add(grid, 2 * np.array(self.padding)).tolist())
        corners = np.indices(self.pooled).reshape(3, -1) * np.array(window)[:, None]
        places = np.indices(window).reshape(3, -1).take(np.arange(PLACES), axis=1, mode="wrap")
        self.in_maps = [_offsets(points, grid, maps) for points in (corners, places)]
        self.in_input = [
            _offsets(points, self.padded, self.channels) for points in (corners, places)
        ]
        self.tiles, self.tile_offsets = self._tiled(kernel.permute(0, 2, 3, 4, 1).flatten(3))
        self.inside = tuple(
            slice(pad, pad + size) for pad, size in zip(self.padding, grid, strict=True)
        )

    def _tiled(self, rows: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """Cut kernels of (map, depth, row, values) into the tiles that `scatter_back` takes."""
        maps, depth, height, length = rows.shape
        pieces = functional.pad(rows, (0, -length % LANES)).reshape(maps, -1, LANES)
        starts = _offsets(np.indices((depth, height, 1)), self.padded, self.channels)
        offsets = np.add.outer(starts.astype(np.int64), np.arange(0, length, LANES)).ravel()
        spare = -len(offsets) % PIECES
        tiles = functional.pad(pieces, (0, 0, 0, spare)).view(maps, -1, PIECES, LANES)
        tile_offsets = np.pad(offsets, (0, spare)).reshape(-1, PIECES)
        return tiles.transpose(0, 1).contiguous().numpy(), tile_offsets

    def forward(self, x: np.ndarray) -> tuple[np.ndarray, Trace]:
        volume = torch.from_numpy(x.reshape(len(x), *self.grid, -1).transpose(0, 4, 1, 2, 3))
        if _convolve:
            maps = _convolve(volume, self.kernel, self.bias, self.padding, (1, 1, 1), (1, 1, 1), 1)
        else:
            maps = functional.conv3d(volume, self.kernel, self.bias, padding=self.padding)
        flat = np.ascontiguousarray(maps.numpy().transpose(0, 2, 3, 4, 1)).reshape(len(x), -1)
        output, slopes, winners = pool_and_activate(flat, *self.in_maps, self.scale, self.shift)
        return output, (slopes, winners)

    def backward(self, gradient: np.ndarray, trace: Trace) -> np.ndarray:
        slopes, winners = trace
        slopes *= gradient.reshape(slopes.shape)
        # The last piece of a kernel's row may overhang the array, with zeros.
        result = np.zeros((len(slopes), math.prod(self.padded) * self.channels + LANES), np.float32)
        scatter_back(slopes, winners, *self.in_input, self.tiles, self.tile_offsets, result)
        return result[:, :-LANES].reshape(-1, *self.padded, self.channels)[:, *self.inside]


class FastEngine:
    """The calibrated logit of a `TornadoNet`, and its gradient with respect to the inputs.

    Inputs and gradients are (storm, field, *axes). Any memory layout will do, but the work is
    least when the field varies fastest.
    """

    @torch.no_grad()
    def __init__(self, network: TornadoNet, spec: Spec) -> None:
        layers: Any = network.requires_grad_(False)
        self._plain = Calibrated(network, spec.output.slope, spec.output.intercept)
        self.branches: list[list[_Block]] = []
        for branch, source in zip(layers.branches, spec.inputs, strict=True):
            blocks = [_Block(branch[0], _volume(source.shape[1:]))]
            for block in list(branch)[1:]:
                blocks.append(_Block(block, blocks[-1].pooled))
            self.branches.append(blocks)

        dense, _, _, norm, last = layers.head
        parts = dense.weight.split([branch.features for branch in layers.branches], dim=1)
        self.weights = [
            part.unflatten(1, (len(blocks[-1].scale), -1)).transpose(1, 2).flatten(1)
            for part, blocks in zip(parts, self.branches, strict=True)
        ]
        self.bias = dense.bias.numpy()
        scale, shift = _affine(norm)
        self.readout = (spec.output.slope * last.weight[0] * scale).numpy()
        self.offset = spec.output.slope * last(shift).item() + spec.output.intercept

    def _forward(
        self, inputs: Sequence[Tensor]
    ) -> tuple[np.ndarray, np.ndarray, list[list[Trace]]]:
        hidden = self.bias
        traces = []
        for blocks, weight, tensor in zip(self.branches, self.weights, inputs, strict=True):
            x = channels_last(tensor)
            trail = []
            for block in blocks:
                x, trace = block.forward(x)
                trail.append(trace)
            hidden = hidden + (torch.from_numpy(x.reshape(len(x), -1)) @ weight.T).numpy()
            traces.append(trail)
        slopes = np.where(hidden > 0, self.readout, LEAK * self.readout)
        return (hidden * slopes).sum(axis=1) + self.offset, slopes, traces

    def block_output(self, inputs: Sequence[Tensor], branch: int, depth: int) -> np.ndarray:
        """Return a block's output as (storm, neuron), in PyTorch's order: by map, then by place."""
        x = channels_last(inputs[branch])
        for block in self.branches[branch][: depth + 1]:
            x, _ = block.forward(x)
        return x.swapaxes(1, 2).reshape(len(x), -1)

    def module(self) -> torch.nn.Module:
        """Return a private copy of the plain, calibrated network."""
        return copy.deepcopy(self._plain)

    def logit(self, inputs: Sequence[Tensor]) -> Tensor:
        """Return one logit for each storm."""
        return torch.from_numpy(self._forward(inputs)[0])

    def gradient(self, inputs: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """Return the logits, and for each input the gradient of its own storm's logit."""
        logit, slopes, traces = self._forward(inputs)
        gradients = []
        for blocks, weight, trail, x in zip(
            self.branches, self.weights, traces, inputs, strict=True
        ):
            gradient = (torch.from_numpy(slopes) @ weight).numpy()
            for block, trace in zip(blocks[::-1], trail[::-1], strict=True):
                gradient = block.backward(gradient, trace)
            gradients.append(torch.from_numpy(np.moveaxis(gradient, -1, 1).reshape(x.shape)))
        return torch.from_numpy(logit), gradients
