"""Azimuthal shear and radial divergence, from one sweep's aliased velocities."""

import numpy as np
import pyart

from hookecho.data.radar.kernels import median_of_nine, regrid

RADIUS = 3000.0
"""Metres over which the derivatives are averaged: two cells of the storm grid."""

_FASTEST = 100.0  # m/s
_LEAST_NYQUIST = 4.0  # m/s


def _unfold(velocity: np.ndarray, nyquist: float) -> np.ndarray:
    radar = pyart.testing.make_empty_ppi_radar(velocity.shape[1], len(velocity), 1)
    radar.add_field("velocity", {"data": np.ma.masked_invalid(velocity)})
    field = pyart.correct.dealias_region_based(
        radar, nyquist_vel=nyquist, rays_wrap_around=True, set_limits=False, vel_field="velocity"
    )
    return np.ma.filled(field["data"], np.nan)


def dealias(velocity: np.ndarray, nyquist: np.ndarray) -> np.ndarray:
    """Py-ART's region-based unfolding, for each Nyquist velocity that the sweep used.

    Where none is stated, the fastest velocity stands in. Velocities well beyond the stated one
    have been unfolded already, and are left alone.
    """
    unfolded = velocity.copy()
    nyquist = np.nan_to_num(nyquist).round(1)
    for stated in np.unique(nyquist):
        rays = nyquist == stated
        fastest = np.nan_to_num(np.abs(velocity[rays])).max()
        limit = stated if stated >= _LEAST_NYQUIST else fastest
        if _LEAST_NYQUIST <= fastest <= 1.1 * limit:
            sector = np.where(rays[:, None], velocity, np.nan)
            unfolded[rays] = _unfold(sector, float(limit))[rays]
    return unfolded


def derivatives(
    velocity: np.ndarray, azimuth: np.ndarray, ranges: np.ndarray, bins: int
) -> tuple[np.ndarray, np.ndarray]:
    """Shear (anticlockwise positive) and divergence in 1/s, on the common polar grid.

    Differences between neighbouring gates are averaged, rather than averages differenced, so that
    the edge of an echo adds no false gradient.
    """
    velocity = median_of_nine(np.where(np.abs(velocity) < _FASTEST, velocity, np.float32(np.nan)))
    turn = (np.roll(azimuth, -1) - azimuth) % 360
    arcs = np.outer(np.radians(turn), np.maximum(ranges, 1.0)).astype(np.float32)
    shear = (np.roll(velocity, -1, axis=0) - velocity) / arcs
    adjacent = turn < 2.5 * np.median(turn)
    divergence = np.diff(velocity, axis=1) / np.diff(ranges).astype(np.float32)
    return (
        regrid(shear[adjacent], (azimuth + turn / 2)[adjacent], ranges, RADIUS, bins),
        regrid(divergence, azimuth, (ranges[1:] + ranges[:-1]) / 2, RADIUS, bins),
    )
