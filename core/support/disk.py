"""Recognising a full disk, which each library reports in a way of its own.

Python raises an OSError with the cause. Safetensors has the cause only in its message. NetCDF says
"HDF error" or "Permission denied", so the cause has to be found by trying another write.
"""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hookecho.core.support.errors import HookechoError, NoRoomError

_CAUSES = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "your disk quota is full",
    errno.EFBIG: "the disk is full or limits the size of a file",
}
_TRIAL_BYTES = 2**20


def lack_of_room(error: BaseException | None) -> str | None:
    """Return words for the lack of room that led to an error, or None if it names no such cause."""
    while error is not None:
        for code, words in _CAUSES.items():
            if getattr(error, "errno", None) == code or os.strerror(code) in str(error):
                return words
        error = error.__cause__ or error.__context__
    return None


def _trial_write(folder: Path) -> str | None:
    """Write past the end of the largest file in a folder, and return any lack of room."""
    try:
        sizes = [entry.stat().st_size for entry in folder.iterdir()]
        with tempfile.TemporaryFile(dir=folder) as trial:
            trial.seek(max(sizes, default=0))
            trial.write(os.urandom(_TRIAL_BYTES))
            trial.flush()
            os.fsync(trial.fileno())
    except OSError as error:
        return lack_of_room(error)
    return None


@contextmanager
def reporting_full_disk(output: Path, drafts: Path) -> Iterator[None]:
    """Turn a write that runs out of room into one line that names `output`.

    `drafts` is the folder that the block writes in. The block must leave its unfinished files
    there, since removing them would free the room that shows the cause.
    """
    try:
        yield
    except HookechoError:
        raise
    except Exception as error:
        cause = lack_of_room(error)
        if cause is None and isinstance(error, PermissionError | RuntimeError):
            cause = _trial_write(drafts)
        if cause is None and "NetCDF: HDF error" in str(error):
            cause = "NetCDF failed to write, as it does when the disk is full"
        if cause is None:
            raise
        raise NoRoomError(
            f"{output}: wasn't written, because {cause}; make room, or write to another disk"
        ) from error
