"""Bringing paints to a browser's document."""

import asyncio
import threading
from functools import partial

import panel as pn
from panel.io.state import set_curdoc

from hookecho.dashboard.runtime.scheduler import Scheduler
from hookecho.dashboard.runtime.tab import Access, Paint, Tab


class _Connection:
    """Paints run on the event loop, under the document's lock, whichever Bokeh this is."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._document = pn.state.curdoc
        self._lock = threading.Lock()
        # Panel drops what is sent while a browser is still loading, so paints wait until then.
        self._early: list[Paint] | None = []
        pn.state.onload(self._loaded)

    def _loaded(self) -> None:
        with self._lock:
            for paint in self._early or []:
                self._send(paint)
            self._early = None

    def deliver(self, paint: Paint) -> threading.Event | None:
        with self._lock:
            if self._early is None:
                return self._send(paint)
            self._early.append(paint)
            return None

    def _send(self, paint: Paint) -> threading.Event:
        painted = threading.Event()
        self._loop.call_soon_threadsafe(self._schedule, paint, painted)
        return painted

    def _schedule(self, paint: Paint, painted: threading.Event) -> None:
        # Added from another thread, a callback can be lost among the events that Panel holds.
        if self._document.session_context:
            self._document.add_next_tick_callback(partial(self._paint, paint, painted))
        else:
            painted.set()

    async def _paint(self, paint: Paint, painted: threading.Event) -> None:
        try:
            if self._document.session_context:
                with set_curdoc(self._document), pn.io.hold(self._document):
                    paint()
        finally:
            painted.set()


def open_tab(scheduler: Scheduler, loop: asyncio.AbstractEventLoop, access: Access) -> Tab:
    """Return the tab of the document that is being built. It closes when the browser leaves."""
    tab = Tab(scheduler, _Connection(loop).deliver, access)
    tab.post(partial(setattr, tab, "is_loaded", True))
    pn.state.on_session_destroyed(lambda context: tab.close())
    return tab
