"""The scene of a ranking of neurons."""

import numpy as np
import xarray as xr

from hookecho.dashboard.scenes.grid import Display, Grid
from hookecho.dashboard.scenes.scene import Block, Compass, Panel, Panels, Scene
from hookecho.dashboard.scenes.words import event_noun


def neuron_rows(ranking: xr.Dataset) -> list[np.ndarray]:
    """Return the places of the neurons that fire for the event, and of those that fire without."""
    return [np.flatnonzero(ranking["tornadic"].values == kind) for kind in (True, False)]


def neurons_scene(ranking: xr.Dataset, grid: Grid, display: Display, event: str) -> Scene:
    """Return each neuron's composite, in the display's first field at its lowest height."""
    field = display.fields[0]
    height = display.heights[0]
    scale = grid.scale(field, display.palette)
    at = (grid.fields.index(field), grid.height_index(height))
    places = neuron_rows(ranking)
    blank = Panel(np.full((len(grid.y), len(grid.x)), np.nan), scale, "none")
    rows = []
    for mark, row_places in zip("▲▽", places, strict=True):
        row = [blank] * max(map(len, places))
        for column, k in enumerate(row_places):
            label = f"{mark} {ranking['neuron'].values[k]}: AUC {ranking['auc'].values[k]:.2f}"
            row[column] = Panel(grid.images(ranking.isel(neuron=[k]))[at], scale, label)
        rows.append(row)
    caption = (
        f"Each panel is the composite of a neuron's top {ranking.sizes['place']} storms. The top "
        f"row (▲) fires for {event_noun(event)}, and the lower (▽) for the other storms."
    )
    panels = Panels(grid, rows, caption, Compass() if grid.along_motion else None).north_up(
        xr.Dataset()
    )
    title = ", ".join(filter(None, [f"Layer {ranking.layer}", grid.height_name(height)]))
    return Scene([Block(title, panels)], notes=list(filter(None, [ranking.caveat])))
