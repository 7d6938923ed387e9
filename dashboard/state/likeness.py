"""The open stores that storm-like changes can be drawn from."""

import threading
from collections.abc import Hashable
from typing import NamedTuple

import xarray as xr
from cachetools import LRUCache, cached

from hookecho import core
from hookecho.core.dataset.schema import is_optimised
from hookecho.core.model.inputs import model_window
from hookecho.dashboard.runtime.scheduler import Job
from hookecho.dashboard.state.view import State

OWN = "own"
PLAIN = "none"
"""In place of a store's name, these are the store that is open, and no store at all."""
_ENOUGH = 100


class Source(NamedTuple):
    """A store to draw changes from. `key` is the same in every tab that could share its sample."""

    title: str
    storms: xr.Dataset
    key: Hashable


def _suits(model: core.Model, storms: xr.Dataset) -> bool:
    try:
        model_window(model.spec, storms)
    except core.HookechoError:
        return False
    return storms.sizes["storm"] >= _ENOUGH and not is_optimised(storms)


def sources(state: State) -> dict[str, Source]:
    """Return the stores with enough storms that suit the model, by their names in links.

    The one that is open comes first.
    """
    workspace = state.workspace
    found = {OWN: Source("this store", workspace.storms, workspace.key)}
    opened = dict(state.library.workspace.cache)
    own_names = [name for (name, *_), each in opened.items() if each is workspace]
    for name, store in state.library.stores.items():
        if name in own_names:
            found[OWN] = found[OWN]._replace(title=name)
        else:
            key = state.library, name, workspace.model.hash
            found[f"store:{name}"] = Source(name, store.storms, key)
    return {name: each for name, each in found.items() if _suits(workspace.model, each.storms)}


@cached(LRUCache(2), lambda source, model, job: source.key, condition=threading.Condition())
def sample_of(source: Source, model: core.Model, job: Job) -> core.SimilarStorms:
    """Return a store's sample, which is read once for all the tabs."""
    return core.SimilarStorms(model, source.storms, source.title, job)
