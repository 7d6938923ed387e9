"""Storm centres: the peaks of the smoothed 40 dBZ echo top."""

import numpy as np
from scipy import ndimage

CORE = 40.0  # dBZ
LOWEST_TOP = 4000.0  # m above sea level
APART = 11_000.0  # m
_SMOOTHING = 1800.0  # m, the Gaussian's deviation
_PEAK_WIDTH = 13_000.0  # m


def _summit(top: np.ndarray, row: int, column: int) -> np.ndarray:
    """Return a peak's position between cells, from a parabola along each axis."""
    near = np.array([top[row - 1 : row + 2, column], top[row, column - 1 : column + 2]])
    curvature = np.minimum(near[:, 0] - 2 * near[:, 1] + near[:, 2], -1e-6)
    return (row, column) + (near[:, 0] - near[:, 2]) / (2 * curvature)


def find_centres(
    top: np.ndarray, cell: tuple[float, float], least: float = LOWEST_TOP
) -> np.ndarray:
    """Return the fractional (row, column) of each storm on a map of echo tops, tallest first.

    `cell` is the metres between rows and between columns. A peak must reach `least` once the map
    is smoothed.
    """
    size = np.array(cell)
    smooth = np.pad(ndimage.gaussian_filter(top.astype(float), _SMOOTHING / size), 1, mode="edge")
    window = 2 * np.maximum(_PEAK_WIDTH / size // 2, 1).astype(int) + 1
    is_peak = (smooth == ndimage.maximum_filter(smooth, window)) & (smooth >= least)
    peaks = np.argwhere(is_peak[1:-1, 1:-1]) + 1
    kept = np.empty((0, 2))
    for row, column in peaks[np.argsort(-smooth[*peaks.T], kind="stable")]:
        place = _summit(smooth, row, column) - 1
        if (np.hypot(*((kept - place) * size).T) >= APART).all():
            kept = np.vstack([kept, place])
    return kept
