"""Surveying many volumes, here or through Dask, into a folder that outlives a kill."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from hookecho.core.support.blocks import Progress
from hookecho.core.support.errors import HookechoError, naming
from hookecho.data.radar.formats import reading
from hookecho.data.radar.gridrad import LARGEST_GRID
from hookecho.data.radar.grouping import VolumeFiles, group_into_volumes, volume_name
from hookecho.data.radar.outcome import Outcome
from hookecho.data.radar.survey import Request, save_survey, survey
from hookecho.data.radar.workers import KILLED, Mapper
from hookecho.data.unpack import require_within, signature

Result = dict[str, np.ndarray] | str
"""A survey, or the reason why there is none."""

_SURVEY_VERSION = 2


def fingerprint(paths: Iterable[Path]) -> str:
    """Return the start of the SHA-256 of files end to end, whatever the files are called."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()[:20]


def _request_key(request: Request) -> str:
    """Return a name that differs whenever a survey would."""
    tracks = 0 if request.tracks is None else pd.util.hash_pandas_object(request.tracks).sum()
    kind = "polar" if request.polar else f"{request.cells}{'-dual' if request.dual_pol else ''}"
    return f"{_SURVEY_VERSION}-{kind}-{request.site}-{tracks:x}"


def _attempt(files: VolumeFiles, request: Request) -> Result:
    try:
        return survey(files, request)
    except HookechoError as error:
        return str(error)


def _checked_fingerprint(files: VolumeFiles) -> str:
    with naming(volume_name(files)), reading():
        for path in files:
            signature(path)  # This refuses a missing file, and a pipe that would never end.
            require_within(path.stat().st_size, LARGEST_GRID)
        return fingerprint(files)


def survey_all(
    paths: list[Path],
    held: set[str],
    request: Request,
    folder: Path,
    run: Mapper,
    outcome: Outcome,
    progress: Progress,
) -> dict[VolumeFiles, Path]:
    """Survey the volumes in some files, and return where in `folder` each survey is saved.

    A volume isn't read if its fingerprint is in `held`, or if an earlier run left its survey.
    """
    folder = folder / _request_key(request)
    folder.mkdir(exist_ok=True)
    saved = {}
    seen = set(held)
    for files in group_into_volumes(paths):
        try:
            volume = _checked_fingerprint(files)
        except HookechoError as error:
            outcome.skip(str(error), len(files))
            continue
        if volume in seen:
            outcome.repeated += len(files)
        else:
            saved[files] = folder / f"{volume}.npz"
            seen.add(volume)
    waiting = [files for files, path in saved.items() if not path.exists()]
    if len(waiting) < len(saved):
        resumed = len(saved) - len(waiting)
        outcome.notes.append(f"Resumed, with {resumed:,} of the volumes read already.")
    progress(0, len(waiting))
    # The workers of a cluster may have another working folder.
    tasks = {tuple(path.absolute() for path in files): files for files in waiting}
    for done, (task, result) in enumerate(run(_attempt, tasks, request), 1):
        files = tasks[task]
        if result is None:
            result = f"{volume_name(files)}: {KILLED}"
        if isinstance(result, str):
            outcome.skip(result.replace(volume_name(task), volume_name(files), 1), len(files))
            del saved[files]
        else:
            save_survey(result, saved[files])
        progress(done, len(waiting))
    return saved
