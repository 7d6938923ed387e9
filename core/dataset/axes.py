"""Checking a dataset's axes, and finding a model's grid in them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from hookecho.core.dataset.fields import VERTICAL_AXES
from hookecho.core.dataset.units import CELLS, metres_per_unit
from hookecho.core.support.errors import HookechoError

SPACING = 1500.0
"""The usual distance between the cells of a radar grid, in metres."""


def centred_axis(cells: int, spacing: float = SPACING) -> np.ndarray:
    """Return the distances of the cells' centres from the storm's centre."""
    return (np.arange(cells) - (cells - 1) / 2) * spacing


def require_sound_axis(axis: str, values: np.ndarray) -> None:
    """Refuse coordinates that aren't all different numbers."""
    if values.ndim != 1 or values.dtype.kind not in "fiu":
        raise HookechoError(f"its {axis} coordinate isn't a list of numbers; give it one")
    if not len(values):
        raise HookechoError(f"its {axis} axis is empty; use storms that have values")
    fix = "so it is damaged; restore it from a copy, or write the coordinate again"
    if not np.isfinite(values).all():
        raise HookechoError(f"its {axis} coordinate has a missing value (NaN), {fix}")
    if len(np.unique(values)) < len(values):
        raise HookechoError(f"its {axis} coordinate repeats a value, {fix}")


def with_cell_coordinates(storms: xr.Dataset, axes: Sequence[str]) -> xr.Dataset:
    """Give each of these axes that has no coordinates the number of cells from its centre."""
    added = {
        axis: (axis, centred_axis(storms.sizes[axis], 1), {"units": CELLS})
        for axis in axes
        if axis not in storms.variables and axis != "height"
    }
    return storms.assign_coords(added) if added else storms


def _in_units(values: np.ndarray, stated: str, wanted: str) -> np.ndarray | None:
    """Return coordinates in the wanted units, or None if the two can't be compared."""
    if stated == wanted:
        return values
    scale = metres_per_unit(stated)
    wanted_scale = metres_per_unit(wanted)
    return values * (scale / wanted_scale) if scale and wanted_scale else None


def _nearest(wanted: np.ndarray, have: np.ndarray) -> np.ndarray | None:
    """Return where each wanted coordinate lies, or None if one of them isn't there."""
    distance = np.abs(np.subtract.outer(wanted, have))
    tolerance = np.abs(np.diff(wanted)).min(initial=100) / 100
    return distance.argmin(axis=1) if distance.min(axis=1).max() <= tolerance else None


def _same_steps(wanted: np.ndarray, have: np.ndarray) -> bool:
    return np.allclose(np.diff(wanted), np.diff(np.sort(have)), rtol=0.01, atol=0)


def _span(values: np.ndarray, units: str) -> str:
    return f"{len(values)} points from {values.min():g} to {values.max():g} {units}".strip()


def _find(
    axis: str, variable: xr.Variable, wanted: np.ndarray, units: str, anchored: bool
) -> np.ndarray:
    """Return the positions in one axis. If it isn't `anchored`, a like grid anywhere will do."""
    values = variable.values
    require_sound_axis(axis, values)
    stated = str(variable.attrs.get("units", units))
    have = _in_units(values.astype(float), stated, units)
    found = None if have is None else _nearest(wanted, have)
    if found is not None:
        return found
    if not anchored and len(values) == len(wanted):
        is_numbered = "units" not in variable.attrs and _same_steps(np.arange(len(values)), values)
        if have is None or units == CELLS or is_numbered or _same_steps(wanted, have):
            return np.argsort(values)
    raise HookechoError(
        f"the model needs {axis} at {_span(wanted, units)}, but the storms have "
        f"{_span(values, stated)}; use storms on a grid that covers the model's, or train a model "
        "on these"
    )


def positions(
    storms: xr.Dataset,
    axes: Mapping[str, Any],
    units: Mapping[str, str] | None = None,
    anchored: bool = True,
) -> dict[str, np.ndarray]:
    """Return where the wanted coordinates lie in a store, for each axis that needs cutting.

    `units` has the units of those `axes` that aren't in metres. Horizontal axes that aren't
    `anchored` to the storm's centre also match any axis of the same length and spacing.
    """
    found = {}
    for axis, wanted in axes.items():
        if axis not in storms.variables:
            raise HookechoError(f"the storms have no {axis} coordinate, which the model needs")
        variable = storms.variables[axis]
        unit = (units or {}).get(axis, "m")
        if variable.attrs.get("units", unit) == unit and np.array_equal(variable.values, wanted):
            continue
        is_anchored = anchored or axis in (*VERTICAL_AXES, "level")
        places = _find(axis, variable, np.asarray(wanted, float), unit, is_anchored)
        if not np.array_equal(places, np.arange(variable.size)):
            found[axis] = places
    return found
