"""The scene of an event: its map, and what goes with the chosen storm."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from hookecho import core
from hookecho.core.dataset.fields import KNOWN_FIELDS, grid_axes, on_grid
from hookecho.core.dataset.polar import is_polar
from hookecho.core.support.errors import HookechoError
from hookecho.core.weather.placing import grid_places
from hookecho.dashboard.scenes import lines
from hookecho.dashboard.scenes.event_map import EventMap
from hookecho.dashboard.scenes.places import Origin
from hookecho.dashboard.scenes.replay import Replay, tornado_name
from hookecho.dashboard.scenes.scales import BLUE, RED, largest, round_up
from hookecho.dashboard.scenes.scene import Axis, Chart, Series
from hookecho.dashboard.scenes.storms import is_map
from hookecho.dashboard.scenes.words import attribution_units, capitalised, percent

_TICK_STEPS = ("1min", "2min", "5min", "10min", "15min", "30min", "1h", "2h", "6h", "1D", "7D")
_MOST_TICKS = 5
_MOST_DOTS = 25
_MINUTE = pd.Timedelta(minutes=1)
_MARGIN = 7 * _MINUTE


@dataclass(frozen=True, eq=False)
class EventScene:
    """A map, the chosen storm's forecasts in time, and the notes that must go with them."""

    map: EventMap
    notes: list[str]
    find_trend: Callable[[], Chart] | None = None

    @cached_property
    def trend(self) -> Chart | None:
        """The chart, which waits until it is drawn so that it doesn't slow a step."""
        return self.find_trend() if self.find_trend else None


class Laid(NamedTuple):
    """An attribution's contours on the map, and how to read them."""

    raising: np.ndarray
    lowering: np.ndarray
    caption: str


def _flattened(maps: xr.Dataset, panel: tuple[str, float] | None) -> np.ndarray:
    """Return one panel of a scan's attribution, or the total of all, in which nothing counts twice."""
    *vertical, row, column = grid_axes(maps)
    record = core.METHODS[maps.attrs["method"]]
    fields = {name: each for name, each in maps.variables.items() if on_grid(each)}
    fields = {name: each for name, each in fields.items() if name not in maps.coords}
    if panel and panel[0] not in fields:
        raise HookechoError("the model doesn't read that field")
    chosen = [fields[panel[0]]] if panel else fields.values()
    values = np.array([each.transpose("storm", ..., row, column).values[0] for each in chosen])
    values = values.mean(axis=0) if record.mixes_fields else values.sum(axis=0)
    if not vertical:
        return values
    if panel is None:
        return values.sum(axis=0) if record.result == "map" else values.mean(axis=0)
    levels = np.flatnonzero(np.isclose(maps[vertical[0]].values, panel[1]))
    if not len(levels):
        raise HookechoError("the model doesn't read that height")
    return values[levels[0]]


def laid_on_map(
    maps: xr.Dataset,
    scan: Mapping[str, Any],
    origin: Origin,
    smoothing: float,
    panel: tuple[str, float] | None = None,
) -> Laid:
    """Return a scan's attribution as contours on a north-up map.

    Parameters
    ----------
    maps, scan
        The attribution, on a grid in metres or a polar one, and the scan's details.
    origin, smoothing
        The map's origin, and the cells over which to smooth.
    panel
        The field and the height to show. The default is the total of all.
    """
    if not is_map(maps):
        raise HookechoError("this method gives no map to lay over the radar")
    row, column = grid_axes(maps)[-2:]
    values = lines.smoothed(_flattened(maps, panel), smoothing)
    levels = lines.contour_levels(values)[1:]
    found = lines.contour_lines(maps[column].values, maps[row].values, values, levels)
    polar = is_polar(maps.dims)
    if np.isnan(grid_places(scan, np.ones(1), np.ones(1), polar)).any():
        raise HookechoError("which way this scan faces isn't known, so it can't be laid on the map")
    raising, lowering = (
        origin.km(*grid_places(scan, x, y, polar)) for x, y in map(np.transpose, found)
    )
    method = maps.attrs["method"]
    part = "one field and height" if panel else "all fields and heights"
    steps = ", ".join(f"{level:g}" for level in levels) or "0"
    caption = (
        f"{core.METHODS[method].title} of {part}: solid raises, dashed lowers, "
        f"±{steps} {attribution_units(method)}."
    )
    return Laid(raising, lowering, caption)


def _time_axis(times: pd.DatetimeIndex) -> Axis:
    """Return an axis of minutes since the first volume, with ticks at round times."""
    first = times[0] - _MARGIN
    last = times[-1] + _MARGIN
    for step in _TICK_STEPS:
        ticks = pd.date_range(first.ceil(step), last, freq=step)
        if len(ticks) <= _MOST_TICKS:
            break
    form = "%d %b" if step.endswith("D") else "%H:%M"
    named = tuple(((tick - times[0]) / _MINUTE, f"{tick:{form}}") for tick in ticks)
    return Axis(
        "UTC, with tornadoes in red", (-_MARGIN / _MINUTE, (last - times[0]) / _MINUTE), ticks=named
    )


def trend_chart(
    replay: Replay, row: int, number: int, threshold: float, models: Mapping[str, np.ndarray]
) -> Chart:
    """Return a track's forecasts against time, with its tornadoes, the threshold and the present.

    `models` has the forecasts along the track by the name of the model, and of any second one.
    """
    start = replay.times[0]
    times = pd.DatetimeIndex(replay.track(row)["time"])
    minutes = ((times - start) / _MINUTE).to_numpy()
    across = _time_axis(replay.times)
    top = 1.08 * min(round_up(max(threshold, *map(largest, models.values()))), 1)
    now = (replay.times[number] - start) / _MINUTE
    series = [
        Series(np.array([now, now]), np.array([0, top]), kind="guide"),
        Series(np.array(across.limits), np.full(2, threshold), kind="guide", dashed=True),
    ]
    for (name, probability), colour in zip(
        models.items(), (BLUE, lines.RIVAL_COLOUR), strict=False
    ):
        said = zip(times.strftime("%H:%M"), probability, strict=True)
        notes = tuple(f"{name} at {time}Z: {percent(value)}" for time, value in said)
        label = name if len(models) > 1 else ""
        series.append(Series(minutes, probability, label, colour=colour, notes=notes))
        dots = np.where((minutes == now) | (len(minutes) <= _MOST_DOTS), probability, np.nan)
        series.append(Series(minutes, dots, label, "points", colour, notes=notes))
    # Each tornado is a bar along the foot of the chart, for as long as it was on the ground.
    spans: list[tuple[float, ...]] = [(np.nan, np.nan, np.nan)]
    names = [""] * 3
    for report in replay.tornadoes_of(row).itertuples():
        begin = (report.start_time - start) / _MINUTE
        end = max((report.end_time - start) / _MINUTE, begin + 1)
        spans.append((*np.clip([begin, end], *across.limits or ()), np.nan))
        name = tornado_name(report.rating, report.start_time)
        names += [f"{name} from {report.start_time:%H:%M}Z"] * 3
    x = np.ravel(spans)
    y = np.where(np.isnan(x), np.nan, -0.05 * top)
    series.append(Series(x, y, colour=RED, notes=tuple(names)))
    series.append(Series(x, y, kind="points", colour=RED, notes=tuple(names)))
    return Chart("", across, Axis("", (-0.1 * top, top), percent=True), tuple(series))


def _net_by_field(maps: xr.Dataset) -> pd.Series:
    net = core.net_attribution(maps).isel(storm=0)
    amounts = net["by_field"].to_series()
    names = [
        KNOWN_FIELDS[name].title if name in KNOWN_FIELDS else capitalised(name.replace("_", " "))
        for name in amounts.index
    ]
    amounts = amounts.set_axis(names)
    if "sounding" in net and maps["sounding_used"].values[0]:
        amounts["Sounding"] = float(net["sounding"].sum())
    return amounts


def attribution_changes(before: xr.Dataset, now: xr.Dataset) -> pd.DataFrame:
    """Return each field's net attribution `before` and `now`, with the greatest `change` first.

    The table is empty for a method that can't tell the fields apart.
    """
    table = pd.DataFrame({"before": _net_by_field(before), "now": _net_by_field(now)}).dropna()
    table["change"] = table["now"] - table["before"]
    if core.METHODS[now.attrs["method"]].mixes_fields:
        return table[:0]
    return table.sort_values("change", key=np.abs, ascending=False)
