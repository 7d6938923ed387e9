"""Letting a class in. Building a tab holds the event loop for over half a second."""

import asyncio
from typing import Any

from bokeh.application.handlers import Handler

from hookecho.dashboard import priority, tabs

_PATIENCE = 60
"""Seconds for which a tab is kept for a browser that is still loading its scripts."""


class Door(Handler):
    """Tabs are built one at a time, in order of arrival, and none has to be built twice."""

    def __init__(self) -> None:
        super().__init__()
        self._line = asyncio.Lock()

    async def on_session_created(self, session_context: Any) -> None:
        async with self._line:
            if tabs.count():
                await priority.pause()

    def modify_document(self, doc: Any) -> None:
        """Bokeh calls this once the tab is built, just before it makes the session."""
        asyncio.get_running_loop().call_soon(_keep_until_loaded, doc)


def _keep_until_loaded(doc: Any) -> None:
    def let_go(*event: object) -> None:
        if not timer.cancelled():
            timer.cancel()
            doc.session_context.session.unblock_expiration()

    doc.session_context.session.block_expiration()
    timer = asyncio.get_running_loop().call_later(_PATIENCE, let_go)
    doc.on_event("document_ready", let_go)
