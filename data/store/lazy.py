"""Variables whose values are produced only when asked for."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

Read = Callable[[tuple[Any, ...]], np.ndarray]
"""Takes a whole number, a slice or an array of positions for each axis."""


class _Lazy(BackendArray):
    def __init__(self, read: Read, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.read, self.shape, self.dtype = read, shape, dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self.read)

    def __deepcopy__(self, memo: object) -> "_Lazy":
        return self


def _array(read: Read, shape: tuple[int, ...], dtype: np.dtype) -> Any:
    lazy: Any = indexing.LazilyIndexedArray(_Lazy(read, shape, dtype))
    return indexing.CopyOnWriteArray(lazy)


def lazily(read: Read, like: xr.Variable) -> xr.Variable:
    """A variable like another, whose values come from `read`."""
    return xr.Variable(like.dims, _array(read, like.shape, like.dtype), like.attrs, like.encoding)


def _cut(
    produce: Callable[[np.ndarray], np.ndarray], count: int, key: tuple[Any, ...]
) -> np.ndarray:
    first, *others = key
    rows = np.arange(*first.indices(count)) if isinstance(first, slice) else first
    values = produce(np.atleast_1d(rows))
    for axis, choice in reversed(list(enumerate(others, start=1))):
        values = values[(slice(None),) * axis + (choice,)]
    return values if np.ndim(rows) else values[0]


def on_demand(
    produce: Callable[[np.ndarray], np.ndarray],
    count: int,
    sizes: dict[str, int],
    dim: str = "storm",
) -> xr.Variable:
    """A float32 variable over (dim, *sizes), for which `produce` maps positions to values."""
    shape, read = (count, *sizes.values()), partial(_cut, produce, count)
    return xr.Variable((dim, *sizes), _array(read, shape, np.dtype(np.float32)))
