"""Storm datasets on disk, as Zarr or NetCDF."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from zarr.codecs import ZstdCodec

from hookecho.core.dataset.conform import conform
from hookecho.core.dataset.fields import grid_axes, on_grid
from hookecho.core.dataset.schema import complete
from hookecho.core.dataset.values import clean_storms
from hookecho.core.support.blocks import Progress, deferred, longest_chunk, silent
from hookecho.core.support.errors import HookechoError, naming
from hookecho.core.support.files import PathOrText, require_free, sources_of, write_netcdf, writing
from hookecho.core.support.folders import STORE_MARKER as ZARR_MARKER
from hookecho.data.store.attachments import attach, attachments_to_copy
from hookecho.data.store.chunks import guarded_encoding
from hookecho.data.store.datasets import open_dataset
from hookecho.data.store.examples import RADAR_MATRIX, from_examples

_SHARD_SCANS = 256
"""The most scans in one file of a Zarr store."""
_SHARD_VALUES = _SHARD_SCANS * 12 * 32 * 32
"""The most values of one field in such a file, however wide the grid is."""
_CHUNK_SCANS = 2
"""Scans that are decompressed together. They are few, since training reads at random."""
_NAMED_ZONE = re.compile(r"\d\s*(?!(UTC|GMT)[-+0:\s]*$)([A-Za-z]{2,}\S*)\s*$")
"""A zone's name at the end of a time's units. xarray ignores "CDT", and reverses "UTC-5"."""


def _require_known_zone(file: xr.Dataset) -> None:
    """Refuse times that were decoded from units with a zone which the CF conventions lack."""
    units = str(file["time"].encoding.get("units", "")) if "time" in file else ""
    if found := _NAMED_ZONE.search(units):
        raise HookechoError(
            f"its times are in the zone {found[2]!r}; write an offset such as -05:00 in their units"
        )


def _checked(storms: xr.Dataset) -> xr.Dataset:
    """Return a block of storms in memory and unchanged, or refuse a value that can't be right."""
    block = storms.compute()
    clean_storms(block)
    return block


def _as_storms(storms: xr.Dataset) -> xr.Dataset:
    """Return a dataset in the format of a store, in which each scan has an id of its own."""
    storms = conform(storms)
    ids = storms.indexes["storm"]
    if ids.has_duplicates:
        repeated = ids[ids.duplicated()][0]
        if not repeated:
            raise HookechoError("has scans without ids, so it may be damaged; give each its own")
        raise HookechoError(f"has the storm id {repeated!r} twice; give each scan its own")
    return storms


def open_storms(path: PathOrText) -> xr.Dataset:
    """Open a storm store. Fields and soundings are read only when they are indexed.

    Parameters
    ----------
    path : str or path
        A Zarr or NetCDF store, or an example file of McGovern, Lagerquist and Gagne (2020). A store
        needs at least one variable with `units` over the dimensions `storm`, `y` and `x`.

    Returns
    -------
    xarray.Dataset
        The storms, with their axes in ascending order. Details that the store lacks are unknown.
        Values are as they were stored: each block is checked when a function of hookecho reads it.

    Raises
    ------
    HookechoError
        If the file is missing or damaged, or its dimensions, units, labels or ids are wrong.

    Examples
    --------
    >>> import tempfile
    >>> images = np.zeros((3, 8, 8), "float32")
    >>> storms = xr.Dataset({"u10": (("storm", "y", "x"), images, {"units": "m/s"})})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_storms(storms, f"{folder}/winds.zarr")
    ...     open_storms(f"{folder}/winds.zarr")["label"].values.tolist()
    [-1, -1, -1]
    """
    path = Path(path)
    with naming(path):
        file = open_dataset(path, "a storm store")
        if "frame_labels" in file and "storm" not in file.dims:
            raise HookechoError("is one of TorNet's files; make a store of it with hookecho import")
        if RADAR_MATRIX in file:
            storms = _as_storms(complete(from_examples(file, path.stem)))
        else:
            _require_known_zone(file)
            storms = _as_storms(file)
            storms.variables["storm"].encoding.clear()
            # Wrong units show in any scan, so most are refused now and not halfway through a job.
            sampled = longest_chunk(storms) or storms.sizes["storm"]
            rows = np.unique(np.linspace(0, sampled - 1, 3).astype(int))
            _checked(storms.isel(storm=rows))
    storms = storms.assign_attrs(source=storms.attrs.get("source", path.name))
    storms.set_close(file.close)
    storms.encoding["stamp"] = file.encoding["stamp"]
    storms.variables["storm"].encoding["source"] = str(path.resolve())
    return storms


def _scans_in_shard(storms: xr.Dataset) -> int:
    """Return how many scans are written at a time, and share a file in a Zarr store."""
    cells = math.prod(storms.sizes[axis] for axis in grid_axes(storms))
    scans = min(_SHARD_SCANS, _SHARD_VALUES // cells)
    return _CHUNK_SCANS * max(1, scans // _CHUNK_SCANS)


def store_encoding(storms: xr.Dataset, as_zarr: bool, shard: int) -> dict[Any, dict[str, Any]]:
    """Return how to chunk and compress each variable, when `shard` scans are written at a time."""
    encoding = guarded_encoding(storms) if as_zarr else {name: {} for name in storms.variables}
    for name, variable in storms.variables.items():
        if variable.ndim < 2 or variable.dims[0] != "storm":
            continue
        scans = _CHUNK_SCANS if on_grid(variable) else shard
        scan_shape = variable.shape[1:]
        if as_zarr:
            encoding[name] |= {
                "chunks": (scans, *scan_shape),
                "shards": (shard, *scan_shape),
                "compressors": [ZstdCodec(checksum=True)],
            }
        else:
            chunk = (min(scans, len(variable)), *scan_shape)
            encoding[name] |= {"chunksizes": chunk, "zlib": True, "complevel": 1}
    return encoding


def save_storms(
    storms: xr.Dataset, path: PathOrText, overwrite: bool = False, progress: Progress = silent
) -> None:
    """Write storms to a store, checking and writing a block at a time.

    Parameters
    ----------
    storms : xarray.Dataset
        Storms, in memory or lazy. Their axes may come in any order or direction.
    path : str or path
        The store to write: Zarr if the name ends in .zarr, and NetCDF if it ends in .nc.
    overwrite : bool
        Whether to replace a store that is there already.
    progress : callable
        Called with the number of scans written and the number in all. It cancels by raising.

    Raises
    ------
    HookechoError
        If the storms don't fit the format, a scan has an impossible value, or the store can't be
        written. Whatever was at `path` is then as it was.
    """
    path = Path(path)
    as_zarr = path.suffix == ".zarr"
    marker = ZARR_MARKER if as_zarr else None
    # A store may be replaced by an edited copy of itself, but never by a result computed from it.
    sources = sources_of(storms) if "method" in storms.attrs else []
    attachments = attachments_to_copy(storms)
    with naming(path):
        if path.suffix not in (".zarr", ".nc"):
            raise HookechoError("end the name in .zarr or .nc, to say which format to write")
        storms = _as_storms(storms).drop_encoding()
    require_free(path, overwrite, marker)
    shard = _scans_in_shard(storms)
    encoding = store_encoding(storms, as_zarr, shard)
    with (
        writing(path, overwrite, marker, sources) as draft,
        deferred(storms, _checked, shard, progress) as blocks,
    ):
        if as_zarr:
            job = blocks.to_zarr(
                draft, encoding=encoding, consolidated=False, compute=False, write_empty_chunks=True
            )
            job.compute(scheduler="synchronous")
        else:
            write_netcdf(blocks, draft, encoding)
        attach(draft, attachments)
