"""Recognising two copies of one volume, and which of them is the fuller.

A copy that lacks its first sweep starts later than the whole volume does. So copies are matched by
one's time lying within the other's, and not by their starting together.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from hookecho.core.weather import geo
from hookecho.data.radar.provenance import UNCOUNTED
from hookecho.data.radar.survey import Surveyed
from hookecho.data.radar.sweeps import LONGEST_VOLUME

_SAME_AREA = 100_000.0  # m between the nearest storms of two copies
_SAME_STORM = 10_000.0  # m that a centre may shift when higher sweeps are added
_SAME_PLACE = 10.0  # m


class Copy(NamedTuple):
    """A volume in the store or in this import. `scans` has a row for each of its storms."""

    start: pd.Timestamp
    end: pd.Timestamp
    scans: pd.DataFrame


def _distances(one: pd.DataFrame, other: pd.DataFrame) -> np.ndarray:
    """Return the metres from each scan of one table to each scan of another."""
    latitude, longitude = one[["latitude", "longitude"]].to_numpy(float).T[:, :, None]
    return geo.distance(latitude, longitude, other["latitude"], other["longitude"])


class Copies:
    """A collection of volumes, which can be searched for copies of another."""

    def __init__(self) -> None:
        self._by_period: dict[tuple[str, pd.Timestamp], list[Copy]] = defaultdict(list)

    def add(self, site: str, start: pd.Timestamp, seconds: float, scans: pd.DataFrame) -> None:
        """Add a volume whose last sweep began `seconds` after its first."""
        copy = Copy(start, start + pd.Timedelta(seconds=seconds), scans)
        self._by_period[site, start.floor(LONGEST_VOLUME)].append(copy)

    def find(self, volume: Surveyed) -> list[pd.DataFrame]:
        """Return the scans of each copy of a volume.

        Mosaics of one time but of different regions are not copies of each other.
        """
        start = volume.time
        end = start + pd.Timedelta(seconds=volume.duration)
        periods = [start.floor(LONGEST_VOLUME) + step * LONGEST_VOLUME for step in (-1, 0, 1)]
        nearby = [copy for at in periods for copy in self._by_period.get((volume.site, at), [])]
        return [
            copy.scans
            for copy in nearby
            if (start <= copy.start and copy.end <= end)
            or (copy.start <= start and end <= copy.end)
            if volume.centres.empty or (_distances(volume.centres, copy.scans) < _SAME_AREA).any()
        ]


def is_fuller(volume: Surveyed, stored: pd.DataFrame, stored_fields: set[str]) -> bool:
    """Return whether a volume should take the place of the `stored` scans of its copies."""
    rays = stored["volume_rays"].max()
    if volume.centres.empty or rays != UNCOUNTED:
        return not volume.centres.empty and volume.rays > rays
    # hookecho 0.1.0 didn't count rays, so a whole volume wins if it would give another result.
    unmoved = (_distances(volume.centres, stored) < _SAME_PLACE).sum()
    is_same = unmoved == len(stored) == len(volume.centres) and {*volume.fields} <= stored_fields
    return volume.rays > 0 and not volume.is_short and not is_same


def predecessors(scans: pd.DataFrame, stored: pd.DataFrame) -> pd.Series:
    """Return the id of the same storm among the `stored` scans, for each scan that has one."""
    distances = _distances(scans, stored)
    rows, columns = linear_sum_assignment(np.minimum(distances, _SAME_STORM))
    is_near = distances[rows, columns] < _SAME_STORM
    return pd.Series(stored.index[columns[is_near]], scans.index[rows[is_near]])
