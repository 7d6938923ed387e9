"""Results that have a value for every predictor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from hookecho.core.model.spec import Spec


def predictor_maps(
    spec: Spec,
    window: xr.Dataset,
    maps: Sequence[np.ndarray],
    units: dict[str, str],
    by_storm: dict[str, np.ndarray],
    attrs: dict[str, Any],
) -> xr.Dataset:
    """A Dataset from one (field, storm, *axes) array for each input, and coordinates `by_storm`.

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
    for source in spec.inputs:
        for axis, (variable, index) in source.indexed_axes.items():
            coords[axis], indexes[axis] = variable.copy(deep=False), index
    return xr.Dataset._construct_direct(variables | coords, set(coords), None, attrs, indexes)
