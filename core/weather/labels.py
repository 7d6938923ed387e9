"""Which scans have a tornado within the hour, from a table of reports."""

import numpy as np
import pandas as pd

from hookecho.core.dataset.schema import NONTORNADIC, TORNADIC, UNKNOWN
from hookecho.core.weather import geo
from hookecho.core.weather.coverage import StateAt, covered
from hookecho.core.weather.tracking import seconds

LEAD = 3600.0
"""Seconds after a scan in which a tornado makes it tornadic."""
REACH = 15_000.0
"""Metres from a storm's centre: the paper's 10 km, from the edge of a core 5 km in radius."""

_OVERRUN = 360.0  # s for which a track is carried on past its last scan: about one volume
_STEP = 60.0  # s
_SLOWEST = 7.0  # m/s
_FASTEST = 35.0  # m/s


def _positions(track: pd.DataFrame, when: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where a track is at these times: interpolated, or carried on by its last motion."""
    at = track["second"].to_numpy()
    latitude = np.interp(when, at, track["latitude"])
    longitude = np.interp(when, at, np.unwrap(track["longitude"], period=360))
    beyond = np.maximum(when - at[-1], 0)
    east, north = np.nan_to_num(track[["motion_u", "motion_v"]].to_numpy(float)[-1])
    return geo.displace(latitude, longitude, east * beyond, north * beyond)


def _on_ground(report: pd.Series, scans: pd.DataFrame) -> np.ndarray:
    """A tornado's minutes. With no stated end, it keeps pace with the storms near it."""
    end = report["last"]
    if report["end_is_estimated"]:
        start = report["start_latitude"], report["start_longitude"]
        near = scans[geo.distance(*start, scans["latitude"], scans["longitude"]) <= 100_000]
        speed = np.hypot(near["motion_u"], near["motion_v"]).median()
        if speed > 0:
            end = report["first"] + report["length"] / np.clip(speed, _SLOWEST, _FASTEST)
    return np.linspace(report["first"], end, int((end - report["first"]) // _STEP) + 2)


def tornado_links(scans: pd.DataFrame, reports: pd.DataFrame) -> pd.DataFrame:
    """Return which of one radar's tracks was nearest to each tornado, minute by minute.

    The columns are `report`, from the index of `reports`, `track`, and `second` since 1970.
    """
    scans = scans.assign(second=seconds(scans["time"])).sort_values("second")
    reports = reports.assign(
        first=seconds(reports["start_time"]), last=seconds(reports["end_time"])
    )
    reports.attrs = {}
    earliest, latest = scans["second"].iloc[[0, -1]]
    reports = reports[reports["first"].between(earliest - 86_400, latest + LEAD)]
    spans = scans.groupby("track")["second"].agg(["min", "max"])
    rows = scans.groupby("track").indices
    links = []
    for number, report in reports.iterrows():
        latest = max(report["last"], report["first"] + report["length"] / _SLOWEST)
        alive = spans[(spans["min"] <= latest) & (spans["max"] + _OVERRUN >= report["first"])]
        if alive.empty:
            continue
        when = _on_ground(report, scans.iloc[np.concatenate([rows[name] for name in alive.index])])
        share = np.linspace(0, 1, len(when))
        start = report["start_latitude"], report["start_longitude"]
        east, north = geo.offset(*start, report["end_latitude"], report["end_longitude"])
        path = geo.displace(*start, east * share, north * share)
        away = np.array(
            [geo.distance(*path, *_positions(scans.iloc[rows[name]], when)) for name in alive.index]
        )
        first, last = alive.to_numpy().T[:, :, None]
        away[(when < first) | (when > last + _OVERRUN) | (away > REACH)] = np.inf
        away[when > last] += REACH  # A storm that is still seen comes before one carried on.
        for minute in np.flatnonzero(np.isfinite(away.min(axis=0))):
            links.append((number, alive.index[away[:, minute].argmin()], when[minute]))
    return pd.DataFrame(links, columns=["report", "track", "second"])


def label_scans(
    scans: pd.DataFrame, reports: pd.DataFrame, state_at: StateAt | None = None
) -> pd.Series:
    """Labels for one radar's scans: a table of time, track, latitude, longitude and motion.

    A scan is tornadic if its track is the nearest to a tornado on the ground at some time in the
    next 60 minutes. Otherwise it is non-tornadic if its track was followed for those 60 minutes,
    and the reports cover it all the way. `state_at` lets the coverage stop at states' borders.
    """
    if reports.empty or scans.empty:
        return pd.Series(UNKNOWN, scans.index, np.int8)
    ordered = scans.assign(second=seconds(scans["time"])).sort_values("second")
    at = ordered["second"].to_numpy()
    is_covered = covered(ordered, reports, REACH, state_at)
    linked = tornado_links(scans, reports).groupby("track")["second"].agg(list)

    labels = np.full(len(ordered), UNKNOWN)
    for track, rows in ordered.groupby("track").indices.items():
        # The hour after a scan closes with the first scan that is at least an hour later.
        closing = np.searchsorted(at[rows], at[rows] + LEAD)
        uncovered = np.append(np.flatnonzero(~is_covered[rows]), len(rows))
        next_uncovered = uncovered[np.searchsorted(uncovered, np.arange(len(rows)))]
        labels[rows[closing < next_uncovered]] = NONTORNADIC
        ahead = np.array(linked.get(track, [])) - at[rows, None]
        labels[rows[((ahead >= 0) & (ahead <= LEAD)).any(axis=1)]] = TORNADIC
    return pd.Series(labels, ordered.index, np.int8).reindex(scans.index)
