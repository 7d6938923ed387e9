"""Places on a spherical Earth, and the metres east and north between them.

Latitudes and longitudes are in degrees. The arguments of each function broadcast together.
"""

from typing import Any

import numpy as np
import pyproj

EARTH_RADIUS = 6_371_000.0
BENT_RADIUS = 4 / 3 * EARTH_RADIUS
"""Over an Earth of this radius, a radar's beam runs straight."""
_SPHERE = pyproj.Geod(a=EARTH_RADIUS, f=0)


def _solve(problem: Any, *arguments: Any) -> list[np.ndarray]:
    """Call a method of `pyproj.Geod`, which neither broadcasts nor keeps the shape of a scalar."""
    arrays = np.broadcast_arrays(*(np.asarray(argument, float) for argument in arguments))
    answers = problem(*(array.ravel().tolist() if array.size == 1 else array for array in arrays))
    return [np.reshape(answer, arrays[0].shape)[()] for answer in answers]


def offset(
    latitude: Any, longitude: Any, to_latitude: Any, to_longitude: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Return the metres east and north from one place to another, true in distance and bearing."""
    bearing, _, length = _solve(_SPHERE.inv, longitude, latitude, to_longitude, to_latitude)
    return length * np.sin(np.radians(bearing)), length * np.cos(np.radians(bearing))


def displace(latitude: Any, longitude: Any, east: Any, north: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the latitude, and the longitude from -180 to 180, at an `offset` from a place."""
    bearing = np.degrees(np.arctan2(east, north))
    longitude, latitude, _ = _solve(
        _SPHERE.fwd, longitude, latitude, bearing, np.hypot(east, north)
    )
    return latitude, longitude


def distance(latitude: Any, longitude: Any, to_latitude: Any, to_longitude: Any) -> np.ndarray:
    """Return the metres along the great circle between two places."""
    return _solve(_SPHERE.inv, longitude, latitude, to_longitude, to_latitude)[2]


def wrapped(longitude: Any) -> Any:
    """Return the same longitude, from -180 to 180."""
    return (longitude + 180) % 360 - 180


def in_space(latitude: Any, longitude: Any) -> np.ndarray:
    """Return metres from the Earth's centre along a new last axis, to search for neighbours in."""
    north = np.radians(latitude)
    east = np.radians(longitude)
    axes = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    return EARTH_RADIUS * np.stack(axes, axis=-1)
