"""Where and when a table of reports would have listed a tornado, had there been one.

Tables don't say what they cover, and users cut them to a state, a season or a day. So the coverage
is inferred from the rows, and errs toward too little: a storm outside it has an unknown label.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from hookecho.core.weather import geo

StateAt = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""A function that gives a number for the state at each latitude and longitude."""
ELSEWHERE = 0
"""The number of the sea, and of any place whose state is not known."""

_FARTHEST_REPORT = 200_000.0  # m
_LONGEST_SILENCE = pd.Timedelta(days=183)
_CLEAR_OF_BORDER = 8_000.0  # m
_LEAST_SHARE = 0.03
_NEAR_A_DOUBT = 100_000.0  # m
_CST = pd.Timedelta(hours=6)


class Doubt(NamedTuple):
    """A tornado that can't be placed: when it may have been, its start (or NaN) and length (m)."""

    earliest: pd.Timestamp
    latest: pd.Timestamp
    latitude: float
    longitude: float
    length: float


def lacks_weak_tornadoes(ratings: pd.Series) -> bool:
    """Whether a table was cut to the stronger tornadoes. Any 100 real ones include an F0."""
    return ratings.count() >= 100 and ratings.min() > 0


def _states_around(
    latitude: pd.Series, longitude: pd.Series, radius: float, state_at: StateAt
) -> np.ndarray:
    """The state at each place, followed by those at eight points around it.

    The sea next to a place counts as its own state, since no other table lists tornadoes there.
    """
    angles = np.arange(8) * np.pi / 4
    east = radius * np.append(0, np.cos(angles))
    north = radius * np.append(0, np.sin(angles))
    places = geo.displace(latitude.to_numpy()[:, None], longitude.to_numpy()[:, None], east, north)
    states = state_at(*places)
    return np.where(states == ELSEWHERE, states[:, :1], states)


def _states_with_reports(reports: pd.DataFrame, state_at: StateAt) -> np.ndarray:
    """The states in which tornadoes began, leaving aside starts on a border and stray positions."""
    around = _states_around(
        reports["start_latitude"], reports["start_longitude"], _CLEAR_OF_BORDER, state_at
    )
    starts = pd.DataFrame({"found": around[:, 0], "named": reports.get("state", "")}, reports.index)
    starts = starts[(around == around[:, :1]).all(axis=1)]
    shares = starts.groupby("named")["found"].value_counts(normalize=True).reset_index()
    return shares["found"][
        (shares["proportion"] >= _LEAST_SHARE) | (shares["named"] == "")
    ].unique()


def _days(reports: pd.DataFrame) -> tuple[pd.Timestamp, pd.Timestamp]:
    """The span of the reports' days, whether the table was cut at midnight UTC or CST."""
    first = reports["start_time"].min()
    last = reports["start_time"].max()
    start = max(first.floor("D"), (first - _CST).floor("D") + _CST)
    end = min(last.floor("D"), (last - _CST).floor("D") + _CST) + pd.Timedelta(days=1)
    return start, end


def _in_area(
    scans: pd.DataFrame, reports: pd.DataFrame, reach: float, state_at: StateAt | None
) -> np.ndarray:
    starts = KDTree(geo.in_space(reports["start_latitude"], reports["start_longitude"]))
    away, _ = starts.query(geo.in_space(scans["latitude"], scans["longitude"]))
    inside = away <= _FARTHEST_REPORT
    if state_at is not None:
        around = _states_around(scans["latitude"], scans["longitude"], reach, state_at)
        inside &= np.isin(around, _states_with_reports(reports, state_at)).all(axis=1)
    return inside


def covered(
    scans: pd.DataFrame, reports: pd.DataFrame, reach: float, state_at: StateAt | None
) -> np.ndarray:
    """Whether a tornado within `reach` metres of each scan, at its time, would have a row.

    Each table is split where it has no report for half a year. A part covers the days from its
    first report to its last, within 200 km of some report, in the states where it has reports.
    Nothing is covered near a tornado that the table lists but can't place.
    """
    found = np.zeros(len(scans), bool)
    rows = reports.assign(table=reports.get("table", 0), rating=reports.get("rating", np.nan))
    rows.attrs = {}
    for _, table in rows.sort_values("start_time", ignore_index=True).groupby("table"):
        if lacks_weak_tornadoes(table["rating"]):
            continue
        for _, part in table.groupby((table["start_time"].diff() > _LONGEST_SILENCE).cumsum()):
            in_time = scans["time"].between(*_days(part)).to_numpy()
            if in_time.any():
                found[in_time] |= _in_area(scans[in_time], part, reach, state_at)
    first = scans["time"].min()
    last = scans["time"].max()
    slack = pd.Timedelta(minutes=15)  # A brief tornado can fall between two scans.
    for doubt in reports.attrs.get("doubts", ()):
        if doubt.earliest - slack <= last and first <= doubt.latest + slack:
            away = geo.distance(
                doubt.latitude, doubt.longitude, scans["latitude"], scans["longitude"]
            )
            in_time = scans["time"].between(doubt.earliest - slack, doubt.latest + slack)
            found &= np.asarray(~in_time | (away > _NEAR_A_DOUBT + doubt.length))
    return found
