"""A vertical section through a storm."""

from typing import Any

import numpy as np
from bokeh.models import ColumnDataSource, Range1d

from hookecho.dashboard.plots.base import chart
from hookecho.dashboard.plots.radar import Brushes, Picture, edges, picture_data
from hookecho.dashboard.plots.scales import signed_scale
from hookecho.dashboard.tasks import Paint


class Section:
    """Distance against height, both in kilometres."""

    def __init__(self, x: np.ndarray, heights: np.ndarray) -> None:
        # An image has even rows, so uneven heights are repeated onto their finest spacing.
        km = heights / 1000
        spacing = np.diff(km).min(initial=1.0)
        self._even = np.arange(km[0], km[-1] + spacing / 2, spacing)
        self._nearest = np.abs(self._even[:, None] - km).argmin(axis=1)
        blank = Picture(np.zeros((len(self._even), len(x))), signed_scale(1))
        self._source = ColumnDataSource(picture_data(blank, x / 1000, self._even), name="section")
        self._mapper = blank.scale.mapper()
        self.figure = chart(x_range=Range1d(*edges(x / 1000)), y_range=Range1d(*edges(self._even)))
        self.figure.grid.visible = False
        place = "$x{0.0}, up $y{0.0}"
        self._image = Brushes().draw_picture(
            self.figure, self._source, x / 1000, self._even, self._mapper, place
        )

    def prepare(self, picture: Picture, along: np.ndarray) -> Paint:
        """For a picture whose arrays are (height, distance), with the distances in metres."""
        even: dict[str, Any] = {
            name: getattr(picture, name)[self._nearest]
            for name in ("values", "saliency", "contoured")
        }
        data = picture_data(
            picture._replace(hatched=None, rival=None, **even), along / 1000, self._even
        )
        left, right = edges(along / 1000)

        def paint() -> None:
            self._source.data = data
            self._mapper.update(**picture.scale.colouring())
            self._image.update(x=left, dw=right - left)
            self.figure.x_range.update(start=left, end=right)

        return paint
