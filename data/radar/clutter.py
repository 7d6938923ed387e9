"""Tests for echo that isn't weather, with the thresholds of GridRad's own decluttering."""

from typing import Any

import numpy as np
from scipy import ndimage

from hookecho.core.dataset.fields import WEAK_ECHO

LOW = 4000.0  # m above sea level


def is_speckle(echo: np.ndarray) -> np.ndarray:
    """Return the cells of a map whose 5 x 5 neighbourhood has echo in at most 0.32 of its cells."""
    return ndimage.uniform_filter(echo.astype(np.float32), 5, mode="nearest") * 25 < 8.5


def is_weak_and_low(reflectivity: np.ndarray, altitude: np.ndarray) -> np.ndarray:
    """Return where echo is likely to be insects, birds or the ground."""
    return (reflectivity < WEAK_ECHO) & (altitude <= LOW)


def is_incoherent(reflectivity: np.ndarray, correlation: np.ndarray, altitude: Any) -> np.ndarray:
    """Return where the two polarisations disagree. Hail and debris are strong enough to stay."""
    aloft = (reflectivity < 25) & (correlation < 0.95) & (altitude >= 10_000)
    return (reflectivity < 40) & (correlation < 0.9) | aloft
