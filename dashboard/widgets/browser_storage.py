"""What a tab remembers across a reload, such as the one that follows a dropped connection."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import param
from panel.custom import JSComponent

from hookecho.dashboard.runtime.tab import Tab


class BrowserStorage(JSComponent):
    """Invisible. When it first appears, `on_found` gets the JSON that was last `kept`."""

    kept = param.String()
    case = param.String(doc="Under which key of the kept edits the browser files what is typed.")

    _esm = Path(__file__).with_suffix(".js").read_text("utf-8")

    def __init__(self, tab: Tab, on_found: Callable[[str], Any]) -> None:
        super().__init__(width=0, height=0, margin=0, styles={"position": "absolute"})
        self._tab = tab
        self._on_found = on_found

    def _handle_msg(self, data: str) -> None:
        self._tab.post(partial(self._on_found, data))
