"""Random numbers for tracks, such that a longer archive begins with the shorter one."""

import zlib

import numpy as np


class Draws:
    """Named streams of one value a track. Adding a stream changes none of the others."""

    def __init__(self, seed: int, tracks: int) -> None:
        self.seed = seed
        self.tracks = tracks

    def _stream(self, name: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, zlib.crc32(name.encode())])

    def uniform(self, name: str, low: float = 0.0, high: float = 1.0) -> np.ndarray:
        """Return a variable that is uniform from `low` to `high`."""
        return self._stream(name).uniform(low, high, self.tracks)

    def normal(self, name: str) -> np.ndarray:
        """Return a standard normal variable."""
        return self._stream(name).standard_normal(self.tracks)

    def correlated(self, name: str, other: np.ndarray, correlation: float) -> np.ndarray:
        """Return a standard normal variable that is correlated with another."""
        return correlation * other + np.sqrt(1 - correlation**2) * self.normal(name)

    def wiggle(self, name: str, height: np.ndarray, depth: float) -> np.ndarray:
        """Return smooth noise of unit variance up a column, in layers about `depth` metres deep."""
        knots = np.arange(-depth, height[-1] + 2 * depth, depth)
        weights = np.exp(-(((height - knots[:, None]) / (0.8 * depth)) ** 2))
        weights /= np.sqrt((weights**2).sum(axis=0))
        return self._stream(name).standard_normal((self.tracks, len(knots))) @ weights
