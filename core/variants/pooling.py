"""A ReLU and a 2 x 2 max-pool in one pass. On the CPU, PyTorch's take a third of CNN1's time."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor, nn

_compiled = numba.njit(cache=True, nogil=True)
_NOBODY = 4  # This is the winner of a window in which nothing is above zero.


def channels_last(x: Tensor) -> np.ndarray:
    """Return a (sample, map, *axes) tensor as a contiguous array of (sample, *axes, map)."""
    return x.detach().movedim(1, -1).contiguous().numpy()


@_compiled
def _pool(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (sample, row, column, map): each window's greatest value, and the first place with it."""
    samples, rows, columns, maps = x.shape
    pooled = np.empty((samples, (rows + 1) // 2, (columns + 1) // 2, maps), x.dtype)
    winners = np.empty(pooled.shape, np.uint8)
    for k, row, column in np.ndindex(pooled.shape[:3]):
        top = 2 * row
        left = 2 * column
        bottom = min(top + 1, rows - 1)
        right = min(left + 1, columns - 1)
        for m in range(maps):
            window = (
                x[k, top, left, m],
                x[k, top, right, m],
                x[k, bottom, left, m],
                x[k, bottom, right, m],
            )
            best = np.float32(0)
            winner = _NOBODY
            for place in range(4):
                winner = place if window[place] > best else winner
                best = window[place] if window[place] > best else best
            pooled[k, row, column, m] = best
            winners[k, row, column, m] = winner
    return pooled, winners


@_compiled
def _unpool(gradient: np.ndarray, winners: np.ndarray, result: np.ndarray) -> None:
    """Fill `result` with each window's gradient at its winner, and with zeros elsewhere."""
    for k, row in np.ndindex(result.shape[:2]):
        for column in range(result.shape[2]):
            place = 2 * (row % 2) + column % 2
            y = row // 2
            x = column // 2
            for m in range(result.shape[3]):
                value = gradient[k, y, x, m]
                result[k, row, column, m] = value if winners[k, y, x, m] == place else 0


class _MaxPoolReLU(torch.autograd.Function):
    """Relevance propagation knows by this class's name that it is a pool."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        values = channels_last(x)
        pooled, context.winners = _pool(values)
        context.shape = values.shape
        return torch.from_numpy(pooled).movedim(-1, 1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        result = gradient.new_empty(context.shape)
        _unpool(channels_last(gradient), context.winners, result.numpy())
        return result.movedim(-1, 1)


class PooledReLU(nn.Module):
    """A ReLU and a 2 x 2 max-pool. An odd last row or column is pooled by itself."""

    def forward(self, x: Tensor) -> Tensor:
        """Return the pooled maps of (sample, map, y, x)."""
        if x.is_cpu:
            return _MaxPoolReLU.apply(x)
        return nn.functional.max_pool2d(x, 2, ceil_mode=True).relu()
