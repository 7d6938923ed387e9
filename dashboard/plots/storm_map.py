"""Where real storms are: borders from bundled outlines, other storms of the moment, and reports."""

from typing import Any

import numpy as np
import pandas as pd
from bokeh import models

from hookecho import data
from hookecho.core.weather import geo
from hookecho.dashboard.plots.base import BLUE, NEUTRAL, RED, chart, compact, empty
from hookecho.dashboard.state import State
from hookecho.dashboard.tasks import Paint
from hookecho.dashboard.widgets import layout
from hookecho.dashboard.widgets.live import percent

_REACH = 250.0  # km each way


class StormMap:
    """In kilometres from the storm, north up. A click on another storm goes to it."""

    def __init__(self, state: State) -> None:
        self._workspace = state.workspace
        self.located = bool(state.workspace.table["latitude"].notna().any())
        if not self.located:
            return
        self._lines = empty("xs", "ys", "colour", "width")
        self._storms = empty("x", "y", "row", "about", "colour", "size")
        self._storms.name = "map"
        figure = chart(match_aspect=True, tools="pan,wheel_zoom", min_border=1, name="storm map")
        figure.axis.visible = figure.grid.visible = False
        frame = figure.rect(0, 0, 1.6 * _REACH, 1.6 * _REACH, alpha=0)
        figure.x_range.renderers = figure.y_range.renderers = [frame]
        figure.multi_line("xs", "ys", color="colour", line_width="width", source=self._lines)
        dots = figure.scatter("x", "y", color="colour", size="size", source=self._storms)
        dots.nonselection_glyph = None
        figure.add_tools(
            models.HoverTool(renderers=[dots], tooltips="@about"), models.TapTool(renderers=[dots])
        )
        words = {
            "text_font_size": "10px",
            "text_color": NEUTRAL,
            "x_units": "screen",
            "y_units": "screen",
        }
        figure.add_layout(
            models.Label(x=4, y=3, text="North up. Red lines: tornado reports", **words)
        )

        def tapped(attribute: str, old: list[int], new: list[int]) -> None:
            if new:
                state.storm = int(self._storms.data["row"][new[0]])
                self._storms.selected.indices = []

        self._storms.selected.on_change("indices", tapped)
        self.view = layout.plot(figure)

    def prepare(self, row: int) -> Paint:
        if not self.located:
            return lambda: None
        workspace = self._workspace
        table, here = workspace.table, workspace.table.iloc[row]

        def plane(longitude: Any, latitude: Any) -> tuple[np.ndarray, np.ndarray]:
            origin = here["latitude"], here["longitude"]
            east, north = geo.offset(*origin, np.asarray(latitude), np.asarray(longitude))
            return compact(east / 1000), compact(north / 1000)

        x, y = plane(*data.outlines())
        near = np.hypot(x, y) < 4 * _REACH
        kept = near | np.roll(near, 1)  # with one more point, which breaks the line
        lines: list[tuple[Any, ...]] = [(np.where(near, x, np.nan)[kept], y[kept], NEUTRAL, 1)]
        track = table.iloc[workspace.track(row)]
        lines.append((*plane(track["longitude"], track["latitude"]), BLUE, 1.5))
        if (reports := workspace.reports) is not None:
            hour = pd.Timedelta(hours=1)
            during = (reports["end_time"] >= here["time"] - hour) & (
                reports["start_time"] <= here["time"] + hour
            )
            for report in reports[during].itertuples():
                ends = np.array(
                    [
                        [report.start_longitude, report.end_longitude],
                        [report.start_latitude, report.end_latitude],
                    ]
                )
                east, north = plane(*np.where(np.isnan(ends), ends[:, :1], ends))
                lines.append((east + np.array([-1, 1]), north, RED, 3))
        rows = np.flatnonzero((table["time"] - here["time"]).abs() <= pd.Timedelta(minutes=2))
        rows = np.r_[rows[rows != row][:200], row]
        others = table.iloc[rows]
        x, y = plane(others["longitude"], others["latitude"])
        about = [
            f"{name}: {percent(p)}"
            for name, p in zip(others["storm"], workspace.probability[rows], strict=True)
        ]
        storms = {"x": x, "y": y, "row": rows, "about": about, "size": np.where(rows == row, 11, 7)}
        storms["colour"] = np.where(rows == row, BLUE, NEUTRAL).tolist()

        def paint() -> None:
            self._lines.data = dict(
                zip(
                    ("xs", "ys", "colour", "width"),
                    map(list, zip(*lines, strict=True)),
                    strict=True,
                )
            )
            self._storms.data = storms

        return paint
