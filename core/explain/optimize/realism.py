"""How far an optimised storm has strayed from anything that could be observed."""

import numpy as np
import xarray as xr

from hookecho.core.dataset.fields import SOUNDING_FIELDS, SOUNDING_VARIABLES
from hookecho.core.dataset.values import clean_storms
from hookecho.core.explain.mean_sounding import implied_humidity
from hookecho.core.model.inputs import model_window, read_input
from hookecho.core.model.model import Model
from hookecho.core.support.errors import HookechoError
from hookecho.core.weather.profile import column_pressure


def _soundings(storms: xr.Dataset) -> xr.Dataset:
    """Return the checked soundings alone, as (storm, level) in float64."""
    names = [name for name in SOUNDING_VARIABLES if name in storms]
    return clean_storms(storms[names]).transpose("storm", ...).astype(float)


def _superadiabatic(storms: xr.Dataset) -> np.ndarray:
    """Return whether virtual potential temperature falls through each layer, beyond rounding."""
    return np.diff(storms["virtual_potential_temperature"].values) < -1e-3


def _humidity_mismatch(storms: xr.Dataset) -> np.ndarray:
    implied = implied_humidity(
        storms["specific_humidity"].values,
        storms["virtual_potential_temperature"].values,
        column_pressure(storms),
    )
    return np.abs(implied - storms["relative_humidity"].values).max(axis=1)


def realism(model: Model, original: xr.Dataset, optimised: xr.Dataset) -> xr.Dataset:
    """Measure the size of each storm's change, and what it breaks.

    Parameters
    ----------
    model
        The model, whose standard deviations and bounds are used.
    original, optimised
        The same storms, before and after `optimize`.

    Returns
    -------
    xarray.Dataset
        Over `storm`: `radar_change` and `sounding_change`, as root mean squares in standard
        deviations, and `violations`, the number of values outside their bounds. With a sounding
        there are also `superadiabatic_layers`, those of them that are `new_superadiabatic_layers`,
        and `humidity_mismatch`, the largest gap between relative humidity and the one that
        specific humidity implies, as a fraction.

    Raises
    ------
    HookechoError
        If the two sets differ in size, or don't suit the model.
    """
    before = model_window(model.spec, original)
    after = model_window(model.spec, optimised)
    if before.sizes["storm"] != after.sizes["storm"]:
        raise HookechoError("the original and optimised sets differ in size; give the same storms")
    found = {"violations": np.zeros(after.sizes["storm"], int)}
    for name, source in zip(("radar", "sounding"), model.spec.inputs, strict=False):
        old = read_input(source, before, slice(None))
        new = read_input(source, after, slice(None))
        within = tuple(range(1, new.ndim))
        change = np.nan_to_num((new - old) / source.column("deviation"))
        found[f"{name}_change"] = np.sqrt(np.square(change).mean(axis=within, dtype=float))
        outside = (new < source.column("minimum")) | (new > source.column("maximum"))
        found["violations"] += outside.sum(axis=within)
    if SOUNDING_FIELDS.keys() <= after.variables.keys():
        soundings = _soundings(after)
        unstable = _superadiabatic(soundings)
        was_unstable = np.zeros_like(unstable)
        if SOUNDING_FIELDS.keys() <= before.variables.keys():
            was_unstable = _superadiabatic(_soundings(before))
        found["superadiabatic_layers"] = unstable.sum(axis=1)
        found["new_superadiabatic_layers"] = (unstable & ~was_unstable).sum(axis=1)
        found["humidity_mismatch"] = _humidity_mismatch(soundings)
    variables = {name: ("storm", values) for name, values in found.items()}
    return xr.Dataset(variables, {"storm": after["storm"]})
