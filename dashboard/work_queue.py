"""The one queue that all heavy work goes through. It is bounded and fair, and shares its results."""

import itertools
import logging
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cachetools import LRUCache
from dask.system import CPU_COUNT

from hookecho.core.support.errors import HookechoError
from hookecho.core.support.threads import use_cores
from hookecho.dashboard import priority, tabs

_log = logging.getLogger(__name__)
MATPLOTLIB = threading.Lock()
"""Held by work that draws a figure, which isn't safe in two threads at once."""


class News(NamedTuple):
    """What a listener hears. `value` is the result so far, if there is a new one."""

    status: str = ""
    """Empty once the work is over."""
    value: Any = None
    error: str = ""


Listener = Callable[[News], Any]


class Abandoned(Exception):
    """Nobody is waiting for this work any more."""


@dataclass(eq=False)
class Work:
    """A request. Its function gets this object, to report to and to be cancelled by."""

    key: Hashable
    title: str
    function: Callable[["Work"], Any]
    listeners: dict[Listener, object] = field(default_factory=dict)
    """Each with its owner."""
    is_long: bool = False
    _told: float = 0.0

    def tell(self, news: News) -> None:
        for listener in list(self.listeners):
            listener(news)

    def __call__(self, done: int = 0, total: int = 0, value: Any = None) -> None:
        """Report progress, and perhaps a result so far. Raises if the work is no longer wanted."""
        if not self.listeners or priority.stopped():
            raise Abandoned
        priority.stand_aside()
        if value is not None or time.monotonic() - self._told > tabs.news_interval():
            self._told = time.monotonic()
            self.tell(News(f"{self.title}: {done / total:.0%}" if total else self.title, value))


def size_of(value: Any) -> int:
    """Roughly the bytes that a result holds."""
    if isinstance(value, tuple | list):
        return sum(map(size_of, value))
    return 1000 + (len(value) if isinstance(value, bytes) else getattr(value, "nbytes", 0))


def explain_failure(error: Exception) -> str:
    """A user's mistake in its own words. Anything else is logged."""
    if isinstance(error, HookechoError):
        return str(error)
    _log.error("A job failed", exc_info=error)
    return f"Something failed ({type(error).__name__}); the terminal has the details."


class Queue:
    """The next work to start is that of the owner who was served longest ago.

    With a crowd, short jobs run one at a time: side by side they end no sooner, and leave no core
    for steps. Work that has taken `head_start` seconds no longer keeps the next waiting.
    """

    def __init__(
        self, workers: int = 2, longest: int = 64, cache_bytes: float = 200e6, head_start: float = 3
    ) -> None:
        self._workers, self._longest, self._head_start = workers, longest, head_start
        self._lock = threading.RLock()
        self._waiting: list[Work] = []
        self._running: set[Work] = set()
        self._results: LRUCache[Hashable, Any] = LRUCache(cache_bytes, size_of)
        self._served: LRUCache[object, int] = LRUCache(1000)
        self._clock = itertools.count(1)

    def request(
        self,
        owner: object,
        key: Hashable,
        title: str,
        function: Callable[[Work], Any],
        listener: Listener,
    ) -> Callable[[], None]:
        """Ask for work, or join those who have asked for the same. Returns how to withdraw."""
        with self._lock:
            if key in self._results:
                listener(News(value=self._results[key]))
                return lambda: None
            same = (
                each
                for each in (*self._running, *self._waiting)
                if each.key == key and key is not None
            )
            if (work := next((each for each in same if each.listeners), None)) is None:
                if len(self._waiting) >= self._longest:
                    listener(News(error="The server has too much to do; try again in a moment."))
                    return lambda: None
                self._waiting.append(work := Work(key, title, function))
            work.listeners[listener] = owner
            if work in self._running:
                listener(News(title))
            self._advance()

        def withdraw() -> None:
            with self._lock:
                work.listeners.pop(listener, None)
                if work in self._waiting and not work.listeners:
                    self._waiting.remove(work)
                    self._advance()

        return withdraw

    def _has_room(self) -> bool:
        held = tabs.crowded() and not all(work.is_long for work in self._running)
        return len(self._running) < self._workers and not held

    def _make_way(self, work: Work) -> None:
        with self._lock:
            work.is_long = True
            self._advance()

    def _advance(self) -> None:
        while True:
            self._waiting.sort(
                key=lambda work: min(self._served.get(o, 0) for o in work.listeners.values())
            )
            if not (self._waiting and self._has_room()):
                break
            self._running.add(work := self._waiting.pop(0))
            self._served.update(dict.fromkeys(work.listeners.values(), next(self._clock)))
            threading.Thread(target=self._do, args=(work,), name="hookecho-heavy").start()
        for place, work in enumerate(self._waiting, 1):
            work.tell(News(f"{work.title}: waiting, number {place} in the queue"))

    def _do(self, work: Work) -> None:
        (overdue := threading.Timer(self._head_start, self._make_way, [work])).start()
        priority.lower_priority()
        if not tabs.crowded():
            use_cores(CPU_COUNT)
        try:
            work()
            news = News(value=work.function(work))
        except Abandoned:
            news = News()
        except Exception as error:
            news = News(error=explain_failure(error))
        overdue.cancel()
        with self._lock:
            if (
                work.key is not None
                and news.value is not None
                and size_of(news.value) <= self._results.maxsize
            ):
                self._results[work.key] = news.value
            self._running.remove(work)
            work.tell(news)
            self._advance()
