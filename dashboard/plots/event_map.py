"""An event's map on the page.

The browser zooms and pans at once, and the server then sends the radar afresh for what is on show.
So a step costs the same at any zoom, and every gate can be seen.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from bokeh import events, models

from hookecho.core.dataset.fields import KNOWN_FIELDS
from hookecho.dashboard.layout import grids
from hookecho.dashboard.plots.canvas import Canvas, Labels, Layer, Lines, Stroke, Words
from hookecho.dashboard.runtime.tab import Paint, in_turn
from hookecho.dashboard.scenes.event_map import EventMap, Mark
from hookecho.dashboard.scenes.radar_picture import NARROWEST, SHAPE, WIDEST, Picture, View
from hookecho.dashboard.scenes.scales import NEUTRAL, NO_ECHO
from hookecho.data.radar import lowest_tilt

_CLICK_REACH = 0.08  # of the way from the middle of the map to its side
_READOUT = """
const [east, north] = [special_vars.x, special_vars.y]
const bearing = (Math.atan2(east, north) * 180 / Math.PI + 360) % 360
return `${words[value]} at ${bearing.toFixed(0)}°, ${Math.hypot(east, north).toFixed(1)} km`
"""


def _code_words(field: str) -> list[str]:
    """Return the readout for each code of a field."""
    units = KNOWN_FIELDS[field].units.removeprefix("1")
    words = [f"{value:.4g} {units}" for value in lowest_tilt.decoded(np.arange(256), field)]
    words[lowest_tilt.NO_ECHO] = "No echo"
    words[lowest_tilt.UNMEASURED] = "Not measured"
    return words


class MapPlot:
    """The map, as large as its cell allows.

    Parameters
    ----------
    on_storm
        Takes the row of a storm that is clicked.
    on_view
        Takes the view that the user has zoomed or panned to, or None for a double click.
    """

    def __init__(
        self, on_storm: Callable[[int], Any], on_view: Callable[[View | None], Any]
    ) -> None:
        self._on_storm = on_storm
        self._on_view = on_view
        self._view: View | None = None
        self._colours: tuple[str, ...] = ()
        across = models.Range1d(min_interval=2 * NARROWEST, max_interval=2 * WIDEST)
        look = {"outline_line_color": NEUTRAL, "background_fill_color": NO_ECHO}
        canvas = Canvas("event", across, **look)
        self.plot = canvas.plot
        zoom = models.WheelZoomTool(speed=0.002)
        self.plot.toolbar.update(active_scroll=zoom)
        self.plot.add_tools(zoom, models.PanTool())
        self.plot.on_event(events.RangesUpdate, self._moved)
        self.plot.on_event(events.DoubleTap, lambda event: on_view(None))
        self.plot.on_event(events.Tap, self._clicked)

        self._mapper = models.LinearColorMapper(palette=[NO_ECHO], low=-0.5, high=255.5)
        image = models.Image(
            image="code", x="x", y="y", dw="width", dh="height", color_mapper=self._mapper
        )
        self.picture = Layer(canvas, "picture", image, ["code", "x", "y", "width", "height"])
        self._readout = models.CustomJSHover(code=_READOUT)
        hover = {"tooltips": "@code{words}", "formatters": {"@code": self._readout}}
        self.plot.add_tools(models.HoverTool(renderers=[self.picture.renderer], **hover))
        self.lines = Lines(canvas)
        dot = models.Scatter(
            x="x", y="y", size="size", marker="shape", fill_color="colour", line_width=1.5
        )
        self.marks = Layer(canvas, "marks", dot, Mark._fields)
        self._labels = Labels(canvas)

        height = f"min(100cqw / {SHAPE}, 100cqh)"
        sized = grids.grid(canvas.view, width=f"calc({height} * {SHAPE})", height=height)
        grids.restyle(sized, {"justify-self": "center"})
        self.view = grids.grid(sized, container_type="size", place_items="start center")

    def _moved(self, event: Any) -> None:
        reach = np.clip((event.x1 - event.x0) / 2, NARROWEST, WIDEST)
        view = View.read(View((event.x0 + event.x1) / 2, (event.y0 + event.y1) / 2, reach).text())
        if view and view != self._view:
            self._view = view
            self._on_view(view)

    def _clicked(self, event: Any) -> None:
        marks = self.marks.source.data
        away = np.hypot(np.subtract(marks["x"], event.x), np.subtract(marks["y"], event.y))
        away[np.less(marks["row"], 0)] = np.inf
        # A click anywhere on a storm's core will do, however far the map is zoomed in.
        if self._view and away.min(initial=np.inf) < max(_CLICK_REACH * self._view.reach, 10):
            self._on_storm(marks["row"][away.argmin()])

    def _picture_painter(self, picture: Picture | None, view: View) -> Paint:
        if picture is None:
            return self.picture.replace(None)
        left, right, bottom, top = view.edges
        place = {"x": [left], "y": [bottom], "width": [right - left], "height": [top - bottom]}
        replace = self.picture.replace({"code": [picture.codes], **place})

        def paint() -> None:
            if picture.colours != self._colours:
                self._colours = picture.colours
                self._mapper.palette = picture.colours
                self._readout.args = {"words": _code_words(picture.field)}
            replace()

        return paint

    def _show(self, view: View) -> None:
        if view != self._view:
            self._view = view
            left, right, bottom, top = view.edges
            self.plot.x_range.update(start=left, end=right)
            self.plot.y_range.update(start=bottom, end=top)

    def painter(self, shown: EventMap) -> Paint:
        """Prepare a map, off the event loop."""
        marks = {name: [mark[k] for mark in shown.marks] for k, name in enumerate(Mark._fields)}
        return in_turn(
            lambda: self._show(shown.view),
            self._picture_painter(shown.picture, shown.view),
            self.lines.painter([Stroke(*line) for line in shown.lines]),
            self.marks.replace(marks),
            self._labels.painter([Words(*label) for label in shown.labels]),
        )
