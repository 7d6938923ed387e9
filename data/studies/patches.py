"""Rain on a grid of any projection and spacing, averaged over patches of the inputs' cells."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyproj
import xarray as xr

from hookecho.core.dataset.units import metres_per_unit
from hookecho.core.support.blocks import spans
from hookecho.core.support.errors import HookechoError
from hookecho.data.store.datasets import open_dataset
from hookecho.data.studies import grids
from hookecho.data.tables import units

_VALUES_AT_A_TIME = 2**22
_LONE_CELL = 0.2
"""The degrees that a grid is taken to span along an axis on which it has one point."""
_EASTWARD = [
    "x",
    "easting",
    "rlon",
    "xc",
    "lon",
    "longitude",
    "gridlongitude",
    "projectionxcoordinate",
]
_NORTHWARD = [
    "y",
    "northing",
    "rlat",
    "yc",
    "lat",
    "latitude",
    "gridlatitude",
    "projectionycoordinate",
]


def _axis_called(array: xr.DataArray, words: list[str]) -> xr.DataArray | None:
    """Return the coordinate that has one of these names, standard names or CF axes."""
    for name, axis in array.coords.items():
        names = (name, axis.attrs.get("standard_name"), axis.attrs.get("axis"))
        if {units.bare(str(each)) for each in names} & set(words):
            return axis
    return None


def _unprojected(array: xr.DataArray, mapping: Mapping[str, object]) -> list[xr.DataArray]:
    """Return the latitude and longitude of each cell, by a CF grid mapping."""
    try:
        crs = pyproj.CRS.from_cf(dict(mapping))
    except (pyproj.exceptions.CRSError, KeyError) as error:
        raise HookechoError(
            "its `grid_mapping` describes no known projection; give that variable a `crs_wkt`"
        ) from error
    axes = []
    for words in (_EASTWARD, _NORTHWARD):
        axis = _axis_called(array, words)
        if axis is None:
            raise HookechoError(f"has a `grid_mapping`, but no coordinate `{words[0]}`; add it")
        metres = metres_per_unit(str(axis.attrs.get("units", "")))
        scale = 1.0
        if crs.is_projected and metres:
            scale = metres / crs.axis_info[0].unit_conversion_factor
        axes.append(scale * axis.astype(float))
    x, y = xr.broadcast(*axes)
    to_degrees = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
    longitude, latitude = to_degrees.transform(x.values, y.values)
    return [x.copy(data=np.where(np.isfinite(v), v, np.nan)) for v in (latitude, longitude)]


def _places(file: xr.Dataset, array: xr.DataArray) -> list[xr.DataArray]:
    """Return the cells' latitudes and longitudes, as the file gives them or by its grid mapping."""
    horizontal = set(array.dims) - {"time"}
    stated = [
        next((v for k, v in file.variables.items() if grids.axis_of(k, v) == axis), None)
        for axis in grids.HORIZONTAL
    ]
    if all(each is not None and each.ndim and set(each.dims) <= horizontal for each in stated):
        latitude, longitude = (xr.DataArray(each).astype(float) for each in stated)
        # Some programs call a projection's or a rotated grid's axes "lat" and "lon" too.
        is_rotated = latitude.attrs.get("standard_name") == "grid_latitude"
        if not is_rotated and (abs(latitude) <= 90).any():
            return [latitude.where(abs(latitude) <= 90), longitude]
    mapping = str(array.attrs.get("grid_mapping") or array.encoding.get("grid_mapping", ""))
    mapping = mapping.partition(":")[0].strip()
    if mapping not in file.variables:
        raise HookechoError(
            f"{array.name} has neither latitude and longitude nor a `grid_mapping`; add one of them"
        )
    return _unprojected(array, file[mapping].attrs)


class RainGrid:
    """A file's rain, with each of its cells placed among the rows and columns of the inputs' grid.

    Attributes
    ----------
    units : str
        The units that the file states.
    cell_size : float
        The size of its cells, in cells of the inputs.
    """

    def __init__(self, path: Path, variable: str, grid: xr.DataArray) -> None:
        file = grids.with_time(open_dataset(path, "gridded NetCDF"))
        array = grids.in_time(file, variable)
        latitude, longitude = _places(file, array)
        dims = [dim for dim in array.dims if dim in (*latitude.dims, *longitude.dims)]
        others = [dim for dim in array.dims if dim not in ("time", *dims)]
        if len(dims) != 2 or any(array.sizes[dim] > 1 for dim in others):
            raise HookechoError(f"the target has dimensions {array.dims}; keep one level of a grid")
        self._array = array.squeeze(others, drop=True).transpose("time", *dims)
        self.units = str(array.attrs.get("units", ""))
        self._centres = []
        self._sizes = []
        for axis, degrees in zip(grids.HORIZONTAL, (latitude, longitude), strict=True):
            # An axis that a coordinate doesn't vary along is kept at length 1, to save memory.
            values = degrees.variable.set_dims(dims).values
            self._centres.append(grids.cells_along(grid, axis, values))
            self._sizes.append(_cell_size(grid, axis, values))
        self.cell_size = max(float(np.nanmedian(size)) for size in self._sizes)

    def _weights(self, first: np.ndarray, patch: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the rows and columns of the cells in a patch, and how much of it each covers."""
        overlaps = []
        for centres, size, start in zip(self._centres, self._sizes, first - 0.5, strict=True):
            low = np.maximum(centres - size / 2, start)
            high = np.minimum(centres + size / 2, start + patch)
            overlaps.append(np.where(high - low > 0.01 * np.minimum(size, 1), high - low, 0))
        rows, columns = np.nonzero((overlaps[0] > 0) & (overlaps[1] > 0))
        up, across = (each[rows, columns] for each in np.broadcast_arrays(*overlaps))
        return rows, columns, up * across

    def mean(self, first: np.ndarray, patch: int) -> pd.Series:
        """Return the mean over the square of the inputs' cells that starts at a row and column.

        Each cell counts by the area that it has in the square. Gaps, such as the sea, are left out.
        """
        rows, columns, weights = self._weights(first, patch)
        times = self._array.indexes["time"]
        means = np.full(len(times), np.nan)
        if not len(rows):
            return pd.Series(means, times)
        box = self._array[:, rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
        for span in spans(len(times), max(_VALUES_AT_A_TIME // box[0].size, 1)):
            values = box[span].values[:, rows - rows.min(), columns - columns.min()]
            # Packing leaves a trace below zero, but anything lower is a code for a gap.
            known = grids.without_fill(values, highest=998) > -1
            covered = known @ weights
            np.divide(np.where(known, values, 0) @ weights, covered, means[span], where=covered > 0)
        return pd.Series(means, times)


def _cell_size(grid: xr.DataArray, axis: str, degrees: np.ndarray) -> np.ndarray:
    """Return how far each of the target's cells reaches along an axis, in the inputs' cells."""
    squares = np.zeros(degrees.shape)
    for along in np.flatnonzero(np.array(degrees.shape) > 1):
        steps = np.abs((np.diff(degrees, axis=along) + 180) % 360 - 180)
        ends = [np.take(steps, [end], along) for end in (0, -1)]
        before = np.concatenate([ends[0], steps], along)
        after = np.concatenate([steps, ends[1]], along)
        # The lesser step is taken, since a grid that was cut across the meridian has a jump.
        squares += np.square(np.fmin(before, after))
    size = np.sqrt(squares) if degrees.size > 1 else np.full(degrees.shape, _LONE_CELL)
    cells = size / grids.spacing(grid, axis)
    return np.where(np.isclose(cells, 1, atol=1e-3), 1, cells)
