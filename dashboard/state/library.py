"""Everything that the server was started with. All tabs share one, and can name nothing else."""

import threading
from collections import Counter
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from weakref import WeakSet

import xarray as xr
from cachetools import LRUCache, cached

from hookecho import core
from hookecho.core.support.blocks import Progress
from hookecho.dashboard.classroom.lessons import read_lessons
from hookecho.dashboard.classroom.stage import Stage
from hookecho.dashboard.runtime.scheduler import Scheduler
from hookecho.dashboard.scenes.study import CachedComparison
from hookecho.dashboard.state.stores import ON_REQUEST, Store
from hookecho.dashboard.state.workspace import Workspace
from hookecho.data import bundled
from hookecho.data.reviews import Reviews

Item = TypeVar("Item")
TEACHING = "teaching model"
MASKS = ("sampling", "size", "location")
"""The types of variant in the paper. A user's study may have others."""


class Masks(NamedTuple):
    """Which types of variant are switched on, and how they are compared with the original."""

    masks: tuple[str, ...]
    threshold: float
    eps: float
    tolerance: int


def named(items: Iterable[tuple[str, Item]]) -> dict[str, Item]:
    """Return items by name, with a number after any name that comes again."""
    found = {}
    counts: Counter[str] = Counter()
    for name, item in items:
        counts[name] += 1
        found[name if counts[name] == 1 else f"{name} #{counts[name]}"] = item
    return found


class Library:
    """A server's stores, models, studies, reviews and lessons, and its scheduler.

    Parameters
    ----------
    stores, models, studies
        By the names that pages and links use. The first store and model open first.
    reviews, lessons
        The file of reviews, and a folder of the user's own lessons.
    scheduler
        By default a new one.
    """

    def __init__(
        self,
        stores: dict[str, Store],
        models: dict[str, core.Model],
        studies: dict[str, xr.Dataset] | None = None,
        reviews: Path | None = None,
        lessons: Path | None = None,
        scheduler: Scheduler | None = None,
    ) -> None:
        self.stores = stores
        self.navigators: WeakSet[Any] = WeakSet()
        """Those of the open tabs, which are told when a store is replaced."""
        self.models = models
        self.scheduler = scheduler or Scheduler()
        self.stage = Stage()
        self.reviews = Reviews(reviews)
        self.lessons = read_lessons(lessons)
        self._own_studies = studies or {}
        self.study_titles = {name: f"{s.title} ({name})" for name, s in self._own_studies.items()}
        self.study_titles |= {
            k: v for k, v in bundled.STUDIES.items() if k not in self.study_titles
        }

        self._bundled_study = cache(bundled.bundled_study)
        self._versions: Counter[str] = Counter()
        self._workspaces: dict[tuple[str, str, int], Workspace] = {}
        self.workspace = cached(
            self._workspaces,
            lambda store, model: (store, model, self._versions[store]),
            condition=threading.Condition(),
        )(self._workspace)
        comparisons: LRUCache = LRUCache(100e6, lambda comparison: comparison.nbytes)
        self.comparison = cached(comparisons, condition=threading.Condition())(self._comparison)
        self.variant_masks = cached(LRUCache(8), condition=threading.Condition())(self._masks)
        self.first = next(iter(stores)), next(iter(models))
        self.workspace(*self.first)

    def _workspace(self, store: str, model: str) -> Workspace:
        return self.stores[store].workspace(self.models[model], self.scheduler)

    def fetch(self, store: str, model: str, progress: Progress) -> Workspace:
        """Return a workspace, after opening a store of `ON_REQUEST` or the teaching model if need be."""
        if store not in self.stores:
            self.stores.setdefault(store, ON_REQUEST[store](progress))
        if model not in self.models:
            self.models.setdefault(TEACHING, bundled.teaching_model())
        return self.workspace(store, model)

    def replace_store(self, name: str, store: Store) -> None:
        """Put a store that has grown in the place of its earlier self. Any thread may call this."""
        self.stores[name] = store
        self._versions[name] += 1
        for key in list(self._workspaces):
            if key[0] == name and key[2] < self._versions[name]:
                del self._workspaces[key]
        for navigator in list(self.navigators):
            navigator.tab.post(partial(navigator.reopen, name))

    def study(self, name: str) -> xr.Dataset:
        """Return one of the user's studies, or a bundled one."""
        return self._own_studies[name] if name in self._own_studies else self._bundled_study(name)

    def mask_kinds(self) -> set[str]:
        """Return every type of variant that any study has."""
        own = (kind for study in self._own_studies.values() for kind in study["kind"].values[1:])
        return {*MASKS, *own}

    def _method(self, name: str, wanted: str) -> str:
        """Return the method of attribution if the study has it, and otherwise the study's first."""
        methods = self.study(name)["attribution"].values
        return wanted if wanted in methods else str(methods[0])

    def _comparison(self, name: str, method: str) -> CachedComparison:
        return CachedComparison(self.study(name), self._method(name, method))

    def _masks(self, name: str, method: str, masks: Masks) -> xr.Dataset:
        settings = masks.threshold, masks.eps, masks.tolerance
        found = core.variant_masks(self.study(name), *settings, self._method(name, method))
        return found.isel(kind=found["kind"].isin(masks.masks))

    def study_of(self, model: core.Model) -> str | None:
        """Return the name of the study whose masks were computed for this very model."""
        for name, study in self._own_studies.items():
            if study.attrs.get("model_hash") == model.hash:
                return name
        is_teaching = model.hash == bundled.teaching_model().hash
        return "tornado" if is_teaching and "tornado" not in self._own_studies else None
