"""A reviewer's outline, drawn by hand on any panel or typed as a box."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from bokeh import models

from hookecho.core.errors import HookechoError
from hookecho.dashboard.plots.base import empty
from hookecho.dashboard.widgets import layout

_MOST_CORNERS = 200


class Outline:
    def __init__(self) -> None:
        self._source = empty("xs", "ys")
        self._source.name = "outline"
        self.box = layout.text_input("Drag on a panel, or type x1 y1 x2 y2 in km", 60)

    def allow_on(self, plot: Any) -> None:
        look = models.Patches(
            xs="xs", ys="ys", fill_color=None, line_color="#8e24aa", line_width=2.5
        )
        tool = models.FreehandDrawTool(
            renderers=[plot.add_glyph(self._source, look)], num_objects=1
        )
        plot.add_tools(tool)
        plot.toolbar.active_drag = tool

    def show(self, corners: Sequence[Sequence[float]]) -> None:
        x, y = np.reshape(corners, (-1, 2)).T / 1000
        self._source.data = (
            {"xs": [x.tolist()], "ys": [y.tolist()]} if len(x) else {"xs": [], "ys": []}
        )
        self.box.param.update(value="", value_input="")

    def corners(self) -> list[list[float]]:
        """As (x, y) in metres; none if nothing was drawn."""
        points = np.empty((0, 2))
        if typed := self.box.value_input.replace(",", " ").split():
            try:
                left, bottom, right, top = map(float, typed)
            except ValueError:
                raise HookechoError(
                    "Not saved: type the box as four numbers, like -14 -5 -4 5."
                ) from None
            points = np.array([(left, bottom), (right, bottom), (right, top), (left, top)])
        elif len(self._source.data["xs"]):
            points = np.array([self._source.data[axis][-1] for axis in ("xs", "ys")], float).T
        points = points[np.isfinite(points).all(axis=1)][:: len(points) // _MOST_CORNERS + 1]
        return np.round(1000 * points).tolist() if len(points) > 2 else []
