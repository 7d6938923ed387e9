"""Verification as warnings are verified: tornado by tornado, and alarm by alarm."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.dataset.schema import NONTORNADIC, TORNADIC
from hookecho.core.support.errors import HookechoError
from hookecho.core.verify.skill import matched
from hookecho.core.weather import geo
from hookecho.core.weather.events import event_table
from hookecho.core.weather.labels import LEAD, tornado_links

USUAL_THRESHOLD = 0.1
MISSES = ("late", "missed", "no storm")
"""The outcomes of a tornado that count against the forecasts."""
_TORNADO_OUTCOMES = ("warned", "late", "missed", "no forecast", "under way", "no storm")
"""From the best to the worst, for a tornado that several radars saw."""
_HOUR = pd.Timedelta(seconds=LEAD)
_NEAR_THE_STORMS = 100_000.0  # m
_TIME = "datetime64[ns]"
_REPORT_COLUMNS = ["start_time", "start_latitude", "start_longitude", "rating"]
_TORNADO_COLUMNS = {
    "report": int,
    "outcome": object,
    "lead_minutes": float,
    "at_least": bool,
    "highest": float,
    "track": object,
    "storm": object,
}
_ALARM_COLUMNS = {
    "start_time": _TIME,
    "end_time": _TIME,
    "outcome": object,
    "highest": float,
    "track": object,
    "storm": object,
}


class LeadTimes(NamedTuple):
    """The result of `lead_times`, which describes its tables."""

    threshold: float
    tornadoes: pd.DataFrame
    alarms: pd.DataFrame

    def summary(self) -> str:
        """Return the counts and the median lead time, in two sentences."""
        outcomes = self.tornadoes["outcome"]
        leads = self.tornadoes["lead_minutes"][outcomes == "warned"]
        misses = outcomes.isin(MISSES).sum()
        unscored = len(outcomes) - len(leads) - misses
        median = f" (median lead {leads.median():.0f} min)" if len(leads) else ""
        rest = f", {unscored:,} not scored" if unscored else ""
        alarms = self.alarms["outcome"].value_counts()
        return (
            f"Tornadoes: {len(leads):,} warned{median}, {misses:,} missed{rest}. "
            f"Alarms: {alarms.get('verified', 0):,} verified, {alarms.get('false', 0):,} false, "
            f"{alarms.get('unknown', 0):,} of unknown outcome."
        )


class _Linked(NamedTuple):
    """One event's scans, the tornadoes of its time and place, and the links between the two."""

    scans: pd.DataFrame
    reports: pd.DataFrame
    links: pd.DataFrame


def _linked(scans: pd.DataFrame, reports: pd.DataFrame) -> _Linked:
    links = tornado_links(scans, reports)
    links["time"] = pd.to_datetime(links["second"].astype(float), unit="s")
    during = reports[reports["start_time"].between(*scans["time"].iloc[[0, -1]])]
    latitude, longitude = (
        during[["start_latitude", "start_longitude"]].to_numpy(float).T[:, :, None]
    )
    away = geo.distance(latitude, longitude, scans["latitude"], scans["longitude"]).min(axis=1)
    near = during.index[away <= _NEAR_THE_STORMS]
    return _Linked(scans, reports.loc[near.union(links["report"].unique())], links)


def _tornado(event: _Linked, number: int, threshold: float) -> tuple[Any, ...]:
    """Return a tornado's row. Its storm is the first track that was nearest to it."""
    links = event.links[event.links["report"] == number]
    if links.empty:
        return number, "no storm", np.nan, False, np.nan, "", ""
    start = event.reports.at[number, "start_time"]
    track = event.scans[event.scans["track"] == links["track"].iloc[0]]
    scans = track[track["time"].between(start - _HOUR, links["time"].iloc[-1])]
    before = scans[scans["time"] <= start]
    alarmed = scans[scans["probability"] >= threshold]
    lead = np.nan
    scan = track.loc[(track["time"] - start).abs().idxmin()]
    if start < event.scans["time"].iloc[0]:
        outcome = "under way"
    elif len(alarmed):
        scan = alarmed.iloc[0]
        lead = (start - scan["time"]).total_seconds() / 60
        outcome = "warned" if lead >= 0 else "late"
    elif len(before) and before["probability"].isna().all():
        outcome = "no forecast"
    else:
        outcome = "missed"
    at_least = outcome == "warned" and scan["time"] == event.scans["time"].iloc[0]
    highest = before["probability"].max()
    return number, outcome, lead, at_least, highest, scan["track"], scan["storm"]


def _alarms(event: _Linked, threshold: float) -> Iterator[tuple[Any, ...]]:
    """Yield a row for each unbroken run of a track's forecasts that reach the threshold."""
    scans = event.scans.dropna(subset="probability")
    is_alarm = scans["probability"] >= threshold
    runs = (~is_alarm).groupby(scans["track"]).cumsum()
    for (track, _), run in scans[is_alarm].groupby(["track", runs[is_alarm]]):
        first, last = run["time"].iloc[[0, -1]]
        tornadic = event.links["time"][event.links["track"] == track]
        if tornadic.between(first, last + _HOUR).any() or (run["label"] == TORNADIC).any():
            outcome = "verified"
        else:
            outcome = "false" if (run["label"] == NONTORNADIC).any() else "unknown"
        yield first, last, outcome, run["probability"].max(), track, run["storm"].iloc[0]


class Verifier:
    """Forecasts and tornadoes that are linked once, and then scored at any threshold.

    `scans` is an `event_table` with the column `probability`.
    """

    def __init__(self, scans: pd.DataFrame, reports: pd.DataFrame) -> None:
        self._reports = reports.reset_index(drop=True)
        self._reports.attrs = {}
        self._events = [_linked(part, self._reports) for _, part in scans.groupby("event")]

    def tornadoes_of(self, track: str) -> pd.DataFrame:
        """Return the reports of the tornadoes that a track was ever nearest to."""
        links = pd.concat([event.links for event in self._events])
        return self._reports.loc[links["report"][links["track"] == track].unique()]

    def at(self, threshold: float) -> LeadTimes:
        """Return the tables for one threshold."""
        rows = [_tornado(e, number, threshold) for e in self._events for number in e.reports.index]
        seen = pd.DataFrame(rows, columns=list(_TORNADO_COLUMNS)).astype(_TORNADO_COLUMNS)
        seen["rank"] = seen["outcome"].map(_TORNADO_OUTCOMES.index)
        seen = seen.sort_values(["rank", "lead_minutes"], ascending=[True, False])
        best = seen.drop_duplicates("report").set_index("report").drop(columns="rank")
        tornadoes = self._reports[_REPORT_COLUMNS].join(best, how="inner")
        runs = [alarm for event in self._events for alarm in _alarms(event, threshold)]
        alarms = pd.DataFrame(runs, columns=list(_ALARM_COLUMNS)).astype(_ALARM_COLUMNS)
        in_order: dict[str, Any] = {"by": "start_time", "kind": "stable", "ignore_index": True}
        return LeadTimes(
            threshold, tornadoes.sort_values(**in_order), alarms.sort_values(**in_order)
        )


def lead_times(
    probability: xr.DataArray | np.ndarray,
    storms: xr.Dataset,
    reports: pd.DataFrame,
    threshold: float,
) -> LeadTimes:
    """Return each tornado's lead time, the misses and the false alarms, at one threshold.

    A forecast that reaches the threshold counts as a warning for its track over the next hour.
    Tornadoes are tied to tracks as they are for labels, so a lead time is at most 60 minutes.
    Missed tornadoes are counted apart, and aren't given a lead time of zero.

    Parameters
    ----------
    probability : xarray.DataArray or numpy.ndarray
        The forecasts, as `predict` gives them. NaN is no forecast.
    storms : xarray.Dataset
        The storms, with their times, places, tracks and labels. They may hold several events.
    reports : pandas.DataFrame
        Tornadoes, from `hookecho.data.read_reports` or `hookecho.data.stored_reports`.
    threshold : float
        The least probability that counts as a warning, from 0 to 1.

    Returns
    -------
    LeadTimes
        `tornadoes` has a row for each tornado that is tied to a track, or that began during an event
        within 100 km of its storms. `lead_minutes` runs from the first warning in the hour before
        the tornado to its start. `at_least` is true if that warning is in the event's first volume,
        so that an earlier start might show a longer lead. `highest` is the greatest probability in
        that hour, and `storm` is the scan of the warning or else the one nearest to the start.
        `outcome` is one of these:

        - "warned";
        - "late": the first warning came after the start, and the lead time is negative;
        - "missed";
        - "no storm": no track came within 15 km, which also counts as a miss;
        - "under way": it began before the event's first scan, and isn't scored;
        - "no forecast": its storm was too poorly observed, and it isn't scored.

        `alarms` has a row for each unbroken run of warnings on a track. Its `outcome` is "verified"
        if the track had a tornado during the run or within an hour, "false" if it didn't and a scan
        of the run has the label 0, and otherwise "unknown". `summary()` gives the counts.

    Raises
    ------
    HookechoError
        If the threshold is out of range, the forecasts aren't for these storms, or no scan has a
        place and a time.

    Examples
    --------
    >>> times = pd.date_range("2011-04-27 20:00", periods=4, freq="5min")
    >>> details = {"track": "A", "latitude": 33.0, "longitude": -87.0}
    >>> storms = xr.Dataset({"time": ("storm", times), **details})
    >>> tornado = {"start_time": times[3], "end_time": times[3], "end_is_estimated": False}
    >>> tornado |= dict.fromkeys(["start_latitude", "end_latitude"], 33.0)
    >>> tornado |= dict.fromkeys(["start_longitude", "end_longitude"], -87.0)
    >>> reports = pd.DataFrame([tornado | {"rating": 2, "length": 0}])
    >>> found = lead_times(np.array([0.1, 0.4, 0.5, 0.6]), storms, reports, 0.3)
    >>> found.tornadoes["lead_minutes"].tolist()
    [10.0]
    """
    if not 0 <= threshold <= 1:
        raise HookechoError(f"can't use the threshold {threshold}; give a probability from 0 to 1")
    scans = event_table(matched(probability, storms))
    if scans.empty:
        raise HookechoError("no scan has a place and a time, which lead times need")
    scans["probability"] = np.asarray(probability, float)[scans.index]
    return Verifier(scans, reports).at(threshold)
