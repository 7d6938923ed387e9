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
Version = Callable[[], object]
"""Gives a value that changes whenever the values that are read might have."""

_SAMPLED_ROWS = 16


class _LazyArray(BackendArray):
    """An array that xarray can index without reading it, and that `fingerprint` can identify."""

    def __init__(
        self, read: Read, shape: tuple[int, ...], dtype: np.dtype, version: Version | None = None
    ) -> None:
        self.read = read
        self.shape = shape
        self.dtype = dtype
        self.version = version

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self.read)

    def __deepcopy__(self, memo: object) -> "_LazyArray":
        return self

    def identity(self) -> object:
        """Return a file's version. Computed values can't be edited, so a sample identifies them."""
        if self.version:
            return self.version()
        count = self.shape[0]
        rows = np.unique(np.linspace(0, count - 1, min(count, _SAMPLED_ROWS)).astype(int))
        return self.shape, self.read((rows,))

    def wrapped(self) -> Any:
        """Return the array as a variable's data: indexed lazily, and copied if it is assigned to."""
        lazy: Any = indexing.LazilyIndexedArray(self)
        return indexing.CopyOnWriteArray(lazy)


def lazily(read: Read, like: xr.Variable, version: Version | None = None) -> xr.Variable:
    """Return a variable like another, whose values come from `read`."""
    array = _LazyArray(read, like.shape, like.dtype, version)
    return xr.Variable(like.dims, array.wrapped(), like.attrs, like.encoding)


def _cut(
    produce: Callable[[np.ndarray], np.ndarray], count: int, key: tuple[Any, ...]
) -> np.ndarray:
    """Produce the whole rows that a key asks for, and then index their other axes."""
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
    """Return a float32 variable over (dim, *sizes), for which `produce` maps positions to values."""
    shape = (count, *sizes.values())
    array = _LazyArray(partial(_cut, produce, count), shape, np.dtype(np.float32))
    return xr.Variable((dim, *sizes), array.wrapped())
