"""The Review page. In a blind deck, nothing of a case's answer is sent until a forecast is saved."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import param
import xarray as xr

from hookecho import core
from hookecho.core.dataset.polar import SECTOR_DETAILS
from hookecho.core.support.files import save_table
from hookecho.core.verify.reviewers import outline_score
from hookecho.dashboard.layout import controls, grids
from hookecho.dashboard.layout.live import Live, render
from hookecho.dashboard.pages.page import Page, Shown
from hookecho.dashboard.pages.review_report import review_report
from hookecho.dashboard.pages.review_room import EARLIER_MODEL, Room
from hookecho.dashboard.plots.radar import RadarGrid
from hookecho.dashboard.runtime.scheduler import Job, Urgency
from hookecho.dashboard.runtime.tab import Paint, Slot, in_turn
from hookecho.dashboard.scenes.grid import Display, Grid
from hookecho.dashboard.scenes.scene import Scene, Sounding
from hookecho.dashboard.scenes.sheets import sheet_dataset
from hookecho.dashboard.scenes.storms import Sheet, sheets_scene
from hookecho.dashboard.state.view import POLL_SECONDS, State
from hookecho.dashboard.state.workspace import Case
from hookecho.dashboard.widgets.decks import Decks
from hookecho.dashboard.widgets.downloads import Downloads
from hookecho.dashboard.widgets.entry_form import Draft, EntryForm
from hookecho.dashboard.widgets.environment import EnvironmentColumn, uses_soundings
from hookecho.dashboard.widgets.headline import headline
from hookecho.dashboard.widgets.outline import Corners, shown_corners
from hookecho.data.reviews import Deck, Entry, person


class Request(NamedTuple):
    """A place in a deck, for one reviewer."""

    deck: Annotated[int, param.Integer(default=0, bounds=(0, 2**31))]
    card: Annotated[int, param.Integer(default=0, bounds=(0, 1000))]
    reviewer: str


class Look(NamedTuple):
    """The panels on show."""

    display: Display


class Card(NamedTuple):
    """The case on show, with the reviewer's entry for it. Without a deck it is a preview."""

    decks: dict[int, Deck]
    changes: int
    """The count of changes to the reviews when it was dealt."""
    row: int
    case: Case
    room: Room | None = None
    storm: str = ""
    place: int = 0
    furthest: int = 0
    entry: Entry | None = None
    hidden: bool = True
    leads: bool = False
    spread: str = ""

    @property
    def key(self) -> str:
        """What the form files this card's unsaved text under."""
        return f"{self.room.deck.id} {self.room.deck.name} {self.place}" if self.room else ""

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


def _outline_shares(outline: Corners, grid: Grid, case: Case) -> tuple[float | None, float | None]:
    """Return the shares of the grid and of the saliency in an outline that lies on the panels."""
    if not outline:
        return None, None
    corners = grid.north_up(case.storm).unmapped(shown_corners(outline))
    area, saliency = outline_score(corners.tolist(), grid.stack(case.explanation), grid.x, grid.y)
    middle = grid.x.mean(), grid.y.mean()
    if not area or (np.abs(corners - middle) > (np.ptp(grid.x), np.ptp(grid.y))).any():
        raise core.HookechoError(
            f"Not saved: the outline must enclose some of a panel, and lie on it. Its corners are "
            f"in {grid.units}, as in the readout under the cursor."
        )
    return area, saliency


class ReviewPage(Page):
    """A deck of cases, and the form that each reviewer fills in."""

    key = "review"
    title = "Review"
    summary = "What the forecasters thought, case by case, beside the model."
    is_blind = True
    request_type = Request
    look_type = Look

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._reviews = state.library.reviews
        self._polling = state.slot(Urgency.DETAIL)
        self._downloads = Downloads(state.tab)
        self._card: Card | None = None
        self._sounding_of: tuple[int, bool] | None = None
        self.form = EntryForm(state.tab, self.save, self._renamed, self._show_status)
        self.decks = Decks(state, self.form.commit_name, self.refresh)
        self.radar = RadarGrid(on_draw=self.form.draw)
        self.form.show_outline = self.radar.show_outline
        self.headline = Live(**grids.FILL)
        self.status = Live(self._picked)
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
        if self._card and self._card.room:
            self.state.card = int(np.clip(self.state.card + by, 0, self._card.furthest))

    def focus(self) -> None:
        """Put the cursor in the form."""
        self.form.focus()

    def _picked(self, action: str) -> None:
        card = self._card
        if action not in ("reveal", "finish"):
            self.step(int(action))
        elif card and card.room and card.leads:
            deck = card.room.deck

            def reveal(job: Job) -> Paint:
                self._reviews.reveal(deck.id, [card.storm] if action == "reveal" else deck.storms)
                return self.refresh

            Slot(self.state.tab, outlives_tab=True).run(reveal)

    def _leads(self, deck: Deck, reviewer: str) -> bool:
        """On a shared server the leader has a password. On any other it is the deck's maker."""
        access = self.state.tab.access
        return access == "leader" or (access == "owner" and person(reviewer) == person(deck.author))

    def _room(self, deck: Deck, reviewer: str) -> Room:
        """Return every entry for the leader, and for others none that would be a hint."""
        entries = self._reviews.entries(deck.id)
        if not self._leads(deck, reviewer):
            answered = self._reviews.answered(reviewer).get(deck.id, set())
            entries = entries[entries["storm"].isin(deck.visible(answered))]
        return Room(deck, entries)

    def compute(self, request: Request, job: Job) -> Card:
        """Deal the card. Without a deck of that number, it is from the newest."""
        workspace = self.workspace
        changes = self._reviews.changes
        decks = self._reviews.decks(workspace.subject)
        deck = decks.get(request.deck) or next(iter(decks.values()), None)
        if deck is None:
            row = self.state.defaults["storm"]
            return Card(decks, changes, row, workspace.scan(row, None))

        answered = self._reviews.answered(request.reviewer).get(deck.id, set())
        leads = self._leads(deck, request.reviewer)
        furthest = len(deck.storms) - 1
        if deck.selection == "in order" and deck.blind and not leads:
            to_do = (
                k for k, storm in enumerate(deck.storms) if storm not in answered | deck.revealed
            )
            furthest = next(to_do, furthest)
        place = min(request.card, furthest)
        storm = deck.storms[place]
        row = int(workspace.rows_of([storm])[0])
        if row < 0:
            raise core.HookechoError(f"Case {place + 1} of this deck is no longer in the store.")
        entry = self._reviews.entry(deck.id, storm, request.reviewer)
        room = self._room(deck, request.reviewer)
        card = Card(
            decks, changes, row, workspace.scan(row, None), room, storm, place, furthest, entry
        )
        if storm not in deck.visible(answered):
            return card._replace(leads=leads)
        case = room.case(workspace, row)
        return card._replace(case=case, hidden=False, leads=leads, spread=room.spread(storm))

    def scene(self, result: Card, look: Look) -> Scene:
        """Cut the storm into panels, under everyone's outlines once its answer is shown."""
        workspace = self.workspace
        scene = sheets_scene(
            [result.sheet], workspace.grid, look.display, "own", workspace.find_indices
        )
        if result.room is None or result.hidden:
            return scene
        (block,) = scene.blocks
        panels = block.panels._replace(outlines=result.room.outlines(result.storm))
        return replace(scene, blocks=[block._replace(panels=panels)])

    def dataset(self, shown: Shown) -> xr.Dataset:
        """Return the case, with no more of its answer than the page shows."""
        return sheet_dataset(shown.result.sheet)

    def painter(self, shown: Shown) -> Paint:
        """Paint the panels, the headline and the form."""
        card: Card = shown.result
        request: Request = shown.request
        deck = card.room.deck if card.room else None
        panels = shown.scene.blocks[0].panels
        probability = card.case.probability
        if card.room and not card.hidden and not card.room.is_of(self.workspace):
            probability = card.room.on(card.storm)["model_probability"].max()
        about = probability, panels.compass, list(filter(None, [card.case.remark]))
        top = headline(
            self.workspace, card.row, *about, blind=card.hidden, coverage=card.case.coverage
        )
        is_locked = bool(deck and deck.blind and (card.entry or not card.hidden))

        def paint() -> None:
            self._card = card
            self.headline.html = top
            self.decks.show(card.decks, deck.id if deck else 0)
            self.form.show(card.key, card.entry, card.hidden, is_locked)
            if request.deck and request.deck not in card.decks:
                self.state.tab.complain(
                    f"This link couldn't restore deck={request.deck}: "
                    "these storms and this model have no such deck."
                )
            elif request.card >= (len(deck.storms) if deck else 1):
                self.state.tab.complain(f"This link couldn't restore card={request.card}")
            # Unless the link names it, the deck would change whenever anyone made a newer one.
            self.state.settle(deck=deck.id if deck else 0, card=card.place)
            self._look_for_changes()

        return in_turn(self.radar.painter(panels), paint)

    def _look_for_changes(self) -> None:
        """Deal the card again once anyone has saved, revealed or made something."""
        if self._card and self.state.page == self.key:
            has_changed = self._card.changes != self._reviews.changes
            self._polling.later(POLL_SECONDS, self._look_for_changes)
            if has_changed:
                self.refresh()

    def details(self, shown: Shown) -> Paint:
        """Paint the sounding and everyone's scores."""
        card: Card = shown.result
        scores = card.room.summary(self.workspace) if card.room else ""
        subject = card.row, card.hidden

        def paint() -> None:
            self.scores.html = scores
            self._sounding_of = subject

        if self._environment is None or subject == self._sounding_of:
            return paint
        sounding = shown.scene.blocks[0].sounding or Sounding(card.case.storm)
        return in_turn(paint, self._environment.painter(sounding, card.case.remark))

    def _show_status(self) -> None:
        card = self._card
        if card is None:
            return
        names: dict[str, Any] = {}
        if card.room and card.leads:
            entries = card.room.entries
            answered = set(entries["reviewer"][entries["storm"] == card.storm])
            names = {
                "answered": sorted(answered),
                "waiting": sorted({*entries["reviewer"]} - answered),
            }
        may_lead = self.state.tab.access != "guest"
        self.status.html = render(
            "card_status", card=card, unsaved=self.form.unsaved, may_lead=may_lead, **names
        )

    def save(self) -> None:
        """Save the form. Neither a step to the next case nor a closed tab cancels this."""
        card = self._card
        if card and card.room:
            reviewer = self.form.commit_name()
            store = partial(self._store, card, card.room.deck, reviewer, self.form.unsaved)
            Slot(self.state.tab, outlives_tab=True).run(store)

    def _store(
        self, card: Card, deck: Deck, reviewer: str, edits: dict[str, Any], job: Job
    ) -> Paint:
        """Only the edits are saved: the rest of the form may be out of date, or someone else's."""
        workspace = self.workspace
        if deck.model != workspace.model.hash:
            raise core.HookechoError(f"Not saved. {EARLIER_MODEL}")
        stored = self._reviews.entry(deck.id, card.storm, reviewer, to_change=True)
        draft = Draft.of(stored).model_copy(update=edits)
        probability = draft.probability()
        outline = draft.outline()
        case = workspace.case(card.row, None, core.Method(), workspace.model)
        shares = _outline_shares(outline, workspace.grid, case)
        label = int(workspace.columns["label"][card.row])
        entry = Entry(
            probability, case.probability, label, draft.note, draft.rating or None, outline, *shares
        )
        self._reviews.save(deck.id, card.storm, reviewer, entry)

        def paint() -> None:
            self.state.tab.complain("")
            self.form.mark_saved(reviewer, card.key, edits)
            self.refresh()

        return paint

    def _reader(self) -> tuple[Deck, str]:
        if not (self._card and self._card.room):
            raise core.HookechoError("There is nothing to export until there is a deck.")
        return self._card.room.deck, self.form.commit_name()

    def table(self) -> None:
        """Download the entries as CSV, with the mark by which Excel knows UTF-8."""

        def write(reader: tuple[Deck, str], path: Path) -> None:
            save_table(self._room(*reader).entries, path, encoding="utf-8-sig")

        self._downloads.file("review.csv", self._reader, write)

    def report(self) -> None:
        """Download the report."""

        def make(reader: tuple[Deck, str], job: Job) -> bytes:
            return review_report(self.workspace, self._room(*reader), job).encode()

        self._downloads.offer("review.html", self._reader, make, "Drawing the report")
