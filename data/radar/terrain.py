"""The height of the ground, from the world map that ships with pvlib."""

from collections.abc import Iterable

import numpy as np
from pvlib.location import lookup_altitude


def ground_height(latitudes: Iterable[float], longitudes: Iterable[float]) -> np.ndarray:
    """Metres above sea level, on a 9 km grid and in steps of 28 m. The sea is at 0."""
    places = zip(latitudes, longitudes, strict=True)
    return np.array([lookup_altitude(*place) for place in places], float).clip(min=0)
