"""Users' tables of river gauges and rain gauges, as a study needs them."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from hookecho.core.support.errors import HookechoError
from hookecho.data.tables import units
from hookecho.data.tables.stations import read_positions

Locate = Callable[[Path], Path]
"""Finds a file that a study names."""


def match_name(names: Sequence[str], wanted: str) -> str | None:
    """The name that is meant: the same one, or else one that differs only in case or in a unit."""

    def plain(name: str) -> str:
        stem, unit = units.split_heading(name)
        return (stem if units.is_unit(unit) else name).casefold()

    if wanted in names:
        return wanted
    return next((name for name in names if plain(name) == plain(wanted)), None)


def find_gauge(table: pd.DataFrame, wanted: str) -> str:
    """The heading of a gauge's column."""
    found = match_name(list(table.columns), wanted)
    if found is None:
        raise HookechoError(f"has no gauge {wanted!r}; it has {', '.join(table.columns[:30])}")
    return found


def places_of(gauges: Sequence[str], path: Path, required: Sequence[str]) -> pd.DataFrame:
    """The latitude and longitude of those gauges that the table of positions at `path` lists."""
    places = read_positions(path)
    listed = list(places.index)
    matches = {gauge: match_name(listed, gauge) for gauge in gauges}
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
