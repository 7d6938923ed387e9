"""Telling whether files or data have changed, without reading more than is needed."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from dask.base import tokenize
from xarray.core import indexing

_VALUES_AT_A_TIME = 2**24


def stamp(path: Path) -> str:
    """Return text that changes whenever a file, or any file in a folder, is written to."""
    files = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
    states = [(file.name, file.stat()) for file in files]
    return tokenize([(name, state.st_size, state.st_mtime_ns) for name, state in states])


def _origin(array: Any) -> list[object] | None:
    """Return the identity of a lazy array's source, and then each way that it has been indexed.

    The result is None for any other array, including one that was assigned to or computed from.
    """
    if isinstance(array, indexing.CopyOnWriteArray | indexing.MemoryCachedArray):
        return _origin(array.array)
    if isinstance(array, indexing.LazilyIndexedArray | indexing.LazilyVectorizedIndexedArray):
        source = _origin(array.array)
        return source and [*source, type(array).__name__, array.key.tuple]
    return [array.identity()] if hasattr(array, "identity") else None


def _hash_of(values: np.ndarray) -> str:
    is_text = values.dtype.kind in "OUT"
    return tokenize("\0".join(map(str, values.flat)) if is_text else np.ascontiguousarray(values))


def _contents(variable: xr.Variable, along: str) -> list[str]:
    """Return hashes of all of a variable's values, which are read a block at a time."""
    if along not in variable.dims or not variable.size:
        return [_hash_of(variable.values)]
    count = variable.sizes[along]
    step = max(1, _VALUES_AT_A_TIME * count // variable.size)
    blocks = (variable[{along: slice(start, start + step)}] for start in range(0, count, step))
    return [_hash_of(block.values) for block in blocks]


def fingerprint(data: xr.Dataset, along: str = "storm") -> str:
    """Return a hash that changes whenever any value of a dataset does.

    A variable that is still just a part of what hookecho opened or simulated is known by that
    source and part. Every other variable is read in full, in blocks along the dimension `along`.
    """
    parts = []
    for name in sorted(data.variables, key=str):
        variable = data.variables[name]
        parts.append((name, variable.dims, _origin(variable._data) or _contents(variable, along)))
    return tokenize(parts)
