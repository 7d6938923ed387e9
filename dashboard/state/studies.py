"""The finished studies that a server offers, with what is worked out from them for every tab."""

import threading
from functools import cache
from typing import NamedTuple

import xarray as xr
from cachetools import LRUCache, cached

from hookecho import core
from hookecho.dashboard.scenes.study import CachedComparison
from hookecho.data import bundled

MASKS = ("sampling", "size", "location")
"""The types of variant in the paper. A user's study may have others."""
_BUNDLED_MODELS = {"tornado": bundled.teaching_model, "tornado-leak": bundled.leaky_model}


class Masks(NamedTuple):
    """Which types of variant are switched on, and how they are compared with the original."""

    masks: tuple[str, ...]
    threshold: float
    eps: float
    tolerance: int


class Studies:
    """The user's studies, by name, and then the bundled ones.

    Attributes
    ----------
    titles : dict of str to str
        What to call each in a menu. The first opens first.
    comparison, masks : callable
        As `_comparison` and `_masks`, with their last few results kept.
    """

    def __init__(self, own: dict[str, xr.Dataset]) -> None:
        self._own = own
        self.titles = {name: f"{study.title} ({name})" for name, study in own.items()}
        for name, title in (bundled.LEAKS | bundled.STUDIES).items():
            self.titles.setdefault(name, title)
        self._bundled = cache(bundled.bundled_study)
        comparisons: LRUCache = LRUCache(100e6, lambda comparison: comparison.nbytes)
        self.comparison = cached(comparisons, condition=threading.Condition())(self._comparison)
        self.masks = cached(LRUCache(8), condition=threading.Condition())(self._masks)

    def open(self, name: str) -> xr.Dataset:
        """Return one of the user's studies, or a bundled one."""
        return self._own[name] if name in self._own else self._bundled(name)

    def kinds(self) -> set[str]:
        """Return every type of variant that any study has."""
        own = (kind for study in self._own.values() for kind in study["kind"].values[1:])
        return {*MASKS, *own}

    def of_model(self, model: core.Model) -> str | None:
        """Return the name of the study whose masks were computed for this very model."""
        for name, study in self._own.items():
            if study.attrs.get("model_hash") == model.hash:
                return name
        for name, load in _BUNDLED_MODELS.items():
            if name not in self._own and load().hash == model.hash:
                return name
        return None

    def _method(self, name: str, wanted: str) -> str:
        """Return the method of attribution if the study has it, and otherwise the study's first."""
        methods = self.open(name)["attribution"].values
        return wanted if wanted in methods else str(methods[0])

    def _comparison(self, name: str, method: str) -> CachedComparison:
        """Return a study's descriptions by a method, ready to compare."""
        return CachedComparison(self.open(name), self._method(name, method))

    def _masks(self, name: str, method: str, masks: Masks) -> xr.Dataset:
        """Return a study's masks of the types that are switched on."""
        settings = masks.threshold, masks.eps, masks.tolerance
        found = core.variant_masks(self.open(name), *settings, self._method(name, method))
        return found.isel(kind=found["kind"].isin(masks.masks))
