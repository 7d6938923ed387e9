"""Everything that reaches into a library's private parts, or changes the whole process.

Check this module, and no other, when Bokeh or Panel is upgraded.
"""

import asyncio
import gc
import os
import socket
import warnings
from typing import Any

import torch
from bokeh.application.handlers import Handler
from bokeh.core.has_props import HasProps
from bokeh.core.property.descriptors import PropertyDescriptor
from bokeh.settings import settings as bokeh_settings
from panel.util import edit_readonly
from tornado.websocket import WebSocketClosedError

from hookecho.dashboard.runtime.scheduler import Scheduler, Urgency

LOADING_PATIENCE = 60
"""The seconds for which a tab is kept for a browser that is still loading its scripts."""
_MOST_FREEZES = 200


class _Admission(Handler):
    """Lets tabs be built one at a time, and keeps each until its browser has loaded it."""

    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__()
        self._scheduler = scheduler
        self._line = asyncio.Lock()
        self._keeping: set[asyncio.Task[None]] = set()

    async def on_session_created(self, session_context: Any) -> None:
        async with self._line:
            # The event loop reads others' keys, which takes it several turns, and answers them.
            for _ in range(3):
                await asyncio.sleep(0.001)
            await asyncio.to_thread(self._scheduler.give_way, Urgency.DETAIL)
        task = asyncio.create_task(self._keep_until_loaded(session_context))
        self._keeping.add(task)
        task.add_done_callback(self._keeping.discard)

    def modify_document(self, doc: Any) -> None:
        """Leave the document to the app's own handler."""

    @staticmethod
    async def _keep_until_loaded(context: Any) -> None:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + LOADING_PATIENCE
        while context.session is None and loop.time() < deadline:
            await asyncio.sleep(0.05)
        if (session := context.session) is not None:
            session.block_expiration()
            while not session.connection_count and loop.time() < deadline:
                await asyncio.sleep(0.1)
            session.unblock_expiration()


def _ignore_closed_tabs(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    if not isinstance(context.get("exception"), WebSocketClosedError):
        loop.default_exception_handler(context)


def tune_server(server: Any, scheduler: Scheduler) -> None:
    """Prepare a Bokeh server, before it starts, for many tabs and small messages."""
    server._tornado.applications["/"].application.add(_Admission(scheduler))
    # A step is several small messages, which Nagle's algorithm would hold back for 40 ms.
    for listener in server._http._sockets.values():
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server.io_loop.asyncio_loop.set_exception_handler(_ignore_closed_tabs)


def ignore_busy_flag(page: Any) -> None:
    """Untie a page from the server's busy flag, or each key press in any tab would walk it."""
    with edit_readonly(page):
        page.busy = False


def remember_defaults() -> None:
    """Have Bokeh work out each fixed default once for a class, and not at every reading.

    It otherwise copies and validates them all whenever it walks a document or sends one, which is a
    quarter of the time that a tab or a page takes to build.
    """
    work_out = PropertyDescriptor._get_default
    may_differ = PropertyDescriptor.has_unstable_default
    fixed: dict[tuple[Any, type], Any] = {}

    def themed(model: Any) -> Any:
        return vars(model).get("__themed_values__")

    def default(descriptor: Any, model: Any) -> Any:
        if descriptor.name in (themed(model) or ()):
            return work_out(descriptor, model)
        key = descriptor, type(model)
        if key in fixed:
            return fixed[key]
        value = work_out(descriptor, model)
        if descriptor.name not in model._unstable_default_values:
            fixed[key] = value
        return value

    def is_unstable(descriptor: Any, model: Any) -> bool:
        return (descriptor, type(model)) not in fixed and may_differ(descriptor, model)

    HasProps.themed_values = themed
    PropertyDescriptor._get_default = default
    PropertyDescriptor.has_unstable_default = is_unstable


class _Collector:
    """Collects the garbage of closed tabs without stalling the others.

    A full collection walks every module and every tab, which with a class takes over half a second.
    So whatever survives one is frozen, and is looked at again only once many tabs have closed.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop, scheduler: Scheduler) -> None:
        self._loop = loop
        self._scheduler = scheduler
        self._freezes = 0
        self._closed_before = 0
        gc.freeze()
        gc.set_threshold(700)
        gc.callbacks.append(self._freeze_survivors)
        self._review()

    def _freeze_survivors(self, phase: str, info: dict[str, int]) -> None:
        if phase == "stop" and info["generation"] == 2:
            gc.freeze()
            self._freezes += 1

    def _review(self) -> None:
        closed = self._scheduler.closed_tabs - self._closed_before
        if closed > self._scheduler.tabs // 2 or self._freezes >= _MOST_FREEZES:
            self._freezes = 0
            self._closed_before += closed
            gc.unfreeze()
            gc.collect()
        self._loop.call_later(1, self._review)


def tune_process(loop: asyncio.AbstractEventLoop, scheduler: Scheduler) -> None:
    """Give the whole process over to serving. A notebook's server doesn't do this."""
    # Half the cores stay free for the event loop and the browser.
    torch.set_num_threads(max(1, (os.cpu_count() or 2) // 2))
    # Bokeh warns when a dialog sends its contents back.
    warnings.filterwarnings("ignore", "reference already known")
    # These checks and spelling hints are a tenth of the time that a tab takes to open.
    bokeh_settings.perform_document_validation.set_value(False)
    bokeh_settings.perform_error_diagnostics.set_value(False)
    remember_defaults()
    _Collector(loop, scheduler)
