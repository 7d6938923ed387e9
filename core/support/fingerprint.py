"""Telling whether data have changed, without reading them all."""

from pathlib import Path

import numpy as np
import xarray as xr
from dask.base import tokenize

_SAMPLE = 16


def stamp(path: Path) -> str:
    """Changes whenever a file, or any file in a folder, is written to."""
    files = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
    return tokenize([(file.name, (s := file.stat()).st_size, s.st_mtime_ns) for file in files])


def fingerprint(data: xr.Dataset, along: str = "storm") -> str:
    """A hash of what is in memory, a sample of what isn't, and the `stamp` of the file behind it."""
    rows = np.linspace(0, data.sizes[along] - 1, _SAMPLE).astype(int)
    parts: list[object] = [data.encoding.get("stamp")]
    for name in sorted(data.variables, key=str):
        variable = data.variables[name]
        values = (variable if variable._in_memory else variable.isel({along: rows})).values
        text = values.dtype.kind in "OUT"
        parts.append((name, "\0".join(map(str, values.flat)) if text else values))
    return tokenize(parts)
