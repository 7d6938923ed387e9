"""Saliency contours: solid where positive, dashed where negative, on levels shared by all panels."""

import contourpy
import numpy as np
from scipy import ndimage

from hookecho.dashboard.plots.scales import largest

_NO_LINE = np.empty((0, 2), np.float32)


def smoothed(saliency: np.ndarray, cells: float) -> np.ndarray:
    """Smoothed within each height, for display only."""
    return ndimage.gaussian_filter(saliency, cells, axes=(-2, -1)) if cells else saliency


def contour_levels(saliency: np.ndarray) -> tuple[float, ...]:
    """Levels that double from a tenth of the strongest value, so that weak features show too."""
    lowest = float(f"{largest(saliency) / 10:.1e}")
    return tuple(lowest * 2**k for k in range(4)) if lowest else ()


def contour_lines(
    x: np.ndarray, y: np.ndarray, values: np.ndarray, levels: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The positive and the negative contours, as (point, xy) with NaN between lines."""
    if not levels or min(values.shape) < 2 or largest(values) <= levels[0]:
        return _NO_LINE, _NO_LINE
    generator = contourpy.contour_generator(x, y, values, line_type="ChunkCombinedNan")
    gap = np.full((1, 2), np.nan)

    def joined(levels: np.ndarray) -> np.ndarray:
        lines = [found[0][0] for found in generator.multi_lines(levels)]
        parts = [part for line in lines if line is not None for part in (line, gap)]
        return np.concatenate([_NO_LINE, *parts], dtype=np.float32)

    return joined(np.array(levels)), joined(-np.array(levels))
