"""A grid of radar panels with contours, which zoom together."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from bokeh import models
from bokeh.events import Tap

from hookecho.dashboard.plots import marks
from hookecho.dashboard.plots.base import FONT, compact, reset_on_double_click
from hookecho.dashboard.plots.contours import contour_lines
from hookecho.dashboard.plots.scales import Scale
from hookecho.dashboard.widgets import layout
from hookecho.dashboard.widgets.live import Live, render

RIVAL = "#e0199b"
_GAP = 3
_HEADING, _BAR = 18, 24  # pixels
_VALUE = "return isNaN(value) ? 'not observed' : String(+value.toFixed(2))"
_SALIENCY = "return isNaN(value) ? 'none' : (value > 0 ? '+' : '') + value.toPrecision(2)"


class Picture(NamedTuple):
    """What one panel shows. Arrays are (y, x)."""

    values: np.ndarray
    scale: Scale
    label: str = ""
    saliency: np.ndarray | None = None
    """For the readout."""
    contoured: np.ndarray | None = None
    levels: tuple[float, ...] = ()
    hatched: np.ndarray | None = None
    dotted: np.ndarray | None = None
    rival: "Picture | None" = None
    """Another model's contours, drawn in another colour."""


def edges(centres: np.ndarray) -> tuple[float, float]:
    """The outer edges of evenly spaced cells."""
    half = (centres[-1] - centres[0]) / (len(centres) - 1) / 2 if len(centres) > 1 else 0.5
    return float(centres[0] - half), float(centres[-1] + half)


def picture_data(
    picture: Picture, x: np.ndarray, y: np.ndarray, key: object = ""
) -> dict[str, Any]:
    """A picture as one row of a data source, in columns whose names end with `key`."""
    values = picture.values
    saliency = np.full(values.shape, np.nan) if picture.saliency is None else picture.saliency
    contoured = values if picture.contoured is None else picture.contoured
    up, down = contour_lines(x, y, contoured, picture.levels)
    arrays = {"value": values * picture.scale.factor, "saliency": saliency}
    arrays |= {"up_x": up[:, 0], "up_y": up[:, 1], "down_x": down[:, 0], "down_y": down[:, 1]}
    over = np.concatenate([marks.hatch(x, y, picture.hatched), marks.dots(x, y, picture.dotted)])
    arrays |= {"over_x": over[:, 0], "over_y": over[:, 1]}
    if picture.rival:
        theirs = picture_data(picture.rival, x, y)
        arrays |= {
            f"rival_{name}": np.array(theirs[name][0])
            for name in arrays
            if name[:2] in ("up", "do")
        }
    columns: dict[str, Any] = {
        f"{name}{key}": [compact(array) if array.size else []] for name, array in arrays.items()
    }
    return columns | {f"label{key}": [picture.label], f"units{key}": [picture.scale.units]}


class Brushes:
    """What the pictures on a page can share. Every model on a page slows every message to it."""

    def __init__(self) -> None:
        self._rows = models.AllIndices()
        self._value, self._saliency = (models.CustomJSHover(code=c) for c in (_VALUE, _SALIENCY))

    def add(self, plot: Any, source: Any, glyph: Any) -> Any:
        return plot.add_glyph(source, glyph, view=models.CDSView(filter=self._rows))

    def draw_picture(
        self,
        plot: Any,
        source: Any,
        x: np.ndarray,
        y: np.ndarray,
        mapper: Any,
        place: str,
        key: object = "",
    ) -> Any:
        """Give a plot the image, contours and readout of `picture_data`. Returns the image's glyph."""
        (left, right), (bottom, top) = edges(x), edges(y)
        extent = {"x": left, "y": bottom, "dw": right - left, "dh": top - bottom}
        image = self.add(
            plot, source, models.Image(image=f"value{key}", color_mapper=mapper, **extent)
        )
        layers = [("over", marks.COLOUR, []), ("up", "#101010", []), ("down", "#101010", [3, 2])]
        layers += [("rival_up", RIVAL, []), ("rival_down", RIVAL, [3, 2])]
        for name, colour, dash in layers:
            if f"{name}_x{key}" in source.data:
                lines = {"xs": f"{name}_x{key}", "ys": f"{name}_y{key}", "line_dash": dash}
                self.add(plot, source, models.MultiLine(line_color=colour, line_width=1, **lines))
        readout = (
            f'<div style="font-size: 0.8em"><b>@value{key}{{custom}} @units{key}</b><br>'
            f"saliency @saliency{key}{{custom}}<br>{place} km</div>"
        )
        formatters = {f"@value{key}": self._value, f"@saliency{key}": self._saliency}
        plot.add_tools(models.HoverTool(renderers=[image], tooltips=readout, formatters=formatters))
        return image.glyph


class Frame(NamedTuple):
    """Everything that a grid shows at one moment, ready to send."""

    scales: list[list[Scale]]
    data: dict[str, Any]


class RadarGrid:
    """Rows of panels under column headings, with colour bars. All draw from one data source."""

    def __init__(
        self,
        x: np.ndarray,
        y: np.ndarray,
        on_click: Callable[[int, int, float, float], None] | None = None,
        all_labelled: bool = False,
        decorate: Callable[[Any], None] = lambda plot: None,
    ) -> None:
        self._all_labelled, self._decorate = all_labelled, decorate
        self.x, self.y, self._on_click = x / 1000, y / 1000, on_click
        self._scales: list[list[Scale]] = []
        self._mappers: list[Any] = []
        self.source = models.ColumnDataSource()
        self._ranges = [
            models.Range1d(*span, bounds=span, min_interval=3)
            for span in map(edges, (self.x, self.y))
        ]
        self._brushes, self._linear = Brushes(), [models.LinearScale() for _ in "xy"]
        self._headings, self._bars = Live(), Live()
        # Not a GridBox, which fails if the page is laid out while its new panels are being built.
        self._panels = models.Column(sizing_mode="stretch_both")
        self._sized = layout.grid(
            self._headings, layout.plot(self._panels), self._bars, rows="auto 1fr auto", gap=0
        )
        self.view = layout.grid(self._sized, container_type="size", place_items="start center")

    def frame(
        self,
        rows: Sequence[Sequence[Picture]],
        cut: tuple[list[float], list[float]] = ([], []),
        focus: tuple[int, int] | None = None,
    ) -> Frame:
        """Prepare pictures, off the event loop. The panel at `focus` gets a frame and the cut."""
        data: dict[str, Any] = {}
        for r, row in enumerate(rows):
            for c, picture in enumerate(row):
                key = f"_{r}_{c}"
                data |= picture_data(picture, self.x, self.y, key)
                ring = self._marks(cut) if (r, c) == focus else ([], [])
                data |= {f"mark_x{key}": [ring[0]], f"mark_y{key}": [ring[1]]}
        return Frame([[picture.scale for picture in row] for row in rows], data)

    def _marks(self, cut: tuple[list[float], list[float]]) -> tuple[np.ndarray, np.ndarray]:
        (left, right), (bottom, top) = edges(self.x), edges(self.y)
        x = [left, right, right, left, left, np.nan, *cut[0]]
        return compact(x), compact([bottom, bottom, top, top, bottom, np.nan, *cut[1]])

    def show(self, frame: Frame) -> None:
        """Put a frame on the page. The panels are built again only if their number or layers have changed."""
        if frame.data.keys() == self.source.data.keys():
            self.source.data = frame.data
        else:
            self.source = models.ColumnDataSource(frame.data, name="radar")
            self._build(frame.scales)
            self._scales = []
        if frame.scales != self._scales:
            self._colour(frame.scales)

    def _colour(self, scales: list[list[Scale]]) -> None:
        self._scales = scales
        flat = [scale for row in scales for scale in row]
        for mapper, scale in zip(self._mappers, flat, strict=True):
            mapper.update(**scale.colouring())
        self._headings.html = render("columns", headings=[(s.title, s.units) for s in scales[0]])
        bars = list(dict.fromkeys(map(tuple, scales)))
        self._bars.html = render("bars", rows=bars)

        # The panels keep the grid's shape, and are as large as the space allows.
        rows, columns = len(scales), len(scales[0])
        aspect = np.ptp(edges(self.x)) / np.ptp(edges(self.y))
        across = _GAP * (columns - 1)
        down = f"({_GAP * (rows - 1)}px + {_HEADING + _BAR * len(bars)}px * var(--text, 1))"
        side = f"min((100cqw - {across}px) / {columns * aspect}, (100cqh - {down}) / {rows})"
        self._sized.styles = self._sized.styles | {
            "width": f"calc({side} * {columns * aspect} + {across}px)",
            "height": f"calc({side} * {rows} + {down})",
            "justify-self": "center",
        }

    def _build(self, scales: list[list[Scale]]) -> None:
        self._mappers = [scale.mapper() for row in scales for scale in row]
        rows, columns = len(scales), len(scales[0])
        self._panels.styles = layout.grid_styles("1fr " * columns, "1fr " * rows, _GAP)
        self._panels.children = [
            self._panel(r, c, self._mappers[r * columns + c])
            for r in range(rows)
            for c in range(columns)
        ]

    def _panel(self, row: int, column: int, mapper: Any) -> Any:
        key = f"_{row}_{column}"
        zoom = models.WheelZoomTool(maintain_focus=False)
        plot = models.Plot(
            name=f"panel{key}",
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
        self._brushes.draw_picture(
            plot, self.source, self.x, self.y, mapper, "$x{0.0}, $y{0.0}", key
        )
        ring = {"xs": f"mark_x{key}", "ys": f"mark_y{key}"}
        self._brushes.add(
            plot, self.source, models.MultiLine(line_color="#8e24aa", line_width=2, **ring)
        )
        if column == 0 or self._all_labelled:
            corner = {"x": edges(self.x)[0], "y": edges(self.y)[1], "anchor": "top_left"}
            look = {"text_font_size": "0.9em", "text_font_style": "bold", "text_color": "black"}
            box = {"background_fill_color": "white", "background_fill_alpha": 0.8, "padding": 3}
            label = models.Text(text=f"label{key}", **corner, **look, **box)
            self._brushes.add(plot, self.source, label)
        reset_on_double_click(plot)
        self._decorate(plot)
        if self._on_click:
            plot.on_event(Tap, partial(self._clicked, row, column))
        return plot

    def _clicked(self, row: int, column: int, event: Tap) -> None:
        if self._on_click:
            self._on_click(row, column, event.x * 1000, event.y * 1000)
