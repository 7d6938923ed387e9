"""Noticing that a Zarr store has lost a chunk.

Zarr writes no file for a chunk that holds only the array's fill value, and reads a missing file as
that value. So with the usual fill values, a lost chunk of labels would be read as zeros. hookecho
gives each array that it writes a fill value that is never data. Every chunk then has a file.

Stores from other programs, and from hookecho 0.1.0, rightly lack some chunks. There the only sign
of a loss is that the folder which held the chunk is still there, and is empty.
"""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr

from hookecho.core.support.errors import HookechoError

DAMAGED = "is damaged or cut short; restore it from a copy"
LOST_NUMBER = -(2.0**127)
"""The fill value of arrays of floats. It is exact in both single and double precision."""
_LOST_TEXT = "<lost chunk>"
_METADATA = "zarr.json"


def _guard(dtype: np.dtype) -> Any:
    """Return the fill value that stands for a lost chunk, or None if the type has none to spare."""
    if dtype.kind == "f" and dtype.itemsize >= 4:
        return LOST_NUMBER
    if dtype.kind == "i":
        return np.iinfo(dtype).min + 1
    if dtype.kind in "Mm":
        return _guard(np.dtype(np.int64))
    return _LOST_TEXT if dtype.kind in "OT" else None


def guarded_encoding(dataset: xr.Dataset) -> dict[Any, dict[str, Any]]:
    """Return the encoding for `to_zarr` under which a lost chunk of any variable is noticed."""
    guards = {name: _guard(variable.dtype) for name, variable in dataset.variables.items()}
    return {name: {} if fill is None else {"fill_value": fill} for name, fill in guards.items()}


def _lost_chunk(folder: Path) -> Path | None:
    """Return a file that the array in this folder should have and doesn't, if there is one."""
    metadata = folder / _METADATA
    if not metadata.is_file():
        return metadata if (folder / "c").exists() else None
    if json.loads(metadata.read_bytes()).get("node_type") != "array":
        return None
    array = zarr.open_array(folder, mode="r")
    is_guarded = array.fill_value == _guard(array.dtype)
    counts = [
        math.ceil(size / step)
        for size, step in zip(array.shape, array.shards or array.chunks, strict=True)
    ]
    if not is_guarded:
        folders = (each for each in folder.rglob("*") if each.is_dir())
        emptied = next((each for each in folders if not any(each.iterdir())), None)
        return emptied / "0" if emptied and _was_in_use(emptied, folder, counts) else None
    for index in np.ndindex(*counts):
        chunk = folder / array.metadata.encode_chunk_key(index)
        if not chunk.is_file():
            return chunk
    return None


def _was_in_use(emptied: Path, folder: Path, counts: list[int]) -> bool:
    """Return whether an empty folder of chunks lies inside the array, which may have been shrunk."""
    first, *index = emptied.relative_to(folder).parts
    inside = all(k.isdigit() and int(k) < count for k, count in zip(index, counts, strict=False))
    return first == "c" and inside and all(counts)


def require_all_chunks(store: Path) -> None:
    """Refuse a Zarr store that has lost a chunk, or an array's description."""
    for folder in sorted(filter(Path.is_dir, store.iterdir())):
        if lost := _lost_chunk(folder):
            raise HookechoError(
                f"is damaged: {folder.name} has lost its file {lost.relative_to(store)}; "
                "restore it from a copy"
            )
