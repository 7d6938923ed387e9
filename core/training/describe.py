"""The spec of a network that is about to be trained: its inputs, and their statistics."""

import math
from collections.abc import Mapping

import numpy as np
import xarray as xr

from hookecho.core.dataset.fields import (
    OVERRIDES,
    RADAR_FIELDS,
    Field,
    grid_axes,
    gridded_fields,
    on_grid,
    sounding_fields,
)
from hookecho.core.dataset.polar import is_polar
from hookecho.core.dataset.schema import SOUNDING_AXES, is_simulated
from hookecho.core.dataset.values import read_fields
from hookecho.core.model.inputs import LEAST_OBSERVED, observed_shares
from hookecho.core.model.soundings import read_soundings
from hookecho.core.model.spec import TORNADO_EVENT, UNNAMED_EVENT, Input, InputField, Output, Spec
from hookecho.core.support.blocks import BLOCK, spans
from hookecho.core.support.errors import HookechoError
from hookecho.core.training.observe import has_observation_step
from hookecho.core.training.recipe import Recipe

_GRID_SAMPLE = 2048
_SOUNDING_SAMPLE = 8192
_BLOCK_VALUES = 2**22
_LEAST_GAP = 0.01
"""A scan has gaps if more than this share of a field is missing. A few stray cells aren't gaps."""
_COMMON = 0.2
"""A network counts as trained on gaps if at least this share of its training scans have them."""


def _sounding_predictors(storms: xr.Dataset) -> dict[str, Field]:
    """Return the fields over `level` but pressure, which is there only to plot them against."""
    return {name: field for name, field in sounding_fields(storms).items() if name != "pressure"}


def require_usable_fields(storms: xr.Dataset) -> None:
    """Refuse a variable that looks like a field but that training would have to leave out."""
    fields = gridded_fields(storms) | sounding_fields(storms)
    for name, array in storms.data_vars.items():
        is_spatial = on_grid(array.variable) or "level" in array.dims
        if name in fields or "storm" not in array.dims or not is_spatial:
            continue
        if "units" not in array.attrs:
            raise HookechoError(
                f"{name} has no `units` attribute; give it one to train on it, or drop it"
            )
        raise HookechoError(
            f"{name} has dimensions {array.dims}; give it {('storm', *grid_axes(storms))} "
            "to train on it, or drop it"
        )


def unused_variables(storms: xr.Dataset, spec: Spec) -> list[str]:
    """Return the variables of several dimensions that aren't among a model's inputs."""
    used = {"pressure"}.union(*(source.names for source in spec.inputs))
    return [str(name) for name, array in storms.items() if array.ndim > 1 and name not in used]


def has_sounding(storms: xr.Dataset) -> np.ndarray:
    """Return whether each scan has a whole sounding, once its gaps are filled."""
    present = np.zeros(storms.sizes["storm"], bool)
    names = list(_sounding_predictors(storms))
    if not names:
        return present
    ever_known = np.zeros(len(names), bool)
    for rows in spans(len(present), 4096):
        known = np.isfinite(read_soundings(storms, names, rows))
        present[rows] = known.all(axis=(1, 2))
        ever_known |= known.any(axis=(0, 2))
    if ever_known.any() and not ever_known.all():
        raise HookechoError(
            f"{names[ever_known.argmin()]} is missing (NaN) in every storm; fill it in, or drop it"
        )
    return present


def _moments(
    storms: xr.Dataset, fields: Mapping[str, Field], axes: tuple[str, ...], rows: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return the moments of some scans, and the share of the usable ones that have gaps.

    The moments are the share left out, the mean and the mean square of each field at each height.
    Scans that are too poorly observed for a forecast are left out. In the others, a missing value
    counts as the field's value for "nothing there" if it has one, and is otherwise left out. What
    is left out adds zero to both means.
    """
    names = list(fields)
    is_flat = len(axes) == 2
    heights = 1 if is_flat else storms.sizes[axes[0]]
    nothing = np.array([field.nothing for field in fields.values()], float)[:, None, None]
    moments = np.zeros((3, len(names), heights))
    shares = np.empty((len(rows), len(names)))
    scan_values = len(names) * math.prod(storms.sizes[axis] for axis in axes)
    for part in spans(len(rows), max(1, min(BLOCK, _BLOCK_VALUES // scan_values))):
        if axes == SOUNDING_AXES:
            values = read_soundings(storms, names, rows[part])
        else:
            values = read_fields(storms, names, axes, rows[part])
        shares[part] = observed_shares(values)
        values = values.reshape(len(values), len(names), heights, -1).astype(float)
        np.copyto(values, nothing, where=np.isnan(values))
        if not is_polar(axes):
            values[shares[part].min(axis=1) < LEAST_OBSERVED] = np.nan
        left_out = np.isnan(values)
        values[left_out] = 0
        for total, term in zip(moments, (left_out, values, np.square(values)), strict=True):
            total += term.mean(axis=3).sum(axis=0) / len(rows)
    if np.allclose(moments[0], 1):
        worst = names[shares.max(axis=0).argmin()]
        raise HookechoError(
            f"{worst} is missing (NaN) in every storm that would train the "
            f"model, or in over {1 - LEAST_OBSERVED:.0%} of each; store a number where there is "
            "nothing, or drop the field"
        )
    if is_polar(axes):
        return moments, 0.0  # There NaN means that there was no echo.
    least = shares.min(axis=1)
    return moments, float(np.mean(least[least >= LEAST_OBSERVED] < 1 - _LEAST_GAP))


def _input_field(
    variable: xr.Variable, field: Field, moments: np.ndarray, axes: tuple[str, ...]
) -> InputField:
    """Return one field's description, given its `_moments`."""
    left_out, means, squares = moments
    kept = 1 - left_out
    mean = means.mean() / kept.mean()
    deviation = math.sqrt(max(squares.mean() / kept.mean() - mean**2, 0))
    is_constant = deviation <= 1e-6 * abs(mean)
    by_height = np.divide(means, kept, out=np.full(len(means), mean), where=kept > 1e-9)
    overrides = {
        key: str(value) if key in ("long_name", "colour_table") else float(value)
        for key, value in variable.attrs.items()
        if key in OVERRIDES and key not in ("minimum", "maximum")
    }
    return InputField(
        name=field.name,
        units=field.units,
        mean=mean,
        deviation=1.0 if is_constant else deviation,
        minimum=field.minimum,
        maximum=field.maximum,
        climatology=by_height.astype(np.float32).tolist(),
        overrides=overrides,
        flat=None if axes[0] in variable.dims else True,
    )


def _input(
    storms: xr.Dataset,
    fields: Mapping[str, Field],
    axes: tuple[str, ...],
    rows: np.ndarray,
    most: int,
) -> tuple[Input, float]:
    """Return one input, and the share of its scans that have gaps.

    Both come from at most `most` evenly spread scans among `rows`.
    """
    moments, share_with_gaps = _moments(storms, fields, axes, rows[:: math.ceil(len(rows) / most)])
    units = {axis: str(storms[axis].attrs.get("units", "")) for axis in axes}
    source = Input(
        fields=[
            _input_field(storms.variables[name], field, moments[:, k], axes)
            for k, (name, field) in enumerate(fields.items())
        ],
        axes={axis: storms[axis].values.tolist() for axis in axes},
        units={axis: unit for axis, unit in units.items() if unit != "m"},
    )
    return source, share_with_gaps


def describe(
    storms: xr.Dataset, training: np.ndarray, sounded: np.ndarray, recipe: Recipe, name: str
) -> Spec:
    """Return a spec with all of a store's fields, and statistics from its training scans alone."""
    fields = gridded_fields(storms)
    sounding = None
    sounded_rows = training[sounded[training]]
    if len(sounded_rows):
        predictors = _sounding_predictors(storms)
        sounding, _ = _input(storms, predictors, SOUNDING_AXES, sounded_rows, _SOUNDING_SAMPLE)
    usual_event = TORNADO_EVENT if fields.keys() & RADAR_FIELDS.keys() else UNNAMED_EVENT
    radar, share_with_gaps = _input(storms, fields, grid_axes(storms), training, _GRID_SAMPLE)
    return Spec(
        name=name,
        simulated=is_simulated(storms),
        radar=radar,
        sounding=sounding,
        sounding_optional=recipe.withhold_sounding > 0,
        architecture=recipe.architecture,
        output=Output(event=recipe.event or str(storms.attrs.get("event", usual_event))),
        trained_on_gaps=has_observation_step(radar, recipe) or share_with_gaps >= _COMMON or None,
    )
