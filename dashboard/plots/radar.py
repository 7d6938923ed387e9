"""A scene's grid of panels, which zoom together."""

import html
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from bokeh import models
from bokeh.events import Tap

from hookecho.dashboard.layout import grids
from hookecho.dashboard.layout.live import Live, render
from hookecho.dashboard.plots.base import FONT, compact, reset_on_double_click
from hookecho.dashboard.plots.panel import PanelGlyphs, colour_mapper, one_row, panel_columns
from hookecho.dashboard.runtime.tab import Paint
from hookecho.dashboard.scenes.grid import Grid
from hookecho.dashboard.scenes.lines import NO_LINE, OUTLINE_COLOUR, edges, joined
from hookecho.dashboard.scenes.scales import Scale
from hookecho.dashboard.scenes.scene import Panels

_UNPACK = Path(__file__).with_name("unpack.js").read_text("utf-8")
_GAP_PIXELS = 3
_HEADING_PIXELS = 18
_BAR_PIXELS = 24


def _packed(columns: dict[str, Any]) -> dict[str, list[Any]]:
    """Return all the arrays as one. Bokeh would write to the socket twice for each."""
    texts = {name: [value] for name, value in columns.items() if isinstance(value, str)}
    arrays = {name: value for name, value in columns.items() if name not in texts}
    shapes = {name: array.shape for name, array in arrays.items()}
    numbers = np.concatenate([array.ravel() for array in arrays.values()])
    return {"numbers": [numbers], "contents": [json.dumps({"shapes": shapes, "texts": texts})]}


class RadarGrid:
    """Rows of panels under column headings, with colour bars and a distance scale.

    Parameters
    ----------
    grid
        The grid of every scene that it will show.
    on_click
        Takes the row and column of a clicked panel, and the x and y of the click.
    decorate
        Takes each panel's Bokeh plot as it is built.

    Attributes
    ----------
    columns : dict
        What is on show: each panel's `panel_columns`, with names that end in _ROW_COLUMN.
    """

    def __init__(
        self,
        grid: Grid,
        on_click: Callable[[int, int, float, float], None] | None = None,
        decorate: Callable[[Any], None] = lambda plot: None,
    ) -> None:
        self._grid = grid
        self._on_click = on_click
        self._decorate = decorate
        self.columns: dict[str, Any] = {}
        self._scales: list[list[Scale]] = []
        self._mappers: list[Any] = []
        self._sent: Any = None
        self._ranges = [
            models.Range1d(*edges(axis), bounds=edges(axis), min_interval=np.ptp(edges(axis)) / 16)
            for axis in (grid.x, grid.y)
        ]
        self._linear = [models.LinearScale(), models.LinearScale()]
        self._headings = Live()
        self._bars = Live()
        # A GridBox would fail if the page were laid out while its new panels were being built.
        self._panels = models.Column(sizing_mode="stretch_both")
        parts = self._headings, grids.plot(self._panels), self._bars
        self._sized = grids.grid(*parts, rows="auto 1fr auto", gap=0)
        self.view = grids.grid(self._sized, container_type="size", place_items="start center")

    def painter(
        self, panels: Panels, focus: tuple[int, int] | None = None, cut: np.ndarray = NO_LINE
    ) -> Paint:
        """Prepare panels, off the event loop. The one at `focus` gets a frame, and the line `cut`."""
        grid = self._grid
        left, right = edges(grid.x)
        bottom, top = edges(grid.y)
        frame = np.array(
            [(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)]
        )
        columns: dict[str, Any] = {}
        for r, row in enumerate(panels.rows):
            for c, panel in enumerate(row):
                suffix = f"_{r}_{c}"
                columns |= panel_columns(panel, grid.x, grid.y, suffix)
                if not panel.label:
                    del columns[f"label{suffix}"]
                if focus:
                    marks = joined([frame, cut]) if (r, c) == focus else NO_LINE
                    columns[f"mark_x{suffix}"] = compact(marks[:, 0])
                    columns[f"mark_y{suffix}"] = compact(marks[:, 1])
        scales = [[panel.scale for panel in row] for row in panels.rows]
        return partial(self._show, columns, _packed(columns), scales)

    def _show(
        self, columns: dict[str, Any], packed: dict[str, Any], scales: list[list[Scale]]
    ) -> None:
        """The panels are built again only if their number or their layers have changed."""
        if columns.keys() == self.columns.keys():
            self._sent.data = packed
        else:
            self._build(columns, scales)
        self.columns = columns
        if scales != self._scales:
            self._colour(scales)

    def _colour(self, scales: list[list[Scale]]) -> None:
        self._scales = scales
        flat = [scale for row in scales for scale in row]
        for mapper, scale in zip(self._mappers, flat, strict=True):
            mapper.update(**scale.colouring()._asdict())
        self._headings.html = render("columns", headings=[(s.title, s.units) for s in scales[0]])
        bars = list(dict.fromkeys(map(tuple, scales)))
        self._bars.html = render("bars", rows=bars)

        # The panels keep the grid's shape, and are as large as the space allows.
        rows = len(scales)
        wide = len(scales[0]) * np.ptp(edges(self._grid.x)) / np.ptp(edges(self._grid.y))
        gaps = f"{_GAP_PIXELS * (len(scales[0]) - 1)}px"
        words = _HEADING_PIXELS + _BAR_PIXELS * len(bars)
        margins = f"({_GAP_PIXELS * (rows - 1)}px + {words}px * var(--text, 1))"
        side = f"min((100cqw - {gaps}) / {wide}, (100cqh - {margins}) / {rows})"
        size = {
            "width": f"calc({side} * {wide} + {gaps})",
            "height": f"calc({side} * {rows} + {margins})",
        }
        grids.restyle(self._sized, size | {"justify-self": "center"})

    def _build(self, columns: dict[str, Any], scales: list[list[Scale]]) -> None:
        source = models.ColumnDataSource(one_row(columns), name="radar", syncable=False)
        self._sent = models.ColumnDataSource({"numbers": [], "contents": []})
        self._sent.js_on_change("data", models.CustomJS(args={"target": source}, code=_UNPACK))
        self._scales = []
        self._mappers = []
        glyphs = PanelGlyphs(source)
        plots = []
        for r, row in enumerate(scales):
            for c, scale in enumerate(row):
                self._mappers.append(colour_mapper(scale))
                plots.append(self._plot(glyphs, columns, r, c))
        plots[-1].add_layout(self._scale_bar())
        styles = grids.grid_styles("1fr " * len(scales[0]), "1fr " * len(scales), _GAP_PIXELS)
        self._panels.update(styles=styles, children=plots, tags=[self._sent])

    def _scale_bar(self) -> Any:
        units = self._grid.units
        kind = models.MetricLength() if units == "km" else models.Metric(base_unit=units)
        return models.ScaleBar(
            range=self._ranges[0],
            unit=units,
            dimensional=kind,
            location="bottom_right",
            bar_length=0.25,
            margin=2,
            padding=3,
            label_standoff=1,
            label_text_font_size="10px",
            label_text_color="black",
            border_line_color=None,
            background_fill_color="white",
            background_fill_alpha=0.8,
        )

    def _plot(self, glyphs: PanelGlyphs, columns: dict[str, Any], row: int, column: int) -> Any:
        grid = self._grid
        suffix = f"_{row}_{column}"
        zoom = models.WheelZoomTool(maintain_focus=False)
        plot = models.Plot(
            name=f"panel{suffix}",
            x_range=self._ranges[0],
            y_range=self._ranges[1],
            x_scale=self._linear[0],
            y_scale=self._linear[1],
            toolbar=models.Toolbar(tools=[zoom, models.PanTool()], active_scroll=zoom),
            toolbar_location=None,
            min_border=1,
            frame_align=False,
            styles=FONT,
            sizing_mode="stretch_both",
            background_fill_color=None,
            border_fill_color=None,
            title=None,
            outline_line_color="#b0b0b0",
        )
        place = f"$x{{0.0}}, $y{{0.0}} {html.escape(grid.units)}"
        glyphs.add_panel(plot, grid.x, grid.y, self._mappers[-1], place, suffix)
        if f"mark_x{suffix}" in columns:
            marks = {"xs": f"mark_x{suffix}", "ys": f"mark_y{suffix}"}
            glyphs.add(plot, models.MultiLine(line_color=OUTLINE_COLOUR, line_width=2, **marks))
        if f"label{suffix}" in columns:
            corner = {"x": edges(grid.x)[0], "y": edges(grid.y)[1], "anchor": "top_left"}
            look = {"text_font_size": "0.9em", "text_font_style": "bold", "text_color": "black"}
            box = {"background_fill_color": "white", "background_fill_alpha": 0.8, "padding": 3}
            glyphs.add(plot, models.Text(text=f"label{suffix}", **corner, **look, **box))
        reset_on_double_click(plot)
        self._decorate(plot)
        if on_click := self._on_click:
            plot.on_event(Tap, lambda event: on_click(row, column, event.x, event.y))
        return plot
