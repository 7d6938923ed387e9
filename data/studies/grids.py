"""Users' NetCDF fields over time, latitude and longitude, and the cells around a place."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.support.errors import HookechoError
from hookecho.data.store.datasets import open_dataset
from hookecho.data.tables.cells import is_code

HORIZONTAL = ("latitude", "longitude")
_AXES = {
    "time": ("time", "valid_time", "date", "t"),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon"),
}


class Place(NamedTuple):
    """Degrees north and east."""

    latitude: float
    longitude: float


def _in_order(array: xr.DataArray) -> xr.DataArray:
    for axis in _AXES:
        if not array.indexes[axis].is_monotonic_increasing:
            array = array.sortby(axis)
    return array


def open_grid(path: Path, name: str, longitude: float) -> xr.DataArray:
    """A lazy (time, ..., latitude, longitude) array, south and west first.

    Its longitudes run on without a jump for 180 degrees on either side of `longitude`.
    """
    file = open_dataset(path, "gridded NetCDF")
    spelt = {str(key).lower(): key for key in file.indexes}
    found = {spelt[word]: axis for axis, words in _AXES.items() for word in words if word in spelt}
    file = file.rename(found)
    gridded = [str(key) for key, values in file.items() if set(_AXES) <= set(values.dims)]
    if not gridded or len(found) < len(_AXES):
        raise HookechoError("has no variable over time, latitude and longitude")
    if name not in gridded and (name or len(gridded) > 1):
        raise HookechoError(f"set `variable` to one of {', '.join(gridded)}")
    array = file[name or gridded[0]].reset_coords(drop=True)
    if isinstance(array.indexes["time"], xr.CFTimeIndex):
        array = array.convert_calendar("standard", use_cftime=False, align_on="date")
    times = array.indexes["time"]
    if not isinstance(times, pd.DatetimeIndex) or times.has_duplicates:
        raise HookechoError("its times repeat, or have no units such as 'days since 1950-01-01'")
    turned = (array["longitude"].values.astype(float) - longitude + 180) % 360 - 180 + longitude
    array = array.assign_coords(longitude=turned).drop_duplicates("longitude")
    return _in_order(array).transpose("time", ..., *HORIZONTAL)


def cell_at(grid: xr.DataArray, place: Place) -> np.ndarray:
    """A place's row and column, with fractions. Either is NaN if the place is off the grid.

    The grid reaches half a cell beyond its outermost points, and a grid of one point holds only
    places within a tenth of a degree.
    """
    middle = float(grid["longitude"].median())
    longitude = (place.longitude - middle + 180) % 360 - 180 + middle
    found = []
    for axis, value in zip(HORIZONTAL, (place.latitude, longitude), strict=True):
        points = grid[axis].values.astype(float)
        step = np.median(np.diff(points)) if len(points) > 1 else 0.2
        padded = np.r_[points[0] - step, points, points[-1] + step]
        cell = np.interp(value, padded, np.arange(-1, len(points) + 1))
        on_grid = -0.5 <= cell < len(points) - 0.5 and np.abs(points - value).min() <= 2 * step
        found.append(cell if on_grid else np.nan)
    return np.round(found, 3)  # So that rounding in the coordinates can't decide a tie.


def place_at(grid: xr.DataArray, cell: np.ndarray) -> Place:
    """The place at a row and column, which may have fractions."""
    points = [grid[axis].values for axis in HORIZONTAL]
    return Place(*(np.interp(at, range(len(p)), p) for at, p in zip(cell, points, strict=True)))


def first_cell(centre: np.ndarray, size: int) -> np.ndarray:
    """The row and column at which the square of `size` cells nearest to a centre starts."""
    return np.floor(centre - size / 2 + 1)


def without_fill(values: np.ndarray, highest: float) -> np.ndarray:
    """The values with NaN for fill values that the file didn't declare, such as -9999 or 1e20.

    A positive code is taken for a fill value only if it is above `highest`.
    """
    suspect = (values <= -999) | (values > highest)
    cleaned = np.array(values, np.result_type(values, np.float32))
    cleaned[suspect] = np.where(
        is_code(pd.Series(values[suspect], dtype=float)), np.nan, values[suspect]
    )
    return cleaned
