"""Everything that the server was started with. All tabs share one, and can name nothing else."""

import threading
from collections import Counter
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakSet

import xarray as xr
from cachetools import cached

from hookecho import core
from hookecho.core.support.blocks import Progress
from hookecho.dashboard.classroom.lessons import read_lessons
from hookecho.dashboard.classroom.stage import Stage
from hookecho.dashboard.runtime.scheduler import Scheduler
from hookecho.dashboard.state.stores import MODELS_ON_REQUEST, ON_REQUEST, Store
from hookecho.dashboard.state.studies import Studies
from hookecho.dashboard.state.workspace import Workspace
from hookecho.data.reviews import Reviews

Item = TypeVar("Item")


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
        self.studies = Studies(studies or {})
        self._versions: Counter[str] = Counter()
        self._workspaces: dict[tuple[str, str, int], Workspace] = {}
        self.workspace = cached(
            self._workspaces,
            lambda store, model: (store, model, self._versions[store]),
            condition=threading.Condition(),
        )(self._workspace)
        self.first = next(iter(stores)), next(iter(models))
        self.workspace(*self.first)

    def _workspace(self, store: str, model: str) -> Workspace:
        return self.stores[store].workspace(self.model(model), self.scheduler)

    def fetch(self, store: str, model: str, progress: Progress) -> Workspace:
        """Return a workspace, after opening its store or its model on request if need be."""
        if store not in self.stores:
            self.stores.setdefault(store, ON_REQUEST[store](progress))
        return self.workspace(store, model)

    def model(self, name: str) -> core.Model:
        """Return a model, after opening it on request if need be."""
        if name not in self.models:
            self.models.setdefault(name, MODELS_ON_REQUEST[name]())
        return self.models[name]

    def is_open(self, store: str, model: str) -> bool:
        """Return whether a workspace can be had at once."""
        return (store, model, self._versions[store]) in self._workspaces

    def replace_store(self, name: str, store: Store) -> None:
        """Put a store that has grown in the place of its earlier self. Any thread may call this."""
        self.stores[name] = store
        self._versions[name] += 1
        for key in list(self._workspaces):
            if key[0] == name and key[2] < self._versions[name]:
                del self._workspaces[key]
        for navigator in list(self.navigators):
            navigator.tab.post(partial(navigator.reopen, name))
