"""Places on a spherical Earth, and the metres east and north between them."""

from typing import Any

import numpy as np

EARTH_RADIUS = 6_371_000.0


def offset(
    latitude: Any, longitude: Any, to_latitude: Any, to_longitude: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Metres east and north from one place to another, true in distance and first bearing."""
    start, end = np.radians(latitude), np.radians(to_latitude)
    turn = np.radians(to_longitude - longitude)
    east = np.cos(end) * np.sin(turn)
    north = np.cos(start) * np.sin(end) - np.sin(start) * np.cos(end) * np.cos(turn)
    up = np.sin(start) * np.sin(end) + np.cos(start) * np.cos(end) * np.cos(turn)
    scale = EARTH_RADIUS / np.sinc(np.arctan2(np.hypot(east, north), up) / np.pi)
    return east * scale, north * scale


def displace(latitude: Any, longitude: Any, east: Any, north: Any) -> tuple[np.ndarray, np.ndarray]:
    """The latitude and longitude at an `offset` from a place. Longitude is from -180 to 180."""
    start, arc = np.radians(latitude), np.hypot(east, north) / EARTH_RADIUS
    scale = np.sinc(arc / np.pi) / EARTH_RADIUS
    end = np.arcsin(np.sin(start) * np.cos(arc) + np.cos(start) * north * scale)
    turn = np.arctan2(east * scale, np.cos(start) * np.cos(arc) - np.sin(start) * north * scale)
    return np.degrees(end), wrapped(longitude + np.degrees(turn))


def distance(latitude: Any, longitude: Any, to_latitude: Any, to_longitude: Any) -> np.ndarray:
    """Metres along the great circle."""
    return np.hypot(*offset(latitude, longitude, to_latitude, to_longitude))


def wrapped(longitude: Any) -> Any:
    """The same longitude, from -180 to 180."""
    return (longitude + 180) % 360 - 180


def in_space(latitude: Any, longitude: Any) -> np.ndarray:
    """Metres from the Earth's centre along a new last axis, for nearest-neighbour searches."""
    north, east = np.radians(latitude), np.radians(longitude)
    axes = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    return EARTH_RADIUS * np.stack(axes, axis=-1)
