"""The indices that forecasters read off a sounding, computed by MetPy."""

from collections.abc import Callable
from typing import Any

import metpy.calc as mpcalc
import numpy as np
import xarray as xr
from metpy.units import units

_MIXED_DEPTH = 1e4  # Pa
_CAPE_NEEDS = 5e4  # Pa: a sounding that ends below this level says nothing of CAPE
_DRY = 180.0  # K: stands in for dewpoints that are missing aloft
_FINEST = 200  # levels; a one-second ascent is thinned to about this many

UNITS = {
    "cape": "J/kg",
    "cin": "J/kg",
    "lcl_height": "m",
    "lcl_pressure": "Pa",
    "lfc_pressure": "Pa",
    "el_pressure": "Pa",
    "shear_1km": "m/s",
    "shear_6km": "m/s",
    "helicity_1km": "m2/s2",
    "helicity_3km": "m2/s2",
    "bunkers_u": "m/s",
    "bunkers_v": "m/s",
    "stp": "1",
}


def _si(value: Any) -> float:
    return float(value.to_base_units().magnitude)


def _parcel_indices(profile: xr.Dataset) -> tuple[dict[str, float], np.ndarray]:
    pressure, height = profile["pressure"].values, profile["height"].values
    dewpoint = profile["dewpoint"].values
    known = np.isfinite(dewpoint)
    if not known[0] or pressure[known][-1] > pressure[0] - _MIXED_DEPTH:
        return {}, np.full(len(pressure), np.nan)
    p, temperature = pressure * units.Pa, profile["temperature"].values * units.K
    dew = np.interp(height, height[known], dewpoint[known], right=_DRY) * units.K
    start = mpcalc.mixed_parcel(p, temperature, dew, depth=_MIXED_DEPTH * units.Pa)
    path = mpcalc.parcel_profile(p, *start[1:]).to("K")
    lcl = _si(mpcalc.lcl(*start)[0])
    found = {
        "lcl_pressure": lcl,
        "lcl_height": float(np.interp(-np.log(lcl), -np.log(pressure), height, right=np.nan)),
    }
    if pressure[-1] <= _CAPE_NEEDS:
        # As in MetPy's mixed_layer_cape_cin, the parcel takes the place of the layer it came from.
        above = pressure < pressure[0] - _MIXED_DEPTH
        column = [
            np.concatenate([np.atleast_1d(first), rest[above]])
            for first, rest in zip((*start, start[1]), (p, temperature, dew, path), strict=True)
        ]
        cape, cin = mpcalc.cape_cin(*column)
        found |= {"cape": max(_si(cape), 0.0), "cin": _si(cin)}
        found["lfc_pressure"] = _si(mpcalc.lfc(*column, which="bottom")[0])
        found["el_pressure"] = _si(mpcalc.el(*column)[0])
    return found, path.magnitude


def _wind_indices(profile: xr.Dataset) -> dict[str, float]:
    winds = profile.isel(level=np.isfinite(profile["u_wind"].values))
    if winds.sizes["level"] < 2 or winds["height"][0] > 100:
        return {}
    p, height = winds["pressure"].values * units.Pa, winds["height"].values * units.m
    height = height - height[0]
    u, v = (winds[name].values * units("m/s") for name in ("u_wind", "v_wind"))
    found = {}
    for km in (1, 6):
        if height[-1] >= km * units.km:
            shear = mpcalc.bulk_shear(p, u, v, height=height, depth=km * units.km)
            found[f"shear_{km}km"] = _si(np.hypot(*shear))
    if found.get("shear_6km", 0) > 0:
        east, north = mpcalc.bunkers_storm_motion(p, u, v, height)[0]
        found |= {"bunkers_u": _si(east), "bunkers_v": _si(north)}
        for km in (1, 3):
            helicity = mpcalc.storm_relative_helicity(
                height, u, v, km * units.km, storm_u=east, storm_v=north
            )
            found[f"helicity_{km}km"] = _si(helicity[2])
    return found


def sounding_indices(profile: xr.Dataset) -> xr.Dataset:
    """Indices of a profile, each NaN if the profile can't give it, and the parcel's path.

    The parcel is the mean of the lowest 100 hPa, CAPE and CIN use virtual temperature and end
    where the profile does, helicity is relative to Bunkers' right mover, and `stp` is the
    fixed-layer significant-tornado parameter for that parcel.
    """
    profile = profile.isel(level=slice(None, None, max(1, profile.sizes["level"] // _FINEST)))
    found, path = _parcel_indices(profile)
    found = dict.fromkeys(UNITS, np.nan) | found | _wind_indices(profile)
    ingredients = ("cape", "lcl_height", "helicity_1km", "shear_6km")
    if np.isfinite([found[name] for name in ingredients]).all():
        given = [
            np.atleast_1d(found[name]) * units(UNITS[name].replace("2", "^2"))
            for name in ingredients
        ]
        found["stp"] = _si(mpcalc.significant_tornado(*given)[0])
    result = xr.Dataset(
        {name: ((), value, {"units": UNITS[name]}) for name, value in found.items()}
    )
    return result.assign(parcel_temperature=("level", path, {"units": "K"})).assign_coords(
        pressure=profile["pressure"].variable
    )


def adiabats(pressure: np.ndarray, starts: np.ndarray, moist: bool) -> np.ndarray:
    """Temperatures along the adiabats that pass through `starts` at 1000 hPa."""
    lapse: Callable[..., Any] = mpcalc.moist_lapse if moist else mpcalc.dry_lapse
    return np.array(
        [lapse(pressure * units.Pa, start * units.K, 1e5 * units.Pa).m_as("K") for start in starts]
    )
