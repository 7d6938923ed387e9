"""Following the axes of an input's grid through one operation of a network."""

import math
from typing import Any, NamedTuple

from torch import Tensor

_RESHAPES = ("reshape", "reshape_as", "flatten", "unflatten")


class Axis(NamedTuple):
    """An axis of one of the network's inputs, which are (storm, field, *axes)."""

    source: int
    position: int
    flipped: bool = False


Axes = dict[int, Axis]
"""The axis of an input that each dimension of a tensor runs along, for those that run along one."""


def _dimensions(args: Any, kwargs: dict[str, Any], count: int) -> list[int]:
    """Return the dimensions that a call such as `x.mean(1)` or `torch.flip(x, dims=[2, 3])` names."""
    named = [kwargs[key] for key in ("dim", "dims", "axis") if key in kwargs] or args[1:]
    flat = [each for part in named for each in (part if isinstance(part, list | tuple) else [part])]
    return [each % count for each in flat if type(each) is int]


def is_view(result: Tensor, source: Tensor) -> bool:
    """Return whether two tensors share their memory."""
    return result.untyped_storage().data_ptr() == source.untyped_storage().data_ptr()


def _moved(
    name: str, args: Any, kwargs: dict[str, Any], source: Tensor, result: Tensor
) -> dict[int, int]:
    """Return which dimension of the source each dimension of the result comes from."""
    pairs = [(new, old) for new in range(result.ndim) for old in range(source.ndim)]
    if result is not source and is_view(result, source):
        # However a view was made, a step along a dimension that it keeps is the same step in memory.
        return {
            new: old
            for new, old in pairs
            if result.stride(new) == source.stride(old)
            and 1 < result.shape[new] <= source.shape[old]
        }
    if name in _RESHAPES:
        return {
            new: old
            for new, old in pairs
            if result.shape[new] == source.shape[old]
            and math.prod(result.shape[:new]) == math.prod(source.shape[:old])
        }
    if name == "stack":
        (added,) = _dimensions(args, kwargs, result.ndim) or [0]
        return {old + (old >= added): old for old in range(source.ndim)}
    kept = list(range(source.ndim))
    if result.ndim < source.ndim:
        removed = _dimensions(args, kwargs, source.ndim)
        kept = [old for old in kept if old not in removed]
    return dict(enumerate(kept)) if len(kept) == result.ndim else {}


def follow(
    name: str, args: Any, kwargs: dict[str, Any], source: Tensor, axes: Axes, result: Tensor
) -> Axes:
    """Return the axes of an operation's result, given those of one tensor that went into it."""
    if not axes:
        return {}
    moved = _moved(name, args, kwargs, source, result)
    if name.startswith("conv"):
        moved.pop(1, None)
    elif name in ("linear", "matmul"):
        moved.pop(result.ndim - 1, None)
    flips = _dimensions(args, kwargs, source.ndim) if name == "flip" else []
    return {
        new: axes[old]._replace(flipped=axes[old].flipped != (old in flips))
        for new, old in moved.items()
        if old in axes and result.shape[new] > 1
    }
