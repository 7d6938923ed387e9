"""Users' tables of river gauges and rain gauges, as a study needs them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.support.errors import HookechoError, naming
from hookecho.core.weather import geo
from hookecho.data.studies.schema import Gauges
from hookecho.data.tables import units
from hookecho.data.tables.stations import read_positions, read_series

Locate = Callable[[Path], Path]
"""Finds a file that a study names."""


def _match(names: Sequence[str], wanted: str) -> str | None:
    """The name that is meant: the same one, or else one that differs only in case or in a unit."""

    def plain(name: str) -> str:
        stem, unit = units.split_heading(name)
        return (stem if units.is_unit(unit) else name).casefold()

    if wanted in names:
        return wanted
    return next((name for name in names if plain(name) == plain(wanted)), None)


def find_gauge(table: pd.DataFrame, wanted: str) -> str:
    """The heading of a gauge's column."""
    found = _match(list(table.columns), wanted)
    if found is None:
        raise HookechoError(f"has no gauge {wanted!r}; it has {', '.join(table.columns[:30])}")
    return found


def places_of(gauges: Sequence[str], path: Path, required: Sequence[str]) -> pd.DataFrame:
    """The latitude and longitude of those gauges that the table of positions at `path` lists."""
    places = read_positions(path)
    listed = list(places.index)
    matches = {gauge: _match(listed, gauge) for gauge in gauges}
    rows = {gauge: row for gauge, row in matches.items() if row is not None}
    for gauge in required:
        if gauge not in rows:
            raise HookechoError(f"{path}: has no position for {gauge}; add one")
    return places.loc[list(rows.values())].set_axis(list(rows))


def in_one_unit(
    table: pd.DataFrame, gauges: Sequence[str], stated: str
) -> tuple[pd.DataFrame, str]:
    """Some gauges' columns in one unit, and that unit.

    `stated` is the study's unit. It holds for any gauge whose heading has none, and the others are
    converted to it.
    """
    own = {gauge: table.attrs["units"].get(gauge) for gauge in gauges}
    named = [unit for unit in own.values() if unit]
    if not named:
        return table[list(gauges)], stated
    if not stated and len(set(named)) > 1 and len(named) < len(own):
        raise HookechoError("some gauges have no unit, and the others differ; set `units`")
    common = units.UNITS["length"].get(units.bare(stated or named[0]))
    if common is None:
        raise HookechoError(f"is in {named[0]}, but the study says {stated!r}; remove `units`")
    scales = [units.conversion(unit or common, common)[0] for unit in own.values()]
    return table[list(gauges)] * scales, stated or common


def read_levels(gauges: Gauges, locate: Locate) -> tuple[xr.DataArray, int]:
    """Levels by time and point, with the points' names and places, and the target's position."""
    path = locate(gauges.file)
    table = read_series(path)
    with naming(path):
        names = [find_gauge(table, str(name)) for name in gauges.use] or list(table.columns)
        target = find_gauge(table, str(gauges.target))
        table, unit = in_one_unit(table, names, gauges.units)
    if target not in names:
        raise HookechoError(f"the target {target} is not among the gauges in `use`; add it")
    if len(set(names)) < len(names):
        raise HookechoError("`use` names a gauge twice; remove one")
    days = table.index.normalize()
    coords: dict[str, Any] = {
        "time": days if days.is_unique else table.index,  # Daily readings are paired by date.
        "point": np.arange(len(names)),
        "name": ("point", names),
    }
    attrs = {"units": unit, "simulated": 0, "source": path.name, "target_name": target}
    if gauges.positions:
        places = places_of(names, locate(gauges.positions), required=names)
        east, north = geo.offset(*places.iloc[0], *places.to_numpy().T)
        coords |= {"east": ("point", east / 1000), "north": ("point", north / 1000)}
        coords |= {axis: ("point", values.to_numpy()) for axis, values in places.items()}
        attrs |= {f"target_{axis}": value for axis, value in places.loc[target].items()}
    levels = xr.DataArray(table.to_numpy(), coords, ("time", "point"), attrs=attrs)
    return levels, names.index(target)
