"""Finding a model's fields, places and times in the datasets of a file, and what its humidity means."""

from collections.abc import Hashable

import metpy.calc as mpcalc
import numpy as np
import pyproj
import xarray as xr
from metpy.units import units

from hookecho.core.support.errors import HookechoError
from hookecho.core.weather import thermo
from hookecho.data.soundings.columns import Column
from hookecho.data.soundings.sonde import by_name
from hookecho.data.tables.units import UNITS, bare

# Names as ECMWF's tools, Unidata's and CF give them.
_ALOFT = {
    "temperature": "t Temperature_isobaric air_temperature temperature",
    "height": "gh z Geopotential_height_isobaric geopotential_height geopotential",
    "u_wind": "u u-component_of_wind_isobaric u_component_of_wind eastward_wind",
    "v_wind": "v v-component_of_wind_isobaric v_component_of_wind northward_wind",
    "specific_humidity": "q Specific_humidity_isobaric specific_humidity",
    "relative_humidity": "r Relative_humidity_isobaric relative_humidity",
}
_NEAR_GROUND = {
    "temperature": "t2m Temperature_height_above_ground",
    "dewpoint": "d2m Dewpoint_temperature_height_above_ground",
    "relative_humidity": "r2 Relative_humidity_height_above_ground",
    "u_wind": "u10 u-component_of_wind_height_above_ground",
    "v_wind": "v10 v-component_of_wind_height_above_ground",
}
_GEOPOTENTIAL_UNITS = ("m2s2", "m2/s2")
_TRIPLE_POINT = 273.16  # K

Fields = dict[str, xr.DataArray]


def _unit(array: xr.DataArray) -> str:
    return bare(str(array.attrs.get("units", "")))


def in_si(quantity: str, array: xr.DataArray, values: np.ndarray) -> np.ndarray:
    """Values of `array` in SI, which they are taken to be in if it states no units."""
    if quantity == "height" and _unit(array) in _GEOPOTENTIAL_UNITS:
        return values / thermo.GRAVITY
    if not array.attrs.get("units"):
        return values
    scale, offset = Column(quantity, str(array.name), array.attrs["units"]).scale_and_offset()
    return values * scale + offset


def level_axis(array: xr.DataArray) -> Hashable | None:
    """The dimension of pressure levels, if the array has one."""
    return next((axis for axis in array.dims if _unit(array[axis]) in UNITS["pressure"]), None)


def fields_aloft(parts: list[xr.Dataset]) -> Fields:
    """The fields on pressure levels. Of a field on two sets of levels, it is the larger set."""
    arrays = [array for part in parts for array in part.data_vars.values() if level_axis(array)]
    found = by_name(sorted(arrays, key=lambda array: -array.sizes[level_axis(array)]), _ALOFT)
    if "specific_humidity" in found:
        found.pop("relative_humidity", None)
    return found


def fields_near_ground(parts: list[xr.Dataset]) -> Fields:
    """The temperature and moisture at 2 m, and the wind at 10 m, as far as the file has them."""
    arrays = [array for part in parts for array in part.data_vars.values()]
    return by_name([array for array in arrays if not level_axis(array)], _NEAR_GROUND)


def stated_places(array: xr.DataArray) -> list[xr.DataArray]:
    """The array's latitude and longitude over the same dimensions, or nothing if it has none."""
    for names in (("latitude", "longitude"), ("lat", "lon")):
        if set(names) <= set(array.coords):
            return list(xr.broadcast(*(array[name].reset_coords(drop=True) for name in names)))
    return []


def places(array: xr.DataArray) -> list[xr.DataArray]:
    """Latitude and longitude over the grid's (row, column), even if it is cut to a line or a point."""
    if stated := stated_places(array):
        added = ["_row", "_column"][stated[0].ndim :]
        return [part.expand_dims(added).transpose(..., *added) for part in stated]
    mapping = array.encoding.get("grid_mapping")
    if mapping not in array.coords or not {"x", "y"} <= set(array.dims):
        raise HookechoError("has no latitude and longitude; save it with both")
    crs = pyproj.CRS.from_cf(array[mapping].attrs)
    y, x = xr.broadcast(array["y"], array["x"])
    inverse = pyproj.Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True)
    longitude, latitude = inverse.transform(
        in_si("height", array["x"], x.values), in_si("height", array["y"], y.values)
    )
    return [y.copy(data=latitude), y.copy(data=longitude)]


def valid_time(array: xr.DataArray) -> xr.DataArray:
    """The coordinate that says when each of a field's values is valid."""
    times = [str(name) for name, coordinate in array.coords.items() if coordinate.dtype.kind == "M"]
    valid = [name for name in times if not name.startswith("reftime")]
    if not valid:
        raise HookechoError("states no time; save it with a time coordinate")
    return array["valid_time" if "valid_time" in valid else valid[0]]


def _is_projected(array: xr.DataArray) -> bool:
    if "GRIB_gridType" in array.attrs:
        return not array.attrs["GRIB_gridType"].startswith(("regular", "reduced"))
    return "x" in array.dims or "x" in array.coords


def follows_grid(wind: xr.DataArray) -> bool:
    """Whether the wind's components are along a projected grid's axes, and not the compass."""
    along_axes = wind.attrs.get("standard_name") != "eastward_wind"
    return _is_projected(wind) and bool(wind.attrs.get("GRIB_uvRelativeToGrid", along_axes))


def model_family(parts: list[xr.Dataset], aloft: Fields) -> str:
    """The family whose relative humidity is over ice in the cold: "ECMWF", "GFS", or neither.

    Files seldom name their model. Both families are on grids of latitude and longitude. ECMWF's
    files name their centre, or give geopotential in place of height. NCEP's are taken for the GFS.
    """
    temperature = aloft["temperature"]
    if _is_projected(temperature):
        return ""
    centres = [attrs.get("GRIB_centre") for attrs in (temperature.attrs, parts[0].attrs)]
    stated = parts[0].attrs.get("Originating_or_generating_Center")
    centre = str(centres[0] or centres[1] or stated or "").lower()
    if "ecmf" in centre or "european" in centre:
        return "ECMWF"
    if not centre and _unit(aloft["height"]) in _GEOPOTENTIAL_UNITS:
        return "ECMWF"
    is_ncep = "kwbc" in centre or "ncep" in centre
    is_ncep |= not centre and temperature.name == "Temperature_isobaric"
    return "GFS" if is_ncep else ""


def over_water(humidity: np.ndarray, temperature: np.ndarray, family: str) -> np.ndarray:
    """A model's relative humidity, as it would be over water.

    Saturation passes from water at 0 °C to ice at -23 °C along a parabola in ECMWF's models, and
    to ice at -20 °C along a line in the GFS.
    """
    if not family:
        return humidity
    span, power = (23.0, 2) if family == "ECMWF" else (20.0, 1)
    liquid = np.clip(1 + (temperature - _TRIPLE_POINT) / span, 0, 1) ** power
    ice = mpcalc.saturation_vapor_pressure(temperature * units.K, phase="solid").m_as("Pa")
    return humidity * (liquid + (1 - liquid) * ice / thermo.saturation_pressure(temperature))
