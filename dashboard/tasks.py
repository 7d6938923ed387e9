"""Running work off the event loop, where only the newest request matters."""

import logging
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import panel as pn
from panel.io.state import set_curdoc

from hookecho.core.errors import HookechoError

Paint = Callable[[], Any]
"""Puts a finished result on the page. It runs on the event loop, so it must be quick."""
Job = Callable[[threading.Event], Iterable[Paint | None]]
"""Runs in a thread, given the flag that cancels it. It is stopped at its next yield."""

_log = logging.getLogger(__name__)
# Long jobs have threads of their own, so that they never hold up a step.
_QUICK = ThreadPoolExecutor(8, "hookecho-quick")
_LONG = ThreadPoolExecutor(4, "hookecho-long")


class Task:
    """One slot of one browser's work. Starting a job cancels the one before."""

    def __init__(self, complain: Callable[[str], Any], long: bool = False) -> None:
        self._document = pn.state.curdoc
        self._complain, self._pool = complain, _LONG if long else _QUICK
        self._cancelled = threading.Event()
        pn.state.on_session_destroyed(lambda _: self.cancel())

    def cancel(self) -> None:
        self._cancelled.set()

    def start(self, job: Job) -> None:
        self.cancel()
        self._cancelled = threading.Event()
        # Panel drops what is sent while a browser is still loading the page.
        with set_curdoc(self._document):
            pn.state.onload(partial(self._submit, job, self._cancelled))

    def _submit(self, job: Job, cancelled: threading.Event) -> None:
        self._pool.submit(self._run, job, cancelled)

    def _run(self, job: Job, cancelled: threading.Event) -> None:
        try:
            for paint in () if cancelled.is_set() else job(cancelled):
                if cancelled.is_set() or not threading.main_thread().is_alive():
                    return
                if paint:
                    self._post(paint, cancelled)
        except HookechoError as error:
            self._post(partial(self._complain, str(error)), cancelled)
        except Exception as error:
            _log.exception("A job failed")
            message = f"Something failed ({type(error).__name__}); the terminal has the details."
            self._post(partial(self._complain, message), cancelled)

    def _post(self, paint: Paint, cancelled: threading.Event) -> None:
        """Hand a result to the page, and wait until it is taken, so that results can't pile up."""
        painted = threading.Event()
        self._document.add_next_tick_callback(partial(self._paint, paint, cancelled, painted))
        while not (painted.wait(0.2) or cancelled.is_set()) and threading.main_thread().is_alive():
            pass

    def _paint(self, paint: Paint, cancelled: threading.Event, painted: threading.Event) -> None:
        try:
            if not cancelled.is_set():
                with set_curdoc(self._document), pn.io.hold(self._document):
                    paint()
        finally:
            painted.set()
