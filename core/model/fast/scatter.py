"""The backward pass of a convolution, for a gradient that is mostly zeros."""

import math
from collections.abc import Sequence

import numpy as np
from torch.nn import functional

from hookecho.core.model.fast.kernels import BITS, LANES, PIECES, PLACES, scatter_back
from hookecho.core.model.fast.layer import Layer


def _offsets(points: np.ndarray, grid: Sequence[int], channels: int) -> np.ndarray:
    """Return where the (axis, ...) `points` of a grid start in its flat, channels-last array."""
    return (np.ravel_multi_index(tuple(points), grid).ravel() * channels).astype(np.uint64)


def window_offsets(
    layer: Layer, grid: Sequence[int], channels: int, stride: Sequence[int]
) -> list[np.ndarray]:
    """Return the offsets of each pooling window's corner, and of the places within a window.

    They are into a `grid` that has `stride` cells to each of the layer's maps. A layer without a
    pool has windows of one cell.
    """
    axes = len(grid)
    window = np.array(layer.window or [1] * axes)
    corners = np.indices(layer.pooled_grid).reshape(axes, -1) * window[:, None]
    places = (
        np.indices(window.tolist()).reshape(axes, -1).take(np.arange(PLACES), axis=1, mode="wrap")
    )
    step = np.array(stride)[:, None]
    return [_offsets(points * step, grid, channels) for points in (corners, places)]


class Scatter:
    """Adds a map's kernel to the input's gradient only where that map has a gradient."""

    def __init__(self, layer: Layer) -> None:
        maps, self.channels, *reach = layer.weight.shape
        margins = list(zip(layer.padding, layer.grid, strict=True))
        self.padded = [cells + 2 * margin for margin, cells in margins]
        self.inside = [slice(margin, margin + cells) for margin, cells in margins]
        self.windows = window_offsets(layer, self.padded, self.channels, layer.stride)

        # A row of a kernel lies in one run of the input's array, and is cut into pieces.
        length = reach[-1] * self.channels
        rows = layer.weight.movedim(1, -1).reshape(maps, -1, length)
        pieces = functional.pad(rows, (0, -length % LANES)).reshape(maps, -1, LANES)
        starts = _offsets(np.indices((*reach[:-1], 1)), self.padded, self.channels)
        offsets = np.add.outer(starts.astype(np.int64), np.arange(0, length, LANES)).ravel()
        spare = -len(offsets) % PIECES
        tiles = functional.pad(pieces, (0, 0, 0, spare)).view(maps, -1, PIECES, LANES)
        self.tiles = tiles.transpose(0, 1).contiguous().numpy()
        self.tile_offsets = np.pad(offsets, (0, spare)).reshape(-1, PIECES)

    def __call__(self, amounts: np.ndarray, winners: np.ndarray) -> np.ndarray:
        """Return the input's gradient, given the gradient and the winning place of each output."""
        # The last piece of a kernel's row may overhang the array, with zeros.
        size = math.prod(self.padded) * self.channels + LANES
        result = np.zeros((len(amounts), size), np.float32)
        maps = self.tiles.shape[1]
        live = np.empty(amounts[0].size + BITS, np.uint8)
        masks = np.empty((len(self.windows[0]) * PLACES + 1, math.ceil(maps / BITS)), np.uint64)
        flat = (amounts.reshape(len(amounts), -1), winners.reshape(len(amounts), -1))
        scatter_back(*flat, *self.windows, self.tiles, self.tile_offsets, result, live, masks)
        return result[:, :-LANES].reshape(-1, *self.padded, self.channels)[:, *self.inside]
