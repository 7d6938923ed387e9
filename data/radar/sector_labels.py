"""Labels like TorNet's: whether a tornado is on the ground in a sample, at the time of its scan."""

import numpy as np
import pandas as pd

from hookecho.core.dataset import polar
from hookecho.core.dataset.schema import NONTORNADIC, TORNADIC, UNKNOWN
from hookecho.core.weather import geo
from hookecho.core.weather.coverage import covered
from hookecho.core.weather.tracking import seconds
from hookecho.data.tables.states import state_at

_LEEWAY = 180.0  # s before and after a scan
_SLOWEST = 7.0  # m/s
_FASTEST = 35.0  # m/s
_MARGIN = 3000.0  # m by which a report may be misplaced
_REACH = 30_000.0  # m from a sample's centre, within which the reports must be complete


def _outside(scans: pd.DataFrame, report: pd.Series, shares: np.ndarray) -> np.ndarray:
    """Return the metres by which places lie outside each scan's sector. They are negative inside.

    The places are (scan, place) shares of the way along a tornado's path.
    """
    start = report["start_latitude"], report["start_longitude"]
    along = geo.offset(*start, report["end_latitude"], report["end_longitude"])
    places = geo.displace(*start, along[0] * shares, along[1] * shares)
    columns = ["latitude", "longitude", "centre_azimuth", "centre_range"]
    latitude, longitude, azimuth, distance = scans[columns].to_numpy(float).T[:, :, None]
    east, north = geo.offset(latitude, longitude, *places)
    # The real part is along the sector's middle ray, from the radar.
    place = (north + 1j * east) * np.exp(-1j * np.radians(azimuth)) + distance
    sideways = (np.abs(np.angle(place)) - np.radians(polar.AZIMUTHS[-1])) * np.abs(place)
    return np.maximum(sideways, np.abs(np.abs(place) - distance) - polar.RANGES[-1])


def _evidence(scans: pd.DataFrame, report: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return whether a tornado is in each scan's sector, and whether it might be.

    One with no stated end might have travelled at any speed that storms do.
    """
    elapsed = seconds(scans["time"]) - report["start_time"].timestamp()
    stated = (report["end_time"] - report["start_time"]).total_seconds()
    shortest = longest = max(stated, 1)
    if report["end_is_estimated"]:
        shortest = max(report["length"] / _FASTEST, 1)
        longest = max(report["length"] / _SLOWEST, 1)
    least, most = np.clip([(elapsed - _LEEWAY) / longest, (elapsed + _LEEWAY) / shortest], 0, 1)
    possible = _outside(scans, report, np.linspace(least, most, 50, axis=1))
    might_be = (elapsed >= -_LEEWAY) & (elapsed <= longest + _LEEWAY)
    might_be &= (possible < _MARGIN).any(axis=1)
    now = np.clip(elapsed[:, None] / [shortest, longest], 0, 1)
    is_there = (elapsed >= -_LEEWAY) & (elapsed <= shortest + _LEEWAY)
    return is_there & (_outside(scans, report, now) < 0).all(axis=1), might_be


def label_sectors(scans: pd.DataFrame, reports: pd.DataFrame) -> np.ndarray:
    """Return each sample's label, from its time, its position and the centre of its sector.

    It is 1 if a tornado is on the ground in the sector within 3 minutes of the scan, and 0 if the
    reports cover the place and none can be. Otherwise it is unknown.
    """
    if reports.empty or scans.empty:
        return np.full(len(scans), UNKNOWN, np.int8)
    is_tornadic = np.zeros(len(scans), bool)
    is_clear = covered(scans, reports, _REACH, state_at)
    times = scans["time"].to_numpy("datetime64[ns]")
    day = np.timedelta64(24, "h")
    reports = reports[reports["start_time"].between(times.min() - day, times.max() + day)]
    reports.attrs = {}
    for _, report in reports.iterrows():
        rows = np.flatnonzero(np.abs(times - report["start_time"].to_datetime64()) < day / 2)
        if len(rows):
            is_there, might_be = _evidence(scans.iloc[rows], report)
            is_tornadic[rows] |= is_there
            is_clear[rows] &= ~might_be
    return np.select([is_tornadic, is_clear], [TORNADIC, NONTORNADIC], UNKNOWN).astype(np.int8)
