"""Key presses come first. Threads share one interpreter, so slower work stands aside for a step."""

import os
import sys
import threading
from collections.abc import Callable

from cachetools import TTLCache

_LONGEST = 0.1
"""Seconds for which one piece of work may hold up the rest."""
_changed = threading.Condition()
_urgent: TTLCache[object, None] = TTLCache(1000, _LONGEST)


def claim() -> Callable[[], None]:
    """Announce work that somebody is waiting for. Returns what to call when it is over."""
    with _changed:
        _urgent[token := object()] = None

    def release() -> None:
        with _changed:
            _urgent.pop(token, None)
            if not _urgent:
                _changed.notify_all()

    return release


def stand_aside() -> None:
    """Wait for the urgent work, but never for long."""
    with _changed:
        _changed.wait_for(lambda: not _urgent, 2 * _LONGEST)


def lower_priority() -> None:
    """Of this thread, where a thread has its own."""
    if sys.platform == "linux":
        os.nice(10)
