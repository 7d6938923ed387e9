"""Key presses come first. Threads share one interpreter, so slower work stands aside for a step."""

import os
import sys
import threading
from collections.abc import Callable

from cachetools import TTLCache

_LONGEST = 0.1
"""Seconds for which one piece of work may hold up the rest."""
_changed, _stopped = threading.Condition(), threading.Event()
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


def stop() -> None:
    """Tell all background work to give up. Python waits for its threads before it exits."""
    _stopped.set()


def stopped() -> bool:
    return _stopped.is_set() or not threading.main_thread().is_alive()


def lower_priority() -> None:
    """Of this thread, where a thread has its own."""
    if sys.platform == "linux":
        os.nice(10)
