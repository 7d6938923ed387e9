"""A scene's grid of panels on the page. They are one Bokeh plot, and zoom together."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from bokeh import events, models

from hookecho.dashboard.layout import grids
from hookecho.dashboard.layout.live import Live, render
from hookecho.dashboard.plots.canvas import Canvas, Labels, Lines, set_range
from hookecho.dashboard.plots.mosaic import Mosaic, Zoom
from hookecho.dashboard.plots.raster import Raster
from hookecho.dashboard.runtime.tab import Paint, in_turn
from hookecho.dashboard.scenes.lines import NO_LINE, OUTLINE_COLOUR, edges
from hookecho.dashboard.scenes.scales import Scale
from hookecho.dashboard.scenes.scene import Panels

_HEADING_PIXELS = 18
_BAR_PIXELS = 24
_FEWEST_CELLS = 4
_WHEEL_SECONDS = 0.25
"""One turn of a wheel is many events, and zooms once."""


class RadarGrid:
    """Rows of panels under column headings, with colour bars and a distance scale.

    Parameters
    ----------
    on_click
        Takes the row and column of a clicked panel, and the x and y of the click.
    on_draw
        With this, a drag draws and doesn't pan. It takes what was drawn, as (point, xy).

    Attributes
    ----------
    mosaic : Mosaic or None
        What is on show.
    """

    def __init__(
        self,
        on_click: Callable[[int, int, float, float], Any] | None = None,
        on_draw: Callable[[np.ndarray], Any] | None = None,
    ) -> None:
        self.mosaic: Mosaic | None = None
        self._zoom = Zoom()
        self._zoomed_at = 0.0
        self._grabbed = np.zeros(2)
        self._outline = NO_LINE
        self._repaint: Callable[[], Paint] | None = None
        self._scales: list[list[Scale]] = []

        self._canvas = Canvas("radar")
        self.raster = Raster(self._canvas)
        self.lines = Lines(self._canvas)
        self.labels = Labels(self._canvas)
        self._listen(on_click, on_draw)
        self._legend = Live(styles={"grid-area": "1 / 1 / -1"}, **grids.FILL)
        self._canvas.view.styles = {"grid-area": "2 / 1", "min-height": "0"}
        self._sized = grids.grid(self._legend, self._canvas.view, gap=0)
        self.view = grids.grid(self._sized, container_type="size", place_items="start center")

    def _listen(self, on_click: Callable | None, on_draw: Callable | None) -> None:
        plot = self._canvas.plot
        plot.on_event(events.MouseWheel, self._wheeled)
        plot.on_event(events.DoubleTap, lambda event: self.zoom(Zoom()))
        if on_click:
            plot.on_event(events.Tap, partial(self._clicked, on_click))
        if on_draw:
            glyph = models.MultiLine(xs="xs", ys="ys", line_color=OUTLINE_COLOUR, line_width=2)
            pen = self._canvas.add("pen", glyph, ["xs", "ys"])
            pen.data_source.on_change("data", lambda attr, old, new: self._drawn(on_draw, pen, new))
            plot.add_tools(models.FreehandDrawTool(renderers=[pen], num_objects=1))
            plot.toolbar.active_drag = plot.tools[-1]
        else:
            plot.on_event(events.PanStart, self._grab)
            plot.on_event(events.PanEnd, self._release)

    def _clicked(self, on_click: Callable, event: Any) -> None:
        if self.mosaic:
            x, y = self.mosaic.coordinates(np.array([[event.x, event.y]]))[0]
            on_click(*self.mosaic.panel_at(event.x, event.y), x, y)

    def _drawn(self, on_draw: Callable, pen: Any, columns: dict[str, Any]) -> None:
        if self.mosaic and len(columns["xs"]):
            places = np.array([columns["xs"][-1], columns["ys"][-1]], float).T
            places = places[np.isfinite(places).all(axis=1)]
            pen.data_source.data = {"xs": [], "ys": []}
            if len(places) > 1:
                on_draw(self.mosaic.coordinates(places))

    def _fractions(self, mosaic: Mosaic, x: float, y: float) -> np.ndarray:
        """Return where a place in the picture is in the whole grid, from 0 to 1 each way."""
        grid = mosaic.panels.grid
        low, high = np.transpose([edges(grid.x), edges(grid.y)])
        return (mosaic.coordinates(np.array([[x, y]]))[0] - low) / (high - low)

    def _wheeled(self, event: Any) -> None:
        if self.mosaic is None or time.monotonic() - self._zoomed_at < _WHEEL_SECONDS:
            return
        self._zoomed_at = time.monotonic()
        factor = self._zoom.factor * 2 if event.delta > 0 else self._zoom.factor // 2
        grid = self.mosaic.panels.grid
        if 1 <= factor <= min(len(grid.x), len(grid.y)) / _FEWEST_CELLS:
            # The place under the cursor stays under it.
            cursor = self._fractions(self.mosaic, event.x, event.y)
            middle = cursor + (self._zoom[1:] - cursor) * self._zoom.factor / factor
            self.zoom(Zoom(factor, *middle))

    def _grab(self, event: Any) -> None:
        self._grabbed = np.array([event.x, event.y])

    def _release(self, event: Any) -> None:
        if self.mosaic:
            size = self.mosaic.x.size, self.mosaic.y.size
            moved = (self._grabbed - (event.x, event.y)) / size / self._zoom.factor
            self.zoom(Zoom(self._zoom.factor, *(self._zoom[1:] + moved)))

    def zoom(self, zoom: Zoom) -> None:
        """Show another part of every panel."""
        half = 0.5 / zoom.factor
        self._zoom = Zoom(zoom.factor, *np.clip(zoom[1:], half, 1 - half))
        if self._repaint:
            self._repaint()()

    def show_outline(self, corners: np.ndarray) -> None:
        """Draw a closed line, given as (corner, xy), on every panel from now on."""
        self._outline = corners
        if self._repaint:
            self._repaint()()

    def painter(
        self, panels: Panels, focus: tuple[int, int] | None = None, cut: np.ndarray = NO_LINE
    ) -> Paint:
        """Prepare panels, off the event loop. The one at `focus` gets a frame, and the line `cut`."""
        zoom = self._zoom
        outline = self._outline
        mosaic = Mosaic(panels, zoom)
        layers = in_turn(
            self.raster.painter(*mosaic.picture()),
            self.lines.painter(mosaic.strokes(focus, cut, outline)),
            self.labels.painter(mosaic.labels()),
        )

        def paint() -> None:
            self._repaint = partial(self.painter, panels, focus, cut)
            if zoom != self._zoom or outline is not self._outline:
                self._repaint()()
                return
            self.mosaic = mosaic
            self._arrange(mosaic)
            layers()

        return paint

    def _arrange(self, mosaic: Mosaic) -> None:
        """Write the headings and colour bars, and make the panels as large as the space allows."""
        scales = [[panel.scale for panel in row] for row in mosaic.panels.rows]
        if scales == self._scales:
            return
        self._scales = scales
        set_range(self._canvas.plot.x_range, 0, mosaic.width)
        set_range(self._canvas.plot.y_range, 0, mosaic.height)
        bars = list(dict.fromkeys(map(tuple, scales)))
        self._legend.html = render("legend", rows=bars)

        shape = (mosaic.width * mosaic.x.span / mosaic.x.size) / (
            mosaic.height * mosaic.y.span / mosaic.y.size
        )
        above = f"calc({_HEADING_PIXELS}px * var(--text, 1))"
        below = f"calc({_BAR_PIXELS * len(bars)}px * var(--text, 1))"
        height = f"min(100cqw / {shape}, 100cqh - {above} - {below})"
        size = {
            "width": f"calc({height} * {shape})",
            "height": f"calc({height} + {above} + {below})",
            "grid-template-rows": f"{above} minmax(0,1fr) {below}",
            "justify-self": "center",
        }
        grids.restyle(self._sized, size)
