"""Azimuthal shear and radial divergence, from one sweep's aliased velocities."""

import numpy as np
import pyart

from hookecho.data.radar.kernels import median_of_nine, regrid

RADIUS = 3000.0
"""Metres over which the derivatives are averaged: two cells of the storm grid."""

_FASTEST = 100.0  # m/s
_BRIDGED = 100  # rays without echo across which velocities are still compared
_LEAST_NYQUIST = 4.0  # m/s


def _unfold(velocity: np.ndarray, nyquist: float) -> np.ndarray:
    """Dealias with Py-ART, handing it only the sector and the ranges that hold echo."""
    rays = np.flatnonzero(np.isfinite(velocity).any(axis=1))
    gates = np.flatnonzero(np.isfinite(velocity).any(axis=0))
    gaps = np.diff(rays, append=rays[0] + len(velocity))
    first = rays[(gaps.argmax() + 1) % len(rays)]
    span = len(velocity) + 1 - gaps.max()
    sector = (first + np.arange(span)) % len(velocity), slice(gates[0], gates[-1] + 1)
    radar = pyart.testing.make_empty_ppi_radar(gates[-1] + 1 - gates[0], span, 1)
    radar.add_field("velocity", {"data": np.ma.masked_invalid(velocity[sector])})
    field = pyart.correct.dealias_region_based(
        radar,
        nyquist_vel=nyquist,
        rays_wrap_around=bool(gaps.max() < _BRIDGED),
        skip_between_rays=_BRIDGED,
        set_limits=False,
        vel_field="velocity",
    )
    unfolded = velocity.copy()
    unfolded[sector] = np.ma.filled(field["data"], np.nan)
    return unfolded


def dealias(velocity: np.ndarray, nyquist: np.ndarray) -> np.ndarray:
    """Unfold velocities by Py-ART's region-based method, for each Nyquist velocity that the sweep used.

    Where none is stated, the fastest velocity stands in. Velocities well beyond the stated one
    have been unfolded already, and are left alone.
    """
    unfolded = velocity.copy()
    nyquist = np.nan_to_num(nyquist).round(1)
    for stated in np.unique(nyquist):
        rays = nyquist == stated
        fastest = np.fmax.reduce(np.abs(velocity[rays]), axis=None, initial=0)
        limit = stated if stated >= _LEAST_NYQUIST else fastest
        if _LEAST_NYQUIST <= fastest <= 1.1 * limit:
            sector = np.where(rays[:, None], velocity, np.nan)
            unfolded[rays] = _unfold(sector, float(limit))[rays]
    return unfolded


def derivatives(
    velocity: np.ndarray, azimuth: np.ndarray, ranges: np.ndarray, bins: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return shear (anticlockwise positive) and divergence in 1/s, on the common polar grid.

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
