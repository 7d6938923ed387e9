"""Hatching and stippling over chosen cells, as (point, xy) lines with NaN between them."""

import numpy as np

COLOUR = "#5e1687"
_NONE = np.empty((0, 2), np.float32)


def _lines(x: np.ndarray, y: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """From (line, point) positions in cells."""
    steps = [axis[1] - axis[0] if len(axis) > 1 else 1.0 for axis in (x, y)]
    points = np.stack([x[0] + columns * steps[0], y[0] + rows * steps[1]], axis=-1)
    return np.pad(points, [(0, 0), (0, 1), (0, 0)], constant_values=np.nan).reshape(-1, 2)


def hatch(x: np.ndarray, y: np.ndarray, chosen: np.ndarray | None) -> np.ndarray:
    """A diagonal through each chosen cell, with neighbouring ones joined into one stroke."""
    if chosen is None:
        return _NONE
    padded = np.pad(chosen, 1)
    ends = []
    for beyond in (padded[:-2, :-2], padded[2:, 2:]):
        rows, columns = np.nonzero(chosen & ~beyond)
        ends.append(np.stack([columns, rows])[:, np.lexsort((rows, columns - rows))])
    return _lines(x, y, *np.stack([ends[0] - 0.5, ends[1] + 0.5], axis=-1))


def dots(x: np.ndarray, y: np.ndarray, chosen: np.ndarray | None) -> np.ndarray:
    """A speck in each chosen cell."""
    if chosen is None:
        return _NONE
    rows, columns = (at[:, None] for at in np.nonzero(chosen))
    return _lines(x, y, columns + np.array([-0.17, 0.17]), rows + np.zeros(2))
