"""Users' gridded fields, and a gridded or station target, as the rain task's weather."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.support.errors import HookechoError, naming
from hookecho.core.variants.rain import Weather
from hookecho.core.variants.study import COMPASS
from hookecho.data.store.datasets import open_dataset
from hookecho.data.studies.schema import RainFile, Target, Variable
from hookecho.data.tables.stations import read_positions, read_series

Locate = Callable[[Path], Path]
Sites = dict[str, tuple[int, int]]

_AXES = {
    "time": ("time", "valid_time", "date", "t"),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon"),
}
_MILLIMETRES = {"m": 1000, "cm": 10, "mm": 1, "kgm-2": 1, "kg/m2": 1, "in": 25.4, "inches": 25.4}
_SECONDS = {"s": 1, "h": 3600, "hr": 3600, "hour": 3600, "d": 86400, "day": 86400}
_DAY = pd.Timedelta(days=1)


def _open(path: Path, name: str) -> xr.DataArray:
    """A lazy (time, latitude, longitude, ...) array, south and west first."""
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
    if (
        not isinstance(array.indexes["time"], pd.DatetimeIndex)
        or array.indexes["time"].has_duplicates
    ):
        raise HookechoError("its times repeat, or have no units such as 'days since 1950-01-01'")
    for axis in _AXES:
        array = array if array.indexes[axis].is_monotonic_increasing else array.sortby(axis)
    return array.transpose("time", ..., "latitude", "longitude")


def _around(array: xr.DataArray, longitude: float) -> xr.DataArray:
    """With longitudes that run on without a jump past this one."""
    turned = (array["longitude"].values.astype(float) - longitude + 180) % 360 - 180 + longitude
    array = array.assign_coords(longitude=turned).drop_duplicates("longitude")
    return (
        array if array.indexes["longitude"].is_monotonic_increasing else array.sortby("longitude")
    )


def _first_cell(grid: xr.DataArray, latitude: float, longitude: float, size: int) -> np.ndarray:
    """The row and column at which a square centred on a place starts; NaN if it is off the grid."""
    east = (longitude - grid["longitude"].values[0]) % 360 + grid["longitude"].values[0]
    at = [
        np.interp(value, grid[axis].values, np.arange(grid.sizes[axis]), np.nan, np.nan)
        for axis, value in (("latitude", latitude), ("longitude", east))
    ]
    return np.floor(np.array(at) - (size - 1) / 2 + 0.5)


def _step(times: pd.DatetimeIndex) -> pd.Timedelta:
    return pd.Series(times).diff().median()


def _millimetres(units: str, step: pd.Timedelta) -> float:
    """The factor that turns an amount or a rate into millimetres a time step."""
    bare = re.sub(r"[\s*^.]", "", units.lower())
    for amount, factor in _MILLIMETRES.items():
        rate = re.fullmatch(r"/(\w+)|(\w+)-1", bare.removeprefix(amount))
        if bare == amount:
            return factor
        if bare.startswith(amount) and rate and (per := rate[1] or rate[2]) in _SECONDS:
            return factor * step.total_seconds() / _SECONDS[per]
    problem = f"is in {units!r}, which is no amount of rain" if units else "states no units"
    raise HookechoError(f"the target {problem}; set `units` under [target], such as 'mm'")


def _gridded_target(
    target: Target, path: Path, grid: xr.DataArray, centre: np.ndarray, sites: Sites
) -> tuple[pd.DataFrame, str]:
    """The mean over each site's patch, from the target's cells nearest to the inputs'."""
    array = _open(path, target.variable).squeeze(drop=True)
    if array.ndim != 3:
        raise HookechoError(f"the target has dimensions {array.dims}; keep one level")
    array, series = _around(array, float(grid["longitude"].median())), {}
    for name, offset in sites.items():
        first = np.floor(centre + offset - (target.patch - 1) / 2 + 0.5).astype(int)
        patch = array
        for axis, start in zip(("latitude", "longitude"), first, strict=True):
            spacing = np.diff(array[axis].values).min(initial=360.0)
            wanted = grid[axis].values[start : start + target.patch]
            found = array.indexes[axis].get_indexer(wanted, "nearest", tolerance=0.51 * spacing)
            if (found < 0).any():
                raise HookechoError(
                    f"doesn't cover the site {name!r}; move the target or lower `shift`"
                )
            patch = patch.isel({axis: found})
        series[name] = patch.mean(["latitude", "longitude"]).to_series()
    return pd.DataFrame(series), target.units or array.attrs.get("units", "")


def _stations(
    places: pd.DataFrame, study: RainFile, station: str, grid: xr.DataArray, first: np.ndarray
) -> Sites:
    """The target, then the 8 stations nearest to `shift` cells away whose windows fit the grid."""
    others = {}
    for name, place in places.drop(station).iterrows() if study.shift else ():
        start = _first_cell(grid, place["latitude"], place["longitude"], study.window)
        fits = (start >= 0).all() and (start + study.window <= grid.shape[-2:]).all()
        if fits and (start != first).any():
            others[str(name)] = (int(start[0] - first[0]), int(start[1] - first[1]))
    nearest = sorted(others, key=lambda name: abs(np.hypot(*others[name]) - study.shift))
    return {station: (0, 0)} | {name: others[name] for name in nearest[: len(COMPASS)]}


def _read_inputs(inputs: list[tuple[Path, Variable]], longitude: float) -> list[xr.DataArray]:
    arrays: list[xr.DataArray] = []
    for path, source in inputs:
        with naming(path):
            array = _around(_open(path, source.variable), longitude)
            for axis in ("latitude", "longitude") if arrays else ():
                ours, theirs = array[axis].values, arrays[0][axis].values
                if ours.shape != theirs.shape or not np.allclose(ours, theirs, atol=1e-3):
                    raise HookechoError(
                        f"its {axis}s aren't those of {inputs[0][0].name}; regrid it"
                    )
            arrays.append(array)
    return arrays


def _match(
    inputs: list[pd.DatetimeIndex], target: pd.DatetimeIndex, lead_hours: float
) -> tuple[pd.DatetimeIndex, list[np.ndarray]]:
    """The times that all have, and where they are in each. Daily data match by the date."""
    times = [*inputs, target - pd.Timedelta(hours=lead_hours)]
    if all(_step(each) >= _DAY for each in times):
        times = [each.normalize() for each in times]
    shared = times[0]
    for each in times[1:]:
        shared = shared.intersection(each)
    if not len(shared) or any(each.has_duplicates for each in times):
        spans = [
            f"{each[0]:%Y-%m-%d %H:%M} to {each[-1]:%Y-%m-%d %H:%M}" for each in (inputs[0], target)
        ]
        raise HookechoError(
            f"the times of the inputs ({spans[0]}) and the target ({spans[1]}) can't be paired; "
            "check the files and `lead_hours`"
        )
    return shared, [each.get_indexer(shared) for each in times]


def read_weather(study: RainFile, target: Target, locate: Locate) -> Weather:
    """Only the cells that some window needs are read."""
    path = locate(target.file)
    if target.station and target.positions:
        table, places = read_series(path), read_positions(locate(target.positions))
        places = places[places.index.isin(table.columns)]
        if target.station not in places.index:
            raise HookechoError(
                f"the station {target.station} must be in both {path.name} and the positions"
            )
        latitude, longitude = places.loc[target.station]
    elif target.latitude is not None and target.longitude is not None:
        latitude, longitude = target.latitude, target.longitude
    else:
        raise HookechoError(
            "[target] needs `latitude` and `longitude`, or `station` and `positions`"
        )
    arrays = _read_inputs([(locate(each.file), each) for each in study.inputs], longitude)
    grid, first = arrays[0], _first_cell(arrays[0], latitude, longitude, study.window)
    if np.isnan(first).any():
        raise HookechoError(
            f"the target at {latitude:g}, {longitude:g} is outside the inputs' grid"
        )

    sites: Sites = {"target": (0, 0)}
    if target.station:
        sites = _stations(places, study, str(target.station), grid, first)
    elif study.shift:
        sites |= {name: (study.shift * dy, study.shift * dx) for name, (dy, dx) in COMPASS.items()}
    offsets, margin = np.array(list(sites.values())), max(study.wide - study.window, 0) // 2
    low = (first + np.minimum(offsets.min(axis=0), -margin)).astype(int)
    high = (first + study.window + np.maximum(offsets.max(axis=0), margin)).astype(int)
    if (over := max(-low.min(), (high - grid.shape[-2:]).max())) > 0:
        raise HookechoError(
            f"a window leaves the {grid.shape[-2]} by {grid.shape[-1]} grid by {over} cells; "
            "lower `window`, `wide` or `shift`, or move the target"
        )
    centre = first + (study.window - 1) / 2
    with naming(path):
        if target.station:
            rain, units = table[list(sites)], target.units
        else:
            rain, units = _gridded_target(target, path, grid, centre, sites)
        rain = rain.where(rain > -1) * _millimetres(units, _step(rain.index))

    times, rows = _match([each.indexes["time"] for each in arrays], rain.index, target.lead_hours)
    cut = {"latitude": slice(low[0], high[0]), "longitude": slice(low[1], high[1])}
    levels = [
        array.isel(cut).values[at].reshape(len(times), -1, *(high - low))
        for array, at in zip(arrays, rows, strict=False)
    ]
    fields, amounts = np.concatenate(levels, axis=1, dtype=np.float32), rain.to_numpy()[rows[-1]]
    whole = np.isfinite(fields).all(axis=(1, 2, 3))
    left_out = (
        f"{len(rain) - len(times):,} target times and {grid.sizes['time'] - len(times):,} input "
        f"times with no partner, {(~whole).sum():,} with a gap in the inputs, "
        f"{np.isnan(amounts[whole, 0]).sum():,} with a gap in the target"
    )
    y, x = (np.arange(low[k], high[k]) - centre[k] for k in (0, 1))
    data = xr.Dataset(
        {
            "fields": (("time", "level", "y", "x"), fields[whole]),
            "rain": (("time", "site"), amounts[whole]),
            "month": ("time", times.month[whole]),
        },
        {
            "y": y,
            "x": x,
            "site": list(sites),
            "dy": ("site", offsets[:, 0]),
            "dx": ("site", offsets[:, 1]),
        },
        {"simulated": 0, "source": path.name, "left_out": left_out},
    )
    places_of = {"latitude": "y", "longitude": "x"}
    return Weather(
        data.assign_coords(
            {axis: (dim, grid[axis].values[cut[axis]]) for axis, dim in places_of.items()}
        )
    )
