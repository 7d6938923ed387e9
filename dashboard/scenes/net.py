"""What an attribution adds up to, by field and height."""

from itertools import product
from typing import NamedTuple

import numpy as np
import xarray as xr

from hookecho import core
from hookecho.dashboard.scenes.grid import Grid
from hookecho.dashboard.scenes.scales import BLUE, RED
from hookecho.dashboard.scenes.scene import Axis, Chart, Series
from hookecho.dashboard.scenes.words import attribution_units, capitalised


def _tells_cells_apart(attribution: xr.Dataset) -> bool:
    """Return whether each cell of each field has its own value, so that a net is a plain sum."""
    method = core.METHODS[attribution.attrs["method"]]
    return method.result == "map" and not method.mixes_fields


def net_amounts(attribution: xr.Dataset, grid: Grid) -> dict[str, float]:
    """Return one storm's net attribution, for each part that its method tells apart, by name."""
    if _tells_cells_apart(attribution):
        fields = [grid.scale(name).title for name in grid.fields]
        heights = [grid.height_name(height) for height in grid.heights]
        names = [" at ".join(filter(None, pair)) for pair in product(fields, heights)]
        return dict(zip(names, signed_sums(attribution, grid).net.ravel().tolist(), strict=True))
    net = core.net_attribution(attribution).isel(storm=0)
    separates = net.attrs["separates"].split()
    by_height = grid.vertical in net.dims and "height" in separates
    titles = {name: grid.scale(name).title for name in grid.fields}
    if "field" in separates:
        return {titles[name]: net for name, net in net["by_field"].to_series().items()}
    if by_height:
        amounts = net["by_height"].to_series()[::-1].items()
        return {f"All fields at {grid.height_name(at)}": net for at, net in amounts}
    return {}


def net_sentence(attribution: xr.Dataset, grid: Grid) -> str:
    """Say which part most raises the forecast, and which most lowers it."""
    amounts = net_amounts(attribution, grid)
    # A gradient says what a change would do, and other methods say what the storm as it is does.
    is_gradient = " per " in core.METHODS[attribution.method].units
    clauses: list[str] = []
    for sign, verb in ((1, "raise"), (-1, "lower")):
        pulling = {name: net for name, net in amounts.items() if sign * net > 0}
        if pulling:
            name = max(pulling, key=lambda each: abs(amounts[each]))
            part = name if name[1:2].isupper() else name[:1].lower() + name[1:]
            does = f"more {part} would most {verb}" if is_gradient else f"{part} most {verb}s"
            clauses.append(
                f"{does} {'it' if clauses else 'the forecast'} (net {amounts[name]:+.3g})"
            )
    return capitalised(", and ".join(clauses) + ".") if clauses else ""


def net_chart(attribution: xr.Dataset, grid: Grid) -> Chart:
    """Return the net amounts as bars, for a method that gives one number a field or height."""
    amounts = net_amounts(attribution, grid)
    names = np.array([name.removeprefix("All fields at ") for name in amounts], object)
    values = np.array(list(amounts.values()))
    notes = tuple(f"{name}: {net:+.3g}" for name, net in amounts.items())
    series = (
        Series(names, values.clip(min=0), kind="bars", colour=RED, notes=notes),
        Series(names, values.clip(max=0), kind="bars", colour=BLUE, notes=notes),
    )
    title = core.METHODS[attribution.method].title
    return Chart(title, Axis(), Axis(attribution_units(attribution.method)), series)


class Sums(NamedTuple):
    """The positive, negative and net sums of a map, each as (field, height)."""

    raising: np.ndarray
    lowering: np.ndarray
    net: np.ndarray


def signed_sums(attribution: xr.Dataset | None, grid: Grid) -> Sums:
    """Return the sums over each panel. The net is NaN where the model doesn't look."""
    maps = grid.stack(attribution)
    raising = np.fmax(maps, 0).sum(axis=(2, 3))
    lowering = np.fmin(maps, 0).sum(axis=(2, 3))
    net = np.where(np.isnan(maps).all(axis=(2, 3)), np.nan, raising + lowering)
    if attribution is not None and not _tells_cells_apart(attribution):
        # A method that moves whole patches repeats each one's effect over its cells.
        true = core.net_attribution(attribution)["radar"].isel(storm=0)
        heights = {grid.vertical: grid.heights} if grid.vertical else {}
        net = true.reindex({"field": grid.fields, **heights}).values.reshape(net.shape)
    return Sums(raising, lowering, net)


def strongest_sentence(attribution: xr.Dataset, grid: Grid) -> str:
    """Say which panel has the most attribution of either sign, which a net can hide."""
    sums = signed_sums(attribution, grid)
    strength = np.nan_to_num(sums.raising - sums.lowering)
    if not (strength.any() and _tells_cells_apart(attribution)):
        return ""
    field, height = np.unravel_index(strength.argmax(), strength.shape)
    title = grid.scale(grid.fields[field]).title
    place = " at ".join(filter(None, [title, grid.height_name(float(grid.heights[height]))]))
    return f"{place} has the most attribution."
