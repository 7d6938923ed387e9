"""Cutting one case into the pictures that panels show."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from hookecho import core
from hookecho.dashboard.plots import contours
from hookecho.dashboard.plots.radar import Picture, edges
from hookecho.dashboard.plots.scales import field_scale
from hookecho.dashboard.workspace import Case, Workspace


class Pictures:
    """A case under a view's smoothing and colours, with one set of contour levels."""

    def __init__(self, workspace: Workspace, view: SimpleNamespace, case: Case) -> None:
        self._workspace, self._view, self._case = workspace, view, case
        self.smooth = contours.smoothed(case.saliency, view.smoothing)
        self.levels = contours.contour_levels(self.smooth) if view.contours else ()

    def __call__(self, field: int, *index: Any) -> Picture:
        at, case = (field, *index), self._case
        scale = field_scale(self._workspace.fields[field], self._view.palette)
        return Picture(case.radar[at], scale, "", case.saliency[at], self.smooth[at], self.levels)

    def grid(
        self, extras: Callable[[int, int], dict[str, Any]] = lambda f, h: {}
    ) -> list[list[Picture]]:
        """The view's fields across, and its heights upward."""
        km = self._workspace.heights / 1000
        return [
            [self(f, h)._replace(label=f"{km[h]:g} km", **extras(f, h)) for f in self._view.fields]
            for h in self._view.heights[::-1]
        ]

    def legend(self) -> str:
        text = f"{np.ptp(edges(self._workspace.x)) / 1000:g} km wide. Grey: not observed."
        if not self.levels:
            return text
        units = core.METHODS[self._view.method].units.replace("standard deviation", "σ")
        return f"Solid raises, dashed lowers: from {self.levels[0]:g} {units}, doubling. {text}"
