"""Surveying many volumes, here or through Dask, into a folder that outlives a kill."""

import hashlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from hookecho.core.support.errors import HookechoError, naming
from hookecho.data.radar.gridrad import LARGEST_GRID
from hookecho.data.radar.survey import Request, survey
from hookecho.data.unpack import require_within

Result = dict[str, np.ndarray] | str
"""A survey, or why there is none."""

_WORTH_A_CLUSTER = 24  # volumes: starting the workers takes as long as about half as many
_MOST_WORKERS = 8  # unless asked for more: each takes up to a gigabyte


def fingerprint(path: Path) -> str:
    """Tells one volume from another, whatever their files are called."""
    with naming(path):
        require_within(path.stat().st_size, LARGEST_GRID)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


def request_key(request: Request) -> str:
    """A name that differs whenever a survey would."""
    tracks = 0 if request.tracks is None else pd.util.hash_pandas_object(request.tracks).sum()
    return f"{request.cells}-{request.site}-{tracks:x}"


def _attempt(path: Path, request: Request) -> Result:
    try:
        return survey(path, request)
    except HookechoError as error:
        return str(error)


def _through_dask(
    paths: list[Path], request: Request, scheduler: str | None, workers: int | None
) -> Iterator[tuple[Path, Result]]:
    from distributed import KilledWorker, as_completed

    from hookecho.core.support.cluster import cluster

    with cluster(scheduler, workers) as client:
        waiting, finished = iter(paths), as_completed(loop=client.loop)
        running: dict[object, Path] = {}

        def top_up() -> None:
            """Few surveys are under way at once, so that memory doesn't grow with the job."""
            room = 2 * max(sum(client.nthreads().values()), 1) - len(running)
            for path in itertools.islice(waiting, max(room, 0)):
                future = client.submit(_attempt, path.absolute(), request, pure=False)
                running[future.key] = path
                finished.add(future)

        top_up()
        for future in finished:
            path = running.pop(future.key)
            try:
                yield path, future.result()
            except KilledWorker:
                yield path, f"{path}: crashed every worker that read it; download it again"
            future.release()
            top_up()


def surveys(
    paths: list[Path], request: Request, scheduler: str | None = None, workers: int | None = None
) -> Iterator[tuple[Path, Result]]:
    """Each file's survey, as it is finished. Unless told otherwise, small jobs are run here."""
    if workers is None and scheduler is None:
        workers = min(os.cpu_count() or 1, _MOST_WORKERS) if len(paths) >= _WORTH_A_CLUSTER else 1
    if paths and (scheduler or workers != 1):
        return _through_dask(paths, request, scheduler, workers)
    return ((path, _attempt(path, request)) for path in paths)
