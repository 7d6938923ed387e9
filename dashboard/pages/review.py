"""The Review page. In a blind deck, nothing of a case's answer is sent until a forecast is saved."""

import threading
from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hookecho import core
from hookecho.core.support.files import save_table
from hookecho.core.verify.reviewers import outline_score
from hookecho.dashboard.pages.page import SheetPage, ready
from hookecho.dashboard.plots.pictures import Pictures
from hookecho.dashboard.plots.radar import RadarGrid
from hookecho.dashboard.report import review_report, summary
from hookecho.dashboard.sheets import Sheet
from hookecho.dashboard.state import State
from hookecho.dashboard.tasks import Heavy, Paint, Task
from hookecho.dashboard.widgets import layout
from hookecho.dashboard.widgets.decks import Decks
from hookecho.dashboard.widgets.download import Download, download
from hookecho.dashboard.widgets.entry_form import Draft, EntryForm
from hookecho.dashboard.widgets.environment import EnvironmentColumn
from hookecho.dashboard.widgets.headline import headline
from hookecho.dashboard.widgets.live import Live, render
from hookecho.dashboard.workspace import Case
from hookecho.data.reviews import Deck, Entry

_POLL = 2.0
"""Seconds between looks for what other reviewers have saved."""


class Card(NamedTuple):
    """The case on show. Without a deck it is only a preview."""

    deck: Deck | None
    place: int
    row: int
    case: Case
    entry: Entry | None
    hidden: bool

    @property
    def key(self) -> str:
        return f"{self.deck.id} {self.deck.name} {self.place}" if self.deck else ""


class ReviewPage(SheetPage):
    key = "review"
    title = "Review"
    summary = "What the forecasters thought, case by case, beside the model."
    follows = ("deck", "card", "fields", "heights", "smoothing", "contours", "palette")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._reviews = state.library.reviews
        self._task, self._polling, self._gathering = (Task(self.session) for _ in range(3))
        self._card: Card | None = None
        self._form = EntryForm(self.session, self._save, self.refresh, self._show_status)
        self._decks = Decks(state, lambda: self._form.reviewer, self.refresh)
        x, y = self.workspace.x, self.workspace.y
        self._radar = RadarGrid(x, y, decorate=self._form.outline.allow_on)
        self._environment = EnvironmentColumn(state, editable=False)
        self._headline, self._status = Live(**layout.FILL), Live(lambda by: self.step(int(by)))
        self._summary = Live(**layout.FILL)
        self._report = Download("review.html", "Report", partial(self._gathering.start, self._ask))
        self._reporting = Heavy(self.session, self._report.offer)

    def __panel__(self) -> Any:
        table = download(
            self.session, "review.csv", lambda path: save_table(self._exported()[1], path), "CSV"
        )
        controls = (self._form.name_row, self._decks.menu, *self._decks.builder)
        side = layout.grid(
            layout.stack(*controls, layout.row(table, self._report.view), gap=9),
            self._summary,
            rows="max-content 1fr",
        )
        form = layout.stack(self._status, *self._form.rows, gap=9)
        centre = layout.grid(
            self._headline, self._radar.view, form, rows="auto 1fr max-content", gap=4
        )
        return layout.grid(
            side, centre, self._environment, columns=f"{layout.SIDE} 1fr {layout.SOUNDING}", gap=12
        )

    def step(self, by: int) -> None:
        if self._card and self._card.deck:
            self.state.card = int(np.clip(self.state.card + by, 0, len(self._card.deck.storms) - 1))

    def focus(self) -> None:
        self._form.focus()

    def refresh(self) -> None:
        self._polling.cancel()
        self._task.start(partial(self._draw, self.state.snapshot(), self._form.reviewer))

    def _visible_entries(self, deck: Deck, reviewer: str) -> pd.DataFrame:
        return self._reviews.entries(deck.id, reviewer if deck.blind else None)

    def _deal(self, view: SimpleNamespace, deck: Deck | None, reviewer: str) -> Card:
        workspace, row, entry, place = self.workspace, view.storm, None, 0
        if deck:
            place = min(view.card, len(deck.storms) - 1)
            entry = self._reviews.entry(deck.id, deck.storms[place], reviewer)
            row = int(workspace.storms.indexes["storm"].get_indexer([deck.storms[place]])[0])
        if row < 0:
            raise core.HookechoError(f"Case {place + 1} of this deck is no longer in the store.")
        hidden = deck is None or (deck.blind and entry is None)
        case = (
            workspace.unexplained(row, None) if hidden else workspace.case(row, None, core.Method())
        )
        return Card(deck, place, row, case, entry, hidden)

    def _draw(
        self, view: SimpleNamespace, reviewer: str, cancelled: threading.Event
    ) -> Iterator[Paint]:
        workspace = self.workspace
        decks = self._reviews.decks(workspace.subject)
        deck = decks.get(view.deck) or next(iter(decks.values()), None)
        card = self._deal(view, deck, reviewer)
        case, remarks = card.case, [card.case.remark] * bool(card.case.remark)
        frame = self._radar.frame(Pictures(workspace, view, case).grid())
        top = headline(
            workspace, card.row, case.storm, case.probability, remarks, blind=card.hidden
        )
        environment = self._environment.prepare(case, None)
        scores = (
            self._scores(deck, reviewer) if deck else partial(self._summary.param.update, html="")
        )

        def paint() -> None:
            self._card, self._headline.html = card, top
            self._decks.show(decks, deck.id if deck else 0)
            self._radar.show(frame)
            environment()
            scores()
            self._form.show(card.key, card.entry, card.hidden, bool(deck and deck.blind))
            if view.deck and view.deck not in decks:
                self.session.complain(
                    f"This link couldn't restore deck={view.deck}: "
                    "these storms and this model have no such deck."
                )
            elif view.card != card.place:
                self.session.complain(f"This link couldn't restore card={view.card}")
            # Unnamed, the deck would be whichever is newest, and change when anyone made another.
            self.state.settle(deck=deck.id if deck else 0, card=card.place)

        yield paint

    def _scores(self, deck: Deck, reviewer: str, seen: int | None = None) -> Paint:
        """Paints the summary if anyone has saved since it was `seen`, and looks again later."""
        saves = self._reviews.saves
        html = None if saves == seen else summary(self._visible_entries(deck, reviewer))

        def paint() -> None:
            if html is not None:
                self._summary.html = html
            if self.state.page == self.key:
                self._polling.follow(lambda _: [self._scores(deck, reviewer, saves)], _POLL)

        return paint

    def _show_status(self) -> None:
        if card := self._card:
            self._status.html = render("card_status", card=card, unsaved=self._form.unsaved)

    def _save(self) -> None:
        if (card := self._card) and card.deck:
            store = partial(self._store, card, card.deck, self._form.reviewer, self._form.unsaved)
            Task(self.session, kept=False).start(store)  # a step to the next case can't cancel it

    def _store(
        self,
        card: Card,
        deck: Deck,
        reviewer: str,
        edits: dict[str, Any],
        cancelled: threading.Event,
    ) -> Iterator[Paint]:
        """Only the edits are saved: the rest of the form may be out of date, or someone else's."""
        workspace, storm = self.workspace, deck.storms[card.place]
        stored = self._reviews.entry(deck.id, storm, reviewer, to_change=True)
        draft = Draft.of(stored).model_copy(update=edits)
        probability, outline = draft.probability(), draft.outline()
        if card.hidden and probability is None:
            raise core.HookechoError(
                "Type your probability first: the answer is revealed once it is saved."
            )
        case = workspace.case(card.row, None, core.Method())
        shares = (
            outline_score(outline, case.saliency, workspace.x, workspace.y)
            if outline
            else (None, None)
        )
        label, rating = int(workspace.columns["label"][card.row]), draft.rating or None
        entry = Entry(probability, case.probability, label, draft.note, rating, outline, *shares)
        self._reviews.save(deck.id, storm, reviewer, entry)

        def paint() -> None:
            self.session.complain("")
            self._form.mark_saved(card.key, edits)
            self.refresh()

        yield paint

    def _exported(self) -> tuple[Deck, pd.DataFrame]:
        """Every entry for the deck's author, and for others what the page would show."""
        deck, reviewer = ready(ready(self._card).deck), self._form.reviewer
        if reviewer.casefold() == deck.author.casefold():
            return deck, self._reviews.entries(deck.id)
        return deck, self._visible_entries(deck, reviewer)

    def _ask(self, cancelled: threading.Event) -> Iterator[Paint]:
        """For the report, which is drawn once for all who may see the same entries."""
        deck, entries = self._exported()
        key = (self.workspace.key, "report", deck, pd.util.hash_pandas_object(entries).sum())
        draw = partial(review_report, self.workspace, deck, entries)
        yield partial(self._reporting.start, key, "Drawing the report", lambda w: draw(w).encode())

    def sheets(self) -> list[Sheet]:
        card = ready(self._card)
        storm = card.case.storm
        if card.hidden:
            storm = storm[[name for name, values in storm.items() if values.ndim > 1]]
        return [Sheet(f"Case {card.place + 1}", storm, card.case.explanation)]
