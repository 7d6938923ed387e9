"""Storm datasets on disk, as Zarr or NetCDF."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from zarr.codecs import ZstdCodec

from hookecho.core.dataset.fields import KNOWN_FIELDS, RADAR_FIELDS
from hookecho.core.dataset.schema import (
    FORMAT_VERSION,
    METRES,
    NONTORNADIC,
    RADAR_AXES,
    SOUNDING_AXES,
    TORNADIC,
    UNKNOWN,
    as_batch,
    complete,
    require_units,
)
from hookecho.core.support.blocks import Progress, deferred, silent
from hookecho.core.support.errors import HookechoError, naming
from hookecho.core.support.files import PathOrText, require_free, writing
from hookecho.core.support.fingerprint import stamp
from hookecho.core.support.spread import as_given
from hookecho.data.store.datasets import open_dataset
from hookecho.data.store.examples import RADAR_MATRIX, from_examples

ZARR_MARKER = "zarr.json"
_SHARD = 256  # scans to a Zarr file
_RADAR_CHUNK = 2  # scans that are decompressed together: few, since training reads at random
# The range in which a field's greatest magnitude lies, if it is in the dataset's units.
_GREATEST = {
    "reflectivity": (0, 200),
    "spectrum_width": (0, 100),
    "vorticity": (0, 0.5),
    "divergence": (0, 0.5),
    "relative_humidity": (0, 2),
    "specific_humidity": (0, 0.2),
    "virtual_potential_temperature": (200, 2000),
    "u_wind": (0, 300),
    "v_wind": (0, 300),
    "pressure": (2000, 2e5),
}


def _require_plausible(storms: xr.Dataset) -> None:
    """Units may be unstated or misstated, so a few scans' values are held to what nature allows."""
    rows = np.unique(np.linspace(0, storms.sizes["storm"] - 1, 8).astype(int))
    for name, (least, most) in _GREATEST.items():
        if name in storms:
            values = storms[name].isel(storm=rows).values
            peak = np.abs(values[np.isfinite(values)]).max(initial=0)
            if peak and not least <= peak <= most:
                units = "fractions" if name == "relative_humidity" else KNOWN_FIELDS[name].units
                raise HookechoError(
                    f"the greatest {name} is {peak:.4g} in size, which can't be in {units}; "
                    "convert it, and write missing values as NaN"
                )
    if "height" in storms.coords and 0 < storms["height"].max() < 50:
        raise HookechoError("its heights are all under 50, so they aren't in metres; convert them")


def _conform(storms: xr.Dataset) -> xr.Dataset:
    """Check a dataset against the format, and put its axes in order. Nothing large is read."""
    version = storms.attrs.get("format_version", FORMAT_VERSION)
    if str(version) != str(FORMAT_VERSION):
        raise HookechoError(f"has format version {version}, from a later hookecho; upgrade")
    if not RADAR_FIELDS.keys() & storms.variables.keys():
        raise HookechoError(f"holds no storms: it has none of {', '.join(RADAR_FIELDS)}")
    storms = as_batch(storms)
    if not storms.sizes["storm"]:
        raise HookechoError("holds no storms: its storm dimension is empty")
    for name in KNOWN_FIELDS.keys() & storms.variables.keys():
        axes = RADAR_AXES if name in RADAR_FIELDS else SOUNDING_AXES
        if set(storms[name].dims) != {"storm", *axes}:
            raise HookechoError(
                f"{name} has dimensions {storms[name].dims}; give it {('storm', *axes)}"
            )
        if storms[name].dtype.kind not in "fiu":
            raise HookechoError(f"{name} holds something other than numbers; store it as floats")
        require_units(name, storms.variables[name], KNOWN_FIELDS[name])
    for axis in {*RADAR_AXES, *SOUNDING_AXES} & storms.sizes.keys():
        if axis not in storms.coords or storms[axis].dtype.kind not in "fiu":
            raise HookechoError(f"has no {axis} coordinate; add one, in metres")
        require_units(axis, storms.variables[axis], METRES)
        if not storms.indexes[axis].is_monotonic_increasing:
            storms = storms.sortby(axis)

    if "format" not in storms.attrs:  # ours are in known units, but may be optimised past reason
        _require_plausible(storms)
    storms = complete(storms.transpose("storm", *RADAR_AXES, ..., missing_dims="ignore"))
    for variable in storms.variables.values():
        if variable.dims == ("storm",):
            variable.load()
    label = np.nan_to_num(storms["label"].values, nan=UNKNOWN)
    if len(odd := label[~np.isin(label, (TORNADIC, NONTORNADIC, UNKNOWN))]):
        raise HookechoError(f"has the label {odd[0]}; use 1 (tornado), 0 (none) or -1 (unknown)")
    storms = storms.assign(label=storms["label"].copy(data=label.astype(np.int8)))
    storms = storms.assign(track=("storm", _text(storms["track"])))
    storms = storms.assign_coords(storm=_text(storms["storm"]))
    if len(twice := storms.indexes["storm"][storms.indexes["storm"].duplicated()]):
        raise HookechoError(f"has the storm id {twice[0]!r} twice; give each scan its own")
    return storms


def _text(names: xr.DataArray) -> np.ndarray:
    """Ids as Python strings, whatever they were stored as; empty where missing."""
    values = names.values
    texts = np.char.decode(values) if values.dtype.kind == "S" else values.astype(object)
    return np.array([str(text) if text == text else "" for text in texts], object)


def open_storms(path: PathOrText) -> xr.Dataset:
    """Open a Zarr or NetCDF storm store, or one of the first paper's example files.

    Radar fields and soundings are read only when indexed.
    """
    path = Path(path)
    with naming(path):
        file = open_dataset(path, "a storm store")
        storms = _conform(
            complete(from_examples(file, path.stem)) if RADAR_MATRIX in file else file
        )
    storms.set_close(file.close)
    storms.encoding["stamp"] = stamp(path)
    return storms.assign_attrs(source=storms.attrs.get("source", path.name))


def save_storms(
    storms: xr.Dataset, path: PathOrText, overwrite: bool = False, progress: Progress = silent
) -> None:
    """Write storms a block at a time: as Zarr if the name ends in .zarr, as NetCDF if in .nc."""
    path = Path(path)
    with naming(path):
        if path.suffix not in (".zarr", ".nc"):
            raise HookechoError("end the name in .zarr or .nc, to say which format to write")
        storms = _conform(storms).drop_encoding()
    require_free(path, overwrite, ZARR_MARKER)
    # However wide the grid, a block holds no more values than a shard of the usual one.
    cells = math.prod(storms.sizes[axis] for axis in RADAR_AXES)
    shard = _RADAR_CHUNK * max(1, int(_SHARD * 12288 / max(cells, 12288)) // _RADAR_CHUNK)

    encoding: dict[Any, dict[str, Any]] = {}
    for name, variable in storms.variables.items():
        if variable.ndim > 1 and variable.dims[0] == "storm":
            chunk = (_RADAR_CHUNK if name in RADAR_FIELDS else shard, *variable.shape[1:])
            if path.suffix == ".zarr":
                encoding[name] = {"chunks": chunk, "shards": (shard, *variable.shape[1:])}
                encoding[name]["compressors"] = [ZstdCodec(checksum=True)]
            else:
                chunk = (min(chunk[0], len(variable)), *chunk[1:])
                encoding[name] = {"chunksizes": chunk, "zlib": True, "complevel": 1}
    with (
        writing(path, overwrite, ZARR_MARKER) as draft,
        deferred(storms, as_given, shard, progress) as blocks,
    ):
        if path.suffix == ".zarr":
            job = blocks.to_zarr(draft, encoding=encoding, consolidated=False, compute=False)
        else:
            job = blocks.to_netcdf(draft, engine="netcdf4", encoding=encoding, compute=False)
        job.compute(scheduler="synchronous")
