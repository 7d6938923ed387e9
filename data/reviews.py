"""Review decks and reviewers' entries, in SQLite."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import platformdirs

from hookecho.core.support.errors import HookechoError

SCHEMA_VERSION = 1
APPLICATION_ID = int.from_bytes(b"hook")
MOST_CASES = 500
LONGEST_NAME = 80
LONGEST_NOTE = 5000

_NOW = "strftime('%Y-%m-%dT%H:%M:%SZ', 'now')"
_SCHEMA = f"""
CREATE TABLE deck (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, author TEXT NOT NULL, blind INTEGER NOT NULL,
    store TEXT NOT NULL, store_name TEXT NOT NULL, model TEXT NOT NULL, model_name TEXT NOT NULL,
    caveat TEXT NOT NULL, created TEXT NOT NULL DEFAULT ({_NOW}), UNIQUE (store, model, name)
);
CREATE TABLE card (
    deck INTEGER NOT NULL REFERENCES deck, storm TEXT NOT NULL, UNIQUE (deck, storm)
);
CREATE TABLE entry (
    deck INTEGER NOT NULL, storm TEXT NOT NULL, reviewer TEXT NOT NULL COLLATE NOCASE,
    probability REAL CHECK (probability BETWEEN 0 AND 1), model_probability REAL, label INTEGER,
    note TEXT NOT NULL DEFAULT '', rating INTEGER CHECK (rating BETWEEN 1 AND 5),
    outline TEXT NOT NULL DEFAULT '[]', outline_area REAL, outline_saliency REAL,
    saved TEXT NOT NULL DEFAULT ({_NOW}),
    PRIMARY KEY (deck, storm, reviewer), FOREIGN KEY (deck, storm) REFERENCES card (deck, storm)
);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {SCHEMA_VERSION}
"""


class Subject(NamedTuple):
    """The store and the model that a deck is about, each by its hash and its name."""

    store: str
    store_name: str
    model: str
    model_name: str
    caveat: str


class Deck(NamedTuple):
    """Storms to review, by id. In a blind deck a reviewer forecasts before seeing the answers."""

    id: int
    name: str
    author: str
    blind: bool
    storms: tuple[str, ...]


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


def _tidy(text: str, what: str) -> str:
    """Return a name with single spaces, and refuse one that is empty or too long."""
    text = " ".join(text.split())
    if not 0 < len(text) <= LONGEST_NAME:
        raise HookechoError(f"Type {what}, of up to {LONGEST_NAME} characters.")
    return text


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
        self.saves = 0
        """Changes whenever an entry is saved through this object."""
        with self._transaction(write=False):  # This refuses a file that is something else.
            pass

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[sqlite3.Connection]:
        try:
            if write:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            is_made = self.path.exists() and self.path.stat().st_size > 0
            name = self.path if write or is_made else ":memory:"
            with closing(sqlite3.connect(name, timeout=30, isolation_level=None)) as database:
                database.execute("PRAGMA foreign_keys = ON")
                database.execute("PRAGMA synchronous = FULL")
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                self._prepare(database)
                yield database
                database.execute("COMMIT")
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            reason = getattr(error, "strerror", None) or error
            doing = "Not saved" if write else "Can't read the reviews"
            raise HookechoError(
                f"{doing}: {self.path.name}: {reason}. Check the disk's space and the file's "
                "permissions, or choose another with --reviews."
            ) from error

    def _prepare(self, database: sqlite3.Connection) -> None:
        if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            for statement in _SCHEMA.split(";"):
                database.execute(statement)
        if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise HookechoError(
                f"{self.path.name}: is another program's database; choose another file"
            )
        if database.execute("PRAGMA user_version").fetchone()[0] != SCHEMA_VERSION:
            raise HookechoError(f"{self.path.name}: is from a later hookecho; upgrade")

    def create(
        self, name: str, author: str, blind: bool, subject: Subject, storms: Sequence[str]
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

        Returns
        -------
        int
            The deck's id.
        """
        values = (_tidy(name, "a name for the deck"), _tidy(author, "your name"), blind, *subject)
        with self._transaction(write=True) as database:
            made = database.execute(
                f"INSERT INTO deck (name, author, blind, {', '.join(Subject._fields)}) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING id",
                values,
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
        database.executemany("INSERT OR IGNORE INTO card VALUES (?, ?)", cards)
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
        with self._transaction(write=True) as database:
            self._add(database, deck, [storm])

    def decks(self, subject: Subject) -> dict[int, Deck]:
        """List the decks of one store and model.

        Parameters
        ----------
        subject
            The store and the model. Only their hashes are compared.

        Returns
        -------
        dict of int to Deck
            The decks by id, the newest first.
        """
        query = "SELECT id, name, author, blind FROM deck WHERE store = ? AND model = ? ORDER BY id DESC"
        cards = "SELECT storm FROM card WHERE deck = ? ORDER BY rowid"
        decks = {}
        with self._transaction(write=False) as database:
            rows = database.execute(query, (subject.store, subject.model)).fetchall()
            for key, name, author, blind in rows:
                storms = tuple(storm for (storm,) in database.execute(cards, [key]))
                decks[key] = Deck(key, name, author, bool(blind), storms)
        return decks

    def save(self, deck: int, storm: str, reviewer: str, entry: Entry) -> None:
        """Save a reviewer's entry in place of their last.

        Parameters
        ----------
        deck, storm
            The ids of a deck and of one of its storms.
        reviewer
            The reviewer's name, in any case.
        entry
            What to save. In a blind deck, the probability that was first entered stands.
        """
        if len(entry.note) > LONGEST_NOTE:
            raise HookechoError(f"Not saved: a note holds at most {LONGEST_NOTE:,} characters.")
        values = entry._replace(outline=json.dumps(entry.outline))  # type: ignore[arg-type]
        updates = ", ".join(f"{name} = excluded.{name}" for name in (*Entry._fields[1:], "saved"))
        with self._transaction(write=True) as database:
            database.execute(
                f"INSERT INTO entry (deck, storm, reviewer, {', '.join(Entry._fields)}) "
                f"VALUES (?, ?, ?{', ?' * len(entry)}) ON CONFLICT DO UPDATE SET {updates}, "
                "probability = iif((SELECT blind FROM deck WHERE id = deck), "
                "coalesce(probability, excluded.probability), excluded.probability)",
                (deck, storm, _tidy(reviewer, "your name"), *values),
            )
        self.saves += 1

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
        query = f"SELECT {', '.join(Entry._fields)} FROM entry WHERE deck = ? AND storm = ? AND reviewer = ?"
        with self._transaction(write=to_change) as database:
            row: Any = database.execute(query, (deck, storm, " ".join(reviewer.split()))).fetchone()
        if row is None:
            return None
        values = dict(zip(Entry._fields, row, strict=True))
        values["outline"] = json.loads(values["outline"])
        return Entry(**values)

    def entries(self, deck: int, seen_by: str | None = None) -> pd.DataFrame:
        """Read all the entries of a deck.

        Parameters
        ----------
        deck
            The deck's id.
        seen_by
            A reviewer's name. If it is given, only the storms that they have answered are read.

        Returns
        -------
        pandas.DataFrame
            A row for each storm and reviewer, with the columns of `Entry`, those of `Subject`, and
            the time `saved` (UTC).
        """
        query = """
            SELECT deck.name AS deck, store_name, store, model_name, model, caveat, storm, reviewer,
                probability, model_probability, label, rating, note, outline, outline_area,
                outline_saliency, saved
            FROM entry JOIN deck ON deck.id = entry.deck JOIN card USING (deck, storm)
            WHERE entry.deck = :deck AND (:me IS NULL OR storm IN (
                SELECT storm FROM entry WHERE deck = :deck AND reviewer = :me))
            ORDER BY card.rowid, reviewer"""
        values = {"deck": deck, "me": seen_by and " ".join(seen_by.split())}
        with self._transaction(write=False) as database:
            cursor = database.execute(query, values)
            table = pd.DataFrame(
                cursor.fetchall(), columns=[name for name, *_ in cursor.description]
            )
        numbers = [
            "probability",
            "model_probability",
            "label",
            "rating",
            "outline_area",
            "outline_saliency",
        ]
        return table.astype(dict.fromkeys(numbers, float))
