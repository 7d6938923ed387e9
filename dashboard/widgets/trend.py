"""The forecast at each scan of a storm's track."""

from typing import NamedTuple

import numpy as np

from hookecho.core.dataset.schema import is_simulated
from hookecho.dashboard.layout.live import render
from hookecho.dashboard.scenes.scales import largest, round_up
from hookecho.dashboard.scenes.words import outcomes
from hookecho.dashboard.state.workspace import Environment, Workspace


class _Scan(NamedTuple):
    row: int
    label: int
    probability: float
    along: float
    """From 0 at the first scan to 1 at the last."""
    when: str


def trend(workspace: Workspace, row: int, environment: Environment | None) -> str:
    """Return the trend's HTML, in which a click picks a scan's row."""
    rows = workspace.track(row)
    probability = workspace.probability[rows]
    # Once all are scored, NaN is a forecast that was withheld, and would be again.
    if environment or (workspace.scored < workspace.size and np.isnan(probability).any()):
        probability = workspace.forecast(rows, environment)
    times = workspace.columns["time"][rows]
    minutes = (times - times[0]) / np.timedelta64(1, "m")
    if np.isnan(minutes).any():
        minutes = np.arange(len(rows))
        when = [f"scan {scan + 1}" for scan in minutes]
    elif is_simulated(workspace.storms):
        when = [f"{each:.0f} min" for each in minutes]
    else:
        when = [f"{time[11:]}Z" for time in np.datetime_as_string(times, "m")]
    along = minutes / minutes.max() if minutes.max() else minutes + 0.5
    columns = zip(rows, workspace.columns["label"][rows], probability, along, when, strict=True)
    scans = [scan for scan in map(_Scan._make, columns) if np.isfinite(scan.probability)]
    top = round_up(max(largest(probability), 0.01))
    words = outcomes(workspace.model.spec.output.event)
    return render("trend", scans=scans, current=row, top=top, outcomes=words)
