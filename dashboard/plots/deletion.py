"""Deletion curves, with the methods in order of faithfulness."""

import xarray as xr
from bokeh import models

from hookecho import core
from hookecho.dashboard.plots.base import NEUTRAL, chart, empty
from hookecho.dashboard.tasks import Paint
from hookecho.dashboard.widgets import layout
from hookecho.dashboard.widgets.live import Live, render

# Paul Tol's muted colours, which colour-blind readers can tell apart.
_COLOURS = ("#6655cc", "#cc6677", "#44aa99", "#c9a227", "#aa4499", "#3f9fd8", "#999933", "#d55e00")


class DeletionPlot:
    def __init__(self) -> None:
        self._source, self._key = (
            empty("xs", "ys", "colour", "title"),
            Live(styles=layout.DENSE, **layout.FILL),
        )
        self._figure = chart(
            x_range=(0, 8),
            y_range=(0, 1),
            x_axis_label="Radar values deleted, the highest rated first",
        )
        self._figure.yaxis.formatter = models.NumeralTickFormatter(format="0%")
        self._figure.min_border_right = 16
        self._figure.multi_line("xs", "ys", color="colour", line_width=2, source=self._source)
        self._figure.add_tools(models.HoverTool(tooltips="@title"))
        self.view = layout.grid(layout.plot(self._figure), self._key, columns="2fr 1fr", gap=14)

    def prepare(self, curves: xr.Dataset) -> Paint:
        colours = dict(zip(curves["attribution"].values, [*_COLOURS, NEUTRAL], strict=False))
        areas = curves["area"].to_series().dropna().sort_values()
        titles = [
            core.METHODS[name].title if name in core.METHODS else "At random"
            for name in areas.index
        ]
        ticks = {k: f"{100 * share:g}%" for k, share in enumerate(curves["deleted"].values)}
        lines = {
            "xs": [list(ticks)] * len(areas),
            "ys": list(curves["probability"].sel(attribution=areas.index).values),
            "colour": [colours[name] for name in areas.index],
            "title": titles,
        }
        key = render(
            "deletion", rows=zip(titles, lines["colour"], areas, strict=True), storms=curves.storms
        )

        def paint() -> None:
            self._figure.xaxis.ticker, self._figure.xaxis.major_label_overrides = list(ticks), ticks
            self._source.data, self._key.html = lines, key

        return paint
