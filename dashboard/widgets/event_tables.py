"""The parts of the Event page that are words and tables. In each, a click picks what it names."""

import numpy as np
import pandas as pd

from hookecho.core.verify.lead_time import MISSES
from hookecho.dashboard.layout.live import render
from hookecho.dashboard.scenes.event_map import probability_colours
from hookecho.dashboard.scenes.replay import Replay, tornado_name
from hookecho.dashboard.scenes.scales import largest

_MOST_ROWS = 300


def timeline(replay: Replay) -> str:
    """Return a cell for each volume, coloured by its highest forecast, and marked for a tornado."""
    times = replay.times
    highest = replay.scans.groupby("volume_number")["probability"].max().reindex(range(len(times)))
    has_tornado = np.zeros(len(times), bool)
    left, right, bottom, top = replay.whole.edges
    x, y = replay.paths[:, 0].T
    for report in replay.tornadoes[
        (left < x) & (x < right) & (bottom < y) & (y < top)
    ].itertuples():
        first = times.searchsorted(report.start_time)
        if report.end_time >= times[0]:
            has_tornado[first : max(times.searchsorted(report.end_time, "right"), first + 1)] = True
    colours = probability_colours(highest.to_numpy())
    volumes = zip(times.strftime("%H:%M"), highest, colours, has_tornado, strict=True)
    return render("event_timeline", volumes=list(volumes))


def lead_table(replay: Replay, threshold: float) -> str:
    """Return each tornado's lead time, and the alarms that no tornado is known to have followed."""
    found = replay.lead_times(threshold)
    if found is None:
        return render("event_leads", summary="")
    rows = dict(zip(replay.scans["storm"], replay.scans.index, strict=True))
    tornadoes = found.tornadoes[:_MOST_ROWS]
    names = list(map(tornado_name, tornadoes["rating"], tornadoes["start_time"]))
    alarms = found.alarms[found.alarms["outcome"] != "verified"][:_MOST_ROWS]
    return render(
        "event_leads",
        summary=found.summary(),
        tornadoes=list(tornadoes.assign(name=names).itertuples()),
        alarms=list(alarms.itertuples()),
        rows=rows,
        misses=MISSES,
    )


def changes_table(changes: pd.DataFrame | None, since: str, units: str) -> str:
    """Return `attribution_changes` with a bar for each. Without any, `since` says why."""
    if changes is None or changes.empty:
        return render("event_changes", changes=[], since=since, units=units)
    widths = 50 * changes["change"].abs() / (largest(changes["change"].to_numpy()) or 1)
    rows = list(changes.assign(width=widths).itertuples())
    return render("event_changes", changes=rows, since=since, units=units)
