"""Noticing that a Zarr store has lost a chunk.

Zarr writes no file for a chunk that holds only the array's fill value, and reads a missing file as
that value. So with the usual fill values, a lost chunk of labels would be read as zeros. hookecho
gives each array that it writes a fill value that is never data. Every chunk then has a file.

Stores from other programs, and from hookecho 0.1.0, rightly lack some chunks. There a loss has
two signs. The folder that held the chunk may still be there, and be empty. Or one field alone may
lack a part of some scans, which would otherwise get forecasts from the rest.
"""

import json
import math
from collections import defaultdict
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


def _file_counts(array: zarr.Array[Any]) -> list[int]:
    """Return the number of files along each axis of an array that has them all."""
    steps = array.shards or array.chunks
    return [math.ceil(size / step) for size, step in zip(array.shape, steps, strict=True)]


def _lost_chunk(folder: Path) -> Path | None:
    """Return a file that the array in this folder should have and doesn't, if there is one."""
    metadata = folder / _METADATA
    if not metadata.is_file():
        return metadata if (folder / "c").exists() else None
    if json.loads(metadata.read_bytes()).get("node_type") != "array":
        return None
    array = zarr.open_array(folder, mode="r")
    is_guarded = array.fill_value == _guard(array.dtype)
    counts = _file_counts(array)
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


def _holes(folder: Path, array: zarr.Array[Any]) -> set[str]:
    """Return the names of the absent chunks that leave only a part of their scans unobserved."""
    blocks, *parts = _file_counts(array)
    holes: set[str] = set()
    for block in range(blocks):
        names = {array.metadata.encode_chunk_key((block, *part)) for part in np.ndindex(*parts)}
        absent = {name for name in names if not (folder / name).is_file()}
        if absent != names:
            holes |= absent
    return holes


def _lone_hole(store: Path) -> Path | None:
    """Return a chunk that only one of several fields on the same grid lacks, if there is one."""
    alike: defaultdict[object, dict[str, set[str]]] = defaultdict(dict)
    for name, array in sorted(zarr.open_group(store, mode="r", use_consolidated=False).arrays()):
        if array.ndim > 2 and array.dtype.kind == "f" and np.isnan(array.fill_value or 0):
            alike[array.shape, array.shards or array.chunks][name] = _holes(store / name, array)
    for fields in alike.values():
        for name, holes in fields.items():
            others = [theirs for other, theirs in fields.items() if other != name]
            if others and (lone := holes.difference(*others)):
                return store / name / min(lone)
    return None


def require_all_chunks(store: Path) -> None:
    """Refuse a Zarr store that has lost a chunk, or an array's description."""
    for folder in sorted(filter(Path.is_dir, store.iterdir())):
        if lost := _lost_chunk(folder):
            raise HookechoError(
                f"is damaged: {folder.name} has lost its file {lost.relative_to(store)}; "
                "restore it from a copy"
            )
    if hole := _lone_hole(store):
        lost = hole.relative_to(store)
        raise HookechoError(
            f"is damaged: {lost.parts[0]} alone lacks its file {lost}; restore it from a copy or, "
            "if that part is really all NaN, write the store with write_empty_chunks=True"
        )
