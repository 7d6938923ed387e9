"""A radar's lowest tilt as a north-up picture of the part of the map that is on show."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from matplotlib.colors import to_hex

from hookecho.core.dataset.fields import KNOWN_FIELDS
from hookecho.dashboard.scenes.scales import NO_ECHO, NOT_OBSERVED, Scale, field_scale
from hookecho.data.radar import lowest_tilt
from hookecho.data.radar.lowest_tilt import Rays

COLUMNS = 800
ROWS = 640
SHAPE = COLUMNS / ROWS
NARROWEST = 5.0
WIDEST = 3000.0
"""With `NARROWEST`, the limits of a view's `reach`, in km."""

# Pixels are matched to gates through steps that are much finer than any radar's.
_DEGREES = 0.02
_METRES = 10.0
_BEARINGS = np.arange(round(360 / _DEGREES) + 1) * _DEGREES
_DISTANCES = np.arange(round(1.05 * lowest_tilt.FARTHEST / _METRES)) * _METRES


class View(NamedTuple):
    """The middle of what is on show, in km on the map, and the km from there to its sides."""

    x: float
    y: float
    reach: float

    @property
    def edges(self) -> tuple[float, float, float, float]:
        """The left, right, bottom and top."""
        up = self.reach / SHAPE
        return self.x - self.reach, self.x + self.reach, self.y - up, self.y + up

    def text(self) -> str:
        """Return the view as a link holds it."""
        return ",".join(f"{value:.1f}" for value in self)

    @classmethod
    def read(cls, text: str) -> "View | None":
        """Return the view that `text` stands for, or None if it stands for none."""
        try:
            x, y, reach = map(float, text.split(","))
        except ValueError:
            return None
        is_possible = abs(x) <= 20_000 and abs(y) <= 20_000 and NARROWEST <= reach <= WIDEST
        return cls(x, y, reach) if is_possible else None


class Picture(NamedTuple):
    """A field's codes over (row, column), the lowest row first, and the colour of each code."""

    field: str
    codes: np.ndarray
    scale: Scale
    colours: tuple[str, ...]


@lru_cache(4)
def _pixels(view: View) -> tuple[np.ndarray, np.ndarray]:
    """Return where each pixel is among `_BEARINGS` and `_DISTANCES`, for a radar at the origin."""
    left, _, bottom, _ = view.edges
    size = 2 * view.reach / COLUMNS
    east = (left + size * (np.arange(COLUMNS) + 0.5)).astype(np.float32)
    north = (bottom + size * (np.arange(ROWS) + 0.5)).astype(np.float32)[:, None]
    bearing = np.arctan2(-east, -north) * np.float32(180 / np.pi) + 180
    distance = np.sqrt(east * east + north * north) * 1000
    steps = np.minimum(distance / _METRES + 0.5, len(_DISTANCES) - 1)
    return (bearing / _DEGREES + 0.5).astype(np.int16), steps.astype(np.int16)


@lru_cache
def _colours(field: str, palette: str) -> tuple[Scale, tuple[str, ...]]:
    scale = field_scale(KNOWN_FIELDS[field], palette)
    colours = scale.colour(lowest_tilt.decoded(np.arange(256), field)).tolist()
    colours[lowest_tilt.NO_ECHO] = NO_ECHO
    colours[lowest_tilt.UNMEASURED] = NOT_OBSERVED
    return scale, tuple(map(to_hex, colours))


def picture(rays: Rays, field: str, view: View, palette: str) -> Picture:
    """Return a picture in which each pixel has the value of the gate that it lies in."""
    bearing, distance = _pixels(view)
    table, rows, columns = rays.lookup(_BEARINGS, _DISTANCES)
    starts = (rows * table.shape[1]).astype(np.int32)
    places = starts.take(bearing) + columns.astype(np.int32).take(distance)
    return Picture(field, table.take(places), *_colours(field, palette))
