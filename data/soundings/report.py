"""What every format's parser hands over, and the choice of one sounding among several."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from hookecho.core.support.errors import HookechoError
from hookecho.data.tables.times import typed_time

LAUNCH_WINDOW = pd.Timedelta(minutes=90)
"""How far a launch may be from the nominal time of its sounding."""


class Report(NamedTuple):
    """One of a file's soundings.

    `read` gives its levels in SI units, under the names of `columns.QUANTITIES`. They are indexed
    by line number, unless the index has another name. `launched` says that `time` is that of the
    launch, and not the nominal one. If there is no time, `undated` says why.
    """

    read: Callable[[], pd.DataFrame]
    station: str = ""
    time: pd.Timestamp | None = None
    launched: bool = False
    undated: str = "it states no times, so give none"


def parse_time(text: str, layout: str) -> pd.Timestamp | None:
    """The time in a title, or None. A year of two digits is never put far in the future."""
    time = pd.to_datetime(text, format=layout, errors="coerce")
    if pd.isna(time):
        return None
    if "%y" in layout and time.year > pd.Timestamp.now().year + 1:
        return time - pd.DateOffset(years=100)
    return time


def choose(reports: list[Report], time: str | None) -> Report:
    """The sounding at `time`, or the one launched for it. Without a time, it is the first."""
    if time is None:
        return reports[0]
    wanted = typed_time(time)
    timed = {report.time: report for report in reversed(reports) if report.time is not None}
    if not timed:
        raise HookechoError(f"has no sounding at {time}; {reports[0].undated}")
    nearest = min(timed, key=lambda held: abs(held - wanted))
    if nearest == wanted or (timed[nearest].launched and abs(nearest - wanted) <= LAUNCH_WINDOW):
        return timed[nearest]
    raise HookechoError(
        f"has no sounding at {time}; its times run from {min(timed):%Y-%m-%dT%H:%M} to "
        f"{max(timed):%Y-%m-%dT%H:%M}, and the nearest is {nearest:%Y-%m-%dT%H:%M}"
    )
