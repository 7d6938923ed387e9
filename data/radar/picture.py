"""Preparing a volume's lowest tilt for the map."""

import numpy as np
import pandas as pd
from pyart.core import antenna_to_cartesian

from hookecho.data.radar import doppler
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

_FEW_GATES = 50_000


def _in_reach(sweep: Sweep) -> tuple[Sweep, np.ndarray]:
    """Return a sweep in order and cut to the map's reach, with its gates' ground distances."""
    sweep = sweep.in_order()
    gates = (sweep.ranges >= 0) & (sweep.ranges <= FARTHEST)
    sweep = sweep._replace(ranges=sweep.ranges[gates], values=sweep.values[:, gates])
    return sweep, antenna_to_cartesian(sweep.ranges / 1000, 0.0, sweep.elevation)[1]


def _dealiased(velocity: np.ndarray, nyquist: np.ndarray) -> np.ndarray:
    """Unfold every ray's velocities.

    The cost of dealiasing grows as the square of the gates. So in widespread echo only every third
    gate is dealiased, and the others take the fold that brings them nearest to their neighbour.
    """
    if np.isfinite(velocity).sum() <= _FEW_GATES or not (nyquist > 0).all():
        return doppler.dealias(velocity, nyquist)
    some = doppler.dealias(velocity[:, 1::3], nyquist)
    some = pd.DataFrame(some.T).ffill(limit=2).bfill(limit=2).to_numpy().T
    neighbour = some.take(np.arange(velocity.shape[1]) // 3, axis=1, mode="clip")
    interval = 2 * nyquist[:, None].astype(np.float32)
    return velocity + interval * np.nan_to_num(np.rint((neighbour - velocity) / interval))


def packed_tilt(site: Site, tilt: dict[str, Sweep]) -> bytes:
    """Return a tilt's sweeps as `lowest_tilt.pack` does. Velocities are dealiased.

    Reflectivity is as the radar gave it, with its clutter. Every field is left out where the echo
    is very weak, since noise would take up most of the bytes.
    """
    sweep, distance = _in_reach(tilt["reflectivity"])
    codes = np.where(sweep.values < WEAKEST, NO_ECHO, encoded(sweep.values, "reflectivity"))
    echo = Rays(codes, sweep.azimuth, distance)
    fields = {"reflectivity": echo}
    for field, packing in PACKINGS.items():
        if field in fields or packing.moment not in tilt:
            continue
        sweep, distance = _in_reach(tilt[packing.moment])
        strength = echo.at(sweep.azimuth, distance)
        has_echo = (strength != NO_ECHO) & (strength != UNMEASURED)
        values = np.where(has_echo, sweep.values, np.float32(np.nan))
        if packing.moment == "velocity":
            values = _dealiased(values, sweep.nyquist)
        codes = np.where(has_echo, encoded(values, field), strength)
        fields[field] = Rays(codes, sweep.azimuth, distance)
    return pack(site.latitude, site.longitude, tilt["reflectivity"].elevation, fields)
