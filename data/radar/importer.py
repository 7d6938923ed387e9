"""Importing radar files: into memory, or into a store."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.dataset.schema import SPACING, TORNADIC, UNKNOWN, centred_axis, is_simulated
from hookecho.core.support.blocks import Progress, silent
from hookecho.core.support.errors import HookechoError, naming
from hookecho.core.support.files import PathOrText, require_free
from hookecho.data.radar import batch
from hookecho.data.radar.assemble import Outcome, assemble, stored_scans, with_provenance
from hookecho.data.radar.formats import holds_storms
from hookecho.data.radar.options import Files, Options, listed, read_options
from hookecho.data.radar.survey import save_survey
from hookecho.data.store import append
from hookecho.data.store.storms import ZARR_MARKER, open_storms

Runner = Callable[..., Iterator[tuple[Path, batch.Result]]]


def _survey_all(
    paths: list[Path],
    held: set[str],
    options: Options,
    folder: Path,
    run: Runner,
    outcome: Outcome,
    progress: Progress,
) -> dict[Path, Path]:
    """Where each file's survey is saved. Volumes in `held`, or surveyed before, aren't read."""
    folder = folder / batch.request_key(options.request)
    folder.mkdir(exist_ok=True)
    saved, seen = {}, set(held)
    for path in paths:
        try:
            volume = batch.fingerprint(path)
        except OSError as error:
            outcome.failures.append(f"{path}: {error.strerror}; check the name")
            continue
        except HookechoError as error:
            outcome.failures.append(str(error))
            continue
        if volume in seen:
            outcome.repeated += 1
        else:
            saved[path] = folder / f"{volume}.npz"
            seen.add(volume)
    waiting = [path for path, survey in saved.items() if not survey.exists()]
    if resumed := len(saved) - len(waiting):
        outcome.notes.append(f"Resumed, with {resumed:,} of the volumes read already.")
    progress(0, len(waiting))
    for done, (path, result) in enumerate(run(waiting, options.request), 1):
        if isinstance(result, str):
            outcome.failures.append(result)
            del saved[path]
        else:
            save_survey(result, saved[path])
        progress(done, len(waiting))
    return saved


def _open_real(path: PathOrText) -> xr.Dataset:
    storms = open_storms(path)
    if is_simulated(storms):
        raise HookechoError(f"{path}: holds simulated storms; keep them apart from real ones")
    return storms


def _ready_made(paths: list[Path], held: set[str], outcome: Outcome) -> list[xr.Dataset]:
    """The storms of example files and stores, but for those whose ids are in `held`."""
    parts = []
    for path in paths:
        try:
            storms = _open_real(path)
        except HookechoError as error:
            outcome.failures.append(str(error))
            continue
        ids = storms.indexes["storm"]
        if len(new := np.flatnonzero([name not in held for name in ids])):
            parts.append(with_provenance(storms.isel(storm=new)))
            held.update(ids)
        outcome.read += bool(len(new))
        outcome.repeated += not len(new)
    return parts


def _gather(
    files: Files,
    store: xr.Dataset | None,
    options: Options,
    folder: Path,
    run: Runner,
    progress: Progress,
) -> tuple[xr.Dataset, pd.Series, Outcome]:
    """The storms that `store` lacks, its own labels that are now known, and what happened."""
    paths, outcome, stored = listed(files), Outcome(), stored_scans(store)
    if not paths:
        raise HookechoError("there is nothing to import; name at least one radar file")
    examples = {path for path in paths if holds_storms(path)}
    volumes = [path for path in paths if path not in examples]
    if store is not None and volumes:
        _require_window(store, options.request.cells)
    saved = _survey_all(volumes, set(stored["volume"]), options, folder, run, outcome, progress)
    storms, labels = assemble(saved, stored, options, outcome)
    parts = _ready_made(
        sorted(examples), set(() if store is None else store.indexes["storm"]), outcome
    )
    if parts and (options.environment or options.reports is not None):
        outcome.notes.append("Example files keep their own soundings and labels.")
    others = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
    storms = append.joined([storms, *parts]).assign_attrs(source=paths[0].name + others)
    outcome.added, outcome.relabelled = storms.sizes["storm"], len(labels)
    outcome.tornadic, outcome.unknown = (
        int((storms["label"] == k).sum()) for k in (TORNADIC, UNKNOWN)
    )
    return storms, labels, outcome


def _require_window(store: xr.Dataset, cells: int) -> None:
    if not np.array_equal(store["x"], centred_axis(cells)):
        raise HookechoError(
            f"the store's grid has {store.sizes['x']} cells a side, and the new storms would have "
            f"{cells}, {SPACING:g} m apart; use the same --margin as before, or another store"
        )


def import_radar(files: Files, *, progress: Progress = silent, **options: Any) -> xr.Dataset:
    """The storms in radar files, in memory. A volume without storms gives a dataset of none.

    The options are those of `hookecho import`: `sounding` (a profile, a file, or files of model
    output), `sounding_time`, `reports` (a table from `read_reports`, or files), `tracks`, `motion`
    (like "240/25"), `site` and `margin`. Any file that can't be imported raises a HookechoError.
    The attribute `notes` holds anything else that the user should know.
    """
    with tempfile.TemporaryDirectory(prefix="hookecho-") as folder:
        here = partial(batch.surveys, workers=1)
        storms, _, outcome = _gather(
            files, None, read_options(**options), Path(folder), here, progress
        )
        if outcome.failures:
            raise HookechoError(outcome.failures[0])
        return storms.load().assign_attrs(
            {"notes": " ".join(outcome.notes)} if outcome.notes else {}
        )


@contextmanager
def _workshop(out: Path) -> Iterator[Path]:
    """A folder beside the store, for one import at a time. Surveys stay if it is stopped."""
    folder = out.with_name(f".{out.name}.import")
    folder.mkdir(exist_ok=True)
    try:
        with filelock.FileLock(folder / "lock", timeout=0):
            append.recover(out, folder)
            yield folder
            shutil.rmtree(folder, ignore_errors=True)
    except filelock.Timeout:
        raise HookechoError(f"{out}: another import is writing to it; wait for that one") from None
    except HookechoError:
        if not any(folder.glob("*/*.npz")):
            shutil.rmtree(folder, ignore_errors=True)
        raise


def import_to_store(
    files: Files,
    out: PathOrText,
    *,
    overwrite: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Outcome:
    """Add the storms in radar files to a store, which is made if there is none.

    The options are those of `import_radar`. Files that can't be imported are skipped, and listed in
    the outcome. If the import is stopped the store is as it was, and the same call resumes it.
    """
    if Path(out).suffix not in (".zarr", ".nc"):
        raise HookechoError(f"{out}: end the name in .zarr or .nc, to say which format to write")
    require_free(Path(out), True, ZARR_MARKER)
    path, settings = Path(out).resolve(), read_options(**options)
    with _workshop(path) as folder:
        exists = path.is_file() or (path / ZARR_MARKER).exists()
        store = _open_real(out) if exists and not overwrite else None
        run = partial(batch.surveys, scheduler=scheduler, workers=workers)
        storms, labels, outcome = _gather(files, store, settings, folder, run, progress)
        if outcome.added or outcome.relabelled:
            with naming(out):
                kept = None if store is None else with_provenance(store)
                append.extend(path, kept, storms, labels, folder, progress)
    return outcome
