"""Which state a place is in, so that a table of some states' reports isn't taken to cover others.

The map's outlines are drawn on a grid over the contiguous USA, and each area that they enclose is
numbered. The numbers have no meaning except that places in one state share one.
"""

from functools import cache

import numpy as np
from scipy import ndimage

from hookecho.core.weather.coverage import ELSEWHERE
from hookecho.data.borders import outlines

_CORNER = np.array([[20.0], [-130.0]])  # degrees north and east
_STEP = 0.04  # degrees
_SHAPE = (875, 1750)
_SMALLEST = 60  # cells, or about 1,000 km²; a smaller area joins its nearest neighbour
_SEAS = np.array([[30.0, 30.0, 25.0], [-128.0, -65.0, -90.0]])


def _cells(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of (2, n) latitudes and longitudes, and which are on the grid."""
    cells = np.floor((np.nan_to_num(places) - _CORNER) / _STEP).astype(int)
    return cells, ((cells >= 0) & (cells < np.array(_SHAPE)[:, None])).all(axis=0)


def _borders() -> np.ndarray:
    """Which cells an outline passes through."""
    points = np.stack([outlines().latitude, outlines().longitude])
    _, inside = _cells(points)
    kept = (inside[:-1] | inside[1:]) & np.isfinite(points[0, :-1] + points[0, 1:])
    starts = points[:, :-1][:, kept]
    spans = points[:, 1:][:, kept] - starts
    counts = np.ceil(2 * np.hypot(*spans) / _STEP).astype(int) + 2
    shares = np.concatenate([np.linspace(0, 1, count) for count in counts])
    cells, inside = _cells(starts.repeat(counts, 1) + shares * spans.repeat(counts, 1))
    drawn = np.zeros(_SHAPE, bool)
    drawn[tuple(cells[:, inside])] = True
    # The lines are thickened, since a state's line can stop just short of the coast.
    return ndimage.binary_dilation(drawn)


@cache
def _areas() -> np.ndarray:
    areas, _ = ndimage.label(~_borders())
    unassigned = (areas == 0) | (np.bincount(areas.ravel())[areas] < _SMALLEST)
    nearest = ndimage.distance_transform_edt(
        unassigned, return_distances=False, return_indices=True
    )
    areas = areas[tuple(nearest)]
    seas, _ = _cells(_SEAS)
    return np.where(np.isin(areas, areas[tuple(seas)]), ELSEWHERE, areas).astype(np.int16)


def state_at(latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    """A number for the state, province or great lake at each place, or ELSEWHERE for the sea."""
    cells, inside = _cells(np.stack([np.ravel(latitude), np.ravel(longitude)]))
    found = np.full(inside.shape, ELSEWHERE)
    found[inside] = _areas()[tuple(cells[:, inside])]
    return found.reshape(np.shape(latitude))
