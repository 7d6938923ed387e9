"""Review decks and reviewers' entries, in SQLite."""

from hookecho.data.reviews.records import Deck, Entry, Subject, person
from hookecho.data.reviews.store import LONGEST_NAME, LONGEST_NOTE, Reviews

__all__ = ["LONGEST_NAME", "LONGEST_NOTE", "Deck", "Entry", "Reviews", "Subject", "person"]
