"""Choosing a review deck, and building one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hookecho import core
from hookecho.dashboard.layout import controls, grids
from hookecho.dashboard.runtime.scheduler import Job
from hookecho.dashboard.runtime.tab import Paint
from hookecho.dashboard.state.view import LISTED, State
from hookecho.dashboard.widgets.choosers import SET_NAMES
from hookecho.data.reviews import LONGEST_NAME, Deck

_MIXED = "mixed"
_BY_HAND = "by hand"
_SOURCES = {
    "Some of each set": _MIXED,
    **SET_NAMES,
    "The current list": LISTED,
    "By hand": _BY_HAND,
}


def _chosen_rows(state: State, source: str, count: int) -> np.ndarray:
    if source == _BY_HAND:
        return np.array([state.storm])
    if source == LISTED:
        return state.listed[:count]
    names = list(core.CASE_SETS) if source == _MIXED else [source]
    sets = [state.workspace.case_set(name) for name in names]
    in_turn = [rows[k] for k in range(count) for rows in sets if k < len(rows)]
    return np.array(list(dict.fromkeys(in_turn))[:count], int)


class Decks:
    """The controls. `changed` is called once the database has a new case in a deck."""

    def __init__(
        self, state: State, reviewer: Callable[[], str], changed: Callable[[], Any]
    ) -> None:
        self._state = state
        self._reviewer = reviewer
        self._changed = changed
        self._saving = state.slot()
        self._showing = False
        self.menu = controls.menu("Deck", {"none yet": 0}, value=0)
        self.menu.param.watch(self._chosen, "value")
        self._name = controls.text_input("Name of a new deck", LONGEST_NAME)
        source = _MIXED if len(state.workspace.case_set("best-hits")) else LISTED
        self._source = controls.menu("Cases from", _SOURCES, value=source)
        self._count = controls.menu("How many", [4, 8, 12, 20, 40, 100], value=12)
        self._blind = controls.check("Blind", value=True)
        self._adder = controls.button("Add the Storms page's storm", self._add)
        self.builder = [
            self._name,
            grids.row(self._source, self._count, columns="2fr 1fr"),
            grids.row(self._blind, controls.button("Create", self._create)),
            self._adder,
        ]

    def show(self, decks: dict[int, Deck], current: int) -> None:
        """Offer some decks in the menu."""
        self._showing = True
        options = {deck.name: key for key, deck in decks.items()} or {"none yet": 0}
        self.menu.param.update(options=options, value=current)
        self._adder.disabled = not decks
        self._showing = False

    def _chosen(self, event: Any) -> None:
        if not self._showing:
            self._state.param.update(deck=event.new, card=0)

    def _create(self) -> None:
        if self._saving.is_busy:  # This is the second click of a double one.
            return
        state = self._state
        is_blind = self._blind.value
        rows = _chosen_rows(state, self._source.value, self._count.value)
        if not len(rows):
            state.tab.complain("No storm is in that set; choose the current list.")
            return
        if is_blind:  # A case's place mustn't hint at its set.
            rows = np.random.default_rng().permutation(rows)
        storms = state.workspace.columns["storm"][rows].tolist()
        about = self._name.value_input, self._reviewer(), is_blind
        create = state.library.reviews.create
        self._saving.run(lambda job: create(*about, state.workspace.subject, storms), self._created)

    def _created(self, deck: int) -> None:
        self._state.tab.complain("")
        self._name.param.update(value="", value_input="")
        self._state.param.update(deck=deck, card=0)

    def _add(self) -> None:
        state = self._state
        card = self.menu.value, state.workspace.columns["storm"][state.storm]

        def add(job: Job) -> Paint:
            state.library.reviews.add(*card)
            return self._changed

        self._saving.run(add)
