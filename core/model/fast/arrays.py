"""Channels-last arrays of (storm, *axes, map), which the fused layers pass to one another.

They are NumPy's, whose views cost less time than PyTorch's. Arithmetic is PyTorch's, which is faster.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_MANY_MAPS = 16


def as_array(x: Tensor) -> np.ndarray:
    """Return a view of a (storm, map, *axes) tensor as (storm, *axes, map)."""
    return x.detach().numpy().transpose(0, *range(2, x.ndim), 1)


def as_tensor(values: np.ndarray) -> Tensor:
    """Undo `as_array`."""
    return torch.from_numpy(values.transpose(0, -1, *range(1, values.ndim - 1)))


def packed(values: np.ndarray) -> np.ndarray:
    """Return an array that is contiguous."""
    if values.flags.c_contiguous:
        return values
    maps = values.shape[-1]
    if maps < _MANY_MAPS or values.strides[-1] == values.itemsize:
        return torch.from_numpy(values).contiguous().numpy()
    # PyTorch has a much faster way to transpose, but only for a single matrix.
    result = np.empty(values.shape, values.dtype)
    for target, source in zip(result, values, strict=True):
        torch.from_numpy(target.reshape(-1, maps)).copy_(torch.from_numpy(source.reshape(-1, maps)))
    return result


def rectify(values: np.ndarray, leak: float) -> np.ndarray:
    """Apply a leaky ReLU in place. A `leak` of 1 changes nothing."""
    if leak == 0:
        torch.from_numpy(values).relu_()
    elif leak != 1:
        functional.leaky_relu_(torch.from_numpy(values), leak)
    return values


def through_rectifier(gradient: np.ndarray, output: np.ndarray, leak: float) -> np.ndarray:
    """Return the contiguous gradient of the input of `rectify`, given that of its output."""
    if leak == 1:
        return packed(gradient)
    tensors = map(torch.from_numpy, (packed(gradient), output))
    return packed(torch.ops.aten.leaky_relu_backward.default(*tensors, leak, True).numpy())
