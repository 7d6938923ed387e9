"""Finding the tornado reports for an event."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from hookecho.core.support.errors import HookechoError
from hookecho.core.weather.labels import LEAD
from hookecho.data.download.samples import SAMPLES, fetch_sample, samples_folder
from hookecho.data.events.volumes import Period
from hookecho.data.tables.reports import read_reports

_SAMPLE = "spc-reports"
_UNKNOWN = "Every label is unknown, and no tornado is shown"
_FIX = "give a table from SPC or Storm Events with --reports"


def event_reports(
    period: Period, files: Sequence[Path], may_download: bool
) -> tuple[pd.DataFrame | None, str]:
    """Return the reports in `files`, or else SPC's. If there are none for the period, say why."""
    if not files:
        saved = samples_folder() / SAMPLES[_SAMPLE].path
        if not (may_download or saved.exists()):
            return None, f"{_UNKNOWN}, since there are no reports on this computer; {_FIX}."
        try:
            files = [fetch_sample(_SAMPLE) if may_download else saved]
        except HookechoError as error:
            return None, f"{_UNKNOWN}, since the reports couldn't be fetched: {error}."
    reports = read_reports(files)
    first = reports["start_time"].min().floor("D")
    last = reports["end_time"].max().floor("D")
    if period.end + pd.Timedelta(seconds=LEAD) < first or period.start.floor("D") > last:
        span = f"{first:%Y-%m-%d} to {last:%Y-%m-%d}"
        return None, f"{_UNKNOWN}, since the reports run only from {span}; {_FIX}."
    return reports, ""
