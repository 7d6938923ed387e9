"""A reviewer's outline, drawn by hand on any panel or typed as a box."""

import math

import numpy as np

from hookecho.core.support.errors import HookechoError

Corners = tuple[tuple[float, float], ...]
"""As (x, y), in thousandths of the units that the panels show: metres, for kilometres."""
_MOST_CORNERS = 200


def stored_corners(km: np.ndarray) -> Corners:
    """Return a line of (point, xy) on the panels as it is stored, or nothing if it encloses nothing."""
    if len(km) < 3:
        return ()
    return tuple(map(tuple, np.round(1000 * km[:: math.ceil(len(km) / _MOST_CORNERS)]).tolist()))


def shown_corners(corners: Corners) -> np.ndarray:
    """Return stored corners as (corner, xy) in the panels' units."""
    return np.reshape(corners, (-1, 2)) / 1000


def box_corners(typed: str) -> Corners:
    """Return the corners of a box typed as x1 y1 x2 y2, in kilometres."""
    try:
        left, bottom, right, top = np.asarray_chkfinite(typed.replace(",", " ").split(), float)
    except ValueError:
        raise HookechoError("Not saved: type the box as four numbers, like -14 -5 -4 5.") from None
    return stored_corners(np.array([(left, bottom), (right, bottom), (right, top), (left, top)]))
