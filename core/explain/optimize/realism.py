"""How far an optimised storm has strayed from anything that could be observed."""

import numpy as np
import xarray as xr

from hookecho.core.dataset.fields import SOUNDING_FIELDS
from hookecho.core.model.inputs import model_window, read_input
from hookecho.core.model.model import Model
from hookecho.core.weather import thermo
from hookecho.core.weather.profile import column_pressure


def _superadiabatic(storms: xr.Dataset) -> np.ndarray:
    """Whether virtual potential temperature falls through each layer, by more than rounding."""
    return np.diff(storms["virtual_potential_temperature"].transpose("storm", ...).values) < -1e-3


def _humidity_mismatch(storms: xr.Dataset) -> np.ndarray:
    relative, specific, theta = (
        storms[name].transpose("storm", ...).values.astype(float)
        for name in list(SOUNDING_FIELDS)[:3]
    )
    pressure = column_pressure(storms)
    temperature = theta * thermo.exner(pressure) / thermo.virtual_factor(specific)
    implied = thermo.vapour_pressure(specific, pressure) / thermo.saturation_pressure(temperature)
    return np.abs(implied - relative).max(axis=1)


def realism(model: Model, original: xr.Dataset, optimised: xr.Dataset) -> xr.Dataset:
    """For each storm, the size of the change and what it breaks.

    - `radar_change`, `sounding_change`: root mean square, in standard deviations.
    - `violations`: the number of values outside their physical bounds.
    - `superadiabatic_layers`, `new_superadiabatic_layers`: all of them, and those not in `original`.
    - `humidity_mismatch`: the largest gap between relative humidity and the one that specific
      humidity implies, as a fraction.
    """
    before, after = (model_window(model.spec, storms) for storms in (original, optimised))
    found = {"violations": np.zeros(after.sizes["storm"], int)}
    for name, source in zip(("radar", "sounding"), model.spec.inputs, strict=False):
        old, new = (read_input(source, storms, slice(None)) for storms in (before, after))
        within = tuple(range(1, new.ndim))
        change = np.nan_to_num((new - old) / source.column("deviation"))
        found[f"{name}_change"] = np.sqrt(np.square(change).mean(axis=within, dtype=float))
        outside = (new < source.column("minimum")) | (new > source.column("maximum"))
        found["violations"] += outside.sum(axis=within)
    if SOUNDING_FIELDS.keys() <= after.variables.keys():
        unstable = _superadiabatic(after)
        found["superadiabatic_layers"] = unstable.sum(axis=1)
        found["new_superadiabatic_layers"] = (unstable & ~_superadiabatic(before)).sum(axis=1)
        found["humidity_mismatch"] = _humidity_mismatch(after)
    return xr.Dataset({name: ("storm", v) for name, v in found.items()}, {"storm": after["storm"]})
