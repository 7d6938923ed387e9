"""The open tabs, and collecting the garbage of closed ones without stalling the others.

A full collection walks every module and every tab, which with a class takes over half a second. So
whatever survives one is frozen, and looked at again only when enough of it is likely to be dead.
"""

import asyncio
import gc

import panel as pn

_MOST_FREEZES = 200
_open = _closed = _freezes = 0


def count() -> int:
    return _open


def news_interval() -> float:
    """Seconds between reports of heavy work. Each costs everyone a moment, so a class gets fewer."""
    return 0.15 + 0.02 * max(_open - 1, 0)


def enrol() -> None:
    """Count the tab that is opening, until it closes."""
    global _open
    _open += 1
    pn.state.on_session_destroyed(_leave)


def _leave(context: object) -> None:
    global _open, _closed
    _open, _closed = _open - 1, _closed + 1


def _freeze_survivors(phase: str, info: dict[str, int]) -> None:
    global _freezes
    if phase == "stop" and info["generation"] == 2:
        gc.freeze()
        _freezes += 1


def manage_garbage(loop: asyncio.AbstractEventLoop) -> None:
    """For as long as the process lasts."""

    def review() -> None:
        global _closed, _freezes
        if _closed > _open // 2 or _freezes >= _MOST_FREEZES:
            _closed = _freezes = 0
            gc.unfreeze()
            gc.collect()
        loop.call_later(1, review)

    gc.set_threshold(700)  # little and often
    gc.callbacks.append(_freeze_survivors)
    review()
