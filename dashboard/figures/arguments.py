"""Checking what a user asks to have drawn, and putting it in the form that scenes take."""

from collections.abc import Sequence
from typing import Literal, TypeVar

import numpy as np
import xarray as xr

from hookecho import core
from hookecho.core.dataset.axes import with_cell_coordinates
from hookecho.core.dataset.fields import grid_axes, gridded_fields
from hookecho.core.dataset.polar import unwrapped
from hookecho.core.dataset.schema import as_batch
from hookecho.core.dataset.values import clean_storms
from hookecho.core.support.errors import HookechoError
from hookecho.dashboard.scenes.grid import Display, Grid

MOST_STORMS = 6
"""The most storms that one figure shows side by side."""
Levels = Sequence[float] | Literal["shared", "own"]
Labelled = TypeVar("Labelled", xr.Dataset, xr.DataArray)


def require_few(storms: xr.Dataset, most: int = MOST_STORMS) -> None:
    """Refuse no storms, or more than fit in one figure. Nothing but their ids is read."""
    ids = as_batch(storms)["storm"].values
    if not len(ids):
        raise HookechoError("there are no storms to draw; choose at least one")
    if len(ids) > most:
        named = ", ".join(map(str, ids[:3])) + (", ..." if len(ids) > 3 else "")
        raise HookechoError(
            f"this figure has room for {most}, but there are {len(ids):,} storms ({named}); "
            "choose fewer, or draw their composite"
        )


def on_plane(storms: Labelled) -> Labelled:
    """Return a dataset whose axes rise, and have coordinates."""
    axes = grid_axes(storms)
    if isinstance(storms, xr.Dataset):
        storms = with_cell_coordinates(storms, axes)
    storms = unwrapped(storms)
    for axis in axes:
        if axis in storms.indexes and not storms.indexes[axis].is_monotonic_increasing:
            storms = storms.sortby(axis)
    return storms


def scans_of(storms: xr.Dataset, most: int = MOST_STORMS) -> list[xr.Dataset]:
    """Return each of a few storms on its own, in memory, as the model would read it."""
    require_few(storms, most)
    batch = on_plane(clean_storms(as_batch(storms)))
    return [batch.isel(storm=[k]) for k in range(batch.sizes["storm"])]


def same_storm(others: xr.Dataset, scan: xr.Dataset, what: str) -> xr.Dataset:
    """Return the one of `others` that has a scan's id."""
    others = as_batch(others)
    name = scan["storm"].item()
    rows = np.flatnonzero(others["storm"].values == name)
    if not len(rows):
        raise HookechoError(f"there is no {what} for {name}; give those of the same storms")
    return others.isel(storm=rows[:1]).compute()


def attribution_of(scan: xr.Dataset, attribution: xr.Dataset | None) -> xr.Dataset | None:
    """Return a scan's own attribution, out of some that were given."""
    if attribution is None:
        return None
    if getattr(attribution, "attrs", {}).get("method") not in core.METHODS:
        raise HookechoError("that is not an attribution; give the result of `core.attribute`")
    return on_plane(same_storm(attribution, scan, "attribution"))


def grid_of(storms: xr.Dataset) -> Grid:
    """Return the grid of some storms, which may be polar."""
    if not gridded_fields(storms):
        raise HookechoError("there are no fields to draw; give storms with variables over y and x")
    return Grid(on_plane(storms))


def checked_display(
    grid: Grid,
    fields: str | Sequence[str] | None,
    heights: float | Sequence[float] | None,
    smoothing: float,
    palette: str,
) -> Display:
    """Return a display, after refusing the choices that a page's controls would not offer."""
    if not 0 <= smoothing <= 100:
        raise HookechoError(f"smoothing must be from 0 to 100 cells, not {smoothing:g}")
    wanted = None if heights is None else np.ravel(heights).tolist()
    if wanted is not None and not grid.vertical:
        raise HookechoError("these storms have no vertical axis; leave out the heights")
    if wanted == []:
        raise HookechoError("there are no heights to draw; give at least one")
    lowest = grid.heights.min()
    highest = grid.heights.max()
    slack = np.ptp(grid.heights) / len(grid.heights) / 2
    for height in wanted or ():
        if not lowest - slack <= height <= highest + slack:
            units = "m" if grid.vertical == "height" else "degrees"
            raise HookechoError(
                f"there is no {grid.vertical} near {height:g}; "
                f"choose from {lowest:g} to {highest:g} {units}"
            )
    names = [fields] if isinstance(fields, str) else fields
    return grid.display(names, wanted, smoothing, palette=palette)


def checked_levels(levels: Levels) -> Levels:
    """Return contour levels in rising order, or the name of a rule for choosing them."""
    if isinstance(levels, str):
        if levels in ("shared", "own"):
            return levels
    elif np.ndim(levels) == 1 and len(levels) and all(0 < level < np.inf for level in levels):
        return sorted(set(map(float, levels)))
    raise HookechoError(
        f"the levels can't be {levels!r}; give 'shared', 'own' or a list of positive numbers"
    )


def require_optimised(optimised: xr.Dataset) -> None:
    """Refuse storms that are not the result of an optimisation."""
    if "probability_history" not in optimised:
        raise HookechoError("those storms were not optimised; give the result of `core.optimize`")
