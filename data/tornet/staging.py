"""Copying TorNet's fields into a Zarr store, a block of scans at a time.

Each block has files of its own in the store, so workers write their blocks at once and send nothing
back. A block that is finished gets a mark, which says which scans it holds. The marks are how an
import resumes.
"""

import hashlib
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import zarr

from hookecho.core.dataset.values import require_possible
from hookecho.core.support.blocks import Progress, spans
from hookecho.core.support.errors import HookechoError, naming
from hookecho.data.radar.formats import reading
from hookecho.data.radar.outcome import Outcome
from hookecho.data.radar.workers import KILLED, Mapper
from hookecho.data.store.storms import store_encoding
from hookecho.data.tornet.sample import FIELDS, read_frames
from hookecho.data.tornet.scans import details, empty_fields

BLOCK = 64
"""Scans in a block. Their fields take up 100 MB."""
MARKS = "tornet-marks"
_STORE = "tornet.zarr"

Block = tuple[int, list[tuple[str, int]]]
"""A block's number, and the file and the frame of each of its scans."""


def _write_block(block: Block, store: Path) -> dict[str, str]:
    """Write a block's fields, and return the reason for each file that couldn't be read."""
    number, scans = block
    fields = {str(name): each.values.copy() for name, each in empty_fields(len(scans)).items()}
    failures = {}
    for path in dict.fromkeys(path for path, _ in scans):
        rows = [row for row, (source, _) in enumerate(scans) if source == path]
        frames = [scans[row][1] for row in rows]
        try:
            with naming(path), reading():
                for name, values in read_frames(Path(path)).items():
                    require_possible(name, values)
                    fields[name][rows] = values[frames]
        except HookechoError as error:
            failures[path] = str(error)
    for name, values in fields.items():
        array = zarr.open_array(store / name, mode="r+")
        start = number * BLOCK
        array.with_config({"write_empty_chunks": True})[start : start + len(scans)] = values
    return failures


def _size_store(store: Path, count: int) -> None:
    """Make the store's fields, without values, or give the ones that are there a new length."""
    if not any((store.parent / MARKS).iterdir()):
        fields = empty_fields(0)
        encoding = store_encoding(fields, True, BLOCK)
        fields.to_zarr(store, mode="w", encoding=encoding, consolidated=False)
    for name in FIELDS:
        array = zarr.open_array(store / name, mode="r+")
        array.resize((count, *array.shape[1:]))


def _mark(scans: pd.DataFrame) -> str:
    """Return text that differs if a block has other scans, or if one of their files has changed."""
    content = scans[["volume", "frame", "version"]].to_numpy().tolist()
    return hashlib.sha256(repr(content).encode()).hexdigest()


def _unfinished(scans: pd.DataFrame, marks: Path) -> dict[int, str]:
    """Return the mark that each unfinished block is to have, and remove all marks but true ones."""
    wanted = {k: _mark(scans[part]) for k, part in enumerate(spans(len(scans), BLOCK))}
    for file in marks.iterdir():
        if wanted.get(int(file.name)) == file.read_text():
            del wanted[int(file.name)]
        else:
            file.unlink()
    return wanted


def _blocks(scans: pd.DataFrame, numbers: list[int]) -> Iterator[Block]:
    for number in numbers:
        part = scans[number * BLOCK : (number + 1) * BLOCK]
        yield number, list(zip(part["path"], part["frame"], strict=True))


def _without(scans: pd.DataFrame, paths: set[str]) -> pd.DataFrame:
    """Remove some files' scans. The last scans fill the gaps, so that few blocks change."""
    is_gone = scans["path"].isin(paths).to_numpy()
    count = int((~is_gone).sum())
    order = np.arange(count)
    order[is_gone[:count]] = count + np.flatnonzero(~is_gone[count:])
    return scans.iloc[order]


def stage(
    scans: pd.DataFrame, folder: Path, run: Mapper, outcome: Outcome, progress: Progress
) -> tuple[Path, pd.DataFrame]:
    """Write the fields of a `scan_table` to a store in `folder`.

    Return the store and the scans that are in it, which leave out those of damaged files.
    """
    store = folder / _STORE
    marks = folder / MARKS
    if not store.exists():
        shutil.rmtree(marks, ignore_errors=True)
    marks.mkdir(exist_ok=True)
    is_first_try = True
    while len(scans):
        waiting = _unfinished(scans, marks)
        if is_first_try and (resumed := min(BLOCK * len(list(marks.iterdir())), len(scans))):
            outcome.notes.append(f"Resumed, with about {resumed:,} of the scans written already.")
        is_first_try = False
        _size_store(store, len(scans))
        failures: dict[str, str] = {}
        results = run(_write_block, _blocks(scans, list(waiting)), store.absolute())
        for done, ((number, sources), failed) in enumerate(results, 1):
            if failed is None:
                raise HookechoError(f"{sources[0][0]}: its block of files {KILLED}")
            failures |= failed
            if not failed:
                (marks / str(number)).write_text(waiting[number])
            progress(done, len(waiting))
        for failure in failures.values():
            outcome.skip(failure)
        if not failures:
            break
        scans = _without(scans, set(failures))
    return store, scans


def finish(store: Path, scans: pd.DataFrame) -> None:
    """Add the scans' details to a staged store, after which it can be opened."""
    storms = details(scans).assign_attrs(source="TorNet")
    group = zarr.open_group(store, mode="r+")
    for name in storms.variables.keys() & set(group):
        del group[str(name)]
    storms.to_zarr(
        store, mode="a", encoding=store_encoding(storms, True, BLOCK), consolidated=False
    )
