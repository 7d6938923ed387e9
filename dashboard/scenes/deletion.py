"""The scene of deletion curves, with the methods in order of faithfulness."""

import numpy as np
import xarray as xr

from hookecho import core
from hookecho.dashboard.scenes.scales import NEUTRAL
from hookecho.dashboard.scenes.scene import Axis, Chart, Scene, Series
from hookecho.dashboard.scenes.words import percent


def deletion_chart(curves: xr.Dataset) -> Chart:
    """Return the curves of `core.deletion_curves`, each labelled with its mean, the lowest first."""
    shares = [f"{100 * share:g}%" for share in curves["deleted"].values]
    places = np.arange(len(shares), dtype=float)
    series = []
    for name, area in curves["area"].to_series().dropna().sort_values().items():
        is_control = name not in core.METHODS
        title = "At random" if is_control else core.METHODS[str(name)].title
        colour = NEUTRAL if is_control else core.METHODS[str(name)].colour
        left = curves["probability"].sel(attribution=name).values
        notes = tuple(
            f"{title}: {percent(probability)} with {share} deleted"
            for probability, share in zip(left, shares, strict=True)
        )
        label = f"{title} {percent(area)}"
        series.append(Series(places, left, label, "line", colour, is_control, notes))
    deleted = Axis(
        "Values deleted, the highest rated first",
        (0, places[-1]),
        ticks=tuple(zip(places, shares, strict=True)),
    )
    title = f"Deletion on {curves.attrs['storms']:,} storms, best first"
    return Chart(title, deleted, Axis("Mean probability", (0, 1), percent=True), tuple(series))


def deletion_scene(curves: xr.Dataset) -> Scene:
    """Return the deletion curves, with how to read them."""
    reading = (
        "The faster the probability falls, the better a method has found what the forecast rests "
        "on. The legend gives each curve's mean."
    )
    notes = [reading, *filter(None, [curves.attrs.get("caveat")])]
    return Scene(charts=[deletion_chart(curves)], notes=notes)
