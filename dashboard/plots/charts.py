"""A scene's charts as HoloViews objects: one definition for the page, print and notebooks.

HoloViews is imported on first use, so that pages without charts don't wait for it. It lays a chart
out, and `_fill` then puts the numbers into the Bokeh figure. A page that shows new numbers calls
`_fill` alone, which is tens of times quicker than an update through HoloViews.
"""

import importlib
import threading
from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import to_hex, to_rgb

from hookecho.dashboard.runtime.tab import Paint, in_turn
from hookecho.dashboard.scenes import lines
from hookecho.dashboard.scenes.scales import NEUTRAL
from hookecho.dashboard.scenes.scene import Axis, Chart, Series

BACKENDS = ("bokeh", "matplotlib")
HOLOVIEWS_LOCK = threading.RLock()
"""HoloViews keeps every object's options in one table, which threads must not change together."""
MOST_INSIDE = 4
"""A legend with more entries than this stands beside its chart."""


def holoviews(backends: Sequence[str]) -> Any:
    """Return HoloViews with these backends loaded. The user's current backend stays current."""
    importlib.import_module("holoviews.plotting.bokeh")
    if "matplotlib" in backends:
        importlib.import_module("holoviews.plotting.mpl")
    return importlib.import_module("holoviews")


def styled(element: Any, backends: Sequence[str], **options: dict[str, Any]) -> Any:
    """Return an element after giving it the options, named by backend, for each of `backends`."""
    options["bokeh"] = {"default_tools": []} | options["bokeh"]
    with HOLOVIEWS_LOCK:
        for backend in backends:
            element.opts(backend=backend, **options[backend])
    return element


def tint(colour: str, strength: float) -> str:
    """Return a colour mixed with white, which print uses because EPS has no transparency."""
    return to_hex(tuple(1 - strength * (1 - np.array(to_rgb(colour)))))


class _Layer(NamedTuple):
    """One HoloViews element. Its columns have the names that its Bokeh glyph reads."""

    kind: str
    columns: dict[str, Any]
    label: str = ""
    colour: str = NEUTRAL
    dashed: bool = False


def _written(value: Any, axis: Axis) -> str:
    if isinstance(value, str):
        return value
    return f"{value:.1%}" if axis.percent else f"{value:.4g}"


def _readout(series: Series, chart: Chart) -> list[str]:
    """Return the words under the cursor for each point."""
    start = f"{series.label}: " if series.label else ""
    return list(series.notes) or [
        f"{start}{_written(x, chart.x)}, {_written(y, chart.y)}"
        for x, y in zip(series.x, series.y, strict=True)
    ]


def bar_names(chart: Chart) -> list[str]:
    """Return the names of the bars, which are listed from the top down."""
    names = (x for series in chart.series if series.kind == "bars" for x in series.x)
    return list(dict.fromkeys(str(name) for name in names if isinstance(name, str)))


def _bars(series: Series, chart: Chart) -> dict[str, Any]:
    """Return the edges of a series' bars. Bars of several series in one place stand side by side."""
    names = bar_names(chart)
    own = series.x[series.y != 0]
    others = [each for each in chart.series if each.kind == "bars"]
    others = [each for each in others if each is series or np.isin(each.x[each.y != 0], own).any()]
    turn = next(k for k, each in enumerate(others) if each is series)
    places = np.array([names.index(x) for x in series.x] if names else series.x, float)
    spacing = 1 if names or len(places) < 2 else np.diff(np.sort(places)).min()
    width = 0.8 * spacing / len(others)
    first = places - 0.4 * spacing + turn * width
    values = np.nan_to_num(np.asarray(series.y, float))
    low = np.minimum(values, 0)
    high = np.maximum(values, 0)
    if names:
        return {"left": low, "bottom": -first - width, "right": high, "top": -first}
    return {"left": first, "bottom": low, "right": first + width, "top": high}


def _guides(chart: Chart) -> list[_Layer]:
    """Return all the guides in at most three layers: solid lines, dashed lines and labels."""
    guides = [series for series in chart.series if series.kind == "guide"]
    layers = []
    for dashed in sorted({guide.dashed for guide in guides}):
        x, y = lines.joined([np.c_[each.x, each.y] for each in guides if each.dashed == dashed]).T
        layers.append(_Layer("guide", {"x": x, "y": y}, dashed=dashed))
    ends = [(guide.x[-1], guide.y[-1], f"{guide.label} ") for guide in guides if guide.label]
    if ends:
        columns = zip(("x", "y", "text"), map(list, zip(*ends, strict=True)), strict=True)
        layers.append(_Layer("labels", dict(columns)))
    return layers


def _layers(chart: Chart) -> list[_Layer]:
    layers = _guides(chart)
    for series in chart.series:
        columns: dict[str, Any]
        if series.kind == "guide":
            continue
        if series.kind == "band":
            columns = {"xs": [[[series.x]]], "ys": [[[series.y]]]}
        else:
            where = (
                _bars(series, chart) if series.kind == "bars" else {"x": series.x, "y": series.y}
            )
            columns = where | {"note": _readout(series, chart)}
        layers.append(_Layer(series.kind, columns, series.label, series.colour, series.dashed))
    # Bands go under all else.
    return sorted(layers, key=lambda layer: layer.kind != "band")


def _values(layers: list[_Layer], *names: str) -> np.ndarray:
    """Return all the numbers that the layers have in some columns."""
    found = [np.ravel(each.columns[k]) for each in layers for k in names if k in each.columns]
    return np.concatenate([[], *found])


def _fitted(axis: Axis, values: np.ndarray) -> Axis:
    """Return an axis with its own limits, or else with limits a little beyond the values."""
    if axis.limits:
        return axis
    values = np.log10(values[values > 0]) if axis.log else values
    values = values[np.isfinite(values)]
    ends = np.array([values.min(), values.max()] if len(values) else [0.0, 1.0])
    ends += np.array([-1, 1]) * (0.05 * np.ptp(ends) or 0.5)
    low, high = 10**ends if axis.log else ends
    return axis._replace(limits=(low, high))


def _axes(chart: Chart, layers: list[_Layer]) -> tuple[Axis, Axis]:
    """Return the horizontal and the vertical axis, each with limits."""
    across = chart.x
    up = chart.y
    if names := bar_names(chart):
        across = chart.y
        ticks = tuple((-k, name) for k, name in enumerate(names))
        up = Axis(chart.x.label, (0.5 - len(names), 0.5), ticks=ticks)
    return (
        _fitted(across, _values(layers, "x", "xs", "left", "right")),
        _fitted(up, _values(layers, "y", "ys", "bottom", "top")),
    )


def legend_labels(chart: Chart) -> list[str]:
    """Return the entries of a chart's legend."""
    labels = (series.label for series in chart.series if series.kind != "guide")
    return list(dict.fromkeys(filter(None, labels)))


def _element(hv: Any, layer: _Layer, backends: Sequence[str]) -> Any:
    """Return a layer as a HoloViews element, styled for each backend."""
    columns = layer.columns
    label = layer.label
    colour = layer.colour
    screen: dict[str, Any]
    paper: dict[str, Any]
    if layer.kind == "band":
        outline = {"x": np.ravel(columns["xs"]), "y": np.ravel(columns["ys"])}
        element = hv.Polygons([outline], label=label)
        screen = {"fill_color": colour, "fill_alpha": 0.25, "line_alpha": 0}
        # HoloViews has a default for each of these, and either would override the other.
        paper = dict.fromkeys(("color", "facecolor"), tint(colour, 0.25)) | {"linewidth": 0}
    elif layer.kind == "bars":
        element = hv.Rectangles(columns, list(columns)[:4], "note", label=label)
        screen = {"fill_color": colour, "line_alpha": 0}
        paper = {"facecolor": colour, "linewidth": 0}
    elif layer.kind == "labels":
        element = hv.Labels(columns, ["x", "y"], "text")
        screen = {"text_align": "right", "text_baseline": "top", "text_font_size": "0.85em"}
        screen["text_color"] = colour
        paper = {"horizontalalignment": "right", "verticalalignment": "top", "size": 6}
        paper["color"] = "0.3"
    elif layer.kind == "points":
        element = hv.Scatter(columns, "x", ["y", "note"], label=label)
        screen = {"color": colour, "size": 8}
        paper = {"color": colour, "s": 16}
    else:
        element = hv.Curve(columns, "x", list(columns)[1:], label=label)
        width, alpha = (1, 0.5) if layer.kind == "guide" else (2, 1)
        dash = "dashed" if layer.dashed else "solid"
        screen = {"color": colour, "alpha": alpha, "line_width": width, "line_dash": dash}
        paper = {"color": tint(colour, alpha), "linewidth": 0.6 * width, "linestyle": dash}
    return styled(element, backends, bokeh=screen | {"show_legend": bool(label)}, matplotlib=paper)


def plain_text(text: str) -> str:
    """Return text that Bokeh won't take for TeX, by putting an invisible joiner in each delimiter."""
    for start, end in ("$$", "\\[", "\\("):
        text = text.replace(start + end, f"{start}\u2060{end}")
    return text


def dress(figure: Any) -> None:
    """Give a Bokeh figure no toolbar, and colours that read on both light and dark."""
    figure.update(
        output_backend="canvas",
        toolbar_location=None,
        min_border=4,
        frame_align=False,
        background_fill_alpha=0,
        border_fill_alpha=0,
        outline_line_alpha=0,
        styles={"font-size": "calc(11px * var(--text, 1))"},
    )
    figure.title.update(text_color=NEUTRAL, text_font_size="0.9em", standoff=4)
    figure.center = [each for each in figure.center if each not in figure.grid]
    for axis in figure.axis:
        axis.update(
            axis_label_text_color=NEUTRAL,
            axis_label_text_font_size="0.9em",
            axis_label_text_font_style="normal",
            axis_line_color=NEUTRAL,
            major_label_text_color=NEUTRAL,
            major_label_text_font_size="0.8em",
            major_tick_line_color=NEUTRAL,
            minor_tick_line_color=None,
        )


def trim_renderers(figure: Any) -> None:
    """Drop or share the models for selecting and muting, which no plot here does, to lighten a tab."""
    first = figure.renderers[0]
    for renderer in figure.renderers:
        renderer.update(selection_glyph=None, nonselection_glyph=None, muted_glyph=None)
        renderer.view.filter = first.view.filter
        renderer.data_source.selection_policy = first.data_source.selection_policy


def _emptiest_corner(layers: list[_Layer], across: Axis, up: Axis) -> str:
    """Return the corner in which a legend hides the fewest points."""
    drawn = [layer for layer in layers if layer.kind in ("line", "points", "bars")]
    sides = []
    for names, axis in ((("x", "left", "right"), across), (("y", "bottom", "top"), up)):
        ends = np.array(axis.limits)
        middle = np.sqrt(ends.prod()) if axis.log else ends.mean()
        sides.append(_values(drawn, *names) > middle)
    right, top = sides
    hidden = {
        "top_right": top & right,
        "bottom_right": ~top & right,
        "top_left": top & ~right,
        "bottom_left": ~top & ~right,
    }
    return min(hidden, key=lambda corner: hidden[corner].sum())


def _fill(figure: Any, chart: Chart, layers: list[_Layer]) -> None:
    """Put a chart's numbers and words into a Bokeh figure that was laid out for one like it."""
    figure.title.text = plain_text(chart.title)
    for renderer, layer in zip(figure.renderers, layers, strict=True):
        renderer.data_source.data = layer.columns
    axes = _axes(chart, layers)
    for extent, axis in zip((figure.x_range, figure.y_range), axes, strict=True):
        start, end = map(float, axis.limits or ())
        extent.update(start=start, end=end, reset_start=start, reset_end=end)
    labels = legend_labels(chart)
    for legend in figure.legend:
        for item, label in zip(legend.items, labels, strict=False):
            item.label = {"value": label}
        if len(labels) <= MOST_INSIDE:
            legend.location = _emptiest_corner(layers, *axes)


def _finish_on_screen(chart: Chart, layers: list[_Layer], plot: Any, _: Any) -> None:
    from bokeh import models

    figure = plot.state
    dress(figure)
    figure.min_border_right = 14
    for drawn, axis in zip((figure.xaxis, figure.yaxis), _axes(chart, layers), strict=True):
        drawn.axis_label = plain_text(axis.label)
        if axis.ticks:
            drawn.ticker = [place for place, _ in axis.ticks]
            drawn.major_label_overrides = {place: plain_text(text) for place, text in axis.ticks}
        elif axis.percent:
            drawn.formatter = models.NumeralTickFormatter(format="0.[0]%")
    for legend in figure.legend:
        legend.update(
            label_text_color=NEUTRAL,
            label_text_font_size="0.8em",
            background_fill_alpha=0,
            border_line_alpha=0,
            click_policy="none",
            glyph_height=12,
            label_height=12,
            margin=4,
            padding=2,
        )
    pairs = zip(figure.renderers, layers, strict=True)
    readable = [renderer for renderer, layer in pairs if "note" in layer.columns]
    figure.add_tools(models.HoverTool(renderers=readable, tooltips="@note"))
    trim_renderers(figure)
    _fill(figure, chart, layers)


def _finish_in_print(chart: Chart, layers: list[_Layer], plot: Any, _: Any) -> None:
    from matplotlib.lines import Line2D
    from matplotlib.ticker import PercentFormatter

    axes = plot.handles["axis"]
    across, up = _axes(chart, layers)
    words = {"parse_math": False, "fontsize": 8}
    axes.set_title(chart.title, **words)
    axes.set(xlim=across.limits, ylim=up.limits, aspect="auto")
    axes.set_box_aspect(1 if chart.square else None)
    axes.tick_params(labelsize=7)
    for drawn, axis in ((axes.xaxis, across), (axes.yaxis, up)):
        drawn.set_label_text(axis.label, **words)
        if axis.ticks:
            drawn.set_ticks(*zip(*axis.ticks, strict=True), parse_math=False)
        elif axis.percent:
            drawn.set_major_formatter(PercentFormatter(1))
    # HoloViews' own legend has no entry for bars or bands.
    keys = {}
    for layer in filter(lambda each: each.label, layers):
        style = {"points": "o", "bars": "s", "band": "s"}.get(layer.kind)
        dashes: Any = "none" if style else "--" if layer.dashed else "-"
        keys[layer.label] = Line2D([], [], color=layer.colour, marker=style, linestyle=dashes)
    texts = list(axes.texts)
    if keys:
        beside = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
        place = beside if len(keys) > MOST_INSIDE else {}
        tight = {"handlelength": 1.3, "handletextpad": 0.4, "borderpad": 0, "borderaxespad": 0.3}
        legend = axes.legend(keys.values(), keys, fontsize=7, frameon=False, **tight, **place)
        texts += legend.get_texts()
    for text in texts:
        text.set_parse_math(False)


def chart_element(chart: Chart, backends: Sequence[str] = BACKENDS) -> Any:
    """Return a chart as a HoloViews overlay, styled for each of `backends`."""
    hv = holoviews(backends)
    layers = _layers(chart) or [_Layer("guide", {"x": [], "y": []})]
    across, up = _axes(chart, layers)
    shared = {"logx": across.log, "logy": up.log, "xlim": across.limits, "ylim": up.limits}
    screen = {
        "hooks": [partial(_finish_on_screen, chart, layers)],
        "legend_position": "right" if len(legend_labels(chart)) > MOST_INSIDE else "top_right",
        "shared_axes": False,
        "width": 340 if chart.square else 640,
        "height": 340,
    }
    paper = {"hooks": [partial(_finish_in_print, chart, layers)], "show_legend": False}
    with HOLOVIEWS_LOCK:
        overlay = hv.Overlay([_element(hv, layer, backends) for layer in layers])
    return styled(overlay, backends, bokeh=shared | screen, matplotlib=shared | paper)


def bokeh_figure(element: Any) -> Any:
    """Return a HoloViews object as a Bokeh figure that fills its cell."""
    from bokeh.document import Document

    # The shared renderer would keep the plot alive, and would replace the theme of the tab.
    renderer = holoviews(["bokeh"]).Store.renderers["bokeh"].instance(theme=None)
    with HOLOVIEWS_LOCK:
        figure = renderer.get_plot(element, doc=Document()).state
    figure.update(sizing_mode="stretch_both", width=None, height=None)
    return figure


def empty_pane() -> Any:
    """Return a Panel pane for a Bokeh figure, which fills its cell."""
    import panel as pn

    return pn.pane.Bokeh(sizing_mode="stretch_both", margin=0, styles={"min-height": "0"})


def _layout(chart: Chart, layers: list[_Layer]) -> tuple[Any, ...]:
    """Return all that `_fill` can't change."""
    labels = ["", *legend_labels(chart)]
    looks = [(each.kind, each.colour, each.dashed, labels.index(each.label)) for each in layers]
    return (looks, *(axis._replace(limits=None) for axis in _axes(chart, layers)))


class ChartView:
    """A place on a page for a chart. `view` is its Panel object, which starts empty."""

    def __init__(self) -> None:
        self.view = empty_pane()
        self._layout: tuple[Any, ...] = ()

    def painter(self, chart: Chart) -> Paint:
        """Prepare a chart, off the event loop.

        The plot is built again only if its series or its axes are of other kinds.
        """
        layers = _layers(chart)
        layout = _layout(chart, layers)
        build = cache(lambda: bokeh_figure(chart_element(chart, ["bokeh"])))
        if layout != self._layout:
            build()

        def paint() -> None:
            if layers and layout == self._layout:
                _fill(self.view.object, chart, layers)
            else:
                self.view.object = build()
                self._layout = layout

        return paint


def charts_painter(views: Iterable[ChartView], charts: Iterable[Chart]) -> Paint:
    """Prepare charts in as many of some places as they need."""
    return in_turn(*(view.painter(chart) for view, chart in zip(views, charts, strict=False)))
