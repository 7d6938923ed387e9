"""Reading a few storms at a time from a file whose chunks hold thousands.

A chunk can only be decompressed whole. So all the storms of a chunk, here called a slab, are read
at once and kept until the reader has moved on.
"""

import math
import threading
from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr

from hookecho.core.support.blocks import long_chunk

_SLAB_BYTES = 2**29
"""The most that one slab of all the variables may take. A larger chunk is read in several slabs."""
_SLABS_KEPT = 2
"""Threads that work side by side may be in two slabs."""


class Slabs:
    """Reads one lazy variable of a file, through its latest slabs of `storms` storms."""

    def __init__(self, variable: xr.Variable, storms: int) -> None:
        self.variable = variable
        self.storms = storms
        self._slab = lru_cache(_SLABS_KEPT)(
            lambda k: variable[{"storm": slice(k * storms, (k + 1) * storms)}].load()
        )
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[xr.Variable, int]]:
        return type(self), (self.variable, self.storms)

    def forget(self) -> None:
        """Drop what was kept, since the file may have changed."""
        self._slab.cache_clear()

    def _part(self, k: int, choices: dict[Any, Any]) -> xr.Variable:
        with self._lock:
            slab = self._slab(k)
        return slab[choices]

    def read(self, key: tuple[Any, ...]) -> np.ndarray:
        """Return a copy of the values for a whole number, a slice or positions along each axis."""
        choices = dict(zip(self.variable.dims, key, strict=False))
        rows = np.arange(self.variable.sizes["storm"])[choices.get("storm", slice(None))]
        slabs, places = np.divmod(np.atleast_1d(rows), self.storms)
        like = self.variable[choices | {"storm": np.atleast_1d(rows)}]
        axis = like.dims.index("storm")
        values = np.empty(like.shape, like.dtype)
        for k in np.unique(slabs).tolist():
            part = self._part(k, choices | {"storm": places[slabs == k]})
            values[(slice(None),) * axis + (slabs == k,)] = part.values
        return values if np.ndim(rows) else values.squeeze(axis)


def slabs_of(file: xr.Dataset) -> dict[Any, Slabs]:
    """Return a reader for each of a file's variables that has long chunks."""
    chunks = {name: long_chunk(variable) for name, variable in file.variables.items()}
    long = {name: file.variables[name] for name, storms in chunks.items() if storms}
    size = sum(each.nbytes // each.sizes["storm"] * chunks[name] for name, each in long.items())
    parts = math.ceil(size / _SLAB_BYTES)
    return {name: Slabs(each, math.ceil(chunks[name] / parts)) for name, each in long.items()}
