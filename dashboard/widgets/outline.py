"""A reviewer's outline, drawn by hand on any panel or typed as a box."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from bokeh import models

from hookecho.core.support.errors import HookechoError
from hookecho.dashboard.plots.base import empty
from hookecho.dashboard.scenes.lines import OUTLINE_COLOUR

Corners = tuple[tuple[float, float], ...]
"""As (x, y), in thousandths of the units that the panels show: metres, for kilometres."""
_MOST_CORNERS = 200


def _corners(km: np.ndarray) -> Corners:
    km = km[np.isfinite(km).all(axis=1)]
    if len(km) < 3:
        return ()
    return tuple(map(tuple, np.round(1000 * km[:: math.ceil(len(km) / _MOST_CORNERS)]).tolist()))


def box_corners(typed: str) -> Corners:
    """Return the corners of a box typed as x1 y1 x2 y2, in kilometres."""
    try:
        left, bottom, right, top = np.asarray_chkfinite(typed.replace(",", " ").split(), float)
    except ValueError:
        raise HookechoError("Not saved: type the box as four numbers, like -14 -5 -4 5.") from None
    return _corners(np.array([(left, bottom), (right, bottom), (right, top), (left, top)]))


class Outline:
    """The outline on the panels. `changed` is called whenever it is drawn or replaced."""

    def __init__(self, changed: Callable[[], Any]) -> None:
        self._source = empty("xs", "ys")
        self._source.name = "outline"
        self._source.on_change("data", lambda attr, old, new: changed())

    def allow_on(self, plot: Any) -> None:
        """Show the outline on a panel, and let a drag there draw it."""
        look = models.Patches(
            xs="xs", ys="ys", fill_color=None, line_color=OUTLINE_COLOUR, line_width=2.5
        )
        tool = models.FreehandDrawTool(
            renderers=[plot.add_glyph(self._source, look)], num_objects=1
        )
        plot.add_tools(tool)
        plot.toolbar.active_drag = tool

    def show(self, corners: Corners) -> None:
        """Replace the outline."""
        x, y = np.reshape(corners, (-1, 2)).T / 1000
        self._source.data = (
            {"xs": [x.tolist()], "ys": [y.tolist()]} if len(x) else {"xs": [], "ys": []}
        )

    def corners(self) -> Corners:
        """Return the corners of what was drawn last, if anything was."""
        xs, ys = (self._source.data[axis] for axis in ("xs", "ys"))
        return _corners(np.array([xs[-1], ys[-1]], float).T) if len(xs) else ()
