"""Choosing a review deck, and building one."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hookecho import core
from hookecho.dashboard.state import LISTED, State
from hookecho.dashboard.tasks import Paint, Task
from hookecho.dashboard.widgets import layout
from hookecho.data.reviews import LONGEST_NAME, Deck

_MIXED, _BY_HAND = "mixed", "by hand"
_SOURCES = {
    "Some of each set": _MIXED,
    **{kind.title: name for name, kind in core.CASE_SETS.items()},
    "The current list": LISTED,
    "By hand": _BY_HAND,
}


def chosen_rows(state: State, source: str, count: int) -> np.ndarray:
    if source == _BY_HAND:
        return np.array([state.storm])
    if source == LISTED:
        return state.listed[:count]
    names = list(core.CASE_SETS) if source == _MIXED else [source]
    sets = [state.workspace.case_set(name) for name in names]
    in_turn = [rows[k] for k in range(count) for rows in sets if k < len(rows)]
    return np.array(list(dict.fromkeys(in_turn))[:count], int)


class Decks:
    """The controls. `changed` is called once the database has a new deck or case."""

    def __init__(
        self, state: State, reviewer: Callable[[], str], changed: Callable[[], Any]
    ) -> None:
        self._state, self._reviewer, self._changed = state, reviewer, changed
        self._saving, self._showing = Task(state.session), False
        self.menu = layout.menu("Deck", {"none yet": 0}, value=0)
        self.menu.param.watch(self._chosen, "value")
        self._name = layout.text_input("Name of a new deck", LONGEST_NAME)
        self._source = layout.menu(
            "Cases from", _SOURCES, value=_MIXED if state.first != LISTED else LISTED
        )
        self._count = layout.menu("How many", [4, 8, 12, 20, 40, 100], value=12)
        self._blind = layout.check("Blind", value=True)
        self._add = layout.button(
            "Add the Storms page's storm", lambda: self._saving.start(self._added)
        )
        self.builder = [
            self._name,
            layout.row(self._source, self._count, columns="2fr 1fr"),
            layout.row(
                self._blind, layout.button("Create", lambda: self._saving.start(self._created))
            ),
            self._add,
        ]

    def show(self, decks: dict[int, Deck], current: int) -> None:
        self._showing = True
        options = {deck.name: key for key, deck in decks.items()} or {"none yet": 0}
        self.menu.param.update(options=options, value=current)
        self._add.disabled, self._showing = not decks, False

    def _chosen(self, event: Any) -> None:
        if not self._showing:
            self._state.param.update(deck=event.new, card=0)

    def _created(self, cancelled: threading.Event) -> Iterator[Paint]:
        state, workspace = self._state, self._state.workspace
        rows = chosen_rows(state, self._source.value, self._count.value)
        if not len(rows):
            raise core.HookechoError("No storm is in that set; choose the current list.")
        # In a blind deck, a case's place mustn't hint at its set.
        rows = np.random.default_rng().permutation(rows) if self._blind.value else rows
        storms = workspace.table["storm"].iloc[rows].tolist()
        deck = state.library.reviews.create(
            self._name.value_input, self._reviewer(), self._blind.value, workspace.subject, storms
        )

        def paint() -> None:
            state.session.complain("")
            self._name.param.update(value="", value_input="")
            state.param.update(deck=deck, card=0)

        yield paint

    def _added(self, cancelled: threading.Event) -> Iterator[Paint]:
        state = self._state
        state.library.reviews.add(self.menu.value, state.workspace.table["storm"].iat[state.storm])
        yield self._changed
