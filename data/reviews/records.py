"""What a file of reviews holds."""

import unicodedata
from collections.abc import Sequence
from typing import Literal, NamedTuple

Selection = Literal["chosen", "random", "in order"]


def person(name: str) -> str:
    """Return what every spelling of a name has in common.

    Parameters
    ----------
    name
        As it was typed.

    Returns
    -------
    str
        The same for any case, spacing or way of encoding an accent.
    """
    return unicodedata.normalize("NFKC", " ".join(name.split()).casefold())


class Subject(NamedTuple):
    """The store and the model that a deck is about, each by its hash and its name."""

    store: str
    store_name: str
    model: str
    model_name: str
    caveat: str


class Deck(NamedTuple):
    """Storms to review, by id. In a blind deck a reviewer forecasts before seeing the answers.

    Attributes
    ----------
    selection
        "random" if the storms are a random sample of the store, "in order" if they are an event in
        order of time, and otherwise "chosen".
    revealed
        The storms whose answers the leader has shown to everyone.
    model
        The hash of the model that it was made with.
    """

    id: int
    name: str
    author: str
    blind: bool
    storms: tuple[str, ...]
    selection: Selection = "chosen"
    revealed: frozenset[str] = frozenset()
    model: str = ""

    def visible(self, answered: set[str]) -> set[str]:
        """Return the storms whose answers a reviewer may see.

        Parameters
        ----------
        answered
            The storms that they have an entry for.

        Returns
        -------
        set of str
            In an event, one scan's outcome lies in the next one's future. So none is shown until
            every scan is answered.
        """
        if not self.blind:
            return set(self.storms)
        done = answered | self.revealed
        is_under_way = self.selection == "in order" and not done.issuperset(self.storms)
        return set(self.revealed) if is_under_way else done


class Entry(NamedTuple):
    """What one reviewer entered for one storm.

    Attributes
    ----------
    probability, model_probability
        The reviewer's forecast and the model's, from 0 to 1.
    label
        The outcome: 1, 0, or -1 if it is unknown.
    note, rating
        Free text, and a mark from 1 to 5.
    outline
        The corners of the region that the reviewer drew, as (x, y) in metres.
    outline_area, outline_saliency
        The shares of the window and of the attribution that lie inside the outline.
    """

    probability: float | None = None
    model_probability: float | None = None
    label: int | None = None
    note: str = ""
    rating: int | None = None
    outline: Sequence[Sequence[float]] = ()
    outline_area: float | None = None
    outline_saliency: float | None = None
