"""The Review page. In a blind deck, nothing of a case's answer is sent until a forecast is saved."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
import param
import xarray as xr

from hookecho import core
from hookecho.core.dataset.polar import SECTOR_DETAILS
from hookecho.core.support.files import save_table
from hookecho.core.verify.reviewers import outline_score
from hookecho.dashboard.layout import controls, grids
from hookecho.dashboard.layout.live import Live, render
from hookecho.dashboard.pages.page import Page, Shown
from hookecho.dashboard.pages.review_report import review_report, summary
from hookecho.dashboard.plots.radar import RadarGrid
from hookecho.dashboard.runtime.scheduler import Job, Urgency
from hookecho.dashboard.runtime.tab import Paint, Slot, in_turn
from hookecho.dashboard.scenes.grid import Display
from hookecho.dashboard.scenes.scene import Scene, Sounding
from hookecho.dashboard.scenes.sheets import sheet_dataset
from hookecho.dashboard.scenes.storms import Sheet, sheets_scene
from hookecho.dashboard.state.view import UNLINKED, State
from hookecho.dashboard.state.workspace import Case
from hookecho.dashboard.widgets.decks import Decks
from hookecho.dashboard.widgets.downloads import Downloads
from hookecho.dashboard.widgets.entry_form import Draft, EntryForm
from hookecho.dashboard.widgets.environment import EnvironmentColumn, uses_soundings
from hookecho.dashboard.widgets.headline import headline
from hookecho.data.reviews import Deck, Entry

_POLL_SECONDS = 2.0
"""How often to look for what other reviewers have saved."""


class Request(NamedTuple):
    """A place in a deck, for one reviewer. Without a deck, the current storm is a preview."""

    deck: Annotated[int, param.Integer(default=0, bounds=(0, 2**31))]
    card: Annotated[int, param.Integer(default=0, bounds=(0, 1000))]
    reviewer: Annotated[str, param.String(precedence=UNLINKED)]
    storm: int


class Look(NamedTuple):
    """The panels on show."""

    display: Display


class Card(NamedTuple):
    """The case on show, with the reviewer's entry for it."""

    decks: dict[int, Deck]
    deck: Deck | None
    place: int
    row: int
    case: Case
    entry: Entry | None
    hidden: bool

    @property
    def key(self) -> str:
        """What the form files this card's unsaved text under."""
        return f"{self.deck.id} {self.deck.name} {self.place}" if self.deck else ""

    @property
    def sheet(self) -> Sheet:
        """The storm, under no id and with none of its details while its answer is hidden."""
        storm = self.case.storm
        title = f"Case {self.place + 1}"
        if self.hidden:
            harmless = ("motion_u", "motion_v", "mirrored", *SECTOR_DETAILS)
            storm = storm[[name for name, v in storm.items() if v.ndim > 1 or name in harmless]]
            storm = storm.assign_coords(storm=[title])
        return Sheet(title, storm, self.case.explanation, profile=self.case.profile)


class ReviewPage(Page):
    """A deck of cases, and the form that each reviewer fills in."""

    key = "review"
    title = "Review"
    summary = "What the forecasters thought, case by case, beside the model."
    request_type = Request
    look_type = Look

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._reviews = state.library.reviews
        self._polling = state.slot(Urgency.DETAIL)
        self._downloads = Downloads(state.tab)
        self._card: Card | None = None
        self.form = EntryForm(state.tab, self.save, self._renamed, self._show_status)
        self.decks = Decks(state, lambda: self.form.reviewer, self.refresh)
        self.radar = RadarGrid(on_draw=self.form.draw)
        self.form.show_outline = self.radar.show_outline
        self.headline = Live(**grids.FILL)
        self.status = Live(lambda by: self.step(int(by)))
        self.scores = Live(**grids.FILL)
        self._environment = None
        if uses_soundings(self.workspace):
            self._environment = EnvironmentColumn(state, editable=False)
            self.right_column = "Sounding"

        exports = grids.row(
            controls.button("CSV", self.table), controls.button("Report", self.report)
        )
        setup = grids.stack(
            self.form.name_row, self.decks.menu, *self.decks.builder, exports, gap=9
        )
        side = grids.grid(setup, self.scores, rows="max-content 1fr")
        form = grids.stack(self.status, *self.form.rows, gap=9)
        centre = grids.grid(
            self.headline, self.radar.view, form, rows="auto 1fr max-content", gap=4
        )
        right = self._environment and self._environment.view
        self.view = grids.columns(side, centre, right, self.cover)

    def _renamed(self) -> None:
        self.state.reviewer = self.form.reviewer

    def step(self, by: int) -> None:
        """Move through the deck."""
        deck = self._card and self._card.deck
        if deck or self.state.deck:
            last = len(deck.storms) - 1 if deck else self.state.card + 1
            self.state.card = int(np.clip(self.state.card + by, 0, last))

    def focus(self) -> None:
        """Put the cursor in the form."""
        self.form.focus()

    def compute(self, request: Request, job: Job) -> Card:
        """Deal the card. Without a deck of that number, it is from the newest."""
        workspace = self.workspace
        decks = self._reviews.decks(workspace.subject)
        deck = decks.get(request.deck) or next(iter(decks.values()), None)
        if deck is None:
            return Card(
                decks, None, 0, request.storm, workspace.scan(request.storm, None), None, True
            )
        place = min(request.card, len(deck.storms) - 1)
        row = int(workspace.rows_of([deck.storms[place]])[0])
        if row < 0:
            raise core.HookechoError(f"Case {place + 1} of this deck is no longer in the store.")
        entry = self._reviews.entry(deck.id, deck.storms[place], request.reviewer)
        hidden = deck.blind and entry is None
        case = workspace.scan(row, None)
        if not hidden:
            case = workspace.case(row, None, core.Method(), workspace.model)
        return Card(decks, deck, place, row, case, entry, hidden)

    def scene(self, result: Card, look: Look) -> Scene:
        """Cut the storm into panels."""
        workspace = self.workspace
        return sheets_scene(
            [result.sheet], workspace.grid, look.display, "own", workspace.find_indices
        )

    def dataset(self, shown: Shown) -> xr.Dataset:
        """Return the case, with no more of its answer than the page shows."""
        return sheet_dataset(shown.result.sheet)

    def painter(self, shown: Shown) -> Paint:
        """Paint the panels, the headline and the form."""
        card: Card = shown.result
        request: Request = shown.request
        deck = card.deck
        panels = shown.scene.blocks[0].panels
        about = card.case.probability, panels.compass, list(filter(None, [card.case.remark]))
        top = headline(self.workspace, card.row, *about, blind=card.hidden)

        def paint() -> None:
            self._card = card
            self.headline.html = top
            self.decks.show(card.decks, deck.id if deck else 0)
            self.form.show(card.key, card.entry, card.hidden, bool(deck and deck.blind))
            if request.deck and request.deck not in card.decks:
                self.state.tab.complain(
                    f"This link couldn't restore deck={request.deck}: "
                    "these storms and this model have no such deck."
                )
            elif request.card != card.place:
                self.state.tab.complain(f"This link couldn't restore card={request.card}")
            # Unless the link names it, the deck would change whenever anyone made a newer one.
            self.state.settle(deck=deck.id if deck else 0, card=card.place)

        return in_turn(self.radar.painter(panels), paint)

    def details(self, shown: Shown) -> Paint:
        """Paint the sounding and everyone's scores."""
        card: Card = shown.result
        paints = [self._scores(card.deck, shown.request.reviewer, None)]
        if self._environment:
            sounding = shown.scene.blocks[0].sounding or Sounding(card.case.storm)
            paints.append(self._environment.painter(sounding, card.case.remark))
        return in_turn(*paints)

    def _entries(self, deck: Deck, reviewer: str) -> pd.DataFrame:
        """Return every entry for the deck's author, and for others none that would be a hint."""
        sees_all = not deck.blind or reviewer.casefold() == deck.author.casefold()
        return self._reviews.entries(deck.id, None if sees_all else reviewer)

    def _scores(self, deck: Deck | None, reviewer: str, seen: int | None) -> Paint:
        """Paint the summary if anyone has saved since `seen` saves, and look again later."""
        saves = self._reviews.saves
        html = self.scores.html if deck else ""
        if deck and saves != seen:
            html = summary(self.workspace, self._entries(deck, reviewer))

        def paint() -> None:
            self.scores.html = html
            self._polling.cancel()
            if deck and self.state.page == self.key:
                self._polling.run(
                    lambda job: self._scores(deck, reviewer, saves), delay=_POLL_SECONDS
                )

        return paint

    def _show_status(self) -> None:
        if self._card:
            self.status.html = render("card_status", card=self._card, unsaved=self.form.unsaved)

    def save(self) -> None:
        """Save the form. Neither a step to the next case nor a closed tab cancels this."""
        card = self._card
        if card and card.deck:
            edits = self.form.unsaved
            store = partial(self._store, card, card.deck, self.form.reviewer, edits)
            Slot(self.state.tab, outlives_tab=True).run(store)

    def _store(
        self, card: Card, deck: Deck, reviewer: str, edits: dict[str, Any], job: Job
    ) -> Paint:
        """Only the edits are saved: the rest of the form may be out of date, or someone else's."""
        workspace = self.workspace
        storm = deck.storms[card.place]
        stored = self._reviews.entry(deck.id, storm, reviewer, to_change=True)
        draft = Draft.of(stored).model_copy(update=edits)
        probability = draft.probability()
        outline = draft.outline()
        if card.hidden and probability is None:
            raise core.HookechoError(
                "Type your probability first: the answer is revealed once it is saved."
            )
        case = workspace.case(card.row, None, core.Method(), workspace.model)
        grid = workspace.grid
        shares: Any = None, None
        if outline:
            corners = grid.north_up(case.storm).unmapped(np.array(outline) / 1000)
            shares = outline_score(corners.tolist(), grid.stack(case.explanation), grid.x, grid.y)
        label = int(workspace.columns["label"][card.row])
        opinion = draft.note, draft.rating or None, outline
        entry = Entry(probability, case.probability, label, *opinion, *shares)
        self._reviews.save(deck.id, storm, reviewer, entry)

        def paint() -> None:
            self.state.tab.complain("")
            self.form.mark_saved(card.key, edits)
            self._renamed()
            self.refresh()

        return paint

    def _reader(self) -> tuple[Deck, str]:
        if not (self._card and self._card.deck):
            raise core.HookechoError("There is nothing to export until there is a deck.")
        return self._card.deck, self.form.reviewer

    def table(self) -> None:
        """Download the entries as CSV."""

        def write(reader: tuple[Deck, str], path: Path) -> None:
            save_table(self._entries(*reader), path)

        self._downloads.file("review.csv", self._reader, write)

    def report(self) -> None:
        """Download the report."""

        def make(reader: tuple[Deck, str], job: Job) -> bytes:
            return review_report(self.workspace, reader[0], self._entries(*reader), job).encode()

        self._downloads.offer("review.html", self._reader, make, "Drawing the report")
