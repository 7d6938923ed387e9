"""One browser's work, run off the event loop. Only the newest request in a slot matters."""

import asyncio
import threading
import uuid
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import panel as pn
import param
from panel.io.state import set_curdoc
from tornado.concurrent import chain_future

from hookecho.dashboard import priority, tabs
from hookecho.dashboard.work_queue import News, Queue, Work, explain_failure

Paint = Callable[[], Any]
"""Puts a finished result on the page. It runs on the event loop, so it must be quick."""
Job = Callable[[threading.Event], Iterable[Paint]]
"""Runs in a thread, given the flag that cancels it. It is stopped at its next yield."""

_STEPS = ThreadPoolExecutor(4, "hookecho-step")
_FOLLOWING = ThreadPoolExecutor(1, "hookecho-following")


@contextmanager
def _one_write(document: Any) -> Iterator[None]:
    """Bokeh writes to the socket twice for each array, and each write gives up the interpreter."""
    connections = document.session_context.session._subscribed_connections
    sockets = [each._socket.ws_connection for each in connections]
    if len(sockets) != 1 or sockets[0] is None:
        yield
        return
    stream, parts, sent = sockets[0].stream, [], asyncio.Future[None]()

    def gather(data: bytes) -> asyncio.Future[None]:
        parts.append(data)
        return sent

    stream.write = gather
    try:
        yield
    finally:
        del stream.write
        if parts and not stream.closed():
            chain_future(stream.write(b"".join(parts)), sent)
        else:
            sent.set_result(None)


class Session(param.Parameterized):
    """A browser tab, as its work sees it."""

    message = param.String(doc="What last went wrong.")
    busy = param.Dict(default={}, doc="What each slot of heavy work is doing.")

    def __init__(self, queue: Queue) -> None:
        super().__init__()
        self.queue, self.document, self.id = queue, pn.state.curdoc, uuid.uuid4()
        self._loop = asyncio.get_running_loop()
        self.slots: list[Task | Heavy] = []
        self._early: list[Callable[[], Any]] | None = []
        tabs.enrol()
        pn.state.onload(self._loaded)
        pn.state.on_session_destroyed(lambda _: self.cancel())

    def _loaded(self) -> None:
        early, self._early = self._early or [], None
        for start in early:
            start()

    def when_loaded(self, start: Callable[[], Any]) -> None:
        """Panel drops what is sent while a browser is still loading the page."""
        start() if self._early is None else self._early.append(start)

    def after(self, delay: float, start: Callable[[], Any]) -> None:
        """From any thread, have the event loop start something later."""
        self._loop.call_soon_threadsafe(self._loop.call_later, delay, start)

    def complain(self, message: str) -> None:
        self.message = message

    def post(self, paint: Paint, cancelled: threading.Event | None = None) -> priority.Claim:
        """From any thread, have the event loop paint, in one message."""
        claim = priority.Claim()

        def held() -> None:
            if self.document.session_context and not (cancelled and cancelled.is_set()):
                with (
                    set_curdoc(self.document),
                    _one_write(self.document),
                    pn.io.hold(self.document),
                ):
                    paint()
            claim.release()

        def schedule() -> None:
            # Added from another thread, a callback can be lost among the events that Panel holds.
            if self.document.session_context:
                self.document.add_next_tick_callback(held)
            else:
                claim.release()

        self._loop.call_soon_threadsafe(schedule)
        return claim

    def post_when_loaded(self, paint: Paint) -> None:
        self.when_loaded(partial(self.post, paint))

    def cancel(self, but: Sequence["Task | Heavy"] = ()) -> None:
        """Stop all the work, for good, but for some slots'."""
        slots, self.slots = self.slots, list(but)
        for slot in slots:
            if slot not in but:
                slot.cancel()


class Task:
    """A slot for quick work. Starting a job cancels the one before."""

    def __init__(self, session: Session, kept: bool = True) -> None:
        """A slot that isn't `kept` by its session runs to its end, even if the tab closes."""
        self._session, self._cancelled = session, threading.Event()
        session.slots += [self] * kept

    def cancel(self) -> None:
        self._cancelled.set()

    def start(self, job: Job) -> None:
        """Run a job that somebody is waiting for."""
        cancelled = self._renew()

        def run(claim: priority.Claim) -> None:
            claim.wait_turn()
            self._run(job, cancelled)
            claim.release()

        self._session.when_loaded(lambda: _STEPS.submit(run, priority.Claim()))

    def follow(self, job: Job, delay: float = 0.0) -> None:
        """Run a short job, and paint it, when no step, anyone's, is under way."""
        cancelled = self._renew()

        def between_steps(cancelled: threading.Event) -> Iterator[Paint]:
            priority.stand_aside()
            for paint in job(cancelled):
                priority.stand_aside()
                yield paint

        run = partial(_FOLLOWING.submit, self._run, between_steps, cancelled)
        self._session.when_loaded(partial(self._session.after, delay, run))

    def _renew(self) -> threading.Event:
        self.cancel()
        self._cancelled = threading.Event()
        return self._cancelled

    def _run(self, job: Job, cancelled: threading.Event) -> None:
        try:
            for paint in () if cancelled.is_set() else job(cancelled):
                if cancelled.is_set():
                    return
                self._session.post(paint, cancelled).wait_over()
        except Exception as error:
            if not priority.stopped():
                complain = partial(self._session.complain, explain_failure(error))
                self._session.post(complain, cancelled)


class Heavy:
    """A slot for work that goes through the queue. `prepare` turns each result into a painting."""

    def __init__(
        self,
        session: Session,
        prepare: Callable[[Any], Paint],
        fail: Callable[[str], Any] | None = None,
    ) -> None:
        self._session, self._prepare, self._fail = session, prepare, fail or session.complain
        self._drawing, self._cancelled = Task(session), threading.Event()
        self._withdraw: Callable[[], None] = lambda: None
        self._key: Hashable = None
        self.value: Any = None
        self.finished = False
        session.slots.append(self)

    def cancel(self) -> None:
        """Withdraw unfinished work. A finished result stays."""
        if not self.finished:
            self._cancelled.set()
            self._withdraw()
            self._drawing.cancel()
            self._key = None
            self._show_status("")

    def start(self, key: Hashable, title: str, function: Callable[[Work], Any]) -> None:
        """Ask for work; or if this is the work last asked for, only draw its result again.

        Work with no key is private: it is never shared, and its result isn't kept.
        """
        if key is not None and key == self._key:
            self.redraw()
            return
        self.finished = False
        self.cancel()
        self._key, self.value, self._cancelled = key, None, threading.Event()
        self._session.when_loaded(partial(self._request, key, title, function, self._cancelled))

    def _request(
        self, key: Hashable, title: str, function: Callable[[Work], Any], cancelled: threading.Event
    ) -> None:
        def listen(news: News) -> None:
            self._session.post(partial(self._hear, news), cancelled)

        if not cancelled.is_set():
            self._withdraw = self._session.queue.request(
                self._session.id, key, title, function, listen
            )

    def _hear(self, news: News) -> None:
        self._show_status(news.status)
        self.finished = not news.status
        if news.error:
            self._key = None
            self._fail(news.error)
        elif news.value is not None:
            value = self.value = news.value
            self._drawing.follow(lambda cancelled: [self._prepare(value)])

    def redraw(self) -> None:
        if (value := self.value) is not None:
            begin = self._drawing.start if self.finished else self._drawing.follow
            begin(lambda cancelled: [self._prepare(value)])

    def _show_status(self, status: str) -> None:
        others = {slot: text for slot, text in self._session.busy.items() if slot != id(self)}
        self._session.busy = others | ({id(self): status} if status else {})
