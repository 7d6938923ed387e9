"""A vertical section through a storm."""

from hookecho.dashboard.layout import grids
from hookecho.dashboard.layout.live import Live, note
from hookecho.dashboard.plots.canvas import Canvas, Lines, set_range
from hookecho.dashboard.plots.raster import Places, Raster, panel_strokes, pixels
from hookecho.dashboard.runtime.tab import Paint, in_turn
from hookecho.dashboard.scenes.lines import edges
from hookecho.dashboard.scenes.scene import Section


class SectionPlot:
    """Distance against height in kilometres."""

    def __init__(self) -> None:
        self._title = Live(styles=grids.DENSE)
        self._canvas = Canvas("section", min_border=4)
        self._canvas.add_axis("left")
        self._canvas.add_axis("below")
        self._raster = Raster(self._canvas)
        self._lines = Lines(self._canvas)
        self.view = grids.grid(self._title, self._canvas.view, rows="auto 1fr", gap=0)

    def painter(self, section: Section) -> Paint:
        """Prepare a section, off the event loop."""
        panel = section.panel
        left, right = edges(section.distances)
        bottom, top = edges(section.km)
        places = Places(
            [left, bottom, right - left, top - bottom],
            [f"{distance:.1f}" for distance in section.distances],
            [f"{km:.1f} km up" for km in section.km],
            [panel.scale.units] * len(section.distances),
        )
        strokes = panel_strokes(panel.lines(section.distances, section.km))

        def paint() -> None:
            self._title.html = note(section.where, panel.scale.title)
            set_range(self._canvas.plot.x_range, left, right)
            set_range(self._canvas.plot.y_range, bottom, top)

        return in_turn(
            paint, self._raster.painter(pixels(panel), places), self._lines.painter(strokes)
        )
