"""Preparing a volume's lowest tilt for the map."""

import numpy as np
import pandas as pd
from pyart.core import antenna_to_cartesian

from hookecho.data.radar import doppler
from hookecho.data.radar.kernels import BIN
from hookecho.data.radar.lowest_tilt import (
    FARTHEST,
    NO_ECHO,
    PACKINGS,
    UNMEASURED,
    WEAKEST,
    Rays,
    encoded,
    pack,
)
from hookecho.data.radar.sweeps import Site, Sweep

_FRINGE = 2000.0  # m
_NEVER_FOLDED = 1e4  # m/s


def _in_reach(sweep: Sweep) -> tuple[Sweep, np.ndarray]:
    """Return a sweep in order and cut to the map's reach, with its gates' ground distances."""
    sweep = sweep.in_order()
    gates = (sweep.ranges >= 0) & (sweep.ranges <= FARTHEST)
    sweep = sweep._replace(ranges=sweep.ranges[gates], values=sweep.values[:, gates])
    return sweep, antenna_to_cartesian(sweep.ranges / 1000, 0.0, sweep.elevation)[1]


def _dealiased(sweep: Sweep, weather: np.ndarray) -> np.ndarray:
    """Return unfolded velocities within the cells of `weather`, and a little way along each ray.

    Only the weather is dealiased, as it is for the storms' own fields: noisy gates beside it can
    put a whole couplet in the wrong fold. A gate beside it takes the fold of its nearest neighbour.
    """
    bins = (sweep.ranges // BIN).astype(int).clip(max=weather.shape[1] - 1)
    is_weather = weather[np.rint(sweep.azimuth).astype(int) % 360][:, bins]
    unfolded = doppler.dealias(np.where(is_weather, sweep.values, np.nan), sweep.nyquist)
    limit = int(_FRINGE / np.diff(sweep.ranges).max()) + 1
    nearest = pd.DataFrame(unfolded.T).ffill(limit=limit).bfill(limit=limit).to_numpy().T
    # Where no Nyquist velocity is stated, the fringe is left as it is.
    interval = np.where(sweep.nyquist > 0, 2 * sweep.nyquist, _NEVER_FOLDED)[:, None]
    fringe = sweep.values + interval * np.rint((nearest - sweep.values) / interval)
    return np.where(is_weather, unfolded, fringe)


def packed_tilt(site: Site, tilt: dict[str, Sweep], weather: np.ndarray) -> bytes:
    """Return a tilt's sweeps as `lowest_tilt.pack` does. Velocities are dealiased.

    Reflectivity is as the radar gave it, with its clutter. Every field is left out where the echo
    is very weak, since noise would take up most of the bytes. `weather` marks the cells of the common
    polar grid that have echo once the clutter is removed.
    """
    sweep, distance = _in_reach(tilt["reflectivity"])
    codes = np.where(sweep.values < WEAKEST, NO_ECHO, encoded(sweep.values, "reflectivity"))
    echo = Rays(codes, sweep.azimuth, distance)
    fields = {"reflectivity": echo}
    for field, packing in PACKINGS.items():
        if field in fields or packing.moment not in tilt:
            continue
        sweep, distance = _in_reach(tilt[packing.moment])
        table, rows, columns = echo.lookup(sweep.azimuth, distance)
        strength = table[rows][:, columns]
        has_echo = (strength != NO_ECHO) & (strength != UNMEASURED)
        values = sweep.values
        if packing.moment == "velocity":
            values = _dealiased(sweep, weather)
            has_echo &= np.isfinite(values) | np.isnan(sweep.values)
        blank = np.where(strength == UNMEASURED, strength, NO_ECHO)
        codes = np.where(has_echo, encoded(values, field), blank)
        fields[field] = Rays(codes, sweep.azimuth, distance)
    return pack(site.latitude, site.longitude, tilt["reflectivity"].elevation, fields)
