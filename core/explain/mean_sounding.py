"""The sounding of a composite: the mean at each level, kept physical."""

import numpy as np
import xarray as xr

from hookecho.core.weather import thermo
from hookecho.core.weather.profile import column_pressure

_THERMODYNAMIC = {"specific_humidity", "virtual_potential_temperature"}
_COLDEST_AIR = 100.0  # K. Smaller values are differences between soundings, and not air.


def _within(values: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Clip each level to the members' range there. A level that no member has becomes NaN."""
    return values.clip(np.fmin.reduce(members), np.fmax.reduce(members))


def _known_mean(members: np.ndarray) -> np.ndarray:
    """Return the mean of the finite values at each level, or 0 where there are none."""
    known = np.isfinite(members)
    return members.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)


def _level_mean(members: np.ndarray) -> np.ndarray:
    """Return the mean at each level of one variable, given as (storm, level).

    A plain mean would jump wherever a member has a gap. So each gap is first bridged with the
    shape that the other members have there.
    """
    members = np.where(np.isfinite(members), members, np.nan)
    levels = np.arange(members.shape[1])
    shape = np.insert(_known_mean(np.diff(members)).cumsum(), 0, 0.0)
    departures = np.full_like(members, np.nan)
    for row, member in enumerate(members):
        known = np.isfinite(member)
        if known.any():
            departures[row] = np.interp(levels, levels[known], (member - shape)[known])
    return _within(shape + _known_mean(departures), members)


def _saturation(specific: np.ndarray, theta: np.ndarray, pressure: np.ndarray) -> np.ndarray:
    """Return the saturation vapour pressure of air with this virtual potential temperature."""
    temperature = theta * thermo.exner(pressure) / thermo.virtual_factor(specific)
    return thermo.saturation_pressure(temperature)


def implied_humidity(specific: np.ndarray, theta: np.ndarray, pressure: np.ndarray) -> np.ndarray:
    """Return the relative humidity that the other three variables imply."""
    return thermo.vapour_pressure(specific, pressure) / _saturation(specific, theta, pressure)


def _reconcile_humidity(mean: xr.Dataset, members: xr.Dataset) -> None:
    """Give the mean its members' mean relative humidity, in both humidities and in place.

    Saturation is convex in temperature. So at the mean temperature, the mean specific humidity is
    too moist, and can even be supersaturated.
    """
    theirs = implied_humidity(
        members["specific_humidity"].values,
        members["virtual_potential_temperature"].values,
        column_pressure(members),
    )
    wanted = _level_mean(theirs)
    specific = mean["specific_humidity"].values
    theta = mean["virtual_potential_temperature"].values
    pressure = column_pressure(mean)
    for _ in range(10):  # Drying changes the temperature a little, and so is repeated.
        dried = thermo.specific_humidity(wanted * _saturation(specific, theta, pressure), pressure)
        dried = _within(dried, members["specific_humidity"].values)
        np.copyto(specific, dried, where=np.isfinite(dried))
    if "relative_humidity" in mean:
        stated = members["relative_humidity"].values
        agreeing = implied_humidity(specific, theta, pressure) + _known_mean(stated - theirs)
        relative = mean["relative_humidity"].values
        np.copyto(relative, _within(agreeing, stated), where=np.isfinite(agreeing))


def mean_sounding(soundings: xr.Dataset) -> xr.Dataset:
    """Return the composite of variables over (storm, level), within their range at every level."""
    members = soundings.transpose("storm", "level").astype(float)
    mean = members.isel(storm=0, drop=True).copy(
        data={name: _level_mean(variable.values) for name, variable in members.items()}
    )
    if members.keys() >= _THERMODYNAMIC and (
        members["virtual_potential_temperature"].min() > _COLDEST_AIR
    ):
        with np.errstate(divide="ignore", invalid="ignore"):
            _reconcile_humidity(mean, members)
    return mean
