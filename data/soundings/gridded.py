"""Soundings from pressure-level model output: RAP, GFS or ERA5, in NetCDF or GRIB."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyproj
import xarray as xr
from scipy.spatial import KDTree

from hookecho.core.support.errors import HookechoError, decoding, naming
from hookecho.core.weather import geo, thermo
from hookecho.data.soundings.report import Report, clean
from hookecho.data.store.datasets import open_dataset
from hookecho.data.unpack import HDF5, NETCDF3, signature

_GRIB, _GRIB_END = b"GRIB", b"7777"
_PADDING = 65_536  # the most bytes that may follow a GRIB file's last message
# Names as ECMWF's tools, Unidata's and CF give them.
_ALOFT = {
    "temperature": "t Temperature_isobaric air_temperature",
    "height": "gh z Geopotential_height_isobaric geopotential_height geopotential",
    "u_wind": "u u-component_of_wind_isobaric u_component_of_wind eastward_wind",
    "v_wind": "v v-component_of_wind_isobaric v_component_of_wind northward_wind",
    "specific_humidity": "q Specific_humidity_isobaric specific_humidity",
    "relative_humidity": "r Relative_humidity_isobaric relative_humidity",
}
_NEAR_GROUND = {
    "temperature": "t2m Temperature_height_above_ground",
    "u_wind": "u10 u-component_of_wind_height_above_ground",
    "v_wind": "v10 v-component_of_wind_height_above_ground",
}
_PASCALS = {
    "pa": 1.0,
    "hpa": 100.0,
    "mb": 100.0,
    "mbar": 100.0,
    "millibar": 100.0,
    "millibars": 100.0,
}
_SCALES = {"%": 0.01, "percent": 0.01, "g/kg": 1e-3, "gkg-1": 1e-3, "m2s-2": 1 / thermo.GRAVITY}
_SCALES |= {"m2/s2": 1 / thermo.GRAVITY, "knots": thermo.KNOT, "kt": thermo.KNOT}
_TOP = 7000.0  # Pa
_DAMAGED = "is damaged, or isn't model output; download it again"


def is_model_output(path: Path) -> bool:
    """Whether a sounding file is a grid rather than text."""
    with naming(path):
        return signature(path).startswith((HDF5, NETCDF3, _GRIB))


def _units(array: xr.DataArray) -> str:
    return "".join(char for char in str(array.attrs.get("units", "")).lower() if char not in " *^.")


def _level_axis(array: xr.DataArray) -> str | None:
    return next((str(axis) for axis in array.dims if _units(array[axis]) in _PASCALS), None)


def _pick(parts: list[xr.Dataset], names: dict[str, str], aloft: bool) -> dict[str, xr.DataArray]:
    known: dict[Any, xr.DataArray] = {}
    for part in parts:
        for name, array in part.data_vars.items():
            if (_level_axis(array) is not None) == aloft:
                known.setdefault(array.attrs.get("standard_name"), array)
                known[name] = array
    found = {
        ours: [known[n] for n in theirs.split() if n in known] for ours, theirs in names.items()
    }
    return {ours: arrays[0] for ours, arrays in found.items() if arrays}


def _places(array: xr.DataArray) -> list[xr.DataArray]:
    """Latitude and longitude over the grid's (row, column)."""
    for names in (("latitude", "longitude"), ("lat", "lon")):
        if set(names) <= set(array.coords):
            return list(xr.broadcast(*(array[name].reset_coords(drop=True) for name in names)))
    mapping = array.encoding.get("grid_mapping")
    if mapping not in array.coords or not {"x", "y"} <= set(array.dims):
        raise HookechoError("has no latitude and longitude; save it with both")
    crs = pyproj.CRS.from_cf(array[mapping].attrs)
    y, x = xr.broadcast(*(array[n] * (1000 if _units(array[n]) == "km" else 1) for n in "yx"))
    inverse = pyproj.Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True)
    return [y.copy(data=values) for values in inverse.transform(x.values, y.values)[::-1]]


def _clock(array: xr.DataArray) -> xr.DataArray:
    """The coordinate that says when each of a field's values is valid."""
    times = [str(name) for name, at in array.coords.items() if at.dtype.kind == "M"]
    valid = sorted(
        (n for n in times if not n.startswith("reftime")), key=lambda n: n != "valid_time"
    )
    if not valid:
        raise HookechoError("states no time; save it with a time coordinate")
    return array[valid[0]]


def _nearest(clock: xr.DataArray, time: pd.Timestamp) -> dict[Any, Any]:
    closest = np.abs(clock.values - time.to_datetime64()).argmin()
    return dict(zip(clock.dims, np.unravel_index(closest, clock.shape), strict=True))


def _from_ground(aloft: pd.DataFrame, ground: float, surface: dict[str, float]) -> pd.DataFrame:
    """The levels above the ground, over a surface level that is the model's own if it has one."""
    aloft = aloft.dropna(subset=["height", "temperature"]).sort_values("height")
    if len(aloft) < 3:
        raise HookechoError("has fewer than 3 pressure levels; save it with all up to 100 hPa")
    base = {
        name: np.interp(ground, aloft["height"][known], aloft[name][known])
        for name, known in aloft.notna().items()
        if known.any()
    }
    # Below the lowest level, the standard lapse rate.
    drop = max(aloft["height"].iloc[0] - ground, 0)
    base["temperature"] += 0.0065 * drop
    base["pressure"] *= np.exp(thermo.GRAVITY * drop / (thermo.DRY_GAS * base["temperature"]))
    base |= {name: value for name, value in surface.items() if np.isfinite(value)}
    above = aloft[(aloft["height"] > ground + 20) & (aloft["pressure"] >= _TOP)]
    return pd.concat([pd.DataFrame([base | {"height": ground}]), above], ignore_index=True)


class ModelOutput:
    """One open file. `times` are the times at which it is valid."""

    def __init__(self, parts: list[xr.Dataset], name: str) -> None:
        self._name = name
        self._aloft, self._surface = _pick(parts, _ALOFT, True), _pick(parts, _NEAR_GROUND, False)
        # Models differ on whether relative humidity is over water or ice.
        if "specific_humidity" in self._aloft:
            self._aloft.pop("relative_humidity", None)
        held = {"humidity" if "humidity" in field else field for field in self._aloft}
        for field in ("temperature", "height", "u_wind", "v_wind", "humidity"):
            if field not in held:
                raise HookechoError(f"has no {field} on pressure levels; save it with that too")
        self.times = pd.DatetimeIndex(np.ravel(_clock(self._aloft["temperature"]).values))

    @cached_property
    def _grid(self) -> tuple[list[xr.DataArray], KDTree]:
        places = _places(self._aloft["u_wind"])
        return places, KDTree(geo.in_space(*(part.values.ravel() for part in places)))

    def _locate(self, latitude: np.ndarray, longitude: np.ndarray) -> tuple[np.ndarray, ...]:
        """Whether each place is on the grid, its (row, column), and the winds' x axis there."""
        (north, east), tree = self._grid
        away, nearest = tree.query(geo.in_space(latitude, longitude))
        row, column = np.unravel_index(nearest, north.shape)
        beside = row, (column + np.array([[-1], [1]])).clip(0, north.shape[1] - 1)
        here = north.values[row, column], east.values[row, column]
        x, y = geo.offset(*here, north.values[beside], east.values[beside])
        wind = self._aloft["u_wind"]
        projected = "x" in wind.dims and wind.attrs.get("standard_name") != "eastward_wind"
        follows_grid = wind.attrs.get("GRIB_uvRelativeToGrid", projected)
        axis = np.exp(1j * follows_grid * np.arctan2(y[1] - y[0], x[1] - x[0]))
        return away <= np.hypot(x, y).max(axis=0, initial=50_000), np.array([row, column]), axis

    def _read(self, array: xr.DataArray, time: pd.Timestamp, cells: np.ndarray) -> np.ndarray:
        """SI values over (place, level), from one read of the box that holds the places."""
        plane, corner = self._grid[0][0].dims, cells.min(axis=1)
        box = dict(zip(plane, map(slice, corner, cells.max(axis=1) + 1), strict=True))
        first = {name: 0 for name in array.dims if name != _level_axis(array)}
        block = array.variable.isel(first | box | _nearest(_clock(array), time))
        with decoding(_DAMAGED):
            block.load()
        values = block.transpose(*plane, ...).values[*(cells - corner[:, None])].astype(float)
        celsius = _units(array) in ("c", "degc", "celsius")
        return values * _SCALES.get(_units(array), 1) + celsius * thermo.FREEZING

    def profiles(
        self, time: pd.Timestamp, latitude: np.ndarray, longitude: np.ndarray, ground: np.ndarray
    ) -> Iterator[tuple[int, xr.Dataset]]:
        """The nearest column at the nearest time, for each of the places that is on the grid.

        A profile starts at its `ground`, which is in metres above sea level.
        """
        covered, cells, axis = self._locate(latitude, longitude)
        if not covered.any():
            return
        cells, places, aloft = cells[:, covered], np.flatnonzero(covered), {}
        for field, array in self._aloft.items():
            levels = array[_level_axis(array)]
            pascals = levels.values.astype(float) * _PASCALS[_units(levels)]
            aloft[field] = pd.DataFrame(self._read(array, time, cells), places, pascals)
        near = {field: self._read(array, time, cells) for field, array in self._surface.items()}
        surface = pd.DataFrame(near, places)
        for place in places:
            column = pd.DataFrame({field: values.loc[place] for field, values in aloft.items()})
            column = column.rename_axis("pressure").reset_index()
            table = _from_ground(column, ground[place], surface.loc[place].to_dict())
            wind = (table["u_wind"] + 1j * table["v_wind"]).to_numpy() * axis[place]
            moisture = table.filter(like="humidity").clip(0, 1)
            table = table.assign(u_wind=wind.real, v_wind=wind.imag, **moisture)
            yield int(place), clean(Report(table), self._name)


def _grib_parts(path: Path) -> list[xr.Dataset]:
    try:
        import cfgrib
    except (ImportError, RuntimeError) as error:
        raise HookechoError("is GRIB, which needs an extra: pip install '.[grib]'") from error
    # ecCodes would search gigabytes of an unfinished download's zeros.
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _PADDING, 0))
        if _GRIB_END not in file.read():
            raise HookechoError("is cut short; download it again")
    wanted = ["t", "gh", "z", "u", "v", "q", "r", "2t", "10u", "10v"]
    options = {"indexpath": "", "errors": "raise", "filter_by_keys": {"shortName": wanted}}
    return cfgrib.open_datasets(str(path), backend_kwargs=options)


def _parts(path: Path) -> list[xr.Dataset]:
    # The libraries warn of variables that aren't needed here, and of their own future.
    with warnings.catch_warnings(action="ignore"):
        if not signature(path).startswith(_GRIB):
            return [open_dataset(path, "model output", decode_coords="all")]
        with decoding(_DAMAGED):
            return _grib_parts(path)


@contextmanager
def open_model_output(path: Path) -> Iterator[ModelOutput]:
    """A file of model output, of which only the columns asked for are read."""
    with naming(path), ExitStack() as files:
        yield ModelOutput([files.enter_context(part) for part in _parts(path)], path.name)
