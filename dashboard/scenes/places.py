"""Maps in kilometres east and north of one place, on which distances and bearings from it are true."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hookecho import data
from hookecho.core.weather import geo

_BORDERS_KM = 1000.0


class Origin(NamedTuple):
    """The place at the middle of a map, in degrees."""

    latitude: float
    longitude: float

    def km(self, latitude: Any, longitude: Any) -> np.ndarray:
        """Return where some places are on the map, as (point, xy)."""
        east, north = geo.offset(self.latitude, self.longitude, latitude, longitude)
        return np.stack([east, north], axis=-1) / 1000

    def borders(self) -> np.ndarray:
        """Return the coasts and borders within 1,000 km, as one line that breaks at NaN."""
        longitude, latitude = data.outlines()
        return within(self.km(latitude, longitude), np.zeros(2), _BORDERS_KM)

    def paths(self, reports: pd.DataFrame) -> np.ndarray:
        """Return each tornado's start and end, as (tornado, end, xy). With no end, it stays put."""
        start = self.km(reports["start_latitude"], reports["start_longitude"])
        end = self.km(reports["end_latitude"], reports["end_longitude"])
        return np.stack([start, np.where(np.isnan(end), start, end)], axis=1)


def within(line: np.ndarray, centre: np.ndarray, reach: float) -> np.ndarray:
    """Return the pieces of a line that come within `reach` of a point, with NaN between them."""
    half_length = np.hypot(*np.diff(line, axis=0).T) / 2
    middle = (line[1:] + line[:-1]) / 2
    is_near = np.hypot(*(middle - centre).T) < reach + half_length
    is_kept = np.r_[is_near, False] | np.r_[False, is_near]
    return np.where(is_kept[:, None], line, np.nan)[is_kept | np.roll(is_kept, 1)]
