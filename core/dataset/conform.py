"""Holding a whole dataset to the format, before it is opened, saved or trained on."""

import xarray as xr

from hookecho.core.dataset.axes import require_sound_axis, with_cell_coordinates
from hookecho.core.dataset.fields import (
    KNOWN_FIELDS,
    SOUNDING_VARIABLES,
    grid_axes,
    gridded_fields,
    on_grid,
    sounding_fields,
)
from hookecho.core.dataset.polar import unwrapped
from hookecho.core.dataset.schema import (
    FORMAT_VERSION,
    RADAR_AXES,
    SOUNDING_AXES,
    as_batch,
    as_text,
    complete,
    is_radar_volume,
    labels_of,
)
from hookecho.core.dataset.units import METRES, metres_per_unit, require_units
from hookecho.core.support.errors import HookechoError


def _require_fields(storms: xr.Dataset) -> None:
    """Refuse a dataset without fields, or with a field of the wrong shape, type or units."""
    gridded = gridded_fields(storms)
    fields = gridded | sounding_fields(storms)
    misshapen = [name for name in KNOWN_FIELDS if name in storms.variables and name not in fields]
    if misshapen:
        name = misshapen[0]
        axes = SOUNDING_AXES if name in SOUNDING_VARIABLES else (grid_axes(storms) or RADAR_AXES)
        raise HookechoError(
            f"{name} has dimensions {storms[name].dims}; give it {('storm', *axes)}"
        )
    if not gridded:
        for array in storms.data_vars.values():
            if on_grid(array.variable) and "units" not in array.attrs:
                raise HookechoError(f"{array.name} has no `units` attribute; give each field one")
        raise HookechoError(
            "holds no storms: no variable has the dimensions storm, y and x, with or without height"
        )
    for name, field in fields.items():
        if storms[name].dtype.kind not in "fiub":
            raise HookechoError(f"{name} holds something other than numbers; store it as floats")
        require_units(name, storms.variables[name], field)


def _with_ordered_axes(storms: xr.Dataset) -> xr.Dataset:
    """Check each axis, number the cells of those that need no coordinates, and sort them."""
    grid = grid_axes(storms)
    is_volume = is_radar_volume(storms.variables, grid)
    if not is_volume:
        storms = with_cell_coordinates(storms, grid)
    for axis in (*grid, *SOUNDING_AXES):
        if axis not in storms.dims:
            continue
        if axis not in storms.coords:
            raise HookechoError(f"has no {axis} coordinate; add one, in metres")
        variable = storms.variables[axis]
        require_sound_axis(axis, variable.values)
        in_kilometres = metres_per_unit(str(variable.attrs.get("units"))) == 1000
        if axis in ("height", "level") or (is_volume and not in_kilometres):
            require_units(axis, variable, METRES)
        if axis in ("height", "level") and 0 < variable.values.max() < 50 and variable.size > 1:
            raise HookechoError(
                f"its {axis}s are all under 50, so they aren't in metres; convert them"
            )
        if not storms.indexes[axis].is_monotonic_increasing:
            storms = storms.sortby(axis)
    return storms.transpose("storm", *grid, ...)


def conform(storms: xr.Dataset) -> xr.Dataset:
    """Check a dataset against the format, and put its axes in order. Nothing large is read."""
    version = storms.attrs.get("format_version", FORMAT_VERSION)
    if str(version) != str(FORMAT_VERSION):
        raise HookechoError(f"has format version {version}, from a later hookecho; upgrade")
    _require_fields(storms)
    storms = as_batch(storms)
    if not storms.sizes["storm"]:
        raise HookechoError("holds no storms: its storm dimension is empty")
    storms = complete(_with_ordered_axes(unwrapped(storms)))
    for variable in storms.variables.values():
        if variable.dims == ("storm",):
            variable.load()
    ids = xr.Variable("storm", as_text(storms["storm"].values))
    if "source" in storms["storm"].encoding:
        ids.encoding["source"] = storms["storm"].encoding["source"]
    storms = storms.assign(
        label=("storm", labels_of(storms), storms["label"].attrs),
        track=("storm", as_text(storms["track"].values)),
    )
    return storms.assign_coords(storm=ids)
