"""Presenting: one tab leads, and the others hear where it goes."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple


class Scene(NamedTuple):
    leader: object
    view: dict[str, str]


class Stage:
    def __init__(self) -> None:
        self.scene: Scene | None = None
        self._audience: dict[object, Callable[[], Any]] = {}
        self._lock = threading.Lock()

    def join(self, tab: object, notify: Callable[[], Any]) -> None:
        with self._lock:
            self._audience[tab] = notify

    def leave(self, tab: object) -> None:
        with self._lock:
            self._audience.pop(tab, None)
        if self.scene and self.scene.leader == tab:
            self.show(None)

    def show(self, scene: Scene | None) -> None:
        """Put a view on the stage, or with None end the presentation."""
        with self._lock:
            changed, self.scene, audience = (
                scene != self.scene,
                scene,
                list(self._audience.values()),
            )
        for notify in audience if changed else ():
            notify()
