"""Charts in print, which HoloViews' Matplotlib backend draws from the page's own definition."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hookecho.dashboard.figures.paper import Letters, Part, Region, small_ticks, wrapped
from hookecho.dashboard.plots import charts
from hookecho.dashboard.scenes.scene import Chart

_INCHES_A_LETTER = 0.065


def draw_element(axes: Axes, element: Any) -> None:
    """Draw a HoloViews object on some Axes."""
    from matplotlib import pyplot

    renderer = charts.holoviews(["matplotlib"]).Store.renderers["matplotlib"].instance()
    # HoloViews turns interactive mode off, and closes the figure that it is given. So the mode is
    # put back afterwards, and it is given a spare figure.
    with charts.HOLOVIEWS_LOCK, pyplot.ioff():
        renderer.get_plot(element, fig=Figure(), axis=axes)


def draw_chart(axes: Axes, chart: Chart, letter: str = "") -> None:
    """Draw a chart on some Axes, with a panel letter before its title."""
    title = letter + chart.title
    width = axes.bbox.width / axes.figure.dpi
    if len(wrapped(title, width + 0.4)) > 1:
        title = title.replace(": ", "\n", 1)
    draw_element(axes, charts.chart_element(chart._replace(title=title), ["matplotlib"]))
    small_ticks(axes)
    if 0.33 * len(chart.x.ticks) > width:
        axes.tick_params("x", labelrotation=90)


def legend_width(chart: Chart) -> float:
    """Return the inches that a chart's legend needs beside it, or 0 if it stands inside."""
    labels = charts.legend_labels(chart)
    is_beside = len(labels) > charts.MOST_INSIDE
    return 0.55 + _INCHES_A_LETTER * max(map(len, labels)) if is_beside else 0


def chart_part(chart: Chart, width: float = 2.4) -> Part:
    """Return a chart of about this width, with room for its bars' names and for its legend."""
    names = charts.bar_names(chart)
    left = 0.5 + _INCHES_A_LETTER * max(map(len, names), default=0)
    right = 0.14 + legend_width(chart)
    top = 0.4 if chart.square else 0.3

    def draw(region: Region, letters: Letters) -> None:
        draw_chart(region.inside(left, right, top, 0.45).add_axes(), chart, next(letters))

    height = max(1.5, 0.17 * len(names))
    if chart.square:
        width = height = 1.7
    elif legend_width(chart):
        width = 3.4
        height = 2.4
    return Part(left + width + right, height + top + 0.45, draw)
