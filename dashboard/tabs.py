"""How many tabs are open. With a crowd, the server trades a little of each one's speed for all."""

import panel as pn

_CROWD = 4
_opened = _closed = 0


def count() -> int:
    return _opened - _closed


def closed() -> int:
    return _closed


def crowded() -> bool:
    return count() >= _CROWD


def news_interval() -> float:
    """Seconds between reports of heavy work. Each costs everyone a moment, so a class gets fewer."""
    return 0.15 + 0.02 * max(count() - 1, 0)


def enrol() -> None:
    """Count the tab that is opening, until it closes."""
    global _opened
    _opened += 1
    pn.state.on_session_destroyed(_leave)


def _leave(context: object) -> None:
    global _closed
    _closed += 1
