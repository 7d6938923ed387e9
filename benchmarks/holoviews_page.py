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
from hookecho.dashboard.library import Library, Store
from hookecho.dashboard.plots import contours
from hookecho.dashboard.plots.scales import field_scale
from hookecho.dashboard.server import LOOPBACK, free_port
from hookecho.dashboard.state import State
from hookecho.dashboard.tasks import Session
from hookecho.dashboard.widgets.keys import Keys
from hookecho.data.bundled import archive_forecasts

hv.extension("bokeh")


def page(library: Library) -> Any:
    workspace = library.workspace("", "")
    state = State(workspace, library, Session(library.queue))

    @lru_cache(1)
    def case(storm: int) -> tuple[np.ndarray, np.ndarray, tuple[float, ...]]:
        found = workspace.case(storm, None, core.Method())
        smooth = contours.smoothed(found.saliency, 1)
        return found.radar, smooth, contours.contour_levels(smooth)

    def panel(row: int, field: int, storm: int, heights: list[int]) -> Any:
        radar, saliency, levels = case(storm)
        scale, at = field_scale(workspace.fields[field]), (field, heights[row])
        image = hv.Image((workspace.x, workspace.y, radar[at] * scale.factor))
        lines = partial(hv.operation.contours, hv.Image((workspace.x, workspace.y, saliency[at])))
        look = {"cmap": ["black"], "show_legend": False}
        return (
            image.opts(cmap=list(scale.palette), clim=(scale.low, scale.high), tools=["hover"])
            * lines(levels=list(levels)).opts(**look)
            * lines(levels=[-level for level in levels[::-1]]).opts(line_dash="dashed", **look)
        ).opts(width=140, height=140, xaxis=None, yaxis=None)

    streams = {"storm": state.param.storm, "heights": state.param.heights}
    maps = [
        hv.DynamicMap(partial(panel, r, f), streams=streams) for r in (2, 1, 0) for f in range(4)
    ]
    actions = {"ArrowRight": partial(state.step, 1), "ArrowUp": partial(state.climb, 1)}
    return pn.Column(
        hv.Layout(maps).cols(4), Keys(actions | {"ArrowDown": partial(state.climb, -1)})
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    store = Store(data.default_archive(), forecasts=archive_forecasts())
    shared = Library({"": store}, {"": data.teaching_model()})
    port = free_port(0)
    server = pn.serve(lambda: page(shared), port, LOOPBACK, show=False, start=False, verbose=False)
    server.start()
    print(f"http://localhost:{port}/", flush=True)
    server.io_loop.start()
