"""Adding storms to a store, so that at every instant it is either the old store or the new.

The new store is built as a draft, which then takes the old one's place in a single step. A Zarr
draft shares the old store's files through hard links, so its cost is that of the new storms.
"""

import ctypes
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import xarray as xr

from hookecho.core.support.blocks import Progress
from hookecho.core.support.disk import reporting_full_disk
from hookecho.core.support.errors import naming
from hookecho.core.support.files import writing
from hookecho.core.support.folders import STORE_MARKER
from hookecho.core.support.overlap import real_path
from hookecho.data.store.rewrite import Change, rewrite
from hookecho.data.store.storms import save_storms

Finish = Callable[[Path], None]
"""Adds whatever else belongs in a draft, once its scans are written."""
_PREVIOUS = "previous"
_DRAFT = "draft"
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


def _exchange(one: Path, other: Path) -> bool:
    """Swap two folders in one step, and return whether the system could."""
    first = os.fsencode(one)
    second = os.fsencode(other)
    if sys.platform == "darwin":
        return not ctypes.CDLL(None).renamex_np(first, second, _RENAME_EXCHANGE)
    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return swap is not None and not swap(_AT_FDCWD, first, _AT_FDCWD, second, _RENAME_EXCHANGE)


def _copy_permissions(source: Path, target: Path) -> None:
    """Give a file the mode, the access list and, where that is allowed, the owner of another."""
    status = source.stat()
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(target, -1, status.st_gid)
            os.chown(target, status.st_uid, -1)
    shutil.copystat(source, target)
    os.utime(target)


def _keep_permissions(path: Path, draft: Path) -> None:
    """Give each part of a draft the permissions that it had in the store, or that the store has."""
    _copy_permissions(path, draft)
    if not path.is_dir():
        return
    metadata = path / STORE_MARKER if (path / STORE_MARKER).exists() else path / ".zgroup"
    for entry in draft.rglob("*"):
        before = path / entry.relative_to(draft)
        if not before.exists():
            before = path if entry.is_dir() else metadata
        if not entry.is_symlink() and not entry.samefile(before):
            _copy_permissions(before, entry)


def recover(out: Path, folder: Path) -> None:
    """Put back a store that was stopped between two renames, and clear old drafts from `folder`."""
    if (folder / _PREVIOUS).exists() and not out.exists():
        (folder / _PREVIOUS).rename(real_path(out))
    for leftover in (folder / _PREVIOUS, folder / _DRAFT):
        shutil.rmtree(leftover, ignore_errors=True)


def _new_draft(out: Path, folder: Path) -> Path:
    (folder / _DRAFT).mkdir()
    return folder / _DRAFT / out.name


def create(out: Path, storms: xr.Dataset, folder: Path, finish: Finish, progress: Progress) -> None:
    """Write a store, in place of any that is there. The rest is as in `draft_extended`."""
    draft = _new_draft(out, folder)
    save_storms(storms, draft, progress=progress)
    finish(draft)
    install(out, draft)


def install(out: Path, draft: Path) -> None:
    """Move a finished store from the same file system to `out`, in place of any that is there."""
    with writing(out, True, STORE_MARKER if draft.is_dir() else None) as finished:
        draft.rename(finished)


def draft_extended(
    out: Path, change: Change, folder: Path, finish: Finish, progress: Progress
) -> Path:
    """Return a draft of a store with a change made to its scans, and all else in it kept.

    `folder` is for drafts. It is on the same file system, and the caller has it to itself.
    """
    draft = _new_draft(out, folder)
    with reporting_full_disk(out, draft.parent), naming(out):
        rewrite(real_path(out), draft, change, progress)
        finish(draft)
        _keep_permissions(real_path(out), draft)
    return draft


def replace(out: Path, draft: Path, folder: Path) -> None:
    """Put a draft in the place of a store, which must be closed."""
    path = real_path(out)
    if path.is_dir():
        if _exchange(draft, path):
            return
        path.rename(folder / _PREVIOUS)
    draft.replace(path)
