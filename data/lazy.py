"""Variables whose storms are produced only when asked for."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing


class _OnDemand(BackendArray):
    def __init__(self, produce: Callable[[np.ndarray], np.ndarray], shape: Sequence[int]) -> None:
        self.produce, self.shape, self.dtype = produce, tuple(shape), np.dtype(np.float32)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        first, *others = key
        rows = np.arange(*first.indices(self.shape[0])) if isinstance(first, slice) else first
        values = self.produce(np.atleast_1d(rows))
        for axis, choice in reversed(list(enumerate(others, start=1))):
            values = values[(slice(None),) * axis + (choice,)]
        return values if np.ndim(rows) else values[0]

    def __deepcopy__(self, memo: object) -> "_OnDemand":
        return self


def on_demand(
    produce: Callable[[np.ndarray], np.ndarray],
    count: int,
    sizes: dict[str, int],
    dim: str = "storm",
) -> xr.Variable:
    """A float32 variable over (dim, *sizes), for which `produce` maps positions to values."""
    array: Any = indexing.LazilyIndexedArray(_OnDemand(produce, (count, *sizes.values())))
    return xr.Variable((dim, *sizes), indexing.CopyOnWriteArray(array))
