"""Which scans have a tornado within the hour, from a table of reports."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from hookecho.core.dataset.schema import NONTORNADIC, TORNADIC, UNKNOWN
from hookecho.core.weather import geo
from hookecho.core.weather.tracking import seconds

LEAD = 3600.0  # s
REACH = 15_000.0
"""Metres from a storm's centre: the paper's 10 km, from the edge of a core 5 km in radius."""

_OVERRUN = 360.0  # s for which a track is carried on past its last scan: about one volume
_STEP = 60.0  # s
_COVERED = 200_000.0  # m from some report, within which a table is taken to be complete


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
            end = report["first"] + report["length"] / np.clip(speed, 7, 35)
    return np.linspace(report["first"], end, int((end - report["first"]) // _STEP) + 2)


def _struck(scans: pd.DataFrame, reports: pd.DataFrame) -> dict[str, list[float]]:
    """For each track, the times at which it was the nearest storm to a tornado."""
    spans = scans.groupby("track")["second"].agg(["min", "max"])
    rows = scans.groupby("track").indices
    struck: dict[str, list[float]] = {}
    for _, report in reports.iterrows():
        longest = max(report["last"], report["first"] + report["length"] / 7)
        alive = spans[(spans["min"] <= longest) & (spans["max"] + _OVERRUN >= report["first"])]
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
        away[when > last] += REACH  # a storm that is still seen comes before one carried on
        for minute in np.flatnonzero(np.isfinite(away.min(axis=0))):
            struck.setdefault(alive.index[away[:, minute].argmin()], []).append(when[minute])
    return struck


def _covered(scans: pd.DataFrame, reports: pd.DataFrame) -> np.ndarray:
    """Whether the table could have held a tornado of each scan's next hour."""
    in_time = np.zeros(len(scans), bool)
    whole = reports["start_time"].min().floor("D"), reports["end_time"].max().ceil("D")
    for start, end in reports.attrs.get("periods", [whole]):
        in_time |= scans["time"].between(start, end - pd.Timedelta(seconds=LEAD)).to_numpy()
    places = KDTree(geo.in_space(reports["start_latitude"], reports["start_longitude"]))
    return in_time & (
        places.query(geo.in_space(scans["latitude"], scans["longitude"]))[0] <= _COVERED
    )


def label_scans(scans: pd.DataFrame, reports: pd.DataFrame) -> pd.Series:
    """Labels for one radar's scans: a table of time, track, latitude, longitude and motion.

    A scan is tornadic if its track is the nearest to a tornado on the ground at some time in the
    next 60 minutes. It is non-tornadic only if its track was followed for those 60 minutes, at a
    time and place that the reports cover.
    """
    if reports.empty or scans.empty:
        return pd.Series(UNKNOWN, scans.index, np.int8)
    ordered = scans.assign(second=seconds(scans["time"])).sort_values("second")
    timed = reports.assign(first=seconds(reports["start_time"]), last=seconds(reports["end_time"]))
    timed = timed[
        timed["first"].between(ordered["second"].min() - 86_400, ordered["second"].max() + LEAD)
    ]
    followed = ordered.groupby("track")["second"].transform("max") >= ordered["second"] + LEAD
    labels = np.where(followed & _covered(ordered, reports), NONTORNADIC, UNKNOWN)
    rows, at = ordered.groupby("track").indices, ordered["second"].to_numpy()
    for track, times in _struck(ordered, timed).items():
        ahead = np.array(times) - at[rows[track], None]
        labels[rows[track][((ahead >= 0) & (ahead <= LEAD)).any(axis=1)]] = TORNADIC
    return pd.Series(labels, ordered.index, np.int8).reindex(scans.index)
