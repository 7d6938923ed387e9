"""GRIB, which is read by ecCodes through cfgrib."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xarray as xr
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from hookecho.core.support.errors import HookechoError, decoding
from hookecho.data.unpack import signature

GRIB = b"GRIB"
_END = b"7777"
_PADDING = 65_536  # The most bytes that may follow the last message.
_SHORT_NAMES = ["t", "gh", "z", "u", "v", "q", "r", "2t", "2d", "2r", "10u", "10v"]
_DAMAGED = "is GRIB that ecCodes can't decode, so it is probably damaged; download it again"


def is_grib(path: Path) -> bool:
    """Whether a path is a GRIB file."""
    return path.is_file() and signature(path).startswith(GRIB)


def open_grib(path: Path) -> list[xr.Dataset]:
    """The fields that a sounding needs, as one dataset for each kind of level."""
    try:
        import cfgrib
    except (ImportError, RuntimeError) as error:
        raise HookechoError("is GRIB, which needs an extra: pip install '.[grib]'") from error
    # ecCodes would search gigabytes of an unfinished download's zeros.
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _PADDING, 0))
        if _END not in file.read():
            raise HookechoError("is cut short; download it again")
    options = {"indexpath": "", "errors": "raise", "filter_by_keys": {"shortName": _SHORT_NAMES}}
    with decoding(_DAMAGED):
        return cfgrib.open_datasets(str(path), backend_kwargs=options)


def _silence() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


@contextmanager
def crash_guard() -> Iterator[Callable[..., Any]]:
    """Yield `run(job, path, *arguments)`, which calls the job in another process for a GRIB file.

    ecCodes aborts its process on some damaged headers. The process starts only when it is needed.
    """
    pool = ProcessPoolExecutor(1, initializer=_silence)

    def run(job: Callable[..., Any], path: Path, *arguments: Any) -> Any:
        if not is_grib(path):
            return job(path, *arguments)
        try:
            return pool.submit(job, path, *arguments).result()
        except BrokenProcessPool as error:
            raise HookechoError(f"{path}: {_DAMAGED}") from error

    try:
        yield run
    finally:
        pool.shutdown(kill_workers=True)
