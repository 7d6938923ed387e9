"""Everything that the server was started with. All browsers share one, and can name nothing else."""

import threading
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
import xarray as xr
from cachetools import LRUCache

from hookecho import core
from hookecho.core.variants.comparison import Comparison
from hookecho.core.weather.profile import with_sounding
from hookecho.dashboard.lessons import Lesson, read_lessons
from hookecho.dashboard.stage import Stage
from hookecho.dashboard.work_queue import Queue
from hookecho.dashboard.workspace import Workspace
from hookecho.data import bundled
from hookecho.data.reviews import Reviews

Item = TypeVar("Item")
MASKS = ("sampling", "size", "location")
"""The types of variant in the paper. A user's study may have others."""


class Store(NamedTuple):
    """Storms, and the profile that stands in for their own soundings, if one was given."""

    storms: xr.Dataset
    profile: xr.Dataset | None = None
    forecasts: xr.DataArray | None = None
    """Ready-made, by the model whose hash they carry."""
    reports: pd.DataFrame | None = None
    """Tornado reports, for the map."""

    def placed(self, model: core.Model) -> xr.Dataset:
        """The storms, in the given environment if there is one."""
        return (
            self.storms
            if self.profile is None
            else with_sounding(self.storms, self.profile, model.levels)
        )

    def workspace(self, model: core.Model) -> Workspace:
        ready = self.forecasts is not None and self.forecasts.attrs["model_hash"] == model.hash
        known = np.array(self.forecasts) if ready and self.profile is None else None
        return Workspace(self.placed(model), model, self.profile, known, self.reports)


def named(items: Iterable[tuple[str, Item]]) -> dict[str, Item]:
    """Items by name, with a number after any name that comes again."""
    found: dict[str, Item] = {}
    for name, item in items:
        count = sum(other.split(" #")[0] == name for other in found)
        found[f"{name} #{count + 1}" if count else name] = item
    return found


class Library:
    def __init__(
        self,
        stores: dict[str, Store],
        models: dict[str, core.Model],
        studies: dict[str, xr.Dataset] | None = None,
        reviews: Path | None = None,
        lessons: Path | None = None,
    ) -> None:
        self.stores, self.models = stores, models
        self.queue, self.stage, self.reviews = Queue(), Stage(), Reviews(reviews)
        self.lessons: dict[str, Lesson] = read_lessons(lessons)
        self._own = studies or {}
        self.study_titles = {name: f"{s.title} ({name})" for name, s in self._own.items()}
        self.study_titles |= {k: v for k, v in bundled.STUDIES.items() if k not in self._own}
        self._load: Callable[[str], xr.Dataset] = cache(bundled.bundled_study)
        self._comparisons: LRUCache[tuple[str, str], Comparison] = LRUCache(
            100e6, lambda c: c.nbytes
        )
        self._workspaces: dict[tuple[str, str], Workspace] = {}
        self._opening, self._comparing = threading.Lock(), threading.Lock()
        self.first = next(iter(stores)), next(iter(models))
        self.workspace(*self.first)

    def workspace(self, store: str, model: str) -> Workspace:
        """Opened, and its scoring begun, on first use."""
        if (key := (store, model)) not in self._workspaces:
            with self._opening:
                if key not in self._workspaces:
                    self._workspaces[key] = self.stores[store].workspace(self.models[model])
        return self._workspaces[key]

    def study(self, name: str) -> xr.Dataset:
        return self._own[name] if name in self._own else self._load(name)

    def masks(self) -> set[str]:
        return {*MASKS, *(k for study in self._own.values() for k in study["kind"].values[1:])}

    def comparison(self, name: str, method: str) -> Comparison:
        """By that method if the study has it, and otherwise by its first."""
        study = self.study(name)
        method = method if method in study["attribution"] else study["attribution"].values[0]
        with self._comparing:
            if (found := self._comparisons.get((name, method))) is None:
                found = Comparison(study, method)
                if found.nbytes <= self._comparisons.maxsize:
                    self._comparisons[name, method] = found
            return found

    def study_of(self, model: core.Model) -> str | None:
        """The study whose masks were computed for this very model."""
        own = (name for name, s in self._own.items() if s.attrs.get("model_hash") == model.hash)
        teaching = model.hash == bundled.teaching_model().hash and "tornado" not in self._own
        return next(own, "tornado" if teaching else None)
