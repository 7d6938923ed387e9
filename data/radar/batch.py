"""Surveying many volumes, here or through Dask, into a folder that outlives a kill."""

import hashlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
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
from hookecho.data.unpack import require_within, signature

Result = dict[str, np.ndarray] | str
"""A survey, or the reason why there is none."""

Runner = Callable[[list[VolumeFiles], Request], Iterator[tuple[VolumeFiles, Result]]]

_WORTH_A_CLUSTER = 24  # volumes: starting the workers takes as long as about half as many
_MOST_WORKERS = 8  # unless more are asked for, since each takes up to a gigabyte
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
    return f"{_SURVEY_VERSION}-{request.cells}-{request.site}-{tracks:x}"


def _attempt(files: VolumeFiles, request: Request) -> Result:
    try:
        return survey(files, request)
    except HookechoError as error:
        return str(error)


def _through_dask(
    volumes: list[VolumeFiles], request: Request, scheduler: str | None, workers: int | None
) -> Iterator[tuple[VolumeFiles, Result]]:
    from distributed import KilledWorker, as_completed

    from hookecho.core.support.cluster import cluster

    with cluster(scheduler, workers) as client:
        waiting = iter(volumes)
        finished = as_completed(loop=client.loop)
        running: dict[object, VolumeFiles] = {}

        def top_up() -> None:
            """Keep only a few surveys under way, so that memory doesn't grow with the job."""
            room = 2 * max(sum(client.nthreads().values()), 1) - len(running)
            for files in itertools.islice(waiting, max(room, 0)):
                absolute = tuple(path.absolute() for path in files)
                future = client.submit(_attempt, absolute, request, pure=False)
                running[future.key] = files
                finished.add(future)

        top_up()
        for future in finished:
            files = running.pop(future.key)
            try:
                yield files, future.result()
            except KilledWorker:
                problem = "killed every worker that read it; they may need more memory"
                yield files, f"{volume_name(files)}: {problem}"
            future.release()
            top_up()


def surveys(
    volumes: list[VolumeFiles],
    request: Request,
    scheduler: str | None = None,
    workers: int | None = None,
) -> Iterator[tuple[VolumeFiles, Result]]:
    """Yield each volume's survey as it is finished. Unless told otherwise, small jobs run here."""
    if workers is None and scheduler is None:
        is_large = len(volumes) >= _WORTH_A_CLUSTER
        workers = min(os.cpu_count() or 1, _MOST_WORKERS) if is_large else 1
    if volumes and (scheduler or workers != 1):
        return _through_dask(volumes, request, scheduler, workers)
    return ((files, _attempt(files, request)) for files in volumes)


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
    run: Runner,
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
    for done, (files, result) in enumerate(run(waiting, request), 1):
        if isinstance(result, str):
            outcome.skip(result, len(files))
            del saved[files]
        else:
            save_survey(result, saved[files])
        progress(done, len(waiting))
    return saved
