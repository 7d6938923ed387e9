"""A study's descriptions as maps, for screen and print alike. A river is drawn along its course."""

import numpy as np
import xarray as xr
from scipy.spatial import KDTree

from hookecho.core.variants.comparison import Comparison
from hookecho.dashboard.plots.radar import edges

_RIVER_PIXELS = 90
_WORDS = {
    "rain": "cells from the target; north is up",
    "tornado": "km; motion is to the right",
    "river": "km",
}


class StudyMap:
    """Turns values over a description's last dimensions into an image."""

    def __init__(self, study: xr.Dataset, comparison: Comparison) -> None:
        original, task = comparison.original, study.attrs.get("task")
        self.leading = original.dims[:-2]
        self.units = _WORDS.get(str(task), "")
        self.points: np.ndarray | None = None
        self.target = (0.0, 0.0) if task == "rain" else None
        if original.ndim == 1:
            self._lay_river(original, study.attrs.get("target"))
        else:
            self.y, self.x = (self._axis(original[dim], task) for dim in original.dims[-2:])
        self.names = original["name"].values if "name" in original.coords else None
        self._study, self._comparison = study, comparison

    @staticmethod
    def _axis(values: xr.DataArray, task: object) -> np.ndarray:
        if values.dtype.kind not in "iuf":
            return np.arange(len(values), dtype=float)
        return values.values / (1000 if task == "tornado" else 1)

    def _lay_river(self, original: xr.DataArray, target: int | None) -> None:
        along = np.arange(len(original))
        course = np.c_[along, 0 * along].astype(float)
        if "east" in original.coords:
            course = np.c_[original["east"].values, original["north"].values]
        else:
            self.units = "points, upstream first"
        pixel = max(np.ptp(course, axis=0).max(), 1) / _RIVER_PIXELS
        low, high = course.min(axis=0) - 4 * pixel, course.max(axis=0) + 4 * pixel
        self.x, self.y = (np.arange(a, b, pixel) for a, b in zip(low, high, strict=True))
        fine = np.linspace(0, along[-1], 40 * len(along))
        bank = KDTree(
            np.c_[np.interp(fine, along, course[:, 0]), np.interp(fine, along, course[:, 1])]
        )
        distance, nearest = bank.query(np.stack(np.meshgrid(self.x, self.y), axis=-1))
        self.points = np.where(distance < 2.2 * pixel, np.rint(fine[nearest]).astype(int), -1)
        self.target = None if target is None else tuple(course[target])

    @property
    def extent(self) -> tuple[float, float, float, float]:
        return (*edges(self.x), *edges(self.y))

    def image(self, values: np.ndarray, outside: float = np.nan) -> np.ndarray:
        return (
            values
            if self.points is None
            else np.where(self.points >= 0, values[self.points], outside)
        )

    def members(self, at: tuple[int, ...]) -> list[np.ndarray]:
        """Each member's own description as an image, divided by its mean, before any lining up."""
        comparison, images = self._comparison, []
        for k, whole in enumerate(comparison.all):
            values = whole[at] / (np.nanmean(whole) or 1)
            if self.points is not None:
                name = f"shift_{comparison.dims[-1]}"
                shift = int(self._study[name][k]) if name in self._study else 0
                values = self.image(np.roll(values, shift)[comparison.extent[-1]])
            images.append(values)
        return images
