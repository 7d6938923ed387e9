"""The scene of a what-if experiment: the changed storm, and the forecast against each dial."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
import xarray as xr

from hookecho.core.explain.what_if.dials import DIALS
from hookecho.dashboard.scenes.scales import BLUE, NEUTRAL, ORANGE, PURPLE
from hookecho.dashboard.scenes.scene import Axis, Chart, Scene, Series

_TOPS = (0.01, 0.05, 0.2, 0.5, 1.0)
"""The charts share the least of these that holds every curve, so that a low forecast can be read."""


def _curves(curves: xr.Dataset, dial: str) -> list[Series]:
    """Return one storm's curve, or a set's mean with the middle half of its storms."""
    x = curves["setting"].sel(dial=dial).values
    # One storm's curve breaks where a forecast is withheld. A set keeps only whole curves.
    how: Literal["all", "any"] = "all" if curves.sizes["storm"] == 1 else "any"
    found = curves["probability"].sel(dial=dial).dropna("storm", how=how).values
    if not len(found):
        return []
    if curves.sizes["storm"] == 1:
        return [Series(x, found[0], colour=BLUE)]
    low, high = np.quantile(found, [0.25, 0.75], axis=0)
    return [
        Series(np.r_[x, x[::-1]], np.r_[low, high[::-1]], kind="band", colour=PURPLE),
        Series(x, found.mean(axis=0), colour=PURPLE, dashed=True),
    ]


def _reading(curves: xr.Dataset, name: str) -> str:
    if curves.sizes["storm"] == 1:
        return f"Blue: storm {curves['storm'].item()}."
    return f"Purple: the mean and the middle half of {curves.sizes['storm']:,} {name}."


def what_if_scene(
    results: Mapping[str, xr.Dataset], marked: Mapping[str, float] | None = None
) -> Scene:
    """Return a chart for each dial, with the curves of some results of `core.what_if`.

    `results` are named after their storms. `marked` has the settings at which an upright line is
    drawn, which are otherwise the neutral ones.
    """
    first = next(iter(results.values()))
    by_dial = {
        name: [each for curves in results.values() for each in _curves(curves, name)]
        for name in first["dial"].values.tolist()
    }
    highest = max((np.nanmax(each.y) for series in by_dial.values() for each in series), default=1)
    top = next(each for each in _TOPS if each >= highest)
    ends = np.array([0.0, top])
    probability = Axis("", (-0.03 * top, 1.03 * top), percent=True)
    charts = []
    for name, series in by_dial.items():
        dial = DIALS[name]
        series.append(Series(np.full(2, dial.neutral), ends, kind="guide", colour=NEUTRAL))
        if marked is not None:
            series.append(Series(np.full(2, marked[name]), ends, colour=ORANGE))
        places = dial.notches[::4].tolist()
        layout = "×{:g}" if dial.units == "×" else "{:+g}"
        ticks = tuple((place, layout.format(place) if place else "0") for place in places)
        title = dial.title if dial.units == "×" else f"{dial.title}, {dial.units}"
        across = Axis("", (dial.least, dial.most), ticks=ticks)
        charts.append(Chart(title, across, probability, tuple(series), square=True))
    readings = [_reading(curves, name) for name, curves in results.items()]
    reading = " ".join(["Each curve is the forecast as one dial alone is turned.", *readings])
    notes = [reading, first.attrs["left_out"], first.attrs["caveat"]]
    return Scene(charts=charts, notes=list(filter(None, notes)))
