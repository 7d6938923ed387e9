"""The map of a network that forecasts every cell, and the place on it that is explained."""

import numpy as np
import xarray as xr

from hookecho.core.model.region import as_text, cells_at
from hookecho.dashboard.scenes.grid import Grid
from hookecho.dashboard.scenes.scales import BLANK, Scale, colours
from hookecho.dashboard.scenes.scene import Contours, Panel

_SCALE = Scale("Forecast", "P", "%", ("#ffffff", *colours("YlOrRd", 19, 0.0, 0.8)), 0, 100, 100)
MAP_CAPTION = "On the forecast map, pink marks the place that is explained."


def place_text(grid: Grid, corners: np.ndarray) -> str:
    """Write the box round some (point, xy) of a grid as a place that `Model.at` takes."""
    up, across = grid.plane
    spans = {}
    for axis, cells, given in ((across, grid.x, corners[:, 0]), (up, grid.y, corners[:, 1])):
        ends = [np.abs(cells - end).argmin() for end in (given.min(), given.max())]
        spans[axis] = grid.coordinates[axis][ends].tolist()
    return as_text(spans, grid.plane)


def with_map(
    rows: list[list[Panel]], grid: Grid, probability: xr.DataArray, place: str
) -> list[list[Panel]]:
    """Return rows of panels with one more column, in which the lowest shows a result of `predict_map`."""
    values = grid.stack(probability.to_dataset(name=grid.fields[0]))[0, 0]
    marked = None
    if place:
        cells = cells_at(place, xr.Dataset(coords=grid.coordinates), grid.plane)
        marked = Contours(cells.astype(float), (0.3,))
    blank = Panel(np.full_like(values, BLANK), _SCALE)
    label = _SCALE.title if len(rows) > 1 else ""
    column = [*[blank] * (len(rows) - 1), Panel(values, _SCALE, label, rival=marked)]
    return [[*row, panel] for row, panel in zip(rows, column, strict=True)]
