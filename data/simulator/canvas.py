"""The radar volume that storms are painted on, and the noise that makes it look observed.

Distances are in kilometres, and vorticity and divergence in 0.001/s, until `observe`.
"""

from functools import cache

import numpy as np
from scipy import ndimage

from hookecho.core.dataset.schema import SPACING

FIELDS = ("reflectivity", "spectrum_width", "vorticity", "divergence")
NO_ECHO = -30.0
_PERIOD = (24, 128, 128)

# Each texture is white noise, smoothed over this many cells in height, y and x.
_TEXTURES = {"broad": (2.5, 3.5, 3.5), "streaky": (0.8, 1.0, 2.2), "fine": (0.45, 0.65, 0.75)}

Axes = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The grid's heights, y and x, in metres."""
Plane = tuple[np.ndarray, np.ndarray]
"""Each cell's distance from some point, along a direction and to the left of it."""


@cache
def _texture(kind: str) -> np.ndarray:
    """Return a periodic block of smooth noise of unit variance, from which scans take cuts."""
    white = np.random.default_rng(list(_TEXTURES).index(kind)).standard_normal(_PERIOD, np.float32)
    smooth = ndimage.gaussian_filter(white, _TEXTURES[kind], mode="wrap")
    return smooth / smooth.std()


def ramp(value: np.ndarray, start: float, end: float) -> np.ndarray:
    """Rise smoothly from 0 at `start` to 1 at `end`, which may be the smaller."""
    part = np.clip((value - start) / (end - start), 0, 1)
    return part * part * (3 - 2 * part)


def bump(value: np.ndarray, centre: float | np.ndarray, width: float) -> np.ndarray:
    """Return a Gaussian of height 1."""
    return np.exp(np.maximum(-np.square((value - centre) / width), -30))


def spot(
    plane: Plane, x: float | np.ndarray, y: float | np.ndarray, size: tuple[float, float]
) -> np.ndarray:
    """Return a Gaussian of height 1 in the plane, whose centre may move with height."""
    distance = np.square((plane[0] - x) / size[0]) + np.square((plane[1] - y) / size[1])
    return np.exp(np.maximum(-distance, -30))


class Canvas:
    """One scan. Its value at a point doesn't depend on how far the grid reaches."""

    def __init__(self, axes: Axes, key: tuple[int, int], scan: int) -> None:
        # All the scans of a track have the same key, so they draw the same shapes.
        self.rng = np.random.default_rng(key)
        self.scan = scan
        self._scan_rng = np.random.default_rng([*key, scan + 1])
        height, y, x = axes
        self._cells = [np.floor(a).astype(int) for a in (height / 1000, y / SPACING, x / SPACING)]
        self.z = (height / 1000).astype(np.float32)[:, None, None]
        # Shapes are drawn on a gently warped plane, so that none is a perfect ellipse.
        self.x = (x / 1000).astype(np.float32) + 0.9 * self.noise("broad", lasting=True)
        self.y = (y / 1000).astype(np.float32)[:, None] + 0.9 * self.noise("broad", lasting=True)
        self.echo = np.full(self.x.shape, NO_ECHO, np.float32)
        self.turbulence = np.zeros_like(self.echo)
        self.vorticity = np.zeros_like(self.echo)
        self.divergence = np.zeros_like(self.echo)

    def between(self, low: float, high: float) -> float:
        """Return a random number that stays the same along the track."""
        return low + (high - low) * self.rng.random()

    def noise(self, kind: str, lasting: bool = False) -> np.ndarray:
        """Return fresh noise or, if `lasting`, a pattern that drifts from scan to scan."""
        start = (self.rng if lasting else self._scan_rng).random(3) * _PERIOD
        start[0] += self.scan
        z, y, x = (
            (cells + int(offset)) % period
            for cells, offset, period in zip(self._cells, start, _PERIOD, strict=True)
        )
        return _texture(kind)[z[:, None], y].take(x, axis=2)

    def plane(self, x: float, y: float, angle: float) -> Plane:
        """Return distances from (x, y), along the direction `angle`, and to the left of it."""
        east = self.x - x
        north = self.y - y
        cos = float(np.cos(angle))
        sin = float(np.sin(angle))
        return east * cos + north * sin, north * cos - east * sin

    def add_echo(self, dbz: np.ndarray) -> None:
        """Paint an echo. Where two overlap the stronger shows, a little raised if they are alike."""
        closeness = np.maximum(1 - np.abs(self.echo - dbz) / 12, 0)
        raised = np.where(dbz > NO_ECHO, 3 * closeness * closeness, 0)
        self.echo = np.maximum(self.echo, dbz) + raised

    def observe(self) -> np.ndarray:
        """Return the `FIELDS` as a radar would report them, in SI units and dBZ."""
        quality = self.between(0.7, 1.3)
        faint = np.clip((38 - self.echo) / 38, 0, 1.2)
        echo = self.echo + (1.8 + 1.6 * faint) * self.noise("streaky", lasting=True)
        echo += (0.6 + 0.9 * faint) * self.noise("fine")

        # Velocities reach a little beyond the echo, and near the ground into clear air.
        clear_air = self.between(-2.5, 0.8) - 1.1 * (self.z - 1) + self.noise("streaky")
        seen = np.maximum(ramp(echo, -27, -14), ramp(clear_air, -0.3, 0.5))
        weak_signal = ramp(echo, 12, -12)
        scatter = quality * (0.17 + 0.33 * weak_signal + 0.19 * self.turbulence)

        def errors() -> np.ndarray:
            fine = self.noise("fine")
            spikes = 0.22 * weak_signal * fine * fine * fine
            return scatter * (fine + spikes + 1.2 * self.noise("streaky"))

        width = self.between(1.4, 2.4) + self.between(0.05, 0.2) * self.z + self.turbulence
        width = width + 0.3 * np.abs(self.vorticity) + 0.35 * self.noise("broad") + 1.2 * errors()
        vorticity = self.vorticity + 0.25 * self.noise("broad") + 1.1 * errors()
        # Radial divergence from a radar network leans positive.
        divergence = self.divergence + self.between(0.1, 0.7) + 0.8 * errors()
        return np.stack(
            [
                np.clip(echo, 0, 75),
                np.maximum(width, 0.2) * seen,
                vorticity * seen * 1e-3,
                divergence * seen * 1e-3,
            ]
        )
