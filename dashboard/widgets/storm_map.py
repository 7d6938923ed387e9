"""Where real storms are: borders from bundled outlines, other storms of the moment, and reports."""

from typing import Any

import numpy as np
import pandas as pd
from bokeh import events, models

from hookecho.dashboard.layout import grids
from hookecho.dashboard.plots.canvas import Canvas, Labels, Layer, Lines, Stroke, Words
from hookecho.dashboard.runtime.tab import Paint, in_turn
from hookecho.dashboard.scenes.places import Origin
from hookecho.dashboard.scenes.scales import BLUE, NEUTRAL, RED
from hookecho.dashboard.scenes.words import percent
from hookecho.dashboard.state.view import State

_REACH_KM = 200.0
_MOST_STORMS = 200


def _report_lines(reports: pd.DataFrame, origin: Origin, time: pd.Timestamp) -> list[Stroke]:
    """Return the paths of the tornadoes within an hour of a scan, none shorter than 2 km."""
    hour = pd.Timedelta(hours=1)
    near = reports[(reports["start_time"] <= time + hour) & (reports["end_time"] >= time - hour)]
    return [Stroke(path + np.array([(-1, 0), (1, 0)]), RED, width=3) for path in origin.paths(near)]


class StormMap:
    """In kilometres from the storm, north up. A click on another storm goes to it."""

    def __init__(self, state: State) -> None:
        self._state = state
        ranges = [models.Range1d(-_REACH_KM, _REACH_KM) for _ in "xy"]
        canvas = Canvas("map", *ranges, outline_line_color=NEUTRAL)
        canvas.allow_zoom()
        canvas.plot.on_event(events.Tap, self._clicked)
        self._lines = Lines(canvas)
        dot = models.Scatter(x="x", y="y", size="size", fill_color="colour", line_color=None)
        self.storms = Layer(canvas, "storms", dot, ["x", "y", "row", "note", "colour", "size"])
        key = "North up" if state.workspace.reports is None else "North up. Red: tornado reports"
        Labels(canvas).painter([Words(-_REACH_KM, -_REACH_KM, key, "bottom_left")])()
        self._across = canvas.plot.x_range
        self.view = grids.grid(canvas.view, aspect_ratio="1", height="auto")

    def _clicked(self, event: Any) -> None:
        storms = self.storms.source.data
        distances = np.hypot(np.subtract(storms["x"], event.x), np.subtract(storms["y"], event.y))
        if np.fmin.reduce(distances, initial=np.inf) < (self._across.end - self._across.start) / 30:
            self._state.storm = int(storms["row"][np.nanargmin(distances)])

    def painter(self, row: int) -> Paint:
        """Prepare the map round a storm, off the event loop."""
        workspace = self._state.workspace
        table = workspace.table
        here = table.iloc[row]
        origin = Origin(here["latitude"], here["longitude"])
        track = table.iloc[workspace.track(row)]
        lines = [
            Stroke(origin.borders(), NEUTRAL),
            Stroke(origin.km(track["latitude"], track["longitude"]), BLUE, 1.5),
        ]
        if workspace.reports is not None:
            lines += _report_lines(workspace.reports, origin, here["time"])

        rows = np.flatnonzero((table["time"] - here["time"]).abs() <= pd.Timedelta(minutes=2))
        rows = np.setdiff1d(rows, list(self._state.withheld)).astype(int)
        rows = np.r_[rows[rows != row][:_MOST_STORMS], row]
        others = table.iloc[rows]
        x, y = origin.km(others["latitude"], others["longitude"]).T
        forecasts = zip(others["storm"], workspace.probability[rows], strict=True)
        storms = {
            "x": x.tolist(),
            "y": y.tolist(),
            "row": rows.tolist(),
            "note": [f"{name}: {percent(probability)}" for name, probability in forecasts],
            "size": np.where(rows == row, 11, 7).tolist(),
            "colour": np.where(rows == row, BLUE, NEUTRAL).tolist(),
        }
        return in_turn(self._lines.painter(lines), self.storms.replace(storms))
