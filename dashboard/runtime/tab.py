"""A browser tab, and the slots through which it asks for work."""

import threading
import uuid
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, Literal
from weakref import WeakSet

import param

from hookecho.dashboard.runtime.scheduler import Job, Scheduler, Update, Urgency

Paint = Callable[[], Any]
"""Puts a result on the page. It runs on the event loop, so it must be quick."""
Deliver = Callable[[Paint], threading.Event | None]
"""From any thread, has a paint run where the tab's widgets may be changed."""
Access = Literal["owner", "leader", "guest"]
"""On a shared server a tab is a leader's or a guest's, by its password. On any other it is the owner's."""


def in_turn(*paints: Paint) -> Paint:
    """Return one paint that runs several."""

    def paint_all() -> None:
        for paint in paints:
            paint()

    return paint_all


class Tab(param.Parameterized):
    """What belongs to one browser tab for as long as it is open."""

    message = param.String(doc="What last went wrong.")
    busy = param.Dict(default={}, doc="What each slot of heavy work is doing.")
    download = param.Parameter(doc="The name and bytes of a file to hand to the browser.")
    closed = param.Boolean()

    def __init__(self, scheduler: Scheduler, deliver: Deliver, access: Access = "owner") -> None:
        super().__init__()
        self.access = access
        self.scheduler = scheduler
        self.post = deliver
        self.id = uuid.uuid4()
        self.is_loaded = False
        self.slots: WeakSet[Slot] = WeakSet()
        scheduler.count_tab(1)

    def when_loaded(self, action: Paint) -> None:
        """Answer the user at once or, while the browser is still loading, as soon as it can listen."""
        if self.is_loaded:
            action()
        else:
            self.post(action)

    def complain(self, message: str) -> None:
        """Show a message until it is dismissed. An empty one clears it."""
        self.message = message

    def offer(self, name: str, content: bytes) -> None:
        """Have the browser save a file."""
        self.download = name, content
        self.download = None

    def close(self) -> None:
        """Withdraw all the tab's work."""
        self.closed = True
        self.scheduler.count_tab(-1)
        for slot in list(self.slots):
            slot.cancel()


def _call(paint: Paint) -> None:
    paint()


class Slot:
    """A place for one job at a time. Asking for another withdraws the one before.

    Parameters
    ----------
    tab
        The tab that the results are for.
    urgency
        That of its jobs.
    outlives_tab
        Whether a job runs to its end even if the tab closes, as a save must.
    """

    def __init__(
        self, tab: Tab, urgency: Urgency = Urgency.STEP, outlives_tab: bool = False
    ) -> None:
        self._tab = tab
        self._urgency = urgency
        self._job: Job | None = None
        self._withdraw: Callable[[], None] = lambda: None
        if not outlives_tab:
            tab.slots.add(self)

    @property
    def is_busy(self) -> bool:
        """Whether a job has been asked for, and its final result hasn't yet come."""
        return self._job is not None

    def run(
        self,
        function: Callable[[Job], Any],
        then: Callable[[Any], Any] = _call,
        failed: Callable[[str], Any] | None = None,
        *,
        key: Hashable = None,
        title: str = "",
        delay: float = 0.0,
    ) -> None:
        """Run `function` in a thread, and hand what it returns to `then` on the event loop.

        Parameters
        ----------
        function
            Takes the job, to report its progress to. Results so far also go to `then`.
        then
            By default the function's result is a `Paint`, and is called.
        failed
            Takes the message if the function raises. By default the tab shows it.
        key, title, delay
            See `Job`.
        """
        self.cancel()
        job = Job(function, self._urgency, key, title, delay)
        self._job = job
        tab = self._tab
        hear = partial(self._hear, job, then, failed or tab.complain)
        if not tab.closed:
            self._withdraw = tab.scheduler.submit(
                job, lambda update: tab.post(partial(hear, update)), tab.id
            )

    def later(self, delay: float, paint: Paint) -> None:
        """Paint after `delay` seconds, unless the slot is used again first."""
        self.run(lambda job: paint, delay=delay)

    def cancel(self) -> None:
        """Withdraw the job, so that nothing more is heard of it."""
        if self._job:
            self._job = None
            self._withdraw()
            self._show_status("")

    def _hear(
        self, job: Job, then: Callable[[Any], Any], failed: Callable[[str], Any], update: Update
    ) -> None:
        if job is not self._job:
            return
        self._show_status(update.status)
        if not update.status:
            self._job = None
        if update.error:
            failed(update.error)
        elif update.value is not None:
            then(update.value)

    def _show_status(self, status: str) -> None:
        busy = self._tab.busy
        if status != busy.get(id(self), "") and not self._tab.closed:
            others = {slot: text for slot, text in busy.items() if slot != id(self)}
            self._tab.busy = others | {id(self): status} if status else others
