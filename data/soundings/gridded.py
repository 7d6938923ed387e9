"""Soundings from pressure-level model output, such as RAP, GFS or ERA5, in NetCDF, Zarr or GRIB."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.spatial import KDTree

from hookecho.core.support.errors import HookechoError, decoding, naming
from hookecho.core.weather import geo, thermo
from hookecho.data.radar.terrain import ground_height
from hookecho.data.soundings import model_fields as fields
from hookecho.data.soundings.clean import clean
from hookecho.data.soundings.grib import is_grib, open_grib
from hookecho.data.soundings.report import Report
from hookecho.data.store.datasets import open_dataset

ONLY_FOR_IMPORT = (
    "is a grid of model output, not one sounding; give it to `hookecho import --sounding`, "
    "which takes each storm's column, or save one column of it as NetCDF"
)
_TOP = 7000.0  # Pa
_REACH = 50_000.0  # m. A column serves places this far away, or one grid spacing if that is more.


def _nearest(clock: xr.DataArray, time: pd.Timestamp) -> dict[Any, Any]:
    closest = np.abs(clock.values - time.to_datetime64()).argmin()
    return dict(zip(clock.dims, np.unravel_index(closest, clock.shape), strict=True))


def _from_ground(aloft: pd.DataFrame, ground: float, surface: pd.Series) -> pd.DataFrame:
    """The levels above the ground, over a surface level that is the model's own if it has one."""
    aloft = aloft.dropna(subset=["height", "temperature"]).sort_values("height")
    if len(aloft) < 3:
        raise HookechoError(
            "has values on fewer than 3 pressure levels there; save it with all up to 100 hPa"
        )
    base = {
        name: np.interp(ground, aloft["height"][known], aloft[name][known])
        for name, known in aloft.notna().items()
        if known.any()
    }
    base["pressure"] = np.exp(np.interp(ground, aloft["height"], np.log(aloft["pressure"])))
    # Below the lowest level, the air warms at the standard lapse rate.
    drop = max(aloft["height"].iloc[0] - ground, 0)
    base["temperature"] += thermo.STANDARD_LAPSE * drop
    base["pressure"] *= np.exp(thermo.GRAVITY * drop / (thermo.DRY_GAS * base["temperature"]))
    base |= surface.dropna().to_dict() | {"height": ground}
    above = aloft[(aloft["height"] > ground + 20) & (aloft["pressure"] >= _TOP)]
    return pd.concat([pd.DataFrame([base]), above], ignore_index=True).rename_axis("level")


class ModelOutput:
    """One open file. `times` are the times at which it is valid."""

    def __init__(self, parts: list[xr.Dataset], name: str) -> None:
        self._name = name
        self._aloft = fields.fields_aloft(parts)
        self._surface = fields.fields_near_ground(parts)
        held = {"humidity" if "humidity" in field else field for field in self._aloft}
        for field in ("temperature", "height", "u_wind", "v_wind", "humidity"):
            if field not in held:
                raise HookechoError(f"has no {field} on pressure levels; save it with that too")
        self._family = fields.model_family(parts, self._aloft)
        self._latitude, self._longitude = fields.places(self._aloft["u_wind"])
        self._follows_grid = fields.follows_grid(self._aloft["u_wind"])
        if self._follows_grid and self._latitude.shape[1] == 1:
            raise HookechoError(
                "has winds along a projected grid, and too little of the grid to turn them to "
                "the compass; save at least 2 by 2 points"
            )
        self.times = pd.DatetimeIndex(np.ravel(fields.valid_time(self._aloft["temperature"])))

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(geo.in_space(self._latitude.values.ravel(), self._longitude.values.ravel()))

    def _locate(self, latitude: np.ndarray, longitude: np.ndarray) -> tuple[np.ndarray, ...]:
        """Whether each place is on the grid, its (row, column), and the winds' x axis there."""
        north = self._latitude.values
        east = self._longitude.values
        away, nearest = self._tree.query(geo.in_space(latitude, longitude))
        row, column = np.unravel_index(nearest, north.shape)
        beside = row, (column + np.array([[-1], [1]])).clip(0, north.shape[1] - 1)
        x, y = geo.offset(north[row, column], east[row, column], north[beside], east[beside])
        turn = np.arctan2(y[1] - y[0], x[1] - x[0]) if self._follows_grid else np.zeros(len(row))
        covered = away <= np.hypot(x, y).max(axis=0, initial=_REACH)
        return covered, np.array([row, column]), np.exp(1j * turn)

    def _read(
        self, quantity: str, array: xr.DataArray, time: pd.Timestamp, cells: np.ndarray
    ) -> np.ndarray:
        """SI values over (place, level), from one read of the box that holds the places."""
        plane = self._latitude.dims
        corner = cells.min(axis=1)
        box = dict(zip(plane, map(slice, corner, cells.max(axis=1) + 1), strict=True))
        first = {axis: 0 for axis in array.dims if axis not in (fields.level_axis(array), "expver")}
        wanted = first | box | _nearest(fields.valid_time(array), time)
        block = array.variable.isel(wanted, missing_dims="ignore")
        with decoding("is damaged; download it again"):
            block.load()
        # ERA5 has each time in one of two versions, final and preliminary, and NaN in the other.
        block = block.set_dims(list(dict.fromkeys(["expver", *plane, *block.dims])))
        values = np.fmax.reduce(block.values)[*(cells - corner[:, None])]
        return fields.in_si(quantity, array, values.astype(float))

    def _finished(self, table: pd.DataFrame, axis: complex) -> pd.DataFrame:
        """A column with its winds turned to the compass, and its humidity over water."""
        wind = (table["u_wind"] + 1j * table["v_wind"]).to_numpy() * axis
        # Packing leaves humidities slightly negative.
        moisture = table.filter(like="humidity").clip(lower=0)
        if "relative_humidity" in moisture:
            given = moisture["relative_humidity"].to_numpy()
            relative = fields.over_water(given, table["temperature"].to_numpy(), self._family)
            # Models supersaturate a little. More than that is a mistake, which `clean` reports.
            moisture["relative_humidity"] = np.where(relative < 2, relative.clip(max=1), relative)
        return table.assign(u_wind=wind.real, v_wind=wind.imag, **moisture)

    def _columns(
        self, time: pd.Timestamp, latitude: np.ndarray, longitude: np.ndarray, ground: np.ndarray
    ) -> Iterator[tuple[int, pd.DataFrame]]:
        covered, cells, axis = self._locate(latitude, longitude)
        if not covered.any():
            return
        cells = cells[:, covered]
        places = np.flatnonzero(covered)
        aloft = {}
        for name, array in self._aloft.items():
            levels = array[fields.level_axis(array)]
            pascals = fields.in_si("pressure", levels, levels.values.astype(float))
            aloft[name] = pd.DataFrame(self._read(name, array, time, cells), places, pascals)
        near = {name: self._read(name, array, time, cells) for name, array in self._surface.items()}
        surface = pd.DataFrame(near, places)
        for place in places:
            column = pd.DataFrame({name: values.loc[place] for name, values in aloft.items()})
            column = column.rename_axis("pressure").reset_index()
            table = _from_ground(column, ground[place], surface.loc[place])
            yield int(place), self._finished(table, axis[place])

    def profiles(
        self, time: pd.Timestamp, latitude: np.ndarray, longitude: np.ndarray, ground: np.ndarray
    ) -> Iterator[tuple[int, xr.Dataset]]:
        """The nearest column at the nearest time, for each of the places that is on the grid.

        A profile starts at its `ground`, which is in metres above sea level.
        """
        for place, table in self._columns(time, latitude, longitude, ground):
            yield place, clean(Report(table.copy), self._name)

    def soundings(self) -> list[Report]:
        """A sounding for each time, if the file is cut to one point."""
        if self._latitude.size > 1:
            raise HookechoError(ONLY_FOR_IMPORT)
        latitude = self._latitude.values.ravel()
        longitude = geo.wrapped(self._longitude.values.ravel())
        ground = ground_height(latitude, longitude)

        def read(time: pd.Timestamp) -> pd.DataFrame:
            return next(self._columns(time, latitude, longitude, ground))[1]

        return [Report(partial(read, time), time=time) for time in self.times]


def open_netcdf(path: Path) -> xr.Dataset:
    """A NetCDF file or a Zarr store, read lazily and with its map projection as a coordinate."""
    # The libraries warn of variables that aren't needed here.
    with warnings.catch_warnings(action="ignore"):
        return open_dataset(path, "a sounding or model output", decode_coords="all")


@contextmanager
def open_model_output(path: Path) -> Iterator[ModelOutput]:
    """A file of model output, of which only the columns asked for are read."""
    with naming(path), ExitStack() as files:
        with warnings.catch_warnings(action="ignore"):
            parts = open_grib(path) if is_grib(path) else [open_netcdf(path)]
        yield ModelOutput([files.enter_context(part) for part in parts], path.name)
