"""The indices that forecasters read off a sounding, computed by MetPy."""

from typing import NamedTuple

import metpy.calc as mpcalc
import numpy as np
import xarray as xr
from metpy.units import units
from pint import Quantity

from hookecho.core.weather import thermo

_MIXED_DEPTH = 1e4  # Pa
_CAPE_NEEDS = 5e4  # Pa. A sounding that ends below this level says nothing of CAPE.
_NEAR_GROUND = 100.0  # m. The lowest wind or dewpoint stands for the surface's up to this height.
_DRY = 180.0  # K. It stands in for dewpoints that are missing aloft.

# Each index's name among forecasters, and its units.
_INDICES = {
    "cape": ("MLCAPE", "J/kg"),
    "cin": ("MLCIN", "J/kg"),
    "lcl_height": ("MLLCL", "m"),
    "lcl_pressure": ("MLLCL", "Pa"),
    "lfc_pressure": ("MLLFC", "Pa"),
    "el_pressure": ("MLEL", "Pa"),
    "surface_cape": ("SBCAPE", "J/kg"),
    "surface_cin": ("SBCIN", "J/kg"),
    "surface_lcl_height": ("SBLCL", "m"),
    "shear_1km": ("0-1 km shear", "m/s"),
    "shear_6km": ("0-6 km shear", "m/s"),
    "helicity_1km": ("0-1 km SRH", "m2/s2"),
    "helicity_3km": ("0-3 km SRH", "m2/s2"),
    "bunkers_u": ("Bunkers right mover, eastward", "m/s"),
    "bunkers_v": ("Bunkers right mover, northward", "m/s"),
    "stp": ("STP (fixed layer)", "1"),
}
_CURVES = ("parcel_temperature", "parcel_virtual_temperature", "virtual_temperature")
_SPEED = units("m/s").units


class _Air(NamedTuple):
    """Pressure, temperature and dewpoint, in the order that MetPy takes them."""

    pressure: Quantity
    temperature: Quantity
    dewpoint: Quantity


class _Ascent(NamedTuple):
    """A lifted parcel's temperature, and the air around it, at each level and at the LCL."""

    air: _Air
    parcel: Quantity
    lcl: float


def _lift(air: _Air) -> _Ascent:
    """Lift the lowest level of `air`."""
    levels = air.pressure.m
    start = air.temperature[0], air.dewpoint[0]
    lcl = min(mpcalc.lcl(air.pressure[0], *start)[0].m_as("Pa"), levels[0])
    if not levels[-1] < lcl < levels[0]:
        return _Ascent(air, mpcalc.parcel_profile(air.pressure, *start), lcl)
    *column, parcel = mpcalc.parcel_profile_with_lcl(*air)
    return _Ascent(_Air(*column), parcel, lcl)


def _mixed(air: _Air) -> _Air:
    """The air with its lowest 100 hPa replaced by their mean, as in `mixed_layer_cape_cin`."""
    mean = mpcalc.mixed_parcel(*air, depth=_MIXED_DEPTH * units.Pa)
    above = air.pressure.m < air.pressure.m[0] - _MIXED_DEPTH
    return _Air(
        *(np.r_[first.m, rest.m[above]] * rest.u for first, rest in zip(mean, air, strict=True))
    )


def _virtual_air(air: _Air) -> np.ndarray:
    vapour = thermo.saturation_pressure(air.dewpoint.m)
    return thermo.virtual_temperature(air.temperature.m, vapour, air.pressure.m)


def _virtual_parcel(ascent: _Ascent) -> np.ndarray:
    """The parcel keeps its moisture up to the LCL, and is saturated from there."""
    pressure = ascent.air.pressure.m
    kept = thermo.saturation_pressure(ascent.air.dewpoint.m[0]) * pressure / pressure[0]
    vapour = np.where(pressure > ascent.lcl, kept, thermo.saturation_pressure(ascent.parcel.m))
    return thermo.virtual_temperature(ascent.parcel.m, vapour, pressure)


def _energy(ascent: _Ascent, profile: xr.Dataset) -> dict[str, float]:
    """A parcel's LCL height and, if the profile is deep enough, its CAPE and CIN."""
    pressure = profile["pressure"].values
    height = np.interp(-np.log(ascent.lcl), -np.log(pressure), profile["height"], right=np.nan)
    found = {"lcl_height": float(height)}
    if pressure[-1] <= _CAPE_NEEDS:
        cape, cin = mpcalc.cape_cin(*ascent.air, ascent.parcel)
        found |= {"cape": max(cape.m_as("J/kg"), 0.0), "cin": cin.m_as("J/kg")}
    return found


def _free_ascent(ascent: _Ascent) -> dict[str, float]:
    """The LFC and EL by virtual temperature, which are the bounds that `cape_cin` uses."""
    air = ascent.air._replace(temperature=_virtual_air(ascent.air) * units.K)
    parcel = _virtual_parcel(ascent) * units.K
    return {
        "lfc_pressure": mpcalc.lfc(*air, parcel, which="bottom")[0].m_as("Pa"),
        "el_pressure": mpcalc.el(*air, parcel)[0].m_as("Pa"),
    }


def _parcel_indices(profile: xr.Dataset) -> tuple[dict[str, float], dict[str, np.ndarray]]:
    """The indices of both parcels, and the curves of the mixed one for a skew-T."""
    pressure = profile["pressure"].values.astype(float)
    height = profile["height"].values
    known = np.isfinite(profile["dewpoint"].values)
    if not known.any() or height[known][0] > height[0] + _NEAR_GROUND:
        return {}, {}
    dewpoint = np.interp(height, height[known], profile["dewpoint"].values[known], right=_DRY)
    temperature = profile["temperature"].values.astype(float)
    air = _Air(pressure * units.Pa, temperature * units.K, dewpoint * units.K)
    found = {f"surface_{name}": value for name, value in _energy(_lift(air), profile).items()}
    if pressure[known][-1] >= pressure[0] - _MIXED_DEPTH:
        return found, {}
    ascent = _lift(_mixed(air))
    found |= _energy(ascent, profile) | _free_ascent(ascent) | {"lcl_pressure": ascent.lcl}

    # The levels inside the mixed layer come back, so that the curves follow the profile's own.
    path = ascent.air.pressure.m
    levels = np.union1d(pressure, path)[::-1]

    def at_levels(values: np.ndarray, given: np.ndarray) -> np.ndarray:
        return np.interp(-thermo.exner(levels), -thermo.exner(given), values)

    return found, {
        "pressure": levels,
        "parcel_temperature": at_levels(ascent.parcel.m, path),
        "parcel_virtual_temperature": at_levels(_virtual_parcel(ascent), path),
        "virtual_temperature": at_levels(_virtual_air(air), pressure),
    }


class _Winds(NamedTuple):
    """The levels that have a wind, in the order that MetPy takes them."""

    pressure: Quantity
    u: Quantity
    v: Quantity
    height: Quantity

    def reach(self, km: float) -> bool:
        """Whether they run from the ground to this height."""
        return len(self.height) > 1 and self.height.m[-1] >= km * 1000


def _winds(profile: xr.Dataset) -> _Winds:
    pressure, u, v, height = (
        profile[name].values.astype(float) for name in ("pressure", "u_wind", "v_wind", "height")
    )
    known = np.isfinite(u + v)
    if not known[height <= height[0] + _NEAR_GROUND].any():
        known[:] = False
    height = height - height[known.argmax()]
    return _Winds(
        pressure[known] * units.Pa, u[known] * _SPEED, v[known] * _SPEED, height[known] * units.m
    )


def right_mover(profile: xr.Dataset) -> np.ndarray:
    """Bunkers' right mover as eastward and northward m/s, or NaN without shear up to 6 km."""
    winds = _winds(profile)
    if not winds.reach(6) or np.ptp(winds.u.m) + np.ptp(winds.v.m) < 1e-6:
        return np.full(2, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        return mpcalc.bunkers_storm_motion(*winds)[0].m_as(_SPEED)


def _wind_indices(profile: xr.Dataset) -> dict[str, float]:
    winds = _winds(profile)
    east, north = right_mover(profile)
    found = {"bunkers_u": east, "bunkers_v": north}
    for km in filter(winds.reach, (1, 6)):
        shear = mpcalc.bulk_shear(*winds, depth=km * units.km)
        found[f"shear_{km}km"] = np.hypot(*shear).m_as(_SPEED)
    if np.isfinite(east):
        motion = {"storm_u": east * _SPEED, "storm_v": north * _SPEED}
        for km in (1, 3):
            *_, total = mpcalc.storm_relative_helicity(
                winds.height, winds.u, winds.v, km * units.km, **motion
            )
            found[f"helicity_{km}km"] = total.m_as(_SPEED**2)
    return found


def sounding_indices(profile: xr.Dataset) -> xr.Dataset:
    """Compute the usual severe-weather indices of a profile, with MetPy.

    The mixed-layer parcel is the mean of the lowest 100 hPa. CAPE, CIN, the LFC and the EL all use
    virtual temperature. If the parcel is still buoyant where the profile ends, the EL is NaN and
    CAPE is a lower bound.

    Parameters
    ----------
    profile : xarray.Dataset
        A profile from `hookecho.data.read_sounding` or `storm_profile`.

    Returns
    -------
    xarray.Dataset
        Each index has `units` and `long_name`, and is NaN if the profile can't give it.

        - Mixed-layer parcel: `cape` and `cin` (J/kg), `lcl_height` (m above ground), and
          `lcl_pressure`, `lfc_pressure` and `el_pressure` (Pa).
        - Surface parcel: `surface_cape`, `surface_cin` (J/kg) and `surface_lcl_height` (m).
        - Wind: `shear_1km`, `shear_6km` and the right mover's `bunkers_u` and `bunkers_v` (m/s),
          and `helicity_1km` and `helicity_3km` relative to that motion (m2/s2).
        - `stp`, the fixed-layer significant tornado parameter, which takes the surface parcel.
        - Curves for a skew-T (K), against `pressure`, which holds the profile's levels and the
          LCL: the mixed-layer `parcel_temperature` and `parcel_virtual_temperature`, and the
          environment's `virtual_temperature`.

    References
    ----------
    Bunkers et al. (2000), Predicting supercell motion using a new hodograph technique.
    Thompson et al. (2012), Convective modes for significant severe thunderstorms, part II.

    Examples
    --------
    >>> from hookecho import core, data
    >>> profile = core.storm_profile(data.simulate_storms(1, seed=0))
    >>> core.sounding_indices(profile)["cape"].attrs
    {'long_name': 'MLCAPE', 'units': 'J/kg'}
    """
    parcels, curves = _parcel_indices(profile)
    found = dict.fromkeys(_INDICES, np.nan) | parcels | _wind_indices(profile)
    found["stp"] = mpcalc.significant_tornado(
        found["surface_cape"] * units("J/kg"),
        found["surface_lcl_height"] * units.m,
        found["helicity_1km"] * _SPEED**2,
        found["shear_6km"] * _SPEED,
    ).m_as("")[0]
    found["stp"] += 0.0  # Negative helicity would otherwise leave -0.0.
    pressure = curves.get("pressure", profile["pressure"].values)
    blank = np.full(len(pressure), np.nan)
    scalars = {
        name: xr.Variable((), float(found[name]), {"long_name": title, "units": unit})
        for name, (title, unit) in _INDICES.items()
    }
    lines = {
        name: xr.Variable("level", curves.get(name, blank), {"units": "K"}) for name in _CURVES
    }
    return xr.Dataset(scalars | lines, {"pressure": ("level", pressure, {"units": "Pa"})})


def adiabats(pressure: np.ndarray, starts: np.ndarray, moist: bool) -> np.ndarray:
    """Temperatures (K) at `pressure` (Pa) along the adiabats through `starts` (K) at 1000 hPa."""
    lapse = mpcalc.moist_lapse if moist else mpcalc.dry_lapse
    return np.array(
        [lapse(pressure * units.Pa, start * units.K, 1e5 * units.Pa).m_as("K") for start in starts]
    )
