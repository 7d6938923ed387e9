"""Outlines for maps, simplified from Natural Earth, which is in the public domain.

`python -m hookecho.data.borders FOLDER` rebuilds them.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

FILE = Path(__file__).with_name("outlines.npz")
STEP = 0.01
"""Degrees to a unit of the stored integers."""
BREAK = np.iinfo(np.int16).min


class Outlines(NamedTuple):
    """Degrees east (-180 to 180) and north, with NaN between lines."""

    longitude: np.ndarray
    latitude: np.ndarray


@cache
def outlines() -> Outlines:
    """The world's coasts, large lakes and borders, and North America's and Australia's states.

    They are true to about 2 km. The arrays are shared, and read-only.
    """
    with np.load(FILE) as file:
        points = np.cumsum(file["steps"], axis=1, dtype=np.int16)
    degrees = np.where(points == BREAK, np.nan, points * STEP).astype(np.float32)
    degrees.flags.writeable = False
    return Outlines(*degrees)
