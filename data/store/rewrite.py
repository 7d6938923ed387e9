"""Writing a copy of a store that has more scans in it, and is otherwise as its owner left it.

The store is read here as it lies on disk, not as `open_storms` presents it. So it keeps its own
order of axes, attributes, encodings and subgroups.
"""

import os
import re
import shutil
import warnings
from collections.abc import Hashable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
import zarr
from xarray.backends import NetCDF4DataStore
from xarray.conventions import decode_cf_variable, encode_cf_variable

from hookecho.core.support.blocks import Progress, spans
from hookecho.core.support.errors import HookechoError
from hookecho.data.store.examples import RADAR_MATRIX
from hookecho.data.store.join import BLOCK, content, is_large, per_scan, stacked
from hookecho.data.store.storms import store_encoding

# The parts of an encoding that say how values become stored numbers, and so limit what can be held.
_VALUE_CODING = [
    "dtype",
    "scale_factor",
    "add_offset",
    "_FillValue",
    "missing_value",
    "_Unsigned",
    "units",
    "calendar",
]
_UNDECODED: dict[str, Any] = {"decode_coords": False, "decode_timedelta": False, "cache": False}


class Change(NamedTuple):
    """What is to become of a store.

    Attributes
    ----------
    kept
        The positions of the scans that stay.
    details
        Those scans' details, such as their labels, which take the place of the stored ones.
    new
        The storms to put after them.
    """

    kept: np.ndarray
    details: xr.Dataset
    new: xr.Dataset


def _coded(variable: xr.Variable, encoding: Mapping[str, Any]) -> xr.Variable:
    coding = {key: encoding[key] for key in _VALUE_CODING if key in encoding}
    return encode_cf_variable(xr.Variable(variable.dims, variable.values, encoding=coding))


def _can_hold(encoding: Mapping[str, Any], variable: xr.Variable) -> bool:
    """Return whether numbers or times survive an encoding, to within the step that it packs to."""
    if is_large(variable) and np.dtype(encoding["dtype"]) in (np.float32, np.float64):
        return True
    step = abs(encoding.get("scale_factor", 0))
    precision = 1e-3 if np.dtype(encoding["dtype"]).kind == "f" else 1e-7
    for part in spans(variable.sizes["storm"], BLOCK if is_large(variable) else 10**9):
        block = variable.isel(storm=part).compute()
        try:
            back = decode_cf_variable("", _coded(block, encoding), decode_timedelta=False).values
        except (ValueError, OverflowError):
            return False
        if content(block) == "times":
            is_same = np.array_equal(block.values, back, equal_nan=True)
        else:
            is_same = np.allclose(block.values, back, precision, 0.51 * step + 1e-7, equal_nan=True)
        if not is_same:
            return False
    return True


def _kept_encoding(old: xr.Variable, whole: xr.Variable, first_new: int) -> dict[str, Any] | None:
    """Return a stored variable's encoding, less whatever the new values don't fit.

    None means that the variable now holds another kind of thing, as when numbered ids become text.
    """
    if content(old) != content(whole):
        return None
    encoding: dict[str, Any] = {"_FillValue": None} | old.encoding
    encoding.pop("original_shape", None)
    if old.ndim == 1 and encoding.get("chunks", (0,))[0] >= old.size:
        encoding.update(chunks=whole.shape, shards=None)
    if content(old) == "text":
        if old.dtype.kind != "S" or old.dtype != whole.dtype:
            encoding.pop("char_dim_name", None)
        if "chunks" in encoding or encoding.get("dtype") != "S1":
            encoding.pop("dtype", None)
        return encoding
    if encoding["_FillValue"] is not None and "missing_value" in encoding:
        # xarray refuses to write two codes for a missing value, unless one is a plain attribute.
        whole.attrs["missing_value"] = encoding.pop("missing_value")
    if _can_hold(encoding, whole.isel(storm=slice(first_new if is_large(old) else 0, None))):
        return encoding
    whole.attrs.pop("missing_value", None)
    unfit = (*_VALUE_CODING, "fill_value", "serializer", "filters")
    return {key: value for key, value in encoding.items() if key not in unfit}


def _in_stored_order(new: xr.Dataset, stored: xr.Dataset) -> xr.Dataset:
    """Return the new storms with each sorted axis running as the store's does."""
    for axis in (stored.indexes.keys() & new.indexes.keys()) - {"storm"}:
        index = stored.indexes[axis]
        if new.indexes[axis].is_monotonic_increasing and not index.is_monotonic_increasing:
            new = new.isel({axis: index.argsort().argsort()})
    return new


def _grown(stored: xr.Dataset, change: Change, as_zarr: bool) -> dict[Hashable, xr.Variable]:
    """Return each variable that the store must have written, lazy and with its encoding."""
    if RADAR_MATRIX in stored or "storm" not in stored.dims:
        raise HookechoError(
            "is an example file or a single scan, and can't be added to; import it and the other "
            "files into a new store"
        )
    old = stored.isel(storm=change.kept) if len(change.kept) < stored.sizes["storm"] else stored
    for name, detail in per_scan(change.details).items():
        # A stored detail stays as it is, unless it is the label or has to change its form.
        is_usable = name in per_scan(old) and content(old.variables[name]) == content(detail)
        if name == "label" or not is_usable:
            attrs = old.variables[name].attrs if name in old.variables else detail.attrs
            old = old.drop_vars([name], errors="ignore").assign(
                {name: ("storm", detail.values, attrs)}
            )
    new = _in_stored_order(change.new, stored)
    variables = {name: stacked(name, [old, new]) for name in per_scan(old) | per_scan(new)}
    for name, variable in new.variables.items():
        if name not in variables and name not in stored.variables and name not in stored.dims:
            variables[name] = variable.to_base_variable()
    usual = store_encoding(xr.Dataset(variables), as_zarr, BLOCK)
    for name, variable in variables.items():
        encoding = None
        if name in per_scan(stored):
            encoding = _kept_encoding(stored.variables[name], variable, len(change.kept))
        variable.encoding = usual[name] if encoding is None else encoding
    return variables


def _attributes(stored: Mapping[str, Any], new: xr.Dataset, names: set[Hashable]) -> dict[str, Any]:
    """Return a store's attributes, once it has the new storms and these new variables."""
    attrs = dict(stored)
    sounding = stored.get("sounding_source")
    if new.sizes["storm"] and sounding and sounding != new.attrs.get("sounding_source"):
        # These attributes say that all the scans share one sounding, which is no longer so.
        attrs = {key: value for key, value in attrs.items() if not key.startswith("sounding_")}
    first_file = re.fullmatch(r"(\S+)( and .*more)?", str(stored.get("source", "")))
    if new.sizes["storm"] and first_file and "format" in stored and "motion_source" not in names:
        # An earlier import wrote this, to say which files the store was made from.
        attrs["source"] = f"{first_file[1]} and more"
    coordinates = sorted(map(str, names & (new.coords.keys() - new.sizes.keys())))
    if coordinates:
        attrs["coordinates"] = " ".join([*attrs.get("coordinates", "").split(), *coordinates])
    return attrs


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # Some file systems have no hard links.
        shutil.copy2(source, target)


def _extend_array(folder: Path, variable: xr.Variable, start: int) -> None:
    """Write a variable's scans from `start` onward into the Zarr array that has those before."""
    array = zarr.open_array(folder, mode="r+")
    array.resize(variable.shape)
    for part in spans(variable.sizes["storm"] - start, BLOCK):
        rows = slice(start + part.start, start + part.stop)
        region = tuple(rows if axis == "storm" else slice(None) for axis in variable.dims)
        array[region] = _coded(variable[region], variable.encoding).values


def _rewrite_zarr(path: Path, draft: Path, change: Change, progress: Progress) -> None:
    """Link the store's files into the draft, and write only what differs.

    Zarr replaces a file rather than writing into it, so the store itself never changes.
    """
    shutil.copytree(path, draft, symlinks=True, copy_function=_link)
    was_consolidated = zarr.open_group(path, mode="r").metadata.consolidated_metadata is not None
    group = zarr.open_group(draft, mode="r+", use_consolidated=False)
    version = group.metadata.zarr_format
    stored = xr.open_dataset(path, engine="zarr", consolidated=False, **_UNDECODED)
    variables = _grown(stored, change, as_zarr=True)
    unmoved = int((change.kept == np.arange(len(change.kept))).sum())
    replaced = {}
    for done, (name, variable) in enumerate(variables.items()):
        folder = draft / str(name)
        if folder.is_symlink() or (folder.exists() and name not in stored.variables):
            raise HookechoError(f"has a link or a file called {name}, where an array goes; move it")
        if is_large(variable) and "dtype" in variable.encoding:
            _extend_array(folder, variable, unmoved)
            progress(done, len(variables))
            continue
        shutil.rmtree(folder, ignore_errors=True)
        if version == 2 and "dtype" not in variable.encoding:
            variable.encoding = {"chunks": variable.encoding.get("chunks", variable.shape)}
        replaced[name] = variable
    # Blocks are written one at a time, so they needn't line up with the store's chunks.
    job = xr.Dataset(replaced).to_zarr(
        draft, mode="a", consolidated=False, zarr_format=version, safe_chunks=False, compute=False
    )
    job.compute(scheduler="synchronous")
    added = variables.keys() - stored.variables.keys()
    group.attrs.put(_attributes(dict(group.attrs), change.new, added))
    if was_consolidated:
        zarr.consolidate_metadata(draft, zarr_format=version)


def _groups(group: NetCDF4DataStore) -> Iterator[tuple[str, NetCDF4DataStore]]:
    """Yield the path and the store of a NetCDF group, and then those of each group below it."""
    yield group.ds.path, group
    for name in group.ds.groups:
        yield from _groups(group.get_child_store(name))


def _rewrite_netcdf(path: Path, draft: Path, change: Change, progress: Progress) -> None:
    """Copy each group, since a NetCDF dimension can't be lengthened in place."""
    # The file is opened only once, because HDF5 can crash when one that holds text is reopened.
    with closing(NetCDF4DataStore.open(path)) as file:
        model = file.format
        plain = {"mask_and_scale": False, "decode_times": False, **_UNDECODED}
        groups = {name: xr.open_dataset(each, chunks={}, **plain) for name, each in _groups(file)}
        stored = xr.open_dataset(file, **_UNDECODED)
        variables = _grown(stored, change, as_zarr=False)
        attrs = _attributes(stored.attrs, change.new, variables.keys() - stored.variables.keys())
        root = xr.Dataset(dict(groups["/"].variables) | variables, attrs=attrs)
        root.encoding = groups["/"].encoding
        for done, (name, group) in enumerate((groups | {"/": root}).items()):
            for key, variable in group.variables.items():
                _prepare_for_netcdf(variable, name != "/" or key not in variables, model)
            job = group.to_netcdf(
                draft, "a" if done else "w", model, name, "netcdf4", compute=False
            )
            job.compute(scheduler="synchronous")
            progress(done + 1, len(groups))


def _prepare_for_netcdf(variable: xr.Variable, is_copied: bool, model: str) -> None:
    """Amend an encoding where xarray wouldn't write back what it read."""
    encoding = variable.encoding
    if is_copied and "_FillValue" not in variable.attrs:
        encoding["_FillValue"] = None
    for compression in ("zstd", "bzip2"):
        if encoding.get(compression):
            encoding["compression"] = compression
    if content(variable) == "times" and model != "NETCDF4" and "units" not in encoding:
        # The classic formats have no 64-bit integers.
        encoding.update(units="seconds since 1970-01-01", dtype="float64")


def rewrite(path: Path, draft: Path, change: Change, progress: Progress) -> None:
    """Write at `draft` the store that `path` becomes through a change."""
    with warnings.catch_warnings():
        # The libraries remark on the owner's files and formats, and on each trial of an encoding.
        warnings.simplefilter("ignore")
        if path.is_dir():
            _rewrite_zarr(path, draft, change, progress)
            return
        try:
            _rewrite_netcdf(path, draft, change, progress)
        except HookechoError:
            raise
        except (TypeError, ValueError) as error:
            cause = " ".join(str(error).split())[:120]
            raise HookechoError(
                f"holds something that can't be copied ({cause}); import it and the new files "
                "into another store"
            ) from error
