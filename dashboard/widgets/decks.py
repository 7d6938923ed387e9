"""Choosing a review deck, and building one."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from hookecho import core
from hookecho.dashboard.layout import controls, grids
from hookecho.dashboard.runtime.scheduler import Job
from hookecho.dashboard.runtime.tab import Paint
from hookecho.dashboard.state.library import named
from hookecho.dashboard.state.view import LISTED, State
from hookecho.dashboard.widgets.choosers import SET_NAMES
from hookecho.data.reviews import LONGEST_NAME, Deck
from hookecho.data.reviews.records import Selection

_MIXED = "mixed"
_RANDOM: Selection = "random"
_IN_ORDER: Selection = "in order"
_BY_HAND = "by hand"
_SOURCES = {
    "Some of each set": _MIXED,
    **SET_NAMES,
    "A random sample": _RANDOM,
    "The current list": LISTED,
    "The list, as an event": _IN_ORDER,
    "By hand": _BY_HAND,
}
_DOUBLE_CLICK_SECONDS = 1.0


def _drawn_rows(state: State, source: str, count: int, seen: np.ndarray) -> np.ndarray:
    """Draw cases at random from sets in turn. Tracks that were `seen` come last."""
    workspace = state.workspace
    random = np.random.default_rng()
    if source == _RANDOM:
        return random.permutation(workspace.size)[:count]
    sets = []
    for name in core.CASE_SETS if source == _MIXED else [source]:
        rows = random.permutation(workspace.case_set(name))
        sets.append(rows[np.argsort(np.isin(rows, seen), kind="stable")])
    in_turn = [rows[k] for k in range(count) for rows in sets if k < len(rows)]
    return random.permutation(np.array(list(dict.fromkeys(in_turn))[:count], int))


def _chosen_rows(state: State, source: str, count: int, is_blind: bool) -> np.ndarray:
    workspace = state.workspace
    if source == _BY_HAND:
        return np.array([state.storm])
    if source == _IN_ORDER:
        by_time = workspace.order("time")
        return by_time[np.isin(by_time, state.listed)][:count]
    if source == LISTED:
        # In a blind deck, a case's place mustn't hint at its rank.
        rows = state.listed[:count]
        return np.random.default_rng().permutation(rows) if is_blind else rows
    decks = state.library.reviews.decks(workspace.subject).values()
    used = workspace.rows_of([storm for deck in decks for storm in deck.storms])
    seen = workspace.whole_tracks(np.r_[used, state.storm, state.defaults["storm"]])
    return _drawn_rows(state, source, count, seen)


class Decks:
    """The controls, of which a guest has only the menu. `changed` is called when a deck has grown."""

    def __init__(
        self, state: State, reviewer: Callable[[], str], changed: Callable[[], Any]
    ) -> None:
        self._state = state
        self._reviewer = reviewer
        self._changed = changed
        self._saving = state.slot()
        self._created_at = -np.inf
        self.menu = controls.menu("Deck", {"none yet": 0}, value=0)
        self.menu.param.watch(self._chosen, "value")
        self._showing = False
        self.builder = [] if state.tab.access == "guest" else self._builder()

    def _builder(self) -> list[Any]:
        self.name = controls.text_input("Name of a new deck", LONGEST_NAME)
        source = _MIXED if len(self._state.workspace.case_set("best-hits")) else LISTED
        self.source = controls.menu("Cases from", _SOURCES, value=source)
        self.count = controls.menu("How many", [4, 8, 12, 20, 40, 100], value=12)
        self.blind = controls.check("Blind", value=True)
        add = controls.button(
            "Add storm", self.add, description="Add the Storms page's storm to this deck"
        )
        return [
            self.name,
            grids.row(self.source, self.count, columns="2fr 1fr"),
            grids.row(
                self.blind,
                controls.button("Create", self.create),
                add,
                columns="4fr 3fr 4fr",
                gap=4,
            ),
        ]

    def show(self, decks: dict[int, Deck], current: int) -> None:
        """Offer some decks in the menu."""
        self._showing = True
        options = named((deck.name, key) for key, deck in decks.items()) or {"none yet": 0}
        self.menu.param.update(options=options, value=current)
        self._showing = False

    def _chosen(self, event: Any) -> None:
        if not self._showing:
            self._state.param.update(deck=event.new, card=0)

    def create(self) -> None:
        """Make a deck from the controls, unless this is the second click of a double one."""
        if self._saving.is_busy or time.monotonic() - self._created_at < _DOUBLE_CLICK_SECONDS:
            return
        state = self._state
        about = self.name.value_input, self._reviewer(), self.blind.value
        choice = self.source.value, self.count.value, self.blind.value
        selection: Selection = choice[0] if choice[0] in (_RANDOM, _IN_ORDER) else "chosen"

        def create(job: Job) -> int:
            storms = state.workspace.columns["storm"][_chosen_rows(state, *choice)].tolist()
            if not storms:
                raise core.HookechoError("No storm is in that set; choose the current list.")
            return state.library.reviews.create(*about, state.workspace.subject, storms, selection)

        self._saving.run(create, self._created)

    def _created(self, deck: int) -> None:
        self._created_at = time.monotonic()
        self.name.param.update(value="", value_input="")
        self._state.param.update(deck=deck, card=0)

    def add(self) -> None:
        """Put the Storms page's storm at the end of the deck on show."""
        state = self._state
        deck = self.menu.value
        storm = state.workspace.columns["storm"][state.storm]

        def add(job: Job) -> Paint:
            if not deck:
                raise core.HookechoError("Create a deck first.")
            state.library.reviews.add(deck, storm)
            return self._changed

        self._saving.run(add)
