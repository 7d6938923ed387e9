"""The baseline for stepping: the same 12 panels, as plain HoloViews DynamicMaps.

It gets its storms and saliency from the same code as the Storms page, so only the drawing differs.
"""

from functools import lru_cache, partial
from typing import Any

import holoviews as hv
import numpy as np
import panel as pn
import torch

from hookecho import core, data
from hookecho.dashboard.application.server import LOOPBACK, free_port
from hookecho.dashboard.application.window import Window
from hookecho.dashboard.runtime.tab import Tab
from hookecho.dashboard.scenes import lines
from hookecho.dashboard.state.library import Library
from hookecho.dashboard.state.stores import simulated
from hookecho.dashboard.state.view import State

hv.extension("bokeh")


def page(library: Library) -> Any:
    """Return the twelve panels, which the arrow keys step through."""
    workspace = library.workspace("", "")
    grid = workspace.grid
    tab = Tab(library.scheduler, lambda paint: paint())
    state = State(workspace, library, tab)

    @lru_cache(1)
    def case(storm: int) -> tuple[np.ndarray, np.ndarray, tuple[float, ...]]:
        found = workspace.case(storm, None, core.Method(), workspace.model)
        smooth = lines.smoothed(grid.stack(found.explanation), 1)
        return grid.stack(found.storm), smooth, lines.contour_levels(smooth)

    def panel(row: int, field: int, storm: int, heights: list[float]) -> Any:
        radar, saliency, levels = case(storm)
        scale = grid.scale(grid.fields[field])
        at = field, grid.height_index(heights[row])
        image = hv.Image((grid.x, grid.y, radar[at] * scale.factor))
        contours = partial(hv.operation.contours, hv.Image((grid.x, grid.y, saliency[at])))
        look = {"cmap": ["black"], "show_legend": False}
        return (
            image.opts(cmap=list(scale.palette), clim=(scale.low, scale.high), tools=["hover"])
            * contours(levels=list(levels)).opts(**look)
            * contours(levels=[-level for level in levels[::-1]]).opts(line_dash="dashed", **look)
        ).opts(width=140, height=140, xaxis=None, yaxis=None)

    streams = {"storm": state.param.storm, "heights": state.param.heights}
    maps = [
        hv.DynamicMap(partial(panel, r, f), streams=streams) for r in (2, 1, 0) for f in range(4)
    ]
    keys = {
        "ArrowRight": partial(state.step, 1),
        "ArrowUp": partial(state.climb, 1),
        "ArrowDown": partial(state.climb, -1),
    }
    return pn.Column(hv.Layout(maps).cols(4), Window(tab, keys, {"screen": str}))


if __name__ == "__main__":
    torch.set_num_threads(1)
    shared = Library({"": simulated()}, {"": data.teaching_model()})
    port = free_port(0)
    server = pn.serve(lambda: page(shared), port, LOOPBACK, show=False, start=False, verbose=False)
    server.start()
    print(f"http://localhost:{port}/", flush=True)
    server.io_loop.start()
