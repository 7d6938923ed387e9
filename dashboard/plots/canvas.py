"""A Bokeh plot with one renderer for each kind of mark, built once and then given new data.

The time that a tab takes to open grows with its number of Bokeh models. So all of a plot's lines are
rows of one renderer, whatever their colours, and likewise all its words.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from bokeh import models
from bokeh.events import DoubleTap

from hookecho.dashboard.layout import grids
from hookecho.dashboard.runtime.tab import Paint
from hookecho.dashboard.scenes.scales import NEUTRAL

_FONT = {"font-size": "calc(11px * var(--text, 1))"}


class Stroke(NamedTuple):
    """A line through (point, xy), which breaks at NaN."""

    points: np.ndarray
    colour: str
    width: float = 1.0
    dash: tuple[int, ...] = ()
    alpha: float = 1.0


class Words(NamedTuple):
    """A label. With `is_boxed` it is black on white, to be read over a picture."""

    x: float
    y: float
    text: str
    anchor: str = "center"
    is_boxed: bool = False


def compact(values: Any) -> np.ndarray:
    """Return values as the browser gets them."""
    return np.ascontiguousarray(values, np.float32)


def fixed_range(start: float, end: float) -> Any:
    """Return a range that can be zoomed into, but not out of."""
    return models.Range1d(start, end, bounds=(start, end))


def set_range(extent: Any, start: float, end: float) -> None:
    """Give a range other ends. If they are the same, any zoom stays."""
    if (extent.reset_start, extent.reset_end) != (start, end):
        if extent.bounds:
            extent.bounds = start, end
        extent.update(start=start, end=end, reset_start=start, reset_end=end)


class Canvas:
    """A plot that fills its cell, to which layers are added from the bottom up.

    Attributes
    ----------
    plot, view
        The Bokeh plot, and its Panel pane.
    """

    def __init__(self, name: str, x_range: Any = None, y_range: Any = None, **options: Any) -> None:
        look = {"min_border": 1, "outline_line_color": None, "background_fill_color": None}
        self.plot = models.Plot(
            name=name,
            x_range=x_range or models.Range1d(),
            y_range=y_range or models.Range1d(),
            title=None,
            toolbar_location=None,
            frame_align=False,
            border_fill_color=None,
            styles=_FONT,
            sizing_mode="stretch_both",
            **look | options,
        )
        self.view = grids.plot(self.plot)
        self._rows = models.AllIndices()
        self._selection = {
            "selected": models.Selection(),
            "selection_policy": models.UnionRenderers(),
        }

    def add_axis(self, side: str, ticks: dict[float, str] | None = None, **options: Any) -> None:
        """Add an axis at the "left" or "below". `ticks` gives the places and words of fixed ones."""
        if ticks:
            options |= {"ticker": list(ticks), "major_label_overrides": ticks}
        self.plot.add_layout(models.LinearAxis(minor_tick_line_color=None, **options), side)

    def allow_zoom(self) -> None:
        """Let the wheel zoom, a drag pan, and a double click undo both."""
        zoom = models.WheelZoomTool(maintain_focus=False)
        self.plot.toolbar.update(active_scroll=zoom)
        self.plot.add_tools(zoom, models.PanTool())
        self.plot.js_on_event(DoubleTap, models.CustomJS(code="cb_obj.origin.reset.emit()"))

    def add(self, kind: str, glyph: Any, columns: Sequence[str]) -> Any:
        """Add a glyph with a source of its own, and return their renderer."""
        empty: dict[str, Any] = {column: [] for column in columns}
        source = models.ColumnDataSource(empty, name=f"{self.plot.name} {kind}", **self._selection)
        view = models.CDSView(filter=self._rows)
        renderer = models.GlyphRenderer(data_source=source, glyph=glyph, view=view)
        self.plot.renderers.append(renderer)
        return renderer


class Layer:
    """A renderer of any glyph. A column called "note" is shown under the cursor."""

    def __init__(self, canvas: Canvas, kind: str, glyph: Any, columns: Sequence[str]) -> None:
        self.columns = columns
        self.renderer = canvas.add(kind, glyph, columns)
        self.source = self.renderer.data_source
        if "note" in columns:
            canvas.plot.add_tools(models.HoverTool(renderers=[self.renderer], tooltips="@note"))

    def replace(self, columns: dict[str, Any] | None) -> Paint:
        """Return a paint that replaces the layer's columns, or with None empties them."""
        columns = columns or {name: [] for name in self.columns}
        return partial(setattr, self.source, "data", columns)


class Lines(Layer):
    """All of a plot's lines."""

    def __init__(self, canvas: Canvas) -> None:
        style = {f"line_{name}": name for name in ("width", "alpha")}
        dash = {"field": "dash"}
        glyph = models.MultiLine(xs="x", ys="y", line_color="colour", line_dash=dash, **style)
        super().__init__(canvas, "lines", glyph, ["x", "y", *Stroke._fields[1:]])

    def painter(self, strokes: Sequence[Stroke]) -> Paint:
        """Prepare strokes, off the event loop. Later ones are drawn over earlier ones."""
        strokes = [stroke for stroke in strokes if len(stroke.points)]
        return self.replace(
            {
                "x": [compact(stroke.points[:, 0]) for stroke in strokes],
                "y": [compact(stroke.points[:, 1]) for stroke in strokes],
                "colour": [stroke.colour for stroke in strokes],
                "width": [stroke.width for stroke in strokes],
                "dash": [list(stroke.dash) for stroke in strokes],
                "alpha": [stroke.alpha for stroke in strokes],
            }
        )


class Labels(Layer):
    """All of a plot's words."""

    def __init__(self, canvas: Canvas) -> None:
        glyph = models.Text(
            x="x",
            y="y",
            text="text",
            anchor={"field": "anchor"},
            text_color="colour",
            text_font_size="0.9em",
            padding=2,
            background_fill_color="white",
            background_fill_alpha="box",
        )
        super().__init__(canvas, "words", glyph, ["x", "y", "text", "anchor", "colour", "box"])

    def painter(self, labels: Sequence[Words]) -> Paint:
        """Prepare labels, off the event loop."""
        return self.replace(
            {
                "x": [float(label.x) for label in labels],
                "y": [float(label.y) for label in labels],
                "text": [label.text for label in labels],
                "anchor": [label.anchor for label in labels],
                "colour": ["black" if label.is_boxed else NEUTRAL for label in labels],
                "box": [0.85 if label.is_boxed else 0 for label in labels],
            }
        )


def add_boxes(canvas: Canvas) -> Layer:
    """Add rectangles, each with a colour and a note."""
    edges = ["left", "right", "bottom", "top"]
    glyph = models.Quad(fill_color="colour", line_color=None, **{edge: edge for edge in edges})
    return Layer(canvas, "boxes", glyph, [*edges, "colour", "note"])
