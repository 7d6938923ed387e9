"""Filling in what a spec leaves out from storms such as the network was trained on."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pydantic
import xarray as xr

from hookecho.core.dataset.axes import SPACING
from hookecho.core.dataset.fields import (
    OVERRIDES,
    RADAR_FIELDS,
    Field,
    grid_axes,
    gridded_fields,
    sounding_fields,
)
from hookecho.core.dataset.polar import is_polar
from hookecho.core.dataset.schema import SOUNDING_AXES, as_batch
from hookecho.core.dataset.units import metres_per_unit, require_units
from hookecho.core.dataset.values import read_fields
from hookecho.core.support.blocks import spans
from hookecho.core.support.errors import HookechoError, checked

MOST_SCANS = 512
"""How many evenly spread scans the scaling is taken from."""


class _Named(pydantic.BaseModel):
    name: str
    units: str = ""


class _Partial(pydantic.BaseModel):
    """The keys of a layout that are read here, before the whole spec can be checked."""

    fields: list[str | _Named] = []
    heights: list[float] = []


def _scaling(storms: xr.Dataset, field: Field, layout: Mapping[str, Any]) -> dict[str, float]:
    """Return the mean and the deviation of the values that a network is given of one field."""
    axes = [str(axis) for axis in storms.variables[field.name].dims if axis != "storm"]
    gaps_count = not (is_polar(axes) or "missing" in layout)
    count = storms.sizes["storm"]
    rows = np.arange(0, count, max(math.ceil(count / MOST_SCANS), 1))
    sums = np.zeros(3)
    for part in spans(len(rows), 32):
        values = read_fields(storms, [field.name], axes, rows[part], dtype=float)
        if gaps_count and field.nothing is not None:
            values = np.nan_to_num(values, nan=field.nothing)
        if layout.get("column_maximum") and "height" in axes:
            values = np.fmax.reduce(values, axis=2 + axes.index("height"))
        known = values[~np.isnan(values)]
        sums += known.size, known.sum(), np.square(known).sum()
    if not sums[0]:
        raise HookechoError(
            f"the storms have no value of {field.name}; state its `mean` and `deviation`"
        )
    mean = float(sums[1] / sums[0])
    deviation = math.sqrt(max(sums[2] / sums[0] - mean**2, 0))
    return {"mean": mean, "deviation": deviation if deviation > 1e-6 * abs(mean) else 1.0}


def _fields(
    storms: xr.Dataset, layout: Mapping[str, Any], stored: dict[str, Field], axes: tuple[str, ...]
) -> list[dict[str, Any]]:
    """Return a layout's fields, or else all the stored ones, each with its units and scaling."""
    filled = []
    for given in layout.get("fields", stored):
        entry = dict(given) if isinstance(given, Mapping) else {"name": given}
        if entry.get("name") not in stored:
            raise HookechoError(
                f"the storms have no field {entry.get('name')!r}; they have {', '.join(stored)}"
            )
        field = stored[entry["name"]]
        variable = storms.variables[field.name]
        is_in_stored_units = field.measured_in(entry.setdefault("units", field.units))
        if not entry.keys() & {"mean", "deviation"}:
            require_units(field.name, variable, field)
            if not is_in_stored_units:
                raise HookechoError(
                    f"the storms' {field.name} is in {field.units}; leave out its `units`, or "
                    "state its `mean` and `deviation`"
                )
            entry |= _scaling(storms, field, layout)
        if is_in_stored_units:
            entry |= {
                key: np.asarray(variable.attrs[key]).item()
                for key in OVERRIDES
                if key in variable.attrs and key not in entry
            }
        filled.append(entry | ({} if axes[0] in variable.dims else {"flat": True}))
    return filled


def _grid(storms: xr.Dataset, axes: tuple[str, ...]) -> dict[str, Any]:
    """Return the keys that describe a store's grid."""
    *vertical, row, column = axes
    keys: dict[str, Any] = {"size": [storms.sizes[row], storms.sizes[column]]}
    for axis in vertical:
        scale = metres_per_unit(str(storms[axis].attrs.get("units", "m"))) or 1
        keys[f"{axis}s"] = sorted((storms[axis].values * scale).tolist())
    usual = "m" if RADAR_FIELDS.keys() & storms.variables.keys() else ""
    metres = metres_per_unit(str(storms[column].attrs.get("units", usual)))
    if column == "x" and "x" in storms.variables and metres and storms.sizes["x"] > 1:
        spacing = float(np.ptp(storms["x"].values) / (storms.sizes["x"] - 1) * metres)
        if not math.isclose(spacing, SPACING, rel_tol=1e-4):
            keys["spacing"] = spacing
        if "frame" in storms.attrs:
            keys |= {"spacing": spacing, "frame": storms.attrs["frame"]}
    return keys


def filled_from(storms: xr.Dataset, keys: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keys of a spec, with a store's fields, scaling and grid wherever they are absent."""
    if not (isinstance(storms, xr.Dataset) and grid_axes(storms)):
        raise HookechoError("`like` must be a dataset of storms, such as data.open_storms gives")
    storms = as_batch(storms)
    axes = grid_axes(storms)
    filled = dict(keys)
    radar = keys.get("radar", {})
    if isinstance(radar, Mapping):
        checked(_Partial, radar)
        radar = _grid(storms, axes) | dict(radar)
        # A network that takes some heights is scaled by those heights alone.
        taken = storms
        if "height" in axes and set(radar["heights"]) < set(storms["height"].values.tolist()):
            taken = storms.sel(height=list(radar["heights"]))
        filled["radar"] = radar | {"fields": _fields(taken, radar, gridded_fields(storms), axes)}
    if isinstance(sounding := keys.get("sounding"), Mapping):
        checked(_Partial, sounding)
        stored = sounding_fields(storms)
        if not stored:
            raise HookechoError("the storms have no soundings; leave out `sounding`, or `like`")
        predictors = [name for name in stored if name != "pressure"]
        sounding = {"fields": predictors, "levels": storms["level"].values.tolist(), **sounding}
        filled["sounding"] = sounding | {"fields": _fields(storms, sounding, stored, SOUNDING_AXES)}
    if "event" in storms.attrs and isinstance(keys.get("output"), Mapping):
        filled["output"] = {"event": str(storms.attrs["event"]), **keys["output"]}
    return filled
