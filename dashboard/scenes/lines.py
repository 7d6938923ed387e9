"""Contours, hatching and stippling, as arrays of (point, xy) with NaN between the lines."""

import contourpy
import numpy as np
from scipy import ndimage

from hookecho.dashboard.scenes.scales import largest

CONTOUR_COLOUR = "#101010"
RIVAL_COLOUR = "#e0199b"
MARK_COLOUR = "#5e1687"
OUTLINE_COLOUR = "#8e24aa"
NO_LINE = np.empty((0, 2), np.float32)
_GAP = np.full((1, 2), np.nan)


def edges(centres: np.ndarray) -> tuple[float, float]:
    """Return the outer edges of evenly spaced cells."""
    half = (centres[-1] - centres[0]) / (len(centres) - 1) / 2 if len(centres) > 1 else 0.5
    return float(centres[0] - half), float(centres[-1] + half)


def joined(lines: list[np.ndarray]) -> np.ndarray:
    """Return several lines as one, with gaps between them."""
    parts = [part for line in lines for part in (line, _GAP)]
    return np.concatenate([NO_LINE, *parts], dtype=np.float32)


def smoothed(attribution: np.ndarray, cells: float) -> np.ndarray:
    """Smooth within each height, for display only."""
    return ndimage.gaussian_filter(attribution, cells, axes=(-2, -1)) if cells else attribution


def contour_levels(attribution: np.ndarray, least: float = 0) -> tuple[float, ...]:
    """Return levels that double from a tenth of the strongest value, so that weak features show.

    They start from `least` if that is greater.
    """
    lowest = float(f"{max(largest(attribution) / 10, least):.1e}")
    return tuple(lowest * 2**k for k in range(4)) if lowest else ()


def contour_lines(
    x: np.ndarray, y: np.ndarray, values: np.ndarray, levels: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the contours at `levels`, and those at their negatives."""
    if not levels or min(values.shape) < 2 or largest(values) <= levels[0]:
        return NO_LINE, NO_LINE
    generator = contourpy.contour_generator(x, y, values, line_type="ChunkCombinedNan")

    def at(signed: np.ndarray) -> np.ndarray:
        lines = [found[0][0] for found in generator.multi_lines(signed)]
        return joined([line for line in lines if line is not None])

    return at(np.array(levels)), at(-np.array(levels))


def _from_cells(x: np.ndarray, y: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Turn (line, point) positions in cells into lines."""
    steps = [axis[1] - axis[0] if len(axis) > 1 else 1.0 for axis in (x, y)]
    points = np.stack([x[0] + columns * steps[0], y[0] + rows * steps[1]], axis=-1)
    return np.pad(points, [(0, 0), (0, 1), (0, 0)], constant_values=np.nan).reshape(-1, 2)


def hatch(x: np.ndarray, y: np.ndarray, chosen: np.ndarray | None) -> np.ndarray:
    """Return a diagonal through each chosen cell, with neighbouring ones joined into one stroke."""
    if chosen is None:
        return NO_LINE
    padded = np.pad(chosen, 1)
    ends = []
    for beyond in (padded[:-2, :-2], padded[2:, 2:]):
        rows, columns = np.nonzero(chosen & ~beyond)
        ends.append(np.stack([columns, rows])[:, np.lexsort((rows, columns - rows))])
    return _from_cells(x, y, *np.stack([ends[0] - 0.5, ends[1] + 0.5], axis=-1))


def dots(x: np.ndarray, y: np.ndarray, chosen: np.ndarray | None) -> np.ndarray:
    """Return a speck in each chosen cell."""
    if chosen is None:
        return NO_LINE
    rows, columns = np.nonzero(chosen)
    speck = np.array([-0.17, 0.17])
    return _from_cells(x, y, columns[:, None] + speck, rows[:, None] + np.zeros(2))
