"""The scheduler that all of a server's work goes through.

Threads share one interpreter, so two jobs side by side both end late. A job therefore waits for a
running one of its own urgency until that has had a head start, and briefly for more urgent ones.
Among jobs that could start, the next is that of the tab which was served longest ago. Jobs with the
same key run once for all who ask, and their results are kept.
"""

import itertools
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

from cachetools import LRUCache
from dask.system import CPU_COUNT
from joblib.externals.loky import get_reusable_executor

from hookecho.core.support.errors import HookechoError
from hookecho.core.support.threads import use_cores

Value = TypeVar("Value")
_log = logging.getLogger(__name__)


class Urgency(IntEnum):
    """How soon somebody needs a job done."""

    STEP = 0
    """The answer to a key press."""
    DETAIL = 1
    """The slower parts of a page, which follow a step."""
    HEAVY = 2
    """Work that takes seconds, and shows its progress."""


_WORKERS = {Urgency.STEP: 4, Urgency.DETAIL: 2, Urgency.HEAVY: 2}
_GIVE_WAY = 0.2
"""The longest time, in seconds, for which a job waits for more urgent ones."""
_CROWD = 4


class Update(NamedTuple):
    """What a listener is told. `value` is the result so far, if there is a new one."""

    status: str = ""
    """Empty once the job is over."""
    value: Any = None
    error: str = ""


Listener = Callable[[Update], threading.Event | None]
"""It may return an event that is set once the result is on the page."""


class Abandoned(Exception):
    """Nobody is waiting for this job any more."""


@dataclass(eq=False)
class Job:
    """A request for work. Its function is given this object, as the `progress` of `core`."""

    function: Callable[["Job"], Any]
    urgency: Urgency = Urgency.STEP
    key: Hashable = None
    title: str = ""
    """What to call it in reports of its progress. Without a title there are none."""
    delay: float = 0.0
    listeners: dict[Listener, object] = field(default_factory=dict, init=False)
    """Each with the tab that it belongs to."""
    scheduler: "Scheduler" = field(init=False)
    due: float = field(init=False)
    started: float = field(init=False)
    _reported: float = field(default=0.0, init=False)

    def tell(self, update: Update) -> list[threading.Event | None]:
        """Pass an update to every listener."""
        return [listener(update) for listener in list(self.listeners)]

    @property
    def report_is_due(self) -> bool:
        """Whether it is time for a report. Each costs everyone a moment, so a class gets fewer."""
        return time.monotonic() - self._reported > 0.13 + 0.02 * self.scheduler.tabs

    def __call__(self, done: int = 0, total: int = 0, value: Any = None) -> None:
        """Report progress, and perhaps a result so far. Raises if the job is no longer wanted."""
        if not self.listeners or self.scheduler.stopped:
            raise Abandoned
        self.scheduler.give_way(self.urgency)
        if self.title and (value is not None or self.report_is_due):
            self._reported = time.monotonic()
            self.tell(Update(f"{self.title}: {done / total:.0%}" if total else self.title, value))


def size_of(value: Any) -> int:
    """Return roughly how many bytes a result holds."""
    if isinstance(value, tuple | list):
        return sum(map(size_of, value))
    return 1000 + (len(value) if isinstance(value, bytes) else getattr(value, "nbytes", 0))


def _lower_priority() -> None:
    if sys.platform == "linux":  # Elsewhere a thread has no priority of its own.
        os.nice(10)


def _prepare_process() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The server answers Ctrl+C.
    _lower_priority()


class Scheduler:
    """Runs jobs in threads, in the order that the module describes.

    Parameters
    ----------
    longest_queue
        The most heavy jobs that may wait. Any more are refused.
    cache_bytes
        The memory for results that are kept.
    head_start
        The seconds for which a heavy job runs by itself. A step has a tenth of a second.

    Attributes
    ----------
    tabs, closed_tabs : int
        How many tabs are open, and how many have closed.
    writing : threading.Lock
        Held while writing a file to download, since the NetCDF library isn't safe in threads.
    """

    def __init__(
        self, longest_queue: int = 64, cache_bytes: float = 200e6, head_start: float = 3.0
    ) -> None:
        self.tabs = 0
        self.closed_tabs = 0
        self.stopped = False
        self.writing = threading.Lock()
        self._longest_queue = longest_queue
        self._head_start = {Urgency.STEP: 0.1, Urgency.DETAIL: 0.02, Urgency.HEAVY: head_start}
        self._changed = threading.Condition()
        self._waiting: list[Job] = []
        self._running: list[Job] = []
        self._results: LRUCache[Hashable, Any] = LRUCache(cache_bytes, size_of)
        self._last_served: LRUCache[object, int] = LRUCache(1000)
        self._turns = itertools.count(1)
        self._pools = {
            urgency: ThreadPoolExecutor(
                count,
                f"hookecho-{urgency.name.lower()}",
                _lower_priority if urgency == Urgency.HEAVY else None,
            )
            for urgency, count in _WORKERS.items()
        }

    @property
    def is_crowded(self) -> bool:
        """Whether enough tabs are open for each to give up a little speed for the sake of all."""
        return self.tabs >= _CROWD

    def count_tab(self, change: int) -> None:
        """Note that a tab has opened (1) or closed (-1)."""
        with self._changed:
            self.tabs += change
            self.closed_tabs += max(-change, 0)

    def stop(self) -> None:
        """Tell every job to give up. Python waits for their threads before it exits."""
        with self._changed:
            self.stopped = True
            self._changed.notify_all()

    def submit(self, job: Job, listener: Listener, owner: object) -> Callable[[], None]:
        """Ask for a job, or join those who have asked for its key. Returns how to withdraw.

        The owner is a tab's id, or None for work in the background, which gets no head start.
        """
        with self._changed:
            if job.key in self._results:
                listener(Update(value=self._results[job.key]))
                return lambda: None
            under_way = (*self._running, *self._waiting) if job.key is not None else ()
            same = [other for other in under_way if other.key == job.key and other.listeners]
            if same:
                job = same[0]
            elif job.title and len(self._queue(Urgency.HEAVY)) >= self._longest_queue:
                listener(Update(error="The server has too much to do; try again in a moment."))
                return lambda: None
            else:
                job.scheduler = self
                job.due = time.monotonic() + job.delay
                self._waiting.append(job)
            job.listeners[listener] = owner
            if job in self._running:
                listener(Update(job.title))
            self._announce(job.urgency)
        if not same:
            self._wake(job.urgency)

        def withdraw() -> None:
            with self._changed:
                job.listeners.pop(listener, None)
                if job in self._waiting and not job.listeners:
                    self._waiting.remove(job)
                self._announce(job.urgency)

        return withdraw

    def give_way(self, urgency: Urgency) -> None:
        """Wait for more urgent jobs to finish, but never for long."""

        def is_clear() -> bool:
            # A detail without a delay draws heavy work's own results, or opens a page for them.
            has_details = any(job.urgency == Urgency.DETAIL and job.delay for job in self._running)
            return self._has_no_steps() and not (urgency == Urgency.HEAVY and has_details)

        if urgency != Urgency.STEP:
            with self._changed:
                self._changed.wait_for(is_clear, _GIVE_WAY)

    def _has_no_steps(self) -> bool:
        return self._clear_at(Urgency.STEP) <= time.monotonic() and not self._queue(Urgency.STEP)

    def offload(self, function: Callable[[Any], Value], argument: Any) -> Value:
        """Call a function that holds the interpreter throughout: in a crowd, in another process."""
        if not self.is_crowded:
            return function(argument)
        process = get_reusable_executor(1, timeout=120, initializer=_prepare_process)
        answer = process.submit(function, argument)
        try:
            return answer.result(_GIVE_WAY)
        except TimeoutError:  # The process takes seconds to start.
            answer.cancel()
            return function(argument)

    def _queue(self, urgency: Urgency) -> list[Job]:
        """Return the waiting jobs of one urgency, in the order in which they are to start."""

        def last_served(job: Job) -> int:
            return min((self._last_served.get(tab, 0) for tab in job.listeners.values()), default=0)

        jobs = [job for job in self._waiting if job.urgency == urgency]
        return sorted(jobs, key=last_served) if urgency == Urgency.HEAVY else jobs

    def _announce(self, urgency: Urgency) -> None:
        self._changed.notify_all()
        if urgency == Urgency.HEAVY and self._clear_at(urgency) > time.monotonic():
            for place, job in enumerate(self._queue(urgency), 1):
                if job.title:
                    job.tell(Update(f"{job.title}: waiting, number {place} in the queue"))

    def _clear_at(self, urgency: Urgency) -> float:
        """Return when the running jobs of one urgency will all have had their head start."""
        wanted = [job for job in self._running if job.urgency == urgency and job.listeners]
        if len(wanted) == _WORKERS[urgency] and urgency != Urgency.STEP:
            return float("inf")
        starts = [job.started for job in wanted if any(job.listeners.values())]
        return max(starts) + self._head_start[urgency] if starts else 0.0

    def _next(self, urgency: Urgency) -> tuple[Job, float] | None:
        """Return the waiting job of one urgency that can start first, and the seconds until it can."""
        now = time.monotonic()
        clear = max(now, self._clear_at(urgency))
        patience = 0.0 if urgency == Urgency.STEP or self._has_no_steps() else _GIVE_WAY
        waits = [(job, max(job.due + patience, clear) - now) for job in self._queue(urgency)]
        return min(waits, key=lambda pair: pair[1], default=None)

    def _wake(self, urgency: Urgency) -> None:
        """Have a worker run one job, which may not be the one that was just asked for."""
        try:
            self._pools[urgency].submit(self._serve, urgency)
        except RuntimeError:  # Python is exiting.
            self.stop()

    def _serve(self, urgency: Urgency) -> None:
        with self._changed:
            while True:
                found = self._next(urgency)
                if self.stopped or found is None:
                    return
                job, wait = found
                if wait <= 0:
                    break
                self._changed.wait(min(wait, 1))
            self._begin(job)
        if urgency == Urgency.HEAVY:
            use_cores(max(1, CPU_COUNT // 2) if self.is_crowded else CPU_COUNT)
        self._run(job)

    def _begin(self, job: Job) -> None:
        self._waiting.remove(job)
        self._running.append(job)
        job.started = time.monotonic()
        if job.urgency == Urgency.HEAVY:
            self._last_served.update(dict.fromkeys(job.listeners.values(), next(self._turns)))
            self._announce(job.urgency)

    def _failure(self, error: Exception) -> str:
        """Return a user's mistake in its own words. Anything else is logged."""
        if isinstance(error, HookechoError):
            return str(error)
        _log.error("A job failed", exc_info=error)
        return f"Something failed ({type(error).__name__}); the terminal has the details."

    def _run(self, job: Job) -> None:
        try:
            if job.title:
                job()
            update = Update(value=job.function(job))
        except Abandoned:
            update = Update()
        except Exception as error:
            update = Update() if self.stopped else Update(error=self._failure(error))
        with self._changed:
            is_kept = job.key is not None and update.value is not None
            if is_kept and size_of(update.value) <= self._results.maxsize:
                self._results[job.key] = update.value
            job.key = None  # Nobody can join it now.
        # Painting is part of the job, or the event loop would fall behind the workers.
        for painted in job.tell(update):
            if painted and job.urgency != Urgency.HEAVY:
                painted.wait(1)
        with self._changed:
            self._running.remove(job)
            self._changed.notify_all()
