"""Saliency contours: solid where positive, dashed where negative, on levels shared by all panels."""

import contourpy
import numpy as np
from scipy import ndimage

from hookecho.dashboard.plots.scales import largest

_LEVELS = 5
_NO_LINE = np.empty((0, 2), np.float32)


def smoothed(saliency: np.ndarray, cells: float) -> np.ndarray:
    """Smoothed within each height, for display only."""
    return ndimage.gaussian_filter(saliency, cells, axes=(-2, -1)) if cells else saliency


def interval(saliency: np.ndarray) -> float:
    """A round contour interval that gives the strongest feature about five lines; 0 if flat."""
    return float(f"{largest(saliency) / (_LEVELS + 0.5):.1e}")


def contour_lines(
    x: np.ndarray, y: np.ndarray, values: np.ndarray, step: float
) -> tuple[np.ndarray, np.ndarray]:
    """The positive and the negative contours, as (point, xy) with NaN between lines."""
    if not step or min(values.shape) < 2 or not largest(values) > step:
        return _NO_LINE, _NO_LINE
    generator = contourpy.contour_generator(x, y, values, line_type="ChunkCombinedNan")
    levels = step * np.arange(1, _LEVELS + 1)
    gap = np.full((1, 2), np.nan)

    def joined(levels: np.ndarray) -> np.ndarray:
        lines = [found[0][0] for found in generator.multi_lines(levels)]
        parts = [part for line in lines if line is not None for part in (line, gap)]
        return np.concatenate([_NO_LINE, *parts], dtype=np.float32)

    return joined(levels), joined(-levels)
