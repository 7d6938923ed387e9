"""Specific differential phase, from one sweep's differential phase.

The method follows NEXRAD's (Ryzhkov et al. 2005): half the least-squares slope of the smoothed phase
along each ray, over 2 km in heavy rain and 6 km elsewhere.
"""

import numpy as np
from scipy import ndimage

from hookecho.data.radar.sweeps import Sweep

_LEAST_CORRELATION = 0.9
_HEAVY_RAIN = 40.0  # dBZ
_SHORT_WINDOW = 2250.0  # m
_LONG_WINDOW = 6250.0  # m
_LEAST_KNOWN = 0.6  # of a window's gates
_LIMITS = (-2.0, 10.0)  # degrees a kilometre, as in the Level III product
_WILDEST = 30.0  # degrees from the local mean


def _mean(values: np.ndarray, gates: int) -> np.ndarray:
    """Return the running mean along each ray of the known values, where enough are known."""
    known = np.isfinite(values)
    share = ndimage.uniform_filter1d(known.astype(float), gates, mode="constant")
    total = ndimage.uniform_filter1d(np.where(known, values, 0), gates, mode="constant")
    return np.where(share >= _LEAST_KNOWN, total / np.maximum(share, _LEAST_KNOWN), np.nan)


def _slope(phase: np.ndarray, km: np.ndarray, window: float) -> np.ndarray:
    """Return the degrees that the phase gains in a kilometre, over `window` metres."""
    gates = 2 * max(round((window / 1000 / (km[1] - km[0]) - 1) / 2), 1) + 1
    # Distance is smoothed over the same gates as the phase, so that gaps don't flatten the slope.
    x = _mean(np.where(np.isnan(phase), np.nan, km), gates)
    y = _mean(phase, gates)
    mean_x = _mean(x, gates)
    variance = _mean(x * x, gates) - mean_x**2
    return (_mean(x * y, gates) - mean_x * _mean(y, gates)) / np.maximum(variance, 1e-6)


def specific_phase(phase: Sweep, correlation: Sweep, reflectivity: Sweep) -> Sweep:
    """Return KDP in degrees per kilometre. It is 0 in echo whose phase is too noisy to give one."""
    is_rain = correlation.at(phase.azimuth, phase.ranges) >= _LEAST_CORRELATION
    degrees = np.where(is_rain, phase.values, np.nan).astype(float)
    # The phase starts from the radar's own offset, and may pass 360° and begin again.
    usual = np.degrees(np.angle(np.exp(1j * np.radians(degrees[np.isfinite(degrees)])).sum()))
    degrees = (degrees - usual + 120) % 360
    degrees[np.abs(degrees - _mean(degrees, 5)) > _WILDEST] = np.nan
    km = phase.ranges / 1000
    is_heavy = reflectivity.at(phase.azimuth, phase.ranges) >= _HEAVY_RAIN
    slope = np.where(
        is_heavy, _slope(degrees, km, _SHORT_WINDOW), _slope(degrees, km, _LONG_WINDOW)
    )
    values = np.where(np.isnan(phase.values), np.nan, np.nan_to_num(slope * is_rain) / 2).clip(
        *_LIMITS
    )
    return phase._replace(moment="specific_differential_phase", values=values.astype(np.float32))


def with_specific_phase(tilt: dict[str, Sweep]) -> dict[str, Sweep]:
    """Return one elevation's sweeps, with KDP if it can be worked out and the file has none."""
    if not {"differential_phase", "correlation"} <= tilt.keys():
        return tilt
    if "specific_differential_phase" in tilt:
        return tilt
    found = specific_phase(tilt["differential_phase"], tilt["correlation"], tilt["reflectivity"])
    return tilt | {found.moment: found}
