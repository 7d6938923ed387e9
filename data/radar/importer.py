"""Importing radar files: into memory, or into a store."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.dataset.fields import grid_axes
from hookecho.core.dataset.polar import is_polar
from hookecho.core.dataset.schema import RADAR_AXES, centred_axis
from hookecho.core.support.blocks import Progress, silent
from hookecho.core.support.disk import reporting_full_disk
from hookecho.core.support.errors import HookechoError, naming
from hookecho.core.support.files import PathOrText, require_free
from hookecho.core.support.folders import STORE_MARKER, is_zarr
from hookecho.core.support.overlap import real_path, require_apart, same_file
from hookecho.data.events.kept import keep, keep_in_memory, reports_near
from hookecho.data.radar import batch
from hookecho.data.radar.assemble import Assembled, assemble
from hookecho.data.radar.formats import holds_storms
from hookecho.data.radar.listing import Files, as_paths, listed
from hookecho.data.radar.options import Options, read_options
from hookecho.data.radar.outcome import Outcome
from hookecho.data.radar.polar import DUAL_POL_SOURCES
from hookecho.data.radar.provenance import COLUMNS
from hookecho.data.radar.ready_made import open_real, ready_made
from hookecho.data.radar.windows import empty_windows
from hookecho.data.radar.workers import Mapper, in_this_process, mapper
from hookecho.data.store import append
from hookecho.data.store.join import joined, require_alike
from hookecho.data.store.rewrite import Change
from hookecho.data.tornet import importer as tornet
from hookecho.data.tornet.scans import empty_fields
from hookecho.data.tornet.staging import MARKS

_NOTHING_TO_IMPORT = "there is nothing to import; name at least one radar file"


def _require_window(store: xr.Dataset, cells: int) -> None:
    """Refuse, before any volume is read, a store on another grid than the volumes' storms."""
    is_other_size = grid_axes(store) == RADAR_AXES and store.sizes["x"] != cells
    if is_other_size and np.array_equal(store["x"], centred_axis(store.sizes["x"])):
        raise HookechoError(
            f"its grid has {store.sizes['x']} cells a side, and the new storms would have "
            f"{cells}; use the same --margin as before, or another store"
        )
    require_alike(store, empty_windows(cells))


def _require_grid(
    store: xr.Dataset, paths: list[Path], samples: tornet.Samples, options: Options
) -> None:
    """Refuse a store on another grid than that of the storms in radar volumes or TorNet's files."""
    has_volumes = not all(map(holds_storms, paths))
    if has_volumes and not (options.request.polar or samples.paths):
        _require_window(store, options.request.cells)
    elif has_volumes or samples.paths:
        require_alike(store, empty_fields(0))


def _as_in_store(options: Options, store: xr.Dataset) -> Options:
    """Return options that give new storms the grid and the fields that a store has."""
    request = options.request._replace(
        polar=options.request.polar or is_polar(store.dims),
        dual_pol=options.request.dual_pol or not DUAL_POL_SOURCES.keys().isdisjoint(store),
    )
    return options._replace(request=request)


def _gather(
    paths: list[Path],
    samples: tornet.Samples,
    store: xr.Dataset | None,
    options: Options,
    folder: Path,
    run: Mapper,
    progress: Progress,
) -> tuple[Assembled, Outcome, Path | None]:
    """Return the storms that `store` lacks, with what they mean for it, and what happened.

    The third result is a finished store in `folder`, if there is one that has just those storms.
    """
    outcome = Outcome()
    if samples.paths:
        # Volumes that come with TorNet's files can only share a store with them on their grid.
        options = options._replace(request=options.request._replace(polar=True))
    if options.reports is not None:
        outcome.notes += options.reports.attrs.get("notes", [])
    cut_out = dict.fromkeys(path for path in paths if holds_storms(path))
    volumes = [path for path in paths if path not in cut_out]
    seen = set() if store is None else set(store["volume"].values)
    saved = batch.survey_all(volumes, seen, options.request, folder, run, outcome, progress)
    assembled = assemble(saved, store, options, outcome)
    held = [assembled.storms] if store is None else [store, assembled.storms]
    staged = tornet.import_samples(samples, store, folder, run, outcome, progress)
    parts = [open_real(staged)] if staged else []
    parts += ready_made(list(cut_out), held + parts, outcome)
    if parts and (options.environment or options.reports is not None):
        outcome.notes.append("Storms that are cut out already keep their own soundings and labels.")
    storms = joined([assembled.storms, *parts])
    if paths:
        others = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
        storms = storms.assign_attrs(source=paths[0].name + others)
    outcome.count(storms["label"].values)
    outcome.relabelled = len(assembled.labels)
    is_all_staged = len(parts) == 1 and not assembled.storms.sizes["storm"]
    return assembled._replace(storms=storms), outcome, staged if is_all_staged else None


def import_radar(files: Files, *, progress: Progress = silent, **options: Any) -> xr.Dataset:
    """Find the storms in radar files, and return them in memory.

    Parameters
    ----------
    files : path or sequence of paths
        NEXRAD Level II, ODIM, CfRadial or GridRad files, stores, example files, or folders of them.
        TorNet's files, or its catalogue, give a scan for each frame, on the polar grid.
        The files of a volume that comes by sweep, by quantity or in chunks are joined.
    progress : callable
        Called with the number of volumes read and the number in all. It cancels by raising.
    sounding : xarray.Dataset, path or sequence of paths, optional
        A profile from `read_sounding`, one sounding file, or files of model output.
    sounding_time : str, optional
        Which sounding of a file that has several, such as "2018-12-19T06:00" (UTC).
    reports : pandas.DataFrame, path or sequence of paths, optional
        A table from `read_reports`, or its files, from which the storms are labelled.
    tracks : path or sequence of paths, optional
        Tables of storm centres, which take the place of the search.
    motion : str, optional
        The degrees that storms come from and their speed in knots, such as "240/25". It is used for
        storms that are seen only once.
    site : str, optional
        The NEXRAD radar, such as "KTLX", for files that don't say where theirs stands.
    margin : int
        Cells, from 0 to 16, to add on each side of the window of 32 by 32 cells of 1.5 km.
    grid : str
        "storm" is that window. "polar" is a sample like TorNet's, of the radar's own gates in the two
        lowest tilts of a Level II volume.
    dual_pol : bool
        Whether the window also gets ZDR, KDP and the correlation coefficient, if the files have them.

    Returns
    -------
    xarray.Dataset
        A scan for each storm of each volume, turned so that x points along its motion unless it is
        polar. It has no scans if there are no storms. The attribute `notes` holds anything else that
        the user should know, such as that a volume is cut short.

    Raises
    ------
    HookechoError
        If an option is wrong, or any file can't be imported.

    References
    ----------
    McGovern, Lagerquist and Gagne (2020) describe the centres, the tracks and the grid.

    Examples
    --------
    >>> from hookecho import data
    >>> data.import_radar(data.fetch_sample("ktlx"), motion="240/25").sizes["storm"]
    6
    """
    settings = read_options(**options)
    paths = listed(files, binary=True)
    if not paths:
        raise HookechoError(_NOTHING_TO_IMPORT)
    with tempfile.TemporaryDirectory(prefix="hookecho-") as folder:
        samples, paths = tornet.separate(paths)
        assembled, outcome, _ = _gather(
            paths, samples, None, settings, Path(folder), in_this_process, progress
        )
        if outcome.failures:
            raise HookechoError(outcome.failures[0])
        storms = assembled.storms.load()
        keep_in_memory(storms, assembled.surveys)
    return storms.assign_attrs(notes=" ".join(outcome.notes)) if outcome.notes else storms


@contextmanager
def work_folder(out: Path) -> Iterator[Path]:
    """Yield a folder beside the store, for one import at a time. Surveys stay if it is stopped."""
    target = real_path(out)
    folder = target.with_name(f".{target.name}.import")
    try:
        with reporting_full_disk(out, folder):
            folder.mkdir(mode=0o700, exist_ok=True)
            with filelock.FileLock(folder / "lock", timeout=0):
                append.recover(out, folder)
                try:
                    yield folder
                except Exception:
                    append.recover(out, folder)
                    raise
                shutil.rmtree(folder, ignore_errors=True)
    except filelock.Timeout:
        raise HookechoError(f"{out}: another import is writing to it; wait for that one") from None
    except HookechoError as error:
        if not any(folder.glob("*/*.npz")) and not any(folder.glob(f"{MARKS}/*")):
            shutil.rmtree(folder, ignore_errors=True)
        if str(error).startswith(str(folder)):
            # The user knows the store's name, and not those of its drafts.
            problem = str(error).removeprefix(str(folder)).partition(": ")[2]
            raise HookechoError(f"{out}: {problem}") from error
        raise


def _change(store: xr.Dataset, assembled: Assembled) -> Change:
    details = store[[*COLUMNS, "observed"]]
    labels = details["label"].to_series()
    labels.loc[assembled.labels.index] = assembled.labels.astype(np.int8)
    details = details.assign(label=details["label"].copy(data=labels.to_numpy()))
    kept = np.flatnonzero(~store.indexes["storm"].isin(assembled.replaced))
    new = assembled.storms
    if not new.sizes["storm"]:
        return Change(kept, details, details.isel(storm=slice(0)))
    require_alike(store, new)
    return Change(kept, details.isel(storm=kept), new)


def finishing(
    assembled: Assembled, store: xr.Dataset | None, copied: list[Path], reports: pd.DataFrame | None
) -> append.Finish:
    """Return what puts into a draft the radar pictures and the tornadoes that a replay needs."""
    if reports is not None:
        parts = [assembled.storms] if store is None else [store, assembled.storms]
        places = [part[["time", "latitude", "longitude"]].to_dataframe() for part in parts]
        reports = reports_near(reports, pd.concat(places))
    return partial(keep, surveys=assembled.surveys, stores=copied, reports=reports)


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

    Everything else in the store is kept. If the import is stopped, the store is as it was, and the
    same call resumes it.

    Parameters
    ----------
    files : path or sequence of paths
        As in `import_radar`. It may be empty if `reports` is given, to revise only the labels.
    out : str or path
        The store, whose name ends in .zarr or .nc. A symbolic link is written through.
    overwrite : bool
        Whether to replace the store's scans, rather than add to them.
    scheduler : str, optional
        The address of a Dask scheduler whose workers see the files at the same paths.
    workers : int, optional
        Processes on this machine. The default is one a core, or none for a few volumes.
    progress : callable
        Called with the work done and the work in all. It cancels by raising.
    **options
        The options of `import_radar`. A polar store, or one with dual polarisation, stays so.

    Returns
    -------
    Outcome
        The counts of files and scans, with `notes`. Its `failures` has a line for each file that
        couldn't be imported, and was skipped.

    Raises
    ------
    HookechoError
        If an option is wrong, the store is one of the inputs, the new storms don't fit the store,
        or the store can't be written.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> import xarray as xr
    >>> from hookecho import data
    >>> images = np.random.default_rng(0).random((5, 8, 8), "float32")
    >>> storms = xr.Dataset({"u10": (("storm", "y", "x"), images, {"units": "m/s"})})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     storms.isel(storm=[0, 1]).to_netcdf(f"{folder}/april.nc")
    ...     storms.isel(storm=[2, 3, 4]).to_netcdf(f"{folder}/may.nc")
    ...     data.import_to_store(folder, f"{folder}/spring.zarr").added
    5
    """
    out = Path(out)
    if out.suffix not in (".zarr", ".nc"):
        raise HookechoError(f"{out}: end the name in .zarr or .nc, to say which format to write")
    if overwrite or not is_zarr(out):
        require_free(out, True, STORE_MARKER if out.suffix == ".zarr" else None)
    settings = read_options(**options)
    paths = listed(files, binary=True)
    # Only the few inputs that lead to the store, or that are folders, need a closer look.
    target = real_path(out)
    near = {path for path in paths if path.is_dir() or real_path(path).is_relative_to(target)}
    near |= {path for path in paths if out.is_file() and same_file(path, out)}
    if not overwrite:
        # The store that is being added to may lie in a folder of inputs.
        unnamed = {path for path in near - set(as_paths(files)) if same_file(path, out)}
        paths = [path for path in paths if path not in unnamed]
    require_apart([*(path for path in paths if path in near), *settings.files], out)
    with work_folder(out) as folder, ExitStack() as opened:
        store = None
        if not overwrite and (out.is_file() or is_zarr(out)):
            if not os.access(out, os.W_OK):
                raise HookechoError(f"{out}: is read-only; allow writing, or choose another store")
            store = opened.enter_context(open_real(out))
        if not paths and (store is None or settings.reports is None):
            raise HookechoError(_NOTHING_TO_IMPORT)
        samples, paths = tornet.separate(paths)
        if store is not None:
            settings = _as_in_store(settings, store)
            with naming(out):
                _require_grid(store, paths, samples, settings)
        with mapper(scheduler, workers) as run:
            assembled, outcome, staged = _gather(
                paths, samples, store, settings, folder, run, progress
            )
        finish = finishing(assembled, store, list(filter(holds_storms, paths)), settings.reports)
        if store is None and staged and out.suffix == staged.suffix:
            append.install(out, staged)
        elif store is None and outcome.added:
            append.create(out, assembled.storms, folder, finish, progress)
        elif store is not None and (outcome.added or outcome.relabelled):
            with naming(out):
                change = _change(store, assembled)
            draft = append.draft_extended(out, change, folder, finish, progress)
            opened.close()
            append.replace(out, draft, folder)
    return outcome
