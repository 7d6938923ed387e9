"""Outlines for maps, simplified from Natural Earth, which is in the public domain.

`python -m hookecho.data.borders FOLDER` rebuilds them.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

FILE = Path(__file__).with_name("outlines.npz")
STEP = 0.01
"""The degrees that one unit of the stored integers stands for."""
BREAK = np.iinfo(np.int16).min
"""The stored integer that ends a line."""


class Outlines(NamedTuple):
    """Degrees east (-180 to 180) and north, with NaN between lines."""

    longitude: np.ndarray
    latitude: np.ndarray


@cache
def outlines() -> Outlines:
    """Return the world's coasts, large lakes and borders, for drawing on maps.

    North America and Australia also have their states. The lines are true to about 2 km.

    Returns
    -------
    Outlines
        `longitude`, in degrees east from -180 to 180, and `latitude`, in degrees north. NaN
        separates one line from the next. The arrays are shared, so they are read-only.

    References
    ----------
    Natural Earth's 1:10m vectors, https://www.naturalearthdata.com.
    """
    with np.load(FILE) as file:
        points = np.cumsum(file["steps"], axis=1, dtype=np.int16)
    degrees = np.where(points == BREAK, np.nan, points * STEP).astype(np.float32)
    degrees.flags.writeable = False
    return Outlines(*degrees)
