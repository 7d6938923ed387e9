"""Between a sounding as it is read, and the predictors that a storm dataset holds.

A profile is a Dataset over `level`, surface first: pressure (Pa), height (m above ground),
temperature and dewpoint (K), u_wind and v_wind (m/s). Dewpoint and wind may be NaN.
"""

from typing import Any

import numpy as np
import xarray as xr

from hookecho.core.dataset.fields import SOUNDING_FIELDS
from hookecho.core.dataset.schema import LEVELS, as_batch, complete
from hookecho.core.dataset.values import clean_storms
from hookecho.core.support.errors import HookechoError, naming
from hookecho.core.weather import thermo

PROFILE_UNITS = {
    "pressure": "Pa",
    "height": "m",
    "temperature": "K",
    "dewpoint": "K",
    "u_wind": "m/s",
    "v_wind": "m/s",
}

# How high each quantity must be observed (m) before the rest of the column is filled in.
_MUST_REACH = {"temperature": 6000.0, "dewpoint": 3000.0, "u_wind": 6000.0}
_MUST_START = 500.0
_STANDARD_TROPOPAUSE = 216.65  # K


def make_profile(columns: dict[str, np.ndarray], **attrs: Any) -> xr.Dataset:
    """A profile from its six columns."""
    return xr.Dataset(
        {name: ("level", columns[name], {"units": unit}) for name, unit in PROFILE_UNITS.items()},
        attrs=attrs,
    )


def column_pressure(storms: xr.Dataset) -> np.ndarray:
    """The storms' pressure (Pa), with level as the last axis.

    Where it is missing, it is hydrostatic from the lowest level that has one, or else from 1000 hPa.
    """
    theta = storms["virtual_potential_temperature"].transpose(..., "level").values.astype(float)
    assumed = thermo.hydrostatic_pressure(
        np.nan_to_num(theta, nan=300.0), storms["level"].values, np.full(theta.shape[:-1], 1e5)
    )
    if "pressure" not in storms:
        return assumed
    stored = storms["pressure"].transpose(..., "level").values
    # Two hydrostatic columns of the same air differ by a constant in the Exner function.
    excess = thermo.exner(stored) - thermo.exner(assumed)
    lowest = np.isfinite(excess).argmax(axis=-1, keepdims=True)
    shift = np.nan_to_num(np.take_along_axis(excess, lowest, axis=-1))
    filled = 1e5 * (thermo.exner(assumed) + shift) ** (1 / thermo.KAPPA)
    return np.where(np.isfinite(stored), stored, filled)


def mirror(profile: xr.Dataset) -> xr.Dataset:
    """The profile with north and south exchanged, as a southern-hemisphere storm is stored."""
    return profile.assign(v_wind=profile["v_wind"].copy(data=-profile["v_wind"].values))


def storm_profile(storm: xr.Dataset) -> xr.Dataset | None:
    """Turn one scan's stored sounding into a profile, for a skew-T or `sounding_indices`.

    Parameters
    ----------
    storm : xarray.Dataset
        One scan, with or without a `storm` dimension of length 1.

    Returns
    -------
    xarray.Dataset or None
        A profile over `level`, with `pressure` (Pa), `height` (m above ground), `temperature` and
        `dewpoint` (K), and `u_wind` and `v_wind` (m/s). It is None if the scan has no sounding. A
        store without pressures gets hydrostatic ones from 1000 hPa.

    Raises
    ------
    HookechoError
        If there is more than one scan, or the sounding has an impossible value.

    Examples
    --------
    >>> from hookecho import core, data
    >>> profile = core.storm_profile(data.simulate_storms(1, seed=0))
    >>> float(profile["height"][-1])
    12000.0
    """
    if not SOUNDING_FIELDS.keys() <= storm.variables.keys():
        return None
    if (count := storm.sizes.get("storm", 1)) != 1:
        raise HookechoError(
            f"a profile is of one scan, not {count}; choose one with .isel(storm=0)"
        )
    gridded = [name for name, each in storm.variables.items() if {*each.dims} - {"storm", "level"}]
    storm = clean_storms(as_batch(storm.drop_vars(gridded))).squeeze("storm")
    column = {name: storm[name].values.astype(float) for name in SOUNDING_FIELDS}
    pressure = column_pressure(storm)
    humidity = column["specific_humidity"]
    virtual = column["virtual_potential_temperature"] * thermo.exner(pressure)
    column |= {
        "pressure": pressure,
        "height": storm["level"].values,
        "temperature": virtual / thermo.virtual_factor(np.nan_to_num(humidity)),
        "dewpoint": thermo.dewpoint(thermo.vapour_pressure(humidity, pressure)),
    }
    known = np.isfinite(column["temperature"])
    return make_profile(column).isel(level=known) if known.sum() > 1 else None


def _observed(profile: xr.Dataset, name: str) -> np.ndarray:
    """Which levels have a quantity. It must be observed through the depth that a model needs."""
    known = np.isfinite(profile[name].values)
    heights = profile["height"].values[known]
    what = name.removeprefix("u_")
    if not len(heights):
        raise HookechoError(f"has no {what}, which the model needs; use a fuller sounding")
    if heights[0] > _MUST_START or heights[-1] < _MUST_REACH[name]:
        raise HookechoError(
            f"has {what} from {heights[0] / 1000:.1f} to {heights[-1] / 1000:.1f} km, and the "
            f"model needs it from the ground to {_MUST_REACH[name] / 1000:g} km; "
            "use a fuller sounding"
        )
    return known


def predictors(profile: xr.Dataset, levels: np.ndarray = LEVELS) -> dict[str, np.ndarray]:
    """A profile as the storm dataset's sounding variables, interpolated in height.

    Above the last observation, wind and relative humidity hold steady, and temperature falls as
    in the standard atmosphere until it reaches that of the standard tropopause.
    """
    known = {name: _observed(profile, name) for name in _MUST_REACH}
    height = profile["height"].values
    temperature = profile["temperature"].values

    def at_levels(values: np.ndarray, like: str = "temperature") -> np.ndarray:
        return np.interp(levels, height[known[like]], values[known[like]])

    above = np.maximum(levels - height[-1], 0)
    last = at_levels(temperature)
    air = np.maximum(last - thermo.STANDARD_LAPSE * above, np.minimum(last, _STANDARD_TROPOPAUSE))
    thinning = thermo.GRAVITY * above / (thermo.DRY_GAS * (air + last) / 2)
    pressure = np.exp(at_levels(np.log(profile["pressure"].values)) - thinning)
    vapour = thermo.saturation_pressure(profile["dewpoint"].values)
    relative = at_levels(vapour / thermo.saturation_pressure(temperature), "dewpoint").clip(0, 1)
    specific = thermo.specific_humidity(relative * thermo.saturation_pressure(air), pressure)
    virtual = air * thermo.virtual_factor(specific)
    return {
        "relative_humidity": relative,
        "specific_humidity": specific,
        "virtual_potential_temperature": virtual / thermo.exner(pressure),
        "u_wind": at_levels(profile["u_wind"].values, "u_wind"),
        "v_wind": at_levels(profile["v_wind"].values, "u_wind"),
        "pressure": pressure,
    }


def without_sounding(storms: xr.Dataset) -> xr.Dataset:
    """The same storms, for a forecast from radar alone."""
    bare = storms.drop_dims("level", errors="ignore").copy()
    bare.attrs = {key: value for key, value in storms.attrs.items() if key != "sounding_source"}
    return bare


def with_sounding(
    storms: xr.Dataset, profile: xr.Dataset, levels: np.ndarray | None = None
) -> xr.Dataset:
    """Put storms in another environment, in place of their own soundings.

    Above the profile's last level, wind and relative humidity hold steady and temperature follows
    the standard atmosphere. A storm that is stored mirrored gets the mirrored wind.

    Parameters
    ----------
    storms : xarray.Dataset
        One scan or many.
    profile : xarray.Dataset
        A profile from `hookecho.data.read_sounding` or `storm_profile`.
    levels : numpy.ndarray, optional
        The heights to interpolate to, in m above ground. By default they are the storms' own, or
        else every 250 m up to 12 km.

    Returns
    -------
    xarray.Dataset
        The storms, all with that sounding. The attribute `sounding_source` names it, and says if
        it was extended.

    Raises
    ------
    HookechoError
        If the profile lacks temperature or wind up to 6 km, or dewpoint up to 3 km.

    Examples
    --------
    >>> from hookecho import core, data
    >>> storms = data.simulate_storms(3, seed=0)
    >>> moved = core.with_sounding(storms, core.storm_profile(storms.isel(storm=0)))
    >>> bool((moved["u_wind"] == storms["u_wind"][0]).all())
    True
    """
    storms = as_batch(storms)
    if levels is None:
        levels = storms["level"].values if "level" in storms.coords else LEVELS
    source = str(profile.attrs.get("source", "a sounding"))
    with naming(source):
        columns = predictors(profile, levels)
    top = float(profile["height"][-1])
    if top < levels[-1]:
        source += f", extended above {top / 1000:.1f} km"
    shape = (storms.sizes["storm"], len(levels))
    variables = {
        name: (("storm", "level"), np.broadcast_to(values.astype(np.float32), shape))
        for name, values in columns.items()
    }
    if "mirrored" in storms and storms["mirrored"].any():
        axes, wind = variables["v_wind"]
        variables["v_wind"] = axes, np.where(storms["mirrored"].values[:, None], -wind, wind)
    moved = without_sounding(storms).assign_coords(level=levels).assign(variables)
    return complete(moved).assign_attrs(sounding_source=source)
