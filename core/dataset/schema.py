"""The storm dataset: its usual grid, its attributes, and the details that it has for each scan."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.dataset.axes import SPACING as SPACING
from hookecho.core.dataset.axes import centred_axis as centred_axis
from hookecho.core.dataset.axes import positions as positions
from hookecho.core.dataset.fields import KNOWN_FIELDS, RADAR_FIELDS, grid_axes
from hookecho.core.dataset.units import METRES as METRES
from hookecho.core.dataset.units import metres_per_unit as metres_per_unit
from hookecho.core.support.errors import HookechoError

FORMAT_VERSION = 1
HEIGHTS = np.arange(1000.0, 12001.0, 1000.0)
LEVELS = np.arange(0.0, 12001.0, 250.0)
RADAR_AXES = ("height", "y", "x")
SOUNDING_AXES = ("level",)
TORNADIC = 1
NONTORNADIC = 0
UNKNOWN = -1

DETAILS: dict[str, tuple[str | None, Any]] = {
    "label": (None, np.int8(UNKNOWN)),
    "time": (None, np.datetime64("NaT", "ns")),
    "track": (None, ""),
    "latitude": ("degrees_north", np.nan),
    "longitude": ("degrees_east", np.nan),
    "motion_u": ("m/s", np.nan),
    "motion_v": ("m/s", np.nan),
}
"""What is known of each scan, with its units and its value when unknown."""


def is_radar_volume(names: Iterable[Any], axes: Iterable[Any]) -> bool:
    """Return whether these are radar fields over height, y and x.

    On such a grid, x and y are metres from the storm's centre unless they say otherwise. Nothing
    is assumed about the x and y of any other.
    """
    return tuple(axes) == RADAR_AXES and any(name in RADAR_FIELDS for name in names)


def complete(storms: xr.Dataset) -> xr.Dataset:
    """Add the format version, any units that go without saying, and "unknown" for absent details."""
    count = storms.sizes["storm"]
    absent = {
        name: ("storm", np.full(count, unknown))
        for name, (_, unknown) in DETAILS.items()
        if name not in storms
    }
    storms = storms.assign(absent).copy()
    in_metres = ["height", "level"]
    if is_radar_volume(storms.variables, grid_axes(storms)):
        in_metres += ["y", "x"]
    for name, field in (KNOWN_FIELDS | dict.fromkeys(in_metres, METRES)).items():
        if name in storms.variables:
            attrs = storms.variables[name].attrs
            # Other units must stay as they are stated, so that they are refused when read.
            if field.measured_in(str(attrs.get("units", field.units))):
                attrs["units"] = field.units
    for name, (units, _) in DETAILS.items():
        if units:
            storms.variables[name].attrs.setdefault("units", units)
    return storms.assign_attrs(format="hookecho storms", format_version=FORMAT_VERSION)


def as_text(values: np.ndarray) -> np.ndarray:
    """Return ids as Python strings, whatever they were stored as. Missing ones become empty."""
    items = values.astype(object).ravel()
    texts = [
        item.decode(errors="backslashreplace") if isinstance(item, bytes) else str(item)
        for item in np.where(pd.isna(items), "", items)
    ]
    return np.array(texts, object).reshape(values.shape)


def _as_labels(variable: xr.Variable) -> np.ndarray:
    values = variable.values
    values = np.where(pd.isna(values), UNKNOWN, values) if values.dtype.kind in "fO" else values
    odd = values[~np.isin(values, (TORNADIC, NONTORNADIC, UNKNOWN))]
    if odd.size:
        raise HookechoError(
            f"has the label {odd.tolist()[0]!r}; use 1 (the event), 0 (none) or -1 (unknown)"
        )
    return values.astype(np.int8)


def _as_utc(variable: xr.Variable) -> np.ndarray:
    values = np.asarray(variable.values)
    if values.dtype.kind in "biuf" and pd.notna(values).any():
        raise HookechoError("its times are bare numbers; store them as dates and times")
    texts = as_text(values).ravel()
    times = pd.to_datetime(texts, utc=True, format="ISO8601", errors="coerce")
    unread = texts[times.isna() & (texts != "")]
    if len(unread):
        raise HookechoError(f"has the time {unread[0]!r}; write it like 2011-04-27T21:05Z")
    return times.tz_localize(None).to_numpy().reshape(values.shape)


def as_batch(storms: xr.Dataset) -> xr.Dataset:
    """Return storms in the form that the rest of the code expects. Nothing large is read.

    A single scan, such as `storms.isel(storm=0)`, gets its storm dimension back, and storms without
    ids are numbered. A detail with one value holds for every scan. Labels become 8-bit integers,
    and times become UTC without a zone. A position that is given for each cell, and not for each
    scan, becomes the coordinate `cell_latitude` or `cell_longitude`.
    """
    if "storm" not in storms.dims:
        storms = storms.expand_dims("storm")
    count = storms.sizes["storm"]
    if "storm" not in storms.variables:
        storms = storms.assign_coords(storm=np.arange(count).astype(str))
    for name in storms.variables.keys() & {"latitude", "longitude"}:
        if set(storms.variables[name].dims) - {"storm"}:
            storms = storms.set_coords(name).rename_vars({name: f"cell_{name}"})
    changed = {}
    for name in storms.variables.keys() & {*DETAILS, "mirrored", "observed"}:
        variable = storms.variables[name]
        if variable.dims not in ((), ("storm",)):
            raise HookechoError(
                f"{name} has dimensions {variable.dims}; give it one value for each storm"
            )
        is_utc = isinstance(variable.dtype, np.dtype) and variable.dtype.kind == "M"
        if name == "label" and variable.dtype != np.int8:
            values = _as_labels(variable)
        elif name == "time" and not is_utc:
            values = _as_utc(variable)
        elif not variable.ndim:
            values = variable.values
        else:
            continue
        changed[name] = ("storm", np.broadcast_to(values, count).copy(), variable.attrs)
    return storms.assign(changed) if changed else storms


def labels_of(storms: xr.Dataset) -> np.ndarray:
    """Return each scan's label: 1 for the event, 0 for none, and -1 if it is unknown or absent."""
    storms = as_batch(storms)
    if "label" not in storms:
        return np.full(storms.sizes["storm"], UNKNOWN, np.int8)
    return _as_labels(storms.variables["label"])


def is_simulated(storms: xr.Dataset | xr.DataArray) -> bool:
    """Return whether these storms, or the storms behind this result, came from the simulator."""
    return bool(storms.attrs.get("simulated", 0))


def is_optimised(storms: xr.Dataset) -> bool:
    """Return whether these storms were made by backward optimisation, and may lie past reason."""
    return storms.attrs.get("method") == "optimize" or bool(storms.attrs.get("optimised", 0))


def track_numbers(storms: xr.Dataset) -> np.ndarray:
    """Return one integer for each track. A scan of no known track counts as a track of its own."""
    storms = as_batch(storms)
    alone = np.arange(storms.sizes["storm"])
    if "track" not in storms:
        return alone
    names = pd.Series(storms["track"].values, dtype=object)
    numbers, known = pd.factorize(names.mask(names == ""))
    return np.where(numbers >= 0, numbers, len(known) + alone)


def scan_marks(storms: xr.Dataset) -> np.ndarray:
    """Return a number for each scan that its track shares on that day, in whichever store."""
    storms = as_batch(storms)
    ids = storms["storm"].values.astype(object).astype(str)
    track = storms["track"].values.astype(object).astype(str) if "track" in storms else ids
    day = storms["time"].values.astype("datetime64[D]").astype(str) if "time" in storms else "NaT"
    names = np.char.add(np.where(track == "", ids, track), day)
    return pd.util.hash_array(names.astype(object)).view(np.int64)
