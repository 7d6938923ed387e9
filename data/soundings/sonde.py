"""Radiosondes and dropsondes in NetCDF: ARM's, ASPEN's, GRUAN's, and others that follow CF."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.support.errors import HookechoError
from hookecho.core.weather import geo
from hookecho.data.radar.terrain import ground_height
from hookecho.data.soundings.columns import Column, needed
from hookecho.data.soundings.report import Report

# Each quantity's names, best first. CF's standard names are also looked for as attributes.
_NAMES = {
    "pressure": "pres press bar_pres pressure p air_pressure",
    "height": "geopot gph geopotential_height alt altitude height gpsalt",
    "temperature": "tdry temp temperature ta t air_temperature",
    "dewpoint": "dp dewpoint td dew_point_temperature",
    "relative_humidity": "rh relative_humidity",
    "specific_humidity": "q specific_humidity",
    "mixing_ratio": "mr mixing_ratio humidity_mixing_ratio",
    "direction": "wdir deg wind_direction wind_from_direction",
    "speed": "wspd wspeed wind_speed",
    "u_wind": "u_wind u eastward_wind",
    "v_wind": "v_wind v northward_wind",
}
_CLOCKS = ("launch_time", "time", "base_time")
_STATIONS = ("g.Site.Key", "g.General.SiteCode", "site_id", "station_id")
_MOST_LEVELS = 1_000_000
_HIGHEST_LANDING = 500.0  # m above the map's ground, which is coarse.


def by_name(arrays: list[xr.DataArray], names: dict[str, str]) -> dict[str, xr.DataArray]:
    """For each of our names, the first array that has one of its names or standard names."""
    known: dict[Any, xr.DataArray] = {}
    for array in arrays:
        known.setdefault(str(array.name).lower(), array)
    for array in arrays:
        known.setdefault(str(array.attrs.get("standard_name")), array)
    found = {}
    for ours, theirs in names.items():
        if present := [name for name in theirs.lower().split() if name in known]:
            found[ours] = known[present[0]]
    return found


def _levels(arrays: dict[str, xr.DataArray], which: dict[Any, int]) -> pd.DataFrame:
    picked = [array.isel(which, missing_dims="ignore").squeeze() for array in arrays.values()]
    if any(array.dims != picked[0].dims for array in picked) or picked[0].ndim != 1:
        raise HookechoError("has its quantities on different levels; save them along one dimension")
    if picked[0].size > _MOST_LEVELS:
        raise HookechoError(f"has over {_MOST_LEVELS:,} levels, the limit; thin it")
    columns = {}
    for name, array in zip(arrays, picked, strict=True):
        column = Column(name, str(array.name), str(array.attrs.get("units", "")))
        columns[name] = column.in_si(pd.Series(array.values, dtype=float))
    table = pd.DataFrame(columns).rename_axis("record")
    # ASPEN gives winds twice as often as pressures.
    given = table["pressure"]
    between = np.exp(np.log(given.where(given > 0)).interpolate(limit_area="inside"))
    return table.assign(pressure=given.fillna(between))


def _launch(clock: xr.DataArray | None, which: dict[Any, int]) -> pd.Timestamp | None:
    if clock is None:
        return None
    first = pd.DatetimeIndex(np.ravel(clock.isel(which, missing_dims="ignore").values)).min()
    return None if pd.isna(first) else first


def _require_landing(file: xr.Dataset) -> None:
    """Refuse an ASPEN dropsonde that fell silent aloft, whose last level would pass for the ground."""
    names = ["time", "alt", "gpsalt", "lat", "lon"]
    if not all(name in file and file[name].dims == ("time",) for name in names):
        return
    path = pd.DataFrame({name: file[name].values for name in names}).dropna().sort_values("time")
    path = path[(path["gpsalt"] > -999) & (path["alt"] > -999) & (path["lat"].abs() <= 90)]
    if path.empty or path["gpsalt"].iloc[0] <= path["gpsalt"].iloc[-1]:
        return
    last = path.iloc[-1]
    # The GPS may stop before the other sensors do.
    further = last["alt"] - file["alt"].where(file["alt"] > -999).min().item()
    gap = last["gpsalt"] - further - ground_height([last["lat"]], [geo.wrapped(last["lon"])])[0]
    if gap > _HIGHEST_LANDING:
        raise HookechoError(
            f"is a dropsonde that stopped {gap / 1000:.1f} km above the ground; use another"
        )


def soundings(file: xr.Dataset) -> list[Report]:
    """The soundings of an open file, which may hold one, or several along a second dimension."""
    numeric = [file[name] for name, each in file.variables.items() if each.dtype.kind in "fiu"]
    found = by_name([array for array in numeric if array.size > 1], _NAMES)
    for name in ("pressure", "temperature"):
        if name not in found:
            raise HookechoError(
                f"is NetCDF with no profile of {name}; give a sounding, in which that variable "
                f"has the standard_name air_{name}"
            )
    _require_landing(file)
    wanted = needed(set(found))
    arrays = {name: array for name, array in found.items() if name in wanted}
    clocks = [file[name] for name in _CLOCKS if name in file and file[name].dtype.kind == "M"]
    clock = clocks[0] if clocks else None
    station = next((str(file.attrs[key]) for key in _STATIONS if key in file.attrs), "")

    sizes = {axis: size for axis, size in found["temperature"].sizes.items() if size > 1}
    choices: list[dict[Any, int]] = [{}]
    if len(sizes) > 1:
        timed = clock is not None and clock.ndim == 1 and clock.dims[0] in sizes
        axis = clocks[0].dims[0] if timed else min(sizes, key=sizes.__getitem__)
        choices = [{axis: index} for index in range(sizes[axis])]
    return [
        Report(partial(_levels, arrays, which), station, _launch(clock, which), launched=True)
        for which in choices
    ]
