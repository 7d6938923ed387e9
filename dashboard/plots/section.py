"""A vertical section through a storm."""

from typing import Any

from bokeh.models import ColumnDataSource, Range1d

from hookecho.dashboard.layout import grids
from hookecho.dashboard.layout.live import Live, note
from hookecho.dashboard.plots.base import chart
from hookecho.dashboard.plots.panel import PanelGlyphs, colour_mapper, one_row, panel_columns
from hookecho.dashboard.runtime.tab import Paint
from hookecho.dashboard.scenes.lines import edges
from hookecho.dashboard.scenes.scene import Section


class SectionPlot:
    """Distance against height in kilometres."""

    def __init__(self) -> None:
        self._title = Live(styles=grids.DENSE)
        self._source = ColumnDataSource(name="section")
        self._figure = chart(x_range=Range1d(), y_range=Range1d())
        self._figure.grid.visible = False
        self._image: Any = None
        self.view = grids.grid(self._title, grids.plot(self._figure), rows="auto 1fr", gap=0)

    def painter(self, section: Section) -> Paint:
        """Prepare a section, off the event loop."""
        scale = section.panel.scale
        data = one_row(panel_columns(section.panel, section.distances, section.km))
        left, right = edges(section.distances)
        bottom, top = edges(section.km)

        def paint() -> None:
            self._title.html = note(section.where, scale.title)
            self._source.data = data
            if self._image is None:
                axes = section.distances, section.km
                self._image = PanelGlyphs(self._source).add_panel(
                    self._figure, *axes, colour_mapper(scale), "$x{0.0}, $y{0.0} km up"
                )
            self._image.color_mapper.update(**scale.colouring()._asdict())
            self._image.update(x=left, dw=right - left)
            self._figure.x_range.update(start=left, end=right)
            self._figure.y_range.update(start=bottom, end=top)

        return paint
