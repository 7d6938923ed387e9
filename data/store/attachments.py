"""Files that are kept inside a store beside its scans, as arrays of bytes in one subgroup.

Attachments are only ever added, and only to the draft of a store.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import xarray as xr
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from hookecho.core.support.errors import decoding
from hookecho.core.support.folders import ATTACHMENTS

Attachments = dict[str, Callable[[], bytes]]
"""A function that reads each attachment, by its name."""
OF_A_VOLUME = "tilt_"
"""With the `volume` of some scans after it, the name of an attachment that goes where they go."""
IN_MEMORY = "attachments"
"""The key in a dataset's encoding under which storms that have no store hold attachments."""
_DIMENSION = "_byte"


def attachment_names(store: Path) -> list[str]:
    """Return the names of a store's attachments, in order."""
    if store.is_dir():
        return sorted(entry.name for entry in store.glob(f"{ATTACHMENTS}/*") if entry.is_dir())
    if not h5py.is_hdf5(store):
        return []
    with h5py.File(store) as file:
        return sorted(name for name in file.get(ATTACHMENTS, ()) if not name.endswith(_DIMENSION))


def _read(store: Path, name: str) -> bytes:
    import zarr

    with decoding(f"{store}: its attachment {name} is damaged; import it again with --overwrite"):
        if store.is_dir():
            return np.asarray(zarr.open_array(store / ATTACHMENTS / name, mode="r")[:]).tobytes()
        with h5py.File(store) as file:
            return file[ATTACHMENTS][name][:].tobytes()


def attachments_in(store: Path) -> Attachments:
    """Return a store's attachments."""
    return {name: partial(_read, store, name) for name in attachment_names(store)}


def attachments_of(storms: xr.Dataset) -> Attachments:
    """Return the attachments that some storms hold, or else those of the store that they are from."""
    if held := storms.encoding.get(IN_MEMORY):
        return {name: partial(bytes, content) for name, content in held.items()}
    source = "storm" in storms.variables and storms.variables["storm"].encoding.get("source")
    return attachments_in(Path(source)) if source else {}


def attachments_to_copy(storms: xr.Dataset) -> Attachments:
    """Return those that belong in a copy of some storms, which may be only a part of their store."""
    if "volume" not in storms.variables:
        return {}
    wanted = {f"{OF_A_VOLUME}{volume}" for volume in storms["volume"].values.flat}
    found = attachments_of(storms).items()
    return {k: read for k, read in found if k in wanted or not k.startswith(OF_A_VOLUME)}


def _attach_to_zarr(store: Path, name: str, values: np.ndarray) -> None:
    import zarr

    root = zarr.open_group(store, mode="r+", use_consolidated=False)
    dimensions = [name + _DIMENSION]
    # Each version of Zarr has its own way to name dimensions, and xarray needs the names.
    naming: dict = {"dimension_names": dimensions}
    if root.metadata.zarr_format == 2:
        naming = {"attributes": {"_ARRAY_DIMENSIONS": dimensions}, "fill_value": None}
    group = root.require_group(ATTACHMENTS)
    group.create_array(name, data=values, chunks=values.shape, compressors=None, **naming)


def _attach_to_netcdf(store: Path, name: str, values: np.ndarray) -> None:
    import netCDF4

    with NETCDF4_PYTHON_LOCK, netCDF4.Dataset(store, "a") as file:
        if file.data_model == "NETCDF4":  # The classic formats have no groups.
            group = file.createGroup(ATTACHMENTS)
            dimension = group.createDimension(name + _DIMENSION, len(values))
            group.createVariable(name, "u1", dimension, fill_value=False)[:] = values


def attach(store: Path, files: Attachments) -> None:
    """Add files to a store, each under its name, unless it has one of that name already."""
    held = set(attachment_names(store))
    write = _attach_to_zarr if store.is_dir() else _attach_to_netcdf
    for name, read in files.items():
        if name not in held:
            write(store, name, np.frombuffer(read(), np.uint8))
