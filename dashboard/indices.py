"""A sounding's indices. MetPy is the slowest part of a step, and holds the interpreter throughout."""

import hashlib
import signal
import threading

import xarray as xr
from cachetools import LRUCache, cached
from joblib.externals.loky import get_reusable_executor

from hookecho import core
from hookecho.dashboard import priority, tabs

_IDLE_SECONDS, _PATIENCE = 120, 0.2


def _prepare_helper() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the server's to answer
    priority.lower_priority()


def _fingerprint(profile: xr.Dataset) -> bytes:
    return hashlib.sha1(b"".join(v.values.tobytes() for v in profile.variables.values())).digest()


def _size(indices: xr.Dataset) -> int:
    return indices.nbytes + 500 * len(indices.variables)  # most of which are single numbers


@cached(LRUCache(5e6, _size), _fingerprint, condition=threading.Condition())
def sounding_indices(profile: xr.Dataset) -> xr.Dataset:
    """Remembered, since a track or a class shares its soundings."""
    if not tabs.crowded():  # another process isn't worth its memory
        return core.sounding_indices(profile)
    helper = get_reusable_executor(1, timeout=_IDLE_SECONDS, initializer=_prepare_helper)
    asked = helper.submit(core.sounding_indices, profile)
    try:
        return asked.result(_PATIENCE)
    except TimeoutError:  # it takes seconds to start
        asked.cancel()
        return core.sounding_indices(profile)
