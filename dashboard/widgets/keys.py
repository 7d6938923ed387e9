"""What belongs to the browser's window: its keys and its address."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import param
from panel.custom import JSComponent


class Keys(JSComponent):
    """An invisible component that calls an action for each key, named as the browser names it."""

    keys = param.List(item_type=str)
    query = param.String()

    _esm = Path(__file__).with_suffix(".js").read_text("utf-8")

    def __init__(self, actions: dict[str, Callable[[], Any]]) -> None:
        super().__init__(keys=list(actions), width=0, height=0, margin=0)
        self._actions = actions

    def _handle_msg(self, data: str) -> None:
        self._actions[data]()
