"""Where real storms are: borders from bundled outlines, other storms of the moment, and reports."""

from typing import Any

import numpy as np
import pandas as pd
from bokeh import models

from hookecho import data
from hookecho.core.weather import geo
from hookecho.dashboard.layout import grids
from hookecho.dashboard.plots.base import chart, compact, empty
from hookecho.dashboard.runtime.tab import Paint
from hookecho.dashboard.scenes.scales import BLUE, NEUTRAL, RED
from hookecho.dashboard.scenes.words import percent
from hookecho.dashboard.state.view import State

_SIDE_KM = 400.0
_BORDERS_KM = 1000.0
_LINE_COLUMNS = ("xs", "ys", "colour", "width")


def _from(here: pd.Series, longitude: Any, latitude: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the kilometres east and north of a storm."""
    origin = here["latitude"], here["longitude"]
    east, north = geo.offset(*origin, np.asarray(latitude), np.asarray(longitude))
    return compact(east / 1000), compact(north / 1000)


def _report_lines(reports: pd.DataFrame, here: pd.Series) -> list[tuple[Any, ...]]:
    """Return the paths of the tornadoes within an hour of a scan, none shorter than 2 km."""
    hour = pd.Timedelta(hours=1)
    has_begun = reports["start_time"] <= here["time"] + hour
    lines = []
    for report in reports[has_begun & (reports["end_time"] >= here["time"] - hour)].itertuples():
        longitudes = report.start_longitude, report.end_longitude
        ends = np.array([longitudes, (report.start_latitude, report.end_latitude)])
        east, north = _from(here, *np.where(np.isnan(ends), ends[:, :1], ends))
        lines.append((east + np.array([-1, 1]), north, RED, 3))
    return lines


class StormMap:
    """In kilometres from the storm, north up. A click on another storm goes to it."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._lines = empty(*_LINE_COLUMNS)
        self._storms = empty("x", "y", "row", "about", "colour", "size")
        self._storms.name = "map"
        self._storms.selected.on_change("indices", self._tapped)
        figure = chart(match_aspect=True, tools="pan,wheel_zoom", min_border=1, name="storm map")
        figure.axis.visible = False
        figure.grid.visible = False
        frame = figure.rect(0, 0, _SIDE_KM, _SIDE_KM, alpha=0)
        figure.x_range.renderers = [frame]
        figure.y_range.renderers = [frame]
        figure.multi_line("xs", "ys", color="colour", line_width="width", source=self._lines)
        dots = figure.scatter("x", "y", color="colour", size="size", source=self._storms)
        dots.nonselection_glyph = None
        figure.add_tools(models.HoverTool(renderers=[dots], tooltips="@about"))
        figure.add_tools(models.TapTool(renderers=[dots]))
        key = "North up" if state.workspace.reports is None else "North up. Red: tornado reports"
        corner = {"x": 4, "y": 3, "x_units": "screen", "y_units": "screen"}
        figure.add_layout(
            models.Label(text=key, text_font_size="10px", text_color=NEUTRAL, **corner)
        )
        self.view = grids.plot(figure)

    def _tapped(self, attribute: str, old: list[int], new: list[int]) -> None:
        if new:
            self._state.storm = int(self._storms.data["row"][new[0]])
            self._storms.selected.indices = []

    def painter(self, row: int) -> Paint:
        """Prepare the map round a storm, off the event loop."""
        workspace = self._state.workspace
        table = workspace.table
        here = table.iloc[row]
        x, y = _from(here, *data.outlines())
        near = np.hypot(x, y) < _BORDERS_KM
        kept = near | np.roll(near, 1)  # The point after each stretch breaks the line.
        track = table.iloc[workspace.track(row)]
        lines = [
            (np.where(near, x, np.nan)[kept], y[kept], NEUTRAL, 1),
            (*_from(here, track["longitude"], track["latitude"]), BLUE, 1.5),
            *(() if workspace.reports is None else _report_lines(workspace.reports, here)),
        ]

        rows = np.flatnonzero((table["time"] - here["time"]).abs() <= pd.Timedelta(minutes=2))
        rows = np.r_[rows[rows != row][:200], row]
        others = table.iloc[rows]
        x, y = _from(here, others["longitude"], others["latitude"])
        forecasts = zip(others["storm"], workspace.probability[rows], strict=True)
        storms = {
            "x": x,
            "y": y,
            "row": rows,
            "about": [f"{name}: {percent(probability)}" for name, probability in forecasts],
            "size": np.where(rows == row, 11, 7),
            "colour": np.where(rows == row, BLUE, NEUTRAL).tolist(),
        }

        def paint() -> None:
            self._lines.data = {
                name: [line[k] for line in lines] for k, name in enumerate(_LINE_COLUMNS)
            }
            self._storms.data = storms

        return paint
