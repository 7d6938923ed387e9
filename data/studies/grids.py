"""Users' NetCDF fields over time, latitude and longitude, and the cells around a place."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.support.errors import HookechoError
from hookecho.core.weather import geo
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


def axis_of(name: Hashable, variable: xr.Variable) -> str | None:
    """The one of time, latitude and longitude that a variable is, by its name or standard name."""
    names = {str(name).lower(), str(variable.attrs.get("standard_name"))}
    return next((axis for axis, words in _AXES.items() if names & set(words)), None)


def _renamed(file: xr.Dataset, axes: Sequence[str]) -> xr.Dataset:
    """The file, with our names for those of these axes that are its dimensions."""
    found = {axis_of(name, file.variables[name]): name for name in file.indexes}
    return file.rename({name: axis for axis, name in found.items() if axis in axes})


def with_time(file: xr.Dataset) -> xr.Dataset:
    """The file, with its dimension of times called "time"."""
    return _renamed(file, ["time"])


def in_time(file: xr.Dataset, name: str, dims: Sequence[str] = ()) -> xr.DataArray:
    """A file's grid over time and any other `dims`, in order of time. One alone needs no name."""
    needed = ["time", *dims]
    gridded = [str(k) for k, v in file.items() if v.ndim >= 3 and set(needed) <= set(v.indexes)]
    if not gridded:
        over = "time, latitude and longitude" if dims else "time and a grid"
        advice = "; only the target may be on a projected grid" if dims else ""
        raise HookechoError(f"has no variable over {over}{advice}")
    if name not in gridded and (name or len(gridded) > 1):
        raise HookechoError(f"set `variable` to one of {', '.join(gridded)}")
    array = file[name or gridded[0]].reset_coords(drop=True)
    if isinstance(array.indexes["time"], xr.CFTimeIndex):
        array = array.convert_calendar("standard", use_cftime=False, align_on="date")
    times = array.indexes["time"]
    if not isinstance(times, pd.DatetimeIndex) or times.has_duplicates:
        raise HookechoError("its times repeat, or have no units such as 'days since 1950-01-01'")
    return _rising(array, "time")


def _rising(array: xr.DataArray, axis: str) -> xr.DataArray:
    return array if array.indexes[axis].is_monotonic_increasing else array.sortby(axis)


def _near(longitude: Any, middle: float) -> Any:
    """The same longitude, within 180 degrees of another."""
    return geo.wrapped(longitude - middle) + middle


def open_grid(path: Path, name: str, longitude: float) -> xr.DataArray:
    """A lazy (time, ..., latitude, longitude) array, south and west first.

    Its longitudes run on without a jump for 180 degrees on either side of `longitude`.
    """
    array = in_time(_renamed(open_dataset(path, "gridded NetCDF"), list(_AXES)), name, HORIZONTAL)
    turned = _near(array["longitude"].values.astype(float), longitude)
    array = array.assign_coords(longitude=turned).drop_duplicates("longitude")
    return _rising(_rising(array, "latitude"), "longitude").transpose("time", ..., *HORIZONTAL)


def spacing(grid: xr.DataArray, axis: str) -> float:
    """The usual degrees between a grid's points. A grid of one point spans a fifth of a degree."""
    return float(np.median(np.diff(grid[axis].values))) if grid.sizes[axis] > 1 else 0.2


def cells_along(grid: xr.DataArray, axis: str, degrees: Any) -> np.ndarray:
    """Latitudes as a grid's rows, or longitudes as its columns, with fractions and past its edges."""
    points = grid[axis].values.astype(float)
    if axis == "longitude":
        degrees = _near(degrees, float(np.median(points)))
    beyond = (degrees - np.clip(degrees, points[0], points[-1])) / spacing(grid, axis)
    cells = np.interp(degrees, points, np.arange(len(points))) + beyond
    return np.round(cells, 3)  # So that rounding in the coordinates can't decide a tie.


def cell_at(grid: xr.DataArray, place: Place) -> np.ndarray:
    """A place's row and column, with fractions. Either is NaN if the place is off the grid.

    The grid reaches half a cell beyond its outermost points.
    """
    found = []
    for axis, value in zip(HORIZONTAL, place, strict=True):
        cell = cells_along(grid, axis, value)
        in_a_gap = np.abs(geo.wrapped(grid[axis].values - value)).min() > 2 * spacing(grid, axis)
        found.append(cell if -0.5 <= cell < grid.sizes[axis] - 0.5 and not in_a_gap else np.nan)
    return np.array(found)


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
