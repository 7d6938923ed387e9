"""Where a polar scan's rays and gates lie on a map that has north up.

A panel keeps its values by gate and ray. The map is a fine square raster, of which only the pixels
that are drawn are ever looked up, so every gate shows at any zoom without being interpolated.
"""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from hookecho.dashboard.scenes.lines import edges

PIXELS = 2048
"""The side of the raster. Its pixels are under half a gate wide, even at the longest range."""
_OUTLINE_POINTS = 200
_BORDER = 1.02


class Sector:
    """One scan's place. Maps are in kilometres east and north of the centre of the sector.

    Parameters
    ----------
    azimuths, ranges
        The offsets of the rays in degrees, and of the gates in kilometres, from that centre.
    azimuth, distance
        The degrees and the kilometres from the radar to that centre.

    Attributes
    ----------
    radar : numpy.ndarray
        Where the radar is.
    outline : numpy.ndarray
        The sector's edge as (point, xy), in offsets of azimuth and range.
    x, y : numpy.ndarray
        The centres of the raster's pixels.
    """

    def __init__(
        self, azimuths: np.ndarray, ranges: np.ndarray, azimuth: float, distance: float
    ) -> None:
        self.azimuths = azimuths
        self.ranges = ranges
        self.azimuth = azimuth
        self.distance = distance
        bearing = np.radians(azimuth)
        self.radar = -distance * np.array([np.sin(bearing), np.cos(bearing)])
        corners = self.to_map(self.outline)
        middle = (corners.min(axis=0) + corners.max(axis=0)) / 2
        side = _BORDER * np.ptp(corners, axis=0).max()
        self.x, self.y = middle[:, None] + side * ((np.arange(PIXELS) + 0.5) / PIXELS - 0.5)
        # The panels of one view all ask for the same pixels.
        self._cells = lru_cache(1)(self._find_cells)

    @cached_property
    def outline(self) -> np.ndarray:
        left, right = edges(self.azimuths)
        near, far = edges(self.ranges)
        near = max(near, -self.distance)
        corners = np.array([(left, near), (right, near), (right, far), (left, far), (left, near)])
        return np.concatenate(np.linspace(corners[:-1], corners[1:], _OUTLINE_POINTS, axis=1))

    def to_map(self, points: np.ndarray) -> np.ndarray:
        """Turn (point, xy) in offsets of azimuth and range into places on the map."""
        bearing = np.radians(self.azimuth + points[:, 0])
        reach = np.maximum(self.distance + points[:, 1], 0)
        return self.radar + np.c_[reach * np.sin(bearing), reach * np.cos(bearing)]

    def from_map(self, x: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the offsets of azimuth and range at places on the map."""
        east = x - self.radar[0]
        north = y - self.radar[1]
        opposite = self.azimuths.mean() - 180
        turn = (np.degrees(np.arctan2(east, north)) - self.azimuth - opposite) % 360 + opposite
        return turn, np.hypot(east, north) - self.distance

    def _find_cells(self, rows: tuple[int, ...], columns: tuple[int, ...]) -> np.ndarray:
        offsets = self.from_map(self.x[list(columns)], self.y[list(rows), None])
        indices = []
        is_inside = np.ones((len(rows), len(columns)), bool)
        for offset, axis in zip(offsets, (self.azimuths, self.ranges), strict=True):
            low, high = edges(axis)
            is_inside &= (low <= offset) & (offset < high)
            indices.append(((offset - low) / (high - low) * len(axis)).astype(np.int32))
        ray, gate = indices
        return np.where(is_inside, gate * len(self.azimuths) + ray, -1)

    def raster(self, values: np.ndarray, rows: Any, columns: Any, outside: float) -> np.ndarray:
        """Return some rows and columns of the map of values over (gate, ray)."""
        every = np.arange(PIXELS)
        cells = self._cells(tuple(every[rows].tolist()), tuple(every[columns].tolist()))
        return np.append(values, outside)[cells]

    def within(self, points: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return `to_map` of a line, with gaps where it leaves the pixels at `x` and `y`."""
        places = self.to_map(points)
        places[((places < (x[0], y[0])) | (places > (x[-1], y[-1]))).any(axis=1)] = np.nan
        return places.astype(np.float32)
