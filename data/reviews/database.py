"""The file of reviews: its tables, its versions, and transactions on it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from hookecho.core.support.errors import HookechoError
from hookecho.data.reviews.records import person

APPLICATION_ID = int.from_bytes(b"hook")
NOW = "strftime('%Y-%m-%dT%H:%M:%SZ', 'now')"

_VERSION_1 = f"""
CREATE TABLE deck (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, author TEXT NOT NULL, blind INTEGER NOT NULL,
    store TEXT NOT NULL, store_name TEXT NOT NULL, model TEXT NOT NULL, model_name TEXT NOT NULL,
    caveat TEXT NOT NULL, created TEXT NOT NULL DEFAULT ({NOW}), UNIQUE (store, model, name)
);
CREATE TABLE card (
    deck INTEGER NOT NULL REFERENCES deck, storm TEXT NOT NULL, UNIQUE (deck, storm)
);
CREATE TABLE entry (
    deck INTEGER NOT NULL, storm TEXT NOT NULL, reviewer TEXT NOT NULL COLLATE NOCASE,
    probability REAL CHECK (probability BETWEEN 0 AND 1), model_probability REAL, label INTEGER,
    note TEXT NOT NULL DEFAULT '', rating INTEGER CHECK (rating BETWEEN 1 AND 5),
    outline TEXT NOT NULL DEFAULT '[]', outline_area REAL, outline_saliency REAL,
    saved TEXT NOT NULL DEFAULT ({NOW}),
    PRIMARY KEY (deck, storm, reviewer), FOREIGN KEY (deck, storm) REFERENCES card (deck, storm)
);
PRAGMA application_id = {APPLICATION_ID}
"""
# Version 1 took "Élodie" and "élodie" for two people. Both entries are kept, and one counts: in a
# blind deck the first, which was made without seeing the answer, and in any other the last saved.
_VERSION_2 = """
ALTER TABLE deck ADD selection TEXT NOT NULL DEFAULT 'chosen';
ALTER TABLE card ADD revealed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE entry ADD person TEXT NOT NULL DEFAULT '';
ALTER TABLE entry ADD counts INTEGER NOT NULL DEFAULT 1;
UPDATE entry SET person = person(reviewer);
UPDATE entry SET counts = 0 WHERE EXISTS (
    SELECT 1 FROM entry AS other JOIN deck ON deck.id = other.deck
    WHERE (other.deck, other.storm, other.person) = (entry.deck, entry.storm, entry.person)
    AND iif(blind, other.rowid < entry.rowid, (other.saved, other.rowid) > (entry.saved, entry.rowid))
);
CREATE UNIQUE INDEX one_entry_each ON entry (deck, storm, person) WHERE counts
"""
_VERSIONS = (_VERSION_1, _VERSION_2)
"""The statements that bring a file from each version to the next, starting from an empty one."""


def _version(database: sqlite3.Connection, path: Path) -> int:
    if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        return 0
    if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise HookechoError(f"{path.name}: is another program's database; choose another file")
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > len(_VERSIONS):
        raise HookechoError(f"{path.name}: is from a later hookecho; upgrade")
    return int(version)


def _upgrade(database: sqlite3.Connection, path: Path) -> None:
    database.create_function("person", 1, person)
    for version in range(_version(database, path), len(_VERSIONS)):
        for statement in _VERSIONS[version].split(";"):
            database.execute(statement)
        database.execute(f"PRAGMA user_version = {version + 1}")


def _connect(path: Path, write: bool) -> sqlite3.Connection:
    """Reading never changes the file: one that is missing or older is upgraded in memory."""
    if write:
        path.parent.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(
        path if write or path.exists() else ":memory:", 30, isolation_level=None
    )
    if write or _version(database, path) == len(_VERSIONS):
        return database
    copy = sqlite3.connect(":memory:", isolation_level=None)
    with closing(database):
        database.backup(copy)
    return copy


@contextmanager
def transaction(path: Path, write: bool) -> Iterator[sqlite3.Connection]:
    """Yield a connection to the latest version of the tables. Its changes are on disk on leaving."""
    try:
        with closing(_connect(path, write)) as database:
            database.execute("PRAGMA foreign_keys = ON")
            database.execute("PRAGMA synchronous = FULL")
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            _upgrade(database, path)
            yield database
            database.execute("COMMIT")
    except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
        reason = getattr(error, "strerror", None) or error
        doing = "Not saved" if write else "Can't read the reviews"
        raise HookechoError(
            f"{doing}: {path.name}: {reason}. Check the disk's space and the file's "
            "permissions, or choose another with --reviews."
        ) from error
