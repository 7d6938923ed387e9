"""What every reader of a single radar's files hands over."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

LARGEST_VOLUME = 500_000_000
"""Bytes, unpacked. The fullest NEXRAD volumes hold about a quarter of this."""

LONGEST_VOLUME = pd.Timedelta(minutes=15)
"""No radar takes longer than this to scan a volume."""

# The names that files give to each moment, from the best to the last resort.
MOMENT_NAMES = {
    "reflectivity": [
        "DBZH",
        "corrected_reflectivity",
        "reflectivity",
        "DBZ",
        "reflectivity_horizontal",
        "REF",
        "DZ",
        "DBZH_CLEAN",
        "TH",
        "DBZV",
        "equivalent_reflectivity_factor",
        "radar_equivalent_reflectivity_factor_h",
    ],
    "velocity": [
        "VRADH",
        "VRAD",
        "corrected_velocity",
        "velocity",
        "VEL",
        "mean_doppler_velocity",
        "VR",
        "VRADDH",
        "VRADV",
        "radial_velocity_of_scatterers_away_from_instrument",
        "radial_velocity_of_scatterers_away_from_instrument_h",
    ],
    "spectrum_width": [
        "WRADH",
        "WRAD",
        "spectrum_width",
        "WIDTH",
        "spectral_width",
        "SW",
        "WRADV",
        "doppler_spectrum_width",
        "radar_doppler_spectrum_width_h",
    ],
    "correlation": ["RHOHV", "cross_correlation_ratio", "RHO", "cross_correlation_ratio_hv"],
    "differential_reflectivity": [
        "ZDR",
        "corrected_differential_reflectivity",
        "differential_reflectivity",
        "log_differential_reflectivity_hv",
    ],
    "differential_phase": ["PHIDP", "differential_phase", "PHI", "differential_phase_hv", "UPHIDP"],
    "specific_differential_phase": [
        "KDP",
        "corrected_specific_differential_phase",
        "specific_differential_phase",
        "specific_differential_phase_hv",
    ],
}
USUAL_MOMENTS = ("reflectivity", "velocity", "spectrum_width", "correlation")
"""The moments that every import reads."""


def best_names(held: Collection[str], moments: Collection[str]) -> dict[str, str]:
    """Return the moment that each chosen name stands for, choosing one for each of `moments`."""
    chosen = {}
    for moment, names in MOMENT_NAMES.items():
        present = [name for name in names if name in held]
        if present and moment in moments:
            chosen[present[0]] = moment
    return chosen


class Sweep(NamedTuple):
    """One moment, over one turn of the antenna.

    Attributes
    ----------
    moment
        A key of `MOMENT_NAMES`.
    start
        When the turn began, in UTC.
    elevation, azimuth
        The angle of the sweep, and the bearing of each ray, in degrees.
    ranges
        The distance to each gate, in metres.
    values
        An array over (ray, gate), which is NaN where nothing was measured. Reflectivity is 0 where
        the radar looked and found no echo.
    nyquist
        The Nyquist velocity of each ray in m/s, or 0 where it isn't stated.
    """

    moment: str
    start: pd.Timestamp
    elevation: float
    azimuth: np.ndarray
    ranges: np.ndarray
    values: np.ndarray
    nyquist: np.ndarray

    def in_order(self) -> "Sweep":
        """Return the rays of the first full turn, clockwise from north."""
        turned = np.abs(np.unwrap(self.azimuth, period=360) - self.azimuth[0])
        rays = np.flatnonzero(turned < 360 - np.median(np.abs(np.diff(turned))) / 2)
        azimuth, first = np.unique(self.azimuth[rays].astype(float) % 360, return_index=True)
        rays = rays[first]
        return self._replace(azimuth=azimuth, values=self.values[rays], nyquist=self.nyquist[rays])

    def at(self, azimuth: np.ndarray, ranges: np.ndarray) -> np.ndarray:
        """Return the nearest gates' values over (azimuth, range), or NaN where none is near."""
        turn = np.abs((azimuth[:, None] - self.azimuth + 180) % 360 - 180)
        ray_spacing = np.median(np.abs(np.diff(self.azimuth)))
        gates = np.rint(np.interp(ranges, self.ranges, np.arange(len(self.ranges)))).astype(int)
        is_near = np.outer(
            turn.min(axis=1) <= ray_spacing,
            np.abs(self.ranges[gates] - ranges) <= np.diff(self.ranges).max() / 2,
        )
        return np.where(is_near, self.values[turn.argmin(axis=1)][:, gates], np.nan)


class Site(NamedTuple):
    """A radar, with its antenna's altitude in metres above sea level."""

    name: str
    latitude: float
    longitude: float
    altitude: float


class Scan(NamedTuple):
    """A volume's sweeps, in the order that they were made.

    `beam_width` is in degrees. `is_short` is true if the files show that some sweeps are missing.
    """

    site: Site
    sweeps: list[Sweep]
    beam_width: float = 1.0
    is_short: bool = False


class Header(NamedTuple):
    """As much of a file as shows whether it is part of the same volume as another.

    `radar` is equal for the files of one radar. `time` is the file's nominal time.
    """

    radar: str
    time: pd.Timestamp
    elevations: frozenset[float]
