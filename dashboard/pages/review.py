"""The Review page. In a blind deck, nothing of a case's answer is sent until a forecast is saved."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import panel_material_ui as mui

from hookecho import core
from hookecho.core.files import save_table
from hookecho.core.review import disagreements, outline_score, scoreboard
from hookecho.dashboard.pages.page import SheetPage, ready
from hookecho.dashboard.plots.pictures import Pictures
from hookecho.dashboard.plots.radar import RadarGrid
from hookecho.dashboard.sheets import Sheet
from hookecho.dashboard.state import State
from hookecho.dashboard.tasks import Paint, Task
from hookecho.dashboard.widgets import layout
from hookecho.dashboard.widgets.decks import Decks
from hookecho.dashboard.widgets.download import download
from hookecho.dashboard.widgets.environment import EnvironmentColumn
from hookecho.dashboard.widgets.headline import headline
from hookecho.dashboard.widgets.live import Live, render
from hookecho.dashboard.widgets.outline import Outline
from hookecho.dashboard.workspace import Case
from hookecho.data.reviews import LONGEST_NAME, LONGEST_NOTE, Deck, Entry

_RATINGS = {
    "not rated": 0,
    "1 misleading": 1,
    "2 poor": 2,
    "3 fair": 3,
    "4 good": 4,
    "5 convincing": 5,
}


class Card(NamedTuple):
    """The case on show. Without a deck it is only a preview."""

    deck: Deck | None
    row: int
    case: Case
    hidden: bool


class Draft(NamedTuple):
    """What is typed in the form."""

    percent: str = ""
    note: str = ""
    rating: int = 0
    outline: Any = ()


def _probability(typed: str) -> float | None:
    if not (text := typed.strip().removesuffix("%").replace(",", ".")):
        return None
    value = pd.to_numeric(text, errors="coerce")
    if not 0 <= value <= 100:
        raise core.HookechoError("Not saved: type your probability as a number from 0 to 100.")
    if 0 < value < 1 and "%" not in typed:  # a blind forecast can't be put right afterwards
        raise core.HookechoError(
            f"Not saved: {text} could mean {100 * value:g}% or {text}%; type one of those."
        )
    return float(value) / 100


class ReviewPage(SheetPage):
    key = "review"
    title = "Review"
    summary = "What the forecasters thought, case by case, beside the model."
    follows = ("deck", "card", "fields", "heights", "smoothing", "contours", "palette")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._reviews, self._task = state.library.reviews, Task(self.session)
        self._card: Card | None = None
        self._filled: object = None
        self._drafts: dict[object, Draft] = {}
        self._who = layout.text_input("Your name", LONGEST_NAME, value=self.session.reviewer)
        self._who.param.watch(self._renamed, "value")
        self._decks, self._outline = Decks(state, self._reviewer, self.refresh), Outline()
        self._radar = RadarGrid(self.workspace.x, self.workspace.y, decorate=self._outline.allow_on)
        self._environment = EnvironmentColumn(state, editable=False)
        self._headline, self._status = Live(**layout.FILL), Live(lambda by: self.step(int(by)))
        self._summary = Live(**layout.FILL)
        self._percent = layout.text_input("Your probability, %", 8)
        self._percent.param.watch(lambda _: self._save(), "enter_pressed")
        self._note = mui.TextAreaInput(
            label="Notes", rows=2, max_length=LONGEST_NOTE, sx=layout.SMALL_TEXT, **layout.WIDE
        )
        self._rating = layout.menu("The explanation is", _RATINGS, value=0)
        self._saver = layout.button("Save", self._save, variant="contained")

    def __panel__(self) -> Any:
        files = layout.row(
            download(
                self.session, "review.csv", lambda path: save_table(self._entries(), path), "CSV"
            ),
            download(self.session, "review.html", self._write_report, "Report"),
        )
        side = layout.grid(
            layout.stack(self._who, self._decks.menu, *self._decks.builder, files, gap=9),
            self._summary,
            rows="max-content 1fr",
        )
        first = layout.row(self._percent, self._rating, self._outline.box, columns="2fr 2fr 4fr")
        form = layout.stack(
            self._status, first, layout.row(self._note, self._saver, columns="1fr 150px"), gap=9
        )
        centre = layout.grid(
            self._headline, self._radar.view, form, rows="auto 1fr max-content", gap=4
        )
        return layout.grid(
            side, centre, self._environment, columns=f"{layout.SIDE} 1fr {layout.SOUNDING}", gap=12
        )

    def _reviewer(self) -> str:
        return " ".join((self._who.value_input or self._who.value).split())

    def _renamed(self, event: Any) -> None:
        self.session.reviewer = self._reviewer()
        self.refresh()

    def step(self, by: int) -> None:
        if self._card and self._card.deck:
            self.state.card = int(np.clip(self.state.card + by, 0, len(self._card.deck.storms) - 1))

    def refresh(self) -> None:
        self._task.start(partial(self._draw, self.state.snapshot(), self._reviewer()))

    def _visible_entries(self, deck: Deck, reviewer: str) -> pd.DataFrame:
        return self._reviews.entries(deck.id, reviewer if deck.blind else None)

    def _draw(
        self, view: SimpleNamespace, reviewer: str, cancelled: threading.Event
    ) -> Iterator[Paint]:
        workspace = self.workspace
        decks = self._reviews.decks(workspace.subject)
        deck = decks.get(view.deck) or next(iter(decks.values()), None)
        row, entry, place, summary = view.storm, None, 0, ""
        if deck:
            place = min(view.card, len(deck.storms) - 1)
            entry, entries = (
                self._reviews.entry(deck.id, deck.storms[place], reviewer),
                self._visible_entries(deck, reviewer),
            )
            summary = render(
                "scoreboard",
                board=list(scoreboard(entries).itertuples()),
                gaps=list(disagreements(entries).itertuples()),
            )
            row = int(workspace.storms.indexes["storm"].get_indexer([deck.storms[place]])[0])
        if row < 0:
            raise core.HookechoError(f"Case {place + 1} of this deck is no longer in the store.")
        hidden = deck is None or (deck.blind and entry is None)
        case = workspace.unexplained(row) if hidden else workspace.case(row, None, core.Method())
        frame = self._radar.frame(Pictures(workspace, view, case).grid())
        top = headline(
            workspace,
            row,
            case.storm,
            case.probability,
            [case.remark] * bool(case.remark),
            blind=hidden,
        )
        status = render("card_status", deck=deck, place=place, hidden=hidden, entry=entry)
        environment = self._environment.prepare(case, None)

        def paint() -> None:
            self._card = Card(deck, row, case, hidden)
            self._decks.show(decks, deck.id if deck else 0)
            self._radar.show(frame)
            environment()
            self._headline.html, self._status.html, self._summary.html = top, status, summary
            self._fill((deck and deck.id, row), entry)
            self._percent.disabled = bool(deck and deck.blind and entry)
            self._rating.disabled, self._saver.disabled = hidden, deck is None
            self._saver.label = "Save and reveal" if hidden else "Save"

        yield paint

    def _typed(self) -> Draft:
        return Draft(
            self._percent.value_input or "",
            self._note.value_input or "",
            self._rating.value,
            self._outline.corners(),
        )

    def _fill(self, case: object, entry: Entry | None) -> None:
        """On a new case, show its saved entry. What was typed and not saved is kept for coming back."""
        if case == self._filled and (entry is None or self._percent.value_input):
            return
        with suppress(core.HookechoError):
            self._drafts[self._filled] = self._typed()
        draft, self._filled = self._drafts.pop(case, Draft()), case
        if entry and not any(draft):
            percent = "" if entry.probability is None else f"{100 * entry.probability:g}%"
            draft = Draft(percent, entry.note, entry.rating or 0, entry.outline)
        self._percent.param.update(value=draft.percent, value_input=draft.percent)
        self._note.param.update(value=draft.note, value_input=draft.note)
        self._rating.value = draft.rating
        self._outline.show(draft.outline)

    def _save(self) -> None:
        card = self._card
        try:
            draft = self._typed()
            if card and card.deck:
                # A slot of its own, which a step to the next case can't cancel.
                Task(self.session, kept=False).start(
                    partial(self._store, card, card.deck, self._reviewer(), draft)
                )
        except core.HookechoError as error:
            self.session.complain(str(error))

    def _store(
        self, card: Card, deck: Deck, reviewer: str, draft: Draft, cancelled: threading.Event
    ) -> Iterator[Paint]:
        workspace, probability = self.workspace, _probability(draft.percent)
        if card.hidden and probability is None:
            raise core.HookechoError(
                "Type your probability first: the answer is revealed once it is saved."
            )
        case = workspace.case(card.row, None, core.Method())
        shares = (
            outline_score(draft.outline, case.saliency, workspace.x, workspace.y)
            if draft.outline
            else (None, None)
        )
        scan = workspace.table.iloc[card.row]
        entry = Entry(
            probability,
            case.probability,
            int(scan["label"]),
            draft.note,
            draft.rating or None,
            draft.outline,
            *shares,
        )
        self._reviews.save(deck.id, scan["storm"], reviewer, entry)
        yield partial(self.session.complain, "")
        yield self.refresh

    def _entries(self) -> pd.DataFrame:
        """For export: every entry for the deck's author, and for others what the page would show."""
        deck, reviewer = ready(ready(self._card).deck), self._reviewer()
        is_author = reviewer.casefold() == deck.author.casefold()
        return (
            self._reviews.entries(deck.id) if is_author else self._visible_entries(deck, reviewer)
        )

    def _write_report(self, path: Path) -> None:
        from hookecho.dashboard.report import review_report

        path.write_text(
            review_report(self.workspace, ready(ready(self._card).deck), self._entries()), "utf-8"
        )

    def sheets(self) -> list[Sheet]:
        card = ready(self._card)
        storm = card.case.storm
        if card.hidden:
            storm = storm[[name for name, values in storm.items() if values.ndim > 1]]
        return [Sheet(f"Case {self.state.card + 1}", storm, card.case.explanation)]
