"""Files that are kept inside a store beside its scans, as arrays of bytes in one subgroup.

Attachments are only ever added, and only to the draft of a store.
"""

from collections.abc import Iterable
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import zarr
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from hookecho.core.support.errors import decoding
from hookecho.core.support.folders import ATTACHMENTS

_DIMENSION = "_byte"


def attachment_names(store: Path) -> list[str]:
    """Return the names of a store's attachments, in order."""
    if store.is_dir():
        return sorted(entry.name for entry in store.glob(f"{ATTACHMENTS}/*") if entry.is_dir())
    if not h5py.is_hdf5(store):
        return []
    with h5py.File(store) as file:
        return sorted(name for name in file.get(ATTACHMENTS, ()) if not name.endswith(_DIMENSION))


def read_attachment(store: Path, name: str) -> bytes:
    """Return one attachment."""
    with decoding(f"{store}: its attachment {name} is damaged; import it again with --overwrite"):
        if store.is_dir():
            return np.asarray(zarr.open_array(store / ATTACHMENTS / name, mode="r")[:]).tobytes()
        with h5py.File(store) as file:
            return file[ATTACHMENTS][name][:].tobytes()


def _attach_to_zarr(store: Path, name: str, values: np.ndarray) -> None:
    root = zarr.open_group(store, mode="r+", use_consolidated=False)
    dimensions = [name + _DIMENSION]
    # Each version of Zarr has its own way to name dimensions, and xarray needs the names.
    naming: dict = {"dimension_names": dimensions}
    if root.metadata.zarr_format == 2:
        naming = {"attributes": {"_ARRAY_DIMENSIONS": dimensions}, "fill_value": None}
    group = root.require_group(ATTACHMENTS)
    group.create_array(name, data=values, chunks=values.shape, compressors=None, **naming)


def _attach_to_netcdf(store: Path, name: str, values: np.ndarray) -> None:
    with NETCDF4_PYTHON_LOCK, netCDF4.Dataset(store, "a") as file:
        if file.data_model == "NETCDF4":  # The classic formats have no groups.
            group = file.createGroup(ATTACHMENTS)
            dimension = group.createDimension(name + _DIMENSION, len(values))
            group.createVariable(name, "u1", dimension, fill_value=False)[:] = values


def attach(store: Path, files: Iterable[tuple[str, bytes]]) -> None:
    """Add files to a store, each under its name, unless it has one of that name already."""
    held = set(attachment_names(store))
    write = _attach_to_zarr if store.is_dir() else _attach_to_netcdf
    for name, content in files:
        if name not in held:
            write(store, name, np.frombuffer(content, np.uint8))
            held.add(name)
