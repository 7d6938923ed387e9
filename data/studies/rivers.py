"""A user's river: its levels, how its gauges are linked, and whether their positions agree."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import squareform

from hookecho.core.support.errors import HookechoError, naming
from hookecho.core.weather import geo
from hookecho.data.studies.gauges import Locate, find_gauge, in_one_unit, match_name, places_of
from hookecho.data.studies.schema import Gauges
from hookecho.data.tables.stations import read_links, read_series

_ROUNDING = 15.0
"""The kilometres by which positions given to a tenth of a degree may misplace two gauges."""
_SHORTER_HOPS = 0.6
"""A link is a jump if other gauges lead between its ends by hops of under this share of it."""
_TURNED_BACK = 1.2
"""A link runs backwards if swapping its ends would shorten the river by this many times its length.
On a straight river, that would be 2."""
_FASTEST_WAVE = 50.0  # km/h
_MOST_WINDING = 5.0
"""The most by which a typical reach may be longer than the straight line."""


def _kilometres_apart(places: pd.DataFrame) -> np.ndarray:
    latitude, longitude = places.to_numpy().T
    return geo.distance(latitude[:, None], longitude[:, None], latitude, longitude) / 1000


def _jump(names: Sequence[str], apart: np.ndarray) -> str:
    """Say where this order jumps past some gauges, as to another branch, if it does."""
    longest_hop = squareform(cophenet(linkage(squareform(apart, checks=False), "single")))
    links = np.diagonal(apart, 1)
    jumps = (np.diagonal(longest_hop, 1) < _SHORTER_HOPS * links) & (links > _ROUNDING)
    if not jumps.any():
        return ""
    k = int(np.argmax(links * jumps))
    return (
        f"{names[k + 1]} follows {names[k]}, but lies {links[k]:.0f} km away, with other gauges "
        "between"
    )


def _doubling_back(names: Sequence[str], apart: np.ndarray) -> str:
    """Say where this order turns back on itself, as it does if two neighbours are swapped."""
    links = np.diagonal(apart, 1)
    skips = np.diagonal(apart, 2)
    saved = (links[:-2] + links[2:]) - (skips[:-1] + skips[1:])
    middle = links[1:-1]
    turns = (saved > _TURNED_BACK * middle) & (middle > _ROUNDING)
    if not turns.any():
        return ""
    k = int(np.argmax(saved * turns)) + 1
    return f"it runs {links[k]:.0f} km backwards from {names[k]} to {names[k + 1]}"


def _require_one_river(names: Sequence[str], apart: np.ndarray) -> None:
    """Refuse an order of gauges that their positions contradict."""
    if len(names) > 2 and (problem := _jump(names, apart) or _doubling_back(names, apart)):
        raise HookechoError(
            f"the gauges' order is not that of one river: {problem}; set `network` to a table of "
            "each gauge's `downstream` neighbour, or put them in order with `use`"
        )


def _followed(links: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Return the links between these gauges. They run on through any that aren't used."""
    listed = list(links.index)
    below = {}
    for gauge, name in links["downstream"].items():
        below[gauge] = name and match_name(listed, name)
        if below[gauge] is None and (last := match_name(names, name)):
            listed.append(last)  # The last gauge of a river needs no row of its own.
            below[gauge] = last
        if below[gauge] is None:
            raise HookechoError(
                f"{gauge} flows to {name!r}, which is no gauge; correct it, or leave it blank"
            )
    try:
        TopologicalSorter({gauge: [name] for gauge, name in below.items()}).prepare()
    except CycleError as error:
        loop = " to ".join(map(str, error.args[1][::-1]))
        raise HookechoError(f"the river runs in a loop, from {loop}; correct one link") from error
    rows = [match_name(listed, name) for name in names]
    if None in rows:
        raise HookechoError(f"has no row for {names[rows.index(None)]}; add one, or set `use`")
    lengths = links.drop(columns="downstream")
    followed = []
    for row in rows:
        passed: list[str | None] = []
        while below.get(row) and (not passed or row not in rows):
            passed.append(row)
            row = below[row]
        downstream = rows.index(row) if passed and row in rows else -1
        followed.append({"downstream": downstream, **lengths.loc[passed].sum()})
    return pd.DataFrame(followed, names)


def _require_possible(links: pd.DataFrame, straight: np.ndarray) -> None:
    """Refuse lengths or travel times that the straight lines between the gauges rule out."""
    is_linked = links["downstream"].to_numpy() >= 0
    for key, speed, unit in (("km", 1.0, "km"), ("hours", _FASTEST_WAVE, "h")):
        if key not in links:
            continue
        lacking = is_linked * (straight - _ROUNDING - speed * links[key].to_numpy())
        if (lacking > 0).any():
            worst = int(lacking.argmax())
            link = links.iloc[worst]
            raise HookechoError(
                f"{link.name} is said to be {link[key]:g} {unit} above "
                f"{links.index[int(link['downstream'])]}, but their positions are "
                f"{straight[worst]:.0f} km apart; correct the link or a position"
            )
    if "km" in links:
        too_long = links["km"].to_numpy() > _MOST_WINDING * straight + _ROUNDING
        if too_long[is_linked].mean() > 0.5:
            raise HookechoError(
                "most distances are far longer than the positions allow; give the km from each "
                "gauge to the next, and not to the river's mouth"
            )


def _basin(links: pd.DataFrame, apart: np.ndarray | None) -> dict[str, Any]:
    """Return the coordinates that link the gauges, by travel time, distance or straight line."""
    downstream = links["downstream"].to_numpy(int)
    if (downstream < 0).all():
        raise HookechoError("links none of the gauges to another; fill in `downstream`")
    reaches = {key: links[key].to_numpy() for key in ("hours", "km") if key in links}
    if apart is not None:
        straight = apart[np.arange(len(apart)), downstream]
        _require_possible(links, straight)
        reaches.setdefault("km", np.maximum(straight, 0.1))
    if not reaches:
        raise HookechoError(
            "has no column `distance (km)` or `travel time (h)`; add one, or set `positions`"
        )
    unit, reach = next(iter(reaches.items()))
    reach = np.where(downstream < 0, np.nan, reach)
    return {"downstream": ("point", downstream), "reach": ("point", reach, {"units": unit})}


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
    apart = None
    if gauges.positions:
        places = places_of(names, locate(gauges.positions), required=names)
        apart = _kilometres_apart(places)
        east, north = geo.offset(*places.iloc[0], *places.to_numpy().T)
        coords |= {"east": ("point", east / 1000), "north": ("point", north / 1000)}
        coords |= {axis: ("point", values.to_numpy()) for axis, values in places.items()}
        attrs |= {f"target_{axis}": value for axis, value in places.loc[target].items()}
    if gauges.network:
        network = locate(gauges.network)
        links = read_links(network)
        with naming(network):
            coords |= _basin(_followed(links, names), apart)
    else:
        attrs["assumed"] = (
            "the gauges lie evenly along one river, upstream first; if not, set `network`"
        )
        if apart is not None:
            _require_one_river(names, apart)
    levels = xr.DataArray(table.to_numpy(), coords, ("time", "point"), attrs=attrs)
    return levels, names.index(target)
