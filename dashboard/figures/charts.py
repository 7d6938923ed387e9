"""Charts in print, which HoloViews' Matplotlib backend draws from the page's own definition."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hookecho.dashboard.figures.paper import Letters, Part, Region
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
    lettered = chart._replace(title=letter + chart.title)
    draw_element(axes, charts.chart_element(lettered, ["matplotlib"]))


def chart_part(chart: Chart) -> Part:
    """Return a chart with room for its bars' names and for a legend that stands beside it."""
    names = charts.bar_names(chart)
    left = 0.65 + _INCHES_A_LETTER * max(map(len, names), default=0)
    labels = [series.label for series in chart.series if series.kind != "guide" and series.label]
    right = 0.18
    if len(set(labels)) > charts.MOST_INSIDE:
        right += 0.55 + _INCHES_A_LETTER * max(map(len, labels))

    def draw(region: Region, letters: Letters) -> None:
        draw_chart(region.inside(left, right, 0.3, 0.5).add_axes(), chart, next(letters))

    width = max(2.4, 0.07 * (len(chart.title) + 4) - 0.3)
    height = 2.6 if chart.square or right > 0.5 else max(1.6, 0.17 * len(names))
    return Part(left + (2.6 if chart.square else width) + right, height + 0.8, draw)
