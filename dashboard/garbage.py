"""Collecting the garbage of closed tabs without stalling the others.

A full collection walks every module and every tab, which with a class takes over half a second. So
whatever survives one is frozen, and looked at again only when enough of it is likely to be dead.
"""

import asyncio
import gc

from hookecho.dashboard import tabs

_MOST_FREEZES = 200


class Collector:
    """Takes over the process's garbage collection, for good."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop, self._freezes, self._collected = loop, 0, tabs.closed()
        gc.set_threshold(700)  # little and often
        gc.callbacks.append(self._freeze_survivors)
        self._review()

    def _freeze_survivors(self, phase: str, info: dict[str, int]) -> None:
        if phase == "stop" and info["generation"] == 2:
            gc.freeze()
            self._freezes += 1

    def _review(self) -> None:
        if tabs.closed() - self._collected > tabs.count() // 2 or self._freezes >= _MOST_FREEZES:
            self._freezes, self._collected = 0, tabs.closed()
            gc.unfreeze()
            gc.collect()
        self._loop.call_later(1, self._review)
