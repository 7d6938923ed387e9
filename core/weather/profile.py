"""Between a sounding as it is read, and the predictors that a storm dataset holds.

A profile is a Dataset over `level`, surface first: pressure (Pa), height (m above ground),
temperature and dewpoint (K), u_wind and v_wind (m/s). Dewpoint and wind may be NaN.
"""

from typing import Any

import numpy as np
import xarray as xr

from hookecho.core.dataset.fields import SOUNDING_FIELDS, SOUNDING_VARIABLES
from hookecho.core.dataset.schema import LEVELS, as_batch, complete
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
_STANDARD_LAPSE, _STANDARD_TROPOPAUSE = 0.0065, 216.65


def make_profile(columns: dict[str, np.ndarray], **attrs: Any) -> xr.Dataset:
    """A profile from its six columns."""
    return xr.Dataset(
        {name: ("level", columns[name], {"units": unit}) for name, unit in PROFILE_UNITS.items()},
        attrs=attrs,
    )


def column_pressure(storms: xr.Dataset) -> np.ndarray:
    """The storms' pressure, level last; where absent, the hydrostatic one up from 1000 hPa."""
    theta = storms["virtual_potential_temperature"].transpose(..., "level").values.astype(float)
    assumed = thermo.hydrostatic_pressure(
        theta, storms["level"].values, np.full(theta.shape[:-1], 1e5)
    )
    if "pressure" not in storms:
        return assumed
    stored = storms["pressure"].transpose(..., "level").values
    return np.where(np.isfinite(stored).all(axis=-1, keepdims=True), stored, assumed)


def mirror(profile: xr.Dataset) -> xr.Dataset:
    """North for south, as a southern-hemisphere storm is stored."""
    return profile.assign(v_wind=profile["v_wind"].copy(data=-profile["v_wind"].values))


def storm_profile(storm: xr.Dataset) -> xr.Dataset | None:
    """The profile of one scan, or None if it has no sounding."""
    if not SOUNDING_FIELDS.keys() <= storm.variables.keys():
        return None
    if "storm" in storm.dims:
        storm = storm.squeeze("storm")
    column = {name: storm[name].values.astype(float) for name in SOUNDING_FIELDS}
    pressure, humidity = column_pressure(storm), column["specific_humidity"]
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
    known = np.isfinite(profile[name].values)
    heights, what = profile["height"].values[known], name.removeprefix("u_")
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
    height, temperature = profile["height"].values, profile["temperature"].values

    def at_levels(values: np.ndarray, like: str = "temperature") -> np.ndarray:
        return np.interp(levels, height[known[like]], values[known[like]])

    above = np.maximum(levels - height[-1], 0)
    last = at_levels(temperature)
    air = np.maximum(last - _STANDARD_LAPSE * above, np.minimum(last, _STANDARD_TROPOPAUSE))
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
    bare = storms.drop_vars([*SOUNDING_VARIABLES, "level"], errors="ignore")
    bare.attrs = {key: value for key, value in storms.attrs.items() if key != "sounding_source"}
    return bare


def with_sounding(
    storms: xr.Dataset, profile: xr.Dataset, levels: np.ndarray | None = None
) -> xr.Dataset:
    """The same storms, all in the environment `profile`."""
    storms = as_batch(storms)
    if levels is None:
        levels = storms["level"].values if "level" in storms.coords else LEVELS
    source = str(profile.attrs.get("source", "a sounding"))
    with naming(source):
        columns = predictors(profile, levels)
    if (top := float(profile["height"][-1])) < levels[-1]:
        source += f", extended above {top / 1000:.1f} km"
    shape = (storms.sizes["storm"], len(levels))
    variables = {
        name: (("storm", "level"), np.broadcast_to(values.astype(np.float32), shape))
        for name, values in columns.items()
    }
    if "mirrored" in storms and storms["mirrored"].any():
        variables["v_wind"] = (
            ("storm", "level"),
            variables["v_wind"][1] * (1 - 2 * storms["mirrored"].values[:, None]),
        )
    moved = without_sounding(storms).assign_coords(level=levels).assign(variables)
    return complete(moved).assign_attrs(sounding_source=source)
