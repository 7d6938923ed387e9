"""What belongs to the browser's window: its keys, its address and its downloads."""

import base64
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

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
    go
        Takes the link that the browser's Back or Forward button has gone to.
    """

    keys = param.List(item_type=str)
    query = param.String(doc="The address, after its question mark.")

    _esm = Path(__file__).with_suffix(".js").read_text("utf-8")

    def __init__(
        self, tab: Tab, actions: dict[str, Callable[[], Any]], go: Callable[[dict[str, str]], Any]
    ) -> None:
        super().__init__(keys=list(actions), width=0, height=0, margin=0)
        self._tab = tab
        self._actions = actions
        self._go = go
        tab.param.watch(self._download, "download")

    def _download(self, event: Any) -> None:
        if event.new:
            name, content = event.new
            self._send_msg({"name": name, "content": base64.b64encode(content).decode()})

    def _handle_msg(self, data: str) -> None:
        if data.startswith("link "):
            self._tab.when_loaded(partial(self._go, dict(parse_qsl(data.removeprefix("link ")))))
        else:
            self._tab.when_loaded(self._actions[data])
