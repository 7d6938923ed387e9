"""A vertical section through a storm."""

from typing import Any

import numpy as np
from bokeh.models import ColumnDataSource, Range1d

from hookecho.dashboard.plots.base import chart
from hookecho.dashboard.plots.radar import Picture, draw_picture, edges, picture_data
from hookecho.dashboard.plots.scales import Scale
from hookecho.dashboard.widgets import layout


class Section:
    """Distance against height, both in kilometres."""

    def __init__(self, heights: np.ndarray) -> None:
        self._heights = heights / 1000
        # An image has even rows, so uneven heights are repeated onto their finest spacing.
        spacing = np.diff(self._heights).min(initial=1.0)
        self._even = np.arange(self._heights[0], self._heights[-1] + spacing / 2, spacing)
        self._nearest = np.abs(self._even[:, None] - self._heights).argmin(axis=1)
        self._cells = 0
        self.view = layout.plot(None)

    def frame(self, picture: Picture, along: np.ndarray) -> dict[str, Any]:
        """Prepare a picture whose arrays are (height, distance), off the event loop."""
        parts = ("values", "saliency", "contoured")
        even = picture._replace(**{name: getattr(picture, name)[self._nearest] for name in parts})
        return picture_data(even, along / 1000, self._even)

    def show(self, data: dict[str, Any], scale: Scale, along: np.ndarray) -> None:
        if self._cells != len(along):
            self._source, self._mapper = ColumnDataSource(data, name="section"), scale.mapper()
            ranges = [Range1d(*edges(axis)) for axis in (along / 1000, self._even)]
            figure = chart(x_range=ranges[0], y_range=ranges[1])
            figure.grid.visible = False
            draw_picture(
                figure, self._source, along / 1000, self._even, self._mapper, "$x{0.0}, up $y{0.0}"
            )
            self.view.object = figure
        else:
            self._source.data = data
            self._mapper.update(**scale.colouring())
        self._cells = len(along)
