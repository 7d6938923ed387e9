"""Key presses come first. Threads share one interpreter, so slower work stands aside for a step."""

import asyncio
import os
import sys
import threading

from cachetools import TTLCache

LONGEST = 0.1
"""Seconds for which one piece of work may hold up the rest."""
_changed, _stopped = threading.Condition(), threading.Event()
_line: TTLCache["Claim", None] = TTLCache(1000, LONGEST)


class Claim:
    """A place in the line of work that somebody is waiting for."""

    def __init__(self) -> None:
        with _changed:
            _line[self] = None

    def wait_turn(self) -> None:
        """Two steps side by side both end late. In turn, the first is on time."""
        with _changed:
            _changed.wait_for(lambda: self not in _line or next(iter(_line), self) is self, LONGEST)

    def wait_over(self) -> None:
        with _changed:
            _changed.wait_for(lambda: self not in _line, LONGEST)

    def release(self) -> None:
        with _changed:
            _line.pop(self, None)
            _changed.notify_all()


def stand_aside() -> None:
    """Wait for the urgent work, but never for long."""
    with _changed:
        _changed.wait_for(lambda: not _line, 2 * LONGEST)


async def pause() -> None:
    """Let the event loop catch up. A single long sleep could all go on one thing that was waiting."""
    for _ in range(10):
        await asyncio.sleep(0.01)


def stop() -> None:
    """Tell all background work to give up. Python waits for its threads before it exits."""
    _stopped.set()


def stopped() -> bool:
    return _stopped.is_set() or not threading.main_thread().is_alive()


def lower_priority() -> None:
    """Of this thread, where a thread has its own."""
    if sys.platform == "linux":
        os.nice(10)
