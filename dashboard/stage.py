"""Presenting: one tab leads, and the others hear where it goes. All of it is on the event loop."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from hookecho.dashboard import priority


class Scene(NamedTuple):
    leader: object
    view: dict[str, str]


class Stage:
    def __init__(self) -> None:
        self.scene: Scene | None = None
        self._audience: dict[object, Callable[[], Any]] = {}
        self._behind: list[object] = []
        self._telling: asyncio.Task[None] | None = None

    def join(self, tab: object, notify: Callable[[], Any]) -> None:
        self._audience[tab] = notify

    def leave(self, tab: object) -> None:
        self._audience.pop(tab, None)
        if self.scene and self.scene.leader == tab:
            self.show(None)

    def show(self, scene: Scene | None) -> None:
        """Put a view on the stage, or with None end the presentation."""
        if scene != self.scene:
            self.scene = scene
            self._behind += [tab for tab in self._audience if tab not in self._behind]
            if self._telling is None or self._telling.done():
                self._telling = asyncio.create_task(self._tell())

    async def _tell(self) -> None:
        """One by one, since each may have a page to build, and the leader mustn't wait for all."""
        while self._behind:
            start = time.monotonic()
            if notify := self._audience.get(self._behind.pop(0)):
                notify()
            await asyncio.sleep(0.002)
            if time.monotonic() - start > priority.LONGEST:
                await priority.pause()
