"""The form that a reviewer fills in. What is typed and not yet saved is never thrown away."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pydantic

from hookecho.core.support.errors import HookechoError
from hookecho.dashboard.layout import controls, grids
from hookecho.dashboard.runtime.tab import Tab
from hookecho.dashboard.widgets.browser_storage import BrowserStorage
from hookecho.dashboard.widgets.outline import Corners, box_corners, shown_corners, stored_corners
from hookecho.data.reviews import LONGEST_NAME, LONGEST_NOTE, Entry, person

_RATINGS = ("not rated", "1 misleading", "2 poor", "3 fair", "4 good", "5 convincing")


class Draft(pydantic.BaseModel, frozen=True):
    """The form's contents."""

    percent: str = ""
    note: str = ""
    rating: int = pydantic.Field(default=0, ge=0, lt=len(_RATINGS))
    box: str = ""
    drawn: Corners = ()

    @classmethod
    def of(cls, entry: Entry | None) -> "Draft":
        """Return the form as it shows a saved entry."""
        if entry is None:
            return cls()
        percent = "" if entry.probability is None else f"{100 * entry.probability:g}%"
        drawn = tuple((x, y) for x, y in entry.outline)
        return cls(percent=percent, note=entry.note, rating=entry.rating or 0, drawn=drawn)

    def changes(self, before: "Draft") -> dict[str, Any]:
        """Return the values that differ from another draft's."""
        return {name: value for name, value in self if value != getattr(before, name)}

    def edits(self, saved: "Draft") -> dict[str, Any]:
        """Return the changes, except those that only spell what is saved in another way."""
        found = self.changes(saved)
        for name, meaning in (("percent", Draft.probability), ("box", Draft.outline)):
            with suppress(HookechoError):
                if meaning(self) == meaning(saved):
                    found.pop(name, None)
        return found

    def probability(self) -> float | None:
        """Return the typed probability as a fraction, or None if none is typed."""
        text = self.percent.strip().removesuffix("%").replace(",", ".")
        if not text:
            return None
        value = pd.to_numeric(text, errors="coerce")
        if not 0 <= value <= 100:
            raise HookechoError("Not saved: type your probability as a number from 0 to 100.")
        if 0 < value < 1 and "%" not in self.percent:  # A blind forecast can't be corrected.
            raise HookechoError(
                f"Not saved: {text} could mean {100 * value:g}% or {text}%; type one of those."
            )
        return float(value) / 100

    def outline(self) -> Corners:
        """Return the typed box if there is one, and otherwise what was drawn."""
        return box_corners(self.box) if self.box.strip() else self.drawn


def _edits_key(reviewer: str, case: str) -> str:
    return f"{person(reviewer)}|{case}"


class _Kept(pydantic.BaseModel):
    reviewer: str = ""
    edits: dict[str, Draft] = {}


class EntryForm:
    """Shows the reviewer's saved entry for a case, with their unsaved edits laid over it."""

    def __init__(
        self,
        tab: Tab,
        save: Callable[[], Any],
        renamed: Callable[[], Any],
        edited: Callable[[], Any],
    ) -> None:
        self._renamed = renamed
        self._edited = edited
        self.reviewer = ""
        self._case = ""
        self._saved = Draft()
        self._filling = False
        self._edits: dict[str, dict[str, Any]] = {}
        self.who = controls.text_input("Your name", LONGEST_NAME)
        self.who.param.watch(lambda event: self.commit_name(), "value")
        self._storage = BrowserStorage(tab, self._restore)
        self._drawn: Corners = ()
        self.show_outline: Callable[[np.ndarray], Any] = lambda corners: None
        self.texts = {
            "percent": controls.text_input("Your probability, %", 8),
            "note": controls.text_input("Notes", LONGEST_NOTE, rows=2),
            "box": controls.text_input("Drag on a panel, or type x1 y1 x2 y2 in km", 60),
        }
        for name, text in self.texts.items():
            text.css_classes = [f"kept-{name}"]
            text.param.watch(self._typed, "value_input")
            text.param.watch(lambda _: save(), "enter_pressed")
        ratings = {words: rating for rating, words in enumerate(_RATINGS)}
        self._rating = controls.menu("The explanation is", ratings, value=0)
        self._rating.param.watch(self._typed, "value")
        self._saver = controls.button("Save", save, variant="contained")

        percent, note, box = self.texts.values()
        self.name_row = grids.row(self.who, self._storage, columns="1fr")
        self.rows = [
            grids.row(percent, self._rating, box, columns="2fr 2fr 4fr"),
            grids.row(note, self._saver, columns="1fr 150px"),
        ]

    @property
    def _key(self) -> str:
        """What the edits on show are filed under. Each person has their own."""
        return _edits_key(self.reviewer, self._case)

    @property
    def unsaved(self) -> dict[str, Any]:
        """The edits to the case on show."""
        return dict(self._edits.get(self._key, {}))

    def commit_name(self) -> str:
        """Take the name that is typed as the reviewer's, and return it."""
        name = " ".join((self.who.value_input or "").split())
        if name != self.reviewer:
            # What was typed before any name belongs to whoever names themselves first.
            nameless = self._edits.pop(_edits_key("", self._case), {})
            if person(name) != person(self.reviewer):
                self._saved = Draft()
            self.reviewer = name
            self._edits[self._key] = nameless | self.unsaved
            self._fill()
            self._renamed()
        return name

    def _draft(self) -> Draft:
        texts = {name: text.value_input or "" for name, text in self.texts.items()}
        return Draft(**texts, rating=self._rating.value, drawn=self._drawn)

    def draw(self, km: np.ndarray) -> None:
        """Take a line that was drawn on the panels as the outline, in place of any typed box."""
        self._drawn = stored_corners(km)
        self.show_outline(shown_corners(self._drawn))
        self.texts["box"].param.update(value="", value_input="")
        self._typed()

    def focus(self) -> None:
        """Put the cursor in the probability or, once that is fixed, in the notes."""
        self.texts["note" if self.texts["percent"].disabled else "percent"].focus()

    def show(self, case: str, entry: Entry | None, hidden: bool, is_locked: bool) -> None:
        """Show an entry. `case` is a key for the card, and is empty for the preview."""
        self._case = case
        self._saved = Draft.of(entry)
        self.texts["percent"].disabled = is_locked
        self._rating.disabled = hidden
        self._saver.disabled = not case
        self._saver.label = "Save and reveal" if hidden and not is_locked else "Save"
        self._fill()

    def mark_saved(self, reviewer: str, case: str, saved: dict[str, Any]) -> None:
        """Note that some edits are saved. Whatever has been typed since is still unsaved."""
        key = _edits_key(reviewer, case)
        self._edits[key] = {k: v for k, v in self._edits.get(key, {}).items() if v != saved.get(k)}
        if key == self._key:
            self._saved = self._saved.model_copy(update=saved)
        self._typed()

    def _fill(self) -> None:
        edits = self._edits.get(self._key, {})
        if self.texts["percent"].disabled:
            edits.pop("percent", None)
        self._filling = True
        for name, value in self._saved.model_copy(update=edits).changes(self._draft()).items():
            if name in self.texts:
                self.texts[name].param.update(value=value, value_input=value)
            elif name == "rating":
                self._rating.value = value
            else:
                self._drawn = value
                self.show_outline(shown_corners(value))
        self._filling = False
        self._typed()

    def _typed(self, *events: Any) -> None:
        if not self._filling:
            self._edits[self._key] = self._draft().edits(self._saved)
            self._keep()
            self._edited()

    def _keep(self) -> None:
        self._edits = {case: edits for case, edits in self._edits.items() if edits}
        kept = json.dumps({"reviewer": self.reviewer, "edits": self._edits})
        self._storage.param.update(kept=kept, case=self._key)

    def _restore(self, found: str) -> None:
        with suppress(pydantic.ValidationError):  # Another release may have kept it.
            kept = _Kept.model_validate_json(found)
            earlier = {k: v.model_dump(exclude_unset=True) for k, v in kept.edits.items()}
            self._edits = earlier | self._edits
            if not self.who.value_input:
                self.who.param.update(value=kept.reviewer, value_input=kept.reviewer)
            self._fill()
