"""A hodograph in knots, coloured by 3 km layers."""

from typing import Any

import numpy as np
from bokeh import models

from hookecho.dashboard.plots.base import chart, clear, empty
from hookecho.dashboard.scenes.scales import NEUTRAL
from hookecho.dashboard.scenes.sounding import Winds

_RINGS = np.arange(20, 181, 20)


class Hodograph:
    """The plot keeps its scales equal, whatever the shape of its cell."""

    def __init__(self) -> None:
        self._layers = empty("u", "v", "colour")
        self._marks = empty("u", "v", "text", "marker", "anchor", "offset")
        self._points = empty("u", "v", "km", "knots")
        self._corners = empty("u", "v")
        figure = chart(name="hodograph", match_aspect=True, min_border=0)
        figure.axis.visible = False
        figure.grid.visible = False
        corners = figure.scatter("u", "v", alpha=0, source=self._corners)
        for axis in (figure.x_range, figure.y_range):
            axis.update(renderers=[corners], range_padding=0)

        faint = {"line_color": NEUTRAL, "line_alpha": 0.35}
        figure.circle(0, 0, radius=_RINGS, fill_color=None, **faint)
        figure.segment([-200, 0], [0, -200], [200, 0], [0, 200], **faint)
        words: dict[str, Any] = {"text_font_size": "9px", "text_color": NEUTRAL}
        labels = [f"{_RINGS[0]} kt", *map(str, _RINGS[1:])]
        figure.text(0, _RINGS, labels, anchor="bottom_right", x_offset=-2, **words)
        figure.multi_line("u", "v", color="colour", line_width=2.5, source=self._layers)
        points = figure.scatter("u", "v", size=7, alpha=0, source=self._points)
        figure.scatter("u", "v", marker="marker", size=7, color=NEUTRAL, source=self._marks)
        figure.text(
            "u", "v", "text", y_offset="offset", anchor="anchor", source=self._marks, **words
        )
        figure.add_tools(models.HoverTool(renderers=[points], tooltips="@km{0.0} km: @knots{0} kt"))
        self.figure = figure

    def show(self, winds: Winds | None) -> None:
        """Show the winds and the motions, or nothing."""
        if winds is None:
            clear(self._layers, self._marks, self._points)
            return
        u, v, colours = zip(*winds.layers(), strict=True)
        self._layers.data = {"u": list(u), "v": list(v), "colour": list(colours)}
        points = {"u": winds.u, "v": winds.v, "km": winds.km, "knots": np.hypot(winds.u, winds.v)}
        self._points.data = {name: values[::4].tolist() for name, values in points.items()}
        above = [winds.label_is_above(name) for name in winds.motions]
        self._marks.data = {
            "u": [east for east, _ in winds.motions.values()],
            "v": [north for _, north in winds.motions.values()],
            "text": list(winds.motions),
            "marker": ["circle" if name == "RM" else "triangle" for name in winds.motions],
            "anchor": ["bottom_center" if is_above else "top_center" for is_above in above],
            "offset": [-4 if is_above else 4 for is_above in above],
        }
        self._corners.data = {
            axis: [middle - winds.reach, middle + winds.reach]
            for axis, middle in zip("uv", winds.centre, strict=True)
        }
