"""Users' gridded inputs, with rain on a grid or at stations, as the rain task's weather."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.support.errors import HookechoError, naming
from hookecho.core.variants.rain import Weather
from hookecho.core.variants.study import COMPASS
from hookecho.data.studies import grids
from hookecho.data.studies.gauges import Locate, find_gauge, in_one_unit, places_of
from hookecho.data.studies.grids import HORIZONTAL, Place, cell_at, first_cell
from hookecho.data.studies.patches import RainGrid
from hookecho.data.studies.schema import RainFile, Target
from hookecho.data.tables.stations import read_series

_MILLIMETRES: dict[str, float] = {"m": 1000, "cm": 10, "mm": 1, "kgm-2": 1, "kg/m2": 1}
_MILLIMETRES |= dict.fromkeys(("in", "inch", "inches"), 25.4)
_SECONDS = {"s": 1, "h": 3600, "hr": 3600, "hour": 3600, "d": 86400, "day": 86400}
_DAY = pd.Timedelta(days=1)


class _Site(NamedTuple):
    """Where rain is forecast, and how many rows and columns its window is from the target's."""

    place: Place
    offset: tuple[int, int]


def _step(times: pd.DatetimeIndex) -> pd.Timedelta:
    return pd.Series(times).diff().median()


def _millimetres(units: str, step: pd.Timedelta) -> float:
    """The factor that turns an amount or a rate into millimetres a time step."""
    bare = re.sub(r"[\s*^.]", "", units.lower())
    for amount, factor in _MILLIMETRES.items():
        if bare == amount:
            return factor
        for period, seconds in _SECONDS.items():
            if bare in (f"{amount}/{period}", f"{amount}{period}-1"):
                return factor * step.total_seconds() / seconds
    problem = f"is in {units!r}, which is no amount of rain" if units else "states no units"
    raise HookechoError(f"the target {problem}; set `units` under [target], such as 'mm'")


def _open_inputs(study: RainFile, locate: Locate, place: Place) -> list[xr.DataArray]:
    """The inputs, which must share one grid that holds the place."""
    arrays: list[xr.DataArray] = []
    for source in study.inputs:
        path = locate(source.file)
        with naming(path):
            arrays.append(grids.open_grid(path, source.variable, place.longitude))
            for axis in HORIZONTAL:
                own = arrays[-1][axis].values
                first = arrays[0][axis].values
                if own.shape != first.shape or not np.allclose(own, first, atol=1e-3):
                    other = study.inputs[0].file.name
                    raise HookechoError(f"its {axis}s aren't those of {other}; regrid it")
    if np.isnan(cell_at(arrays[0], place)).any():
        raise HookechoError(
            f"the target at {place.latitude:g}, {place.longitude:g} is outside the inputs' grid"
        )
    return arrays


def _compass_sites(study: RainFile, grid: xr.DataArray, place: Place) -> dict[str, _Site]:
    """The target, then the places `shift` of the inputs' cells away in eight directions."""
    sites = {"target": _Site(place, (0, 0))}
    for name, (north, east) in COMPASS.items() if study.shift else ():
        offset = (study.shift * north, study.shift * east)
        sites[name] = _Site(grids.place_at(grid, cell_at(grid, place) + offset), offset)
    return sites


def _station_sites(
    study: RainFile, grid: xr.DataArray, places: pd.DataFrame, station: str
) -> dict[str, _Site]:
    """The target, then the 8 stations nearest to `shift` cells away whose windows fit the grid."""
    target = Place(*places.loc[station])
    first = first_cell(cell_at(grid, target), study.window)
    others = {}
    for name, row in places.iterrows() if study.shift else ():
        start = first_cell(cell_at(grid, Place(*row)), study.window)
        fits = (start >= 0).all() and (start + study.window <= grid.shape[-2:]).all()
        if fits and (start != first).any():
            north, east = (start - first).astype(int)
            others[str(name)] = _Site(Place(*row), (north, east))
    nearest = sorted(others, key=lambda name: abs(np.hypot(*others[name].offset) - study.shift))
    return {station: _Site(target, (0, 0))} | {
        name: others[name] for name in nearest[: len(COMPASS)]
    }


def _gridded_rain(
    target: Target, path: Path, grid: xr.DataArray, sites: dict[str, _Site]
) -> tuple[pd.DataFrame, str]:
    """The mean rain over each site's patch of the inputs' cells, and its units."""
    rain = RainGrid(path, target.variable, grid)
    first = first_cell(cell_at(grid, sites["target"].place), target.patch)
    shift = max(abs(cells) for site in sites.values() for cells in site.offset)
    if shift and rain.cell_size > 1.5 * shift:
        raise HookechoError(
            "its cells are too coarse to follow a window that moves by `shift` of the inputs' "
            "cells; make `shift` at least one of the target's cells, or 0"
        )
    means = {name: rain.mean(first + site.offset, target.patch) for name, site in sites.items()}
    if means["target"].isna().all():
        raise HookechoError(
            f"has no rain values in the {target.patch} by {target.patch} of the inputs' cells at "
            f"{target.latitude:g}, {target.longitude:g}, which are off its grid or all gaps, as at "
            "sea; move the target, or raise `patch`"
        )
    return pd.DataFrame(means).dropna(axis=1, how="all"), target.units or rain.units


def _pair_times(
    inputs: list[pd.DatetimeIndex], target: pd.DatetimeIndex, lead_hours: float
) -> tuple[pd.DatetimeIndex, list[np.ndarray]]:
    """The times that all have, and where they are in each. Daily data are paired by date."""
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


def _needed_cells(
    study: RainFile, grid: xr.DataArray, first: np.ndarray, offsets: np.ndarray
) -> dict[str, slice]:
    """The rows and columns that hold every window. The target's window starts at `first`."""
    margin = max(study.wide - study.window, 0) // 2
    low = (first + np.minimum(offsets.min(axis=0), -margin)).astype(int)
    high = (first + study.window + np.maximum(offsets.max(axis=0), margin)).astype(int)
    over = max(-low.min(), (high - grid.shape[-2:]).max())
    if over > 0:
        raise HookechoError(
            f"a window leaves the {grid.shape[-2]} by {grid.shape[-1]} grid by {over} cells; "
            "lower `window`, `wide` or `shift`, or move the target"
        )
    return dict(zip(HORIZONTAL, map(slice, low, high), strict=True))


def _samples(inputs: list[xr.DataArray], rain: pd.DataFrame, lead_hours: float) -> xr.Dataset:
    """The inputs and the rain, at the times that they share and at which the inputs are whole."""
    times, rows = _pair_times([each.indexes["time"] for each in inputs], rain.index, lead_hours)
    levels = [
        array.values[at].reshape(len(times), -1, *array.shape[-2:])
        for array, at in zip(inputs, rows, strict=False)
    ]
    fields = grids.without_fill(np.concatenate(levels, axis=1, dtype=np.float32), highest=1e6)
    whole = np.isfinite(fields).all(axis=(1, 2, 3))
    if not whole.any():
        raise HookechoError("the inputs have a gap in the windows at every time; fill their gaps")
    amounts = rain.to_numpy()[rows[-1]][whole]
    left_out = (
        f"{len(rain) - len(times):,} target times and {len(inputs[0]) - len(times):,} input "
        f"times with no partner, {(~whole).sum():,} with a gap in the inputs, "
        f"{np.isnan(amounts[:, 0]).sum():,} with a gap in the target"
    )
    variables = {
        "fields": (("time", "level", "y", "x"), fields[whole]),
        "rain": (("time", "site"), amounts),
        "month": ("time", times.month[whole]),
    }
    return xr.Dataset(variables, attrs={"left_out": left_out})


def read_weather(study: RainFile, target: Target, locate: Locate) -> Weather:
    """Read a study's inputs and rain. Only the cells that some window needs are read."""
    path = locate(target.file)
    if target.positions:
        table = read_series(path)
        with naming(path):
            station = find_gauge(table, str(target.station))
        places = places_of(list(table.columns), locate(target.positions), required=[station])
        place = Place(*places.loc[station])
        inputs = _open_inputs(study, locate, place)
        sites = _station_sites(study, inputs[0], places, station)
    else:
        place = Place(target.latitude or 0.0, target.longitude or 0.0)
        inputs = _open_inputs(study, locate, place)
        sites = _compass_sites(study, inputs[0], place)
    grid = inputs[0]
    first = first_cell(cell_at(grid, place), study.window)
    cells = _needed_cells(study, grid, first, np.array([site.offset for site in sites.values()]))
    with naming(path):
        if target.positions:
            rain, units = in_one_unit(table, list(sites), target.units)
        else:
            rain, units = _gridded_rain(target, path, grid, sites)
        # Packing leaves a trace below zero, but anything lower is a code for a gap.
        rain = rain.where(rain > -1) * _millimetres(units, _step(rain.index))

    data = _samples([array.isel(cells) for array in inputs], rain, target.lead_hours)
    if uncovered := [name for name in sites if name not in rain]:
        variants = f"the location variants {', '.join(uncovered)}, where there are no rain values"
        data.attrs["left_out"] += f"; {variants}"
        sites = {name: sites[name] for name in rain}
    offsets = np.array([site.offset for site in sites.values()])
    data.attrs |= {"simulated": 0, "source": path.name, "target_name": next(iter(sites))}
    data = data.assign_coords(
        site=list(sites), dy=("site", offsets[:, 0]), dx=("site", offsets[:, 1])
    )
    centre = first + (study.window - 1) / 2
    for k, (axis, dim) in enumerate(zip(HORIZONTAL, "yx", strict=True)):
        data.coords[dim] = np.arange(grid.sizes[axis])[cells[axis]] - centre[k]
        data.coords[axis] = (dim, grid[axis].values[cells[axis]])
        data.coords[f"site_{axis}"] = ("site", [site.place[k] for site in sites.values()])
        data.attrs[f"target_{axis}"] = place[k]
        data.attrs[f"target_{dim}"] = cell_at(grid, place)[k] - centre[k]
    return Weather(data)
