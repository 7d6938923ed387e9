"""What belongs to the browser's window: its keys, its address and its downloads."""

import base64
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import param
from panel.custom import JSComponent

from hookecho.dashboard.runtime.tab import Tab


class Window(JSComponent):
    """An invisible component.

    Parameters
    ----------
    tab
        Its files are handed to the browser.
    actions
        What to call for each key, named as the browser names it.
    news
        What to call with the browser's name for this "screen", with the "link" that its Back or
        Forward button has gone to, and when its user is "typing".
    """

    keys = param.List(item_type=str)
    projector = param.Boolean()
    query = param.String(doc="The address, after its question mark.")

    _esm = Path(__file__).with_suffix(".js").read_text("utf-8")

    def __init__(
        self, tab: Tab, actions: dict[str, Callable[[], Any]], news: dict[str, Callable[[str], Any]]
    ) -> None:
        super().__init__(keys=list(actions), width=0, height=0, margin=0)
        self._tab = tab
        self._actions = actions
        self._news = news
        tab.param.watch(self._download, "download")

    def bind(self, actions: dict[str, Callable[[], Any]]) -> None:
        """Give the keys other actions."""
        self._actions = actions
        self.keys = list(actions)

    def _download(self, event: Any) -> None:
        if event.new:
            name, content = event.new
            self._send_msg({"name": name, "content": base64.b64encode(content).decode()})

    def _handle_msg(self, data: str) -> None:
        kind, _, text = data.partition(" ")
        if kind in self._news:
            self._tab.when_loaded(partial(self._news[kind], text))
        elif data in self._actions:
            self._tab.when_loaded(self._actions[data])
