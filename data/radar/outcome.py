"""The record of what an import did."""

from dataclasses import dataclass, field

import numpy as np

from hookecho.core.dataset.schema import TORNADIC, UNKNOWN


@dataclass
class Outcome:
    """What became of an import's files.

    Attributes
    ----------
    failures : list of str
        One line for each volume or file that was skipped, with its name, the cause and the fix.
    notes : list of str
        Sentences about anything else that the user should know, such as a volume that is cut short.
    read, repeated, skipped : int
        The files that were imported, that had been imported before, and that couldn't be.
    stormless : int
        The files that were read and had no storm in them.
    added, tornadic, unknown : int
        The new scans, and how many of them have the labels 1 and -1.
    relabelled : int
        The stored scans whose labels changed.
    replaced : int
        The stored scans that gave way to those of a fuller copy of their volume.
    """

    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    read: int = 0
    repeated: int = 0
    skipped: int = 0
    stormless: int = 0
    added: int = 0
    tornadic: int = 0
    unknown: int = 0
    relabelled: int = 0
    replaced: int = 0

    def count(self, labels: np.ndarray) -> None:
        """Record that scans with these labels were added."""
        self.added = len(labels)
        self.tornadic = int((labels == TORNADIC).sum())
        self.unknown = int((labels == UNKNOWN).sum())

    def skip(self, failure: str, files: int = 1) -> None:
        """Record that some files couldn't be imported, and why."""
        self.failures.append(failure)
        self.skipped += files
