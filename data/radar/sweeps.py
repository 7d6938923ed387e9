"""What every single-radar reader hands over."""

from typing import NamedTuple

import numpy as np
import pandas as pd

LARGEST_VOLUME = 500_000_000
"""Bytes, unpacked. The fullest NEXRAD volumes hold about a quarter of this."""


class Moment(NamedTuple):
    """Values over (ray, gate), NaN where not measured, and the gates' ranges in metres.

    Reflectivity is 0 where the radar looked and found no echo.
    """

    values: np.ndarray
    ranges: np.ndarray


class Sweep(NamedTuple):
    """One turn of the antenna. `nyquist` is in m/s for each ray, and 0 where not stated.

    The moments are any of reflectivity, velocity, spectrum_width and correlation.
    """

    elevation: float
    azimuth: np.ndarray
    nyquist: np.ndarray
    moments: dict[str, Moment]

    def in_order(self) -> "Sweep":
        """The rays of the first full turn, clockwise from north."""
        turned = np.abs(np.unwrap(self.azimuth, period=360) - self.azimuth[0])
        rays = np.flatnonzero(turned < 360 - np.median(np.abs(np.diff(turned))) / 2)
        azimuth, first = np.unique(self.azimuth[rays].astype(float) % 360, return_index=True)
        moments = {
            name: Moment(values[rays[first]], ranges)
            for name, (values, ranges) in self.moments.items()
        }
        return Sweep(self.elevation, azimuth, self.nyquist[rays[first]], moments)


class Site(NamedTuple):
    """A radar, with its antenna's altitude in metres above sea level."""

    name: str
    latitude: float
    longitude: float
    altitude: float


class Scan(NamedTuple):
    """A volume's sweeps in the order that they were made. `beam_width` is in degrees."""

    site: Site
    time: pd.Timestamp
    sweeps: list[Sweep]
    beam_width: float = 1.0
