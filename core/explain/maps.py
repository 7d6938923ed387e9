"""Results that have a value for every predictor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from hookecho.core.dataset.schema import is_radar_volume
from hookecho.core.model.spec import Spec


def _axes(spec: Spec, window: xr.Dataset) -> dict[str, tuple[xr.Variable, xr.Index]]:
    """Return the coordinates of a result. The grid's are the storms' own, in their own units."""
    axes = {axis: pair for source in spec.inputs for axis, pair in source.indexed_axes.items()}
    is_in_metres = is_radar_volume(spec.radar.names, spec.radar.axes)
    for axis in spec.radar.axes:
        variable = window.variables[axis]
        is_bare = is_in_metres and "units" not in variable.attrs
        if axis in window.xindexes and not is_bare:
            axes[axis] = variable, window.xindexes[axis]
    return axes


def predictor_maps(
    spec: Spec,
    window: xr.Dataset,
    maps: Sequence[np.ndarray],
    units: dict[str, str],
    by_storm: dict[str, np.ndarray],
    attrs: dict[str, Any],
) -> xr.Dataset:
    """Return a Dataset of one (field, storm, *axes) array for each input, with coordinates `by_storm`.

    Everything is aligned already. The public constructor would check that again, which takes a
    third as long as one storm's gradient.
    """
    variables = {
        name: xr.Variable(("storm", *source.axes), field, units, fastpath=True)
        for source, values in zip(spec.inputs, maps, strict=True)
        for name, field in zip(source.names, values, strict=True)
    }
    coords: dict[Any, xr.Variable] = {
        name: xr.Variable("storm", values, fastpath=True) for name, values in by_storm.items()
    }
    indexes: dict[Any, xr.Index] = {"storm": window.xindexes["storm"]}
    coords["storm"] = window.variables["storm"].copy(deep=False)
    for axis, (variable, index) in _axes(spec, window).items():
        coords[axis] = variable.copy(deep=False)
        indexes[axis] = index
    return xr.Dataset._construct_direct(variables | coords, set(coords), None, attrs, indexes)
