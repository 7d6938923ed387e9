"""The height of the ground, from the world map that ships with pvlib."""

from collections.abc import Iterable

import numpy as np
from pvlib.location import lookup_altitude

from hookecho.core.weather import geo


def ground_height(latitudes: Iterable[float], longitudes: Iterable[float]) -> np.ndarray:
    """Return metres above sea level, from a 9 km grid with steps of 28 m. The sea is at 0."""
    heights = [
        lookup_altitude(latitude, geo.wrapped(longitude))
        for latitude, longitude in zip(latitudes, longitudes, strict=True)
    ]
    return np.array(heights, float).clip(min=0)
