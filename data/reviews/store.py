"""Making decks, and saving and reading entries."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import platformdirs

from hookecho.core.support.errors import HookechoError
from hookecho.data.reviews.database import NOW, transaction
from hookecho.data.reviews.records import Deck, Entry, Selection, Subject, person

MOST_CASES = 500
LONGEST_NAME = 80
LONGEST_NOTE = 5000
_NUMBERS = (
    "probability",
    "model_probability",
    "label",
    "rating",
    "outline_area",
    "outline_saliency",
)
_OWN_ENTRY = "deck = :deck AND storm = :storm AND person = :person AND counts"


def _tidy(text: str, what: str) -> str:
    """Return a name with single spaces, and refuse one that is empty or too long."""
    text = " ".join(text.split())
    if not 0 < len(text) <= LONGEST_NAME:
        raise HookechoError(f"Type {what}, of up to {LONGEST_NAME} characters.")
    return text


def _require_blind_forecast(entry: Entry, is_revealed: bool) -> None:
    if is_revealed and entry.probability is not None:
        raise HookechoError(
            "Not saved: this case has been revealed, so it takes no more forecasts."
        )
    if not is_revealed and entry.probability is None:
        raise HookechoError("Type your probability first: the answer is revealed once it is saved.")


class Reviews:
    """A file of decks and entries. Every call is one transaction, on disk before it returns.

    Parameters
    ----------
    path
        The SQLite file, which is made on the first save. The default is in the user's data folder.

    Raises
    ------
    HookechoError
        From any method, if the file can't be read or written, or is another program's.
    """

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or platformdirs.user_data_path("hookecho") / "reviews.sqlite"
        self.changes = 0
        """Grows whenever anything is written through this object."""
        with transaction(self.path, write=False):  # This refuses a file that is something else.
            pass

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with transaction(self.path, write=True) as database:
            yield database
        self.changes += 1

    def create(
        self,
        name: str,
        author: str,
        blind: bool,
        subject: Subject,
        storms: Sequence[str],
        selection: Selection = "chosen",
    ) -> int:
        """Make a deck.

        Parameters
        ----------
        name, author
            The deck's name, which must be new for this subject, and its maker's.
        blind
            Whether each reviewer's first probability stands.
        subject
            The store and the model that it is about.
        storms
            The ids of up to 500 storms, in order.
        selection
            How they were picked. See `Deck`.

        Returns
        -------
        int
            The deck's id.
        """
        values = (_tidy(name, "a name for the deck"), _tidy(author, "your name"), blind, selection)
        with self._writing() as database:
            made = database.execute(
                f"INSERT INTO deck (name, author, blind, selection, {', '.join(Subject._fields)}) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING id",
                (*values, *subject),
            ).fetchall()
            if not made:
                raise HookechoError(
                    f"There is a deck called {values[0]!r} already; choose another name."
                )
            self._add(database, made[0][0], storms)
            return int(made[0][0])

    @staticmethod
    def _add(database: sqlite3.Connection, deck: int, storms: Sequence[str]) -> None:
        cards = [(deck, storm) for storm in storms]
        database.executemany("INSERT OR IGNORE INTO card (deck, storm) VALUES (?, ?)", cards)
        (count,) = database.execute("SELECT count(*) FROM card WHERE deck = ?", [deck]).fetchone()
        if count > MOST_CASES:
            raise HookechoError(f"A deck holds at most {MOST_CASES} cases.")

    def add(self, deck: int, storm: str) -> None:
        """Put a storm at the end of a deck, unless it is there already.

        Parameters
        ----------
        deck, storm
            Their ids.
        """
        with self._writing() as database:
            self._add(database, deck, [storm])

    def reveal(self, deck: int, storms: Sequence[str]) -> None:
        """Show some answers to everyone. Those who haven't forecast these storms no longer can.

        Parameters
        ----------
        deck, storms
            The ids of a deck and of some of its storms.
        """
        with self._writing() as database:
            cards = [(deck, storm) for storm in storms]
            database.executemany("UPDATE card SET revealed = 1 WHERE deck = ? AND storm = ?", cards)

    def decks(self, subject: Subject | None = None) -> dict[int, Deck]:
        """List decks.

        Parameters
        ----------
        subject
            The store and the model whose decks are wanted. Those of an earlier model of the same
            name are among them.

        Returns
        -------
        dict of int to Deck
            The decks by id, the newest first.
        """
        query = """
            SELECT id, name, author, blind, selection, model FROM deck
            WHERE :store IS NULL OR store = :store AND (model = :model OR model_name = :model_name)
            ORDER BY id DESC"""
        cards = "SELECT storm, revealed FROM card WHERE deck = ? ORDER BY rowid"
        wanted = subject._asdict() if subject else dict.fromkeys(Subject._fields)
        decks = {}
        with transaction(self.path, write=False) as database:
            for key, name, author, blind, selection, model in database.execute(
                query, wanted
            ).fetchall():
                storms = dict(database.execute(cards, [key]))
                revealed = frozenset(filter(storms.get, storms))
                decks[key] = Deck(
                    key, name, author, bool(blind), tuple(storms), selection, revealed, model
                )
        return decks

    def answered(self, reviewer: str) -> dict[int, set[str]]:
        """List what a reviewer has saved.

        Parameters
        ----------
        reviewer
            Their name, in any case.

        Returns
        -------
        dict of int to set of str
            For each deck that they have an entry in, the storms that they have answered.
        """
        found: dict[int, set[str]] = {}
        query = "SELECT deck, storm FROM entry WHERE person = ?"
        with transaction(self.path, write=False) as database:
            for deck, storm in database.execute(query, [person(reviewer)]):
                found.setdefault(deck, set()).add(storm)
        return found

    def withheld(self, reviewer: str) -> set[str]:
        """List the storms whose answers some blind deck still keeps from a reviewer.

        Parameters
        ----------
        reviewer
            Their name, in any case.

        Returns
        -------
        set of str
            The storms' ids, whichever store and model the decks are about.
        """
        answered = self.answered(reviewer)
        storms: set[str] = set()
        for key, deck in self.decks().items():
            storms |= set(deck.storms) - deck.visible(answered.get(key, set()))
        return storms

    def save(self, deck: int, storm: str, reviewer: str, entry: Entry) -> None:
        """Save a reviewer's entry in place of their last.

        Parameters
        ----------
        deck, storm
            The ids of a deck and of one of its storms.
        reviewer
            The reviewer's name, in any case.
        entry
            What to save. In a blind deck, the first entry needs a probability, which then stands.
            Once a storm is revealed, a first entry can have none.
        """
        if len(entry.note) > LONGEST_NOTE:
            raise HookechoError(f"Not saved: a note holds at most {LONGEST_NOTE:,} characters.")
        name = _tidy(reviewer, "your name")
        values = entry._asdict() | {"outline": json.dumps(entry.outline)}
        key = {"deck": deck, "storm": storm, "person": person(name)}
        card = "SELECT blind, revealed FROM card JOIN deck ON id = deck WHERE id = ? AND storm = ?"
        with self._writing() as database:
            blind, revealed = database.execute(card, (deck, storm)).fetchone()
            if database.execute(f"SELECT 1 FROM entry WHERE {_OWN_ENTRY}", key).fetchone():
                changing = [column for column in values if column != "probability" or not blind]
                updates = ", ".join(f"{column} = :{column}" for column in changing)
                statement = f"UPDATE entry SET {updates}, saved = {NOW} WHERE {_OWN_ENTRY}"
            else:
                if blind:
                    _require_blind_forecast(entry, revealed)
                columns = [*key, "reviewer", *values]
                statement = (
                    f"INSERT INTO entry ({', '.join(columns)}) VALUES (:{', :'.join(columns)})"
                )
            database.execute(statement, key | values | {"reviewer": name})

    def entry(self, deck: int, storm: str, reviewer: str, to_change: bool = False) -> Entry | None:
        """Read a reviewer's entry for one storm.

        Parameters
        ----------
        deck, storm
            The ids of a deck and of one of its storms.
        reviewer
            The reviewer's name, in any case.
        to_change
            Whether the entry is about to be saved again. If so, this fails wherever a save would.

        Returns
        -------
        Entry or None
            None if the reviewer has saved none.
        """
        query = f"SELECT {', '.join(Entry._fields)} FROM entry WHERE {_OWN_ENTRY}"
        key = {"deck": deck, "storm": storm, "person": person(reviewer)}
        with transaction(self.path, write=to_change) as database:
            row = database.execute(query, key).fetchone()
        if row is None:
            return None
        values = dict(zip(Entry._fields, row, strict=True))
        values["outline"] = json.loads(values["outline"])
        return Entry(**values)

    def entries(self, deck: int) -> pd.DataFrame:
        """Read all the entries of a deck.

        Parameters
        ----------
        deck
            The deck's id.

        Returns
        -------
        pandas.DataFrame
            A row for each storm and reviewer, with the columns of `Entry`, those of `Subject`, and
            the time `saved` (UTC). Each reviewer has the spelling that they first used. `counts` is
            false for a second entry under another spelling, which only version 1 allowed.
        """
        query = """
            SELECT deck.name AS deck, store_name, store, model_name, model, caveat, storm,
                first_value(reviewer) OVER (PARTITION BY person ORDER BY entry.rowid) AS reviewer,
                probability, model_probability, label, rating, note, outline, outline_area,
                outline_saliency, saved, counts
            FROM entry JOIN deck ON deck.id = entry.deck JOIN card USING (deck, storm)
            WHERE entry.deck = ?
            ORDER BY card.rowid, person, entry.rowid"""
        with transaction(self.path, write=False) as database:
            table = pd.read_sql_query(query, database, params=(deck,))
        return table.astype(dict.fromkeys(_NUMBERS, float) | {"counts": bool})
